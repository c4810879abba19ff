//! The proxy's signed policy, its receipts and its reports.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use toolgate_client::spool::Spool;
use toolgate_client::{Config, Current, LocalSession, Passes};
use toolgate_domain::{Approvals, Call, Decision, Report, limits};
use toolgate_enforcer::Enforcer;

use crate::locked;

pub struct Standing {
    pub current: Current,
    pub enforcer: Enforcer,
}

pub struct Gate {
    pub server: String,
    pub session: LocalSession,
    pub passes: Passes,
    spool: Spool,
    /// With an error, every call is refused.
    standing: Mutex<Result<Arc<Standing>, String>>,
    reports_under_way: AtomicUsize,
}

fn load(session: &LocalSession) -> toolgate_client::Result<Arc<Standing>> {
    let current = session.current()?;
    Ok(Arc::new(Standing { enforcer: current.enforcer(None)?, current }))
}

impl Gate {
    pub fn open(server: &str) -> Result<Self> {
        let (config, id) = (Config::load()?, uuid::Uuid::now_v7().to_string());
        let session = LocalSession::new(
            config.clone(),
            &format!("mcp:{server}"),
            &id,
            &std::env::current_dir()?,
        )?;
        let standing = load(&session)?;
        Ok(Self {
            server: server.into(),
            passes: Passes::new(&config),
            spool: Spool::new(&config, &standing.current.token.claims().sub),
            session,
            standing: Mutex::new(Ok(standing)),
            reports_under_way: AtomicUsize::new(0),
        })
    }

    pub fn tool_name(&self, name: &str) -> String {
        format!("mcp__{}__{name}", self.server)
    }

    pub fn standing(&self) -> Result<Arc<Standing>> {
        // After the machine has slept, a call must not get in ahead of the renewal.
        self.renew_if_late_by(Duration::from_secs(3));
        locked(&self.standing)
            .clone()
            .map_err(|why| anyhow!("there is no policy to judge by: {why}"))
    }

    /// Says whether it was due.
    pub fn renew_if_late_by(&self, slack: Duration) -> bool {
        let is_due = match &*locked(&self.standing) {
            Ok(standing) => chrono::Utc::now() >= standing.current.renew_at + slack,
            Err(_) => slack.is_zero(),
        };
        if is_due {
            let loaded = load(&self.session).map_err(|error| error.to_string());
            *locked(&self.standing) = loaded;
        }
        is_due
    }

    /// Judges the call. If `settle` makes a decision of that, it is recorded and given.
    pub fn judge(
        &self,
        call: &Call,
        settle: impl FnOnce(&Standing, Decision) -> Option<Decision>,
    ) -> Result<Option<Decision>> {
        let (standing, split) = (self.standing()?, call.split());
        let context = standing.enforcer.context(chrono::Utc::now());
        let judgement = standing.enforcer.policy().judge(&split, &context, &Approvals::default());
        let Some(decision) = settle(&standing, judgement.decision()) else { return Ok(None) };
        let report = Report { agent: "mcp-proxy".into(), ..Report::default() };
        self.spool.record(&standing.enforcer, &context, &judgement, &decision, report)?;
        Ok(Some(decision))
    }

    /// Why the server's resources and prompts are closed, if they are.
    pub fn closure(&self) -> Option<String> {
        let standing = match self.standing() {
            Ok(standing) => standing,
            Err(error) => return Some(error.to_string()),
        };
        let ruling = standing
            .enforcer
            .policy()
            .server_deny(&self.server, &standing.enforcer.context(chrono::Utc::now()))?;
        Some(
            format!(
                "{} {}. {}",
                self.server,
                ruling.explain(None),
                ruling.advice().unwrap_or_default()
            )
            .trim_end()
            .into(),
        )
    }

    /// Gives the work of reporting the tools, to be run off the path of the list.
    pub fn report(&self, tools: Vec<Value>) -> impl FnOnce(&Self) -> Result<()> + use<> {
        self.reports_under_way.fetch_add(1, Ordering::Relaxed);
        move |gate| {
            let send = |batch: &[Value]| {
                let session = gate.standing()?.current.token.claims().session;
                Ok(gate.session.api()?.post(
                    &format!("/v1/sessions/{session}/mcp-tools"),
                    &json!({ "server": gate.server, "tools": batch }),
                )?)
            };
            let sent = tools.chunks(limits::TOOLS_PER_REPORT).try_for_each(send);
            gate.reports_under_way.fetch_sub(1, Ordering::Relaxed);
            sent
        }
    }

    pub fn keep_uploading(&self) {
        loop {
            // What is not sent stays in the spool.
            let _ = self.spool.keep_uploading(self.session.config());
            std::thread::sleep(crate::TICK);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.spool.waiting_bytes() == 0 && self.reports_under_way.load(Ordering::Relaxed) == 0
    }
}
