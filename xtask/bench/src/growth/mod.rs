//! Everything else that users call, at a usual size and at ten times that.

mod commands;
mod forms;
mod requests;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rand::prelude::*;
use serde_json::json;
use toolgate_domain::{Holder, Role, RuleId, ScopePath, Settings, Target, limits};
use toolgate_workload::organisation::{AGENT_TOKEN, Organisation};
use toolgate_workload::patterns;

use crate::client::{Connection, decision, post};
use crate::server::Server;

pub struct Size {
    server: Server,
    project: ScopePath,
    session: String,
}

impl Size {
    /// As many projects, tool rules, patterns and users as `count`, a hundred times the
    /// receipts, and a tenth as many reported MCP tools and projects with a policy file.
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
        let tool = |n| json!({ "name": format!("t{n}"), "description": "x".repeat(300), "inputSchema": { "type": "object" } });
        for tools in (0..count / 10).map(tool).collect::<Vec<_>>().chunks(limits::TOOLS_PER_REPORT)
        {
            let route = format!("/v1/sessions/{session}/mcp-tools");
            connection
                .send(&post(&route, AGENT_TOKEN, json!({ "server": "seen", "tools": tools }), ""))
                .await?;
        }
        let files = server.folder.path().join("projects");
        std::fs::create_dir(&files)?;
        for (n, project) in projects.iter().step_by(10).enumerate() {
            let text = format!(
                "scope = \"{project}\"\nkind = \"project\"\n[[rule]]\ncommand = \"own{n}\"\naccess = \"deny\"\n[[test]]\ncommand = \"own{n}\"\nexpect = \"deny\"\n"
            );
            std::fs::write(files.join(format!("{n}.toml")), text)?;
        }
        server.multiply_receipts().await?;
        Ok(Self { server, project: projects.last().context("no projects")?.clone(), session })
    }
}

pub async fn run() -> Result<()> {
    let sizes = [Size::new(1000).await?, Size::new(10_000).await?];
    requests::pages(&sizes).await?;
    requests::operations(&sizes).await?;
    forms::run(&sizes).await?;
    commands::run(&sizes).await
}
