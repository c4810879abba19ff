#![doc = include_str!("../README.md")]

use std::path::Path;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use toolgate_sql::{Dialect, Pools, SqlStore};

static MIGRATOR: Migrator = sqlx::migrate!();

const DIALECT: Dialect = Dialect {
    numbered_parameters: false,
    // A deferred transaction fails outright if another process writes first.
    begin_write: "BEGIN IMMEDIATE",
    begin_snapshot: "BEGIN",
    lock_rows: "",
    appenders: None,
    // An erased approval request must not linger in a free page.
    set_up: "PRAGMA secure_delete = on",
    columns: "SELECT name, type FROM pragma_table_info(?)",
    // With the usual 2 MB, the indexes' pages are written out again and again.
    before_restore: &["PRAGMA cache_size = -131072"],
    resume_numbers: &[
        "DELETE FROM sqlite_sequence",
        // SQLite goes on from this or from the highest id, whichever is greater.
        "INSERT INTO sqlite_sequence SELECT 'receipts', COALESCE(MAX(last_receipt), 0) FROM checkpoints",
    ],
    readers: 4,
    writers: 1,
};

/// The store in `file`, which is created at first use if it is missing.
pub fn open(file: &Path) -> SqlStore {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .foreign_keys(true)
        // Long reads would otherwise wake the reader every few rows.
        .row_buffer_size(1024)
        .busy_timeout(Duration::from_secs(10))
        .statement_cache_capacity(256)
        .disable_statement_logging();
    SqlStore::new(Pools::<sqlx::Sqlite>::new(options, &MIGRATOR, DIALECT, |outcome| {
        outcome.rows_affected()
    }))
}
