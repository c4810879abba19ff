//! Counts receipts for the console. The counts are stored seldom, since a busy server meets the same
//! subjects again and again, and each is a row in every scope above its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use toolgate_domain::{Activity, Chain, LogRow, ScopePath, Tally, Timestamp, day_of, limits};

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::{Error, Service, View, off_thread};

const STORE_EVERY: Duration = Duration::from_secs(60);
/// So that storing them holds up no decision for long.
const MOST_ROWS: usize = 80_000;
const PAGES_AT_ONCE: usize = 200;

#[derive(Default)]
pub(crate) struct Counter {
    unstored: Mutex<Unstored>,
    /// When all was last stored. It is held while storing, which the sealer need not wait for.
    stored_at: tokio::sync::Mutex<Timestamp>,
}

/// Counts of the receipts numbered above `after`, up to `through`.
#[derive(Default)]
struct Unstored {
    after: i64,
    through: i64,
    tally: Tally,
}

impl Unstored {
    fn following(number: i64) -> Self {
        Self { after: number, through: number, tally: Tally::default() }
    }

    fn is_full(&self) -> bool {
        self.tally.rows() >= MOST_ROWS
    }
}

impl Counter {
    fn unstored(&self) -> MutexGuard<'_, Unstored> {
        self.unstored.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the rows in a stretch, unless a gap lies before it. Those in a gap are read later.
    pub fn add(&self, after: i64, through: i64, rows: &[LogRow]) {
        let unstored = &mut *self.unstored();
        if after <= unstored.through && !unstored.is_full() {
            let new = rows.iter().filter(|row| row.number > unstored.through);
            new.for_each(|row| unstored.tally.add(&row.record));
            unstored.through = unstored.through.max(through);
        }
    }

    /// Starts again from what is stored, unless what is held follows it.
    fn follow(&self, counted: i64) {
        let mut unstored = self.unstored();
        if unstored.after != counted {
            *unstored = Unstored::following(counted);
        }
    }

    /// The number after which rows are still wanted.
    fn wants(&self, end: i64) -> Option<i64> {
        let unstored = self.unstored();
        (unstored.through < end && !unstored.is_full()).then_some(unstored.through)
    }

    fn take(&self) -> Unstored {
        let mut unstored = self.unstored();
        let next = Unstored::following(unstored.through);
        std::mem::replace(&mut unstored, next)
    }
}

impl Service {
    /// Counts of the decisions at or below a scope, over the last `days`.
    pub async fn activity(
        self: &Arc<Self>,
        view: &View,
        path: &ScopePath,
        days: i64,
    ) -> Result<Activity, Error> {
        view.scope(path)?;
        // So that the very latest call is counted. If that takes long, it goes on without the page.
        let service = self.clone();
        let counting = tokio::spawn(async move { service.count().await });
        let _ = tokio::time::timeout(limits::STORE_DEADLINE, counting).await;
        Ok(within(READ_DEADLINE, self.store.activity(path, day_of(view.now) + 1 - days)).await?)
    }

    pub(crate) async fn count_if_due(&self) -> Result<(), Error> {
        let is_late = self.clock.now() >= *self.counter.stored_at.lock().await + STORE_EVERY;
        if is_late || self.counter.unstored().is_full() { self.count().await } else { Ok(()) }
    }

    /// Stores the counts of all that was recorded before this call.
    pub async fn count(&self) -> Result<(), Error> {
        let end = within(READ_DEADLINE, self.store.log_end()).await?.receipts;
        while within(READ_DEADLINE, self.count_toward(end)).await? {}
        Ok(())
    }

    /// False once there is nothing left to do.
    async fn count_toward(&self, end: i64) -> Result<bool, Error> {
        let mut stored_at = self.counter.stored_at.lock().await;
        let counted = self.store.counted().await?;
        self.counter.follow(counted);
        if counted >= end {
            *stored_at = self.clock.now();
            return Ok(false);
        }
        for _ in 0..PAGES_AT_ONCE {
            let Some(after) = self.counter.wants(end) else { break };
            let (rows, through) = self.log_page(Chain::Receipt, after, end).await?;
            self.counter.add(after, through, &rows);
        }
        let Unstored { after, through, tally } = self.counter.take();
        let world = self.worlds.fresh().await?;
        let counts = off_thread(move || tally.finish(&world)).await;
        // If this fails, or another replica came first, the next round starts from what is stored.
        self.store.add_counts(after, through, &counts).await?;
        Ok(true)
    }
}
