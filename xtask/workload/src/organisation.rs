//! A generated organisation: projects five groups deep, with seeded rules.

use std::sync::Arc;

use anyhow::{Context, Result};
use rand::prelude::*;
use toolgate_domain::{
    Access, Accesses, Actor, AgentGrant, Digest, Holder, Plan, Planned, Rule, ScopeKind, ScopePath,
    Settings, Surface, Target, TokenRequest, World, catalogue,
};
use toolgate_ports::{Clock, SystemClock};
use uuid::Uuid;

pub const PERSONAL_TOKEN: &str = "tgp_bench";
pub const AGENT_TOKEN: &str = "tga_bench";

pub struct Organisation {
    pub plan: Plan,
    pub projects: Vec<ScopePath>,
}

impl Organisation {
    /// `acme`, which consents to auto mode, and an admin with both kinds of token.
    pub fn new(projects: usize) -> Result<Self> {
        let mut plan = Plan::new(&World::default(), Actor::Operator, SystemClock.now());
        let username = plan.create_user("admin", true)?;
        let local = AgentGrant { surface: Surface::Local, scope: None };
        for (secret, agent) in [(PERSONAL_TOKEN, None), (AGENT_TOKEN, Some(local))] {
            let request = TokenRequest {
                username: username.clone(),
                name: secret.into(),
                agent,
                expires_at: None,
            };
            plan.create_token(&request, Uuid::now_v7(), Digest::of(secret))?;
        }
        let path = |n: usize| {
            format!("acme/a{}/b{}/c{}/d{}/p{n}", n % 5, n / 5 % 5, n / 25 % 4, n / 100 % 2).parse()
        };
        let projects: Vec<ScopePath> = (0..projects).map(path).collect::<Result<_, _>>()?;
        for project in &projects {
            for step in project.lineage() {
                if plan.world().scope(step).is_none() {
                    let kind = if step == project.as_str() {
                        ScopeKind::Project
                    } else {
                        ScopeKind::Group
                    };
                    plan.create_scope(&step.parse()?, kind)?;
                }
            }
        }
        plan.set_settings(
            &"acme".parse()?,
            Settings { auto_mode: Some(true), ..Settings::default() },
        )?;
        Ok(Self { plan, projects })
    }

    /// Adds exactly `count` tool rules: a fiftieth on groups, the rest on projects.
    pub fn add_tool_rules(&mut self, count: usize, rng: &mut StdRng) -> Result<()> {
        let mut added = 0;
        while added < count {
            let project = self.projects.choose(rng).context("no projects")?;
            let depth = if added < count / 50 { rng.random_range(1..6) } else { 6 };
            let holder =
                Holder::Scope(project.lineage().nth(depth).context("too shallow")?.parse()?);
            let tool = catalogue::built_in().choose(rng).context("no tools")?;
            let access = *[Access::Allow, Access::Allow, Access::Ask, Access::Deny]
                .choose(rng)
                .context("none")?;
            let rule = Rule::new(Target::Tool(tool.name.parse()?), Accesses::everywhere(access));
            let layer = self.plan.world().layer(&holder).context("no such scope")?;
            // A rule that is looser than an ancestor's is refused; draw again.
            if layer.rules.get(rule.id()).is_none()
                && self.plan.put_rule(&holder, Arc::new(rule)).is_ok()
            {
                added += 1;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(Planned, Vec<ScopePath>)> {
        Ok((self.plan.finish().context("an empty plan")?, self.projects))
    }
}
