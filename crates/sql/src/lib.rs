//! The store, written once in the SQL that PostgreSQL and SQLite share. An engine's crate
//! supplies its pools, its migrations and a [`Dialect`].

mod activity;
mod connection;
mod driver;
mod load;
mod log;
mod receipts;
mod requests;
mod rules;
mod sessions;
mod sightings;
mod write;

use async_trait::async_trait;
use toolgate_domain::{
    Activity, ApprovalRequest, AuditEvent, AuditReach, Planned, Receipt, Revision, ScopePath,
    SeenTool, Session, Sighting, Timestamp, World,
};
use toolgate_ports::{
    AuditQuery, Commit, Delta, Entry, Numbered, ReceiptQuery, RequestQuery, Store, StoreError,
};
use uuid::Uuid;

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
        self.0.migrate().await
    }

    async fn revision(&self) -> Result<Revision> {
        load::revision(&mut self.open(Intent::Read).await?).await
    }

    async fn load(&self) -> Result<World> {
        load::world(&mut self.open(Intent::Snapshot).await?).await
    }

    async fn changes_since(&self, revision: Revision) -> Result<Option<Delta>> {
        load::changes_since(&mut self.open(Intent::Snapshot).await?, revision).await
    }

    async fn commit(&self, planned: &Planned) -> Result<Commit> {
        write::commit(self.open(Intent::Write).await?, planned).await
    }

    async fn record(&self, entries: &[Entry]) -> Result<Vec<bool>> {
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

    async fn seen_tools(&self, reach: &AuditReach) -> Result<Vec<SeenTool>> {
        sightings::seen(&mut self.open(Intent::Read).await?, reach).await
    }

    async fn tally(&self, most: usize) -> Result<bool> {
        activity::tally(self, most as i64).await
    }

    async fn activity(&self, scope: &ScopePath, from_day: i64) -> Result<Activity> {
        activity::read(&mut self.open(Intent::Snapshot).await?, scope, from_day).await
    }

    async fn sweep(&self, now: Timestamp) -> Result<()> {
        requests::sweep(self.open(Intent::Write).await?, now).await
    }

    async fn close(&self) {
        self.0.close().await;
    }
}
