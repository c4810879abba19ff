//! A policy as lists of tool names, for a reader that knows nothing else.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::choice;
use crate::resolve::Subject;
use crate::rule_set::Effect;
use crate::split::{Crossing, Reading};
use crate::{Access, Cause, Context, GroupSet, Kind, Policy, PrivilegeGroup, Ruling, Verdict};

choice! {
    pub enum ListStatus { Resolved, Degraded }
}

/// The token's `tool_access_policies`. The first four lists never overlap.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolLists<S = String> {
    /// Offered tools allowed by rule or default.
    pub allow: Vec<S>,
    /// Offered tools with an explicit ask. A default ask is in no list.
    pub ask: Vec<S>,
    pub deny: Vec<S>,
    /// Tools allowed because of auto mode.
    pub promote: Vec<S>,
    /// What may be shown to the model.
    pub tools: Vec<S>,
    pub status: ListStatus,
}

impl Policy {
    /// Resolves every tool. Also gives the groups in which every tool is in `allow`.
    pub fn lists(&self, context: &Context) -> (ToolLists<&str>, GroupSet) {
        let status = if context.degraded { ListStatus::Degraded } else { ListStatus::Resolved };
        let [allow, ask, deny, promote, tools] = Default::default();
        let mut lists = ToolLists { allow, ask, deny, promote, tools, status };
        // An MCP server can hold tools that no list names.
        let mut wholly_allowed = GroupSet::ALL.without(PrivilegeGroup::RunMcpTools);
        let (mut not_offered, mut default_asks) = (Vec::new(), Vec::new());

        for subject in self.listed_subjects() {
            let ruling = self.resolve_subject(&subject, context);
            // A reader that knows nothing of arguments must not run such a tool unasked.
            let depends =
                ruling.verdict == Verdict::Allow && self.restricts_arguments(&subject, context);
            if ruling.verdict != Verdict::Allow || ruling.cause == Cause::AutoMode || depends {
                wholly_allowed = wholly_allowed.without(subject.group);
            }
            if self.can_run(&subject, &ruling, context) {
                lists.tools.push(subject.name);
            }
            let list = match (ruling.verdict, ruling.cause) {
                _ if depends => &mut default_asks,
                (Verdict::Allow, Cause::AutoMode) => &mut lists.promote,
                (Verdict::Allow, _) => &mut lists.allow,
                (Verdict::Ask, Cause::Rule | Cause::Degraded) => &mut lists.ask,
                (Verdict::Ask, _) => &mut default_asks,
                (Verdict::Deny, Cause::NotOffered) => &mut not_offered,
                (Verdict::Deny, _) => &mut lists.deny,
            };
            list.push(subject.name);
        }

        // GitLab's agent service reads three empty lists as "no limits", so say outright what
        // is otherwise implied. Only if every tool was promoted does that cost anything.
        if lists.allow.is_empty() && lists.ask.is_empty() && lists.deny.is_empty() {
            if !not_offered.is_empty() {
                lists.deny = not_offered;
            } else if !default_asks.is_empty() {
                lists.ask = default_asks;
            } else {
                lists.ask = std::mem::take(&mut lists.promote);
            }
        }
        (lists, wholly_allowed)
    }

    /// Whether the tool may be shown to the model: some call to it would not be denied.
    pub fn offers(&self, tool: &str, context: &Context) -> bool {
        let subject = self.subject(tool);
        self.can_run(&subject, &self.resolve_subject(&subject, context), context)
    }

    fn can_run(&self, subject: &Subject, ruling: &Ruling, context: &Context) -> bool {
        let has_allow = || {
            let kind = Reading::of(subject.name).map(Reading::kind);
            self.has_argument_rule(Effect::Allows, kind.as_slice(), subject, context)
        };
        ruling.verdict != Verdict::Deny || (ruling.unattended && !context.degraded && has_allow())
    }

    fn restricts_arguments(&self, subject: &Subject, context: &Context) -> bool {
        let reading = Reading::of(subject.name);
        let crosses = |crossing: &Crossing| {
            let rule = self.deciding_rule(crossing.subject(), context, self.layers().len());
            rule.is_some_and(|rule| rule.access >= Access::Ask)
        };
        self.has_argument_rule(
            Effect::Restricts,
            reading.map_or(&[], Reading::restricted_by),
            subject,
            context,
        ) || reading.is_some_and(|reading| reading.crossings().iter().any(crosses))
    }

    fn has_argument_rule(
        &self,
        effect: Effect,
        kinds: &[Kind],
        subject: &Subject,
        context: &Context,
    ) -> bool {
        let mut layers = self.layers().iter().filter(|layer| !layer.rules.is_empty());
        layers.any(|layer| {
            layer.rules.has_argument_rule(effect, kinds, subject.lower_case(), context)
        })
    }

    /// The catalogue, then the unregistered MCP tools that rules name.
    fn listed_subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        let layers = self.layers().iter().filter(|layer| !layer.rules.is_empty());
        let named = layers.flat_map(|layer| &layer.rules.index().named_mcp_tools);
        let unregistered: BTreeSet<_> =
            named.map(|name| name.as_str()).filter(|name| self.tool(name).is_none()).collect();
        let catalogued = self.tools().map(|tool| Subject::catalogued(&tool));
        catalogued.chain(unregistered.into_iter().map(Subject::uncatalogued))
    }
}
