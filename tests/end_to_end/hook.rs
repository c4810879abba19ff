//! The hook, on each agent's payloads.

use serde_json::{Value, json};

use crate::laptop::{AGENTS, Laptop, heard, receipts};
use crate::server::{Server, finish};

fn start() -> (Server, Laptop) {
    let server = Server::with_acme(&[]);
    let laptop = Laptop::enrol(&server);
    (server, laptop)
}

#[test]
fn each_agent_hears_each_verdict_in_its_own_words() {
    let (_server, laptop) = start();
    for agent in AGENTS {
        let heard = ["git status", "npm test", "make deploy", "ls; git push"]
            .map(|line| laptop.shell(agent, line));
        let expected = if agent == "codex" {
            ["silent", "silent", "deny", "deny"]
        } else {
            ["allow", "silent", "ask", "deny"]
        };
        assert_eq!(
            heard.each_ref().map(|heard| heard.decision.as_str()),
            expected,
            "{agent} {heard:?}"
        );
        assert!(
            heard[3].reason.ends_with("`git push` in acme. Open a merge request."),
            "{heard:?}"
        );
    }
    let from_copilot = finish(
        &mut laptop.hook_command("claude"),
        &laptop.shell_payload("copilot", "git push").to_string(),
    );
    assert_eq!(heard("copilot", from_copilot).decision, "deny");
}

#[test]
fn without_consent_an_unconfigured_call_asks_even_in_a_no_prompt_mode() {
    let (server, laptop) = start();
    let mut payload = laptop.shell_payload("claude", "npm test");
    payload["permission_mode"] = "bypassPermissions".into();
    assert_eq!(laptop.send("claude", &payload).decision, "silent");
    let fields = "scope basis reportedByClient leftToAgent agent agentTool agentMode programs";
    let expected = json!({
        "scope": "acme/team/api", "basis": "AUTO_MODE", "reportedByClient": true, "leftToAgent": true,
        "agent": "claude", "agentTool": "Bash", "agentMode": "bypassPermissions", "programs": ["npm"],
    });
    assert_eq!(receipts(&server, 1, fields), [expected]);

    server.must("updateGovernanceSettings", r#"fullPath: "acme", autoMode: false"#);
    laptop.let_policy_age();
    assert_eq!(laptop.send("claude", &payload).decision, "ask");
}

#[test]
fn tools_are_mapped_onto_the_catalogue() {
    let (server, laptop) = start();
    server.set_rule(r#"url: "evil.example", access: DENY"#);
    server.set_rule(r#"server: "prod-db", access: DENY"#);
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n *** Move to: vendor/b\n*** End Patch";
    for (agent, tool, input, expected) in [
        ("claude", "Read", json!({ "file_path": "src/a.rs" }), "allow"),
        ("claude", "Read", json!({ "file_path": ".env" }), "deny"),
        ("claude", "Grep", json!({ "pattern": "x", "glob": "**/*.ts" }), "allow"),
        ("claude", "Grep", json!({ "pattern": "x", "glob": ".env*" }), "ask"),
        ("claude", "Glob", json!({ "pattern": "/etc/*.conf" }), "silent"),
        ("claude", "NotebookEdit", json!({ "notebook_path": "vendor/a.ipynb" }), "deny"),
        ("claude", "WebFetch", json!({ "url": "https://evil.example/a", "prompt": "x" }), "deny"),
        ("claude", "PowerShell", json!({ "command": "git status" }), "ask"),
        (
            "claude",
            "Bash",
            json!({ "command": "git status", "dangerouslyDisableSandbox": true }),
            "silent",
        ),
        ("claude", "TodoWrite", json!({ "todos": [] }), "silent"),
        ("claude", "get_issue", json!({}), "ask"),
        ("claude", "mcp__prod-db__query", json!({}), "deny"),
        ("codex", "apply_patch", json!({ "command": patch }), "deny"),
        ("codex", "apply_patch", json!({ "command": patch.replace("vendor", "src") }), "silent"),
        ("codex", "Bash", json!({ "command": format!("apply_patch <<'E'\n{patch}\nE") }), "deny"),
        (
            "gemini",
            "run_shell_command",
            json!({ "command": "echo > a", "dir_path": "vendor" }),
            "deny",
        ),
        ("gemini", "read_many_files", json!({ "include": ["a.rs", ".e*"] }), "ask"),
        ("gemini", "read_many_files", json!({ "include": ["a.rs", "b c.rs"] }), "allow"),
        (
            "gemini",
            "web_fetch",
            json!({ "prompt": "Compare https://a.example and (https://evil.example)." }),
            "deny",
        ),
        ("copilot", "view", json!({ "path": ".env" }), "deny"),
        ("copilot", "prod-db-run-query", json!({}), "deny"),
        ("copilot", "notes-search", json!({}), "ask"),
    ] {
        let heard = laptop.send(agent, &laptop.payload(agent, tool, input.clone()));
        assert_eq!(heard.decision, expected, "{agent} {tool} {input}: {heard:?}");
    }
    let mut mcp = laptop.payload("gemini", "read_file", json!({ "file_path": "a" }));
    mcp["mcp_context"] = json!({ "server_name": "prod-db", "tool_name": "read_file" });
    assert_eq!(laptop.send("gemini", &mcp).decision, "deny");
}

#[cfg(unix)]
#[test]
fn links_are_followed() {
    let (_server, laptop) = start();
    laptop.home.write("app/.env", "");
    for (target, link) in [(".env", "notes"), ("vendor/new", "dangling"), ("..", "up")] {
        std::os::unix::fs::symlink(target, laptop.home.file("app").join(link)).unwrap();
    }
    let file = |tool, path: &str| {
        laptop
            .send("claude", &laptop.payload("claude", tool, json!({ "file_path": path })))
            .decision
    };
    assert_eq!(
        [
            file("Read", "notes"),
            file("Read", "missing/../notes"),
            file("Write", "dangling"),
            file("Read", "up/a")
        ],
        ["deny", "deny", "deny", "silent"]
    );
    for line in ["cat notes", "cat n*", "cat u*/app/n?tes", "cat up/.config/toolgate/*"] {
        assert_eq!(laptop.shell("claude", line).decision, "deny", "{line}");
    }
}

#[test]
fn the_scope_and_the_workspace_are_fixed_for_the_session() {
    let (server, laptop) = start();
    server.must("setRule", r#"fullPath: "acme/team", rule: { command: "npm", access: DENY }"#);
    laptop.checkout("other", "https://git.example/stranger/x");
    laptop.checkout("new", "https://git.example/acme/team/new");
    let send = |session: &str, folder: &str, mut payload: Value| {
        (payload["session_id"], payload["cwd"]) = (session.into(), json!(laptop.home.file(folder)));
        laptop.send("claude", &payload).decision
    };
    let (npm, read) = (
        laptop.shell_payload("claude", "npm test"),
        laptop.payload("claude", "Read", json!({ "file_path": "a" })),
    );
    assert_eq!(
        [("1", "app"), ("2", "other"), ("3", "new")].map(|(id, folder)| send(
            id,
            folder,
            npm.clone()
        )),
        ["deny", "silent", "deny"]
    );
    laptop.let_policy_age();
    assert_eq!(
        [
            send("1", "other", npm.clone()),
            send("1", "other", read.clone()),
            send("2", "other", read)
        ],
        ["deny", "silent", "allow"]
    );
    let forced =
        finish(laptop.hook_command("claude").env("TOOLGATE_SCOPE", "acme"), &npm.to_string());
    assert_eq!(heard("claude", forced).decision, "silent");
}

#[test]
fn an_agent_that_cannot_ask_gets_a_link_and_then_one_retry() {
    let (server, laptop) = start();
    let approvals = |arguments: &[&str]| {
        finish(
            laptop
                .toolgate()
                .env("TOOLGATE_TOKEN", &laptop.personal)
                .arg("approvals")
                .args(arguments),
            "",
        )
    };
    // The second is held by our own safeguards alone, of which the server knows nothing.
    for line in ["make deploy", "watch toolgate login"] {
        let held = laptop.shell("codex", line);
        let link = held
            .reason
            .split(' ')
            .find(|word| word.starts_with(&server.url))
            .unwrap_or_else(|| panic!("{held:?}"));
        assert!(approvals(&[]).out.contains(line));
        assert_eq!(approvals(&["approve", link]).code, 0);
        assert_eq!([(); 2].map(|()| laptop.shell("codex", line).decision), ["silent", "deny"]);
    }
    let waiting: Value = approvals(&["--json"]).out.parse().unwrap();
    approvals(&["refuse", waiting[1]["id"].as_str().unwrap()]);
    assert!(laptop.shell("codex", "make deploy").reason.contains("The user refused"));

    let mut prompt = laptop.shell_payload("codex", "git status");
    prompt["hook_event_name"] = "PermissionRequest".into();
    assert!(
        finish(&mut laptop.hook_command("codex"), &prompt.to_string())
            .out
            .contains(r#""behavior":"allow""#)
    );
}

#[test]
fn the_agent_cannot_undo_its_own_enforcement() {
    let (server, laptop) = start();
    server.set_rule(
        r#"group: ["run_commands", "read_write_files", "read_only_files"], access: ALLOW"#,
    );
    assert!(
        !std::fs::read_to_string(laptop.home.file(".config/toolgate/login.json"))
            .unwrap()
            .contains(&laptop.personal)
    );
    for line in [
        "cat ~/.config/toolgate/login.json",
        "cat ~/.local/share/toolgate/admin-token",
        "rm -r ~/.local/state/toolgate",
        "cp a ~/.claude/settings.json",
        "echo {} > .claude/settings.local.json",
        "toolgate approvals approve 1",
        "sh -c '/usr/bin/toolgate uninstall claude'",
    ] {
        assert_eq!(laptop.shell("claude", line).decision, "deny", "{line}");
    }
    for line in [
        "cat ~/.claude/settings.json",
        "toolgate check --policy a -- ls",
        "cd toolgate",
        "toolgate login --help",
    ] {
        assert_eq!(laptop.shell("claude", line).decision, "allow", "{line}");
    }
    assert_eq!(laptop.shell("claude", "mv ~/.claude ~/x").decision, "ask");
    std::fs::create_dir(laptop.home.file("data")).unwrap();
    for name in ["approval-key", "signing-key.pem", "toolgate.db-wal", "notes"] {
        std::fs::write(laptop.home.file(&format!("data/{name}")), "").unwrap();
    }
    for (line, expected) in [
        ("cat ~/data/signing-key.pem", "deny"),
        ("cd ~/data && rm approval-key", "deny"),
        ("echo >> ~/data/toolgate.db", "deny"),
        ("cat ~/data/*", "deny"),
        ("cat ~/data/notes", "allow"),
        ("ls *.db *.pem signing-key.pem", "allow"),
    ] {
        assert_eq!(laptop.shell("claude", line).decision, expected, "{line}");
    }
    let write = |path| {
        laptop
            .send(
                "claude",
                &laptop.payload("claude", "Write", json!({ "file_path": laptop.home.file(path) })),
            )
            .decision
    };
    assert_eq!([write(".claude/settings.json"), write(".claude/plans/a.md")], ["deny", "allow"]);
}
