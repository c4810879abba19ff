//! Decisions and session starts over HTTP, beside OPA.

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use serde_json::json;
use toolgate_domain::{Approvals, Call};
use toolgate_workload::encoding::{self, CommandTables, Words};
use toolgate_workload::measure::{median, rounds};
use toolgate_workload::organisation::Organisation;
use toolgate_workload::patterns::{self, placed};

use crate::client::{Connection, Load, Request, decision, load, post, session_start};
use crate::opa::{Opa, signing_key};
use crate::server::{Running, Server, executable};

const CONNECTIONS: usize = 64;
const PATTERNS: usize = 10_000;

/// Each side is an address and its requests; ours is first.
async fn compare(work: &str, sides: [(&str, &[Request]); 2]) -> Result<()> {
    let round = async |(address, requests): &(&str, &[Request])| {
        let mut measured = load(address, CONNECTIONS, requests).await?;
        // The sealing that a round leaves behind is our work, and is not done in OPA's time.
        measured.micros += crate::server::seal(address).await? / requests.len() as f64;
        Ok(measured)
    };
    let [ours, theirs] = rounds(&sides, round).await?;
    // Nor is counting free. It is done once here, and spread over all our requests.
    let [(address, requests), _] = sides;
    let counting = crate::server::count(address).await? / (requests.len() * ours.len()) as f64;
    let medians = |(loads, later): (Vec<Load>, f64)| {
        (
            1e6 / (median(loads.iter().map(|it| it.micros).collect()) + later),
            median(loads.iter().map(|it| it.p99_micros / 1e3).collect()),
        )
    };
    let [(ours, our_p99), (theirs, their_p99)] = [(ours, counting), (theirs, 0.0)].map(medians);
    println!(
        "| {work} | {ours:.0} | {theirs:.0} | {:.2} | {our_p99:.1} ms | {their_p99:.1} ms |",
        ours / theirs
    );
    Ok(())
}

async fn decisions(rng: &mut StdRng) -> Result<()> {
    let (planned, project) = patterns::organisation(PATTERNS)?;
    let (policy, context) = (planned.world.policy(&project, None), encoding::context());
    let opa = Opa::start(encoding::COMMAND_REGO, &CommandTables::of(&policy).data()).await?;
    let (mut calls, mut theirs) = (Vec::new(), Vec::new());
    for words in (0..CONNECTIONS * 600).map(|_| patterns::words(PATTERNS, rng)) {
        let call = placed(Call::shell(&words.join(" ")));
        let verdict = policy.judge(&call.split(), &context, &Approvals::default()).ruling.verdict;
        theirs.push(post(
            "/v1/data/bench/verdict",
            "",
            json!({ "input": Words::of(&words).input() }),
            &format!(r#""result":"{verdict}""#),
        ));
        calls.push((json!(call), format!(r#""verdict":"{verdict}""#)));
    }
    for (store, is_postgres) in [("SQLite", false), ("PostgreSQL", true)] {
        let server = if is_postgres {
            Server::on_postgres(&planned).await?
        } else {
            Server::start(&planned).await?
        };
        let (mut connection, mut ours) = (Connection::open(&server.address).await?, Vec::new());
        for share in calls.chunks(calls.len() / CONNECTIONS) {
            let session = connection.session(&project).await?;
            ours.extend(
                share.iter().map(|(call, expect)| decision(&session, call.clone(), expect)),
            );
        }
        compare(
            &format!("Decisions on {store}"),
            [(&server.address, &ours), (&opa.address, &theirs)],
        )
        .await?;
        server.stop().await?;
    }
    let mut command = std::process::Command::new(executable("toolgate-constants")?);
    let (_echo, address) = Running::listening(command.stdin(std::process::Stdio::null()))?;
    let echoed: Vec<_> =
        calls.into_iter().map(|(call, _)| post("/", "", call, "run_command")).collect();
    compare(
        "For scale, axum only echoing the call",
        [(&address, &echoed), (&opa.address, &theirs)],
    )
    .await?;
    Ok(())
}

async fn sessions(rng: &mut StdRng) -> Result<()> {
    let mut organisation = Organisation::new(1000)?;
    organisation.add_tool_rules(10_000, rng)?;
    let (planned, projects) = organisation.finish()?;
    let opa =
        Opa::start(encoding::SESSION_REGO, &encoding::session_data(&planned.world, signing_key()?))
            .await?;
    let server = Server::start(&planned).await?;
    let (mut to_us, mut to_them) =
        (Connection::open(&server.address).await?, Connection::open(&opa.address).await?);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for project in &projects {
        let asked = post(
            "/v1/data/bench/session",
            "",
            json!({ "input": { "chain": encoding::chain(project) } }),
            r#""token":"ey"#,
        );
        let (our_reply, their_reply) =
            (to_us.json(&session_start(project)).await?, to_them.json(&asked).await?);
        ensure!(
            our_reply.get("policy").context("no policy")?
                == their_reply.pointer("/result/policy").context("no policy")?,
            "the lists differ in {project}"
        );
        ours.push(session_start(project));
        theirs.push(asked);
    }
    let [ours, theirs] = [ours, theirs]
        .map(|once| once.iter().cycle().take(CONNECTIONS * 100).cloned().collect::<Vec<_>>());
    compare("Session starts", [(&server.address, &ours), (&opa.address, &theirs)]).await
}

pub async fn run() -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(1);
    println!(
        "\n| A second, over HTTP | Toolgate | OPA | Times OPA | Our p99 | OPA's p99 |\n|---|---|---|---|---|---|"
    );
    decisions(rng).await?;
    sessions(rng).await
}
