//! Each page of the console, with 10,000 projects and a million receipts.

use std::time::Instant;

use anyhow::{Context, Result};
use rand::prelude::*;
use serde_json::{Value, json};
use toolgate_domain::ScopePath;

use crate::client::{Connection, post};
use crate::measure::{in_turns, micros_since};
use crate::organisation::{AGENT_TOKEN, Organisation, PERSONAL_TOKEN};
use crate::rules_service::session_start;
use crate::server::Server;

const PAGES: [&str; 12] = [
    "/activity?",
    "/activity?days=90&",
    "/rules?",
    "/patterns?",
    "/settings?",
    "/mcp?",
    "/receipts?",
    "/receipts?user=nobody&",
    "/audit?",
    "/audit?actor=nobody&",
    "/scopes?search=p9&",
    "/members?",
];

/// Makes 10,000 real decisions, and 99 copies of each receipt over the 90 days before.
async fn fill(server: &Server, projects: &[ScopePath], rng: &mut StdRng) -> Result<()> {
    let mut connection = Connection::open(&server.address).await?;
    for project in projects {
        let session: Value =
            serde_json::from_slice(&connection.send(&session_start(project)).await?)?;
        let route = format!(
            "/v1/sessions/{}/decisions",
            session.get("id").and_then(Value::as_str).context("no id")?
        );
        let call = json!({ "tool": "run_command", "arguments": { "command": format!("tool{} $X", rng.random_range(0..200)) } });
        connection.send(&post(&route, AGENT_TOKEN, call, "verdict")).await?;
    }
    server.multiply_receipts(0.9).await
}

pub async fn run() -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut organisation = Organisation::new(10_000)?;
    organisation.add_tool_rules(10_000, rng)?;
    let (planned, projects) = organisation.finish()?;
    let server = Server::start(&planned).await?;
    fill(&server, &projects, rng).await?;

    println!("\n| Page | Instance | Top group | Subgroup | Project |\n|---|---|---|---|---|");
    let scopes = ["/", "acme", "acme/a1/b1", projects.first().context("no projects")?.as_str()];
    for page in PAGES {
        let times = in_turns(&scopes, async |scope| {
            let (mut connection, started) =
                (Connection::open(&server.address).await?, Instant::now());
            connection.visit(&format!("{page}scope={scope}"), PERSONAL_TOKEN, "Sign out").await?;
            Ok(micros_since(started) / 1000.0)
        })
        .await?;
        println!(
            "| `{}` | {} |",
            page.trim_end_matches(['?', '&']),
            times.map(|time| format!("{time:.1} ms")).join(" | ")
        );
    }
    Ok(())
}
