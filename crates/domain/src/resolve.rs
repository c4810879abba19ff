//! The resolver: the admin's rule if there is one, else the default; auto mode may turn a
//! default ask into allow; the client can only shrink the result.

use std::sync::Arc;

use crate::names::mcp_server_of;
use crate::rule_set::Index;
use crate::{
    Access, Basis, Context, Holder, Layer, Mode, Policy, PrivilegeGroup, Rule, RuleSet, ScopePath,
    Surface, Tool, Verdict,
};

/// A rule and whose it is.
#[derive(Debug, Clone, Copy)]
pub struct RuleRef<'p> {
    pub holder: &'p Holder,
    pub rule: &'p Rule,
    /// What the rule says on the surface in question.
    pub access: Access,
}

impl<'p> RuleRef<'p> {
    pub(crate) fn in_force(layer: &'p Layer, rule: &'p Rule, context: &Context) -> Option<Self> {
        let access = rule
            .says(context.surface, context.now)
            .filter(|_| !rule.audit_only || context.observing)?;
        Some(Self { holder: &layer.holder, rule, access })
    }
}

/// Why a verdict is what it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Rule,
    Default,
    /// The tool is not in the catalogue, so no default allows it.
    Uncatalogued,
    AutoMode,
    /// A deny or ask rule might match.
    Uncertain,
    Approval,
    /// It would be allowed, but the client asked to be prompted for its group.
    ClientPrompts,
    NotOffered,
    Degraded,
}

/// A verdict with what decided it.
#[derive(Debug, Clone, Copy)]
pub struct Ruling<'p> {
    pub verdict: Verdict,
    pub cause: Cause,
    pub rule: Option<RuleRef<'p>>,
    /// The scope whose rule or setting decided; none for a shipped default.
    pub scope: Option<&'p ScopePath>,
    /// An ask that became a deny because nobody is there to answer.
    pub unattended: bool,
}

impl<'p> Ruling<'p> {
    pub(crate) fn new(verdict: Verdict, cause: Cause) -> Self {
        Self { verdict, cause, rule: None, scope: None, unattended: false }
    }

    fn by_rule(verdict: Verdict, rule: RuleRef<'p>) -> Self {
        Self { rule: Some(rule), scope: rule.holder.scope(), ..Self::new(verdict, Cause::Rule) }
    }

    /// Where nobody can answer, an ask is a deny.
    pub(crate) fn on(self, surface: Surface) -> Self {
        let unattended = self.verdict == Verdict::Ask && surface == Surface::Background;
        if unattended { Self { verdict: Verdict::Deny, unattended, ..self } } else { self }
    }

    pub fn basis(&self) -> Basis {
        match self.cause {
            Cause::Rule => Basis::Rule,
            Cause::Default | Cause::Uncatalogued | Cause::ClientPrompts => Basis::Default,
            Cause::AutoMode => Basis::AutoMode,
            Cause::Uncertain => Basis::Uncertain,
            Cause::Approval => Basis::Approval,
            Cause::NotOffered => Basis::NotOffered,
            Cause::Degraded => Basis::Degraded,
        }
    }
}

/// A tool name, placed in the catalogue.
pub(crate) struct Subject<'a> {
    pub name: &'a str,
    pub group: PrivilegeGroup,
    pub catalogued: bool,
    position: Option<u16>,
    /// Empty for a built-in tool.
    lower_case: String,
}

impl<'a> Subject<'a> {
    pub fn catalogued(tool: &Tool<'a>) -> Self {
        let Tool { name, group, position, .. } = *tool;
        let lower_case = if position.is_some() { String::new() } else { name.to_ascii_lowercase() };
        Self { name, group, catalogued: true, position, lower_case }
    }

    /// A built-in tool, else one that is not in the catalogue.
    pub fn named(name: &'a str) -> Self {
        crate::catalogue::find(name).map_or_else(|| Self::uncatalogued(name), Self::catalogued)
    }

    pub fn uncatalogued(name: &'a str) -> Self {
        let (group, lower_case) = (PrivilegeGroup::RunMcpTools, name.to_ascii_lowercase());
        Self { name, group, catalogued: false, position: None, lower_case }
    }

    pub fn lower_case(&self) -> &str {
        if self.position.is_some() { self.name } else { &self.lower_case }
    }

    /// One scope's rules on this tool, most specific first.
    pub fn rules_in<'i>(&self, index: &'i Index) -> [&'i [Arc<Rule>]; 3] {
        let on_group = index.on_group(self.group);
        match (self.position, mcp_server_of(&self.lower_case)) {
            (Some(position), _) => [index.on_built_in(position), &[], on_group],
            (None, Some(server)) => {
                [index.on_mcp_tool(&self.lower_case), index.on_server(server), on_group]
            }
            (None, None) => [&[], &[], on_group],
        }
    }

    fn is_passed_over_by(&self, rules: &RuleSet) -> bool {
        self.position.is_some_and(|position| rules.is_silent_on(position))
    }

    pub fn has_rules_in(&self, rules: &RuleSet) -> bool {
        !self.is_passed_over_by(rules)
            && self.rules_in(rules.index()).iter().any(|it| !it.is_empty())
    }

    /// Restrictions reach every spelling and every stranger; an allow reaches only what it names.
    pub fn can_be_allowed_by(&self, rule: &Rule) -> bool {
        match rule.target.tool() {
            _ if self.position.is_some() => true,
            Some(name) => self.catalogued && name.as_str() == self.name,
            None => mcp_server_of(self.name).is_some(),
        }
    }

    /// What one layer says of the tool as a whole: any deny, else its most specific rule.
    #[inline]
    pub fn rule_in<'p>(&self, layer: &'p Layer, context: &Context) -> Option<RuleRef<'p>> {
        let rules =
            (!self.is_passed_over_by(&layer.rules)).then(|| self.rules_in(layer.rules.index()))?;
        self.most_specific_of(rules, layer, context)
    }

    #[inline]
    fn most_specific_of<'p>(
        &self,
        rules: [&'p [Arc<Rule>]; 3],
        layer: &'p Layer,
        context: &Context,
    ) -> Option<RuleRef<'p>> {
        let mut speaks = None;
        for rules in rules {
            let mut strictest = None;
            for found in rules.iter().filter_map(|rule| RuleRef::in_force(layer, rule, context)) {
                match found.access {
                    Access::Deny => return Some(found),
                    Access::Allow if !self.can_be_allowed_by(found.rule) => {}
                    _ => strictest = stricter(strictest, Some(found)),
                }
            }
            speaks = speaks.or(strictest);
        }
        speaks
    }
}

/// The stricter of two; the first on a tie, so that the highest scope is the one named.
#[inline]
pub(crate) fn stricter<'p>(a: Option<RuleRef<'p>>, b: Option<RuleRef<'p>>) -> Option<RuleRef<'p>> {
    match (a, b) {
        (Some(first), Some(second)) if second.access > first.access => b,
        (Some(_), _) => a,
        (None, _) => b,
    }
}

impl Policy {
    /// The verdict for a tool, whatever its arguments.
    pub fn resolve(&self, tool: &str, context: &Context) -> Ruling<'_> {
        self.resolve_subject(&self.subject(tool), context)
    }

    pub(crate) fn subject<'a>(&'a self, name: &'a str) -> Subject<'a> {
        let subject = Subject::named(name);
        let is_registered = || self.layers().iter().any(|layer| layer.mcp_tools.contains_key(name));
        Subject { catalogued: subject.catalogued || is_registered(), ..subject }
    }

    pub(crate) fn resolve_subject(&self, subject: &Subject, context: &Context) -> Ruling<'_> {
        let rule = self.deciding_rule(subject, context, self.layers().len());
        self.conclude(subject, rule, context)
    }

    /// The rule that decides among the first `depth` layers: any deny, else the strictest of
    /// each layer's most specific.
    pub(crate) fn deciding_rule(
        &self,
        subject: &Subject,
        context: &Context,
        depth: usize,
    ) -> Option<RuleRef<'_>> {
        let [rule] = self.deciding_rules(subject, [context], depth);
        rule
    }

    /// The same in each of some contexts, with one look at each layer.
    #[inline]
    pub(crate) fn deciding_rules<const N: usize>(
        &self,
        subject: &Subject,
        contexts: [&Context; N],
        depth: usize,
    ) -> [Option<RuleRef<'_>>; N] {
        let mut strictest = [None; N];
        let layers = self.layers().iter().take(depth);
        for layer in layers.filter(|layer| !subject.is_passed_over_by(&layer.rules)) {
            let rules = subject.rules_in(layer.rules.index());
            for (strictest, context) in strictest.iter_mut().zip(contexts) {
                *strictest = stricter(*strictest, subject.most_specific_of(rules, layer, context));
            }
            if strictest.iter().all(|rule| rule.is_some_and(|rule| rule.access == Access::Deny)) {
                break;
            }
        }
        strictest
    }

    /// Takes the deciding rule, or none, through the default, auto mode and the client's request.
    pub(crate) fn conclude<'p>(
        &'p self,
        subject: &Subject,
        rule: Option<RuleRef<'p>>,
        context: &Context,
    ) -> Ruling<'p> {
        let mut ruling = match rule {
            Some(rule) if rule.access == Access::Deny => {
                return Ruling::by_rule(Verdict::Deny, rule);
            }
            _ if !context.request.offered().contains(subject.group) => {
                return Ruling::new(Verdict::Deny, Cause::NotOffered);
            }
            _ if context.degraded => Ruling::new(Verdict::Ask, Cause::Degraded),
            Some(rule) if rule.access == Access::Allow => Ruling::by_rule(Verdict::Allow, rule),
            Some(rule) if rule.access == Access::Ask => Ruling::by_rule(Verdict::Ask, rule),
            Some(rule) => self.promote(Ruling::by_rule(Verdict::Ask, rule), subject, context),
            None => self.promote(self.default_for(subject), subject, context),
        };
        if ruling.verdict == Verdict::Allow && !context.request.unprompted.contains(subject.group) {
            ruling = Ruling::new(Verdict::Ask, Cause::ClientPrompts);
        }
        ruling.on(context.surface)
    }

    pub(crate) fn default_for(&self, subject: &Subject) -> Ruling<'_> {
        if !subject.catalogued {
            return Ruling::new(Verdict::Ask, Cause::Uncatalogued);
        }
        let harmless =
            matches!(subject.group, PrivilegeGroup::ReadOnlyGitlab | PrivilegeGroup::AgentInternal);
        let asks = self.settings().asks_by_default() && !harmless;
        let verdict = if asks { Verdict::Ask } else { Verdict::Allow };
        let scope = self.settings().tool_approval.set_by.as_ref();
        Ruling { scope, ..Ruling::new(verdict, Cause::Default) }
    }

    fn promote<'p>(
        &'p self,
        ruling: Ruling<'p>,
        subject: &Subject,
        context: &Context,
    ) -> Ruling<'p> {
        let settings = self.settings();
        let engaged = match context.surface {
            Surface::Web => false,
            Surface::Local => context.request.mode == Mode::Auto,
            Surface::Background => settings.auto_mode_unattended.value,
        };
        let consented =
            settings.auto_mode.value && settings.auto_mode_groups.value.contains(subject.group);
        let built_in = subject.position.is_some();
        if ruling.verdict == Verdict::Ask && engaged && consented && built_in {
            let scope = settings.auto_mode.set_by.as_ref();
            return Ruling { verdict: Verdict::Allow, cause: Cause::AutoMode, scope, ..ruling };
        }
        ruling
    }
}
