use serde_json::json;

use crate::server::{Home, Server, column, example, has};

fn targets(server: &Server) -> serde_json::Value {
    column(&server.query(r#"rules(fullPath: "acme") { nodes { tool } }"#), "tool")
}

#[test]
fn the_examples_are_served() {
    let home = Home::new();
    let server = home.serve(&[
        "--policy",
        &example("acme-payments.toml"),
        "--policy",
        &example("acme.toml"),
    ]);
    let agent = server.token("admin", "AGENT");
    let policy =
        |scope| server.open(&agent, json!({ "scope": scope, "mode": "auto" }))["policy"].take();
    let (group, project) = (policy("acme"), policy("acme/platform/payments"));
    assert!(has(&group["allow"], "web_search") && has(&group["promote"], "edit_file"));
    assert!(has(&project["deny"], "web_search") && project["promote"] == json!([]));
}

#[test]
fn a_policy_file_applies_when_it_changes_and_never_over_other_edits() {
    let home = Home::new();
    let denying = |tool| {
        home.write("p.toml", &format!("scope = 'acme'\n[[rule]]\ntool = '{tool}'\naccess = 'deny'"))
    };
    assert_eq!(targets(&home.serve(&["--policy", &denying("grep")])), json!(["grep"]));

    let server = home.serve(&["--policy", &denying("mkdir")]);
    assert_eq!(targets(&server), json!(["mkdir"]));
    server.must("updateAiToolRule", r#"fullPath: "acme", toolId: "run_tests", webAccess: DENY"#);
    drop(server);
    assert!(has(&targets(&home.serve(&["--policy", &denying("mkdir")])), "run_tests"));

    let (code, message) = home.refused_start(&["--policy", &denying("grep")]);
    assert!(code == 2 && message.contains("p.toml: acme was also edited"), "{message}");
    assert_eq!(
        targets(&home.serve(&["--policy", &denying("grep"), "--overwrite-edits"])),
        json!(["grep"])
    );
}

#[test]
fn one_refused_file_keeps_all_from_applying() {
    let home = Home::new();
    let file = |name, scope, access| {
        home.write(
            name,
            &format!("scope = '{scope}'\n[[rule]]\ntool = 'grep'\naccess = '{access}'"),
        )
    };
    let (code, message) = home.refused_start(&[
        "--policy",
        &file("a", "acme", "deny"),
        &file("b", "acme/x", "allow"),
    ]);
    assert!(code == 2 && message.contains("looser"), "{message}");
    assert_eq!(
        column(&home.serve(&[]).query("scopes { nodes { fullPath } }"), "fullPath"),
        json!(["/"])
    );
}

#[test]
fn an_operator_can_replace_a_lost_admin_token() {
    let home = Home::new();
    assert!(!home.toolgate("admin-token").output().unwrap().status.success());
    let server = home.serve(&[]);
    let printed = home.toolgate("admin-token").arg("--revoke-others").output().unwrap().stdout;
    assert_eq!(printed, std::fs::read(home.file("admin-token")).unwrap());
    let ask = |token: &str| {
        server.post(token, "/graphql", json!({ "query": "{ currentUser { admin } }" })).0
    };
    assert_eq!([ask(str::from_utf8(&printed).unwrap().trim()), ask(&server.admin)], [200, 401]);
}

#[test]
fn an_unreachable_database_is_named_without_its_password() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (_, message) = Home::new()
        .refused_start(&["--database", &format!("postgres://u:hunter2@127.0.0.1:{port}/db")]);
    assert!(
        message.contains(&format!("127.0.0.1:{port}/db")) && !message.contains("hunter2"),
        "{message}"
    );
}

#[cfg(unix)]
#[test]
fn secrets_stay_private_and_sigterm_stops_cleanly() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    let mut server = home.serve(&["--log", "debug"]);
    server.create_acme();
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", server.process.id())])
        .status()
        .unwrap();
    assert!(server.process.wait().unwrap().success());

    for name in ["admin-token", "signing-key.pem", "toolgate.db"] {
        assert_eq!(
            home.file(name).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
    let database = std::fs::read(home.file("toolgate.db")).unwrap();
    assert!(
        !String::from_utf8_lossy(&database).contains(&server.admin)
            && !home.log().contains(&server.admin)
    );
    let entries: Vec<serde_json::Value> =
        home.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(entries.iter().any(|entry| entry["route"] == "/graphql"));
    assert_eq!(entries.last().unwrap()["message"], "stopped");
}
