//! The store, written once in the SQL that PostgreSQL and SQLite share. An engine's crate
//! supplies its pools, its migrations and a [`Dialect`].

mod activity;
mod backup;
mod chain;
mod connection;
mod driver;
mod erasures;
mod load;
mod log;
mod pool;
mod receipts;
mod requests;
mod rules;
mod sessions;
mod sightings;
mod write;

use async_trait::async_trait;
use toolgate_domain::{
    Activity, ApprovalRequest, AuditEvent, AuditReach, Chain, CountKey, Expired, LogRow, Planned,
    Receipt, Revision, ScopePath, SeenTool, Session, Sighting, Timestamp, ToolName, World,
};
use toolgate_ports::{
    AuditQuery, Commit, Delta, Entry, LogEnd, Numbered, ReceiptQuery, RequestQuery,
    SignedCheckpoint, Store, StoreError,
};
use uuid::Uuid;

pub use backup::TABLES;
use connection::{Connection, Intent};
pub use driver::{Dialect, Driver, Pools};

type Result<T, E = StoreError> = std::result::Result<T, E>;

pub struct SqlStore(Box<dyn Driver>);

impl SqlStore {
    pub fn new(driver: impl Driver + 'static) -> Self {
        Self(Box::new(driver))
    }

    async fn open(&self, intent: Intent) -> Result<Connection> {
        Ok(Connection::new(self.0.open(intent).await?, self.0.dialect()))
    }
}

#[async_trait]
impl Store for SqlStore {
    async fn prepare(&self) -> Result<()> {
        self.0.migrate(None).await
    }

    async fn revision(&self) -> Result<Revision> {
        load::revision(&mut self.open(Intent::Read).await?).await
    }

    async fn load(&self) -> Result<World> {
        let mut db = self.open(Intent::Snapshot).await?;
        let world = load::world(&mut db).await?;
        db.commit().await.map(|()| world)
    }

    async fn changes_since(&self, revision: Revision) -> Result<Option<Delta>> {
        let mut db = self.open(Intent::Snapshot).await?;
        let delta = load::changes_since(&mut db, revision).await?;
        db.commit().await.map(|()| delta)
    }

    async fn commit(&self, planned: &Planned) -> Result<Commit> {
        write::commit(self.open(Intent::Write).await?, planned).await
    }

    async fn record(&self, entries: &[Entry]) -> Result<Vec<bool>> {
        if receipts::append_if_all_fresh(self, entries).await? {
            return Ok(vec![true; entries.len()]);
        }
        sessions::record(self.open(Intent::Write).await?, entries).await
    }

    async fn session(&self, id: Uuid) -> Result<Option<Session>> {
        sessions::find(&mut self.open(Intent::Read).await?, id).await
    }

    async fn audit_events(
        &self,
        reach: &AuditReach,
        query: &AuditQuery,
    ) -> Result<Vec<Numbered<AuditEvent>>> {
        log::audit_events(&mut self.open(Intent::Read).await?, reach, query).await
    }

    async fn receipts(
        &self,
        reach: &AuditReach,
        query: &ReceiptQuery,
    ) -> Result<Vec<Numbered<Receipt>>> {
        receipts::search(&mut self.open(Intent::Read).await?, reach, query).await
    }

    async fn approval_requests(&self, query: &RequestQuery) -> Result<Vec<ApprovalRequest>> {
        requests::pending(&mut self.open(Intent::Read).await?, query).await
    }

    async fn add_sightings(&self, sightings: &[Sighting]) -> Result<()> {
        sightings::add(self.open(Intent::Write).await?, sightings).await
    }

    async fn seen_tools(
        &self,
        reach: &AuditReach,
        tool: Option<ToolName>,
    ) -> Result<Vec<SeenTool>> {
        sightings::seen(&mut self.open(Intent::Read).await?, reach, tool.as_ref()).await
    }

    async fn log_end(&self) -> Result<LogEnd> {
        chain::end(&mut self.open(Intent::Read).await?).await
    }

    async fn log_rows(
        &self,
        of: Chain,
        after: i64,
        through: i64,
        most: usize,
    ) -> Result<Vec<LogRow>> {
        chain::rows(&mut self.open(Intent::Read).await?, of, after, through, most).await
    }

    async fn add_checkpoint(&self, checkpoint: &SignedCheckpoint) -> Result<bool> {
        chain::add(&mut self.open(Intent::WriteOnce).await?, checkpoint).await
    }

    async fn checkpoints(&self, from: i64, most: usize) -> Result<Vec<SignedCheckpoint>> {
        chain::checkpoints(&mut self.open(Intent::Read).await?, from, most).await
    }

    async fn latest_checkpoint(
        &self,
        until: Option<Timestamp>,
    ) -> Result<Option<SignedCheckpoint>> {
        chain::latest(&mut self.open(Intent::Read).await?, until).await
    }

    async fn counted(&self) -> Result<i64> {
        activity::counted(&mut self.open(Intent::Read).await?).await
    }

    async fn add_counts(
        &self,
        after: i64,
        through: i64,
        counts: &[(CountKey, i64)],
    ) -> Result<bool> {
        activity::add(self.open(Intent::Write).await?, after, through, counts).await
    }

    async fn activity(&self, scope: &ScopePath, from_day: i64) -> Result<Activity> {
        let mut db = self.open(Intent::Snapshot).await?;
        let activity = activity::read(&mut db, scope, from_day).await?;
        db.commit().await.map(|()| activity)
    }

    async fn sweep(&self, now: Timestamp, expired: &Expired) -> Result<bool> {
        chain::sweep(self.open(Intent::Write).await?, now, expired).await
    }

    async fn erase_some(&self) -> Result<bool> {
        erasures::go_on(self).await
    }

    async fn close(&self) {
        self.0.close().await;
    }
}
