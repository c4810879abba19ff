//! Erases recorded arguments a few at a time, so that decisions are written in between.

use std::time::{Duration, Instant};

use toolgate_domain::{ScopePath, Timestamp, Username};

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::{Caller, Error, Service};

/// How long a request waits for its erasure.
const WAIT: Duration = Duration::from_secs(100);

impl Service {
    /// Gives the time before which arguments are erased, and whether they all are by now. An erasure
    /// that has been committed goes on in the background, even after a restart.
    pub async fn erase(
        &self,
        caller: &Caller,
        path: &ScopePath,
        until: Option<Timestamp>,
        username: Option<&Username>,
    ) -> Result<(Timestamp, bool), Error> {
        let (until, _) =
            self.edit(caller, |plan| plan.erase_arguments(path, until, username.cloned())).await?;
        Ok((until, self.go_on_erasing().await.unwrap_or(false)))
    }

    /// Says whether nothing is left to erase.
    pub(crate) async fn go_on_erasing(&self) -> Result<bool, Error> {
        let started = Instant::now();
        while within(READ_DEADLINE, self.store.erase_some()).await? {
            if started.elapsed() > WAIT {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
