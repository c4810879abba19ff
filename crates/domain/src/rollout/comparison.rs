//! Tries calls under two worlds, in the scopes that changed and in those below.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::Shift;
use crate::{
    Approvals, Call, Context, Layer, Mode, Policy, RuleSet, ScopePath, Settings, SplitCall,
    Surface, Target, Timestamp, Verdict, World, limits, visible,
};

const SETTINGS: [(&str, Surface, Mode); 4] = [
    ("web", Surface::Web, Mode::Build),
    ("local", Surface::Local, Mode::Build),
    ("local auto", Surface::Local, Mode::Auto),
    ("background", Surface::Background, Mode::Build),
];
const SCOPES_NAMED: usize = 5;
/// Seeing that a scope has no say in a call takes about this much less than trying the call there.
const LOOKS_PER_TRY: usize = 40;

/// The verdicts before and after under each of [`SETTINGS`], where they differ.
type Outcome = [Option<[Verdict; 2]>; SETTINGS.len()];

/// What changed at one scope.
struct Difference {
    /// The rules that went or changed, and those that came.
    rules: [RuleSet; 2],
    /// Its settings or its MCP tools changed, which can bear on any call.
    is_wide: bool,
}

impl Difference {
    fn between(layers: [Option<&Layer>; 2]) -> Self {
        let [old, new] = layers;
        let none = RuleSet::default();
        let [old_rules, new_rules] = layers.map(|layer| layer.map_or(&none, |it| &it.rules));
        Self {
            rules: [old_rules.unlike(new_rules), new_rules.unlike(old_rules)],
            is_wide: old.map(|it| (it.settings, &it.mcp_tools))
                != new.map(|it| (it.settings, &it.mcp_tools)),
        }
    }

    fn bears_on(&self, call: &SplitCall) -> bool {
        self.is_wide || self.rules.iter().any(|rules| rules.bears_on(call))
    }

    /// What to try: the rules themselves, and every tool unless they say which are touched.
    fn targets(&self, policy: &Policy) -> Vec<Target> {
        let rules = self.rules.iter().flat_map(RuleSet::iter);
        let mut targets: Vec<_> = rules.map(|(_, rule)| rule.target.clone()).collect();
        let mut by_text: BTreeMap<_, Vec<_>> = BTreeMap::new();
        targets
            .iter()
            .for_each(|target| by_text.entry(target.to_string()).or_default().push(target));
        let pairs = by_text.values().flat_map(|alike| alike.array_windows());
        let unlike: Vec<_> = pairs
            .flat_map(|[a, b]| [a.examples_unlike(b), b.examples_unlike(a)])
            .flatten()
            .collect();
        if self.is_wide
            || targets.iter().any(|it| matches!(it, Target::Group(_) | Target::Server(_)))
        {
            targets
                .extend(policy.tools().filter_map(|tool| tool.name.parse().ok().map(Target::Tool)));
        }
        targets.extend(unlike);
        targets
    }
}

/// A scope that changed or has policy of its own.
struct Speaker<'w> {
    /// Itself, then the scopes below that have nothing of their own and so get its verdicts.
    scopes: Vec<&'w ScopePath>,
    path: &'w ScopePath,
    layer: &'w Layer,
    difference: Option<Difference>,
    below: Vec<Speaker<'w>>,
    /// How many changed, of itself and those below.
    changed: usize,
    policies: OnceCell<[Policy; 2]>,
}

impl<'w> Speaker<'w> {
    fn has_say_in(&self, call: &SplitCall) -> bool {
        let Layer { settings, mcp_tools, rules, .. } = self.layer;
        self.difference.is_some()
            || *settings != Settings::default()
            || mcp_tools.contains_key(call.call.tool.as_str())
            || rules.bears_on(call)
    }
}

/// A call that stands for a rule.
struct Probe<'s, 'w> {
    call: Call,
    /// The highest scopes that have the rule.
    starts: Vec<&'s Speaker<'w>>,
    edited_in: BTreeMap<&'w str, &'s Speaker<'w>>,
}

pub struct Comparison<'w> {
    worlds: [&'w World; 2],
    now: Timestamp,
    looks: usize,
    /// Past the limit, an edit is still tried where it was made, so that none goes unseen.
    is_spent: bool,
    pub shifts: Vec<Shift>,
    pub calls_left_out: usize,
}

impl<'w> Comparison<'w> {
    pub fn of(worlds: [&'w World; 2], changed: &BTreeSet<&ScopePath>, now: Timestamp) -> Self {
        let mut comparison =
            Self { worlds, now, looks: 0, is_spent: false, shifts: Vec::new(), calls_left_out: 0 };
        let tops = comparison.speakers(changed);
        let (mut probes, mut differences) = (BTreeMap::new(), BTreeMap::new());
        tops.iter().for_each(|top| comparison.gather(top, &mut probes, &mut differences));
        let mut probes: Vec<_> = probes.into_iter().collect();
        probes.sort_by_key(|(_, probe)| probe.edited_in.is_empty());
        for (subject, Probe { call, starts, edited_in }) in probes {
            comparison.is_spent = comparison.looks > limits::VERDICTS_PER_PLAN * LOOKS_PER_TRY;
            comparison.calls_left_out += usize::from(comparison.is_spent);
            let starts =
                if comparison.is_spent { edited_in.into_values().collect() } else { starts };
            let (call, mut found) = (call.split(), BTreeMap::new());
            for start in starts {
                let mut above = start.path.lineage().filter_map(|step| differences.get(step));
                let is_touched = above.any(|difference| difference.bears_on(&call));
                comparison.descend(start, &call, is_touched, None, &mut found);
            }
            comparison.note(&subject, found);
        }
        comparison.shifts.sort_by(|a, b| {
            (&a.subject, a.before, a.after, &a.on).cmp(&(&b.subject, b.before, b.after, &b.on))
        });
        comparison
    }

    /// The highest scopes that changed, each with its tree.
    fn speakers(&self, changed: &BTreeSet<&ScopePath>) -> Vec<Speaker<'w>> {
        let [before, after] = self.worlds;
        let is_top = |path: &&&ScopePath| {
            !std::iter::successors(path.parent(), ScopePath::parent)
                .any(|above| changed.contains(&above))
        };
        let mut scopes: Vec<_> =
            changed.iter().filter(is_top).flat_map(|top| after.subtree(top)).collect();
        // Deepest first, so that what lies below a scope is ready when its turn comes.
        scopes.sort_by_key(|scope| std::cmp::Reverse(scope.path.depth()));
        let mut waiting: BTreeMap<Option<ScopePath>, (Vec<_>, Vec<Speaker>)> = BTreeMap::new();
        for scope in scopes {
            let (path, layer) = (&scope.path, &*scope.layer);
            let (mut scopes, mut below) = waiting.remove(&Some(path.clone())).unwrap_or_default();
            scopes.push(path);
            let old = before.scope(path.as_str()).map(|it| &*it.layer);
            let difference =
                changed.contains(path).then(|| Difference::between([old, Some(layer)]));
            let (silent, speakers) = waiting.entry(path.parent()).or_default();
            if difference.is_none() && layer.is_silent() {
                silent.append(&mut scopes);
                speakers.append(&mut below);
            } else {
                scopes.sort();
                below.sort_by_key(|speaker| speaker.path);
                let changed = below.iter().map(|it| it.changed).sum::<usize>()
                    + usize::from(difference.is_some());
                speakers.push(Speaker {
                    scopes,
                    path,
                    layer,
                    difference,
                    below,
                    changed,
                    policies: OnceCell::new(),
                });
            }
        }
        waiting.into_values().flat_map(|(_, speakers)| speakers).collect()
    }

    fn gather<'s>(
        &self,
        speaker: &'s Speaker<'w>,
        probes: &mut BTreeMap<String, Probe<'s, 'w>>,
        differences: &mut BTreeMap<&'w str, &'s Difference>,
    ) {
        let [_, after] = self.worlds;
        differences.extend(speaker.difference.as_ref().map(|it| (speaker.path.as_str(), it)));
        let edited =
            speaker.difference.as_ref().map(|it| it.targets(&after.policy(speaker.path, None)));
        // An edit can also override a rule that stays, or uncover one.
        let standing = speaker
            .layer
            .rules
            .iter()
            .map(|(_, rule)| &rule.target)
            .filter(|it| it.is_on_arguments());
        let targets =
            edited.iter().flatten().map(|it| (it, true)).chain(standing.map(|it| (it, false)));
        for (target, is_edited) in targets {
            let Some(call) = target.example() else { continue };
            let new = Probe { call, starts: Vec::new(), edited_in: BTreeMap::new() };
            let probe = probes.entry(visible(&target.to_string())).or_insert(new);
            if probe.starts.last().is_none_or(|last| !last.path.contains(speaker.path)) {
                probe.starts.push(speaker);
            }
            if is_edited {
                probe.edited_in.insert(speaker.path.as_str(), speaker);
            }
        }
        speaker.below.iter().for_each(|below| self.gather(below, probes, differences));
    }

    /// `is_touched`: a change at or above the speaker bears on the call. `inherited` is the outcome
    /// above, if that was worked out.
    fn descend(
        &mut self,
        speaker: &Speaker<'w>,
        call: &SplitCall,
        is_touched: bool,
        inherited: Option<Outcome>,
        found: &mut BTreeMap<Outcome, Vec<&'w ScopePath>>,
    ) {
        self.looks += 1;
        let outcome = is_touched.then(|| {
            inherited
                .filter(|_| !speaker.has_say_in(call))
                .unwrap_or_else(|| self.try_call(speaker, call))
        });
        if let Some(outcome) = outcome.filter(|outcome| *outcome != Outcome::default()) {
            found.entry(outcome).or_default().extend(&speaker.scopes);
        }
        if !self.is_spent
            && (is_touched || speaker.changed > usize::from(speaker.difference.is_some()))
        {
            for below in speaker.below.iter().filter(|below| is_touched || below.changed > 0) {
                let is_touched =
                    is_touched || below.difference.as_ref().is_some_and(|it| it.bears_on(call));
                self.descend(below, call, is_touched, outcome, found);
            }
        }
    }

    fn try_call(&mut self, speaker: &Speaker, call: &SplitCall) -> Outcome {
        self.looks += LOOKS_PER_TRY;
        let policies = speaker
            .policies
            .get_or_init(|| self.worlds.map(|world| world.policy(speaker.path, None)));
        let is_whole_tool =
            call.call.arguments.as_object().is_some_and(|arguments| arguments.is_empty());
        SETTINGS.map(|(_, surface, mode)| {
            let context = Context::new(surface, mode, self.now);
            let [before, after] = policies.each_ref().map(|policy| {
                if is_whole_tool {
                    policy.resolve(&call.call.tool, &context).verdict
                } else {
                    policy.judge(call, &context, &Approvals::default()).ruling.verdict
                }
            });
            (before != after).then_some([before, after])
        })
    }

    fn note(&mut self, subject: &str, found: BTreeMap<Outcome, Vec<&ScopePath>>) {
        let mut shifts: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (outcome, scopes) in &found {
            for verdicts in outcome.iter().flatten().collect::<BTreeSet<_>>() {
                let on = SETTINGS.iter().zip(outcome).filter(|(_, it)| **it == Some(*verdicts));
                let on: Vec<String> = on.map(|((name, ..), _)| (*name).into()).collect();
                shifts.entry((*verdicts, on)).or_default().push(scopes);
            }
        }
        for (([before, after], on), lists) in shifts {
            let mut scopes: Vec<_> = lists.iter().copied().flatten().copied().collect();
            let scope_count = scopes.len();
            scopes.select_nth_unstable(SCOPES_NAMED.min(scope_count) - 1);
            let mut scopes: Vec<_> = scopes.into_iter().take(SCOPES_NAMED).cloned().collect();
            scopes.sort();
            self.shifts.push(Shift {
                subject: subject.into(),
                before,
                after,
                on,
                scopes,
                scope_count,
            });
        }
    }
}
