//! A tool's standing at one scope, as an administrator sees it.

use crate::resolve::Subject;
use crate::{
    Access, Accesses, ActionType, Cause, Context, Mode, Policy, Rule, RuleRef, Ruling, Surface,
    Target, Timestamp, Tool, ToolName, ToolSource, Verdict,
};

/// One tool at the policy's deepest scope.
pub struct ToolOverview<'p> {
    pub tool: Tool<'p>,
    policy: &'p Policy,
    subject: Subject<'p>,
    now: Timestamp,
}

/// One tool on one surface.
#[derive(Debug, Clone, Copy)]
pub struct SurfaceOverview<'p> {
    /// On `background` this is the verdict, since nobody can be asked.
    pub access: Access,
    /// The verdict in `build` mode, with its cause and scope.
    pub ruling: Ruling<'p>,
    /// An ancestor's ask or deny, which this scope cannot loosen.
    pub locked_by: Option<RuleRef<'p>>,
    /// Whether auto mode runs the tool when a client engages it.
    pub promotable: bool,
}

impl Policy {
    pub fn overview<'p>(&'p self, tool: Tool<'p>, now: Timestamp) -> ToolOverview<'p> {
        ToolOverview { tool, policy: self, subject: Subject::catalogued(&tool), now }
    }

    /// Like [`Policy::overview`], for a name that may be an unregistered MCP tool.
    pub fn overview_of<'p>(&'p self, name: &'p ToolName, now: Timestamp) -> ToolOverview<'p> {
        let tool = self.tool(name.as_str()).unwrap_or(Tool::mcp(name, ActionType::Write));
        ToolOverview { tool, policy: self, subject: self.subject(name.as_str()), now }
    }
}

impl<'p> ToolOverview<'p> {
    /// On `web`, `local` and `background`. The last is the verdict, since nobody can be asked.
    pub fn accesses(&self) -> [Access; 3] {
        let (policy, subject) = (self.policy, &self.subject);
        let contexts = [Surface::Web, Surface::Local, Surface::Background]
            .map(|surface| Context::new(surface, Mode::Build, self.now));
        let mut rules =
            policy.deciding_rules(subject, contexts.each_ref(), policy.layers().len()).into_iter();
        contexts.map(|context| {
            let rule = rules.next().flatten();
            shown_access(context.surface, rule, || policy.conclude(subject, rule, &context).verdict)
        })
    }

    pub fn on(&self, surface: Surface) -> SurfaceOverview<'p> {
        let (policy, subject) = (self.policy, &self.subject);
        let context = Context::new(surface, Mode::Build, self.now);
        let depth = policy.layers().len();
        let rule = policy.deciding_rule(subject, &context, depth);
        let ruling = policy.conclude(subject, rule, &context);
        let in_auto = policy.conclude(subject, rule, &Context::new(surface, Mode::Auto, self.now));
        let inherited = policy.deciding_rule(subject, &context, depth.saturating_sub(1));
        SurfaceOverview {
            access: shown_access(surface, rule, || ruling.verdict),
            ruling,
            locked_by: inherited.filter(|rule| rule.access > Access::Allow),
            promotable: in_auto.cause == Cause::AutoMode,
        }
    }

    /// What the tool would get if no rule spoke.
    pub fn default_on(&self, surface: Surface) -> Access {
        let context = Context::new(surface, Mode::Build, self.now);
        as_access(self.policy.conclude(&self.subject, None, &context).verdict)
    }

    /// This scope's own standing rule on the tool.
    pub fn configured(&self) -> Accesses {
        let own = self.policy.layers().last().map(|layer| layer.rules.index());
        let [on_tool, ..] = own.map(|index| self.subject.rules_in(index)).unwrap_or_default();
        let is_standing = |rule: &Rule| {
            let named =
                matches!(&rule.target, Target::Tool(name) if name.as_str() == self.tool.name);
            named && !rule.audit_only && rule.expires_at.is_none()
        };
        on_tool.iter().find(|rule| is_standing(rule)).map(|rule| rule.access).unwrap_or_default()
    }
}

fn shown_access(
    surface: Surface,
    rule: Option<RuleRef>,
    verdict: impl FnOnce() -> Verdict,
) -> Access {
    match rule {
        Some(rule) if surface != Surface::Background => rule.access,
        _ => as_access(verdict()),
    }
}

fn as_access(verdict: Verdict) -> Access {
    match verdict {
        Verdict::Allow => Access::Allow,
        Verdict::Ask => Access::Ask,
        Verdict::Deny => Access::Deny,
    }
}

/// Conditions on a catalogue entry. Text is compared without letter case.
#[derive(Debug, Clone, Default)]
pub struct ToolFilter {
    /// A substring of the name or the display name.
    pub search: Option<String>,
    pub action_type: Option<ActionType>,
    pub category: Option<String>,
    pub source: Option<ToolSource>,
}

impl ToolFilter {
    /// Keeps the tools that meet every condition here and none of those in `not`.
    pub fn select<'p>(&self, not: &Self, policy: &'p Policy) -> impl Iterator<Item = Tool<'p>> {
        policy.tools().filter(move |tool| {
            self.outcomes(tool).all(|met| met) && !not.outcomes(tool).any(|met| met)
        })
    }

    /// For each condition that is given, whether the tool meets it.
    fn outcomes(&self, tool: &Tool) -> impl Iterator<Item = bool> {
        fn given(text: &Option<String>) -> Option<&str> {
            text.as_deref().map(str::trim).filter(|text| !text.is_empty())
        }
        let holds = |name: &str, wanted: &str| {
            name.as_bytes().windows(wanted.len()).any(|w| w.eq_ignore_ascii_case(wanted.as_bytes()))
        };
        let outcomes = [
            given(&self.search)
                .map(|text| holds(tool.name, text) || holds(tool.display_name, text)),
            self.action_type.map(|action_type| action_type == tool.action_type),
            given(&self.category).map(|category| category.eq_ignore_ascii_case(tool.category)),
            self.source.map(|source| source == tool.source),
        ];
        outcomes.into_iter().flatten()
    }
}
