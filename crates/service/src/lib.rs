//! Toolgate's use cases: authenticate, authorise, load, decide, record. Every transport calls these.

mod administer;
mod approvals;
mod auth;
mod cache;
mod decisions;
mod error;
mod mcp_tools;
mod recorder;
mod rollout;
mod sessions;
mod sign_in;
mod view;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota};
use toolgate_domain::{Session, limits};
use toolgate_ports::{Clock, Sealer, Signer, Store, StoreError};
use uuid::Uuid;

pub use administer::NewToken;
pub use approvals::PendingCall;
pub use auth::Caller;
use cache::WorldCache;
pub use decisions::Decided;
pub use error::Error;
use recorder::Recorder;
pub use rollout::{ReplayRequest, off_thread};
pub use sessions::{NewSession, SignedGrant};
pub use sign_in::SingleSignOn;
pub use toolgate_ports::{AuditQuery, Numbered, Page, ReceiptQuery};
pub use view::View;

/// How often an idle replica looks for changes. Requests never rely on it; it keeps the
/// last-known denies recent in case the store goes away.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

const TALLY_BATCH: usize = 5000;

#[derive(Clone, Default)]
pub struct Config {
    pub single_sign_on: Option<SingleSignOn>,
    /// Requests a second for each credential.
    pub rate_limit: Option<NonZeroU32>,
    pub token_life: Duration,
    /// Where people reach the server, with no final slash.
    pub public_url: String,
}

pub struct Service {
    store: Arc<dyn Store>,
    signer: Arc<dyn Signer>,
    sealer: Arc<dyn Sealer>,
    clock: Arc<dyn Clock>,
    config: Config,
    worlds: WorldCache,
    sessions: quick_cache::sync::Cache<Uuid, Arc<Session>>,
    recorder: Recorder,
    limiter: Option<DefaultKeyedRateLimiter<Uuid>>,
    /// Local edits take turns, so that only other replicas can make one conflict.
    editing: tokio::sync::Mutex<()>,
    serving: std::sync::OnceLock<()>,
}

impl Service {
    /// Must be called inside a Tokio runtime.
    pub fn new(
        store: Arc<dyn Store>,
        signer: Arc<dyn Signer>,
        sealer: Arc<dyn Sealer>,
        clock: Arc<dyn Clock>,
        config: &Config,
    ) -> Arc<Self> {
        Arc::new(Self {
            worlds: WorldCache::new(store.clone()),
            sessions: quick_cache::sync::Cache::new(limits::CACHED_SESSIONS),
            recorder: Recorder::spawn(store.clone()),
            limiter: config
                .rate_limit
                .map(|rate| governor::RateLimiter::keyed(Quota::per_second(rate))),
            config: config.clone(),
            editing: Default::default(),
            serving: Default::default(),
            store,
            signer,
            sealer,
            clock,
        })
    }

    /// Migrates the store and loads the policy. The operator can edit from here on.
    pub async fn load(&self) -> Result<(), StoreError> {
        self.store.prepare().await?;
        self.worlds.load().await.map(drop)
    }

    /// Starts answering callers. Until then they get [`Error::Starting`], so that none is
    /// answered from a policy that start-up is about to change.
    pub fn open(self: &Arc<Self>) {
        if self.serving.set(()).is_ok() {
            tokio::spawn(poll(Arc::downgrade(self)));
            tokio::spawn(sweep(Arc::downgrade(self)));
            tokio::spawn(tally(Arc::downgrade(self)));
        }
    }

    /// Succeeds if requests are being answered from current policy.
    pub async fn check_ready(&self) -> Result<(), Error> {
        self.serving.get().ok_or(Error::Starting)?;
        self.worlds.fresh().await.map(drop)
    }

    /// The JSON text of the JWK set.
    pub fn public_keys(&self) -> String {
        self.signer.public_keys()
    }

    pub async fn close(&self) {
        self.store.close().await;
    }
}

async fn sweep(service: std::sync::Weak<Service>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(service) = service.upgrade() else { return };
        if let Err(error) =
            error::within(SWEEP_INTERVAL, service.store.sweep(service.clock.now())).await
        {
            tracing::warn!(%error, "cannot erase what has expired");
        }
    }
}

async fn tally(service: std::sync::Weak<Service>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(service) = service.upgrade() else { return };
        // `poll` tells of an outage, and what is not counted now is counted after it.
        while error::within(SWEEP_INTERVAL, service.store.tally(TALLY_BATCH)).await.unwrap_or(false)
        {
        }
    }
}

async fn poll(service: std::sync::Weak<Service>) {
    let mut was_failing = false;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(service) = service.upgrade() else { return };
        let outcome = service.worlds.refresh_patiently().await;
        match &outcome {
            Err(error) if !was_failing => {
                tracing::error!(%error, "cannot read the store; answers are degraded")
            }
            Ok(_) if was_failing => tracing::info!("the store can be read again"),
            _ => {}
        }
        was_failing = outcome.is_err();
        if let Some(limiter) = &service.limiter {
            limiter.retain_recent();
        }
    }
}
