//! A rule as an author writes it, in a policy file or over GraphQL, and its one validation.

use std::sync::Arc;

use chrono::SubsecRound;
use toolgate_matcher::{ArgumentPattern, Kind, PatternError, PatternSpec};

use crate::names::{parse_server, parse_tool};
use crate::{Access, Accesses, Invalid, Rule, Target, Timestamp, check_text, limits};

/// What is wrong with a draft, and under which key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// Absent when the fault is in the rule as a whole.
    pub key: Option<&'static str>,
    /// Which entry, if the key holds a list.
    pub entry: usize,
    pub message: String,
}

/// Each target is a list; the draft stands for one rule on each entry.
#[derive(Debug, Clone, Default)]
pub struct RuleDraft {
    pub tool: Option<Vec<String>>,
    pub group: Option<Vec<String>>,
    pub server: Option<Vec<String>>,
    pub command: Option<Vec<String>>,
    pub read: Option<Vec<String>>,
    pub write: Option<Vec<String>>,
    pub url: Option<Vec<String>>,
    /// With `tool`: each argument's JSON pointer, and its globs.
    pub argument: Option<Vec<(String, Vec<String>)>>,
    pub flags: Vec<String>,
    pub env: Vec<String>,
    pub except: Vec<String>,
    pub except_commands: Vec<String>,
    /// The value of each surface that `surfaces` leaves out.
    pub access: Option<Access>,
    pub surfaces: Accesses,
    pub reason: Option<String>,
    pub audit_only: bool,
    pub expires_at: Option<Timestamp>,
}

impl RuleDraft {
    /// The rules that the draft stands for, or every fault in it.
    pub fn build(&self) -> Result<Vec<Rule>, Vec<Fault>> {
        let mut faults = Faults::default();
        let access = Accesses::from_fn(|surface| self.surfaces.written(surface).or(self.access));
        let targets = self.targets(&mut faults);
        if access.is_empty() {
            faults.add(None, NO_ACCESS);
        }
        let reason = self.reason.as_deref().filter(|text| !text.trim().is_empty());
        let reason = reason.map(|text| check_text("the reason", text, limits::REASON_CHARS));
        let reason = reason.and_then(|checked| faults.keep("reason", 0, checked));
        let expires_at = self.expires_at.map(|time| time.trunc_subsecs(3));
        let audit_only = self.audit_only;
        let mut rules = Vec::new();
        for (key, entry, target) in targets {
            let rule = Rule { target, access, reason: reason.clone(), audit_only, expires_at };
            match rule.check() {
                Ok(()) => rules.push(rule),
                Err(PatternError { key: None, message }) => faults.push(Some(key), entry, message),
                Err(PatternError { key, message }) => faults.add(key, message),
            }
        }
        if faults.0.is_empty() { Ok(rules) } else { Err(faults.0) }
    }

    fn pattern(&self, kind: Kind, text: &str) -> Result<Target, Invalid> {
        let [flags, env, except, except_commands] = self.options().map(|(_, list)| list.clone());
        let spec = PatternSpec { kind, text: text.into(), flags, env, except, except_commands };
        Ok(Target::Pattern(Arc::new(spec.into())))
    }

    fn options(&self) -> [(&'static str, &Vec<String>); 4] {
        [
            ("flags", &self.flags),
            ("env", &self.env),
            ("except", &self.except),
            ("except_commands", &self.except_commands),
        ]
    }

    /// The pattern on named arguments, if there is one. Also refuses options that have nothing to widen.
    fn argument_pattern(&self, faults: &mut Faults) -> Option<Arc<ArgumentPattern>> {
        if self.tool.is_some() || self.group.is_some() || self.server.is_some() {
            let is_idle = |key: &str| key != "except" || self.argument.is_none();
            for (key, _) in
                self.options().into_iter().filter(|(key, list)| !list.is_empty() && is_idle(key))
            {
                faults.add(
                    Some(key),
                    format!(
                        "`{key}` belongs on a `command`, `read`, `write` or `url` rule; remove it"
                    ),
                );
            }
        }
        let values = self.argument.clone()?;
        if self.tool.is_none() {
            faults
                .add(Some("argument"), "`argument` needs `tool`, to say whose arguments they are");
        }
        let pattern = ArgumentPattern::new(values, self.except.clone());
        pattern.map(Arc::new).map_err(|error| faults.add(error.key, error.message)).ok()
    }

    /// Each target, with the key and the entry that it came from.
    fn targets(&self, faults: &mut Faults) -> Vec<(&'static str, usize, Target)> {
        type Reader<'a> = &'a dyn Fn(&str) -> Result<Target, Invalid>;
        let arguments = self.argument_pattern(faults);
        let on_tool = |tool| match arguments.clone() {
            Some(pattern) => Target::Arguments { tool, pattern },
            None => Target::Tool(tool),
        };
        let kinds: [(&str, _, Reader); 7] = [
            ("tool", &self.tool, &|text| parse_tool(text).map(on_tool)),
            ("group", &self.group, &|text| text.parse().map(Target::Group)),
            ("server", &self.server, &|text| parse_server(text).map(Target::Server)),
            ("command", &self.command, &|text| self.pattern(Kind::Command, text)),
            ("read", &self.read, &|text| self.pattern(Kind::Read, text)),
            ("write", &self.write, &|text| self.pattern(Kind::Write, text)),
            ("url", &self.url, &|text| self.pattern(Kind::Url, text)),
        ];
        let mut targets = Vec::new();
        let mut given = 0;
        for (key, texts, read) in kinds {
            let Some(texts) = texts else { continue };
            given += 1;
            if texts.is_empty() {
                faults.add(Some(key), format!("`{key}` is an empty list; give at least one"));
            }
            for (entry, text) in texts.iter().enumerate() {
                targets
                    .extend(faults.keep(key, entry, read(text)).map(|target| (key, entry, target)));
            }
        }
        if given != 1 {
            let keys = kinds.map(|(key, ..)| key).join(", ");
            faults.add(None, format!("a rule needs exactly one of: {keys}"));
        }
        targets
    }
}

pub(crate) const NO_ACCESS: &str = "no access is given; set one for at least one surface";

#[derive(Default)]
struct Faults(Vec<Fault>);

impl Faults {
    fn add(&mut self, key: Option<&'static str>, message: impl Into<String>) {
        self.push(key, 0, message.into());
    }

    /// A fault in an option would otherwise be told once for each target.
    fn push(&mut self, key: Option<&'static str>, entry: usize, message: String) {
        let fault = Fault { key, entry, message };
        if self.0.last() != Some(&fault) {
            self.0.push(fault);
        }
    }

    fn keep<T>(
        &mut self,
        key: &'static str,
        entry: usize,
        read: Result<T, impl ToString>,
    ) -> Option<T> {
        read.map_err(|error| self.push(Some(key), entry, error.to_string())).ok()
    }
}
