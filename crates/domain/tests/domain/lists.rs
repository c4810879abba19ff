use toolgate_domain::{Access, GroupSet, Mode, PrivilegeGroup, Settings, Surface, ToolApproval};

use crate::support::*;

#[test]
fn each_tool_is_in_the_list_that_its_verdict_names() {
    let rules = vec![
        rule("mkdir", Access::Ask),
        rule("mcp__db__drop", Access::Deny),
        rule("grep", Access::Deny),
    ];
    let policy = group(consent(), rules);
    let (lists, _) = policy.lists(&local(Mode::Auto));
    assert_eq!((lists.ask, lists.deny), (vec!["mkdir"], vec!["grep", "mcp__db__drop"]));
    assert!(lists.allow.contains(&"get_issue") && lists.promote.contains(&"run_command"));
    assert!(lists.tools.contains(&REGISTERED) && !lists.tools.contains(&"grep"));
    assert!(!lists.allow.contains(&REGISTERED) && !lists.promote.contains(&REGISTERED));
}

#[test]
fn a_denied_tool_is_listed_even_when_it_is_not_offered() {
    let policy =
        group(consent(), vec![rule("mkdir", Access::Deny), rule("edit_file", Access::Ask)]);
    let (lists, _) = policy.lists(&local(Mode::Plan));
    assert_eq!((lists.ask, lists.deny), (vec![], vec!["mkdir"]));
}

#[test]
fn on_background_an_ask_is_listed_as_a_deny() {
    let policy = group(consent(), vec![]);
    let (lists, _) = policy.lists(&on(Surface::Background));
    assert!(lists.deny.contains(&"run_command") && lists.ask.is_empty());
}

#[test]
fn a_group_is_pre_approved_only_if_all_of_it_is_in_allow() {
    let numbers = |settings, rules| group(settings, rules).lists(&local(Mode::Auto)).1.numbers();
    assert_eq!(numbers(consent(), vec![]), [2]);
    assert_eq!(numbers(consent(), vec![rule("get_issue", Access::Ask)]), [0; 0]);
    let open = Settings { tool_approval: Some(ToolApproval::DefaultOff), ..Settings::default() };
    assert_eq!(numbers(open, vec![]), [1, 2, 3, 4, 5, 7, 8]);
}

#[test]
fn the_three_lists_are_never_all_empty() {
    let policy = group(consent(), vec![]);
    for privileges in [GroupSet::of(&[]), GroupSet::of(&[PrivilegeGroup::RunCommands])] {
        let mut context = local(Mode::Auto);
        context.request.privileges = privileges;
        assert!(policy.lists(&context).0.deny.contains(&"get_issue"));
    }
    let mut context = local(Mode::Build);
    context.request.unprompted = GroupSet::of(&[]);
    assert!(policy.lists(&context).0.ask.contains(&"get_issue"));
}
