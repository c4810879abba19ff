//! Ten minutes at full load with 100,000 rules: memory, and whether sealing keeps up.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use rand::prelude::*;
use serde_json::json;
use toolgate_workload::organisation::Organisation;
use toolgate_workload::patterns::{self, compound_line, simple_line};

use crate::client::{Connection, decision, get, graphql, load, session_start};
use crate::server::Server;

const RULES: usize = 100_000;

pub async fn run() -> Result<()> {
    soak(10_000, 10).await?;
    soak(RULES, 1).await
}

/// The rules that are not patterns are on tools, over 10,000 projects.
async fn soak(pattern_count: usize, minutes: usize) -> Result<()> {
    let (mut organisation, rng) = (Organisation::new(10_000)?, &mut StdRng::seed_from_u64(1));
    let project = patterns::add(&mut organisation, pattern_count)?;
    organisation.add_tool_rules(RULES - pattern_count, rng)?;
    let (planned, projects) = organisation.finish()?;
    let (server, mut requests) = (Server::start(&planned).await?, Vec::new());
    let mut starts = projects.iter().cycle().map(session_start);
    for _ in 0..64 {
        let session = Connection::open(&server.address).await?.session(&project).await?;
        let decide = |call| Some(decision(&session, json!(call), r#""receipt":""#));
        requests.extend((0..1000).filter_map(|n| match rng.random_range(0..20) {
            0..2 => decide(compound_line(pattern_count, rng)),
            _ if n % 6 == 0 => starts.next(),
            _ => decide(simple_line(pattern_count, rng)),
        }));
    }
    println!("\n{RULES} rules, of which {pattern_count} are patterns:");
    println!(
        "\n| Minute | Requests a second | Memory | Peak | Longest wait for a seal |\n|---|---|---|---|---|"
    );
    let mut edits = 0;
    for minute in 1..=minutes {
        let (started, mut sent, mut lag) = (Instant::now(), 0, 0);
        while started.elapsed() < Duration::from_secs(60) {
            load(&server.address, 64, &requests).await?;
            sent += requests.len();
            edits += 1;
            let mut connection = Connection::open(&server.address).await?;
            let metrics = connection.send(&get("/metrics", "")).await?;
            let sealed_at = metrics
                .lines()
                .find_map(|line| line.strip_prefix("toolgate_audit_sealed_timestamp_seconds "));
            lag = lag.max(
                SystemTime::UNIX_EPOCH
                    .elapsed()?
                    .as_secs()
                    .saturating_sub(sealed_at.context("no metric")?.parse()?),
            );
            let rule =
                format!(r#"fullPath: "acme", rule: {{ command: "soak {edits}", access: DENY }}"#);
            connection
                .send(&graphql(
                    &format!("mutation {{ setRule(input: {{ {rule} }}) {{ errors }} }}"),
                    r#""errors":[]"#,
                ))
                .await?;
        }
        let [now, peak] = ["VmRSS", "VmHWM"].map(|field| server.process.memory(field));
        println!(
            "| {minute} | {:.0} | {now} | {peak} | {lag} s |",
            sent as f64 / started.elapsed().as_secs_f64()
        );
    }
    Ok(())
}
