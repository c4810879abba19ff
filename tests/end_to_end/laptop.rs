//! A developer's machine: a throwaway home with a checkout, logged in to a server.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::server::{Finished, Home, Server, finish, toolgate};

pub const HOOK: &str = env!("CARGO_BIN_EXE_hook-under-test");
pub const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "copilot"];

pub struct Laptop {
    pub home: Home,
    pub personal: String,
}

impl Laptop {
    /// Gives `acme` some rules and its consent to auto mode, and logs its member `dev` in.
    pub fn enrol(server: &Server) -> Self {
        server.must("updateGovernanceSettings", r#"fullPath: "acme", autoMode: true"#);
        server.set_rule(r#"command: ["git status", "cp * *"], access: ALLOW"#);
        server.set_rule(r#"read: "./", access: ALLOW"#);
        server.set_rule(r#"command: "make deploy", access: ASK"#);
        server.set_rule(r#"command: "git push", access: DENY, reason: "Open a merge request.""#);
        server.set_rule(r#"read: ".env*", access: DENY"#);
        server.set_rule(r#"write: "vendor/", access: DENY"#);
        let laptop = Self { home: Home::new(), personal: server.user("dev", "MEMBER", "acme").0 };
        laptop.checkout("app", "git@git.example:acme/team/api.git");
        let login = finish(
            laptop.toolgate().args(["login", "--with-token", "--url", &server.url]),
            &laptop.personal,
        );
        assert_eq!(login.code, 0, "{}", login.err);
        laptop
    }

    pub fn checkout(&self, folder: &str, remote: &str) {
        std::fs::create_dir_all(self.home.file(&format!("{folder}/.git"))).unwrap();
        self.home.write(
            &format!("{folder}/.git/config"),
            &format!("[remote \"origin\"]\n\turl = {remote}\n"),
        );
    }

    pub fn toolgate(&self) -> Command {
        let mut command = toolgate();
        command.env("HOME", self.home.file("")).current_dir(self.home.file("app"));
        command
    }

    pub fn hook_command(&self, agent: &str) -> Command {
        let mut command = Command::new(HOOK);
        command.arg(agent).env_clear().env("HOME", self.home.file(""));
        command
    }

    pub fn payload(&self, agent: &str, tool: &str, input: Value) -> Value {
        let cwd = self.home.file("app");
        match agent {
            "copilot" => {
                json!({ "sessionId": "s", "cwd": cwd, "toolName": tool, "toolArgs": input.to_string() })
            }
            "gemini" => {
                json!({ "session_id": "s", "cwd": cwd, "hook_event_name": "BeforeTool", "tool_name": tool, "tool_input": input })
            }
            _ => json!({
                "session_id": "s", "cwd": cwd, "hook_event_name": "PreToolUse", "permission_mode": "default",
                "tool_name": tool, "tool_input": input,
            }),
        }
    }

    pub fn shell_payload(&self, agent: &str, line: &str) -> Value {
        let tool = [("gemini", "run_shell_command"), ("copilot", "bash")]
            .iter()
            .find(|(name, _)| *name == agent)
            .map_or("Bash", |it| it.1);
        self.payload(agent, tool, json!({ "command": line }))
    }

    pub fn send(&self, agent: &str, payload: &Value) -> Heard {
        heard(agent, finish(&mut self.hook_command(agent), &payload.to_string()))
    }

    pub fn shell(&self, agent: &str, line: &str) -> Heard {
        self.send(agent, &self.shell_payload(agent, line))
    }

    /// The files of one kind in the hook's state.
    pub fn state(&self, kind: &str) -> Vec<std::path::PathBuf> {
        let server = std::fs::read_dir(self.home.file(".local/state/toolgate"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        let files = std::fs::read_dir(server.join(kind)).unwrap().map(|file| file.unwrap().path());
        files.filter(|file| file.extension().is_none()).collect()
    }

    /// Makes the cached policy due for renewal, as half a minute would.
    pub fn let_policy_age(&self) {
        for file in self.state("sessions") {
            let mut lease: Value = std::fs::read_to_string(&file).unwrap().parse().unwrap();
            lease["renew_at"] = json!(chrono::Utc::now());
            std::fs::write(file, lease.to_string()).unwrap();
        }
    }
}

#[derive(Debug)]
pub struct Heard {
    /// `allow`, `ask`, `deny`, `silent`, or `blocked` for status 2.
    pub decision: String,
    pub reason: String,
}

/// Reads the answer only where that agent looks for it.
pub fn heard(agent: &str, Finished { code, out, err }: Finished) -> Heard {
    assert!(code == 0 || (code == 2 && !err.is_empty()), "{code} {err}");
    if code == 2 || out.is_empty() {
        return Heard {
            decision: if code == 2 { "blocked" } else { "silent" }.into(),
            reason: err,
        };
    }
    let reply: Value = out.parse().unwrap();
    let [decision, reason] = match agent {
        "gemini" => ["/decision", "/reason"],
        "copilot" => ["/permissionDecision", "/permissionDecisionReason"],
        _ => [
            "/hookSpecificOutput/permissionDecision",
            "/hookSpecificOutput/permissionDecisionReason",
        ],
    }
    .map(|pointer| {
        reply.pointer(pointer).and_then(Value::as_str).unwrap_or_else(|| panic!("{out}")).into()
    });
    Heard { decision, reason }
}

/// Waits until the server has `count` receipts, and gives them oldest first.
pub fn receipts(server: &Server, count: usize, fields: &str) -> Vec<Value> {
    let started = Instant::now();
    loop {
        let mut page = server
            .query(&format!(r#"receipts(fullPath: "/", first: 1000) {{ nodes {{ {fields} }} }}"#));
        let nodes = page["nodes"].as_array_mut().unwrap();
        if nodes.len() >= count || started.elapsed() > Duration::from_secs(30) {
            return nodes.drain(..).rev().collect();
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
