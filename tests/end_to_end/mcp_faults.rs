//! Servers that misbehave.
#![cfg(unix)]

use std::fs::File;
use std::io::Read;
use std::process::Command;

use serde_json::json;

use crate::laptop::Laptop;
use crate::mcp::start;
use crate::mcp_client::{Client, call};

/// Starts a server with a helper that ignores SIGTERM. Both hold the returned pipe, which ends when they do.
fn with_helper(laptop: &Laptop, options: &[&str], script: &str) -> (Client, File) {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("alive");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let client = Client::start(
        laptop,
        options,
        &format!("exec 3> {pipe:?}; trap '' TERM; (sleep 60; echo left >&3) & {script}"),
    );
    (client, File::open(pipe).unwrap())
}

fn assert_all_ended(mut pipe: File) {
    assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_client_gets_a_clear_error_and_no_process_is_left() {
    let (_server, laptop) = start();
    for (script, timeout, expected) in [
        ("read x; exit 3", "60", "stopped (exit status: 3)"),
        ("sleep 60", "1", "gave no answer within 1s"),
        ("read x; echo '{\"id\": 1, nonsense'; sleep 60", "60", "sent bad JSON"),
        ("read x; echo Traceback; sleep 60", "60", "wrote text that is not JSON"),
        ("read x; yes", "60", "keeps writing text"),
        ("read x; cat /dev/zero", "60", "a message of over 64 MiB"),
    ] {
        let (mut client, alive) = with_helper(&laptop, &["--timeout", timeout], script);
        client.say(call(1, "read", json!({})));
        let reply = client.hears.json();
        assert!(
            reply["id"] == 1 && reply["error"]["message"].as_str().unwrap().contains(expected),
            "{reply}"
        );
        client.process.wait().unwrap();
        assert_all_ended(alive);
    }
}

#[test]
fn a_killed_proxy_takes_its_server_with_it() {
    let (_server, laptop) = start();
    let (client, alive) = with_helper(&laptop, &[], "sleep 60");
    drop(client);
    assert_all_ended(alive);
}

#[test]
fn the_server_gets_no_credential_and_may_print_a_banner() {
    let (_server, laptop) = start();
    let client = Client::start(
        &laptop,
        &[],
        r#"echo Starting; read x; echo "{\"id\": 1, \"result\": \"$TOOLGATE_TOKEN|$PATH\"}""#,
    );
    client.say(call(1, "read", json!({})));
    assert_eq!(client.hears.json()["result"], "|/usr/bin:/bin");
}
