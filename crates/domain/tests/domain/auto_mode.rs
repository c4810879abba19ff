//! Each condition of auto mode, by taking it away.

use toolgate_domain::{
    Access, Basis, Context, GroupSet, Mode, PrivilegeGroup, Settings, Surface, Verdict,
};

use crate::support::*;

const PROMOTED: (Verdict, Basis) = (Verdict::Allow, Basis::AutoMode);
const ASKS: (Verdict, Basis) = (Verdict::Ask, Basis::Default);

fn with(settings: Settings, tool: &str, context: Context) -> (Verdict, Basis) {
    outcome(&group(settings, vec![]), tool, context)
}

#[test]
fn needs_consent() {
    assert_eq!(with(consent(), "mkdir", local(Mode::Auto)), PROMOTED);
    assert_eq!(with(Settings::default(), "mkdir", local(Mode::Auto)), ASKS);
}

#[test]
fn consent_cascades_and_locks() {
    for (above, locked, below, expected) in [
        (true, false, false, ASKS),
        (false, false, true, PROMOTED),
        (false, true, true, ASKS),
        (true, true, false, PROMOTED),
    ] {
        let above = Settings { auto_mode: Some(above), auto_mode_locked: locked, ..consent() };
        let policy =
            chain((above, vec![]), (Settings { auto_mode: Some(below), ..consent() }, vec![]));
        assert_eq!(outcome(&policy, "mkdir", local(Mode::Auto)), expected);
    }
}

#[test]
fn consent_can_be_limited_to_groups_and_the_lock_holds_the_limit() {
    let auto_mode_groups = Some(GroupSet::of(&[PrivilegeGroup::ReadOnlyFiles]));
    let above = Settings { auto_mode_groups, auto_mode_locked: true, ..consent() };
    let below = Settings { auto_mode_groups: Some(GroupSet::ALL), ..consent() };
    let policy = chain((above, vec![]), (below, vec![]));
    assert_eq!(outcome(&policy, "read_file", local(Mode::Auto)), PROMOTED);
    assert_eq!(outcome(&policy, "mkdir", local(Mode::Auto)), ASKS);
}

#[test]
fn on_local_the_client_must_engage_it() {
    assert_eq!(with(consent(), "read_file", local(Mode::Build)), ASKS);
    assert_eq!(with(consent(), "read_file", local(Mode::Plan)), ASKS);
}

#[test]
fn on_background_it_needs_both_consents_and_on_web_it_never_runs() {
    let both = Settings { auto_mode_unattended: Some(true), ..consent() };
    let background = Context::new(Surface::Background, Mode::Build, now());
    assert_eq!(with(both, "mkdir", background), PROMOTED);
    assert_eq!(with(consent(), "mkdir", on(Surface::Background)).0, Verdict::Deny);
    assert_eq!(with(Settings { auto_mode: None, ..both }, "mkdir", background).0, Verdict::Deny);
    assert_eq!(with(both, "mkdir", on(Surface::Web)), ASKS);
}

#[test]
fn never_runs_mcp_or_uncatalogued_tools() {
    let policy = group(consent(), vec![rule("server github", Access::AskUnlessAuto)]);
    for tool in [REGISTERED, "mcp__github__other", "mcp__other__tool", "other"] {
        assert_eq!(with(consent(), tool, local(Mode::Auto)), ASKS);
        assert_eq!(outcome(&policy, tool, local(Mode::Auto)).0, Verdict::Ask);
    }
}

#[test]
fn needs_a_successful_resolution() {
    let degraded = Context { degraded: true, ..local(Mode::Auto) };
    assert_eq!(with(consent(), "mkdir", degraded), (Verdict::Ask, Basis::Degraded));
}

#[test]
fn lifts_ask_unless_auto_unless_another_scope_says_ask() {
    let soft = (consent(), vec![rule("get_issue", Access::AskUnlessAuto)]);
    let policy = chain(soft.clone(), Default::default());
    assert_eq!(outcome(&policy, "get_issue", local(Mode::Auto)), PROMOTED);
    assert_eq!(outcome(&policy, "get_issue", local(Mode::Build)), (Verdict::Ask, Basis::Rule));
    let policy = chain(soft, (consent(), vec![rule("group read_only_gitlab", Access::Ask)]));
    assert_eq!(outcome(&policy, "get_issue", local(Mode::Auto)), (Verdict::Ask, Basis::Rule));
}
