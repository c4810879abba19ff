//! What a replica does in the background.

use std::sync::Arc;
use std::time::Duration;

use crate::{Error, Service};

#[derive(Debug, Clone, Copy)]
enum Chore {
    /// Requests never rely on it; it keeps the last-known denies recent in case the store goes away.
    Poll,
    Seal,
    Count,
    Erase,
    CleanUp,
}

pub(crate) fn start(service: &Arc<Service>) {
    for (chore, seconds, words) in [
        (Chore::Poll, 1, "read the store"),
        (Chore::Seal, 1, "seal the audit log"),
        (Chore::Count, 1, "count receipts"),
        (Chore::Erase, 10, "erase recorded arguments"),
        (Chore::CleanUp, 30, "delete what has expired"),
    ] {
        let service = Arc::downgrade(service);
        tokio::spawn(async move {
            let mut was_failing = false;
            loop {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                let Some(service) = service.upgrade() else { return };
                let outcome = service.run(chore).await;
                match &outcome {
                    Err(error) if !was_failing => {
                        tracing::error!(error = error.cause(), "cannot {words}")
                    }
                    Ok(()) if was_failing => tracing::info!("can {words} again"),
                    _ => {}
                }
                was_failing = outcome.is_err();
            }
        });
    }
}

impl Service {
    async fn run(&self, chore: Chore) -> Result<(), Error> {
        match chore {
            Chore::Poll => {
                self.limiter.iter().for_each(|limiter| limiter.retain_recent());
                self.failures.retain_recent();
                self.metrics.record_queue.set(self.recorder.waiting() as i64);
                let world = self.worlds.refresh_patiently().await;
                self.metrics.store_readable.set(world.is_ok().into());
                self.metrics.revision.set(world?.revision);
            }
            Chore::Seal => {
                let started = self.clock.now();
                self.seal().await?;
                self.metrics.sealed_at.set(started.timestamp());
            }
            Chore::Count => self.count_if_due().await?,
            Chore::Erase => drop(self.go_on_erasing().await?),
            Chore::CleanUp => self.clean_up().await?,
        }
        Ok(())
    }
}
