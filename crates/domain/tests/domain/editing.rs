//! Nobody can give themselves more than their role allows.

use std::sync::Arc;

use toolgate_domain::Access::{Allow, Ask, Deny};
use toolgate_domain::{
    Access, AccessEdit, Accesses, Actor, GroupSet, Holder, Mode, Overwrite, Plan, PolicyDocument,
    PrivilegeGroup, Refusal, Role, ScopeKind, Settings, Surface, ToolApproval, Verdict, World,
};

use crate::support::*;

const TEAM: &str = "acme/team";
const PROJECT: &str = "acme/team/api";

/// `top` owns `acme`, and `sub` owns `acme/team`.
struct Org(World);

impl Org {
    fn new() -> Self {
        let mut plan = Plan::new(&World::default(), Actor::Operator, now());
        for (owner, scope) in [("top", "acme"), ("sub", TEAM)] {
            plan.create_scope(&path(scope), ScopeKind::Group).unwrap();
            plan.create_user(owner, false).unwrap();
            plan.set_member(&path(scope), owner, Some(Role::Owner)).unwrap();
        }
        plan.create_scope(&path(PROJECT), ScopeKind::Project).unwrap();
        Self(plan.finish().unwrap().world)
    }

    fn edit<T>(
        &mut self,
        who: &str,
        edit: impl FnOnce(&mut Plan) -> Result<T, Refusal>,
    ) -> Result<(), String> {
        let mut plan = Plan::new(&self.0, Actor::User(who.parse().unwrap()), now());
        edit(&mut plan).map_err(|refusal| refusal.to_string())?;
        if let Some(planned) = plan.finish() {
            self.0 = planned.world;
        }
        Ok(())
    }

    fn rule(&mut self, who: &str, scope: &str, on: &str, access: Access) -> Result<(), String> {
        self.edit(who, |plan| {
            plan.put_rule(&Holder::Scope(path(scope)), Arc::new(rule(on, access)))
        })
    }

    fn settings(&mut self, who: &str, scope: &str, settings: Settings) -> Result<(), String> {
        self.edit(who, |plan| plan.set_settings(&path(scope), settings))
    }

    fn verdict(&self, tool: &str) -> Verdict {
        outcome(&self.0.policy(&path(PROJECT), None), tool, local(Mode::Build)).0
    }
}

#[track_caller]
fn assert_refused(outcome: Result<(), String>, because: &str) {
    let message = outcome.unwrap_err();
    assert!(message.contains(because), "{message}");
}

#[test]
fn a_write_looser_than_an_ancestors_is_refused_and_names_it() {
    let mut org = Org::new();
    org.rule("top", "acme", "mkdir", Ask).unwrap();
    assert_refused(org.rule("top", PROJECT, "mkdir", Allow), "ask set by acme");
    assert_refused(org.rule("top", PROJECT, "mkdir", Access::AskUnlessAuto), "ask set by acme");
    org.rule("sub", PROJECT, "mkdir", Deny).unwrap();
}

#[test]
fn tightening_an_ancestor_overrides_the_rules_below_and_leaves_them() {
    let mut org = Org::new();
    org.rule("top", PROJECT, "mkdir", Allow).unwrap();
    org.rule("top", "acme", "mkdir", Ask).unwrap();
    assert_eq!(org.verdict("mkdir"), Verdict::Ask);
    let web =
        AccessEdit { set: Accesses { web: Some(Deny), ..Accesses::default() }, unset: vec![] };
    org.edit("sub", |plan| plan.edit_tool_rule(&path(PROJECT), "mkdir", &web)).unwrap();
    let clear = AccessEdit { unset: Surface::ALL.to_vec(), ..AccessEdit::default() };
    org.edit("top", |plan| plan.edit_tool_rule(&path("acme"), "mkdir", &clear)).unwrap();
    assert_eq!(org.verdict("mkdir"), Verdict::Allow);
}

#[test]
fn allowing_over_a_default_ask_is_the_tops_to_give() {
    let mut org = Org::new();
    let targets = ["mkdir", "group use_git", "group run_mcp_tools", "server github"];
    for target in targets {
        assert_refused(org.rule("sub", PROJECT, target, Allow), "subgroups_may_loosen");
    }
    org.rule("sub", PROJECT, "get_issue", Allow).unwrap();
    org.settings(
        "top",
        "acme",
        Settings { subgroups_may_loosen: Some(true), ..Settings::default() },
    )
    .unwrap();
    for target in targets {
        org.rule("sub", PROJECT, target, Allow).unwrap();
    }
}

#[test]
fn unsetting_background_cannot_uncover_a_web_allow() {
    let mut org = Org::new();
    let set = Accesses { web: Some(Allow), local: None, background: Some(Deny) };
    org.edit("top", |plan| plan.edit_tool_rule(&path(TEAM), "mkdir", &AccessEdit::replace(set)))
        .unwrap();
    let unset = AccessEdit { unset: vec![Surface::Background], ..AccessEdit::default() };
    assert_refused(
        org.edit("sub", |plan| plan.edit_tool_rule(&path(TEAM), "mkdir", &unset)),
        "loosens",
    );
}

#[test]
fn loosening_a_setting_is_the_tops_to_give() {
    let none = Settings::default();
    let one_group = Some(GroupSet::of(&[PrivilegeGroup::UseGit]));
    let off = Settings { auto_mode: Some(false), ..none };
    for (above, strict, loose) in [
        (none, none, consent()),
        (none, none, Settings { tool_approval: Some(ToolApproval::DefaultOff), ..none }),
        (none, none, Settings { tool_approval: Some(ToolApproval::NeverOn), ..none }),
        (none, none, Settings { auto_mode_unattended: Some(true), ..none }),
        (none, none, Settings { subgroups_may_loosen: Some(true), ..none }),
        (none, Settings { auto_mode_groups: one_group, ..none }, none),
        (none, Settings { tool_approval_locked: true, ..none }, none),
        (consent(), off, none),
        (consent(), off, Settings { auto_mode_locked: true, ..none }),
        (
            Settings { record_arguments: Some(true), ..none },
            none,
            Settings { record_arguments: Some(false), ..none },
        ),
    ] {
        let mut org = Org::new();
        org.settings("top", "acme", above).unwrap();
        org.settings("sub", TEAM, strict).unwrap();
        assert_refused(org.settings("sub", TEAM, loose), "loosens policy");
        org.settings("top", TEAM, loose).unwrap();
    }
}

#[test]
fn a_stricter_setting_below_cannot_be_shed_by_a_lock_or_a_deletion() {
    let mut org = Org::new();
    org.settings("top", "acme", consent()).unwrap();
    org.settings("top", PROJECT, Settings { auto_mode: Some(false), ..consent() }).unwrap();
    let lock = Settings { auto_mode_locked: true, ..Settings::default() };
    assert_refused(org.settings("sub", TEAM, lock), "loosens policy");
    let delete = |plan: &mut Plan| plan.delete_scope(&path(PROJECT), ScopeKind::Project);
    assert_refused(org.edit("sub", delete), "stricter auto_mode");
    org.edit("top", delete).unwrap();
}

#[test]
fn a_locked_setting_is_refused_below_even_for_the_top() {
    let mut org = Org::new();
    org.settings("top", "acme", Settings { auto_mode_locked: true, ..Settings::default() })
        .unwrap();
    assert_refused(org.settings("top", TEAM, consent()), "auto_mode is locked by acme");
}

#[test]
fn rules_name_only_catalogued_tools_or_restrict_mcp_ones() {
    let mut org = Org::new();
    let deny = AccessEdit::replace(Accesses::everywhere(Deny));
    let misspelt = org.edit("top", |plan| plan.edit_tool_rule(&path(TEAM), "run_comand", &deny));
    assert_refused(misspelt, "nearest names are run_command");
    org.rule("top", TEAM, "mcp__a__b", Deny).unwrap();
    assert_refused(org.rule("top", TEAM, "mcp__a__b", Allow), "register it first");
}

#[test]
fn a_reused_path_does_not_open_the_old_scopes_history() {
    let mut org = Org::new();
    org.edit("top", |plan| plan.delete_scope(&path(TEAM), ScopeKind::Group)).unwrap();
    org.edit("top", |plan| plan.create_scope(&path(TEAM), ScopeKind::Group)).unwrap();
    org.edit("top", |plan| plan.set_member(&path(TEAM), "sub", Some(Role::Owner))).unwrap();
    let reach =
        |who: &str| org.0.audit_reach(&Actor::User(who.parse().unwrap()), &path(TEAM)).unwrap();
    assert_eq!((reach("top").since, reach("sub").since), (1, 3));
}

#[test]
fn a_policy_file_never_undoes_an_edit_made_elsewhere() {
    let mut org = Org::new();
    let mut file = PolicyDocument::new(path("acme"), ScopeKind::Group);
    let apply = |org: &mut Org, file: &PolicyDocument, overwrite| {
        org.edit("top", |plan| plan.apply_changed_document(file, overwrite))
    };
    file.add_rule(rule("mkdir", Allow));
    apply(&mut org, &file, Overwrite::Refuse).unwrap();
    org.rule("top", "acme", "mkdir", Deny).unwrap();
    apply(&mut org, &file, Overwrite::Refuse).unwrap();
    assert_eq!(org.verdict("mkdir"), Verdict::Deny);

    file.add_rule(rule("grep", Allow));
    assert_refused(apply(&mut org, &file, Overwrite::Refuse), "edited outside this file");
    apply(&mut org, &file, Overwrite::Allow).unwrap();
    assert_eq!([org.verdict("mkdir"), org.verdict("grep")], [Verdict::Allow; 2]);
}

#[test]
fn the_count_that_the_limit_on_rules_uses_follows_every_edit() {
    let mut org = Org::new();
    for (scope, tool, access) in [
        ("acme", "grep", Ask),
        ("acme", "grep", Deny),
        (TEAM, "mkdir", Deny),
        (PROJECT, "read_file", Deny),
    ] {
        org.rule("top", scope, tool, access).unwrap();
    }
    assert_eq!(["/", "acme", PROJECT].map(|scope| org.0.rules_in_tenant(&path(scope))), [0, 3, 3]);
    org.0.apply(&toolgate_domain::Change::DeleteScope { path: path(TEAM) }).unwrap();
    assert_eq!(org.0.rules_in_tenant(&path("acme")), 1);
    org.edit("top", |plan| plan.delete_rule(&Holder::Scope(path("acme")), rule("grep", Deny).id()))
        .unwrap();
    assert_eq!(org.0.rules_in_tenant(&path("acme")), 0);
}

#[test]
fn a_users_top_scopes_are_where_their_roles_start() {
    let mut org = Org::new();
    org.edit("top", |plan| plan.set_member(&path(TEAM), "top", Some(Role::Owner))).unwrap();
    for (user, top) in [("top", "acme"), ("sub", TEAM)] {
        let actor = Actor::User(user.parse().unwrap());
        assert_eq!(org.0.tops(&actor, |scope| org.0.readable(&actor, scope).is_ok()), [&path(top)]);
    }
}
