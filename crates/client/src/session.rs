//! One agent session on this machine: its signed policy, kept fresh and shared between processes.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolgate_domain::{Call, Digest, Relevance, ScopePath, Timestamp};
use toolgate_enforcer::{Enforcer, PolicyToken};

use crate::lease::{Held, Lease, Standing};
use crate::{Api, Config, Error, OnlineDecision, Result, files, remote};

/// With a token to fall back on, a call does not wait long for a newer one.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(1);
/// Above the time that a server takes to answer degraded.
const DEADLINE: Duration = Duration::from_millis(2500);
const RETRY_AFTER: Duration = Duration::from_secs(5);
pub(crate) const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct LocalSession {
    config: Config,
    agent: String,
    state: PathBuf,
    file: PathBuf,
    start: PathBuf,
}

/// The policy to decide by now.
pub struct Current {
    pub workspace: String,
    pub token: PolicyToken,
    pub has_approvals: bool,
    pub renew_at: Timestamp,
    /// The session is the server's record of this one, and not a borrowed one.
    is_own: bool,
    bundle: String,
    bundle_file: PathBuf,
}

impl Current {
    /// With `only_for`, see [`Enforcer::only_for`].
    pub fn enforcer(&self, only_for: Option<&Relevance>) -> Result<Enforcer> {
        let enforcer = match only_for {
            Some(calls) => Enforcer::only_for(self.token.clone(), &self.bundle, calls),
            None => Enforcer::new(self.token.clone(), &self.bundle),
        };
        enforcer.map_err(|error| Error::corrupt(&self.bundle_file, error))
    }
}

impl LocalSession {
    /// `id` is the agent's own name for the session. Its scope and workspace are taken from `start`
    /// when it is first used, and then stay.
    pub fn new(config: Config, agent: &str, id: &str, start: &Path) -> Result<Self> {
        let state = config.state();
        let file =
            state.join("sessions").join(files::name_for(&[config.agent_token()?, agent, id]));
        Ok(Self { config, agent: agent.into(), state, file, start: start.into() })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn api(&self) -> Result<Api> {
        Ok(Api::new(&self.config.url, self.config.agent_token()?, DEADLINE))
    }

    /// Renews the policy if it is old. While the server is away, gives the last that was known.
    pub fn current(&self) -> Result<Current> {
        if let Some(current) = self.if_fresh()? {
            return Ok(current);
        }
        let _turn = files::lock(&self.file.with_extension("lock"), File::lock)?;
        self.if_fresh()?.map_or_else(|| self.renew(true), Ok)
    }

    /// Like [`LocalSession::current`], but only the server's answer will do.
    pub fn renewed(&self) -> Result<Current> {
        let _turn = files::lock(&self.file.with_extension("lock"), File::lock)?;
        self.renew(false)
    }

    /// Has the server judge the call, with the session's approvals. The server keeps the receipt.
    pub fn consult(&self, current: &Current, call: &Call) -> Result<OnlineDecision> {
        let renewed = (!current.is_own).then(|| self.renewed()).transpose()?;
        let session = renewed.as_ref().unwrap_or(current).token.claims().session;
        self.api()?.post(&format!("/v1/sessions/{session}/decisions"), call)
    }

    fn if_fresh(&self) -> Result<Option<Current>> {
        let lease = read_lease(&self.file)?.filter(|lease| lease.is_fresh(chrono::Utc::now()));
        lease.map_or(Ok(None), |lease| self.open(&lease))
    }

    fn renew(&self, may_fall_back: bool) -> Result<Current> {
        let mut lease = read_lease(&self.file)?.unwrap_or_else(|| self.new_lease());
        let (wanted, token) = (lease.wanted.clone(), self.verified(&lease)?);
        let has_bundle =
            token.as_ref().is_some_and(|token| self.bundle_file(token.claims().bundle).exists());
        let can_wait = !has_bundle || !may_fall_back;
        let api = Api::new(
            &self.config.url,
            self.config.agent_token()?,
            if can_wait { DEADLINE } else { RENEWAL_DEADLINE },
        );
        let mut failure = None;
        match lease.renew(&api, &self.config, &self.agent, token.as_ref(), has_bundle) {
            Ok(bundle) => {
                if let Some((digest, bundle)) = bundle {
                    files::write_whole(&self.bundle_file(digest), bundle)?;
                }
                [&wanted, &lease.wanted]
                    .into_iter()
                    .try_for_each(|scopes| write_lease(&self.latest_file(scopes)?, &lease))?;
            }
            Err(away @ Error::Away(_)) if may_fall_back => {
                lease.held = self.last_known(&lease)?;
                lease.renew_at = chrono::Utc::now() + RETRY_AFTER;
                failure = Some(away);
            }
            Err(error) => {
                // A refusal is the server's last word, so the old token goes.
                lease.held = lease.held.filter(|_| !matches!(error, Error::Refused { .. }));
                if !lease.wanted.is_empty() {
                    write_lease(&self.file, &lease)?;
                }
                return Err(error);
            }
        }
        write_lease(&self.file, &lease)?;
        let current = self
            .open(&lease)?
            .ok_or_else(|| failure.unwrap_or(Error::Away("it sent no rules".into())))?;
        // Marks it as still in use.
        let _ =
            files::open_to_append(&current.bundle_file)?.set_modified(std::time::SystemTime::now());
        Ok(current)
    }

    fn new_lease(&self) -> Lease {
        let checkout = remote::checkout(&self.start, &self.config.folders.home);
        Lease {
            workspace: checkout.unwrap_or(&self.start).to_string_lossy().into(),
            wanted: remote::wanted_scopes(&self.config, checkout),
            held: None,
            renew_at: Timestamp::UNIX_EPOCH,
        }
    }

    /// The session's own token; failing that, the latest that any session had for these scopes or above.
    fn last_known(&self, lease: &Lease) -> Result<Option<Held>> {
        if lease.held.is_some() {
            return Ok(lease.held.clone());
        }
        let alone = lease
            .wanted
            .chunks(1)
            .zip(std::iter::once(Standing::Borrowed).chain(std::iter::repeat(Standing::StandIn)));
        for (scopes, standing) in
            [(lease.wanted.as_slice(), Standing::Borrowed)].into_iter().chain(alone)
        {
            if let Some(held) =
                read_lease(&self.latest_file(scopes)?)?.and_then(|latest| latest.held)
            {
                return Ok(Some(Held { standing, has_approvals: false, ..held }));
            }
        }
        Ok(None)
    }

    fn verified(&self, lease: &Lease) -> Result<Option<PolicyToken>> {
        let token = lease.held.as_ref().map(|held| held.verify(&self.config)).transpose();
        match token.map_err(|error| Error::corrupt(&self.file, error))? {
            Some(token) if !lease.wanted.contains(&token.claims().scope) => {
                Err(Error::corrupt(&self.file, "its token is for another scope"))
            }
            token => Ok(token),
        }
    }

    /// Gives nothing if the lease has no token, or its bundle is gone.
    fn open(&self, lease: &Lease) -> Result<Option<Current>> {
        let Some((token, held)) = self.verified(lease)?.zip(lease.held.as_ref()) else {
            return Ok(None);
        };
        let bundle_file = self.bundle_file(token.claims().bundle);
        let Some(bytes) = files::read(&bundle_file)? else { return Ok(None) };
        Ok(Some(Current {
            workspace: lease.workspace.clone(),
            has_approvals: held.has_approvals,
            renew_at: lease.renew_at,
            is_own: held.standing == Standing::Own,
            bundle: String::from_utf8(bytes)
                .map_err(|error| Error::corrupt(&bundle_file, error))?,
            bundle_file,
            token,
        }))
    }

    fn bundle_file(&self, digest: Digest) -> PathBuf {
        self.state.join("bundles").join(digest.to_string())
    }

    fn latest_file(&self, scopes: &[ScopePath]) -> Result<PathBuf> {
        let names: Vec<_> =
            scopes.iter().map(ScopePath::as_str).chain([self.config.agent_token()?]).collect();
        Ok(self.state.join("latest").join(files::name_for(&names)))
    }
}

/// Forgets sessions and policy that have long been unused.
pub(crate) fn tidy(config: &Config) {
    for folder in ["sessions", "latest", "bundles"] {
        files::remove_older(&config.state().join(folder), KEPT_FOR);
    }
}

fn read_lease(file: &Path) -> Result<Option<Lease>> {
    files::read(file)?
        .map(|bytes| serde_json::from_slice(&bytes).map_err(|error| Error::corrupt(file, error)))
        .transpose()
}

fn write_lease(file: &Path, lease: &Lease) -> Result<()> {
    files::write_whole(file, serde_json::json!(lease).to_string())
}
