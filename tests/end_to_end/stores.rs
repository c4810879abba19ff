//! The main job, on each store.

use serde_json::{Value, json};
use sqlx::Connection;
use tokio::runtime::Runtime;
use toolgate_postgres::scratch::Scratch;

use crate::server::{Home, Server, column, has};

/// Gives the agent's token and its session.
fn write_rules_and_open_a_session(server: &Server) -> (String, Value) {
    server.create_acme();
    let (owner, _) = server.user("owner", "OWNER", "acme");
    let (_, agent) = server.user("dev", "MEMBER", "acme/team/api");
    for (name, input) in [
        ("updateGovernanceSettings", "autoMode: true"),
        ("updateAiToolRule", r#"toolId: "run_git_command", localAccess: DENY"#),
        ("updateAiToolRule", r#"toolId: "grep", localAccess: ALLOW"#),
        ("updateAiToolRule", r#"projectPath: "acme/team/api", toolId: "mkdir", localAccess: ASK"#),
    ] {
        let payload = server.mutate(&owner, name, &format!(r#"fullPath: "acme", {input}"#), "");
        assert_eq!(payload["errors"], json!([]));
    }
    let session = server.open(&agent, json!({ "scope": "Acme/Team/API", "mode": "auto" }));
    check(server, &session);
    (agent, session)
}

fn check(server: &Server, session: &Value) {
    let claims = server.verify(&session["token"]);
    let policy: Value =
        serde_json::from_str(claims["tool_access_policies"].as_str().unwrap()).unwrap();
    assert_eq!(policy, session["policy"]);
    assert_eq!([&policy["ask"], &policy["deny"]], [&json!(["mkdir"]), &json!(["run_git_command"])]);
    assert!(has(&policy["allow"], "grep") && has(&policy["promote"], "edit_file"));
    // A shell line can run git, which a reader of the lists could not tell.
    assert!(has(&policy["tools"], "run_command") && !has(&policy["promote"], "run_command"));
    assert_eq!(
        [&claims["sub"], &claims["scope"], &claims["surface"]],
        ["dev", "acme/team/api", "local"]
    );
    assert_eq!(claims["session"], session["id"]);
    assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 900);
    assert_eq!(claims["agent_privileges"], json!([1, 2, 3, 4, 5, 6, 7, 8]));
    assert_eq!(claims["pre_approved_agent_privileges"], json!([2]));
}

fn survives_a_kill_and_refuses_a_damaged_rule(database: &str, execute: impl Fn(&str)) {
    let (home, arguments) = (Home::new(), ["--database", database]);
    let server = home.serve(&arguments);
    let (agent, session) = write_rules_and_open_a_session(&server);
    let admin = server.admin.clone();
    drop(server);

    let server = home.serve(&arguments);
    assert_eq!(server.admin, admin);
    check(&server, &session);
    let turns = format!("/v1/sessions/{}/turns", session["id"].as_str().unwrap());
    check(&server, &server.post(&agent, &turns, json!({ "mode": "auto" })).1);
    let events =
        server.query(r#"auditEvents(fullPath: "acme", actor: "owner") { nodes { action } }"#);
    assert_eq!(
        column(&events, "action"),
        json!(["rule.created", "rule.created", "rule.created", "settings.updated"])
    );

    execute(
        "UPDATE ai_tool_rules SET target_kind = 'unheard_of' WHERE tool_name = 'run_git_command'",
    );
    execute("UPDATE instance SET revision = revision + 1");
    let policy =
        server.open(&agent, json!({ "scope": "acme/team/api", "mode": "auto" }))["policy"].take();
    assert_eq!(
        [&policy["status"], &policy["allow"], &policy["promote"]],
        [&json!("degraded"), &json!([]), &json!([])]
    );
    assert_eq!(policy["deny"], json!(["run_git_command"]));
    assert_eq!(server.get("/readyz").status(), 503);
    drop(server);
    assert!(home.refused_start(&arguments).1.contains("of ai_tool_rules"));
}

#[test]
fn memory() {
    let home = Home::new();
    write_rules_and_open_a_session(&home.serve(&["--database", "memory:"]));
}

#[test]
fn sqlite() {
    let (home, runtime) = (Home::new(), Runtime::new().unwrap());
    let url = format!("sqlite:{}", home.file("elsewhere.db").display());
    survives_a_kill_and_refuses_a_damaged_rule(&url, |sql| {
        runtime.block_on(async {
            let mut connection = sqlx::SqliteConnection::connect(&url).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        });
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres() {
    let runtime = Runtime::new().unwrap();
    let scratch = runtime.block_on(Scratch::create()).unwrap();
    survives_a_kill_and_refuses_a_damaged_rule(&scratch.url, |sql| {
        runtime.block_on(scratch.execute(sql)).unwrap()
    });
    runtime.block_on(scratch.remove()).unwrap();
}
