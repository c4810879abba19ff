use serde_json::json;

use crate::server::{Server, column};

#[test]
fn settings_read_back_with_their_origins_and_can_be_unset() {
    let server = Server::with_acme(&[]);
    server.must(
        "updateGovernanceSettings",
        r#"fullPath: "acme", autoMode: true, autoModeGroups: ["use_git"]"#,
    );
    server.must("updateGovernanceSettings", r#"fullPath: "acme/team", autoMode: false"#);
    server.must("updateGovernanceSettings", r#"fullPath: "acme/team", toolApproval: NEVER_ON"#);
    let read = || {
        server.query(r#"governanceSettings(fullPath: "acme/team/api") { autoMode autoModeGroups toolApprovalLocked setBy { autoMode } }"#)
    };
    let expected = json!({
        "autoMode": false, "autoModeGroups": ["use_git"], "toolApprovalLocked": true, "setBy": { "autoMode": "acme/team" },
    });
    assert_eq!(read(), expected);
    server.must("updateGovernanceSettings", r#"fullPath: "acme/team", unset: [AUTO_MODE]"#);
    assert_eq!(read()["setBy"]["autoMode"], "acme");
}

#[test]
fn the_audit_log_pages_newest_first_with_before_and_after() {
    let server = Server::with_acme(&[]);
    for access in ["ASK", "ASK", "DENY"] {
        server.must(
            "updateAiToolRule",
            &format!(r#"fullPath: "acme/team", toolId: "grep", webAccess: {access}"#),
        );
    }
    server.must("deleteGroup", r#"fullPath: "acme/team""#);
    let page = |more: &str| {
        let fields = "nodes { actor action before after } pageInfo { hasNextPage endCursor }";
        server.query(&format!(r#"auditEvents(fullPath: "acme/team", {more}) {{ {fields} }}"#))
    };
    let first = page("first: 2");
    assert_eq!(column(&first, "action"), json!(["group.deleted", "rule.updated"]));
    let update = &first["nodes"][1];
    assert_eq!(
        [&update["actor"], &update["before"]["access"]["web"], &update["after"]["access"]["web"]],
        ["admin", "ask", "deny"]
    );
    let rest = page(&format!("first: 3, after: {}", first["pageInfo"]["endCursor"]));
    assert_eq!(
        column(&rest, "action"),
        json!(["rule.created", "project.created", "group.created"])
    );
    assert_eq!(
        [&first["pageInfo"]["hasNextPage"], &rest["pageInfo"]["hasNextPage"]],
        [true, false]
    );
}

#[test]
fn scopes_page_by_path() {
    let server = Server::with_acme(&[]);
    let page = server
        .query(r#"scopes(first: 2, after: "/") { nodes { fullPath } pageInfo { hasNextPage } }"#);
    assert_eq!(
        (column(&page, "fullPath"), &page["pageInfo"]["hasNextPage"]),
        (json!(["acme", "acme/team"]), &json!(true))
    );
}

#[test]
fn a_revoked_token_stops_at_once() {
    let server = Server::with_acme(&[]);
    let (personal, agent) = server.user("dev", "MEMBER", "acme");
    let id = server.result(&personal, "{ tokens { nodes { id } } }")["nodes"][1]["id"].take();
    server.open(&agent, json!({ "scope": "acme" }));
    server.mutate(&personal, "revokeToken", &format!("id: {id}"), "");
    assert_eq!(server.post(&agent, "/v1/sessions", json!({ "scope": "acme" })).0, 401);
}

#[test]
fn refused_values_name_their_cause() {
    let server = Server::with_acme(&[]);
    let too_deep = (1..=21).map(|depth| vec!["g"; depth].join("/"));
    let refusals = too_deep.map(|path| {
        server.mutate(&server.admin, "createGroup", &format!(r#"fullPath: "{path}""#), "")
    });
    assert_eq!(refusals.filter(|payload| payload["errors"] != json!([])).count(), 1);
    for (name, input, cause) in [
        ("createGroup", r#"fullPath: "ACME""#, "already exists"),
        ("createGroup", r#"fullPath: "a b""#, "not a scope path"),
        ("createGroup", r#"fullPath: "acme/team/api/x""#, "is a project"),
        ("createProject", r#"fullPath: "loose""#, "belongs in a group"),
        ("createUser", r#"username: "Admin""#, "already exists"),
        ("updateUser", r#"username: "admin", admin: false"#, "only admin"),
        (
            "setMember",
            r#"fullPath: "acme/team/api", username: "admin", role: OWNER"#,
            "only members",
        ),
        (
            "createToken",
            r#"name: "x", kind: PERSONAL, expiresAt: "2999-01-01T00:00:00Z""#,
            "within a year",
        ),
        ("createToken", r#"name: "\u0000", kind: PERSONAL"#, "control character"),
        ("createToken", r#"name: "x", kind: PERSONAL, scope: "acme""#, "only an agent token"),
        ("registerMcpTool", r#"fullPath: "acme", toolId: "run_command""#, "not an MCP tool"),
        ("updateGovernanceSettings", r#"fullPath: "acme", autoModeGroups: ["git"]"#, "use_git"),
        (
            "setRule",
            r#"personal: true, rule: { tool: "grep", access: ALLOW }"#,
            "only say ask or deny",
        ),
    ] {
        let errors = server.mutate(&server.admin, name, input, "")["errors"].to_string();
        assert!(errors.contains(cause), "{name}({input}): {errors}");
    }
}
