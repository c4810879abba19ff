use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{ClientRequest, Digest, Grant, Origin, Revision, ScopePath, Surface, Username};

/// The body of a policy token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    pub iss: String,
    pub aud: String,
    pub sub: Username,
    pub iat: i64,
    pub exp: i64,
    pub jti: Uuid,
    pub session: Uuid,
    pub scope: ScopePath,
    pub surface: Surface,
    pub revision: Revision,
    pub request: ClientRequest,
    /// [`Policy::bundle_digest`](crate::Policy::bundle_digest).
    pub bundle: Digest,
    pub agent_privileges: Vec<u8>,
    pub pre_approved_agent_privileges: Vec<u8>,
    /// [`ToolLists`](crate::ToolLists) as JSON text, which is how GitLab's agent service reads it.
    pub tool_access_policies: String,
}

impl Claims {
    /// The header's `typ`, which keeps any other JWT from passing as a policy.
    pub const TYPE: &str = "toolgate-policy+jwt";
    pub const DEFAULT_ISSUER: &str = "toolgate";
    pub const DEFAULT_AUDIENCE: &str = "toolgate-agent";

    pub fn origin(&self) -> Origin {
        Origin {
            session: self.session,
            username: self.sub.clone(),
            scope: self.scope.clone(),
            revision: self.revision,
        }
    }

    pub fn new(grant: &Grant, issuer: &str, audience: &str, jti: Uuid) -> Self {
        Self {
            iss: issuer.into(),
            aud: audience.into(),
            sub: grant.username.clone(),
            iat: grant.issued_at.timestamp(),
            exp: grant.expires_at.timestamp(),
            jti,
            session: grant.session,
            scope: grant.scope.clone(),
            surface: grant.surface,
            revision: grant.revision,
            request: grant.request,
            bundle: grant.bundle,
            agent_privileges: grant.request.offered().numbers(),
            pre_approved_agent_privileges: grant.pre_approved.numbers(),
            tool_access_policies: grant.lists.clone(),
        }
    }
}
