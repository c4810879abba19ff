use serde_json::Value;

use crate::server::{Finished, Home, finish, outcome, shell, toolgate};

const GROUP: &str = r#"scope = "acme"
[[rule]]
command = "git status"
access = "allow"
[[rule]]
command = "git push -f"
access = "deny"
reason = "Use --force-with-lease."
[[rule]]
tool = "mcp__github__merge"
argument = { repo = "acme/*" }
access = "allow"
"#;
const PROJECT: &str =
    "scope = \"acme/api\"\nkind = \"project\"\n[[rule]]\ncommand = \"git\"\naccess = \"ask\"\n";

fn check(files: &[&str], arguments: &[&str], input: &str) -> Finished {
    let home = Home::new();
    let files = files.iter().enumerate().map(|(n, text)| home.write(&format!("{n}.toml"), text));
    finish(toolgate().args(["check", "--policy"]).args(files).args(arguments), input)
}

#[test]
fn a_person_sees_each_part_with_its_rule() {
    let Finished { code, out, .. } =
        check(&[GROUP], &["--", "git status && sudo git push -f '\u{1b}[2J'"], "");
    assert_eq!(code, 0);
    for expected in [
        "allow  git status\n       is allowed by the rule on command `git status` in acme",
        "deny     git push -f '\\u{1b}[2J'\n",
        "is denied by the rule on command `git push -f` in acme. Use --force-with-lease.\n",
    ] {
        assert!(out.contains(expected), "{out}");
    }
    assert!(!out.contains('\u{1b}'));
}

#[test]
fn answers_stay_in_step_with_lines() {
    let merge = r#"{"tool": "mcp__github__merge", "arguments": {"repo": "acme/api"}}"#;
    let twice = r#"{"tool": "run_command", "arguments": {"command": "git push -f", "command": "git status"}}"#;
    let input = format!("\u{feff}{}\r\n\nnonsense\n{twice}\n{merge}", shell("git status"));
    let Finished { code, out, err } = check(&[GROUP], &["--json"], &input);
    let outcomes: Vec<_> =
        out.lines().map(|line| outcome(&line.parse::<Value>().unwrap())).collect();
    assert_eq!(outcomes, ["allow/rule", "deny/uncertain", "deny/uncertain", "allow/rule"]);
    assert!(code == 1 && err.contains("line 3") && err.contains("repeats a key"), "{err}");
}

#[test]
fn the_deepest_scope_is_the_default() {
    let verdict = |arguments: &[&str]| {
        outcome(
            &check(&[PROJECT, GROUP], arguments, &shell("git status").to_string())
                .out
                .parse()
                .unwrap(),
        )
    };
    assert_eq!(verdict(&["--json"]), "ask/rule");
    assert_eq!(verdict(&["--json", "--scope", "acme/web"]), "allow/rule");
    assert_eq!(verdict(&["--json", "--surface", "background"]), "deny/rule");
    assert_eq!(verdict(&["--json", "--mode", "plan"]), "deny/not_offered");
    assert_eq!(check(&[GROUP], &["--json", "--scope", "other"], "").code, 2);
}

#[test]
fn a_bad_pattern_is_refused_with_its_line_and_a_fix() {
    for (rule, fix) in [
        ("command = \"git **\"", "... for any number of words"),
        ("read = \"src/**\"", "docs/ for a folder"),
        ("url = \"**.example.com\"", "** is not a wildcard"),
        ("command = \"ls\"\nflags = [\"-**\"]", "** is not a wildcard"),
        ("write = \"*\"\nexcept = \"a/**\"", "** is not a wildcard"),
        ("tool = \"mcp__a__b\"\nargument = { x = \"**\" }", "** is not a wildcard"),
        ("command = \"rm -*\"", "name each flag"),
        ("command = \"ls | wc\"", "write a pattern for each"),
        ("tool = \"run_command\"\nargument = { command = \"git *\" }", "write a `command` rule"),
        ("tool = \"grep\"\nflags = [\"-r\"]", "belongs on a `command`"),
    ] {
        let Finished { code, err, .. } = check(
            &[&format!("scope = \"a\"\n[[rule]]\naccess = \"allow\"\n{rule}")],
            &["--json"],
            "",
        );
        let line = format!(".toml:{}:", 3 + rule.lines().count());
        assert!(code == 2 && err.contains(fix) && err.contains(&line), "{rule}: {err}");
    }
}
