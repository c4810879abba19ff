//! Every operation, tried by everyone who must not be able to use it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::server::{Server, column};

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Admin,
    Owner,
    Reader,
    /// Any personal token; it shows or changes only the caller's own.
    Person,
}
use Needs::*;

/// In an order in which each succeeds. `RULE` and `TOKEN` stand for ids.
const OPERATIONS: &[(Needs, &str)] = &[
    (Reader, r#"aiToolRules(fullPath: "acme") { nodes { id } }"#),
    (Reader, r#"rules(fullPath: "acme") { nodes { id } }"#),
    (Reader, r#"governanceSettings(fullPath: "acme") { autoMode }"#),
    (Reader, r#"mcpTools(fullPath: "acme") { nodes { id } }"#),
    (Reader, r#"mcpToolReports(fullPath: "acme") { toolId }"#),
    (Reader, r#"members(fullPath: "acme") { nodes { username } }"#),
    (Reader, r#"auditEvents(fullPath: "acme") { nodes { id } }"#),
    (Admin, r#"auditEvents(fullPath: "/") { nodes { id } }"#),
    (Reader, r#"receipts(fullPath: "acme") { nodes { id } }"#),
    (Person, r#"receipts(fullPath: "/", mine: true) { nodes { id } }"#),
    (Person, "approvalRequests { id }"),
    (Admin, "users(first: 9) { nodes { username } }"),
    (Admin, r#"tokens(username: "admin") { nodes { id } }"#),
    (Person, "currentUser { username }"),
    (Person, "scopes(first: 9) { nodes { fullPath } }"),
    (Owner, r#"updateAiToolRule(input: { fullPath: "acme", toolId: "grep", webAccess: ASK })"#),
    (Admin, r#"updateAiToolRule(input: { fullPath: "/", toolId: "run_tests", webAccess: ASK })"#),
    (
        Owner,
        r#"bulkUpdateAiToolRules(input: { fullPath: "acme", toolRules: [{ toolId: "grep", webAccess: DENY }] })"#,
    ),
    (Owner, r#"setRule(input: { fullPath: "acme", rule: { server: "db", access: DENY } })"#),
    (Owner, r#"deleteRule(input: { fullPath: "acme", id: "RULE" })"#),
    (Owner, r#"updateGovernanceSettings(input: { fullPath: "acme", autoMode: true })"#),
    (Owner, r#"registerMcpTool(input: { fullPath: "acme", toolId: "mcp__a__b" })"#),
    (Owner, r#"unregisterMcpTool(input: { fullPath: "acme", toolId: "mcp__a__b" })"#),
    (Admin, r#"createGroup(input: { fullPath: "new" })"#),
    (Admin, r#"deleteGroup(input: { fullPath: "new" })"#),
    (Owner, r#"createGroup(input: { fullPath: "acme/new" })"#),
    (Owner, r#"deleteGroup(input: { fullPath: "acme/new" })"#),
    (Owner, r#"createProject(input: { fullPath: "acme/new" })"#),
    (Owner, r#"deleteProject(input: { fullPath: "acme/new" })"#),
    (Admin, r#"createUser(input: { username: "new" })"#),
    (Owner, r#"setMember(input: { fullPath: "acme", username: "new", role: OWNER })"#),
    (Owner, r#"removeMember(input: { fullPath: "acme", username: "new" })"#),
    (Admin, r#"updateUser(input: { username: "new", admin: true })"#),
    (Admin, r#"createToken(input: { username: "new", name: "x", kind: PERSONAL })"#),
    (Admin, r#"createToken(input: { name: "x", kind: AGENT, surface: BACKGROUND })"#),
    (Admin, r#"createToken(input: { name: "x", kind: AGENT, surface: WEB })"#),
    (Person, r#"createToken(input: { name: "x", kind: AGENT, surface: LOCAL })"#),
    (Admin, r#"revokeToken(input: { id: "TOKEN" })"#),
];

#[test]
fn each_operation_is_refused_to_all_but_its_role() {
    let server = Server::with_acme(&[]);
    server.must("createGroup", r#"fullPath: "acme-labs""#);
    let (owner, owners_agent) = server.user("owner", "OWNER", "acme");
    let (auditor, _) = server.user("auditor", "AUDITOR", "acme");
    let (member, _) = server.user("member", "MEMBER", "acme");
    let (stranger, _) = server.user("stranger", "OWNER", "acme-labs");
    let (below, _) = server.user("below", "OWNER", "acme/team");
    let admins_agent = server.token("admin", "AGENT");
    let rule = r#"fullPath: "acme", rule: { tool: "mkdir", access: DENY }"#;
    let rule =
        server.mutate(&server.admin, "setRule", rule, "rules { id }")["rules"][0]["id"].take();
    let token =
        server.mutate(&server.admin, "createToken", r#"name: "x", kind: PERSONAL"#, "id")["id"]
            .take();
    let last_event = || server.query(r#"auditEvents(fullPath: "/", first: 1) { nodes { id } }"#);

    for (needs, field) in OPERATIONS {
        let field =
            field.replace("RULE", rule.as_str().unwrap()).replace("TOKEN", token.as_str().unwrap());
        let query = if field.ends_with(')') {
            format!("mutation {{ {field} {{ errors }} }}")
        } else {
            format!("{{ {field} }}")
        };
        let (allowed, refused): (_, &[&String]) = match needs {
            Admin => (&server.admin, &[&owner, &auditor, &member, &stranger, &below]),
            Owner => (&owner, &[&auditor, &member, &stranger, &below]),
            Reader => (&auditor, &[&member, &stranger, &below]),
            Person => (&member, &[]),
        };
        let before = last_event();
        for token in ["", "tgp_unknown"] {
            let (status, reply) = server.post(token, "/graphql", json!({ "query": query }));
            assert_eq!((status, reply["errors"].is_array()), (401, true), "{query}");
        }
        for token in refused.iter().copied().chain([&owners_agent, &admins_agent]) {
            let code = server.graphql(token, &query)["errors"][0]["extensions"]["code"].take();
            assert!(code == "NOT_FOUND" || code == "FORBIDDEN", "{query} gave {code}");
        }
        assert_eq!(last_event(), before, "{query}");
        assert!(
            server.result(allowed, &query).get("errors").is_none_or(|e| *e == json!([])),
            "{query}"
        );
    }
}

#[test]
fn the_table_covers_the_schema() {
    let schema = Server::with_acme(&[])
        .query("__schema { queryType { fields { name } } mutationType { fields { name } } }");
    let fields = ["queryType", "mutationType"]
        .iter()
        .flat_map(|root| schema[root]["fields"].as_array().unwrap());
    let served: BTreeSet<_> = fields.map(|field| field["name"].as_str().unwrap()).collect();
    let tried = OPERATIONS.iter().filter_map(|(_, field)| field.split(['(', ' ']).next());
    let tried = tried.chain(crate::approvals::ON_A_SESSION).collect();
    assert_eq!(served, tried);
}

#[test]
fn a_missing_scope_and_a_forbidden_one_look_alike() {
    let server = Server::with_acme(&[]);
    let (personal, agent) = server.user("dev", "MEMBER", "acme/team/api");
    server.must("createGroup", r#"fullPath: "beta""#);
    let ask = |scope: &str| -> [Value; 3] {
        let bind = format!(
            r#"mutation {{ createToken(input: {{ name: "x", kind: AGENT, scope: "{scope}" }}) {{ errors }} }}"#
        );
        [
            server.graphql(
                &personal,
                &format!(r#"{{ aiToolRules(fullPath: "{scope}") {{ nodes {{ id }} }} }}"#),
            ),
            server.graphql(&personal, &bind),
            server.post(&agent, "/v1/sessions", json!({ "scope": scope })).1,
        ]
    };
    assert_eq!(ask("beta"), ask("none"));
    assert_eq!(
        column(&server.result(&personal, "{ scopes { nodes { fullPath } } }"), "fullPath"),
        json!(["acme/team/api"])
    );
}

#[test]
fn sessions_belong_to_one_users_agent_tokens_on_one_surface() {
    let server = Server::with_acme(&[]);
    let (personal, agent) = server.user("dev", "MEMBER", "acme/team");
    let (_, colleague) = server.user("colleague", "OWNER", "acme");
    let (_, auditor) = server.user("auditor", "AUDITOR", "acme");
    let background = server.token("dev", "AGENT, surface: BACKGROUND");
    let bound = server.token("dev", r#"AGENT, scope: "acme/team/api""#);

    let open = |token: &str, scope| server.post(token, "/v1/sessions", json!({ "scope": scope })).0;
    assert_eq!(
        ["", &personal, &auditor, &bound, &agent].map(|t| open(t, "acme/team")),
        [401, 403, 404, 404, 201]
    );
    assert_eq!([open(&agent, "acme"), open(&bound, "acme/team/api")], [404, 201]);

    let session = server.open(&agent, json!({ "scope": "acme/team" }));
    let turns = format!("/v1/sessions/{}/turns", session["id"].as_str().unwrap());
    let turn = |token: &str| server.post(token, &turns, json!({ "mode": "auto" })).0;
    assert_eq!(
        ["", &personal, &colleague, &background, &bound, &agent].map(turn),
        [401, 403, 404, 404, 404, 200]
    );
    server.must("removeMember", r#"fullPath: "acme/team", username: "dev""#);
    assert_eq!(turn(&agent), 404);
}
