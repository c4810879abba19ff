//! A rule as an author writes it, in a policy file or over GraphQL, and its one validation.

use chrono::SubsecRound;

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
        if !faults.0.is_empty() {
            return Err(faults.0);
        }
        let expires_at = self.expires_at.map(|time| time.trunc_subsecs(3));
        let audit_only = self.audit_only;
        let rule = |target| Rule { target, access, reason: reason.clone(), audit_only, expires_at };
        Ok(targets.into_iter().map(rule).collect())
    }

    fn targets(&self, faults: &mut Faults) -> Vec<Target> {
        type Reader<'a> = &'a dyn Fn(&str) -> Result<Target, Invalid>;
        let kinds: [(&str, _, Reader); 3] = [
            ("tool", &self.tool, &|text| parse_tool(text).map(Target::Tool)),
            ("group", &self.group, &|text| text.parse().map(Target::Group)),
            ("server", &self.server, &|text| parse_server(text).map(Target::Server)),
        ];
        let mut targets = Vec::new();
        let mut given = 0;
        for (key, texts, read) in kinds {
            let Some(texts) = texts else { continue };
            given += 1;
            if texts.is_empty() {
                faults.add(Some(key), format!("`{key}` is an empty list; give at least one"));
            }
            let entries = texts.iter().enumerate();
            targets.extend(entries.filter_map(|(entry, text)| faults.keep(key, entry, read(text))));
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
        self.0.push(Fault { key, entry: 0, message: message.into() });
    }

    fn keep<T>(
        &mut self,
        key: &'static str,
        entry: usize,
        read: Result<T, impl ToString>,
    ) -> Option<T> {
        read.map_err(|error| {
            self.0.push(Fault { key: Some(key), entry, message: error.to_string() })
        })
        .ok()
    }
}
