//! Online decisions: judge a call, and answer once its receipt is durable.

use toolgate_domain::{
    ApprovalRequest, Call, Decision, Receipt, Refusal, RequestState, Session, SplitCall, Timestamp,
    Verdict, limits,
};
use toolgate_ports::Entry;
use uuid::Uuid;

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::sessions::Attempt;
use crate::{Caller, Error, Service};

#[derive(Debug, Clone)]
pub struct Decided {
    pub decision: Decision,
    /// Absent if the store could not be written, in which case nothing is allowed.
    pub receipt: Option<Uuid>,
    pub request: Option<RequestState>,
}

impl Service {
    pub async fn decide(
        &self,
        caller: &Caller,
        session: Uuid,
        call: &Call,
    ) -> Result<Decided, Error> {
        let decided = self.answer(caller, Some(session), |attempt| {
            let session = attempt.session()?;
            let (policy, context) =
                (session.policy(attempt.world), session.context(attempt.now, attempt.degraded));
            let split = call.split();
            let judgement = policy.judge(&split, &context, &session.approvals);
            let mut decided =
                Decided { decision: judgement.decision(), receipt: None, request: None };
            let mut entry = Entry::reading(session);
            if attempt.degraded {
                return Ok((decided, entry));
            }
            if let Some(approval) = judgement.spends {
                let mut session = Session::clone(session);
                session.approvals.remove(approval)?;
                entry = Entry::writing(session);
            } else if call.request_approval && decided.decision.verdict == Verdict::Ask {
                match self.request_approval(session, &split, attempt.now) {
                    Ok((request, written)) => {
                        (decided.request, entry) = (Some(request), written.unwrap_or(entry))
                    }
                    Err(why) => {
                        decided.decision.reason +=
                            &format!(" No approval request was opened: {why}.")
                    }
                }
            }
            let id = *decided.receipt.insert(Uuid::now_v7());
            let origin = session.origin(attempt.world.revision);
            entry.receipts.push(Receipt::new(
                id,
                origin,
                &policy,
                &context,
                &judgement,
                &decided.decision,
            ));
            Ok((decided, entry))
        });
        decided.await.inspect(|decided| self.metrics.count(&decided.decision))
    }

    /// Stores receipts of decisions that a client made offline. Sending one again changes nothing.
    pub async fn report(
        &self,
        caller: &Caller,
        session: Uuid,
        receipts: &[Receipt],
    ) -> Result<(), Error> {
        if receipts.len() > limits::RECEIPTS_PER_UPLOAD {
            return Err(Refusal::Value(format!(
                "send at most {} receipts at once",
                limits::RECEIPTS_PER_UPLOAD
            ))
            .into());
        }
        let decide = |attempt: &Attempt| {
            let (session, world) = (attempt.session()?, attempt.world);
            let policy = session.policy(world);
            let receipts = receipts
                .iter()
                .map(|receipt| receipt.reported_in(session, world, &policy, attempt.now));
            Ok((
                (),
                Entry { receipts: receipts.collect::<Result<_, _>>()?, ..Entry::reading(session) },
            ))
        };
        within(READ_DEADLINE, self.answer_recorded(caller, Some(session), &decide)).await
    }

    /// Also gives the entry to write, if the session changes.
    fn request_approval(
        &self,
        read: &Session,
        call: &SplitCall,
        now: Timestamp,
    ) -> Result<(RequestState, Option<Entry>), Refusal> {
        let (id, mut session) = (Uuid::now_v7(), read.clone());
        let request = session.approvals.ask(call, id, now)?;
        let mut opens = None;
        if request.id == id {
            let plain = serde_json::to_vec(call.call)
                .ok()
                .filter(|plain| plain.len() <= limits::APPROVAL_REQUEST_BYTES);
            let sealed = plain.and_then(|plain| self.sealer.seal(id.as_bytes(), &plain));
            let too_large = || {
                Refusal::Value(format!(
                    "the call is over {} MiB",
                    limits::APPROVAL_REQUEST_BYTES >> 20
                ))
            };
            opens = Some(ApprovalRequest {
                id,
                session: read.id,
                username: read.username.clone(),
                scope: read.scope.clone(),
                created_at: now,
                expires_at: request.expires_at,
                sealed: sealed.ok_or_else(too_large)?,
            });
        }
        Ok((request, (session != *read).then(|| Entry { opens, ..Entry::writing(session) })))
    }

    /// The page on which a request is answered.
    pub fn approval_url(&self, request: Uuid) -> String {
        format!("{}/approvals/{request}", self.config.public_url)
    }
}
