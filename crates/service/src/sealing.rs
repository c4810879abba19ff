//! Chains what has been recorded, signs checkpoints, and lets old receipts go. No request waits for it.

use std::time::Duration;

use toolgate_domain::{Chain, Checkpoint, Expired, LogRow, Timestamp};
use toolgate_ports::{LogEnd, SignedCheckpoint};

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::{Error, Service};

pub(crate) const ROWS_AT_ONCE: usize = 500;
/// Of each chain.
const BYTES_PER_CHECKPOINT: usize = 16 << 20;
/// An export that began before receipts expired has this long to read them.
const GRACE: Duration = Duration::from_secs(60 * 60);

impl Service {
    /// What a stored checkpoint says, and whether one of our keys signed it.
    pub(crate) fn read_checkpoint(&self, stored: &SignedCheckpoint) -> (Checkpoint, bool) {
        let (checkpoint, is_ours) = self.notary.read(&stored.signed).unwrap_or_default();
        (
            Checkpoint { number: stored.number, ..checkpoint },
            is_ours && checkpoint.number == stored.number,
        )
    }

    /// Only a signed time counts, or editing a row could make receipts expire.
    async fn checkpoint_before(&self, time: Timestamp) -> Result<Option<Checkpoint>, Error> {
        let read =
            self.store.latest_checkpoint(Some(time)).await?.map(|it| self.read_checkpoint(&it));
        Ok(read.and_then(|(it, is_ours)| (is_ours && it.at <= time).then_some(it)))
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

    /// Seals everything that was recorded before this call.
    pub async fn seal(&self) -> Result<(), Error> {
        let mut last_seen = self.sealing.lock().await;
        let end = within(READ_DEADLINE, self.store.log_end()).await?;
        while within(READ_DEADLINE, self.add_checkpoint(end, &mut last_seen)).await? {}
        Ok(())
    }

    /// Seals the next stretch toward `end`. False if there was nothing to do.
    async fn add_checkpoint(&self, end: LogEnd, last_seen: &mut i64) -> Result<bool, Error> {
        let stored = self.store.latest_checkpoint(None).await?;
        let (mut head, is_ours) =
            stored.map_or((Checkpoint::default(), true), |it| self.read_checkpoint(&it));
        if head.number < std::mem::replace(last_seen, head.number) {
            tracing::error!(
                checkpoint = head.number,
                "the audit log has gone back; verify it against a saved checkpoint"
            );
        }
        if !is_ours {
            tracing::error!(
                checkpoint = head.number,
                "no key in the data folder signed the audit log's latest checkpoint; if the database was restored, restore its keys too"
            );
            head.unverified = head.number;
            // Anyone may have written it, so it can neither stop sealing nor make receipts expire.
            let end = self.store.log_end().await?;
            head.changes.row = head.changes.row.clamp(0, end.changes);
            head.receipts.row = head.receipts.row.clamp(0, end.receipts);
            head.expired = Expired::default();
        }
        let mut next = Checkpoint { number: head.number + 1, at: self.clock.now(), ..head };
        if let Some(kept_for) = self.config.keep_receipts
            && let Some(old) = self.checkpoint_before(next.at - kept_for).await?
            && old.receipts.count > next.expired.receipts.count
        {
            next.expired = Expired { checkpoint: old.number, receipts: old.receipts };
        }
        let is_behind = head.changes.row < end.changes || head.receipts.row < end.receipts;
        self.metrics.note_sealed(&head, end);
        if !is_behind && is_ours && next.expired == head.expired {
            return Ok(false);
        }

        for (chain, end) in [(Chain::Change, end.changes), (Chain::Receipt, end.receipts)] {
            let (link, mut left) = (next.link_mut(chain), BYTES_PER_CHECKPOINT);
            while link.row < end && left > 0 {
                let (rows, through) = self.log_page(chain, link.row, end).await?;
                // Counted while they are at hand, to save reading them again.
                if chain == Chain::Receipt {
                    self.counter.add(link.row, through, &rows);
                }
                rows.iter().for_each(|row| link.add(&row.record));
                link.row = through;
                left = left.saturating_sub(rows.iter().map(|row| row.record.len()).sum());
            }
        }
        let signed = SignedCheckpoint {
            number: next.number,
            at: next.at,
            last_receipt: next.receipts.row,
            signed: self.notary.sign(&next)?,
        };
        // If another replica came first, the next round starts from its checkpoint.
        self.store.add_checkpoint(&signed).await?;
        Ok(true)
    }

    /// Deletes ended sessions and approval requests, and the receipts that have expired.
    pub async fn clean_up(&self) -> Result<(), Error> {
        let now = self.clock.now();
        let expired = within(READ_DEADLINE, self.checkpoint_before(now - GRACE))
            .await?
            .unwrap_or_default()
            .expired;
        while within(READ_DEADLINE, self.store.sweep(now, &expired)).await? {}
        Ok(())
    }
}
