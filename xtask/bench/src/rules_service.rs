//! Resolution, session start, `aiToolRules` and a rule edit, as the number of rules grows.

use std::cell::Cell;
use std::time::Instant;

use anyhow::Result;
use rand::prelude::*;
use serde_json::json;
use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use toolgate_domain::{Context, Mode, ScopePath, Surface, World, catalogue};
use toolgate_ports::{Clock, SystemClock};

use crate::client::{Post, load, post};
use crate::measure::{each, heading, in_turns, micros_since, row};
use crate::organisation::{AGENT_TOKEN, Organisation, PERSONAL_TOKEN};
use crate::server::{Server, folder_on_disk};

const PROJECTS: usize = 10_000;
const EDITS: usize = 200;

struct Size {
    world: World,
    /// Every project, in a random order.
    projects: Vec<ScopePath>,
    server: Server,
}

impl Size {
    async fn new(rules: usize) -> Result<Self> {
        let rng = &mut StdRng::seed_from_u64(1);
        let mut organisation = Organisation::new(PROJECTS)?;
        organisation.add_tool_rules(rules, rng)?;
        let (planned, mut projects) = organisation.finish()?;
        projects.shuffle(rng);
        Ok(Self { server: Server::start(&planned).await?, world: planned.world, projects })
    }

    async fn time(
        &self,
        connections: usize,
        count: usize,
        post: impl Fn(&ScopePath) -> Post,
    ) -> Result<f64> {
        let posts: Vec<_> = self.projects.sample(&mut rand::rng(), count).map(post).collect();
        load(&self.server.address, connections, &posts).await
    }
}

pub fn session_start(project: &ScopePath) -> Post {
    post(
        "/v1/sessions",
        AGENT_TOKEN,
        json!({ "scope": project, "mode": "auto" }),
        r#""status":"resolved""#,
    )
}

fn tool_rules(project: &ScopePath) -> Post {
    let fields = "id name actionType category source webAccess localAccess backgroundAccess";
    let query = format!(
        r#"{{ aiToolRules(fullPath: "acme", projectPath: "{project}") {{ nodes {{ {fields} }} }} }}"#
    );
    post("/graphql", PERSONAL_TOKEN, json!({ "query": query }), "run_command")
}

pub async fn run() -> Result<()> {
    let sizes = [Size::new(100).await?, Size::new(100_000).await?];
    let context = Context::new(Surface::Local, Mode::Auto, SystemClock.now());
    heading("100 rules", "100,000 rules");

    let one_tool = async |size: &Size| {
        let policies: Vec<_> =
            size.projects.iter().take(100).map(|p| size.world.policy(p, None)).collect();
        let calls = policies
            .iter()
            .flat_map(|policy| catalogue::built_in().iter().map(move |tool| (policy, tool.name)));
        Ok(each(&calls.collect::<Vec<_>>(), |(policy, tool)| {
            policy.resolve(tool, &context).verdict
        }))
    };
    row("One tool's verdict, in process", in_turns(&sizes, one_tool).await?);
    let all_tools = async |size: &Size| {
        Ok(each(&size.projects, |p| size.world.policy(p, None).lists(&context).1))
    };
    row("Every tool of a project, in process", in_turns(&sizes, all_tools).await?);
    row(
        "Session start, 1 connection",
        in_turns(&sizes, async |size| size.time(1, 500, session_start).await).await?,
    );
    row(
        "Session start, 64 connections",
        in_turns(&sizes, async |size| size.time(64, 5000, session_start).await).await?,
    );
    row(
        "`aiToolRules`, whole catalogue",
        in_turns(&sizes, async |size| size.time(1, 200, tool_rules).await).await?,
    );

    heading("Bare SQLite commit", "Over GraphQL");
    let [_, large] = &sizes;
    let edits = Cell::new(0);
    let edit = |project: &ScopePath| {
        // A new tool each time, so that every edit writes.
        let tool = format!("mcp__bench__t{}", edits.replace(edits.get() + 1));
        let input = format!(
            r#"fullPath: "acme", projectPath: "{project}", toolId: "{tool}", localAccess: DENY"#
        );
        let query = format!("mutation {{ updateAiToolRule(input: {{ {input} }}) {{ errors }} }}");
        post("/graphql", PERSONAL_TOKEN, json!({ "query": query }), r#""errors":[]"#)
    };
    let commit = async |bare: &bool| {
        if *bare { bare_commit().await } else { large.time(1, EDITS, edit).await }
    };
    row("One rule edit among 100,000", in_turns(&[true, false], commit).await?);
    Ok(())
}

/// One synced insert into an empty table, with the store's own settings.
async fn bare_commit() -> Result<f64> {
    let folder = folder_on_disk()?;
    let options = SqliteConnectOptions::new()
        .filename(folder.path().join("bare.db"))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    let mut connection = options.connect().await?;
    sqlx::query("CREATE TABLE rows (n INTEGER)").execute(&mut connection).await?;
    let started = Instant::now();
    for _ in 0..EDITS {
        sqlx::query("INSERT INTO rows VALUES (1)").execute(&mut connection).await?;
    }
    Ok(micros_since(started) / EDITS as f64)
}
