use std::time::Duration;

use toolgate_domain::Access::{Allow, Ask, Deny};
use toolgate_domain::{
    Access, Accesses, Basis, Context, GroupSet, Mode, PrivilegeGroup, Rule, Settings, Surface,
    ToolApproval, Verdict,
};

use crate::support::*;

fn rules(on: &str, access: Option<Access>) -> Vec<Rule> {
    access.map(|access| rule(on, access)).into_iter().collect()
}

fn verdict(rules: Vec<Rule>, tool: &str) -> Verdict {
    outcome(&group(Settings::default(), rules), tool, local(Mode::Build)).0
}

#[test]
fn group_and_project_table() {
    let (by_group, by_project) = (Some("acme"), Some("acme/api"));
    for (above, below, verdict, scope) in [
        (Some(Deny), None, Verdict::Deny, by_group),
        (Some(Deny), Some(Allow), Verdict::Deny, by_group),
        (Some(Deny), Some(Ask), Verdict::Deny, by_group),
        (Some(Deny), Some(Deny), Verdict::Deny, by_group),
        (Some(Ask), Some(Allow), Verdict::Ask, by_group),
        (Some(Ask), Some(Deny), Verdict::Deny, by_project),
        (Some(Allow), Some(Deny), Verdict::Deny, by_project),
        (Some(Allow), Some(Ask), Verdict::Ask, by_project),
        (Some(Allow), Some(Allow), Verdict::Allow, by_group),
        (None, Some(Allow), Verdict::Allow, by_project),
        (None, Some(Ask), Verdict::Ask, by_project),
        (None, Some(Deny), Verdict::Deny, by_project),
        (None, None, Verdict::Ask, None),
    ] {
        let [above, below] = [above, below].map(|a| (Settings::default(), rules("edit_file", a)));
        let policy = chain(above, below);
        let ruling = policy.resolve("edit_file", &local(Mode::Build));
        let basis = if scope.is_some() { Basis::Rule } else { Basis::Default };
        assert_eq!(
            (ruling.verdict, ruling.basis(), ruling.scope.map(|s| s.as_str())),
            (verdict, basis, scope)
        );
    }
}

#[test]
fn call_table() {
    for (tool, access, consented, mode, expected) in [
        ("run_command", None, false, Mode::Build, (Verdict::Ask, Basis::Default)),
        ("run_command", None, false, Mode::Auto, (Verdict::Ask, Basis::Default)),
        ("run_command", None, true, Mode::Build, (Verdict::Ask, Basis::Default)),
        ("run_command", None, true, Mode::Auto, (Verdict::Allow, Basis::AutoMode)),
        ("run_command", Some(Ask), true, Mode::Auto, (Verdict::Ask, Basis::Rule)),
        ("run_command", Some(Deny), true, Mode::Auto, (Verdict::Deny, Basis::Rule)),
        ("get_issue", None, false, Mode::Build, (Verdict::Allow, Basis::Default)),
        ("edit_file", None, true, Mode::Plan, (Verdict::Deny, Basis::NotOffered)),
    ] {
        let policy =
            group(Settings { auto_mode: Some(consented), ..consent() }, rules(tool, access));
        assert_eq!(outcome(&policy, tool, local(mode)), expected, "{tool} {access:?} {mode}");
    }
}

#[test]
fn default_table() {
    use Verdict::{Allow, Ask};
    let tools =
        ["get_issue", "notify_me_when", "read_file", REGISTERED, "mcp__github__new", "other"];
    for (tool_approval, expected) in [
        (None, [Allow, Allow, Ask, Ask, Ask, Ask]),
        (Some(ToolApproval::DefaultOn), [Allow, Allow, Ask, Ask, Ask, Ask]),
        (Some(ToolApproval::DefaultOff), [Allow, Allow, Allow, Allow, Ask, Ask]),
        (Some(ToolApproval::NeverOn), [Allow, Allow, Allow, Allow, Ask, Ask]),
    ] {
        let policy =
            group(Settings { tool_approval, ..Settings::default() }, vec![rule("mkdir", Deny)]);
        assert_eq!(tools.map(|tool| outcome(&policy, tool, local(Mode::Build)).0), expected);
        assert_eq!(outcome(&policy, "mkdir", local(Mode::Build)).0, Verdict::Deny);
    }
}

#[test]
fn the_nearest_default_applies_unless_locked() {
    use ToolApproval::{DefaultOff, DefaultOn, NeverOn};
    let set = |value, locked| {
        (
            Settings { tool_approval: value, tool_approval_locked: locked, ..Settings::default() },
            vec![],
        )
    };
    for (above, locked, below, verdict) in [
        (Some(DefaultOn), false, DefaultOff, Verdict::Allow),
        (Some(DefaultOff), false, DefaultOn, Verdict::Ask),
        (Some(DefaultOn), true, DefaultOff, Verdict::Ask),
        (None, true, DefaultOff, Verdict::Ask),
        (Some(NeverOn), false, DefaultOn, Verdict::Allow),
    ] {
        let policy = chain(set(above, locked), set(Some(below), false));
        assert_eq!(outcome(&policy, "mkdir", local(Mode::Build)).0, verdict);
    }
}

#[test]
fn the_most_specific_rule_speaks_but_never_over_a_deny() {
    let (all, server) = ("group run_mcp_tools", "server github");
    assert_eq!(verdict(vec![rule(all, Ask), rule(server, Allow)], REGISTERED), Verdict::Allow);
    assert_eq!(verdict(vec![rule(server, Allow), rule(REGISTERED, Ask)], REGISTERED), Verdict::Ask);
    assert_eq!(
        verdict(vec![rule(server, Ask), rule(REGISTERED, Allow)], REGISTERED),
        Verdict::Allow
    );
    assert_eq!(verdict(vec![rule(all, Deny), rule(REGISTERED, Allow)], REGISTERED), Verdict::Deny);
}

#[test]
fn restrictions_reach_any_spelling_and_allows_only_their_own() {
    assert_eq!(verdict(vec![rule("server GitHub", Deny)], "mcp__GITHUB__x"), Verdict::Deny);
    assert_eq!(verdict(vec![rule("mcp__a__drop", Deny)], "mcp__A__Drop"), Verdict::Deny);
    assert_eq!(verdict(vec![rule(REGISTERED, Allow)], "mcp__github__GET_ISSUE"), Verdict::Ask);
    assert_eq!(
        verdict(vec![rule("mcp__a__unregistered", Allow)], "mcp__a__unregistered"),
        Verdict::Ask
    );
    assert_eq!(verdict(vec![rule("server a", Allow)], "mcp__a__unregistered"), Verdict::Allow);
    assert_eq!(verdict(vec![rule("server a", Allow)], "mcp__ab__x"), Verdict::Ask);
    assert_eq!(verdict(vec![rule("group run_mcp_tools", Allow)], "not_mcp"), Verdict::Ask);
}

#[test]
fn background_falls_back_to_web_and_cannot_ask() {
    for (web, local, background, expected) in [
        (Some(Allow), None, None, Verdict::Allow),
        (Some(Allow), None, Some(Deny), Verdict::Deny),
        (Some(Deny), None, Some(Allow), Verdict::Allow),
        (Some(Ask), None, None, Verdict::Deny),
        (None, Some(Allow), None, Verdict::Deny),
    ] {
        let rule = Rule::new(target("mkdir"), Accesses { web, local, background });
        let policy = group(Settings::default(), vec![rule]);
        assert_eq!(outcome(&policy, "mkdir", on(Surface::Background)).0, expected);
    }
}

#[test]
fn the_client_narrows_what_is_offered_and_what_runs_unprompted() {
    let policy = group(consent(), vec![rule("mkdir", Allow)]);
    let only_git = GroupSet::of(&[PrivilegeGroup::UseGit]);
    let (mut offered, mut prompting) = (local(Mode::Auto), local(Mode::Auto));
    offered.request.privileges = only_git;
    prompting.request.unprompted = only_git;
    for tool in ["mkdir", "get_issue", "run_command"] {
        assert_eq!(outcome(&policy, tool, offered), (Verdict::Deny, Basis::NotOffered));
        assert_eq!(outcome(&policy, tool, prompting).0, Verdict::Ask);
    }
    assert_eq!(outcome(&policy, "run_git_command", prompting).0, Verdict::Allow);
}

#[test]
fn trial_and_expired_rules_decide_nothing() {
    let ends = now() + Duration::from_secs(60);
    let trial = Rule { audit_only: true, ..rule("get_issue", Deny) };
    let temporary = Rule { expires_at: Some(ends), ..rule("mkdir", Allow) };
    let policy = group(Settings::default(), vec![trial, temporary]);
    let later = Context { now: ends, ..local(Mode::Build) };
    assert_eq!(outcome(&policy, "get_issue", later).0, Verdict::Allow);
    assert_eq!(outcome(&policy, "mkdir", local(Mode::Build)).0, Verdict::Allow);
    assert_eq!(outcome(&policy, "mkdir", later).0, Verdict::Ask);
    assert_eq!((policy.next_expiry(now()), policy.next_expiry(ends)), (Some(ends), None));
}
