use serde_json::{Value, json};

use crate::server::{Server, column, has};

fn ids(server: &Server, arguments: &str) -> Value {
    column(
        &server
            .query(&format!(r#"aiToolRules(fullPath: "acme", {arguments}) {{ nodes {{ id }} }}"#)),
        "id",
    )
}

fn update(server: &Server, input: &str) -> Value {
    let fields = "toolRule { webAccess localAccess backgroundAccess configuredAccess { webAccess localAccess } }";
    server.mutate(&server.admin, "updateAiToolRule", input, fields)
}

#[test]
fn each_filter_and_its_negation_split_the_catalogue() {
    let server = Server::with_acme(&[]);
    server.must(
        "registerMcpTool",
        r#"fullPath: "acme", toolId: "mcp__jira__find", actionType: READ"#,
    );
    let all = ids(&server, "").as_array().unwrap().len();
    assert_eq!(all, 100);
    for (filter, expected) in [
        ("actionType: DESTROY", json!(["run_command", "run_git_command"])),
        (r#"category: "network""#, json!(["fetch_url", "web_search"])),
        ("source: MCP", json!(["mcp__jira__find"])),
        (r#"search: "RUN_GIT""#, json!(["run_git_command"])),
        (r#"search: "false positive""#, json!(["post_sast_fp_analysis_to_gitlab"])),
        (r#"search: "%""#, json!([])),
    ] {
        assert_eq!(ids(&server, filter), expected);
        let (rest, expected) =
            (ids(&server, &format!("not: {{ {filter} }}")), expected.as_array().unwrap());
        assert_eq!(rest.as_array().unwrap().len(), all - expected.len());
        assert!(expected.iter().all(|id| !has(&rest, id.as_str().unwrap())));
    }
    assert_eq!(
        ids(&server, r#"actionType: DESTROY, not: { search: "git" }"#),
        json!(["run_command"])
    );
}

#[test]
fn pages_in_both_directions() {
    let server = Server::with_acme(&[]);
    let all = ids(&server, "").as_array().unwrap().clone();
    let page = server
        .query(r#"aiToolRules(fullPath: "acme", first: 2) { pageInfo { hasNextPage endCursor } }"#);
    assert_eq!(page["pageInfo"]["hasNextPage"], true);
    let cursor = &page["pageInfo"]["endCursor"];
    assert_eq!(ids(&server, &format!("first: 3, after: {cursor}")), json!(all[2..5]));
    assert_eq!(ids(&server, &format!("last: 3, before: {cursor}")), json!(all[..1]));
    assert_eq!(ids(&server, "last: 2"), json!(all[all.len() - 2..]));
}

#[test]
fn an_update_keeps_what_it_omits_and_clearing_the_last_value_deletes() {
    let server = Server::with_acme(&[]);
    let on_grep =
        |input: &str| update(&server, &format!(r#"fullPath: "acme", toolId: "grep", {input}"#));
    on_grep("webAccess: ALLOW");
    let expected = json!({
        "webAccess": "ALLOW", "localAccess": "ASK_UNLESS_AUTO", "backgroundAccess": "ALLOW",
        "configuredAccess": { "webAccess": "ALLOW", "localAccess": "ASK_UNLESS_AUTO" },
    });
    assert_eq!(on_grep("webAccess: null, localAccess: ASK_UNLESS_AUTO")["toolRule"], expected);
    assert!(on_grep("")["errors"][0].as_str().unwrap().contains("no access"));
    let cleared = on_grep("unsetAccessTypes: [WEB_ACCESS, LOCAL_ACCESS]")["toolRule"].take();
    assert_eq!([&cleared["webAccess"], &cleared["backgroundAccess"]], ["ASK", "DENY"]);
    assert_eq!(server.query(r#"rules(fullPath: "acme") { nodes { id } }"#)["nodes"], json!([]));
}

#[test]
fn an_inherited_value_shows_its_scope_and_cannot_be_loosened() {
    let server = Server::with_acme(&[]);
    update(&server, r#"fullPath: "acme", toolId: "mkdir", localAccess: DENY"#);
    let at = r#"fullPath: "acme", projectPath: "acme/team/api""#;
    let refused = update(&server, &format!(r#"{at}, toolId: "mkdir", localAccess: ASK"#));
    assert!(refused["errors"][0].as_str().unwrap().contains("deny set by acme"));
    let fields = "localOrigin { basis scope locked } webOrigin { basis scope locked } configuredAccess { localAccess }";
    let shown =
        server.query(&format!(r#"aiToolRules({at}, search: "mkdir") {{ nodes {{ {fields} }} }}"#));
    let expected = json!({
        "localOrigin": { "basis": "RULE", "scope": "acme", "locked": true },
        "webOrigin": { "basis": "DEFAULT", "scope": null, "locked": false },
        "configuredAccess": { "localAccess": null },
    });
    assert_eq!(shown["nodes"][0], expected);
}

#[test]
fn unknown_paths_and_tools_are_top_level_errors() {
    let server = Server::with_acme(&[]);
    server.must("createGroup", r#"fullPath: "beta""#);
    for (input, code) in [
        (r#"fullPath: "none", toolId: "grep""#, "NOT_FOUND"),
        (r#"fullPath: "beta", projectPath: "acme/team/api", toolId: "grep""#, "NOT_FOUND"),
        (r#"fullPath: "acme", projectPath: "acme/team", toolId: "grep""#, "NOT_FOUND"),
        (r#"fullPath: "acme", toolId: "gerp""#, "UNKNOWN_TOOL"),
    ] {
        let query = format!(
            "mutation {{ updateAiToolRule(input: {{ {input}, webAccess: DENY }}) {{ errors }} }}"
        );
        assert_eq!(server.graphql(&server.admin, &query)["errors"][0]["extensions"]["code"], code);
    }
}

#[test]
fn a_bulk_update_replaces_each_rule_or_stores_nothing() {
    let server = Server::with_acme(&[]);
    update(&server, r#"fullPath: "acme", toolId: "mkdir", webAccess: DENY"#);
    update(&server, r#"fullPath: "acme/team", toolId: "grep", webAccess: DENY"#);
    let bulk = |mkdir: &str| {
        let rules =
            format!(r#"{{ toolId: "grep", localAccess: DENY }}, {{ toolId: "mkdir", {mkdir} }}"#);
        let input =
            format!(r#"fullPath: "acme/team", clientMutationId: "7", toolRules: [{rules}]"#);
        server.mutate(
            &server.admin,
            "bulkUpdateAiToolRules",
            &input,
            "clientMutationId results { toolId errors toolRule { webAccess } }",
        )
    };
    let stored = || {
        column(
            &server.query(r#"rules(fullPath: "acme/team") { nodes { localAccess } }"#),
            "localAccess",
        )
    };

    let refused = bulk("webAccess: ALLOW");
    assert!(refused["results"][1]["errors"][0].as_str().unwrap().contains("looser"));
    assert_eq!((refused["errors"].as_array().unwrap().len(), stored()), (1, json!([null])));

    let done = bulk("localAccess: DENY");
    assert_eq!(
        done["results"][0],
        json!({ "toolId": "grep", "errors": [], "toolRule": { "webAccess": "ASK" } })
    );
    assert_eq!((&done["clientMutationId"], stored()), (&json!("7"), json!(["DENY", "DENY"])));
}
