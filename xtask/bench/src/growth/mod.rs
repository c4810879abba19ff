//! Everything else that users call, at a usual size and at ten times that.

mod commands;
mod requests;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rand::prelude::*;
use serde_json::json;
use toolgate_domain::{Holder, Role, RuleId, ScopePath, Settings, Target};
use toolgate_workload::organisation::Organisation;
use toolgate_workload::patterns;

use crate::client::{Connection, decision};
use crate::server::Server;

pub struct Size {
    server: Server,
    project: ScopePath,
    session: String,
}

impl Size {
    /// As many projects, tool rules, patterns and users as `count`, and a hundred times the receipts.
    async fn new(count: usize) -> Result<Self> {
        let (rng, acme): (_, ScopePath) = (&mut StdRng::seed_from_u64(1), "acme".parse()?);
        let mut organisation = Organisation::new(count)?;
        organisation.add_tool_rules(count, rng)?;
        let plan = &mut organisation.plan;
        plan.set_settings(&acme, Settings { record_arguments: Some(true), ..Settings::default() })?;
        // It would settle every call before any pattern is tried.
        let on_shell = RuleId::standing(&Target::Tool("run_command".parse()?));
        let _ = plan.delete_rule(&Holder::Scope(acme.clone()), on_shell);
        for n in 0..count {
            for rule in patterns::draft(n).build().map_err(|faults| anyhow!("{faults:?}"))? {
                plan.put_rule(&Holder::Scope(acme.clone()), Arc::new(rule))?;
            }
            let user = plan.create_user(&format!("user{n}"), false)?;
            plan.set_member(&acme, user.as_str(), Some(Role::Member))?;
        }
        let (planned, projects) = organisation.finish()?;
        let server = Server::start(&planned).await?;
        let (mut connection, mut session) =
            (Connection::open(&server.address).await?, String::new());
        for project in &projects {
            session = connection.session(project).await?;
            connection
                .send(&decision(&session, json!(patterns::simple_line(200, rng)), "verdict"))
                .await?;
        }
        server.multiply_receipts().await?;
        Ok(Self { server, project: projects.last().context("no projects")?.clone(), session })
    }
}

pub async fn run() -> Result<()> {
    let sizes = [Size::new(1000).await?, Size::new(10_000).await?];
    requests::pages(&sizes).await?;
    requests::operations(&sizes).await?;
    commands::run(&sizes).await
}
