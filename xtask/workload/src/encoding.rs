//! Our rules as tables that a peer can look up by key, and our calls as input to those.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolgate_domain::{
    Access, Context, Kind, Mode, Policy, ScopePath, Surface, Target, Verdict, World, catalogue,
};
use toolgate_ports::{Clock, SystemClock};

pub const TOOL_REGO: &str = include_str!("../policies/tool.rego");
pub const COMMAND_REGO: &str = include_str!("../policies/command.rego");
pub const SESSION_REGO: &str = include_str!("../policies/session.rego");
pub const TOOL_CEDAR: &str = include_str!("../policies/tool.cedar");
pub const COMMAND_CEDAR: &str = include_str!("../policies/command.cedar");

/// Not auto mode, under which an ask would pass for an allow.
pub fn context() -> Context {
    Context::new(Surface::Local, Mode::Build, SystemClock.now())
}

/// The top-level group, and each scope from there down.
pub fn chain(project: &ScopePath) -> Vec<&str> {
    project.lineage().skip(1).collect()
}

/// Each tool rule's scope, tool and access.
pub fn tool_rules(world: &World) -> impl Iterator<Item = (&str, &str, Access)> {
    world.subtree(&ScopePath::instance()).flat_map(|scope| {
        scope.layer.rules.iter().filter_map(|(_, rule)| {
            Some((scope.path.as_str(), rule.target.tool()?.as_str(), rule.access.local?))
        })
    })
}

pub fn default_verdicts() -> BTreeMap<&'static str, Verdict> {
    let (silent, context) = (Policy::new(Vec::new()), context());
    catalogue::built_in()
        .iter()
        .map(|tool| (tool.name, silent.resolve(tool.name, &context).verdict))
        .collect()
}

/// `rules[tool][scope]` for one tool's verdict.
pub fn tool_data(world: &World) -> Value {
    let mut rules = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (scope, tool, access) in tool_rules(world) {
        rules.entry(tool).or_default().insert(scope, access);
    }
    json!({ "rules": rules, "defaults": default_verdicts() })
}

/// `lists[access][scope]` for every tool at once.
pub fn session_data(world: &World, key: Value) -> Value {
    let mut lists = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (scope, tool, access) in tool_rules(world) {
        lists.entry(access.as_str()).or_default().entry(scope).or_default().push(tool);
    }
    let defaults = default_verdicts();
    let allowed: Vec<_> = defaults
        .iter()
        .filter(|(_, verdict)| **verdict == Verdict::Allow)
        .map(|(tool, _)| tool)
        .collect();
    let crossings = json!({ "run_command": ["run_git_command", "read_file", "edit_file"], "run_git_command": ["read_file", "edit_file"] });
    json!({ "lists": lists, "catalogue": defaults.keys().collect::<Vec<_>>(), "allowed_by_default": allowed, "crossings": crossings, "key": key })
}

/// The patterns of [`crate::patterns`], with the five groups already merged into one table of each kind.
#[derive(Default)]
pub struct CommandTables {
    /// The allowed flags of each `program task`.
    pub allow: BTreeMap<String, Vec<String>>,
    /// The flag that is denied for each.
    pub deny: BTreeMap<String, String>,
    pub folders: Vec<String>,
}

impl CommandTables {
    pub fn of(policy: &Policy) -> Self {
        let mut tables = Self::default();
        for (_, rule) in policy.layers().iter().flat_map(|layer| layer.rules.iter()) {
            let Target::Pattern(pattern) = &rule.target else { continue };
            let spec = pattern.spec();
            match (spec.kind, spec.text.rsplit_once(' ')) {
                (Kind::Command, Some((command, "..."))) => {
                    tables.allow.insert(
                        command.into(),
                        spec.flags.iter().map(|flag| flag.replace(" *", "")).collect(),
                    );
                }
                (Kind::Command, Some((command, flag))) => {
                    _ = tables.deny.insert(command.into(), flag.into())
                }
                (Kind::Read, _) => tables.folders.push(spec.text.replace('/', "")),
                _ => {}
            }
        }
        tables
    }

    pub fn data(&self) -> Value {
        let set = |items: &Vec<String>| items.iter().map(|item| (item, true)).collect::<Value>();
        let allow: Value =
            self.allow.iter().map(|(command, flags)| (command, set(flags))).collect();
        json!({ "allow": allow, "deny": self.deny, "folders": set(&self.folders) })
    }
}

/// A command as the peers get it: split, and sorted into what their tables are keyed by.
pub struct Words<'w> {
    pub command: String,
    pub flags: Vec<&'w str>,
    pub folders: Vec<&'w str>,
}

impl<'w> Words<'w> {
    pub fn of(words: &'w [String]) -> Self {
        let (flags, operands): (Vec<_>, Vec<_>) =
            words.iter().skip(2).map(String::as_str).partition(|word| word.starts_with('-'));
        let folders = operands.iter().filter_map(|path| path.split('/').next()).collect();
        Self { command: words.get(..2).unwrap_or(words).join(" "), flags, folders }
    }

    pub fn input(&self) -> Value {
        json!({ "command": self.command, "flags": self.flags, "folders": self.folders })
    }
}
