//! The hook when things go wrong.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::laptop::{AGENTS, Laptop, heard, receipts};
use crate::server::{Home, Server, finish};

fn decisions(laptop: &Laptop) -> [String; 3] {
    ["git status", "npm test", "git push"].map(|line| laptop.shell("claude", line).decision)
}

#[test]
fn bad_input_blocks_in_every_agent() {
    let server = Server::with_acme(&[]);
    let laptop = Laptop::enrol(&server);
    for agent in AGENTS {
        let good = laptop.shell_payload(agent, "git status").to_string();
        for input in [
            String::new(),
            "[]".into(),
            good.replace("cwd", "x"),
            good.replacen('{', r#"{"cwd": "/","#, 1),
            " ".repeat(9 << 20),
        ] {
            assert_eq!(
                heard(agent, finish(&mut laptop.hook_command(agent), &input)).decision,
                "blocked"
            );
        }
    }
    let stranger = finish(
        laptop.hook_command("claude").env("HOME", Home::new().file("")),
        &laptop.shell_payload("claude", "ls").to_string(),
    );
    assert!(stranger.code == 2 && stranger.err.contains("toolgate login"));
}

#[test]
fn input_that_never_ends_is_refused_at_the_deadline() {
    let mut hook = std::process::Command::new(crate::laptop::HOOK)
        .arg("gemini")
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _open = hook.stdin.take();
    assert_eq!(hook.wait().unwrap().code(), Some(2));
}

#[test]
fn with_the_server_away_the_token_serves_and_receipts_wait() {
    let home = Home::new();
    let server = home.serve(&[]);
    server.create_acme();
    let laptop = Laptop::enrol(&server);
    assert_eq!(decisions(&laptop), ["allow", "silent", "deny"]);
    let address = server.url.replace("http://", "");
    drop(server);

    laptop.let_policy_age();
    assert_eq!(decisions(&laptop), ["allow", "silent", "deny"]);
    assert_eq!(laptop.shell("gemini", "git status").decision, "allow");
    assert!(laptop.shell("codex", "make deploy").reason.contains("cannot be approved now"));
    // This project's own rules were never seen, so the group's only deny and ask.
    laptop.checkout("app", "git@git.example:acme/unseen");
    assert_eq!(
        ["git status", "git push"].map(|line| laptop.shell("copilot", line).decision),
        ["ask", "deny"]
    );

    let server = home.serve(&["--listen", &address]);
    laptop.shell("claude", "ls");
    assert_eq!(receipts(&server, 11, "id").len(), 11);
}

#[test]
fn an_expired_token_keeps_its_denies_and_asks_for_the_rest() {
    let server = Server::with_acme(&["--token-ttl", "1"]);
    let laptop = Laptop::enrol(&server);
    laptop.shell("claude", "ls");
    drop(server);
    std::thread::sleep(Duration::from_millis(1100));
    assert_eq!(decisions(&laptop), ["ask", "ask", "deny"]);
}

#[test]
fn a_revoked_token_stops_everything() {
    let server = Server::with_acme(&[]);
    let laptop = Laptop::enrol(&server);
    laptop.shell("claude", "ls");
    for token in
        server.query(r#"tokens(username: "dev") { nodes { id } }"#)["nodes"].as_array().unwrap()
    {
        server.must("revokeToken", &format!("id: {}", token["id"]));
    }
    laptop.let_policy_age();
    assert_eq!(decisions(&laptop), ["blocked"; 3]);
}

#[test]
fn a_damaged_cache_blocks_and_then_mends() {
    let server = Server::with_acme(&[]);
    let laptop = Laptop::enrol(&server);
    type Damage = fn(String) -> String;
    let damages: [(_, Damage); 3] = [
        ("bundles", |text| text.replace("git push", "git pull")),
        ("sessions", |text| text.replacen(".eyJ", ".eyK", 1)),
        ("sessions", |text| text[..20].into()),
    ];
    for (kind, damage) in damages {
        assert_eq!(laptop.shell("claude", "git status").decision, "allow");
        for file in laptop.state(kind) {
            std::fs::write(&file, damage(std::fs::read_to_string(&file).unwrap())).unwrap();
        }
        assert_eq!(decisions(&laptop), ["blocked", "silent", "deny"], "{kind}");
    }
}

#[test]
fn parallel_hooks_and_a_torn_write_lose_and_repeat_nothing() {
    let server = Server::with_acme(&[]);
    let laptop = Laptop::enrol(&server);
    std::thread::scope(|scope| {
        for worker in 0..6 {
            let laptop = &laptop;
            scope.spawn(move || {
                for n in 0..10 {
                    assert_eq!(laptop.shell("claude", &format!("p{worker}{n}")).decision, "silent");
                    let waiting = laptop.state("spool")[0].join("waiting");
                    std::fs::File::options()
                        .create(true)
                        .append(true)
                        .open(waiting)
                        .unwrap()
                        .write_all(b"\n{\"id\":\"01")
                        .unwrap();
                }
            });
        }
    });
    let all = receipts(&server, 60, "programs sessionId");
    let distinct = |field: &str| {
        all.iter().map(|receipt| receipt[field].to_string()).collect::<BTreeSet<_>>().len()
    };
    assert_eq!([all.len(), distinct("programs"), distinct("sessionId")], [60, 60, 1]);
}

#[test]
fn a_client_cannot_say_whose_receipt_it_is_or_slip_arguments_in() {
    let server = Server::with_acme(&[]);
    let (_, agent) = server.user("dev", "MEMBER", "acme");
    let session = server.open(&agent, json!({ "scope": "acme" }))["id"].take();
    let receipt = json!([{
        "id": session, "at": "2999-01-01T00:00:00Z", "revision": -1, "session": session, "username": "admin", "scope": "other",
        "tool": "grep", "verdict": "allow", "basis": "rule", "call": r#"{"tool": "grep", "arguments": {"a": 1}}"#,
        "details": { "surface": "web", "mode": "auto", "digest": "0".repeat(64) },
    }]);
    for _ in 0..2 {
        assert_eq!(
            server
                .send(
                    &agent,
                    &format!("/v1/sessions/{}/receipts", session.as_str().unwrap()),
                    receipt.to_string()
                )
                .status(),
            204
        );
    }
    let (auditor, _) = server.user("auditor", "AUDITOR", "acme");
    let kept = server.result(&auditor, r#"{ receipts(fullPath: "acme") { nodes { username surface arguments reportedByClient } } }"#);
    assert_eq!(
        kept["nodes"],
        json!([{ "username": "dev", "surface": "LOCAL", "arguments": Value::Null, "reportedByClient": true }])
    );
}
