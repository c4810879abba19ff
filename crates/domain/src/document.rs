use std::sync::Arc;

use crate::{Digest, Rule, RuleSet, ScopeKind, ScopePath, Settings, ToolName};

/// What one scope should hold, as a policy file states it.
#[derive(Debug, Clone, PartialEq)]
pub struct PolicyDocument {
    pub scope: ScopePath,
    pub kind: ScopeKind,
    pub settings: Settings,
    pub rules: RuleSet,
    /// MCP tools to register. Tools registered in other ways stay.
    pub mcp_tools: Vec<ToolName>,
}

impl PolicyDocument {
    pub fn new(scope: ScopePath, kind: ScopeKind) -> Self {
        let (settings, rules, mcp_tools) = Default::default();
        Self { scope, kind, settings, rules, mcp_tools }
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
