//! `toolgate plan` and `toolgate replay`, as whole commands.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use serde_json::{Value, json};
use toolgate_domain::Settings;

use crate::client::{Connection, post};
use crate::measure::median;
use crate::organisation::{AGENT_TOKEN, Organisation, PERSONAL_TOKEN};
use crate::rules_service::session_start;
use crate::server::{Server, executable};

const PATTERNS: usize = 10_000;
const CALLS: f64 = 500_000.0;

fn policy(shift: usize) -> String {
    let rule = |n: usize| {
        let access = ["allow", "allow", "ask", "deny"]
            .get(if n.is_multiple_of(100) { (n / 100 + shift) % 4 } else { n % 4 })
            .unwrap_or(&"");
        format!("[[rule]]\ncommand = \"tool{} job{n} ...\"\naccess = \"{access}\"\n", n % 500)
    };
    format!(
        "scope = \"acme\"\n[settings]\nrecord_arguments = true\n{}",
        (0..PATTERNS).map(rule).collect::<String>()
    )
}

/// The median seconds of some runs.
fn time(server: &Server, runs: usize, arguments: &[&str], expect: &str) -> Result<f64> {
    let run = |_| {
        let (mut command, started) = (Command::new(executable("toolgate")?), Instant::now());
        command
            .env_clear()
            .env("TOOLGATE_URL", format!("http://{}", server.address))
            .env("TOOLGATE_TOKEN", PERSONAL_TOKEN);
        let output = command
            .env("HOME", server.folder.path())
            .current_dir(&server.folder)
            .args(arguments)
            .output()?;
        ensure!(
            String::from_utf8_lossy(&output.stdout).contains(expect),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(started.elapsed().as_secs_f64())
    };
    Ok(median((0..runs).map(run).collect::<Result<_>>()?))
}

pub async fn run() -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut organisation = Organisation::new(1000)?;
    organisation.plan.set_settings(&"acme".parse()?, Settings::default())?;
    let (planned, projects) = organisation.finish()?;
    let server = Server::start(&planned).await?;
    for shift in [0, 1] {
        std::fs::write(server.folder.path().join(format!("{shift}.toml")), policy(shift))?;
    }
    println!("\n| Command | Time |\n|---|---|");
    println!(
        "| `plan`, 10,000 new rules | {:.2} s |",
        time(&server, 5, &["plan", "0.toml"], "Changes: 10001")?
    );
    println!(
        "| `apply` of that plan, run once | {:.2} s |",
        time(&server, 1, &["apply", "--yes", "0.toml"], "Applied")?
    );
    println!(
        "| `plan`, 75 of 10,000 changed | {:.2} s |",
        time(&server, 5, &["plan", "1.toml"], "Changes: 75")?
    );

    let mut connection = Connection::open(&server.address).await?;
    for project in projects.iter().take(100) {
        let session: Value =
            serde_json::from_slice(&connection.send(&session_start(project)).await?)?;
        let route = format!(
            "/v1/sessions/{}/decisions",
            session.get("id").and_then(Value::as_str).context("no id")?
        );
        for n in (0..50).map(|_| rng.random_range(0..PATTERNS)) {
            let call = json!({ "tool": "run_command", "arguments": { "command": format!("tool{} job{n} src/{n}.rs", n % 500) }, "cwd": "/srv/app" });
            connection.send(&post(&route, AGENT_TOKEN, call, "verdict")).await?;
        }
    }
    server.multiply_receipts(0.05).await?;
    let seconds = time(&server, 3, &["replay", "1.toml"], "Judged: 500000")?;
    println!("| `replay`, 500,000 calls | {seconds:.2} s: {:.0} a second |", CALLS / seconds);
    Ok(())
}
