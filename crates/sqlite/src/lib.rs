//! The embedded store: one SQLite file, with every commit synced to disk.

use std::path::Path;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use toolgate_ports::Store;
use toolgate_sql::{Dialect, Pools, SqlStore};

static MIGRATOR: Migrator = sqlx::migrate!();

const DIALECT: Dialect = Dialect {
    numbered_parameters: false,
    // A deferred transaction fails outright if another process writes first.
    begin_write: "BEGIN IMMEDIATE",
    begin_snapshot: "BEGIN",
    lock_rows: "",
    await_appends: None,
};

/// The store in `file`, which [`Store::prepare`] creates if it is missing.
pub fn open(file: &Path) -> impl Store + use<> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .foreign_keys(true)
        // An erased approval request must not linger in a free page.
        .pragma("secure_delete", "on")
        // Long reads would otherwise wake the reader every few rows.
        .row_buffer_size(1024)
        .busy_timeout(Duration::from_secs(10))
        .statement_cache_capacity(256)
        .disable_statement_logging();
    let pool = |size| {
        let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options.clone())
    };
    SqlStore::new(Pools {
        readers: pool(4),
        writers: pool(1),
        migrator: &MIGRATOR,
        dialect: DIALECT,
    })
}
