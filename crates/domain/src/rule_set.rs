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
    index: OnceLock<Arc<Index>>,
    /// The digest and the length of its lines in a bundle.
    pub(crate) summary: OnceLock<(Digest, usize)>,
}

impl RuleSet {
    /// Adds the rule, replacing one with the same id.
    pub fn insert(&mut self, rule: Arc<Rule>) {
        self.rules.insert(rule.id(), rule);
        (self.index, self.summary) = Default::default();
    }

    pub fn remove(&mut self, id: RuleId) {
        self.rules.remove(&id);
        (self.index, self.summary) = Default::default();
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

    pub(crate) fn index(&self) -> &Index {
        self.index.get_or_init(|| Arc::new(Index::new(self.rules.values())))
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

type Slot = SmallVec<[Arc<Rule>; 1]>;

/// Finds the rules that bear on a tool without looking at any other.
#[derive(Debug, Default)]
pub(crate) struct Index {
    built_in: HashMap<u16, Slot>,
    groups: [Slot; PrivilegeGroup::ALL.len()],
    /// MCP tools and servers by lower-case name, so that no spelling escapes a deny.
    mcp_tools: HashMap<String, Slot>,
    servers: HashMap<String, Slot>,
    /// MCP tools that an enforced rule names, which need not be registered.
    pub named_mcp_tools: Vec<ToolName>,
    pub patterns: PatternSet<Arc<Rule>>,
    /// What the enforced rules on each kind of pattern, and on each tool's named arguments, say.
    on_kinds: [Presence; Kind::ALL.len()],
    on_named_arguments: HashMap<String, Presence>,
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

    fn add(&mut self, rule: &Arc<Rule>) {
        self.expiries.extend(rule.expires_at.filter(|_| !rule.audit_only));
        self.has_audit_only |= rule.audit_only;
        let slot = match &rule.target {
            Target::Pattern(pattern) => {
                let says = |test: fn(Access) -> bool| rule.access.any(test);
                let (allows, restricts) =
                    (says(|a| a == Access::Allow), says(|a| a > Access::Allow));
                self.patterns.insert(pattern.clone(), allows, restricts, rule.clone());
                self.on_kinds
                    .get_mut(pattern.spec().kind as usize)
                    .into_iter()
                    .for_each(|on_kind| on_kind.add(rule));
                None
            }
            Target::Arguments { tool, pattern } => {
                self.patterns.insert_on_arguments(tool.as_str(), pattern.clone(), rule.clone());
                self.on_named_arguments
                    .entry(tool.as_str().to_ascii_lowercase())
                    .or_default()
                    .add(rule);
                None
            }
            Target::Group(group) => self.groups.get_mut(*group as usize),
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
        self.groups.get(group as usize).map_or(&[], Slot::as_slice)
    }

    /// Whether an enforced rule on these kinds of pattern, or on the tool's named arguments, has
    /// this effect in the context.
    pub fn has_argument_rule(
        &self,
        effect: Effect,
        kinds: &[Kind],
        lower_case: &str,
        context: &Context,
    ) -> bool {
        let on_kinds = kinds.iter().filter_map(|kind| self.on_kinds.get(*kind as usize));
        on_kinds
            .chain(self.on_named_arguments.get(lower_case))
            .any(|presence| presence.has(effect, context))
    }

    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        self.expiries.get(self.expiries.partition_point(|end| *end <= now)).copied()
    }
}
