//! Sessions and their turns.

use std::sync::Arc;

use toolgate_domain::{
    Actor, Approvals, ClientRequest, Credential, Grant, Mode, Policy, Refusal, ScopePath, Session,
    Timestamp, World, check_text, limits,
};
use toolgate_ports::Entry;
use uuid::Uuid;

use crate::error::within;
use crate::{Caller, Error, Service};

#[derive(Debug, Clone)]
pub struct NewSession {
    pub scope: ScopePath,
    pub request: ClientRequest,
    pub agent: Option<String>,
}

#[derive(Debug, Clone)]
pub struct SignedGrant {
    pub grant: Grant,
    pub token: String,
    /// What the grant was resolved from, for a client that wants its bundle.
    pub policy: Policy,
}

/// What one try at a request is made from.
pub(crate) struct Attempt<'a> {
    pub world: &'a World,
    pub credential: &'a Credential,
    session: Option<&'a Arc<Session>>,
    pub now: Timestamp,
    /// The store cannot be read or written, so nothing will be recorded.
    pub degraded: bool,
}

impl Attempt<'_> {
    /// The session that the request names, if the caller may use it.
    pub fn session(&self) -> Result<&Arc<Session>, Refusal> {
        self.credential.agent_grant()?;
        let session = self.session.ok_or(Session::NOT_FOUND)?;
        session.admit(self.credential, self.world, self.now)?;
        Ok(session)
    }

    /// The same for the session's user in person.
    pub fn own_session(&self) -> Result<Session, Refusal> {
        Actor::administering_with(self.credential)?;
        let session = self.session.ok_or(Session::NOT_FOUND)?;
        session.admit_person(self.credential, self.world, self.now)?;
        Ok(Session::clone(session))
    }
}

impl Service {
    pub async fn open_session(
        &self,
        caller: &Caller,
        new: &NewSession,
    ) -> Result<SignedGrant, Error> {
        let agent = new.agent.as_deref().filter(|name| !name.trim().is_empty());
        let agent = agent.map(|name| check_text("agent", name, limits::NAME_CHARS)).transpose()?;
        let grant = self.answer(caller, None, |attempt| {
            let session = Session {
                id: Uuid::now_v7(),
                username: attempt.credential.username.clone(),
                surface: attempt.world.admit(attempt.credential, &new.scope)?,
                scope: new.scope.clone(),
                request: new.request,
                agent: agent.clone(),
                created_at: attempt.now,
                expires_at: attempt.now + limits::SESSION_IDLE,
                approvals: Approvals::default(),
                version: 0,
            };
            Ok((self.grant(attempt, &session), Entry::writing(session)))
        });
        self.sign(grant.await?)
    }

    /// Resolves the session's policy afresh. With no mode, the last turn's stays.
    pub async fn take_turn(
        &self,
        caller: &Caller,
        id: Uuid,
        mode: Option<Mode>,
    ) -> Result<SignedGrant, Error> {
        let grant = self.answer(caller, Some(id), |attempt| {
            let mut session = Session::clone(attempt.session()?);
            session.request.mode = mode.unwrap_or(session.request.mode);
            session.expires_at = attempt.now + limits::SESSION_IDLE;
            Ok((self.grant(attempt, &session), Entry::writing(session)))
        });
        self.sign(grant.await?)
    }

    fn grant(&self, attempt: &Attempt, session: &Session) -> (Grant, Policy) {
        let policy = session.policy(attempt.world);
        let context = session.context(attempt.now, attempt.degraded);
        let latest = attempt.credential.expires_at.min(attempt.now + self.config.token_life);
        (Grant::new(session, &policy, &context, attempt.world.revision, latest), policy)
    }

    fn sign(&self, (grant, policy): (Grant, Policy)) -> Result<SignedGrant, Error> {
        let token = self.signer.sign(&grant).inspect_err(|error| tracing::error!(%error))?;
        Ok(SignedGrant { grant, token, policy })
    }

    /// Answers an agent's request once its entry is durable, or degraded if it cannot be.
    pub(crate) async fn answer<T>(
        &self,
        caller: &Caller,
        session: Option<Uuid>,
        decide: impl Fn(&Attempt) -> Result<(T, Entry), Refusal>,
    ) -> Result<T, Error> {
        let recorded = self.answer_recorded(caller, session, &decide);
        let outage = match within(limits::STORE_DEADLINE, recorded).await {
            Err(outage @ Error::Unavailable(_)) => outage,
            settled => return settled,
        };
        self.metrics.degraded.inc();
        let known = session.map(|id| self.sessions.get(&id).ok_or(outage)).transpose()?;
        let world = self.worlds.last_known()?;
        let (answer, entry) = self.attempt(caller, &world, known.as_ref(), true, &decide)?;
        if session.is_none() {
            // Version 0 marks it as not stored; its first request after the outage stores it.
            let unstored = Session { version: 0, ..Session::clone(&entry.session) };
            self.sessions.insert(unstored.id, Arc::new(unstored));
        }
        Ok(answer)
    }

    /// The first try works from this replica's copies and lets the write prove them current.
    /// If it is stale or refused, later tries work from what the store holds.
    pub(crate) async fn answer_recorded<T>(
        &self,
        caller: &Caller,
        id: Option<Uuid>,
        decide: &impl Fn(&Attempt) -> Result<(T, Entry), Refusal>,
    ) -> Result<T, Error> {
        let mut world = self.worlds.last_known()?;
        let mut session = id.and_then(|id| self.sessions.get(&id));
        let mut unproven = true;
        loop {
            match self.attempt(caller, &world, session.as_ref(), false, decide) {
                Ok((answer, mut entry)) => {
                    entry.revision = unproven.then_some(world.revision);
                    let written = entry.writes_session().then(|| entry.session.clone());
                    if self.recorder.record(entry).await? {
                        if let Some(session) = written {
                            self.sessions.insert(session.id, session);
                        }
                        return Ok(answer);
                    }
                }
                Err(refusal) if !unproven => return Err(refusal),
                Err(_) => {}
            }
            if std::mem::take(&mut unproven) {
                world = self.worlds.fresh().await?;
            }
            if let Some(id) = id {
                session = self.fresh_session(id).await?;
            }
        }
    }

    pub(crate) async fn fresh_session(&self, id: Uuid) -> Result<Option<Arc<Session>>, Error> {
        let Some(stored) = self.store.session(id).await? else {
            return Ok(self.sessions.get(&id).filter(|session| session.version == 0));
        };
        let stored = Arc::new(stored);
        self.sessions.insert(id, stored.clone());
        Ok(Some(stored))
    }

    fn attempt<T>(
        &self,
        caller: &Caller,
        world: &World,
        session: Option<&Arc<Session>>,
        degraded: bool,
        decide: &impl Fn(&Attempt) -> Result<(T, Entry), Refusal>,
    ) -> Result<(T, Entry), Error> {
        let now = self.clock.now();
        let credential = caller.credential(world, now)?;
        Ok(decide(&Attempt { world, credential, session, now, degraded })?)
    }
}
