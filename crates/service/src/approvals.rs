//! What a session's user does about its asks.

use std::sync::Arc;

use toolgate_domain::{
    Answer, Approval, ApprovalRequest, Approvals, Approved, Call, Decision, Refusal, RequestState,
    Session, Verdict, World, limits,
};
use toolgate_ports::{Entry, RequestQuery};
use uuid::Uuid;

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::sessions::Attempt;
use crate::{Caller, Error, Service, View};

/// A request with its call opened, for its own user to read.
#[derive(Debug, Clone)]
pub struct PendingCall {
    pub request: ApprovalRequest,
    pub call: Call,
    pub agent: Option<String>,
    /// Under current policy.
    pub decision: Decision,
}

impl Service {
    /// A session as it stands, for its user in person or for an agent token that may use it.
    pub async fn session(&self, caller: &Caller, id: Uuid) -> Result<Arc<Session>, Error> {
        let (world, now) = (self.worlds.last_known()?, self.clock.now());
        let credential = caller.credential(&world, now)?;
        let session = within(limits::STORE_DEADLINE, self.fresh_session(id))
            .await?
            .ok_or(Session::NOT_FOUND)?;
        match credential.agent {
            Some(_) => session.admit(credential, &world, now)?,
            None => session.admit_person(credential, &world, now)?,
        }
        Ok(session)
    }

    /// The verdict that a call would get. It leaves no receipt and spends no approval.
    pub fn preview(&self, session: &Session, call: &Call) -> Result<Decision, Error> {
        Ok(self.preview_in(&*self.worlds.last_known()?, session, call))
    }

    fn preview_in(&self, world: &World, session: &Session, call: &Call) -> Decision {
        let context = session.context(self.clock.now(), false);
        session.policy(world).judge(&call.split(), &context, &session.approvals).decision()
    }

    pub async fn request_status(
        &self,
        caller: &Caller,
        session: Uuid,
        id: Uuid,
    ) -> Result<RequestState, Error> {
        self.refresh(caller).await?;
        Ok(self.session(caller, session).await?.approvals.request(id, self.clock.now())?.clone())
    }

    pub async fn approve(
        &self,
        caller: &Caller,
        session: Uuid,
        tool: &str,
        approved: &Result<Approved, Refusal>,
    ) -> Result<Arc<Session>, Error> {
        let changed = self.change_approvals(caller, session, |session, attempt| {
            let approval = Approval {
                id: Uuid::now_v7(),
                tool: tool.into(),
                approved: approved.clone()?,
                created_at: attempt.now,
            };
            Ok(("created", [None, Some(session.approvals.grant(approval)?)], None))
        });
        changed.await
    }

    pub async fn revoke_approval(
        &self,
        caller: &Caller,
        session: Uuid,
        id: Uuid,
    ) -> Result<Arc<Session>, Error> {
        self.change_approvals(caller, session, |session, _| {
            Ok(("revoked", [Some(session.approvals.remove(id)?), None], None))
        })
        .await
    }

    /// The viewer's pending requests, newest first; with `id`, only that one.
    pub async fn pending_calls(
        &self,
        view: &View,
        id: Option<Uuid>,
    ) -> Result<Vec<PendingCall>, Error> {
        let username = view.account(None)?.user.username.clone();
        let query = RequestQuery { username, id, now: view.now, limit: limits::LISTED_REQUESTS };
        let mut pending = Vec::new();
        for request in within(READ_DEADLINE, self.store.approval_requests(&query)).await? {
            let plain = self.sealer.open(request.id.as_bytes(), &request.sealed);
            let Some(call) = plain.and_then(|plain| serde_json::from_slice(&plain).ok()) else {
                tracing::warn!(request = %request.id, "cannot decrypt an approval request; replicas must share approval-key");
                continue;
            };
            let session = within(READ_DEADLINE, self.fresh_session(request.session)).await?;
            if let Some(session) =
                session.filter(|session| view.world.usable(&view.actor, &session.scope).is_ok())
            {
                let decision = self.preview_in(&view.world, &session, &call);
                pending.push(PendingCall { request, call, agent: session.agent.clone(), decision });
            }
        }
        Ok(pending)
    }

    pub async fn answer_request(
        &self,
        caller: &Caller,
        id: Uuid,
        answer: &Answer,
    ) -> Result<Arc<Session>, Error> {
        let pending = self
            .pending_calls(&self.view(caller)?, Some(id))
            .await?
            .pop()
            .ok_or(Approvals::NO_REQUEST)?;
        let changed = self.change_approvals(caller, pending.request.session, |session, attempt| {
            let Some(approval) = session.approvals.answer(id, answer, attempt.now)? else {
                return Ok(("refused", [None, None], Some(id)));
            };
            let Decision { verdict, reason, .. } =
                self.preview_in(attempt.world, session, &pending.call);
            match verdict {
                Verdict::Allow => Ok(("created", [None, Some(approval)], Some(id))),
                Verdict::Ask => Err(Refusal::Value(format!(
                    "that pattern does not answer the call; approve the exact call. {reason}"
                ))),
                Verdict::Deny => {
                    Err(Refusal::Value(format!("no approval answers a deny. {reason}")))
                }
            }
        });
        changed.await
    }

    /// `change` gives the audit action, the approval before and after, and any request that it closes.
    async fn change_approvals(
        &self,
        caller: &Caller,
        id: Uuid,
        change: impl Fn(
            &mut Session,
            &Attempt,
        ) -> Result<(&'static str, [Option<Approval>; 2], Option<Uuid>), Refusal>,
    ) -> Result<Arc<Session>, Error> {
        let decide = |attempt: &Attempt| {
            let mut session = attempt.own_session()?;
            let (action, states, closes) = change(&mut session, attempt)?;
            let states = states.each_ref().map(Option::as_ref);
            let events =
                vec![session.approval_event(action, states, attempt.world.revision, attempt.now)];
            let entry = Entry { events, closes, ..Entry::writing(session) };
            Ok((entry.session.clone(), entry))
        };
        within(READ_DEADLINE, self.answer_recorded(caller, Some(id), &decide)).await
    }
}
