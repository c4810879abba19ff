//! Counts receipts for the console. The counts are stored seldom, since a busy server meets the same
//! subjects again and again, and each is a row in every scope above its own.

use std::time::Duration;

use toolgate_domain::{Activity, Chain, LogRow, ScopePath, Tally, Timestamp, day_of, limits};

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::sealing::ROWS_AT_ONCE;
use crate::{Error, Service, View};

const STORE_EVERY: Duration = Duration::from_secs(60);
/// So that storing them holds up no decision for long.
const MOST_COUNTS: usize = 20_000;
const PAGES_AT_ONCE: usize = 200;

/// Counts of the receipts numbered above `after`, up to `through`, that are not stored yet.
#[derive(Default)]
pub(crate) struct Unstored {
    after: i64,
    through: i64,
    tally: Tally,
    since: Timestamp,
}

impl Unstored {
    /// Takes the rows in a stretch, unless a gap lies before it. Those in a gap are read later.
    pub fn add(&mut self, after: i64, through: i64, rows: &[LogRow]) {
        if after <= self.through && self.tally.len() < MOST_COUNTS {
            rows.iter()
                .filter(|row| row.number > self.through)
                .for_each(|row| self.tally.add(&row.record));
            self.through = self.through.max(through);
        }
    }
}

impl Service {
    /// Counts of the decisions at or below a scope, over the last `days`.
    pub async fn activity(
        &self,
        view: &View,
        path: &ScopePath,
        days: i64,
    ) -> Result<Activity, Error> {
        view.scope(path)?;
        // So that the very latest call is counted. If counting is far behind, the page does not wait.
        let _ = within(limits::STORE_DEADLINE, self.count()).await;
        Ok(within(READ_DEADLINE, self.store.activity(path, day_of(view.now) + 1 - days)).await?)
    }

    pub(crate) async fn count_if_due(&self) -> Result<(), Error> {
        let unstored = self.unstored.lock().await;
        let is_due =
            unstored.tally.len() >= MOST_COUNTS || self.clock.now() >= unstored.since + STORE_EVERY;
        drop(unstored);
        if is_due { self.count().await } else { Ok(()) }
    }

    /// Stores the counts of all that was recorded before this call.
    pub async fn count(&self) -> Result<(), Error> {
        let end = within(READ_DEADLINE, self.store.log_end()).await?.receipts;
        while within(READ_DEADLINE, self.count_toward(end)).await? {}
        Ok(())
    }

    /// Says whether there may be more to count.
    async fn count_toward(&self, end: i64) -> Result<bool, Error> {
        let mut held = self.unstored.lock().await;
        let (after, since) = (self.store.counted().await?, self.clock.now());
        // If this fails or is cut short, it is due again at once.
        let mut unstored = std::mem::take(&mut *held);
        if unstored.after != after {
            unstored = Unstored { after, through: after, ..Unstored::default() };
        }
        for _ in 0..PAGES_AT_ONCE {
            if unstored.through >= end || unstored.tally.len() >= MOST_COUNTS {
                break;
            }
            let (rows, through) = self.log_page(Chain::Receipt, unstored.through, end).await?;
            unstored.add(unstored.through, through, &rows);
        }
        let Unstored { through, tally, .. } = unstored;
        let mut is_stored = true;
        if through > after {
            let world = self.worlds.fresh().await?;
            let counts = crate::off_thread(move || tally.finish(&world)).await;
            // If another replica came first, the next round starts from where that one got to.
            is_stored = self.store.add_counts(after, through, &counts).await?;
        }
        let has_more = !is_stored || through < end;
        *held = Unstored {
            after: through,
            through,
            tally: Tally::default(),
            since: if has_more { Timestamp::default() } else { since },
        };
        Ok(has_more)
    }

    /// The first rows above `after`, and the number up to which no others lie.
    pub(crate) async fn log_page(
        &self,
        chain: Chain,
        after: i64,
        end: i64,
    ) -> Result<(Vec<LogRow>, i64), Error> {
        let rows = self.store.log_rows(chain, after, end, ROWS_AT_ONCE).await?;
        let through = rows.get(ROWS_AT_ONCE - 1).map_or(end, |last| last.number);
        Ok((rows, through))
    }
}
