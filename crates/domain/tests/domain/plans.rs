//! A plan skips the calls and scopes that an edit cannot touch. Here it is held against trying them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::prelude::*;
use toolgate_domain::{
    Actor, Approvals, Context, Holder, Mode, Plan, Preview, Rule, ScopeKind, Settings, Surface,
    Target, World,
};

use crate::support::{now, path, rules};

const SCOPES: [&str; 7] = ["a", "a/b", "a/b/c", "a/b/c/d", "a/b-e", "a/f", "a/f/g"];
const RULES: [&str; 20] = [
    "allow command git log ...",
    "allow command git push ...",
    "allow command sudo git push",
    "allow command cat .env",
    "allow command tee out",
    "ask command git push",
    "deny command git push --force",
    "deny command git",
    "deny read .env",
    "ask write out",
    "allow write out",
    "allow url example.com",
    "deny url example.com/admin",
    "allow tool run_command",
    "deny tool run_git_command",
    "ask tool edit_file",
    "deny tool read_file",
    "allow group use_network",
    "deny tool mcp__x__y | /repo vault",
    "ask tool mcp__x__y",
];

/// Makes some edits, of which those that are refused are left out.
fn edit(plan: &mut Plan, all: &[Rule], count: usize, rng: &mut StdRng) {
    for _ in 0..count {
        let (scope, rule) = (path(SCOPES.choose(rng).unwrap()), all.choose(rng).unwrap());
        let holder = Holder::Scope(scope.clone());
        let _ = if rng.random_bool(0.08) {
            plan.set_settings(
                &scope,
                Settings { auto_mode: Some(rng.random()), ..Settings::default() },
            )
        } else {
            plan.delete_rule(&holder, rule.id())
                .or_else(|_| plan.put_rule(&holder, Arc::new(rule.clone())))
        };
    }
}

#[test]
fn a_plan_finds_what_trying_each_rule_in_each_scope_does() {
    let (all, mut shifts) = (rules(&RULES), 0);
    for seed in 0..400 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut plan = Plan::new(&World::default(), Actor::Operator, now());
        SCOPES.iter().for_each(|scope| plan.create_scope(&path(scope), ScopeKind::Group).unwrap());
        edit(&mut plan, &all, 12, rng);
        let before = plan.finish().unwrap().world;
        let mut plan = Plan::new(&before, Actor::Operator, now());
        edit(&mut plan, &all, 1 + seed as usize % 3, rng);
        let Some(planned) = plan.finish() else { continue };
        let is_edited =
            |scope: &&str| planned.events.iter().any(|event| event.scope.contains(&path(scope)));

        let mut expected = BTreeMap::<_, usize>::new();
        for scope in SCOPES.into_iter().filter(is_edited).map(path) {
            let policies = [&before, &planned.world].map(|world| world.policy(&scope, None));
            let layers = policies.iter().flat_map(|policy| policy.layers());
            let layers = layers.filter(|layer| is_edited(&layer.holder.scope().unwrap().as_str()));
            let targets = layers.flat_map(|layer| layer.rules.iter()).map(|(_, rule)| &rule.target);
            let targets: BTreeMap<_, &Target> =
                targets.filter(|it| it.is_on_arguments()).map(|it| (it.to_string(), it)).collect();
            for (subject, target) in targets {
                let call = target.example().unwrap();
                let context = Context::new(Surface::Local, Mode::Auto, now());
                let [old, new] = policies.each_ref().map(|policy| {
                    policy.judge(&call.split(), &context, &Approvals::default()).ruling.verdict
                });
                if old != new {
                    *expected.entry((subject, old, new)).or_default() += 1;
                }
            }
        }
        let mut found = BTreeMap::<_, usize>::new();
        for shift in Preview::new(&before, Some(&planned), &[], now()).verdicts {
            let is_on_arguments = shift.subject.contains('`') || shift.subject.contains(" with ");
            if is_on_arguments && shift.on.iter().any(|on| on == "local auto") {
                *found.entry((shift.subject, shift.before, shift.after)).or_default() +=
                    shift.scope_count;
            }
        }
        assert_eq!(found, expected, "seed {seed}");
        shifts += found.len();
    }
    assert!(shifts > 200, "{shifts}");
}

#[test]
fn a_plan_past_its_limit_still_tries_each_edit_where_it_is_made() {
    let (top, own) = (path("a"), Settings { record_arguments: Some(true), ..Settings::default() });
    let mut plan = Plan::new(&World::default(), Actor::Operator, now());
    plan.create_scope(&top, ScopeKind::Group).unwrap();
    for project in (0..4000).map(|n| path(&format!("a/p{n}"))) {
        plan.create_scope(&project, ScopeKind::Project).unwrap();
        plan.set_settings(&project, own).unwrap();
    }
    let before = plan.finish().unwrap().world;
    let mut plan = Plan::new(&before, Actor::Operator, now());
    let allowing = Some(toolgate_domain::ToolApproval::DefaultOff);
    plan.set_settings(&top, Settings { tool_approval: allowing, ..Settings::default() }).unwrap();
    let preview = Preview::new(&before, plan.finish().as_ref(), &[], now());
    let scopes =
        |tool| preview.verdicts.iter().find(|it| it.subject == tool).map(|it| it.scope_count);
    assert_eq!(["tool create_issue", "tool web_search"].map(scopes), [Some(4001), Some(1)]);
    assert!(preview.calls_left_out > 0);
}
