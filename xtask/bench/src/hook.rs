//! The whole hook process, against a process that does nothing.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::server::{Server, executable, folder_on_disk};
use toolgate_workload::measure::{heading, in_turns, micros_since, row};
use toolgate_workload::organisation::AGENT_TOKEN;
use toolgate_workload::patterns;

const RUNS: usize = 100;

/// One of our programs, on a machine whose home is `home` and that uses `server`.
pub fn client(program: &Path, home: &Path, server: &Server, scope: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("TOOLGATE_URL", format!("http://{}", server.address));
    command.env("TOOLGATE_TOKEN", AGENT_TOKEN).env("TOOLGATE_SCOPE", scope).current_dir(home);
    command
}

pub async fn run() -> Result<()> {
    heading("A process that does nothing", "The hook");
    for count in [1000, 10_000] {
        let (planned, project) = patterns::organisation(count)?;
        let (server, home) = (Server::start(&planned).await?, folder_on_disk()?);
        let (cwd, payload) = (home.path().join("app"), home.path().join("payload"));
        for (work, tool, input, expected) in [
            (
                "an allowed command",
                "Bash",
                json!({ "command": "git task0 -v src/main.rs" }),
                "\"allow\"",
            ),
            (
                "a denied line of five parts",
                "Bash",
                json!({ "command": "cd web && npm task2 | tail -n 9; docker task8 secret8/a > out" }),
                "\"deny\"",
            ),
            ("a file read", "Read", json!({ "file_path": "src/main.rs" }), ""),
        ] {
            std::fs::write(
                &payload,
                json!({ "session_id": "s", "cwd": cwd, "tool_name": tool, "tool_input": input })
                    .to_string(),
            )?;
            let sides =
                [(executable("toolgate-idle")?, ""), (executable("toolgate-hook")?, expected)];
            let time = async |(program, expected): &(std::path::PathBuf, &str)| {
                let started = Instant::now();
                for _ in 0..RUNS {
                    let mut command = client(program, home.path(), &server, project.as_str());
                    let output = command
                        .arg("claude")
                        .stdin(File::open(&payload)?)
                        .stderr(Stdio::inherit())
                        .output()?;
                    ensure!(
                        output.status.success()
                            && str::from_utf8(&output.stdout)?.contains(expected),
                        "{output:?}"
                    );
                }
                Ok(micros_since(started) / RUNS as f64)
            };
            row(&format!("{count} rules: {work}"), in_turns(&sides, time).await?);
        }
    }
    Ok(())
}
