//! The audit log as JSON lines, read a page at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use toolgate_domain::{Chain, Checkpoint, ExportLine, Refusal, ScopePath};
use toolgate_ports::{SignedCheckpoint, StoreError};

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::sealing::ROWS_AT_ONCE;
use crate::{Caller, Error, Service};

pub struct Export {
    service: Arc<Service>,
    start: Option<String>,
    /// The last checkpoint's number, with the chains as far as the lines have taken them.
    reached: Checkpoint,
    last: i64,
    coming: VecDeque<(SignedCheckpoint, Checkpoint)>,
}

impl Service {
    /// Seals the log, and gives its latest checkpoint and every public key.
    pub async fn audit_head(
        &self,
        caller: &Caller,
    ) -> Result<(SignedCheckpoint, serde_json::Value), Error> {
        self.refresh(caller).await?;
        let view = self.view(caller)?;
        view.world.audit_reach(&view.actor, &ScopePath::instance()).map_err(|_| {
            Refusal::Forbidden(
                "the log covers every group, so it takes an admin or an Auditor of /".into(),
            )
        })?;
        within(READ_DEADLINE, self.seal()).await?;
        let latest = within(READ_DEADLINE, self.store.latest_checkpoint(None)).await?;
        let latest =
            latest.ok_or_else(|| Refusal::Value("nothing has been recorded yet".into()))?;
        let keys = serde_json::from_str(&self.notary.keys())
            .map_err(|error| StoreError::Corrupt(error.to_string()))?;
        Ok((latest, keys))
    }

    /// All that was recorded before this call, or with `after` what follows that checkpoint.
    pub async fn export(self: &Arc<Self>, caller: &Caller, after: i64) -> Result<Export, Error> {
        let (latest, keys) = self.audit_head(caller).await?;
        let mut from = None;
        if after != 0 {
            let found = within(READ_DEADLINE, self.store.checkpoints(after, 1)).await?.pop();
            from = Some(found.filter(|it| it.number == after && after <= latest.number).ok_or_else(|| {
                Refusal::Value(format!("the log has no checkpoint {after}, or no longer; export it from the beginning"))
            })?);
        }
        let mut reached = from.as_ref().map(|it| self.read_checkpoint(it).0).unwrap_or_default();
        reached.skip(self.read_checkpoint(&latest).0.expired);
        let start = Some(ExportLine::start(keys, from.map(|it| it.signed), latest.signed));
        Ok(Export {
            service: self.clone(),
            start,
            reached,
            last: latest.number,
            coming: VecDeque::new(),
        })
    }
}

impl Export {
    /// Some whole lines, or nothing at the end.
    pub async fn next_lines(&mut self) -> Result<Option<String>, Error> {
        if self.start.is_some() {
            return Ok(self.start.take());
        }
        let Self { service, reached, coming, .. } = self;
        if coming.is_empty() && reached.number < self.last {
            let stored =
                within(READ_DEADLINE, service.store.checkpoints(reached.number + 1, ROWS_AT_ONCE))
                    .await?;
            let wanted = stored.into_iter().filter(|it| it.number <= self.last);
            coming.extend(wanted.map(|it| (it.clone(), service.read_checkpoint(&it).0)));
        }
        let Some((stored, goal)) = coming.front() else { return Ok(None) };
        let mut lines = String::new();
        for chain in Chain::ALL.iter().copied() {
            let (link, end) = (reached.link_mut(chain), goal.link(chain).row);
            if link.row < end {
                let rows = within(
                    READ_DEADLINE,
                    service.store.log_rows(chain, link.row, end, ROWS_AT_ONCE),
                )
                .await?;
                rows.iter().for_each(|row| ExportLine::write_record(&mut lines, chain, link, row));
                if rows.len() == ROWS_AT_ONCE {
                    return Ok(Some(lines));
                }
                link.row = end;
            }
        }
        // What is signed is the start for what follows, so that one altered record spoils no later export.
        *reached = *goal;
        lines += &ExportLine::checkpoint(stored.number, stored.signed.clone());
        coming.pop_front();
        Ok(Some(lines))
    }
}
