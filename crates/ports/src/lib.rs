#![doc = include_str!("../README.md")]

#[cfg(feature = "contract")]
pub mod contract;
mod entry;
mod store;

use chrono::SubsecRound;
use toolgate_domain::{Checkpoint, Grant, Identity, Timestamp};

pub use entry::{Entry, admit_entries};
#[cfg(feature = "mock")]
pub use store::MockStore;
pub use store::{
    AuditQuery, Commit, Delta, LogEnd, Numbered, Page, ReceiptQuery, RequestQuery,
    SignedCheckpoint, Store, StoreError,
};

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot sign: {0}")]
pub struct SignError(pub String);

#[cfg_attr(feature = "mock", mockall::automock)]
pub trait Signer: Send + Sync {
    /// The grant as a compact JWT.
    fn sign(&self, grant: &Grant) -> Result<String, SignError>;

    /// The public keys, as the JSON text of a JWK set.
    fn public_keys(&self) -> String;
}

/// Signs the audit log's checkpoints, and knows its signature again.
#[cfg_attr(feature = "mock", mockall::automock)]
pub trait Notary: Send + Sync {
    fn sign(&self, checkpoint: &Checkpoint) -> Result<String, SignError>;

    /// What it says, and whether one of [`Notary::keys`] signed it.
    fn read(&self, signed: &str) -> Option<(Checkpoint, bool)>;

    /// Every public key, retired ones too, as the JSON text of a JWK set.
    fn keys(&self) -> String;
}

#[cfg_attr(feature = "mock", mockall::automock)]
pub trait Clock: Send + Sync {
    /// In whole milliseconds, which every store keeps exactly.
    fn now(&self) -> Timestamp;
}

/// Encrypts what the store must hold but not be able to read.
#[cfg_attr(feature = "mock", mockall::automock)]
pub trait Sealer: Send + Sync {
    /// The result opens only with the same `label`.
    fn seal(&self, label: &[u8], plain: &[u8]) -> Option<String>;

    fn open(&self, label: &[u8], sealed: &str) -> Option<Vec<u8>>;
}

/// An OpenID Connect provider. Errors are for the person who is signing in.
#[async_trait::async_trait]
pub trait IdentityProvider: Send + Sync {
    /// Where to send the browser, and a secret to keep until it comes back to `callback`.
    async fn begin(&self, callback: &str) -> Result<(String, String), String>;

    async fn finish(
        &self,
        callback: &str,
        kept: &str,
        state: &str,
        code: &str,
    ) -> Result<Identity, String>;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        chrono::Utc::now().trunc_subsecs(3)
    }
}
