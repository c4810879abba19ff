//! Decisions on calls, as the number of patterns grows.

use anyhow::{Context as _, Result};
use rand::prelude::*;
use serde_json::{Value, json};
use toolgate_domain::{Approvals, Call, Context, Mode, Policy, Surface};
use toolgate_ports::{Clock, SystemClock};

use crate::client::{Connection, load, post};
use crate::measure::{each, heading, in_turns, row};
use crate::organisation::AGENT_TOKEN;
use crate::rules_service::session_start;
use crate::server::Server;
use crate::workload::{self, compound_line, placed, simple_line, split_command};

pub struct Size {
    pub policy: Policy,
    pub server: Server,
    pub route: String,
}

impl Size {
    pub async fn new(patterns: usize) -> Result<Self> {
        let (planned, project) = workload::organisation(patterns)?;
        let server = Server::start(&planned).await?;
        let session =
            Connection::open(&server.address).await?.send(&session_start(&project)).await?;
        let session: Value = serde_json::from_slice(&session)?;
        let route = format!(
            "/v1/sessions/{}/decisions",
            session.get("id").and_then(Value::as_str).context("no session")?
        );
        Ok(Self { policy: planned.world.policy(&project, None), server, route })
    }

    pub fn in_process(&self, calls: &[Call]) -> f64 {
        let (context, approvals) =
            (Context::new(Surface::Local, Mode::Auto, SystemClock.now()), Approvals::default());
        each(calls, |call| self.policy.judge(&call.split(), &context, &approvals).ruling.verdict)
    }

    async fn over_http(&self, connections: usize, calls: &[Call]) -> Result<f64> {
        let posts: Vec<_> = calls
            .iter()
            .map(|call| post(&self.route, AGENT_TOKEN, json!(call), r#""receipt":""#))
            .collect();
        load(&self.server.address, connections, &posts).await
    }
}

pub async fn run() -> Result<()> {
    let sizes = [Size::new(100).await?, Size::new(100_000).await?];
    let rng = &mut StdRng::seed_from_u64(1);
    let mut calls = |make: fn(usize, &mut StdRng) -> Call, count| {
        (0..count).map(|_| make(100, rng)).collect::<Vec<_>>()
    };
    let line = |text: String| vec![placed(Call::shell(&text))];

    heading("100 patterns", "100,000 patterns");
    for (work, calls) in [
        ("A split command, in process", calls(split_command, 20_000)),
        ("A one-command line, in process", calls(simple_line, 20_000)),
        ("A line of five parts, in process", calls(compound_line, 5000)),
        ("Nesting 5,000 deep", line(format!("{}git{}", "\"$(".repeat(5000), ")\"".repeat(5000)))),
        ("A line of 1 MiB", line("git task0; ".repeat((1 << 20) / 11 + 1))),
        ("The most commands that are read: 16,000", line("git task0; ".repeat(16_000))),
    ] {
        row(work, in_turns(&sizes, async |size| Ok(size.in_process(&calls))).await?);
    }
    for (work, connections, count) in
        [("Over HTTP, 1 connection", 1, 500), ("Over HTTP, 64 connections", 64, 20_000)]
    {
        let calls = calls(simple_line, count);
        row(work, in_turns(&sizes, async |size| size.over_http(connections, &calls).await).await?);
    }
    Ok(())
}
