//! What applying some documents would change, in their scopes and below.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Edit, Warning};
use crate::document::content_digest;
use crate::{
    Approvals, Call, Context, Digest, Layer, Mode, Planned, Policy, PolicyDocument, ScopePath,
    Surface, Target, Timestamp, Verdict, World, limits, visible,
};

const SETTINGS: [(&str, Surface, Mode); 4] = [
    ("web", Surface::Web, Mode::Build),
    ("local", Surface::Local, Mode::Build),
    ("local auto", Surface::Local, Mode::Auto),
    ("background", Surface::Background, Mode::Build),
];
const SCOPES_NAMED: usize = 5;

/// A verdict that changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift {
    pub subject: String,
    pub before: Verdict,
    pub after: Verdict,
    /// Surfaces, with `local auto` for auto mode.
    pub on: Vec<String>,
    /// The first few of them.
    pub scopes: Vec<ScopePath>,
    pub scope_count: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// Names the documents and the policy that they were held against.
    pub fingerprint: Digest,
    pub changes: Vec<Edit>,
    pub verdicts: Vec<Shift>,
    /// Scopes whose verdicts were not compared, because the limit on the work was reached.
    pub scopes_left_out: usize,
    pub warnings: Vec<Warning>,
}

impl World {
    /// Changes when a document does, or any policy above, at or below their scopes.
    pub fn fingerprint(&self, documents: &[PolicyDocument]) -> Digest {
        let near =
            documents.iter().flat_map(|it| self.chain(&it.scope).chain(self.subtree(&it.scope)));
        let near: BTreeMap<_, _> = near
            .filter(|scope| !is_silent(&scope.layer))
            .map(|scope| (&scope.path, &scope.layer))
            .collect();
        let stored: Vec<_> = near
            .into_iter()
            .map(|(path, it)| {
                (
                    path,
                    content_digest(&it.settings, &it.rules),
                    it.mcp_tools.keys().collect::<Vec<_>>(),
                )
            })
            .collect();
        let wanted: Vec<_> = documents
            .iter()
            .map(|it| (&it.scope, content_digest(&it.settings, &it.rules), &it.mcp_tools))
            .collect();
        Digest::of_json(&(stored, wanted))
    }
}

fn is_silent(layer: &Layer) -> bool {
    layer.rules.is_empty() && layer.mcp_tools.is_empty() && layer.settings == Default::default()
}

impl Preview {
    /// `planned` is what the documents make of `before`, if they change it.
    pub fn new(
        before: &World,
        planned: Option<&Planned>,
        documents: &[PolicyDocument],
        now: Timestamp,
    ) -> Self {
        let after = planned.map_or(before, |planned| &planned.world);
        let mut changes: Vec<Edit> =
            planned.iter().flat_map(|planned| &planned.events).map(Into::into).collect();
        changes.sort_by(|a, b| (&a.scope, &a.subject).cmp(&(&b.scope, &b.subject)));
        let mut comparison = Comparison {
            worlds: [before, after],
            now,
            shifts: BTreeMap::new(),
            tried: 0,
            left_out: 0,
        };
        comparison.compare(changes.iter().map(|edit| &edit.scope).collect());
        Self {
            fingerprint: before.fingerprint(documents),
            verdicts: comparison.shifts.into_values().collect(),
            scopes_left_out: comparison.left_out,
            warnings: documents
                .iter()
                .flat_map(|it| it.warnings(&after.policy(&it.scope, None), now))
                .collect(),
            changes,
        }
    }
}

/// Calls to try, by what they stand for.
type Probes = BTreeMap<String, Call>;

fn probes<'t>(targets: impl Iterator<Item = &'t Target>) -> Probes {
    targets.filter_map(|target| Some((visible(&target.to_string()), target.example()?))).collect()
}

struct Comparison<'w> {
    worlds: [&'w World; 2],
    now: Timestamp,
    shifts: BTreeMap<(String, [Verdict; 2], Vec<&'static str>), Shift>,
    tried: usize,
    left_out: usize,
}

impl Comparison<'_> {
    fn compare(&mut self, changed: BTreeSet<&ScopePath>) {
        let [_, after] = self.worlds;
        let edited: BTreeMap<_, _> =
            changed.iter().map(|path| (path.as_str(), self.edited(path))).collect();
        // A scope with nothing of its own gets the verdicts of the nearest above that has.
        let mut alike: BTreeMap<&ScopePath, Vec<&ScopePath>> = BTreeMap::new();
        let tops = changed.iter().filter(|path| {
            !path.lineage().any(|step| step != path.as_str() && edited.contains_key(step))
        });
        for scope in tops.flat_map(|top| after.subtree(top)) {
            let speaks = after
                .chain(&scope.path)
                .filter(|it| changed.contains(&it.path) || !is_silent(&it.layer));
            alike
                .entry(speaks.last().map_or(&scope.path, |it| &it.path))
                .or_default()
                .push(&scope.path);
        }
        for (path, scopes) in alike {
            if self.tried > limits::VERDICTS_PER_PLAN {
                self.left_out += scopes.len();
                continue;
            }
            let policies = self.worlds.map(|world| world.policy(path, None));
            // An edit can also override a rule that stays, or uncover one.
            let standing =
                after.chain(path).filter(|it| it.path == *path || changed.contains(&it.path));
            let standing =
                standing.flat_map(|it| it.layer.rules.iter()).map(|(_, rule)| &rule.target);
            let own = probes(standing.filter(|target| target.is_on_arguments()));
            let inherited = path.lineage().filter_map(|step| edited.get(step)).flatten();
            for (subject, call) in inherited.chain(&own).collect::<BTreeMap<_, _>>() {
                self.try_call(subject, call, &policies, &scopes);
            }
        }
    }

    /// The rules that changed at a scope, and every tool unless those rules say which are touched.
    fn edited(&self, path: &ScopePath) -> Probes {
        let [old, new] =
            self.worlds.map(|world| world.scope(path.as_str()).map(|scope| &scope.layer));
        let rule_in = |layer: Option<&std::sync::Arc<Layer>>, id| {
            layer.and_then(|layer| layer.rules.get(id).cloned())
        };
        let rules = old.into_iter().chain(new).flat_map(|layer| layer.rules.iter());
        let targets: Vec<_> = rules
            .filter(|(id, _)| rule_in(old, *id) != rule_in(new, *id))
            .map(|(_, rule)| &rule.target)
            .collect();
        let is_wide = old.map(|it| (it.settings, &it.mcp_tools))
            != new.map(|it| (it.settings, &it.mcp_tools))
            || targets.iter().any(|target| matches!(target, Target::Group(_) | Target::Server(_)));
        let policy = self.worlds[1].policy(path, None);
        let tools: Vec<_> = policy
            .tools()
            .filter(|_| is_wide)
            .filter_map(|tool| tool.name.parse().ok().map(Target::Tool))
            .collect();
        let mut by_text: BTreeMap<_, Vec<_>> = BTreeMap::new();
        targets
            .iter()
            .for_each(|target| by_text.entry(target.to_string()).or_default().push(*target));
        let pairs = by_text.values().flat_map(|alike| alike.array_windows());
        let unlike: Vec<_> = pairs
            .flat_map(|[a, b]| [a.examples_unlike(b), b.examples_unlike(a)])
            .flatten()
            .collect();
        probes(targets.into_iter().chain(&tools).chain(&unlike))
    }

    fn try_call(
        &mut self,
        subject: &str,
        call: &Call,
        policies: &[Policy; 2],
        scopes: &[&ScopePath],
    ) {
        self.tried += 1;
        let is_whole_tool =
            call.arguments.as_object().is_some_and(|arguments| arguments.is_empty());
        let (split, none) = (call.split(), Approvals::default());
        let mut found: BTreeMap<[Verdict; 2], Vec<&str>> = BTreeMap::new();
        for (name, surface, mode) in SETTINGS {
            let context = Context::new(surface, mode, self.now);
            let verdicts = policies.each_ref().map(|policy| {
                if is_whole_tool {
                    policy.resolve(&call.tool, &context).verdict
                } else {
                    policy.judge(&split, &context, &none).ruling.verdict
                }
            });
            if verdicts[0] != verdicts[1] {
                found.entry(verdicts).or_default().push(name);
            }
        }
        for (verdicts @ [before, after], on) in found {
            let shift = self.shifts.entry((subject.into(), verdicts, on)).or_insert_with_key(
                |(subject, _, on)| Shift {
                    subject: subject.clone(),
                    before,
                    after,
                    on: on.iter().copied().map(Into::into).collect(),
                    scopes: Vec::new(),
                    scope_count: 0,
                },
            );
            shift
                .scopes
                .extend(scopes.iter().take(SCOPES_NAMED - shift.scopes.len()).copied().cloned());
            shift.scope_count += scopes.len();
        }
    }
}

impl Shift {
    /// Its scopes in a few words.
    pub fn places(&self) -> String {
        let named =
            self.scopes.iter().take(2).map(ScopePath::as_str).collect::<Vec<_>>().join(", ");
        if self.scope_count > 2 {
            format!("{named} and {} more", self.scope_count - 2)
        } else {
            named
        }
    }
}
