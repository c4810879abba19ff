use serde_json::{Value, json};

use crate::browser::Browser;
use crate::server::{Finished, Home, Server, column, finish, outcome, shell, toolgate};

struct Engineer {
    server: Server,
    home: Home,
}

impl Engineer {
    /// On SQLite, with `acme/team/api` and a member `dev`.
    fn new() -> (Self, String) {
        let home = Home::new();
        let server = home.serve(&[]);
        server.create_acme();
        let (_, agent) = server.user("dev", "MEMBER", "acme");
        (Self { server, home }, agent)
    }

    fn run_as(&self, token: &str, line: &str) -> Finished {
        let variables = [("TOOLGATE_URL", self.server.url.as_str()), ("TOOLGATE_TOKEN", token)];
        finish(
            toolgate()
                .envs(variables)
                .env("HOME", self.home.file(""))
                .current_dir(self.home.file(""))
                .args(line.split(' ')),
            "",
        )
    }

    fn run(&self, line: &str) -> Finished {
        self.run_as(&self.server.admin, line)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let done = self.run(&format!("{line} --json"));
        assert_eq!(done.code, 0, "{}", done.err);
        done.out.parse().unwrap()
    }
}

fn rule(target: &str, access: &str) -> String {
    format!("[[rule]]\n{target}\naccess = '{access}'\n")
}

#[test]
fn a_plan_shows_verdicts_below_and_is_applied_only_while_it_stands() {
    let (at, _) = Engineer::new();
    at.server.must(
        "setRule",
        r#"fullPath: "acme/team", rule: { command: "git push origin", access: ALLOW }"#,
    );
    at.home.write(
        "a.toml",
        &format!(
            "scope = 'acme'\n{}{}",
            rule("command = 'git push'", "deny"),
            rule("tool = 'get_issue'", "ask")
        ),
    );
    let plan = at.json("plan a.toml");
    let local = plan["verdicts"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|shift| crate::server::has(&shift["on"], "local"));
    let local: Value = local
        .map(|it| json!([it["subject"], it["before"], it["after"], it["scope_count"]]))
        .collect();
    assert_eq!(
        local,
        json!([
            ["command `git push origin`", "allow", "deny", 2],
            ["command `git push`", "ask", "deny", 3],
            ["tool get_issue", "allow", "ask", 3]
        ])
    );
    assert_eq!([at.run("plan --check a.toml").code, at.run("apply a.toml").code], [3, 1]);

    let reviewed = |plan: &Value| {
        at.run(&format!("apply --yes a.toml --plan {}", plan["fingerprint"].as_str().unwrap()))
    };
    at.server.set_rule(r#"url: "a.example", access: DENY"#);
    assert!(reviewed(&plan).err.contains("changed since the plan"));
    let plan = at.json("plan a.toml");
    at.server.user("unrelated", "MEMBER", "acme");
    assert_eq!([reviewed(&plan).code, at.run("plan --check a.toml").code], [0, 0]);

    let exported = at.run("export acme").out;
    assert!(!exported.contains("a.example"));
    at.home.write("b.toml", &exported);
    assert_eq!(at.json("apply --yes b.toml")["revision"], Value::Null);
}

#[test]
fn a_plan_shows_new_exceptions_and_flags() {
    let (at, _) = Engineer::new();
    let write = |except, flags| {
        let rules = rule(&format!("read = '*.pem'\nexcept = {except}"), "deny")
            + &rule(&format!("command = 'git log ...'\nflags = {flags}"), "allow");
        at.home.write("a.toml", &format!("scope = 'acme'\n{rules}"))
    };
    write("[]", "[]");
    at.json("apply --yes a.toml");
    write("'prod.pem'", "'--output=*'");
    let plan = at.run("plan a.toml").out;
    for words in [
        r#"except = ["prod.pem"]"#,
        r#"flags = ["--output=*"]"#,
        "deny  → ask    read `prod.pem`",
        "ask   → allow  command `git log ... --output=*`",
    ] {
        assert!(plan.contains(words), "{plan}");
    }
}

#[test]
fn one_bad_rule_in_a_folder_changes_nothing_and_shows_its_line() {
    let (at, _) = Engineer::new();
    std::fs::create_dir_all(at.home.file("p/sub")).unwrap();
    at.home.write("p/z.toml", &format!("scope = 'acme'\n{}", rule("tool = 'grep'", "deny")));
    for bad in ["tool = 'grep'", "command = 'ls **'"] {
        at.home.write(
            "p/sub/a.TOML",
            &format!("scope = 'acme/new'\n{}{}", rule("tool = 'mkdir'", "ask"), rule(bad, "allow")),
        );
        let done = at.run("apply --yes p");
        assert!(done.code == 2 && done.err.contains("p/sub/a.TOML:6: "), "{}", done.err);
        assert_eq!(
            (at.run("export acme").out.trim(), at.run("export acme/new").code),
            ("scope = \"acme\"", 1)
        );
    }
}

#[test]
fn each_command_takes_its_role() {
    let (at, agent) = Engineer::new();
    at.home.write("a.toml", &format!("scope = 'acme'\n{}", rule("tool = 'grep'", "deny")));
    let person = |name, role, scope| at.server.user(name, role, scope).0;
    for (token, reads, changes) in [
        (agent, false, false),
        (person("member", "MEMBER", "acme"), false, false),
        (person("below", "OWNER", "acme/team"), false, false),
        (person("auditor", "AUDITOR", "acme"), true, false),
        (person("owner", "OWNER", "acme"), true, true),
    ] {
        let works = |line| at.run_as(&token, line).code == 0;
        assert_eq!(["export acme", "history acme", "report --scope acme"].map(works), [reads; 3]);
        assert_eq!(
            [
                "plan a.toml",
                "replay a.toml",
                "apply --yes a.toml",
                "rollback --yes acme 2",
                "erase --yes acme"
            ]
            .map(works),
            [changes; 5]
        );
    }
}

#[test]
fn every_revision_can_be_shown_and_rolled_back_to() {
    let (at, _) = Engineer::new();
    let mut kept = Vec::new();
    for text in [
        rule("tool = 'grep'", "deny"),
        rule("tool = 'grep'", "ask") + "[settings]\nauto_mode = true",
        rule("url = 'a.example'", "deny"),
    ] {
        at.home.write("a.toml", &format!("scope = '/'\n{text}"));
        kept.push((at.json("apply --yes a.toml")["revision"].take(), at.run("export /").out));
        at.server.must(
            "setRule",
            &format!(r#"personal: true, rule: {{ command: "a{}", access: DENY }}"#, kept.len()),
        );
        at.server.set_rule(&format!(r#"command: "b{}", access: DENY"#, kept.len()));
    }
    at.server.must("setRule", r#"personal: true, rule: { command: "a1", access: ASK }"#);
    let listed = column(&json!({ "nodes": at.json("history /") }), "revision");
    assert_eq!(listed, kept.iter().rev().map(|it| it.0.clone()).collect::<Value>());
    for (revision, text) in &kept {
        assert_eq!(&at.run(&format!("export / --revision {revision}")).out, text);
        at.json(&format!("rollback --yes / {revision}"));
        assert_eq!(&at.run("export /").out, text);
    }
    assert!(at.run("rollback --yes acme 999").err.contains("has no revision 999"));
}

#[test]
fn replay_judges_only_what_was_recorded_and_not_erased() {
    let (at, agent) = Engineer::new();
    let session = at.server.open(&agent, json!({ "scope": "acme/team/api" }));
    let call = |line| at.server.decide(&agent, &session, shell(line));
    at.server.set_rule(r#"command: "make clean", access: DENY, auditOnly: true"#);
    call("make clean");
    at.server.must("updateGovernanceSettings", r#"fullPath: "acme", recordArguments: true"#);
    ["make clean", "TOKEN=hunter2 make deploy", "make deploy", "ls"]
        .into_iter()
        .for_each(|line| drop(call(line)));
    at.home
        .write("a.toml", &format!("scope = 'acme'\n{}", rule("command = 'make deploy'", "deny")));

    let replay = at.json("replay a.toml");
    assert_eq!(["judged", "unrecorded", "masked"].map(|key| replay[key].clone()), [4, 1, 1]);
    let brief = |groups: &Value| {
        groups
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["subject"], it["before"], it["after"], it["users"]]))
            .collect::<Value>()
    };
    assert_eq!(
        brief(&replay["changes"]),
        json!([["command `make deploy` in acme", "ask", "deny", { "dev": 2 }]])
    );
    assert_eq!(
        brief(&replay["observed"]),
        json!([["command `make clean` in acme", "ask", "deny", { "dev": 2 }]])
    );
    assert_eq!(at.json("replay --enforce-observed --scope acme")["users"], json!({ "dev": 1 }));
    assert!(
        !Browser::signed_in(&at.server, &at.server.admin)
            .get("/receipts.csv?scope=acme")
            .text
            .contains("hunter2")
    );
    assert_eq!(outcome(&call("make deploy")), "ask/default");

    assert_eq!(at.run_as(&at.server.admin, "erase --yes acme --user nobody").code, 2);
    assert_eq!(at.json("erase --yes acme")["finished"], true);
    assert_eq!(["judged", "unrecorded"].map(|key| at.json("replay a.toml")[key].take()), [0, 6]);
    assert_eq!(
        column(
            &at.server.query(r#"auditEvents(fullPath: "acme", first: 1) { nodes { action } }"#),
            "action"
        ),
        json!(["arguments.erased"])
    );
}

#[test]
fn the_console_adds_a_preset_and_rolls_it_back() {
    let (at, agent) = Engineer::new();
    let (browser, session) = (
        Browser::signed_in(&at.server, &at.server.admin),
        at.server.open(&agent, json!({ "scope": "acme" })),
    );
    let verdicts = || {
        ["gh auth token", "make"]
            .map(|line| outcome(&at.server.decide(&agent, &session, shell(line))))
    };
    let preset = "/presets/review?scope=acme&preset=protect-secrets";
    let stale = browser.get(preset);
    at.server.set_rule(r#"command: "make", access: ALLOW"#);
    assert!(
        browser
            .submit(preset, &[("was", stale.field("was"))])
            .text
            .contains("Someone else changed")
    );

    let back =
        format!("/history/review?scope=acme&revision={}", at.json("history acme")[0]["revision"]);
    for (page, expected) in
        [(preset, ["deny/rule", "allow/rule"]), (&back, ["ask/default", "allow/rule"])]
    {
        assert_eq!(browser.submit(page, &[("was", browser.get(page).field("was"))]).status, 303);
        assert_eq!(verdicts(), expected);
    }
}
