use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use imbl::OrdMap;
use smallvec::SmallVec;

use toolgate_matcher::{Kind, PatternSet};

use crate::{
    Access, Context, Digest, PrivilegeGroup, Rule, RuleId, Surface, Target, Timestamp, ToolName,
    catalogue,
};

/// The rules of one scope or one user. Cheap to copy and to edit; indexed at first use.
#[derive(Debug, Clone, Default)]
pub struct RuleSet {
    rules: OrdMap<RuleId, Arc<Rule>>,
    index: OnceLock<(SpokenTo, Arc<Index>)>,
    /// Apart, since it is costly and an edit to a rule on a tool leaves it standing.
    patterns: OnceLock<Option<Arc<Patterns>>>,
    /// The digest and the length of its lines in a bundle.
    pub(crate) summary: OnceLock<(Digest, usize)>,
}

impl RuleSet {
    /// Adds the rule, replacing one with the same id.
    pub fn insert(&mut self, rule: Arc<Rule>) {
        self.outdate(&rule);
        self.rules.insert(rule.id(), rule);
    }

    pub fn remove(&mut self, id: RuleId) {
        if let Some(rule) = self.rules.remove(&id) {
            self.outdate(&rule);
        }
    }

    fn outdate(&mut self, edited: &Rule) {
        (self.index, self.summary) = Default::default();
        if edited.target.is_on_arguments() {
            self.patterns.take();
        }
    }

    /// The rules that `other` does not have, or has with other values.
    pub(crate) fn unlike(&self, other: &Self) -> Self {
        let rules = self.iter().filter(|(id, rule)| other.get(*id) != Some(rule));
        Self { rules: rules.map(|(id, rule)| (id, rule.clone())).collect(), ..Self::default() }
    }

    pub fn get(&self, id: RuleId) -> Option<&Arc<Rule>> {
        self.rules.get(&id)
    }

    /// The rules in the order of their ids.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (RuleId, &Arc<Rule>)> {
        self.rules.iter().map(|(id, rule)| (*id, rule))
    }

    pub fn len(&self) -> usize {
        self.rules.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub(crate) fn on_same_target(&self, id: RuleId) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.range(id.same_target()).map(|(_, rule)| rule)
    }

    #[inline]
    fn indexed(&self) -> &(SpokenTo, Arc<Index>) {
        self.index.get_or_init(|| {
            let index = Index::new(self.rules.values());
            (index.spoken_to(), Arc::new(index))
        })
    }

    pub(crate) fn index(&self) -> &Index {
        &self.indexed().1
    }

    #[inline]
    pub(crate) fn patterns(&self) -> Option<&Patterns> {
        let index = || {
            let mut patterns: Option<Patterns> = None;
            let rules = self.rules.values().filter(|rule| rule.target.is_on_arguments());
            rules.for_each(|rule| file(patterns.get_or_insert_default(), rule));
            patterns.map(Arc::new)
        };
        self.patterns.get_or_init(index).as_deref()
    }

    /// Whether an enforced rule on these kinds of pattern, or on the tool's named arguments, has
    /// this effect in the context.
    pub(crate) fn has_argument_rule(
        &self,
        effect: Effect,
        kinds: &[Kind],
        lower_case: &str,
        context: &Context,
    ) -> bool {
        let Some(OnArguments { on_kinds, on_named }) = self.index().on_arguments.as_deref() else {
            return false;
        };
        let on_kinds = kinds.iter().filter_map(|kind| on_kinds.get(*kind as usize));
        on_kinds.chain(on_named.get(lower_case)).any(|presence| presence.has(effect, context))
    }

    pub(crate) fn speaks_of_built_in_tools(&self) -> bool {
        self.indexed().0 != SpokenTo::default()
    }

    /// Whether no rule on a tool or a group bears on the built-in tool at this position.
    #[inline]
    pub(crate) fn is_silent_on(&self, position: u16) -> bool {
        self.indexed()
            .0
            .get(usize::from(position / 64))
            .is_some_and(|bits| bits >> (position % 64) & 1 == 0)
    }
}

impl PartialEq for RuleSet {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl FromIterator<Rule> for RuleSet {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        let rules = rules.into_iter().map(|rule| (rule.id(), Arc::new(rule))).collect();
        Self { rules, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Effect {
    Allows,
    Restricts,
}

/// For each effect and surface, when the last of some rules ends.
#[derive(Debug, Default)]
struct Presence([[Option<Timestamp>; Surface::ALL.len()]; 2]);

impl Presence {
    fn add(&mut self, rule: &Rule) {
        let [allows, restricts] = &mut self.0;
        for ((surface, allows), restricts) in Surface::ALL.iter().zip(allows).zip(restricts) {
            if let Some(access) = rule.access.on(*surface).filter(|_| !rule.audit_only) {
                let end = if access == Access::Allow { allows } else { restricts };
                *end = (*end).max(Some(rule.expires_at.unwrap_or(Timestamp::MAX_UTC)));
            }
        }
    }

    fn has(&self, effect: Effect, context: &Context) -> bool {
        let end =
            self.0.get(effect as usize).and_then(|ends| *ends.get(context.surface as usize)?);
        end.is_some_and(|end| context.now < end)
    }
}

/// A bit for each built-in tool. Most layers are silent on most tools, and this says so without a
/// visit to their index.
type SpokenTo = [u64; 3];

type Slot = SmallVec<[Arc<Rule>; 1]>;

pub(crate) type Patterns = PatternSet<Arc<Rule>>;

fn file(patterns: &mut Patterns, rule: &Arc<Rule>) {
    match &rule.target {
        Target::Pattern(pattern) => {
            let allows = rule.access.any(|access| access == Access::Allow);
            let restricts = rule.access.any(|access| access > Access::Allow);
            patterns.insert(pattern.clone(), allows, restricts, rule.clone());
        }
        Target::Arguments { tool, pattern } => {
            patterns.insert_on_arguments(tool.as_str(), pattern.clone(), rule.clone())
        }
        Target::Tool(_) | Target::Server(_) | Target::Group(_) => {}
    }
}

/// What the enforced rules on each kind of pattern, and on each tool's named arguments, say.
#[derive(Debug, Default)]
struct OnArguments {
    on_kinds: [Presence; Kind::ALL.len()],
    on_named: HashMap<String, Presence>,
}

/// Finds the rules that bear on a tool without looking at any other.
#[derive(Debug, Default)]
pub(crate) struct Index {
    built_in: HashMap<u16, Slot>,
    groups: HashMap<PrivilegeGroup, Slot>,
    /// MCP tools and servers by lower-case name, so that no spelling escapes a deny.
    mcp_tools: HashMap<String, Slot>,
    servers: HashMap<String, Slot>,
    /// MCP tools that an enforced rule names, which need not be registered.
    pub named_mcp_tools: Vec<ToolName>,
    /// Apart, since it is large and most scopes have none.
    on_arguments: Option<Box<OnArguments>>,
    pub has_audit_only: bool,
    /// When enforced rules end, earliest first.
    expiries: Vec<Timestamp>,
}

impl Index {
    fn new<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>) -> Self {
        let mut index = Self::default();
        for rule in rules {
            index.add(rule);
        }
        index.expiries.sort_unstable();
        index
    }

    fn spoken_to(&self) -> SpokenTo {
        let mut all = SpokenTo::default();
        let in_groups =
            catalogue::built_in().iter().filter(|tool| self.groups.contains_key(&tool.group));
        for position in
            in_groups.filter_map(|tool| tool.position).chain(self.built_in.keys().copied())
        {
            all.get_mut(usize::from(position / 64))
                .into_iter()
                .for_each(|bits| *bits |= 1 << (position % 64));
        }
        all
    }

    fn add(&mut self, rule: &Arc<Rule>) {
        self.expiries.extend(rule.expires_at.filter(|_| !rule.audit_only));
        self.has_audit_only |= rule.audit_only;
        let slot = match &rule.target {
            Target::Pattern(pattern) => {
                self.on_arguments
                    .get_or_insert_default()
                    .on_kinds
                    .get_mut(pattern.spec().kind as usize)
                    .into_iter()
                    .for_each(|on_kind| on_kind.add(rule));
                None
            }
            Target::Arguments { tool, .. } => {
                self.on_arguments
                    .get_or_insert_default()
                    .on_named
                    .entry(tool.as_str().to_ascii_lowercase())
                    .or_default()
                    .add(rule);
                None
            }
            Target::Group(group) => Some(self.groups.entry(*group).or_default()),
            Target::Server(name) => Some(self.servers.entry(name.clone()).or_default()),
            Target::Tool(name) => match catalogue::find(name.as_str()).and_then(|t| t.position) {
                Some(position) => Some(self.built_in.entry(position).or_default()),
                None => {
                    self.named_mcp_tools.extend((!rule.audit_only).then(|| name.clone()));
                    Some(self.mcp_tools.entry(name.as_str().to_ascii_lowercase()).or_default())
                }
            },
        };
        if let Some(slot) = slot {
            slot.push(rule.clone());
        }
    }

    pub fn on_built_in(&self, position: u16) -> &[Arc<Rule>] {
        self.built_in.get(&position).map_or(&[], Slot::as_slice)
    }

    pub fn on_mcp_tool(&self, lower_case: &str) -> &[Arc<Rule>] {
        self.mcp_tools.get(lower_case).map_or(&[], Slot::as_slice)
    }

    pub fn on_server(&self, lower_case: &str) -> &[Arc<Rule>] {
        self.servers.get(lower_case).map_or(&[], Slot::as_slice)
    }

    pub fn on_group(&self, group: PrivilegeGroup) -> &[Arc<Rule>] {
        self.groups.get(&group).map_or(&[], Slot::as_slice)
    }

    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        self.expiries.get(self.expiries.partition_point(|end| *end <= now)).copied()
    }
}
