//! Toolgate's use cases: authenticate, authorise, load, decide, record. Every transport calls these.

mod administer;
mod approvals;
mod auth;
mod cache;
mod chores;
mod counting;
mod decisions;
mod erasing;
mod error;
mod export;
mod mcp_tools;
mod metrics;
mod recorder;
mod rollout;
mod sealing;
mod sessions;
mod sign_in;
mod view;

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota};
use toolgate_domain::{Session, limits};
use toolgate_ports::{Clock, Notary, Sealer, Signer, Store, StoreError};
use uuid::Uuid;

pub use administer::NewToken;
pub use approvals::PendingCall;
pub use auth::Caller;
use cache::WorldCache;
pub use decisions::Decided;
pub use error::Error;
pub use export::Export;
use recorder::Recorder;
pub use rollout::{ReplayRequest, off_thread};
pub use sessions::{NewSession, SignedGrant};
pub use sign_in::SingleSignOn;
pub use toolgate_ports::{AuditQuery, Numbered, Page, ReceiptQuery};
pub use view::View;

#[derive(Clone, Default)]
pub struct Config {
    pub single_sign_on: Option<SingleSignOn>,
    /// Requests a second for each credential.
    pub rate_limit: Option<NonZeroU32>,
    pub token_life: Duration,
    /// With none, for ever.
    pub keep_receipts: Option<Duration>,
    /// Where people reach the server, with no final slash.
    pub public_url: String,
}

pub struct Service {
    store: Arc<dyn Store>,
    signer: Arc<dyn Signer>,
    sealer: Arc<dyn Sealer>,
    clock: Arc<dyn Clock>,
    config: Config,
    notary: Arc<dyn Notary>,
    metrics: metrics::Metrics,
    failures: DefaultKeyedRateLimiter<IpAddr>,
    /// The number of the latest checkpoint that was seen.
    sealing: tokio::sync::Mutex<i64>,
    counter: counting::Counter,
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
        notary: Arc<dyn Notary>,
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
            metrics: Default::default(),
            sealing: Default::default(),
            counter: Default::default(),
            failures: governor::RateLimiter::keyed(
                Quota::per_second(limits::FAILED_SIGN_INS_PER_SECOND)
                    .allow_burst(limits::FAILED_SIGN_INS_AT_ONCE),
            ),
            notary,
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
            chores::start(self);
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

    /// A transport adds its own.
    pub fn metrics(&self) -> prometheus_client::registry::Registry {
        self.metrics.registry()
    }

    /// Leaves nothing unsealed if it can, and lets go of the store.
    pub async fn close(&self) {
        if self.serving.get().is_some()
            && let Err(error) = error::within(limits::STORE_DEADLINE, self.seal()).await
        {
            tracing::warn!(
                error = error.cause(),
                "the audit log's last records will be sealed at the next start"
            );
        }
        self.store.close().await;
    }
}
