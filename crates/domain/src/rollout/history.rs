//! A scope's earlier rules and settings, from its audit events.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::from_json;
use crate::{AuditEvent, Invalid, PolicyDocument, Revision, Rule, ScopePath, Timestamp, visible};

/// One change, in words that are safe to show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub scope: ScopePath,
    pub action: String,
    pub subject: String,
    /// The values that differ, as `key = value`.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

fn values(json: Option<&str>) -> BTreeSet<String> {
    let Some(Ok(Value::Object(mut members))) = json.map(serde_json::from_str) else {
        return BTreeSet::new();
    };
    let target = members.remove("target").unwrap_or_default();
    let lists = ["/pattern", "/arguments/pattern"]
        .into_iter()
        .filter_map(|at| target.pointer(at)?.as_object())
        .flatten();
    members.extend(
        lists
            .filter(|(_, list)| list.as_array().is_some_and(|list| !list.is_empty()))
            .map(|(key, list)| (key.clone(), list.clone())),
    );
    if let Some(Value::Object(surfaces)) = members.remove("access") {
        match surfaces.values().collect::<Vec<_>>()[..] {
            [a, b, c] if a == b && b == c => drop(members.insert("access".into(), a.clone())),
            _ => members.extend(surfaces),
        }
    }
    let is_set = |(key, value): &(String, Value)| {
        !value.is_null() && (*value != false || !key.ends_with("_locked"))
    };
    members
        .into_iter()
        .filter(is_set)
        .map(|(key, value)| visible(&format!("{key} = {value}")))
        .collect()
}

impl From<&AuditEvent> for Edit {
    fn from(event: &AuditEvent) -> Self {
        let [before, after] = [&event.before, &event.after].map(|json| values(json.as_deref()));
        Self {
            scope: event.scope.clone(),
            action: event.action.clone(),
            subject: visible(&event.subject),
            before: before.difference(&after).cloned().collect(),
            after: after.difference(&before).cloned().collect(),
        }
    }
}

/// What one commit did to one scope.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revised {
    pub revision: Revision,
    pub at: Timestamp,
    pub actor: String,
    pub edit_count: usize,
    /// Only the first few.
    pub edits: Vec<Edit>,
}

impl Revised {
    /// Adds an event to a list. Both go newest first.
    pub fn add(list: &mut Vec<Self>, event: &AuditEvent) {
        if list.last().is_none_or(|last| last.revision != event.revision) {
            list.push(Self {
                revision: event.revision,
                at: event.at,
                actor: event.actor.clone(),
                edit_count: 0,
                edits: Vec::new(),
            });
        }
        if let Some(last) = list.last_mut() {
            last.edit_count += 1;
            last.edits.extend((last.edit_count <= 5).then(|| event.into()));
        }
    }
}

impl AuditEvent {
    /// The actions that make a scope's history.
    pub const ON_POLICY: [&str; 6] = [
        "group.created",
        "project.created",
        "settings.updated",
        "rule.created",
        "rule.updated",
        "rule.deleted",
    ];

    /// Personal rules are logged at the instance, but are not its policy.
    pub fn is_personal(&self) -> bool {
        let rule =
            self.after.as_deref().or(self.before.as_deref()).filter(|_| self.scope.is_instance());
        rule.and_then(|json| from_json::<Rule>(json).ok())
            .is_some_and(|rule| rule.target.to_string() != self.subject)
    }
}

impl PolicyDocument {
    /// Steps back over one event of this scope's history.
    pub fn undo(&mut self, event: &AuditEvent) -> Result<(), Invalid> {
        match (event.action.split('.').next(), &event.before, &event.after) {
            (Some("settings"), Some(before), _) => self.settings = from_json(before)?,
            (Some("rule"), Some(before), _) => self.rules.insert(Arc::new(from_json(before)?)),
            (Some("rule"), None, Some(after)) => self.rules.remove(from_json::<Rule>(after)?.id()),
            _ => {}
        }
        Ok(())
    }
}
