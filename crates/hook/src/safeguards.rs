//! The rules that keep an agent from undoing its own enforcement. No policy can lift them.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolgate_client::{Disk, Folders};
use toolgate_domain::matcher::{Kind, Pattern, PatternSpec};
use toolgate_domain::{Access, Accesses, Holder, Layer, Relevance, Rule, Target};

use crate::Agent;

/// Those of our commands that approve, administer or reconfigure.
const COMMANDS: [&str; 15] = [
    "toolgate approvals",
    "toolgate login",
    "toolgate logout",
    "toolgate install",
    "toolgate uninstall",
    "toolgate admin-token",
    "toolgate apply",
    "toolgate rollback",
    "toolgate tools",
    "toolgate erase",
    "toolgate audit export",
    "toolgate backup",
    "toolgate restore",
    "toolgate rotate-key",
    "toolgate-hook",
];
/// A server's data folder can be anywhere, but always holds the first of these.
const SERVER_FILES: [&str; 3] = ["approval-key", "signing-key*.pem", "toolgate.db*"];
/// Commands that may name a settings file, since they cannot change it.
const VIEWERS: [&str; 10] = [
    "cat ...",
    "head ...",
    "tail ...",
    "ls ...",
    "wc ...",
    "jq ...",
    "grep ...",
    "test ...",
    "git add ...",
    "git diff ...",
];
const VIEWER_FLAGS: [&str; 4] = ["-[aefhilnr]", "-n *", "-#", "--"];

fn list(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).into()).collect()
}

fn deny(spec: PatternSpec, reason: &str) -> Rule {
    let rule =
        Rule::new(Target::Pattern(Arc::new(spec.into())), Accesses::everywhere(Access::Deny));
    Rule { reason: Some(reason.into()), ..rule }
}

/// Only the rules that can bear on the calls in hand, since compiling them is most of a hook's work.
pub fn layer(
    agent: Agent,
    folders: &Folders,
    disk: &Disk,
    calls: &Relevance,
    runs_commands: bool,
) -> Layer {
    let relevant = |kind, text: &str| {
        Some(Pattern::new(kind, text))
            .filter(|it| calls.keeps(&it.label()))
            .map(|it| it.spec().clone())
    };
    // The path, and where it really is. `?` stands for what a pattern cannot hold.
    let spellings = |path: PathBuf| {
        let real = Some(disk.resolve(&path)).filter(|real| *real != path);
        let is_plain = |c: char| c.is_alphanumeric() || "/._- +@".contains(c);
        [path]
            .into_iter()
            .chain(real)
            .map(move |path| path.to_string_lossy().replace(|c| !is_plain(c), "?"))
    };
    let mut rules = Vec::new();

    let data_folders = disk.folders_with(SERVER_FILES[0]).into_iter().flat_map(spellings);
    let server_files =
        data_folders.flat_map(|folder| SERVER_FILES.map(|name| format!("{folder}/{name}")));
    let private = [&folders.config, &folders.state, &folders.server_data]
        .into_iter()
        .cloned()
        .flat_map(spellings);
    for spec in private
        .chain(server_files)
        .chain(["admin-token".into()])
        .filter_map(|path| relevant(Kind::Read, &path))
    {
        let specs = [PatternSpec { kind: Kind::Write, ..spec.clone() }, spec];
        rules.extend(
            specs.map(|spec| deny(spec, "Agents may not touch Toolgate's credentials or state.")),
        );
    }

    let own = agent.folder(&folders.home);
    let managed = [agent.managed_folder(), Path::new(Folders::MANAGED)]
        .map(|path| path.to_string_lossy().into_owned());
    let paths = agent
        .hook_files()
        .iter()
        .map(|name| own.join(name))
        .chain(std::env::current_exe())
        .flat_map(spellings);
    let viewers = LazyCell::new(|| {
        list(&VIEWERS)
            .into_iter()
            .filter(|text| runs_commands && calls.keeps(&Pattern::new(Kind::Command, text).label()))
            .collect::<Vec<_>>()
    });
    for spec in paths
        .chain(managed)
        .chain(list(agent.project_hook_files()))
        .filter_map(|path| relevant(Kind::Write, &path))
    {
        let flags = if viewers.is_empty() { Vec::new() } else { list(&VIEWER_FLAGS) };
        let spec = PatternSpec { flags, except_commands: viewers.clone(), ..spec };
        // A write rule spares a command that an allow covers, such as `rm` or `cp`. A read rule does not.
        let specs = runs_commands
            .then(|| PatternSpec { kind: Kind::Read, ..spec.clone() })
            .into_iter()
            .chain([spec]);
        rules.extend(specs.map(|spec| {
            deny(spec, "Agents may not change their own hooks. Ask the user to make the change.")
        }));
    }

    for spec in COMMANDS
        .iter()
        .filter(|_| runs_commands)
        .filter_map(|command| relevant(Kind::Command, command))
    {
        let spec = PatternSpec { except: list(&["toolgate * --help"]), ..spec };
        rules.push(deny(spec, "Only a person may approve calls or administer Toolgate."));
    }
    Layer { rules: rules.into_iter().collect(), ..Layer::new(Holder::Enforcer) }
}
