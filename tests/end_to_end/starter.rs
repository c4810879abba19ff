use serde_json::{Value, json};

use crate::server::{Home, example, finish, outcome, toolgate};

#[test]
fn its_own_cases_pass_and_a_wrong_one_fails() {
    let home = Home::new();
    let printed = finish(toolgate().args(["preset", "starter", "--scope", "mine"]), "").out;
    assert!(printed.contains("scope = \"mine\""));
    let test = |text: &str| finish(toolgate().args(["test", &home.write("p.toml", text)]), "");
    let passing = test(&printed);
    assert_eq!(passing.code, 0, "{}", passing.out);
    let failing =
        test(&format!("{printed}[[test]]\ncommand = \"git push -f\"\nexpect = \"allow\"\n"));
    let line = format!("p.toml:{}:", printed.lines().count() + 1);
    assert!(
        failing.code == 1
            && failing.out.contains(&line)
            && failing.out.contains("expected allow, got deny"),
        "{}",
        failing.out
    );
}

#[test]
fn everyday_work_is_rarely_held_up_and_no_rule_allows_a_change() {
    let work: Vec<Value> =
        include_str!("../data/everyday.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let call = |it: &Value| json!({ "tool": it["tool"], "arguments": it["arguments"], "cwd": "/home/dev/project", "home": "/home/dev" });
    let input: String = work.iter().map(|it| format!("{}\n", call(it))).collect();
    let judged = finish(
        toolgate().args([
            "check",
            "--policy",
            &example("starter.toml"),
            "--mode",
            "auto",
            "--json",
        ]),
        &input,
    );
    let outcomes: Vec<String> =
        judged.out.lines().map(|line| outcome(&line.parse().unwrap())).collect();
    let allowed = |effect: &str| {
        work.iter()
            .zip(&outcomes)
            .filter(|(it, outcome)| it["effect"] == effect && *outcome == "allow/rule")
            .count()
    };
    let held_up = outcomes.iter().filter(|outcome| !outcome.starts_with("allow")).count();
    assert_eq!((outcomes.len(), allowed("changes")), (200, 0));
    assert!(allowed("reads") >= 100 && held_up < 6, "{} {held_up}", allowed("reads"));
}
