use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use toolgate_domain::{
    Access, AccessEdit, Accesses, AgentGrant, Checkpoint, ClientRequest, Mode, Plan, Refusal, Role,
    ScopeKind, ScopePath, Settings, Surface, Timestamp, TokenRequest, ToolLists,
};
use toolgate_enforcer::{Verifier, read_unverified_checkpoint};
use toolgate_jwt::TokenSigner;
use toolgate_memory::MemoryStore;
use toolgate_ports::{
    MockClock, MockSigner, MockStore, Notary, SignError, Signer, Store, StoreError,
};
use toolgate_service::{Caller, Config, Error, NewSession, NewToken, Service, SignedGrant};

pub const HERE: std::net::IpAddr = std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);
pub const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone)]
pub struct OneKey(Arc<TokenSigner>);

impl Default for OneKey {
    fn default() -> Self {
        Self(Arc::new(
            TokenSigner::new(toolgate_jwt::generate_key().unwrap().as_bytes(), "iss", "aud")
                .unwrap(),
        ))
    }
}

impl Notary for OneKey {
    fn sign(&self, checkpoint: &Checkpoint) -> Result<String, SignError> {
        self.0.sign_checkpoint(checkpoint)
    }

    fn read(&self, signed: &str) -> Option<(Checkpoint, bool)> {
        let is_ours = Verifier::new(&self.keys()).unwrap().verify_checkpoint(signed).is_ok();
        Some((read_unverified_checkpoint(signed)?, is_ours))
    }

    fn keys(&self) -> String {
        self.0.public_keys()
    }
}

pub fn acme() -> ScopePath {
    "acme".parse().unwrap()
}

pub fn set(tool: &str, access: Access) -> impl Fn(&mut Plan) -> Result<(), Refusal> {
    move |plan| {
        plan.edit_tool_rule(&acme(), tool, &AccessEdit::replace(Accesses::everywhere(access)))
            .map(drop)
    }
}

pub fn lists(signed: &SignedGrant) -> ToolLists {
    serde_json::from_str(&signed.grant.lists).unwrap()
}

pub fn has(list: &[String], tool: &str) -> bool {
    list.iter().any(|listed| listed == tool)
}

/// One store, and a clock that moves only when told.
#[derive(Clone, Default)]
pub struct Cluster {
    pub store: Arc<MemoryStore>,
    pub notary: OneKey,
    /// Store calls that fail, by name.
    failing: Arc<Mutex<Vec<&'static str>>>,
    seconds: Arc<AtomicU64>,
}

pub const EVERY_CALL: &[&str] =
    &["revision", "load", "changes_since", "commit", "record", "session"];

impl Cluster {
    pub fn signing_with(notary: OneKey) -> Self {
        Self { notary, ..Self::default() }
    }

    pub fn fail(&self, calls: &[&'static str]) {
        *self.failing.lock().unwrap() = calls.to_vec();
    }

    pub fn wait(&self, time: Duration) {
        self.seconds.fetch_add(time.as_secs(), Ordering::Relaxed);
    }

    fn pass<T>(
        &self,
        name: &str,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        if self.failing.lock().unwrap().contains(&name) {
            return Err(StoreError::Unavailable("injected".into()));
        }
        call.now_or_never().unwrap()
    }

    pub fn unloaded_replica(&self) -> Arc<Service> {
        let mut store = MockStore::new();
        macro_rules! relay {
            ($($expect:ident $call:ident($($argument:ident),*);)*) => {$(
                let cluster = self.clone();
                store.$expect().returning(move |$($argument),*| {
                    cluster.pass(stringify!($call), cluster.store.$call($($argument),*))
                });
            )*};
        }
        relay! {
            expect_prepare prepare();
            expect_revision revision();
            expect_load load();
            expect_changes_since changes_since(revision);
            expect_commit commit(planned);
            expect_record record(entries);
            expect_session session(id);
            expect_receipts receipts(reach, query);
            expect_approval_requests approval_requests(query);
            expect_sweep sweep(now, expired);
            expect_log_end log_end();
            expect_log_rows log_rows(chain, after, through, most);
            expect_add_checkpoint add_checkpoint(checkpoint);
            expect_checkpoints checkpoints(from, most);
            expect_latest_checkpoint latest_checkpoint(until);
            expect_counted counted();
            expect_add_counts add_counts(after, through, counts);
            expect_erase_some erase_some();
        }
        let mut signer = MockSigner::new();
        signer.expect_sign().returning(|_| Ok("signed".into()));
        let (mut clock, seconds) = (MockClock::new(), self.seconds.clone());
        let start: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
        clock
            .expect_now()
            .returning(move || start + Duration::from_secs(seconds.load(Ordering::Relaxed)));
        let config = Config {
            token_life: Duration::from_secs(900),
            keep_receipts: Some(KEPT_FOR),
            ..Config::default()
        };
        let sealer = Arc::new(toolgate_seal::KeySealer::new(&"ab".repeat(32)).unwrap());
        Service::new(
            Arc::new(store),
            Arc::new(signer),
            Arc::new(self.notary.clone()),
            sealer,
            Arc::new(clock),
            &config,
        )
    }

    pub async fn replica(&self) -> Arc<Service> {
        let service = self.unloaded_replica();
        service.load().await.unwrap();
        service.open();
        service
    }
}

/// A member of `acme`, which consents to auto mode, allows `grep` and denies `mkdir`.
pub struct Agent {
    pub token: NewToken,
    pub caller: Caller,
}

impl Agent {
    pub async fn enrol(service: &Service) -> Self {
        let enrol = |plan: &mut Plan| {
            plan.create_scope(&acme(), ScopeKind::Group)?;
            plan.set_settings(&acme(), Settings { auto_mode: Some(true), ..Settings::default() })?;
            set("grep", Access::Allow)(plan)?;
            set("mkdir", Access::Deny)(plan)?;
            let username = plan.create_user("dev", false)?;
            plan.set_member(&acme(), "dev", Some(Role::Member))?;
            let agent = Some(AgentGrant { surface: Surface::Local, scope: None });
            NewToken::plan(
                plan,
                &TokenRequest { username, name: "laptop".into(), agent, expires_at: None },
            )
        };
        let token = service.edit_as_operator(enrol).await.unwrap();
        Self { caller: service.authenticate(&token.secret, HERE).await.unwrap(), token }
    }

    pub async fn open(&self, service: &Service) -> Result<SignedGrant, Error> {
        let new =
            NewSession { scope: acme(), request: ClientRequest::new(Mode::Auto), agent: None };
        service.open_session(&service.authenticate(&self.token.secret, HERE).await?, &new).await
    }
}
