//! Judges a call: each part is resolved like a tool, and the strictest part decides.

use std::sync::Arc;

use smallvec::SmallVec;
use toolgate_matcher::{ArgumentPattern, Lookup, Match, Part};
use uuid::Uuid;

use crate::resolve::{Subject, stricter};
use crate::rule_set::Patterns;
use crate::split::{Crossing, Reading};
use crate::{
    Access, Approvals, Cause, Context, Layer, Policy, Rule, RuleRef, Ruling, SplitCall, Verdict,
};

#[derive(Debug, Clone, Copy)]
pub struct JudgedPart<'a> {
    pub part: &'a Part,
    /// How many commands it is run through.
    pub depth: usize,
    /// Absent if it has no say: it is only a wrapper, or nothing restricts what a command runs.
    pub ruling: Option<Ruling<'a>>,
}

#[derive(Debug, Clone)]
pub struct Judgement<'a> {
    pub call: &'a SplitCall<'a>,
    pub ruling: Ruling<'a>,
    /// The part that decided; absent if the call was decided as a whole.
    pub part: Option<&'a Part>,
    pub parts: SmallVec<[JudgedPart<'a>; 4]>,
    /// The one-time approval that this verdict uses up.
    pub spends: Option<Uuid>,
}

/// What one layer says before any part is looked at.
struct Voice<'a> {
    layer: &'a Layer,
    patterns: Option<&'a Patterns>,
    /// Its rule on the call's named arguments, else its rule on the tool.
    on_call: Option<RuleRef<'a>>,
    /// Its asks and denies on the tools whose work the call could do.
    crossing: Vec<(Crossing, RuleRef<'a>)>,
}

/// The allow patterns that cover a part, each with the place of its voice.
type Allows<'a> = SmallVec<[(usize, RuleRef<'a>); 2]>;

/// The strictest rule that matches, and a restriction that might.
#[derive(Default, Clone, Copy)]
struct Findings<'a> {
    sure: Option<RuleRef<'a>>,
    might: Option<RuleRef<'a>>,
}

impl<'a> Findings<'a> {
    fn add(&mut self, rule: Option<RuleRef<'a>>, answer: Match) {
        match answer {
            Match::Yes => self.sure = stricter(self.sure, rule),
            Match::Might => self.might = stricter(self.might, rule),
            Match::No => {}
        }
    }
}

struct Judge<'a, 'c> {
    policy: &'a Policy,
    subject: Subject<'a>,
    context: &'c Context,
    approvals: &'c Approvals,
    voices: Vec<Voice<'a>>,
    parts: SmallVec<[JudgedPart<'a>; 4]>,
}

impl Policy {
    /// The verdict for one call, given the approvals of its session.
    pub fn judge<'a>(
        &'a self,
        call: &'a SplitCall<'a>,
        context: &Context,
        approvals: &Approvals,
    ) -> Judgement<'a> {
        let (subject, voices, parts) = (
            self.subject(&call.call.tool),
            Vec::with_capacity(self.layers().len()),
            SmallVec::new(),
        );
        let mut judge = Judge { policy: self, subject, context, approvals, voices, parts };
        let on_call = judge.hear_layers(call);
        call.parts.iter().for_each(|part| judge.visit(part, 0, true));

        let whole = judge.conclude(on_call);
        let strictest = strictest(&judge.parts);
        // An ask on the tool is only what its parts fall back on; anything more binds them all.
        let binds_all = whole.cause == Cause::NotOffered || weight(&whole).1 >= ARGUMENT_RULE;
        let (mut ruling, mut part) = match strictest {
            Some((ruling, part)) if !binds_all || weight(&ruling) > weight(&whole) => {
                (ruling, part)
            }
            _ => (whole, None),
        };

        if call.call.needs_approval && ruling.verdict == Verdict::Allow {
            (ruling, part) =
                (Ruling::new(Verdict::Ask, Cause::ClientPrompts).on(context.surface), None);
        }

        let mut spends = None;
        if ruling.verdict == Verdict::Ask
            && !context.degraded
            && let Some(approval) = approvals.exact(call)
        {
            (ruling, part) = (Ruling::new(Verdict::Allow, Cause::Approval), None);
            spends = approval.is_once().then_some(approval.id);
        }
        Judgement { call, ruling, part, parts: judge.parts, spends }
    }
}

fn strictest<'a>(parts: &[JudgedPart<'a>]) -> Option<(Ruling<'a>, Option<&'a Part>)> {
    let mut rulings = parts.iter().filter_map(|judged| Some((judged.ruling?, Some(judged.part))));
    let found = rulings
        .clone()
        .reduce(|first, next| if weight(&next.0) > weight(&first.0) { next } else { first })?;
    // A wrapper might match a rule that what it runs surely does; tell the sure one.
    let rule_of = |ruling: &Ruling| ruling.rule.map(|rule| std::ptr::from_ref(rule.rule));
    let is_surer =
        |other: &Ruling| other.cause == Cause::Rule && rule_of(other) == rule_of(&found.0);
    Some(
        rulings
            .find(|(other, _)| found.0.cause == Cause::Uncertain && is_surer(other))
            .unwrap_or(found),
    )
}

const ARGUMENT_RULE: u8 = 5;

/// Orders rulings so that the greatest is the one to report. Among allows that is the one with
/// the least authority, since a hook treats the whole call as it would that part.
fn weight(ruling: &Ruling) -> (Verdict, u8) {
    let within = match (ruling.cause, ruling.rule) {
        (Cause::Rule, Some(rule)) => match rule.access {
            Access::Allow => 0,
            Access::Deny => ARGUMENT_RULE + 2,
            _ if rule.rule.target.is_on_arguments() => ARGUMENT_RULE,
            _ => 4,
        },
        (Cause::Uncertain, _) => ARGUMENT_RULE + 1,
        (Cause::Approval, _) => 1,
        (Cause::AutoMode, _) => 3,
        _ => 2,
    };
    (ruling.verdict, within)
}

impl<'a> Judge<'a, '_> {
    /// Fills in `voices`, and gives what they say of the call as a whole.
    fn hear_layers(&mut self, call: &SplitCall) -> Findings<'a> {
        let crossings = Reading::of(self.subject.name).map_or(&[][..], Reading::crossings);
        let mut findings = Findings::default();
        for layer in self.policy.layers().iter().filter(|layer| !layer.rules.is_empty()) {
            let patterns = layer.rules.patterns();
            let mut voice = Voice {
                layer,
                patterns,
                on_call: self.subject.rule_in(layer, self.context),
                crossing: Vec::new(),
            };
            if let Some(patterns) = patterns.filter(|it| it.has_argument_patterns()) {
                let named = self.on_named_arguments(layer, patterns, call);
                voice.on_call = most_specific(named.sure, voice.on_call);
                findings.add(named.might, Match::Might);
            }
            if voice.on_call.is_some() {
                findings.add(voice.on_call, Match::Yes);
            }
            if layer.rules.speaks_of_built_in_tools() {
                voice.crossing = self.crossing_rules(layer, crossings);
            }
            if patterns.is_some() || voice.on_call.is_some() || !voice.crossing.is_empty() {
                self.voices.push(voice);
            }
        }
        findings
    }

    fn on_named_arguments(
        &self,
        layer: &'a Layer,
        patterns: &'a Patterns,
        call: &SplitCall,
    ) -> Findings<'a> {
        let (arguments, mut named) = (&call.call.arguments, Findings::default());
        let test = |pattern: &ArgumentPattern, rule: &Arc<Rule>| match RuleRef::in_force(
            layer,
            rule,
            self.context,
        )
        .map(|rule| rule.access)
        {
            Some(Access::Allow)
                if self.subject.can_be_allowed_by(rule) && pattern.allows(arguments) =>
            {
                Match::Yes
            }
            Some(Access::Allow) | None => Match::No,
            Some(_) => pattern.restricts(arguments),
        };
        patterns.on_arguments(self.subject.lower_case(), arguments, test, |rule, answer| {
            named.add(RuleRef::in_force(layer, rule, self.context), answer)
        });
        named
    }

    fn crossing_rules(
        &self,
        layer: &'a Layer,
        crossings: &[Crossing],
    ) -> Vec<(Crossing, RuleRef<'a>)> {
        let rules = crossings
            .iter()
            .filter_map(|other| Some((*other, other.subject().rule_in(layer, self.context)?)));
        rules.filter(|(_, rule)| rule.access > Access::Allow).collect()
    }

    /// `needs_allow` is false for what a command runs in turn, which only restrictions bind.
    fn visit(&mut self, part: &'a Part, depth: usize, needs_allow: bool) {
        let mut needs_allow = (needs_allow || part.stands_alone) && !part.is_dormant;
        let lookup = Lookup::new(part);
        let mut allows = Allows::new();
        for (at, voice) in self.voices.iter().enumerate() {
            if let Some(allow) = self.allow_in(voice, &lookup) {
                allows.push((at, allow));
            }
        }
        let mut ruling = self.rule_on(&lookup, &allows, needs_allow);
        let is_itself_allowed = ruling.is_some_and(|ruling| {
            let by_pattern = ruling.cause == Cause::Approval || !allows.is_empty();
            ruling.verdict == Verdict::Allow && by_pattern
        });
        needs_allow &= part.is_transparent && !is_itself_allowed;
        if needs_allow {
            ruling = self.rule_on(&lookup, &allows, false);
        }
        self.parts.push(JudgedPart { part, depth, ruling });
        part.inner.iter().for_each(|inner| self.visit(inner, depth + 1, needs_allow));
    }

    fn allow_in(
        &self,
        &Voice { layer, patterns, .. }: &Voice<'a>,
        lookup: &Lookup,
    ) -> Option<RuleRef<'a>> {
        let is_allow = |rule: &RuleRef| rule.access == Access::Allow;

        let wanted = |rule: &Arc<Rule>| {
            RuleRef::in_force(layer, rule, self.context).as_ref().is_some_and(is_allow)
        };
        RuleRef::in_force(layer, patterns?.allowing(lookup, wanted)?, self.context)
    }

    fn rule_on(
        &self,
        lookup: &Lookup,
        allows: &Allows<'a>,
        needs_allow: bool,
    ) -> Option<Ruling<'a>> {
        let (part, covered) = (lookup.part, !allows.is_empty());
        let mut all = Findings::default();
        for (at, Voice { layer, patterns, on_call, crossing }) in self.voices.iter().enumerate() {
            let allow = allows.iter().find_map(|(own, allow)| (*own == at).then_some(*allow));
            let restricts = |rule: &Arc<Rule>| {
                RuleRef::in_force(layer, rule, self.context)
                    .is_some_and(|rule| rule.access > Access::Allow)
            };
            let mut on_part = Findings { sure: allow, might: None };
            if let Some(patterns) = patterns {
                patterns.restricting(lookup, covered, restricts, |rule, answer| {
                    on_part.add(RuleRef::in_force(layer, rule, self.context), answer)
                });
            }
            if on_part.sure.is_none()
                && on_part.might.is_none()
                && on_call.is_none()
                && crossing.is_empty()
            {
                continue;
            }
            let mut on_tools = Findings { sure: on_call.filter(|_| needs_allow), might: None };
            for (crossing, rule) in crossing {
                let answer = crossing.binds(part, covered);
                // An ask that auto mode may lift is not made firmer by doubt.
                let is_soft = rule.access == Access::AskUnlessAuto && answer == Match::Might;
                on_tools.add(Some(*rule), if is_soft { Match::Yes } else { answer });
            }
            all.add(most_specific(on_part.sure, on_tools.sure), Match::Yes);
            all.add(stricter(on_part.might, on_tools.might), Match::Might);
        }
        if !needs_allow
            && all.might.is_none()
            && all.sure.is_none_or(|rule| rule.access == Access::Allow)
        {
            return None;
        }
        let ruling = self.conclude(all);
        let can_be_approved = ruling.verdict == Verdict::Ask
            && weight(&ruling).1 < ARGUMENT_RULE
            && !self.context.degraded;
        let is_approved = can_be_approved && self.approvals.cover(self.subject.name, part);
        Some(if is_approved { Ruling::new(Verdict::Allow, Cause::Approval) } else { ruling })
    }

    fn conclude(&self, Findings { sure, might }: Findings<'a>) -> Ruling<'a> {
        let conclude = |rule| self.policy.conclude(&self.subject, rule, self.context);
        let Some(might) = might.filter(|_| sure.is_none_or(|rule| rule.access < Access::Deny))
        else {
            return conclude(sure);
        };
        match conclude(Some(RuleRef { access: Access::Ask, ..might })) {
            ruling if ruling.cause == Cause::Rule => {
                Ruling { cause: Cause::Uncertain, rule: Some(might), ..ruling }
            }
            ruling => ruling,
        }
    }
}

/// Within one scope: any deny, else the rule on arguments, else the rule on the tool.
fn most_specific<'a>(
    on_arguments: Option<RuleRef<'a>>,
    on_tool: Option<RuleRef<'a>>,
) -> Option<RuleRef<'a>> {
    let competes =
        |rule: &RuleRef| rule.access == Access::Deny || rule.rule.target.is_on_arguments();
    stricter(on_arguments, on_tool.filter(competes)).or(on_tool)
}
