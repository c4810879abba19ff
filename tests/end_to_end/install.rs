#![cfg(unix)]

use serde_json::Value;

use crate::laptop::{AGENTS, HOOK, Laptop};
use crate::server::{Finished, Server, finish};

const SETTINGS: &str = r#"{
    // Mine.
    "zeta": 1.0,
    "hooks": {
        "PreToolUse": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "lint" }] }
        ]
    }
}
"#;

fn start() -> (Server, Laptop) {
    let server = Server::with_acme(&[]);
    let laptop = Laptop::enrol(&server);
    std::fs::create_dir_all(laptop.home.file("my bin")).unwrap();
    std::fs::create_dir_all(laptop.home.file(".claude")).unwrap();
    std::os::unix::fs::symlink(HOOK, laptop.home.file("my bin/toolgate-hook")).unwrap();
    (server, laptop)
}

fn install(laptop: &Laptop, arguments: &[&str]) -> Finished {
    finish(
        laptop
            .toolgate()
            .arg("install")
            .args(arguments)
            .arg("--hook")
            .arg(laptop.home.file("my bin/toolgate-hook")),
        "",
    )
}

#[test]
fn other_settings_are_kept_as_written() {
    let (_server, laptop) = start();
    let real = laptop.home.write("dotfile", SETTINGS);
    std::os::unix::fs::symlink(&real, laptop.home.file(".claude/settings.json")).unwrap();
    let read = || std::fs::read_to_string(&real).unwrap();

    assert!(
        install(&laptop, &["claude", "--dry-run"]).out.contains(r#""onFailure": "block""#)
            && read() == SETTINGS
    );
    install(&laptop, &["claude", "--ask-by-link"]);
    install(&laptop, &["claude"]);
    assert_eq!(
        read().matches("toolgate-hook' claude || exit 2").count(),
        read().matches("toolgate").count()
    );
    assert!(install(&laptop, &["claude"]).out.starts_with("Nothing to change"));
    finish(laptop.toolgate().args(["uninstall", "claude"]), "");
    assert_eq!(read(), SETTINGS);

    for broken in ["{ \"hooks\": [] }", "{ nonsense", "[]"] {
        laptop.home.write("dotfile", broken);
        assert!(
            install(&laptop, &["claude"]).err.contains("is left as it was") && read() == broken,
            "{broken}"
        );
    }
}

#[test]
fn doctor_tries_each_hook_and_names_what_is_wrong() {
    let (server, laptop) = start();
    let failing = || {
        let findings: Vec<Value> =
            serde_json::from_str(&finish(laptop.toolgate().args(["doctor", "--json"]), "").out)
                .unwrap();
        findings
            .iter()
            .filter(|finding| finding["ok"] != true)
            .map(|finding| finding["check"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(failing().len(), 4);
    AGENTS.iter().for_each(|agent| assert_eq!(install(&laptop, &[agent]).code, 0));
    assert_eq!(failing(), ["Codex"], "it has not been trusted");
    std::fs::remove_file(laptop.home.file("my bin/toolgate-hook")).unwrap();
    drop(server);
    assert_eq!(failing(), ["Server", "Claude Code", "Codex", "Gemini CLI", "Copilot CLI"]);
}

#[test]
fn managed_files_pin_the_server_and_its_keys() {
    let (server, laptop) = start();
    let files: Value = install(&laptop, &["gemini", "--managed", "--json"]).out.parse().unwrap();
    let [hooks, pinned, backstop] = [0, 1, 2].map(|at| files[at]["contents"].as_str().unwrap());
    let pinned: Value = pinned.parse().unwrap();
    assert!(hooks.contains("BeforeTool") && backstop.contains("commandPrefix = \"git push\""));
    assert_eq!((pinned["url"].as_str(), pinned.get("token")), (Some(server.url.as_str()), None));
    assert_eq!(pinned["keys"], server.get("/.well-known/jwks.json").json::<Value>().unwrap());
    assert!(!laptop.home.file(".gemini").exists());
}
