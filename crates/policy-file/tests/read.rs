#![allow(clippy::unwrap_used)]

use toolgate_domain::{Access, Accesses, RuleId, Target};
use toolgate_policy_file::PolicyFile;

const CLEAN: &str = r#"scope = "acme"

[settings]
auto_mode_groups = ["use_git"]

[[rule]]
tool = "create_merge_request"
access = "ask"
background = "allow"
expires_at = 2027-03-01T00:00:00Z

[[rule]]
server = "github"
local = "deny"
"#;

fn faults(text: &str) -> Vec<String> {
    PolicyFile::parse("p.toml", text).unwrap_err().0.iter().map(ToString::to_string).collect()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = PolicyFile::parse("p.toml", CLEAN).unwrap().document;
    assert_eq!(clean.rules.len(), 2);
    for text in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', " \t\n"),
        CLEAN.replace("acme", " /Acme/").replace("ask", "ASK ").replace("github", "GitHub"),
        CLEAN.replace(r#"["use_git"]"#, r#""Use_Git""#),
        CLEAN.replace("2027-03-01T00:00:00Z", r#""2027-03-01T01:00:00+01:00""#),
    ] {
        assert_eq!(PolicyFile::parse("p.toml", &text).unwrap().document, clean, "{text}");
    }
}

#[test]
fn every_fault_is_reported_with_its_line() {
    let text = r#"scope = "acme"
[settings]
automode = true
record_arguments = "yes"
[[rule]]
tool = [
  "grep",
  "run_comand",
]
access = "block"
[[rule]]
tool = "grep"
group = "use_git"
access = "ask"
[[rule]]
tool = "grep"
[[rule]]
tool = "grep"
access = "ask"
expires_at = 2027-03-01
"#;
    let expected = [
        "p.toml:3: unknown key \"automode\"; did you mean `auto_mode`?",
        "p.toml:4: `record_arguments` must be true or false",
        "p.toml:8: unknown tool \"run_comand\"; the nearest names are run_command",
        "p.toml:10: access: \"block\" is not one of: allow, ask_unless_auto, ask, deny",
        "p.toml:11: a rule needs exactly one of",
        "p.toml:15: no access is given",
        "p.toml:20: `expires_at` must be a date and time with its zone",
    ];
    let found = faults(text);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn broken_or_empty_files_are_refused() {
    assert!(faults("").concat().contains("`scope` is missing"));
    assert!(faults("scope = \"a\"\nx = \n").concat().starts_with("p.toml:2: not valid TOML"));
    assert!(faults("scope = \"a\"\n[rule]\n").concat().contains("write [[rule]]"));
    assert!(
        faults(&format!("scope = {}", "[".repeat(100_000))).concat().contains("not valid TOML")
    );
}

#[test]
fn two_rules_on_one_target_say_the_stricter_thing() {
    let text = "scope = 'a'\n[[rule]]\ntool = 'grep'\nweb = 'deny'\n[[rule]]\ntool = 'grep'\naccess = 'allow'";
    let rules = PolicyFile::parse("p.toml", text).unwrap().document.rules;
    let rule = rules.get(RuleId::standing(&Target::Tool("grep".parse().unwrap()))).unwrap();
    assert_eq!(
        rule.access,
        Accesses { local: Some(Access::Allow), ..Accesses::everywhere(Access::Deny) }
    );
}
