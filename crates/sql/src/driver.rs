//! The one place that is generic over `sqlx` engines, so that the queries need not be.

use async_trait::async_trait;
use futures_util::TryStreamExt;
use sqlx::migrate::{Migrate, MigrateError, Migrator};
use sqlx::pool::PoolConnection;
use sqlx::{
    AssertSqlSafe, ColumnIndex, Connection, Database, Decode, Encode, Executor, IntoArguments,
    Pool, Transaction, Type,
};
use toolgate_domain::Timestamp;
use toolgate_ports::StoreError;

use crate::Result;
use crate::connection::{Cells, Intent, Link, Value, Visitor};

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
    /// Waits for the transactions that are adding to the record, if several can be at once.
    pub await_appends: Option<&'static str>,
}

/// A database, behind pools that connect at first use.
pub struct Pools<DB: Database> {
    pub readers: Pool<DB>,
    pub writers: Pool<DB>,
    pub migrator: &'static Migrator,
    pub dialect: Dialect,
}

/// Implemented by [`Pools`].
#[async_trait]
pub trait Driver: Send + Sync {
    fn dialect(&self) -> Dialect;
    async fn migrate(&self) -> Result<()>;
    async fn open(&self, intent: Intent) -> Result<Box<dyn Link>>;
    async fn close(&self);
}

#[async_trait]
impl<DB: Database> Driver for Pools<DB>
where
    DB::Connection: Migrate,
    Open<DB>: Link,
{
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    async fn migrate(&self) -> Result<()> {
        // The pool retries a refused connection and then reports only a timeout.
        let options = self.writers.connect_options();
        let mut connection = DB::Connection::connect_with(&options).await.map_err(unavailable)?;
        self.migrator.run_direct(None, &mut connection, false).await.map_err(|error| match error {
            MigrateError::VersionMissing(version) => StoreError::Unavailable(format!(
                "the database has schema version {version}, from a newer Toolgate; upgrade this one"
            )),
            other => unavailable(other),
        })?;
        connection.close().await.map_err(unavailable)
    }

    async fn open(&self, intent: Intent) -> Result<Box<dyn Link>> {
        let Dialect { begin_write, begin_snapshot, .. } = self.dialect;
        let open = match intent {
            Intent::Read => self.readers.acquire().await.map(Open::Plain),
            Intent::Snapshot => {
                self.readers.begin_with(begin_snapshot).await.map(Open::Transaction)
            }
            Intent::Write => self.writers.begin_with(begin_write).await.map(Open::Transaction),
        };
        Ok(Box::new(open.map_err(unavailable)?))
    }

    async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
}

pub enum Open<DB: Database> {
    Plain(PoolConnection<DB>),
    Transaction(Transaction<'static, DB>),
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
        let connection: &mut DB::Connection = match self {
            Self::Plain(connection) => connection,
            Self::Transaction(transaction) => transaction,
        };
        // Statements are assembled from constants; every value is bound.
        let mut query = sqlx::query(AssertSqlSafe(sql));
        for value in values {
            query = match value {
                Value::Integer(value) => query.bind(value),
                Value::Flag(value) => query.bind(value),
                Value::Text(value) => query.bind(value),
                Value::Time(value) => query.bind(value),
            };
        }
        let mut rows = query.fetch(connection);
        while let Some(row) = rows.try_next().await.map_err(unavailable)? {
            visit(&Fetched(row))?;
        }
        Ok(())
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        match *self {
            Self::Plain(_) => Ok(()),
            Self::Transaction(transaction) => transaction.commit().await.map_err(unavailable),
        }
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

fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}
