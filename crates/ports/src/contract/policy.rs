use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use toolgate_domain::{
    Access, AccessEdit, Accesses, ActionType, AgentGrant, AuditEvent, AuditReach, Digest, GroupSet,
    Holder, Overwrite, Plan, PolicyDocument, PrivilegeGroup, Refusal, Role, Rule, RuleDraft,
    ScopeKind, Settings, Surface, Target, TokenRequest, ToolApproval, World,
};
use uuid::Uuid;

use super::{commit, path, plan};
use crate::{AuditQuery, Commit, Numbered, Page, Store};

const AWKWARD_TEXT: &str = "it's \"50%_\" ? $1 \\ ünï 🦀; --";

fn set_rule(plan: &mut Plan, scope: &str, tool: &str, access: Access) -> Result<(), Refusal> {
    let edit = AccessEdit::replace(Accesses::everywhere(access));
    plan.edit_tool_rule(&path(scope), tool, &edit).map(drop)
}

fn populate(plan: &mut Plan) -> Result<(), Refusal> {
    for group in ["acme", "acme/a_b", "acme/axb", "acme-labs"] {
        plan.create_scope(&path(group), ScopeKind::Group)?;
    }
    plan.create_scope(&path("acme/a_b/api"), ScopeKind::Project)?;
    let dev = plan.create_user("dev", false)?;
    plan.set_member(&path("acme/a_b"), "dev", Some(Role::Owner))?;
    plan.set_member(&path("acme/a_b/api"), "dev", Some(Role::Member))?;
    plan.register_mcp_tool(
        &path("acme/a_b"),
        "mcp__git__Log",
        Some(ActionType::Read),
        Some(&toolgate_domain::Definition::of(&serde_json::json!({ "name": "Log" }))),
    )?;
    for scope in ["/", "acme", "acme/a_b", "acme/axb", "acme/a_b/api", "acme-labs"] {
        set_rule(plan, scope, "grep", Access::Ask)?;
    }
    let bound = AgentGrant { surface: Surface::Background, scope: Some(path("acme/a_b")) };
    for (number, agent) in [(1, None), (2, Some(bound))] {
        let name = AWKWARD_TEXT.into();
        let request = TokenRequest { username: dev.clone(), name, agent, expires_at: None };
        plan.create_token(&request, Uuid::from_u128(number), Digest::of(number.to_string()))?;
    }
    Ok(())
}

async fn events(store: &dyn Store, scope: &str, query: AuditQuery) -> Vec<Numbered<AuditEvent>> {
    store.audit_events(&AuditReach { scope: path(scope), since: 0 }, &query).await.unwrap()
}

fn first(limit: usize) -> AuditQuery {
    AuditQuery { page: Page { limit, ..Page::default() }, ..AuditQuery::default() }
}

fn rules_at(world: &World, scope: &str) -> usize {
    world.scope(scope).unwrap().layer.rules.len()
}

pub async fn every_kind_of_change_loads_back(store: &dyn Store) {
    assert_eq!(store.load().await.unwrap().contents(), World::default().contents());
    commit(store, populate).await;
    commit(store, |plan| {
        let mut document = PolicyDocument::new(path("beta/web"), ScopeKind::Project);
        document.settings = Settings {
            tool_approval: Some(ToolApproval::NeverOn),
            tool_approval_locked: true,
            auto_mode: Some(true),
            auto_mode_locked: true,
            auto_mode_groups: Some(GroupSet::of(&[PrivilegeGroup::UseGit])),
            auto_mode_unattended: Some(false),
            record_arguments: Some(true),
            subgroups_may_loosen: Some(false),
        };
        let one = |text: &str| Some(vec![text.to_owned()]);
        let base = RuleDraft {
            surfaces: Accesses {
                web: Some(Access::Allow),
                local: Some(Access::AskUnlessAuto),
                background: None,
            },
            reason: Some(AWKWARD_TEXT.into()),
            expires_at: Some(plan.now() + Duration::from_secs(60)),
            ..RuleDraft::default()
        };
        for draft in [
            RuleDraft { server: one("github"), ..base.clone() },
            RuleDraft { group: one("use_git"), ..base.clone() },
            RuleDraft { group: one("use_git"), audit_only: true, ..base.clone() },
        ] {
            draft.build().unwrap().into_iter().for_each(|rule| document.add_rule(rule));
        }
        plan.apply_changed_document(&document, Overwrite::Refuse)?;
        let no_groups =
            Settings { auto_mode_groups: Some(GroupSet::of(&[])), ..Settings::default() };
        plan.set_settings(&path("/"), no_groups)?;
        let personal = Rule::new(Target::Tool("grep".parse()?), Accesses::everywhere(Access::Deny));
        plan.put_rule(&Holder::User("dev".parse()?), Arc::new(personal))
    })
    .await;

    let world = commit(store, |plan| {
        set_rule(plan, "acme/a_b/api", "grep", Access::Deny)?;
        set_rule(plan, "acme/a_b/api", "grep", Access::Ask)?;
        let clear = AccessEdit { unset: Surface::ALL.to_vec(), ..AccessEdit::default() };
        for scope in ["/", "acme/a_b"] {
            plan.edit_tool_rule(&path(scope), "grep", &clear)?;
        }
        plan.set_member(&path("acme/a_b"), "dev", Some(Role::Auditor))?;
        plan.set_member(&path("acme/a_b/api"), "dev", None)?;
        plan.unregister_mcp_tool(&path("acme/a_b"), "mcp__git__Log")?;
        plan.set_admin(&"dev".parse()?, true)?;
        plan.revoke_token(Uuid::from_u128(1))
    })
    .await;
    assert_eq!(["acme/a_b", "acme/a_b/api", "beta/web"].map(|at| rules_at(&world, at)), [0, 1, 3]);
}

pub async fn deleting_a_scope_takes_all_below_it_and_keeps_the_audit_trail(store: &dyn Store) {
    commit(store, populate).await;
    let trail = events(store, "acme/a_b", first(100)).await.len();
    commit(store, |plan| plan.delete_scope(&path("acme/a_b"), ScopeKind::Group)).await;
    assert_eq!(events(store, "acme/a_b", first(100)).await.len(), trail + 1);

    let world = commit(store, |plan| plan.create_scope(&path("acme/a_b"), ScopeKind::Group)).await;
    assert!(world.scope("acme/a_b/api").is_none());
    assert_eq!(["acme/a_b", "acme/axb"].map(|at| rules_at(&world, at)), [0, 1]);
    assert!(world.credential(&Digest::of("2")).unwrap().revoked_at.is_some());
}

pub async fn a_stale_plan_writes_nothing(store: &dyn Store) {
    let stale = plan(&World::default(), populate);
    let world = commit(store, |plan| set_rule(plan, "/", "mkdir", Access::Deny)).await;
    assert_eq!(store.commit(&stale).await.unwrap(), Commit::Conflict);
    assert_eq!(store.load().await.unwrap().contents(), world.contents());
    assert_eq!(events(store, "/", first(100)).await.len(), 1);
}

async fn add_rule_until_done(store: &dyn Store, number: usize) {
    loop {
        let tool = format!("mcp__race__t{number}");
        let planned = plan(&store.load().await.unwrap(), |p| set_rule(p, "/", &tool, Access::Deny));
        if store.commit(&planned).await.unwrap() == Commit::Done {
            return;
        }
    }
}

pub async fn racing_writers_lose_nothing(store: &dyn Store) {
    let rival = |n| plan(&World::default(), |p| p.create_user(&format!("u{n}"), false).map(drop));
    let rivals: Vec<_> = (0..8).map(rival).collect();
    let outcomes = join_all(rivals.iter().map(|planned| store.commit(planned))).await;
    let winners = outcomes.into_iter().map(Result::unwrap).filter(|done| *done == Commit::Done);
    assert_eq!(winners.count(), 1);

    join_all((0..12).map(|number| add_rule_until_done(store, number))).await;
    let world = store.load().await.unwrap();
    assert_eq!((world.revision, world.accounts().count(), rules_at(&world, "/")), (13, 1, 12));
    assert_eq!(events(store, "/", first(100)).await.len(), 13);
}

pub async fn a_load_never_pairs_rules_with_another_revision(store: &dyn Store) {
    let write = async {
        for number in 0..30 {
            add_rule_until_done(store, number).await;
        }
    };
    let read = async {
        for _ in 0..60 {
            let world = store.load().await.unwrap();
            assert_eq!(rules_at(&world, "/") as i64, world.revision);
        }
    };
    join(write, read).await;
}

pub async fn catching_up_equals_loading(store: &dyn Store) {
    let mut behind = commit(store, populate).await;
    commit(store, |plan| set_rule(plan, "acme", "mkdir", Access::Deny)).await;
    let ahead = commit(store, |plan| plan.delete_scope(&path("acme/a_b"), ScopeKind::Group)).await;

    let delta = store.changes_since(behind.revision).await.unwrap().unwrap();
    delta.changes.iter().for_each(|change| behind.apply(change).unwrap());
    assert_eq!((delta.revision, behind.contents()), (3, ahead.contents()));
    assert_eq!(store.revision().await.unwrap(), 3);
    assert_eq!(store.changes_since(3).await.unwrap().unwrap().changes, []);
    assert_eq!(store.changes_since(4).await.unwrap(), None);
}

pub async fn a_large_commit_loads_back(store: &dyn Store) {
    let world = commit(store, |plan| {
        plan.create_scope(&path("acme"), ScopeKind::Group)?;
        (0..700).try_for_each(|n| set_rule(plan, "acme", &format!("mcp__s__t{n}"), Access::Ask))
    })
    .await;
    assert_eq!(rules_at(&world, "acme"), 700);
    assert_eq!(events(store, "acme", first(1000)).await.len(), 701);
}

pub async fn audit_events_filter_and_page(store: &dyn Store) {
    let planned = plan(&World::default(), populate);
    store.commit(&planned).await.unwrap();
    let all = events(store, "/", first(100)).await;
    let oldest_first: Vec<_> = all.iter().rev().map(|event| event.item.clone()).collect();
    assert_eq!(oldest_first, planned.events);

    let below = |page| AuditQuery { page, ..AuditQuery::default() };
    let page = Page { limit: 3, below: Some(all[1].number), ..Page::default() };
    assert_eq!(events(store, "/", below(page)).await, all[2..5]);
    let at = Some(all[0].item.at);
    assert_eq!(events(store, "/", below(Page { from: at, ..page })).await.len(), 3);
    assert_eq!(events(store, "/", below(Page { until: at, ..page })).await, []);

    let rules = AuditQuery { action: Some("rule.created".into()), ..first(100) };
    for (scope, count) in [("/", 6), ("acme", 4), ("acme/a_b", 2), ("acme/a", 0)] {
        assert_eq!(events(store, scope, rules.clone()).await.len(), count, "{scope}");
    }
    assert_eq!(events(store, "/", AuditQuery { actor: Some("dev".into()), ..first(9) }).await, []);
    let later = AuditReach { scope: path("acme"), since: 2 };
    assert_eq!(store.audit_events(&later, &first(9)).await.unwrap(), []);
}
