//! The shared store: PostgreSQL 15 or later, for any number of replicas.

#[cfg(feature = "scratch")]
pub mod scratch;

use std::time::Duration;

use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection};
use toolgate_ports::{Store, StoreError};
use toolgate_sql::{Dialect, Pools, SqlStore};

static MIGRATOR: Migrator = sqlx::migrate!();

const DIALECT: Dialect = Dialect {
    numbered_parameters: true,
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED",
    begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    lock_rows: "FOR UPDATE",
    await_appends: Some("LOCK TABLE receipts IN SHARE MODE"),
};

/// The host, port and database in a URL, without its credentials.
pub fn address(url: &str) -> String {
    url.parse::<PgConnectOptions>().map_or("an unreadable URL".into(), |options| {
        let database = options.get_database().unwrap_or(options.get_username());
        format!("{}:{}/{database}", options.get_host(), options.get_port())
    })
}

/// The store at a `postgres://` URL. Nothing connects before [`Store::prepare`].
pub fn open(url: &str) -> Result<impl Store + use<>, StoreError> {
    let options: PgConnectOptions =
        url.parse().map_err(|error| StoreError::Unavailable(format!("{error}")))?;
    let options = options.statement_cache_capacity(256).disable_statement_logging();
    // Apart, so that slow reads cannot keep records from being written.
    let pool = |size| {
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(Duration::from_secs(5))
            // A ping doubles a short query's cost; only an idle connection is likely to be dead.
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    Ok(state.idle_for < Duration::from_millis(100)
                        || connection.ping().await.is_ok())
                })
            })
            .connect_lazy_with(options.clone())
    };
    let pools = Pools { readers: pool(8), writers: pool(4), migrator: &MIGRATOR, dialect: DIALECT };
    Ok(SqlStore::new(pools))
}
