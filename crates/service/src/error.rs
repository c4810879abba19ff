use std::time::Duration;

use toolgate_domain::{Invalid, Refusal};
use toolgate_ports::{SignError, StoreError};

/// Why a use case gave no result. The text is safe to show to the caller.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(
        "the token is missing, unknown, expired or revoked; \
         send a live one as `Authorization: Bearer <token>`"
    )]
    Unauthenticated,
    #[error("this token has made too many requests; slow down and try again")]
    RateLimited { retry_after: Duration },
    #[error(
        "too many sign-ins from this address have failed; check the token, and try again shortly"
    )]
    TooManyFailures,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the server has not loaded its policy yet; try again shortly")]
    Starting,
    #[error("the policy store is not available; try again shortly")]
    Unavailable(#[from] StoreError),
    #[error("the token could not be signed; the server's log has the cause")]
    Signing(#[from] SignError),
}

impl Error {
    /// For the operator's log, with what a caller may not see.
    pub fn cause(&self) -> String {
        std::error::Error::source(self).map_or_else(|| self.to_string(), ToString::to_string)
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Refused(invalid.into())
    }
}

/// Gives up on a store that does not answer in time.
pub(crate) async fn within<T, E: From<StoreError>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let late = |_| Err(StoreError::Unavailable(format!("no answer within {limit:?}")).into());
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
