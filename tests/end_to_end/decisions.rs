use serde_json::{Value, json};

use crate::server::{Home, Server, column, outcome, shell};

#[test]
fn each_decision_leaves_a_receipt() {
    let server = Server::with_acme(&[]);
    let (personal, agent) = server.user("dev", "MEMBER", "acme");
    server.must("updateGovernanceSettings", r#"fullPath: "acme", autoMode: true"#);
    server.set_rule(r#"command: "git push -f", access: DENY, reason: "Use a lease.""#);
    server.set_rule(r#"command: "curl", access: DENY, auditOnly: true"#);
    let own = r#"personal: true, rule: { read: "notes/", access: ASK }"#;
    assert_eq!(server.mutate(&personal, "setRule", own, "")["errors"], json!([]));
    let session = server.open(&agent, json!({ "scope": "acme/team/api", "mode": "auto" }));

    let [denied, ran, asked] = ["ls; git push -f", "curl x | wc", "cat notes/a"]
        .map(|line| server.decide(&agent, &session, shell(line)));
    assert_eq!([&denied, &ran, &asked].map(outcome), ["deny/rule", "allow/auto_mode", "ask/rule"]);
    assert_eq!(
        denied["reason"],
        "`git push -f` is denied by the rule on command `git push -f` in acme. Use a lease."
    );
    assert_eq!([&denied["rule"]["scope"], &asked["rule"]["user"]], ["acme", "dev"]);

    let receipts = |filter: &str| {
        let fields = "id programs arguments rule { target } observed { verdict rule { target } }";
        server.query(&format!(r#"receipts(fullPath: "acme" {filter}) {{ nodes {{ {fields} }} pageInfo {{ endCursor }} }}"#))
    };
    assert_eq!(
        column(&receipts(""), "id"),
        json!([asked["receipt"], ran["receipt"], denied["receipt"]])
    );
    let observed = json!([{ "verdict": "DENY", "rule": { "target": "command `curl`" } }]);
    assert_eq!(
        receipts("basis: AUTO_MODE")["nodes"],
        json!([{ "id": ran["receipt"], "programs": ["curl", "wc"], "arguments": null, "rule": null, "observed": observed }])
    );
    let after = receipts("first: 2")["pageInfo"]["endCursor"].take();
    assert_eq!(column(&receipts(&format!("after: {after}")), "id"), json!([denied["receipt"]]));
    let (colleague, _) = server.user("colleague", "MEMBER", "acme");
    let mine = r#"{ receipts(fullPath: "acme", mine: true, username: "dev") { nodes { id } } }"#;
    assert_eq!(
        [&personal, &colleague]
            .map(|token| server.result(token, mine)["nodes"].as_array().unwrap().len()),
        [3, 0]
    );
}

#[test]
fn no_argument_is_readable_in_the_database_or_the_logs() {
    const SECRET: &str = "hunter2";
    let home = Home::new();
    let server = home.serve(&["--log", "debug"]);
    server.create_acme();
    server.set_rule(r#"command: "curl", access: ASK"#);
    let (personal, agent) = server.user("dev", "MEMBER", "acme");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    for mut call in [
        shell("TOKEN=hunter2 curl -u hunter2 https://hunter2.example > hunter2 <<< hunter2"),
        shell("echo 'hunter2"),
        shell("x='$(hunter2)'; echo $((x))"),
        json!({ "tool": "edit_file", "arguments": { "file_path": SECRET, "new_str": SECRET }, "cwd": "/hunter2" }),
        json!({ "tool": "mcp__a__b", "arguments": { SECRET: SECRET } }),
    ] {
        call["request_approval"] = true.into();
        assert_eq!(server.decide(&agent, &session, call)["approval"]["status"], "pending");
    }
    let pending = server.result(&personal, "{ approvalRequests { id arguments } }");
    assert_eq!(pending[0]["arguments"], json!({ SECRET: SECRET }));
    server.mutate(
        &personal,
        "answerApprovalRequest",
        &format!("id: {}, answer: SESSION", pending[0]["id"]),
        "",
    );
    drop(server);

    let files = std::fs::read_dir(home.file(""))
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let everything = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    assert!(everything.contains("mcp__a__b") && !everything.contains(SECRET));
}

#[test]
fn recorded_arguments_leave_out_file_contents() {
    let server = Server::with_acme(&[]);
    server.must("updateGovernanceSettings", r#"fullPath: "acme", recordArguments: true"#);
    let agent = server.token("admin", "AGENT");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    for call in [
        shell("cat > a <<'END'\nprivate\nEND\nls"),
        json!({ "tool": "edit_file", "arguments": { "file_path": "a", "anything": "private" } }),
        json!({ "tool": "mcp__git__commit", "arguments": { "files": [{ "path": "a", "content": "private" }] } }),
    ] {
        server.decide(&agent, &session, call);
    }
    assert_eq!(
        column(&server.query(r#"receipts(fullPath: "acme") { nodes { arguments } }"#), "arguments"),
        json!([
            { "files": [{ "path": "a", "content": "[omitted]" }] },
            { "file_path": "a", "anything": "[omitted]" },
            { "command": "cat > a <<'END'\nEND\nls" },
        ])
    );
}

#[test]
fn malformed_calls_are_refused_and_huge_ones_are_never_allowed() {
    let server = Server::with_acme(&[]);
    server.set_rule(r#"command: "echo ...", access: ALLOW"#);
    let agent = server.token("admin", "AGENT");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    let route = format!("/v1/sessions/{}/decisions", session["id"].as_str().unwrap());
    for body in [
        r#"{"tool": "grep", "cdw": "/"}"#,
        r#"{"tool": "a\u0000"}"#,
        r#"{"tool": "grep", "arguments": {"a": [{"b": 1, "b": 2}]}}"#,
    ] {
        assert_eq!(server.send(&agent, &route, body.into()).status(), 400, "{body}");
    }
    let nested = format!("{}echo{}", "( ".repeat(5000), " )".repeat(5000));
    for line in [nested, format!("echo {}", "a".repeat(1 << 20))] {
        assert_eq!(outcome(&server.decide(&agent, &session, shell(&line))), "ask/default");
    }
}

#[test]
fn argument_rules_read_back_as_written() {
    let server = Server::with_acme(&[]);
    server.set_rule(r#"command: "git log ...", flags: ["-n *"], env: "CI", access: ALLOW"#);
    server.set_rule(
        r#"tool: "mcp__db__query", argument: { pointer: "/name", globs: "prod*" }, access: DENY"#,
    );
    let mut rules = server.query(r#"rules(fullPath: "acme") { nodes { command flags env tool argument { pointer globs } } }"#);
    rules["nodes"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(
        rules["nodes"],
        json!([
            { "command": null, "flags": [], "env": [], "tool": "mcp__db__query", "argument": [{ "pointer": "/name", "globs": ["prod*"] }] },
            { "command": "git log ...", "flags": ["-n *"], "env": ["CI"], "tool": null, "argument": null },
        ])
    );
    let refused = server.mutate(
        &server.admin,
        "setRule",
        r#"fullPath: "acme", rule: { read: "**/.env", access: DENY }"#,
        "",
    );
    assert!(refused["errors"][0].as_str().unwrap().contains("** is not a wildcard"));
}
