//! What a session's user has approved, and the requests that wait for them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolgate_matcher::{Part, Pattern};
use uuid::Uuid;

use crate::digest::to_json;
use crate::error::choice;
use crate::split::Reading;
use crate::{
    AuditEvent, Call, Digest, Refusal, Revision, ScopePath, Session, SplitCall, Timestamp,
    Username, limits,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approved {
    /// The next call whose arguments have this digest.
    Once(Digest),
    Exact(Digest),
    Pattern(Arc<Pattern>),
}

impl Approved {
    /// A pattern in the allow grammar, of the kind that the tool's calls are matched by.
    pub fn pattern(tool: &str, text: &str) -> Result<Self, Refusal> {
        let no_grammar =
            "patterns approve commands, paths and URLs; for this tool, approve the exact call";
        let reading = Reading::of(tool).ok_or_else(|| Refusal::Value(no_grammar.into()))?;
        let pattern = Pattern::new(reading.kind(), text);
        pattern.check_allowing().map_err(|error| Refusal::Value(error.message))?;
        Ok(Self::Pattern(Arc::new(pattern)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub id: Uuid,
    pub tool: String,
    pub approved: Approved,
    pub created_at: Timestamp,
}

impl Approval {
    pub fn is_once(&self) -> bool {
        matches!(self.approved, Approved::Once(_))
    }
}

choice! {
    pub enum RequestStatus { Pending, Approved, Refused }
}

/// A person's answer to a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// That exact call, for the rest of the session.
    Session,
    Pattern(String),
    Refuse,
}

/// What a session knows of a request. The call itself is in an [`ApprovalRequest`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestState {
    pub id: Uuid,
    pub tool: String,
    pub digest: Digest,
    pub expires_at: Timestamp,
    pub status: RequestStatus,
}

/// A pending request as a store keeps it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApprovalRequest {
    pub id: Uuid,
    pub session: Uuid,
    pub username: Username,
    pub scope: ScopePath,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// The call, encrypted.
    pub sealed: String,
}

/// They are part of their session, so its version guards them against races.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approvals {
    granted: Vec<Approval>,
    requests: Vec<RequestState>,
}

impl Approvals {
    pub const NO_REQUEST: Refusal = Refusal::NotFound("approval request");

    pub fn granted(&self) -> &[Approval] {
        &self.granted
    }

    /// A lasting approval is found first, so that a one-time one is not wasted.
    pub(crate) fn exact(&self, call: &SplitCall) -> Option<&Approval> {
        let fits = |approval: &&Approval| match approval.approved {
            Approved::Once(digest) | Approved::Exact(digest) => {
                approval.tool == call.call.tool && digest == call.digest()
            }
            Approved::Pattern(_) => false,
        };
        self.granted.iter().filter(fits).min_by_key(|approval| approval.is_once())
    }

    pub(crate) fn cover(&self, tool: &str, part: &Part) -> bool {
        let mut own = self.granted.iter().filter(|approval| approval.tool == tool);
        own.any(|approval| matches!(&approval.approved, Approved::Pattern(pattern) if pattern.allows(part)))
    }

    /// Gives the approval that now stands, which is an earlier one if it says the same.
    pub fn grant(&mut self, approval: Approval) -> Result<Approval, Refusal> {
        Call::check_tool_name(&approval.tool)?;
        let is_same =
            |other: &&Approval| other.tool == approval.tool && other.approved == approval.approved;
        if let Some(same) = self.granted.iter().find(is_same) {
            return Ok(same.clone());
        }
        if self.granted.len() >= limits::APPROVALS_PER_SESSION {
            let most = limits::APPROVALS_PER_SESSION;
            return Err(Refusal::Value(format!(
                "the session has {most} approvals; revoke some, or approve a pattern"
            )));
        }
        self.granted.push(approval.clone());
        Ok(approval)
    }

    pub fn remove(&mut self, id: Uuid) -> Result<Approval, Refusal> {
        let at = self.granted.iter().position(|approval| approval.id == id);
        at.map(|at| self.granted.remove(at)).ok_or(Refusal::NotFound("approval"))
    }

    pub fn request(&self, id: Uuid, now: Timestamp) -> Result<&RequestState, Refusal> {
        self.requests
            .iter()
            .find(|request| request.id == id && now < request.expires_at)
            .ok_or(Self::NO_REQUEST)
    }

    /// The request for a call that needs approval: the one that waits, else the refusal of the
    /// last one, which is told once, else a new one with `id`.
    pub fn ask(
        &mut self,
        call: &SplitCall,
        id: Uuid,
        now: Timestamp,
    ) -> Result<RequestState, Refusal> {
        let (tool, digest) = (&call.call.tool, call.digest());
        let is_same = |request: &RequestState| request.tool == *tool && request.digest == digest;
        let is_pending = |request: &RequestState| request.status == RequestStatus::Pending;
        self.requests.retain(|request| now < request.expires_at);
        let earlier = self.requests.iter().find(|request| is_same(request)).cloned();
        self.requests.retain(|request| !is_same(request) || is_pending(request));
        if let Some(earlier) = earlier.filter(|request| request.status != RequestStatus::Approved) {
            return Ok(earlier);
        }
        let most = limits::PENDING_REQUESTS_PER_SESSION;
        if self.requests.iter().filter(|request| is_pending(request)).count() >= most {
            return Err(Refusal::Value(format!(
                "{most} requests are waiting in this session; answer those first"
            )));
        }
        // Only the latest answers are kept for agents that poll.
        if let Some(oldest) = self
            .requests
            .iter()
            .position(|r| !is_pending(r))
            .filter(|_| self.requests.len() >= 2 * most)
        {
            self.requests.remove(oldest);
        }
        let expires_at = now + limits::APPROVAL_REQUEST_LIFE;
        let request = RequestState {
            id,
            tool: tool.clone(),
            digest,
            expires_at,
            status: RequestStatus::Pending,
        };
        self.requests.push(request.clone());
        Ok(request)
    }

    /// Closes a pending request. An approval that it makes has the request's id.
    pub fn answer(
        &mut self,
        id: Uuid,
        answer: &Answer,
        now: Timestamp,
    ) -> Result<Option<Approval>, Refusal> {
        let is_open = |request: &&mut RequestState| {
            request.id == id && request.status == RequestStatus::Pending && now < request.expires_at
        };
        let request = self.requests.iter_mut().find(is_open).ok_or(Self::NO_REQUEST)?;
        let approved = match answer {
            Answer::Once => Some(Approved::Once(request.digest)),
            Answer::Session => Some(Approved::Exact(request.digest)),
            Answer::Pattern(text) => Some(Approved::pattern(&request.tool, text)?),
            Answer::Refuse => None,
        };
        request.status =
            if approved.is_some() { RequestStatus::Approved } else { RequestStatus::Refused };
        let tool = request.tool.clone();
        approved
            .map(|approved| self.grant(Approval { id, tool, approved, created_at: now }))
            .transpose()
    }
}

impl Session {
    /// The audit event for something that the session's user did to its approvals.
    pub fn approval_event(
        &self,
        action: &str,
        [before, after]: [Option<&Approval>; 2],
        revision: Revision,
        at: Timestamp,
    ) -> AuditEvent {
        AuditEvent {
            at,
            revision,
            actor: self.username.to_string(),
            action: format!("approval.{action}"),
            scope: self.scope.clone(),
            subject: format!("session {}", self.id),
            before: before.map(to_json),
            after: after.map(to_json),
        }
    }
}
