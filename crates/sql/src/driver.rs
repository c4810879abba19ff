//! The one place that is generic over `sqlx` engines, so that the queries need not be.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::migrate::{Migrate, MigrateError, Migrator};
use sqlx::{
    AssertSqlSafe, ColumnIndex, Connection, Database, Decode, Encode, Executor, IntoArguments, Type,
};
use toolgate_domain::Timestamp;
use toolgate_ports::StoreError;

use crate::Result;
use crate::connection::{Cells, Intent, Link, Value, Visitor};
use crate::pool::{self, Lease, Options, Pool};

/// Where the engines' SQL differs.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    /// Parameters are `$1`, `$2`, … and not `?`.
    pub numbered_parameters: bool,
    /// Starts a transaction that will write.
    pub begin_write: &'static str,
    /// Starts a transaction that sees one moment.
    pub begin_snapshot: &'static str,
    /// Ends a `SELECT` so that no other writer changes its rows until the commit.
    pub lock_rows: &'static str,
    /// Names the transactions that are adding to the record, if several can be at once.
    pub appenders: Option<&'static str>,
    /// Runs on each new connection.
    pub set_up: &'static str,
    /// Gives the name and type of each column of the table that is its parameter.
    pub columns: &'static str,
    /// Readies a connection for loading a whole database.
    pub before_restore: &'static [&'static str],
    /// After rows are loaded with their ids, makes new ids follow them.
    pub resume_numbers: &'static [&'static str],
    /// How many connections may be open at once. They are apart, so that slow reads cannot keep
    /// records from being written.
    pub readers: usize,
    pub writers: usize,
}

/// A database, behind pools that connect at first use.
pub struct Pools<DB: Database> {
    options: Options<DB>,
    readers: Arc<Pool<DB>>,
    writers: Arc<Pool<DB>>,
    migrator: &'static Migrator,
    dialect: Dialect,
    rows_affected: RowsAffected<DB>,
}

/// Each engine has this method, but no trait does.
type RowsAffected<DB> = fn(&<DB as Database>::QueryResult) -> u64;

impl<DB: Database> Pools<DB> {
    pub fn new(
        options: Options<DB>,
        migrator: &'static Migrator,
        dialect: Dialect,
        rows_affected: RowsAffected<DB>,
    ) -> Self {
        Self {
            options,
            readers: Pool::new(dialect.readers),
            writers: Pool::new(dialect.writers),
            rows_affected,
            migrator,
            dialect,
        }
    }
}

fn too_new(version: i64) -> StoreError {
    unavailable(format!(
        "the database has schema version {version}, from a newer Toolgate; upgrade this one"
    ))
}

/// Implemented by [`Pools`].
#[async_trait]
pub trait Driver: Send + Sync {
    fn dialect(&self) -> Dialect;
    fn require_known(&self, schema: i64) -> Result<()>;
    /// To a version, or to the latest.
    async fn migrate(&self, target: Option<i64>) -> Result<()>;
    async fn open(&self, intent: Intent) -> Result<Box<dyn Link>>;
    async fn close(&self);
}

#[async_trait]
impl<DB: Database> Driver for Pools<DB>
where
    DB::Connection: Migrate,
    Open<DB>: Link,
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
{
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn require_known(&self, schema: i64) -> Result<()> {
        self.migrator.version_exists(schema).then_some(()).ok_or_else(|| too_new(schema))
    }

    async fn migrate(&self, target: Option<i64>) -> Result<()> {
        let mut connection = pool::connect::<DB>(&self.options).await?;
        self.migrator.run_direct(target, &mut connection, false).await.map_err(
            |error| match error {
                MigrateError::VersionMissing(version) => too_new(version),
                other => unavailable(other),
            },
        )?;
        connection.close().await.map_err(unavailable)
    }

    async fn open(&self, intent: Intent) -> Result<Box<dyn Link>> {
        let (pool, begin) = match intent {
            Intent::Read => (&self.readers, None),
            Intent::Snapshot => (&self.readers, Some(self.dialect.begin_snapshot)),
            Intent::WriteOnce => (&self.writers, None),
            Intent::Write => (&self.writers, Some(self.dialect.begin_write)),
        };
        let lease = pool.lease(&self.options, self.dialect.set_up).await?;
        let mut open =
            Open { lease, in_transaction: begin.is_some(), rows_affected: self.rows_affected };
        if let Some(begin) = begin {
            open.run(begin.into(), Vec::new(), &mut |_| Ok(())).await?;
        }
        Ok(Box::new(open))
    }

    async fn close(&self) {
        self.readers.close(self.dialect.readers).await;
        self.writers.close(self.dialect.writers).await;
    }
}

pub struct Open<DB: Database> {
    lease: Lease<DB>,
    in_transaction: bool,
    rows_affected: RowsAffected<DB>,
}

impl<DB: Database> Open<DB> {
    /// It is closed unless [`Open::finish`] follows.
    fn start(&mut self) -> Result<&mut DB::Connection> {
        self.lease.is_clean = false;
        self.lease.connection.as_mut().ok_or_else(|| unavailable("the connection is closed"))
    }

    fn finish(&mut self) {
        self.lease.is_clean = !self.in_transaction;
    }
}

/// Statements are assembled from constants; every value is bound.
fn bound<DB: Database>(
    sql: String,
    values: Vec<Value>,
) -> sqlx::query::Query<'static, DB, DB::Arguments>
where
    for<'q> Option<i64>: Encode<'q, DB> + Type<DB>,
    for<'q> Option<bool>: Encode<'q, DB> + Type<DB>,
    for<'q> Option<String>: Encode<'q, DB> + Type<DB>,
    for<'q> Option<Timestamp>: Encode<'q, DB> + Type<DB>,
{
    values.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
        Value::Integer(value) => query.bind(value),
        Value::Flag(value) => query.bind(value),
        Value::Text(value) => query.bind(value),
        Value::Time(value) => query.bind(value),
    })
}

#[async_trait]
impl<DB: Database> Link for Open<DB>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    DB::Arguments: IntoArguments<DB>,
    for<'q> Option<i64>: Encode<'q, DB> + Type<DB>,
    for<'q> Option<bool>: Encode<'q, DB> + Type<DB>,
    for<'q> Option<String>: Encode<'q, DB> + Type<DB>,
    for<'q> Option<Timestamp>: Encode<'q, DB> + Type<DB>,
    Fetched<DB::Row>: Cells,
{
    async fn run(&mut self, sql: String, values: Vec<Value>, visit: Visitor<'_>) -> Result<()> {
        let mut rows = bound(sql, values).fetch(self.start()?);
        while let Some(row) = rows.try_next().await.map_err(unavailable)? {
            visit(&Fetched(row))?;
        }
        drop(rows);
        self.finish();
        Ok(())
    }

    async fn change(&mut self, sql: String, values: Vec<Value>) -> Result<u64> {
        let outcome = bound(sql, values).execute(self.start()?).await.map_err(unavailable)?;
        self.finish();
        Ok((self.rows_affected)(&outcome))
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        if std::mem::take(&mut self.in_transaction) {
            self.run("COMMIT".into(), Vec::new(), &mut |_| Ok(())).await?;
        }
        Ok(())
    }
}

pub struct Fetched<R>(R);

impl<R: sqlx::Row> Cells for Fetched<R>
where
    usize: ColumnIndex<R>,
    for<'r> i64: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> bool: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> &'r str: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> Timestamp: Decode<'r, R::Database> + Type<R::Database>,
{
    fn integer(&self, column: usize) -> sqlx::Result<Option<i64>> {
        self.0.try_get(column)
    }

    fn flag(&self, column: usize) -> sqlx::Result<Option<bool>> {
        self.0.try_get(column)
    }

    fn text(&self, column: usize) -> sqlx::Result<Option<&str>> {
        self.0.try_get(column)
    }

    fn time(&self, column: usize) -> sqlx::Result<Option<Timestamp>> {
        self.0.try_get(column)
    }
}

pub fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}
