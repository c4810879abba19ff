use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Digest, Rule, RuleId, RuleSet, Scope, ScopeKind, ScopePath, Settings, ToolName};

/// Where a document was written, for messages.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub name: String,
    pub lines: BTreeMap<RuleId, usize>,
}

/// Layout is no part of a document.
impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Source {
    pub(crate) fn locate(&self, rule: Option<RuleId>, fault: impl std::fmt::Display) -> String {
        match rule.and_then(|id| self.lines.get(&id)) {
            Some(line) => format!("{}:{line}: {fault}", self.name),
            None if self.name.is_empty() => fault.to_string(),
            None => format!("{}: {fault}", self.name),
        }
    }
}

/// What one scope should hold, as a policy file states it.
#[derive(Debug, Clone, PartialEq)]
pub struct PolicyDocument {
    pub scope: ScopePath,
    pub kind: ScopeKind,
    pub settings: Settings,
    pub rules: RuleSet,
    /// MCP tools to register. Tools registered in other ways stay.
    pub mcp_tools: Vec<ToolName>,
    pub source: Source,
}

impl PolicyDocument {
    pub fn new(scope: ScopePath, kind: ScopeKind) -> Self {
        let (settings, rules, mcp_tools, source) = Default::default();
        Self { scope, kind, settings, rules, mcp_tools, source }
    }

    /// What a scope holds now.
    pub fn of(Scope { path, kind, layer, .. }: &Scope) -> Self {
        let mcp_tools = layer.mcp_tools.keys().cloned().collect();
        Self {
            settings: layer.settings,
            rules: layer.rules.clone(),
            mcp_tools,
            ..Self::new(path.clone(), *kind)
        }
    }

    /// Adds another's rules, and takes the settings that it sets.
    pub fn absorb(&mut self, other: &Self) {
        other.rules.iter().for_each(|(_, rule)| self.add_rule(Rule::clone(rule)));
        let (own, theirs) = (other.settings, self.settings);
        self.settings = Settings {
            tool_approval: own.tool_approval.or(theirs.tool_approval),
            tool_approval_locked: own.tool_approval_locked || theirs.tool_approval_locked,
            auto_mode: own.auto_mode.or(theirs.auto_mode),
            auto_mode_locked: own.auto_mode_locked || theirs.auto_mode_locked,
            auto_mode_groups: own.auto_mode_groups.or(theirs.auto_mode_groups),
            auto_mode_unattended: own.auto_mode_unattended.or(theirs.auto_mode_unattended),
            record_arguments: own.record_arguments.or(theirs.record_arguments),
            subgroups_may_loosen: own.subgroups_may_loosen.or(theirs.subgroups_may_loosen),
        };
    }

    /// Adds a rule. Two on one target become one that says the stricter thing on each surface,
    /// which is how they would resolve side by side.
    pub fn add_rule(&mut self, rule: Rule) {
        let merged = match self.rules.get(rule.id()) {
            None => rule,
            Some(other) => {
                let strictness = |rule: &Rule| {
                    let access = rule.access;
                    (access.web.max(access.local).max(access.background), rule.reason.clone())
                };
                let (_, reason) = strictness(&rule).max(strictness(other));
                Rule { access: rule.access.strictest(&other.access), reason, ..rule }
            }
        };
        self.rules.insert(Arc::new(merged));
    }
}

/// Tells whether a scope's settings and rules have changed. Layout and order do not count.
pub(crate) fn content_digest(settings: &Settings, rules: &RuleSet) -> Digest {
    let rules: Vec<_> = rules.iter().map(|(_, rule)| rule).collect();
    Digest::of_json(&(settings, rules))
}
