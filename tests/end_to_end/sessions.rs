use serde_json::json;

use crate::server::{Server, has};

#[test]
fn a_turn_is_resolved_afresh_and_keeps_the_clients_narrowing() {
    let server = Server::with_acme(&[]);
    let (_, agent) = server.user("dev", "MEMBER", "acme");
    let session = server.open(
        &agent,
        json!({ "scope": "acme", "privileges": [2, "run_commands"], "agent": "cli" }),
    );
    assert_eq!(
        session["capabilities"],
        json!(["tool_call_approval", "tool_call_pattern_approval"])
    );
    let turns = format!("/v1/sessions/{}/turns", session["id"].as_str().unwrap());
    let turn = |mode| server.post(&agent, &turns, json!({ "mode": mode })).1;
    assert_eq!(turn("auto")["policy"]["promote"], json!([]));

    server.must("updateGovernanceSettings", r#"fullPath: "acme", autoMode: true"#);
    assert_eq!(turn("auto")["policy"]["promote"], json!(["run_command"]));
    assert!(has(&turn("build")["capabilities"], "duo_auto_mode"));
    assert_eq!(server.verify(&turn("plan")["token"])["agent_privileges"], json!([2]));
}

#[test]
fn the_surface_comes_from_the_token_alone() {
    let server = Server::with_acme(&[]);
    let background = server.token("admin", "AGENT, surface: BACKGROUND");
    let session = server.open(&background, json!({ "scope": "acme", "mode": "auto" }));
    assert!(session["surface"] == "background" && has(&session["policy"]["deny"], "run_command"));
    assert_eq!(
        server.post(&background, "/v1/sessions", json!({ "scope": "acme", "surface": "local" })).0,
        400
    );
}

#[test]
fn a_token_does_not_outlive_a_temporary_rule() {
    let server = Server::with_acme(&[]);
    let end = chrono::Utc::now() + std::time::Duration::from_secs(300);
    let rule = format!(r#"tool: "mkdir", access: ALLOW, expiresAt: "{}""#, end.to_rfc3339());
    server.must("setRule", &format!(r#"fullPath: "acme", rule: {{ {rule} }}"#));
    let session = server.open(&server.token("admin", "AGENT"), json!({ "scope": "acme" }));
    assert!(has(&session["policy"]["allow"], "mkdir"));
    assert_eq!(server.verify(&session["token"])["exp"], end.timestamp());
}

#[test]
fn personal_rules_tighten_only_their_users_sessions() {
    let server = Server::with_acme(&[]);
    let (personal, agent) = server.user("dev", "MEMBER", "acme");
    server.mutate(
        &personal,
        "setRule",
        r#"personal: true, rule: { tool: "get_issue", access: DENY }"#,
        "",
    );
    let denied =
        |agent: &str| server.open(agent, json!({ "scope": "acme" }))["policy"]["deny"].take();
    assert_eq!(
        [denied(&agent), denied(&server.token("admin", "AGENT"))],
        [json!(["get_issue"]), json!([])]
    );
}
