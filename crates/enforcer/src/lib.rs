#![doc = include_str!("../README.md")]

mod token;

use std::sync::Arc;

use toolgate_domain::{Approvals, Context, Layer, ListStatus, Policy, Relevance};

pub use token::{PolicyToken, Verifier, read_unverified_checkpoint};
pub use toolgate_domain::{Basis, Call, Decision, Timestamp, Verdict};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the public keys are not a JWK set: {0}")]
    Keys(String),
    #[error("the policy token is signed by a key that is not known here")]
    UnknownKey,
    #[error("the policy token is not valid: {0}")]
    Token(String),
    #[error("the policy token has expired; take a turn for a new one")]
    Expired,
    #[error("{0}")]
    Bundle(String),
}

/// A verified token with its rules.
#[derive(Debug, Clone)]
pub struct Enforcer {
    token: PolicyToken,
    policy: Policy,
}

impl Enforcer {
    pub fn new(token: PolicyToken, bundle: &str) -> Result<Self, Error> {
        Self::read(token, bundle, None)
    }

    /// For a process that judges these calls and no others: it skips the rules that cannot bear on them.
    pub fn only_for(token: PolicyToken, bundle: &str, calls: &Relevance) -> Result<Self, Error> {
        Self::read(token, bundle, Some(calls))
    }

    fn read(token: PolicyToken, bundle: &str, calls: Option<&Relevance>) -> Result<Self, Error> {
        let policy = Policy::from_bundle(bundle, token.claims().bundle, calls)
            .map_err(|error| Error::Bundle(error.0))?;
        Ok(Self { token, policy })
    }

    /// Puts the embedder's own asks and denies above the signed rules.
    pub fn under(self, safeguards: Layer) -> Self {
        let layers = [Arc::new(safeguards)].into_iter().chain(self.policy.layers().iter().cloned());
        Self { policy: Policy::new(layers.collect()), ..self }
    }

    pub fn token(&self) -> &PolicyToken {
        &self.token
    }

    /// With [`Enforcer::context`], for a caller that wants each part's verdict.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn context(&self, now: Timestamp) -> Context {
        let claims = self.token.claims();
        let degraded = self.token.status == ListStatus::Degraded || self.token.has_expired(now);
        Context {
            request: claims.request,
            degraded,
            ..Context::new(claims.surface, claims.request.mode, now)
        }
    }

    pub fn decide(&self, call: &Call, now: Timestamp) -> Decision {
        self.policy.judge(&call.split(), &self.context(now), &Approvals::default()).decision()
    }

    /// Whether the tool may be shown to the model.
    pub fn offers(&self, tool: &str, now: Timestamp) -> bool {
        self.policy.offers(tool, &self.context(now))
    }

    /// Drops the tools that may not be shown.
    pub fn filter<T>(&self, tools: &mut Vec<T>, name: impl Fn(&T) -> &str, now: Timestamp) {
        tools.retain(|tool| self.offers(name(tool), now));
    }
}
