//! The audit commands, key rotation, and backup and restore.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::runtime::Runtime;
use toolgate_postgres::scratch::Scratch;

use crate::laptop::Laptop;
use crate::server::{Finished, Home, Server, finish, shell, toolgate};

fn audit(home: &Home, server: &Server, arguments: &[&str]) -> Command {
    let mut command = toolgate();
    command
        .env("HOME", home.file(""))
        .env("TOOLGATE_URL", &server.url)
        .env("TOOLGATE_TOKEN", &server.admin);
    command.arg("audit").args(arguments);
    command
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let Finished { code, out, err } = finish(command, "");
    assert_eq!(code, 0, "{out}{err}");
    out
}

fn verify(export: &str, arguments: &[&str]) -> (i32, Value) {
    let done = finish(toolgate().args(["audit", "verify", "-", "--json"]).args(arguments), export);
    (done.code, done.out.parse().unwrap())
}

/// Gives the session.
fn decide_once(server: &Server) -> Value {
    let agent = server.token("admin", "AGENT");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    assert!(server.decide(&agent, &session, shell("ls é"))["receipt"].is_string());
    session
}

fn on_sqlite(home: &Home, sql: &'static str) {
    Runtime::new().unwrap().block_on(async {
        let url = format!("sqlite:{}", home.file("toolgate.db").display());
        let mut connection =
            <sqlx::SqliteConnection as sqlx::Connection>::connect(&url).await.unwrap();
        sqlx::raw_sql(sql).execute(&mut connection).await.unwrap();
    });
}

#[test]
fn a_row_that_is_edited_dropped_or_moved_in_the_database_fails_verification() {
    for sql in [
        "UPDATE receipts SET verdict = 'allow' WHERE id = 1",
        "UPDATE audit_events SET actor = 'someone' WHERE id = 3",
        "DELETE FROM receipts WHERE id = 2",
        "DELETE FROM audit_events WHERE id = 4",
        "UPDATE receipts SET id = 0 WHERE id = 1; UPDATE receipts SET id = 1 WHERE id = 2; UPDATE receipts SET id = 2 WHERE id = 0",
        "DELETE FROM receipts; DELETE FROM checkpoints",
    ] {
        let home = Home::new();
        let server = home.serve(&[]);
        server.create_acme();
        decide_once(&server);
        decide_once(&server);
        let [keys, saved] = ["keys", "checkpoint"]
            .map(|name| home.write(name, &output(&mut audit(&home, &server, &[name]))));
        let check = || {
            verify(
                &output(&mut audit(&home, &server, &["export"])),
                &["--keys", &keys, "--checkpoint", &saved],
            )
        };
        assert_eq!(check().1["summary"]["receipts"], 2);
        on_sqlite(&home, sql);
        assert_eq!(check().0, 1, "{sql}");
    }
}

#[test]
fn only_a_reader_of_the_whole_instance_exports() {
    let (home, server) = (Home::new(), Server::with_acme(&[]));
    for (user, role, scope, code) in [("owner", "OWNER", "acme", 1), ("auditor", "AUDITOR", "/", 0)]
    {
        let token = server.user(user, role, scope).0;
        let done = finish(audit(&home, &server, &["export"]).env("TOOLGATE_TOKEN", token), "");
        assert_eq!((done.code, done.out.is_empty()), (code, code == 1), "{}", done.err);
    }
}

#[test]
fn following_goes_on_through_a_restart_and_prints_each_record_once() {
    let home = Home::new();
    let server = home.serve(&[]);
    server.create_acme();
    decide_once(&server);
    let mut follower = audit(&home, &server, &["export", "--follow"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut reader, mut text) = (BufReader::new(follower.stdout.take().unwrap()), String::new());
    let mut read_through = |receipts: usize| {
        while text.matches(r#"{"type":"receipt""#).count() < receipts
            || !text.lines().last().unwrap().contains("checkpoint")
        {
            assert_ne!(reader.read_line(&mut text).unwrap(), 0);
        }
    };
    read_through(1);
    let address = server.url.replace("http://", "");
    drop(server);
    let server = home.serve(&["--listen", &address]);
    decide_once(&server);
    read_through(2);
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_eq!(verify(&text, &[]).1["summary"]["receipts"], 2);
    assert_eq!(text.matches(r#"{"type":"start""#).count(), 1);
}

#[test]
fn a_rotation_keeps_tokens_in_flight_hooks_and_the_log_good() {
    let home = Home::new();
    let server = home.serve(&[]);
    server.create_acme();
    let (laptop, old) = (Laptop::enrol(&server), decide_once(&server)["token"].take());
    assert_eq!(laptop.shell("claude", "git status").decision, "allow");
    let (agent, published) =
        (server.token("admin", "AGENT"), || server.get("/.well-known/jwks.json").text().unwrap());
    let key_of =
        |token: &Value| jsonwebtoken::decode_header(token.as_str().unwrap()).unwrap().kid.unwrap();
    let rotate = |arguments: &[&str]| {
        let made: Value =
            output(home.toolgate("rotate-key").arg("--json").args(arguments)).parse().unwrap();
        let started = Instant::now();
        loop {
            let (keys, token) =
                (published(), server.open(&agent, json!({ "scope": "acme" }))["token"].take());
            assert!(started.elapsed() < Duration::from_secs(30));
            if made["kid"] == key_of(&token) {
                return assert!(
                    keys.contains(&key_of(&token)),
                    "it signed before it was published"
                );
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    };
    output(&mut audit(&home, &server, &["checkpoint"]));
    rotate(&["--delay", "0"]);
    assert_eq!(server.verify(&old)["sub"], "admin");
    laptop.let_policy_age();
    assert_eq!(laptop.shell("claude", "git status").decision, "allow");

    rotate(&["--leaked"]);
    assert_eq!(published().matches("\"kid\"").count(), 1);
    drop(server);
    std::fs::remove_file(home.file("signing-key.pem")).unwrap();
    let server = home.serve(&[]);
    decide_once(&server);
    let (code, outcome) = verify(&output(&mut audit(&home, &server, &["export"])), &[]);
    assert!(code == 0 && outcome["summary"]["key_ids"].as_array().unwrap().len() > 1, "{outcome}");
}

#[test]
fn a_start_without_the_keys_is_mended_by_bringing_them_back() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let server = home.serve(&[]);
    server.create_acme();
    output(&mut audit(&home, &server, &["checkpoint"]));
    let admin = server.admin.clone();
    drop(server);

    let mut server =
        elsewhere.serve(&["--database", &format!("sqlite:{}", home.file("toolgate.db").display())]);
    server.admin = admin;
    decide_once(&server);
    let check = || verify(&output(&mut audit(&home, &server, &["export"])), &[]).0;
    assert_eq!(check(), 1);
    for entry in std::fs::read_dir(home.file("")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if name.starts_with("public-key-") {
            std::fs::copy(entry.path(), elsewhere.file(&name)).unwrap();
        }
    }
    assert!((0..100).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        check() == 0
    }));
}

#[test]
fn rotation_is_refused_where_the_server_would_not_follow() {
    let home = Home::new();
    drop(home.serve(&[]));
    let own =
        home.write("own.pem", &std::fs::read_to_string(home.file("signing-key.pem")).unwrap());
    drop(home.serve(&["--signing-key", &own]));
    assert!(finish(&mut home.toolgate("rotate-key"), "").err.contains("--signing-key"));
    drop(home.serve(&[]));
    output(&mut home.toolgate("rotate-key"));
}

/// Takes SQLite through `between` and back.
fn a_backup_restores_whole_or_not_at_all(between: &str) {
    let home = Home::new();
    let mut server = home.serve(&[]);
    server.create_acme();
    let _laptop = Laptop::enrol(&server);
    let (agent, last) =
        (server.token("admin", "AGENT"), format!("sqlite:{}", home.file("last.db").display()));
    let (session, mut from) = (
        server.open(&agent, json!({ "scope": "acme" })),
        format!("sqlite:{}", home.file("toolgate.db").display()),
    );
    for (round, to) in [between, &last].into_iter().enumerate() {
        decide_once(&server);
        let (export, file) =
            (output(&mut audit(&home, &server, &["export"])), home.file(&format!("backup{round}")));
        output(home.toolgate("backup").arg(&file).args(["--database", &from]));
        drop(server);
        let whole = std::fs::read_to_string(file).unwrap();
        let restore =
            |text: &str| finish(home.toolgate("restore").args(["-", "--database", to]), text);
        for (damaged, cause) in [
            (whole.rsplit_once("{\"hash\"").unwrap().0.to_owned(), "cut short"),
            (whole.replace("git push", "git pull"), "hash"),
            (whole.replace("\"schema\":1", "\"schema\":9999"), "newer"),
        ] {
            let done = restore(&damaged);
            assert!(done.code == 1 && done.err.contains(cause), "{}", done.err);
        }
        assert_eq!(restore(&whole).err, "");
        assert!(restore(&whole).err.contains("in use"));

        (server, from) = (home.serve(&["--database", to]), to.into());
        assert_eq!(output(&mut audit(&home, &server, &["export"])), export);
        assert_eq!(server.decide(&agent, &session, shell("git push"))["verdict"], "deny");
        server.must("createGroup", &format!(r#"fullPath: "new{round}""#));
        server.set_rule(&format!(r#"command: "new{round}", access: DENY"#));
    }
    assert_eq!(
        verify(&output(&mut audit(&home, &server, &["export"])), &[]).1["summary"]["receipts"],
        4
    );
}

#[test]
fn backup_between_sqlite_files() {
    let elsewhere = Home::new();
    a_backup_restores_whole_or_not_at_all(&format!(
        "sqlite:{}",
        elsewhere.file("between.db").display()
    ));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn backup_to_postgres_and_back() {
    let runtime = Runtime::new().unwrap();
    let scratch = runtime.block_on(Scratch::create()).unwrap();
    a_backup_restores_whole_or_not_at_all(&scratch.url);
    runtime.block_on(scratch.remove()).unwrap();
}

#[test]
fn a_database_from_a_newer_version_is_refused() {
    let home = Home::new();
    drop(home.serve(&[]));
    on_sqlite(
        &home,
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, '', TRUE, x'', 0)",
    );
    assert!(home.refused_start(&[]).1.contains("schema version 9999, from a newer Toolgate"));
    assert!(finish(home.toolgate("backup").arg("-"), "").err.contains("newer Toolgate"));
}
