use async_trait::async_trait;
use toolgate_domain::{
    Activity, ApprovalRequest, AuditEvent, AuditReach, Basis, Chain, Change, CountKey, Expired,
    LogRow, Planned, Receipt, Revision, ScopePath, SeenTool, Session, Sighting, Timestamp,
    ToolName, Username, Verdict, World,
};
use uuid::Uuid;

use crate::Entry;

/// The text is for the operator's log, never for a client.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Unavailable(String),
    #[error("stored data cannot be read: {0}")]
    Corrupt(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    Done,
    /// Another change came first. Nothing was written.
    Conflict,
}

/// The changes that lead from an earlier revision to `revision`.
#[derive(Debug, Clone, PartialEq)]
pub struct Delta {
    pub revision: Revision,
    pub changes: Vec<Change>,
}

/// A row of the record, with its place in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Numbered<T> {
    pub number: i64,
    pub item: T,
}

/// A stretch of the record, newest first.
#[derive(Debug, Clone, Copy, Default)]
pub struct Page {
    pub limit: usize,
    /// Only rows numbered below this.
    pub below: Option<i64>,
    /// Only rows numbered this or above, which bounds the search for a rare one.
    pub floor: Option<i64>,
    /// From this time, inclusive.
    pub from: Option<Timestamp>,
    /// Up to this time, exclusive.
    pub until: Option<Timestamp>,
}

#[derive(Debug, Clone, Default)]
pub struct AuditQuery {
    pub page: Page,
    pub actor: Option<String>,
    pub action: Option<String>,
    /// Only the [history](AuditEvent::ON_POLICY) of this one scope.
    pub policy_of: Option<ScopePath>,
}

#[derive(Debug, Clone, Default)]
pub struct ReceiptQuery {
    pub page: Page,
    pub id: Option<Uuid>,
    pub session: Option<Uuid>,
    pub username: Option<Username>,
    pub tool: Option<String>,
    pub verdict: Option<Verdict>,
    pub basis: Option<Basis>,
}

/// A user's approval requests that are still pending at `now`, newest first.
#[derive(Debug, Clone)]
pub struct RequestQuery {
    pub username: Username,
    pub id: Option<Uuid>,
    pub now: Timestamp,
    pub limit: usize,
}

/// The highest row number in each chain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LogEnd {
    pub changes: i64,
    pub receipts: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignedCheckpoint {
    pub number: i64,
    pub at: Timestamp,
    /// No later receipt may have this row number or a lower one, even once all have expired.
    pub last_receipt: i64,
    pub signed: String,
}

/// Each call is one transaction, and a write is durable when the call returns.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait Store: Send + Sync {
    /// Connects and brings the schema up to date. Called once, before all else.
    async fn prepare(&self) -> Result<(), StoreError>;

    async fn revision(&self) -> Result<Revision, StoreError>;

    /// Everything, at one revision. A row that cannot be decoded fails the load.
    async fn load(&self) -> Result<World, StoreError>;

    /// What was committed after `revision`, or nothing if the store no longer knows.
    async fn changes_since(&self, revision: Revision) -> Result<Option<Delta>, StoreError>;

    /// Writes the changes and their audit events, if the plan started from the current revision.
    async fn commit(&self, planned: &Planned) -> Result<Commit, StoreError>;

    /// Writes each entry that [`admit_entries`](crate::admit_entries) admits, and says which.
    async fn record(&self, entries: &[Entry]) -> Result<Vec<bool>, StoreError>;

    async fn session(&self, id: Uuid) -> Result<Option<Session>, StoreError>;

    async fn audit_events(
        &self,
        reach: &AuditReach,
        query: &AuditQuery,
    ) -> Result<Vec<Numbered<AuditEvent>>, StoreError>;

    async fn receipts(
        &self,
        reach: &AuditReach,
        query: &ReceiptQuery,
    ) -> Result<Vec<Numbered<Receipt>>, StoreError>;

    async fn approval_requests(
        &self,
        query: &RequestQuery,
    ) -> Result<Vec<ApprovalRequest>, StoreError>;

    /// Keeps one for each user, scope, tool and definition, and only each user's newest.
    async fn add_sightings(&self, sightings: &[Sighting]) -> Result<(), StoreError>;

    /// The definitions seen most lately, each once; with `tool`, only that one's.
    async fn seen_tools(
        &self,
        reach: &AuditReach,
        tool: Option<ToolName>,
    ) -> Result<Vec<SeenTool>, StoreError>;

    /// Numbers at or below which no row will be committed any more.
    async fn log_end(&self) -> Result<LogEnd, StoreError>;

    /// The first `most` rows numbered above `after`, up to `through`.
    async fn log_rows(
        &self,
        chain: Chain,
        after: i64,
        through: i64,
        most: usize,
    ) -> Result<Vec<LogRow>, StoreError>;

    /// Stores it, unless its number is taken.
    async fn add_checkpoint(&self, checkpoint: &SignedCheckpoint) -> Result<bool, StoreError>;

    /// The first `most` numbered `from` or above.
    async fn checkpoints(
        &self,
        from: i64,
        most: usize,
    ) -> Result<Vec<SignedCheckpoint>, StoreError>;

    /// The last of all, or of those made by a time.
    async fn latest_checkpoint(
        &self,
        until: Option<Timestamp>,
    ) -> Result<Option<SignedCheckpoint>, StoreError>;

    /// The number of the last receipt that [`Store::activity`] counts.
    async fn counted(&self) -> Result<i64, StoreError>;

    /// Adds the counts of the receipts up to `through`, unless [`Store::counted`] has moved on from `after`.
    async fn add_counts(
        &self,
        after: i64,
        through: i64,
        counts: &[(CountKey, i64)],
    ) -> Result<bool, StoreError>;

    async fn activity(&self, scope: &ScopePath, from_day: i64) -> Result<Activity, StoreError>;

    /// Deletes some of the sessions and approval requests that have ended, and of what has
    /// `expired`. Says whether there may be more.
    async fn sweep(&self, now: Timestamp, expired: &Expired) -> Result<bool, StoreError>;

    /// Carries out a little of the erasures that have been committed. Says whether there may be more.
    async fn erase_some(&self) -> Result<bool, StoreError>;

    /// Finishes what is under way and lets go of the database.
    async fn close(&self);
}
