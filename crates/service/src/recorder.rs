//! Group commit: what arrives while one transaction is syncing shares the next.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use toolgate_domain::limits;
use toolgate_ports::{Entry, Store, StoreError};

use crate::error::within;

const LARGEST_GROUP: usize = 256;

type Waiting = (Entry, oneshot::Sender<Result<bool, StoreError>>);

pub(crate) struct Recorder(mpsc::Sender<Waiting>);

impl Recorder {
    pub fn spawn(store: Arc<dyn Store>) -> Self {
        let (queue, waiting) = mpsc::channel(limits::RECORD_QUEUE);
        tokio::spawn(write_groups(store, waiting));
        Self(queue)
    }

    pub fn waiting(&self) -> usize {
        self.0.max_capacity() - self.0.capacity()
    }

    /// True once the entry is durable; false if it was stale.
    pub async fn record(&self, entry: Entry) -> Result<bool, StoreError> {
        let unavailable = |why: &str| StoreError::Unavailable(why.into());
        let (reply, outcome) = oneshot::channel();
        self.0.try_send((entry, reply)).map_err(|_| unavailable("the record queue is full"))?;
        outcome.await.map_err(|_| unavailable("the recorder has stopped"))?
    }
}

async fn write_groups(store: Arc<dyn Store>, mut waiting: mpsc::Receiver<Waiting>) {
    let mut group = Vec::with_capacity(LARGEST_GROUP);
    let mut was_failing = false;
    while waiting.recv_many(&mut group, LARGEST_GROUP).await > 0 {
        // A request that gave up was answered otherwise, so its entry would not be true.
        let awaited = group.drain(..).filter(|(_, reply)| !reply.is_closed());
        let (entries, replies): (Vec<_>, Vec<_>) = awaited.unzip();
        if entries.is_empty() {
            continue;
        }
        let outcome = within(limits::STORE_DEADLINE, store.record(&entries)).await;
        match (std::mem::replace(&mut was_failing, outcome.is_err()), &outcome) {
            (false, Err(error)) => {
                tracing::error!(%error, "cannot write to the store; answers are degraded")
            }
            (true, Ok(_)) => tracing::info!("can write to the store again"),
            _ => {}
        }
        let outcomes = match outcome {
            Ok(written) => written.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); entries.len()],
        };
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            // The request may have left meanwhile.
            let _ = reply.send(outcome);
        }
    }
}
