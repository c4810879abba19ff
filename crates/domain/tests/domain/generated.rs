//! Seeded hierarchies, held against a resolver that is written for clarity alone.

use std::collections::HashSet;
use std::sync::Arc;

use rand::prelude::*;
use toolgate_domain::{
    Access, Accesses, ActionType, Basis, ClientRequest, Context, GroupSet, Holder, Layer, Mode,
    Policy, PolicyDocument, PrivilegeGroup, Rule, ScopeKind, Settings, Surface, Target,
    ToolApproval, Verdict, catalogue,
};

use crate::support::{REGISTERED, now, path, target};

const TOOLS: [&str; 7] =
    ["run_command", "edit_file", "mkdir", "get_issue", "read_file", REGISTERED, "mcp__github__new"];
const WIDER_TARGETS: [&str; 5] = [
    "server github",
    "group run_mcp_tools",
    "group read_write_files",
    "group read_only_gitlab",
    "group run_commands",
];

#[derive(Debug, Clone)]
struct Case {
    scopes: Vec<(Settings, Vec<Rule>)>,
    context: Context,
}

fn maybe<T: Copy>(rng: &mut StdRng, choices: &[T]) -> Option<T> {
    choices.choose(rng).copied().filter(|_| rng.random_bool(0.45))
}

fn groups(rng: &mut StdRng) -> GroupSet {
    let keep = if rng.random() { 1.0 } else { 0.6 };
    GroupSet::ALL.iter().filter(|_| rng.random_bool(keep)).collect::<Vec<_>>().into()
}

fn generate(rng: &mut StdRng) -> Case {
    let targets = [TOOLS.as_slice(), &WIDER_TARGETS].concat();
    let scope = |rng: &mut StdRng| {
        let settings = Settings {
            tool_approval: maybe(rng, ToolApproval::ALL).filter(|_| rng.random()),
            tool_approval_locked: rng.random_bool(0.1),
            auto_mode: maybe(rng, &[true, true, false]),
            auto_mode_locked: rng.random_bool(0.1),
            auto_mode_groups: Some(groups(rng)).filter(|_| rng.random_bool(0.2)),
            auto_mode_unattended: maybe(rng, &[true, false]),
            ..Settings::default()
        };
        let rule = |rng: &mut StdRng| {
            let on = target(targets.choose(rng).unwrap());
            Rule::new(on, Accesses::from_fn(|_| maybe(rng, Access::ALL)))
        };
        (settings, (0..rng.random_range(0..5)).map(|_| rule(rng)).collect())
    };
    let scopes = (0..rng.random_range(1..7)).map(|_| scope(rng)).collect();
    let mode = *Mode::ALL.choose(rng).unwrap();
    let request = ClientRequest { mode, privileges: groups(rng), unprompted: groups(rng) };
    let surface = *Surface::ALL.choose(rng).unwrap();
    Case {
        scopes,
        context: Context { observing: false, surface, request, now: now(), degraded: false },
    }
}

impl Case {
    fn policy(&self) -> Policy {
        let layer = |(depth, (settings, rules)): (usize, &(Settings, Vec<Rule>))| {
            let mut document =
                PolicyDocument::new(path(&vec!["g"; depth + 1].join("/")), ScopeKind::Group);
            rules.iter().for_each(|rule| document.add_rule(rule.clone()));
            let mut layer = Layer::new(Holder::Scope(document.scope));
            (layer.settings, layer.rules) = (*settings, document.rules);
            if depth == 0 {
                layer.mcp_tools.insert(REGISTERED.parse().unwrap(), ActionType::Read.into());
            }
            Arc::new(layer)
        };
        Policy::new(self.scopes.iter().enumerate().map(layer).collect())
    }

    fn setting<T>(
        &self,
        value: fn(&Settings) -> Option<T>,
        locks: fn(&Settings) -> bool,
    ) -> Option<T> {
        let lock = self.scopes.iter().position(|(settings, _)| locks(settings));
        let heard = &self.scopes[..lock.map_or(self.scopes.len(), |lock| lock + 1)];
        heard.iter().rev().find_map(|(settings, _)| value(settings))
    }

    /// For each scope, every matching rule's specificity and value.
    fn matches(&self, tool: &str) -> Vec<Vec<(u8, Access)>> {
        let matching = |rule: &Rule| {
            let access = match self.context.surface {
                Surface::Web => rule.access.web,
                Surface::Local => rule.access.local,
                Surface::Background => rule.access.background.or(rule.access.web),
            }?;
            match &rule.target {
                Target::Tool(name) if name.as_str() == tool => Some((3, access)),
                Target::Server(name) if tool.starts_with(&format!("mcp__{name}__")) => {
                    Some((2, access))
                }
                Target::Group(group) if *group == group_of(tool) => Some((1, access)),
                _ => None,
            }
        };
        self.scopes.iter().map(|(_, rules)| rules.iter().filter_map(matching).collect()).collect()
    }

    fn is_denied(&self, tool: &str) -> bool {
        self.matches(tool).concat().iter().any(|(_, access)| *access == Access::Deny)
    }

    fn reference(&self, tool: &str) -> (Verdict, Basis) {
        use PrivilegeGroup::{AgentInternal, ReadOnlyFiles, ReadOnlyGitlab, UseNetwork};
        let Context { surface, request, .. } = self.context;
        let (group, built_in) = (group_of(tool), catalogue::find(tool).is_some());
        let catalogued = built_in || tool == REGISTERED;
        if self.is_denied(tool) {
            return (Verdict::Deny, Basis::Rule);
        }
        let in_plan = [ReadOnlyGitlab, ReadOnlyFiles, UseNetwork, AgentInternal].contains(&group);
        if !request.privileges.contains(group) || (request.mode == Mode::Plan && !in_plan) {
            return (Verdict::Deny, Basis::NotOffered);
        }

        let counts = |found: &(u8, Access)| catalogued || *found != (3, Access::Allow);
        let voices = self
            .matches(tool)
            .into_iter()
            .filter_map(|scope| scope.into_iter().filter(counts).max());
        let said = voices.map(|(_, access)| access).max();
        let never_on =
            |s: &Settings| s.tool_approval_locked || s.tool_approval == Some(ToolApproval::NeverOn);
        let open = self
            .setting(|s| s.tool_approval, never_on)
            .is_some_and(|v| v != ToolApproval::DefaultOn);
        let by_default = catalogued && (open || [ReadOnlyGitlab, AgentInternal].contains(&group));
        let auto = built_in
            && self.setting(|s| s.auto_mode, |s| s.auto_mode_locked) == Some(true)
            && self
                .setting(|s| s.auto_mode_groups, |s| s.auto_mode_locked)
                .is_none_or(|g| g.contains(group))
            && ((surface == Surface::Local && request.mode == Mode::Auto)
                || (surface == Surface::Background
                    && self.setting(|s| s.auto_mode_unattended, |s| s.auto_mode_locked)
                        == Some(true)));

        let mut outcome = match said {
            Some(Access::Allow) => (Verdict::Allow, Basis::Rule),
            None if by_default => (Verdict::Allow, Basis::Default),
            None | Some(Access::AskUnlessAuto) if auto => (Verdict::Allow, Basis::AutoMode),
            None => (Verdict::Ask, Basis::Default),
            Some(_) => (Verdict::Ask, Basis::Rule),
        };
        if outcome.0 == Verdict::Allow && !request.unprompted.contains(group) {
            outcome = (Verdict::Ask, Basis::Default);
        }
        if outcome.0 == Verdict::Ask && surface == Surface::Background {
            outcome.0 = Verdict::Deny;
        }
        outcome
    }
}

fn group_of(tool: &str) -> PrivilegeGroup {
    catalogue::find(tool).map_or(PrivilegeGroup::RunMcpTools, |tool| tool.group)
}

fn for_each_case(seed: u64, count: usize, mut check: impl FnMut(&Case, &Policy, &mut StdRng)) {
    let mut rng = StdRng::seed_from_u64(seed);
    for _ in 0..count {
        let case = generate(&mut rng);
        check(&case, &case.policy(), &mut rng);
    }
}

#[test]
fn agrees_with_the_reference() {
    let mut seen = HashSet::new();
    for_each_case(1, 4000, |case, policy, _| {
        for tool in TOOLS {
            let ruling = policy.resolve(tool, &case.context);
            assert_eq!(
                (ruling.verdict, ruling.basis()),
                case.reference(tool),
                "{tool} in {case:#?}"
            );
            seen.insert(case.reference(tool));
        }
    });
    assert_eq!(seen.len(), 8, "the cases must reach every outcome: {seen:?}");
}

#[test]
fn a_deny_always_wins() {
    for_each_case(2, 1000, |case, _, rng| {
        let (mut case, tool) = (case.clone(), *TOOLS.choose(rng).unwrap());
        let on = if rng.random() { target(tool) } else { Target::Group(group_of(tool)) };
        case.scopes
            .choose_mut(rng)
            .unwrap()
            .1
            .push(Rule::new(on, Accesses::everywhere(Access::Deny)));
        case.context.degraded = rng.random();
        assert_eq!(case.policy().resolve(tool, &case.context).verdict, Verdict::Deny);
    });
}

#[test]
fn rule_order_never_matters() {
    for_each_case(3, 500, |case, policy, rng| {
        let mut shuffled = case.clone();
        shuffled.scopes.iter_mut().for_each(|(_, rules)| rules.shuffle(rng));
        assert_eq!(shuffled.policy().lists(&case.context), policy.lists(&case.context));
    });
}

#[test]
fn the_clients_request_never_widens() {
    for_each_case(4, 1000, |case, policy, _| {
        let mode = if case.context.request.mode == Mode::Auto { Mode::Auto } else { Mode::Build };
        let widest = Context::new(case.context.surface, mode, now());
        for tool in TOOLS {
            assert!(
                policy.resolve(tool, &case.context).verdict
                    >= policy.resolve(tool, &widest).verdict
            );
        }
    });
}

#[test]
fn a_failed_resolution_allows_and_promotes_nothing() {
    for_each_case(5, 500, |case, policy, _| {
        let (lists, pre_approved) = policy.lists(&Context { degraded: true, ..case.context });
        assert!(
            lists.allow.is_empty() && lists.promote.is_empty() && pre_approved.numbers().is_empty()
        );
        assert_eq!(lists.ask, lists.tools);
        assert!(TOOLS[..6].iter().all(|tool| !case.is_denied(tool) || lists.deny.contains(tool)));
    });
}

#[test]
fn the_lists_never_overlap_and_allow_only_what_the_resolver_does() {
    for_each_case(6, 500, |case, policy, _| {
        let (lists, _) = policy.lists(&case.context);
        let listed = [&lists.allow[..], &lists.ask, &lists.deny, &lists.promote].concat();
        assert_eq!(listed.iter().collect::<HashSet<_>>().len(), listed.len());
        assert!(listed.len() > lists.promote.len());
        for tool in &TOOLS[..6] {
            let (verdict, basis) = case.reference(tool);
            let (promoted, allowed) =
                (basis == Basis::AutoMode, verdict == Verdict::Allow && basis != Basis::AutoMode);
            let listed = (lists.promote.contains(tool), lists.allow.contains(tool));
            // Restrictions on other tools cross to the command tools, which are then in neither list.
            let runs_commands = ["run_command", "run_git_command"].contains(tool);
            assert!(
                listed == (promoted, allowed) || (runs_commands && listed == (false, false)),
                "{tool}"
            );
            assert_eq!(lists.tools.contains(tool), verdict != Verdict::Deny);
        }
    });
}
