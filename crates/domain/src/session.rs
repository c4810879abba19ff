use chrono::SubsecRound;
use uuid::Uuid;

use crate::digest::to_json;
use crate::error::choice;
use crate::{
    Actor, Approvals, ClientRequest, Context, Credential, Digest, GroupSet, Origin, Policy,
    Refusal, Revision, ScopePath, Surface, Timestamp, Username, World,
};

/// One agent's run in one scope.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    pub id: Uuid,
    pub username: Username,
    pub scope: ScopePath,
    pub surface: Surface,
    pub request: ClientRequest,
    /// The client's own name for itself.
    pub agent: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub approvals: Approvals,
    /// Counts writes to the session, so that a replica can tell that its copy is stale.
    pub version: i64,
}

impl Session {
    pub const NOT_FOUND: Refusal = Refusal::NotFound("session");

    /// Checks that the credential may use this session now.
    pub fn admit(
        &self,
        credential: &Credential,
        world: &World,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        credential.agent_grant()?;
        let admitted = credential.username == self.username
            && now < self.expires_at
            && world.admit(credential, &self.scope) == Ok(self.surface);
        admitted.then_some(()).ok_or(Self::NOT_FOUND)
    }

    /// Checks that the credential is that of the session's user in person, who alone may approve.
    pub fn admit_person(
        &self,
        credential: &Credential,
        world: &World,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let actor = Actor::administering_with(credential)?;
        let admitted = credential.username == self.username
            && now < self.expires_at
            && world.usable(&actor, &self.scope).is_ok();
        admitted.then_some(()).ok_or(Self::NOT_FOUND)
    }

    pub fn origin(&self, revision: Revision) -> Origin {
        Origin {
            session: self.id,
            username: self.username.clone(),
            scope: self.scope.clone(),
            revision,
        }
    }

    pub fn policy(&self, world: &World) -> Policy {
        world.policy(&self.scope, Some(&self.username))
    }

    pub fn context(&self, now: Timestamp, degraded: bool) -> Context {
        Context { surface: self.surface, request: self.request, now, degraded, observing: false }
    }
}

choice! {
    /// Something that the policy lets a client offer its user.
    pub enum Capability { ToolCallApproval, ToolCallPatternApproval, DuoAutoMode }
}

/// What a session is given for one turn, ready to sign.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub session: Uuid,
    pub username: Username,
    pub scope: ScopePath,
    pub surface: Surface,
    pub request: ClientRequest,
    pub revision: Revision,
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
    pub pre_approved: GroupSet,
    /// [`ToolLists`](crate::ToolLists) as JSON text.
    pub lists: String,
    pub bundle: Digest,
    /// An offline enforcer should check an ask with the server before it prompts.
    pub has_approvals: bool,
    pub capabilities: Vec<Capability>,
}

impl Grant {
    /// Resolves every tool. The grant ends at `latest`, or sooner if a rule does.
    pub fn new(
        session: &Session,
        policy: &Policy,
        context: &Context,
        revision: Revision,
        latest: Timestamp,
    ) -> Self {
        let (lists, pre_approved) = policy.lists(context);
        let mut capabilities = Vec::new();
        if policy.settings().asks_by_default() {
            capabilities
                .extend([Capability::ToolCallApproval, Capability::ToolCallPatternApproval]);
        }
        if policy.settings().auto_mode.value && !context.degraded {
            capabilities.push(Capability::DuoAutoMode);
        }
        Self {
            session: session.id,
            username: session.username.clone(),
            scope: session.scope.clone(),
            surface: session.surface,
            request: session.request,
            revision,
            issued_at: context.now,
            expires_at: policy
                .next_expiry(context.now)
                .map_or(latest, |end| end.min(latest))
                .trunc_subsecs(0),
            pre_approved,
            lists: to_json(&lists),
            bundle: policy.bundle_digest(),
            has_approvals: !session.approvals.granted().is_empty(),
            capabilities,
        }
    }
}
