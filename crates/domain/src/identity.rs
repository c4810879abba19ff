use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::choice;
use crate::{Digest, ScopePath, Surface, Timestamp, Username};

choice! {
    /// What a user is to a scope and to all below it.
    pub enum Role { Member, Auditor, Owner }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub username: Username,
    pub admin: bool,
    /// A disabled user has no live credential and can be given none.
    pub disabled: bool,
    /// Who they are to the identity provider, once they have signed in through it.
    pub subject: Option<String>,
}

/// What an agent token is fixed to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentGrant {
    pub surface: Surface,
    /// If set, sessions open only there and below.
    pub scope: Option<ScopePath>,
}

/// A token, known only by the hash of its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub id: Uuid,
    pub username: Username,
    pub name: String,
    /// Absent on a personal token.
    pub agent: Option<AgentGrant>,
    pub secret_hash: Digest,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

impl Credential {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.revoked_at.is_none() && now < self.expires_at
    }
}
