#![doc = include_str!("../README.md")]

#[cfg(feature = "scratch")]
pub mod scratch;

use sqlx::ConnectOptions;
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use toolgate_ports::StoreError;
use toolgate_sql::{Dialect, Pools, SqlStore};

static MIGRATOR: Migrator = sqlx::migrate!();

const DIALECT: Dialect = Dialect {
    numbered_parameters: true,
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED",
    begin_snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    lock_rows: "FOR UPDATE",
    // An insert takes this lock before it draws a number. Asking for a rival lock would stall writers.
appenders: Some("SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND relation IN ('receipts'::regclass, 'audit_events'::regclass)"),
// A replica that vanishes must not keep its locks, and a commit must be on disk when it returns.
set_up: "SELECT set_config('idle_in_transaction_session_timeout', '10s', false),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)",
columns: "SELECT column_name::text, data_type::text FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name = ? ORDER BY ordinal_position",
before_restore: &[],
resume_numbers: &["SELECT setval(pg_get_serial_sequence(name, 'id'), GREATEST(last, 1)) FROM (VALUES
        ('scopes', (SELECT MAX(id) FROM scopes)),
        ('ai_tool_rules', (SELECT MAX(id) FROM ai_tool_rules)),
        ('audit_events', (SELECT MAX(id) FROM audit_events)),
        ('mcp_sightings', (SELECT MAX(id) FROM mcp_sightings)),
        ('erasures', (SELECT MAX(id) FROM erasures)),
        ('receipts', GREATEST((SELECT MAX(id) FROM receipts), (SELECT MAX(last_receipt) FROM checkpoints)))
    ) AS numbered (name, last)"],
readers: 8,
writers: 4,
};

/// The host, port and database in a URL, without its credentials.
pub fn address(url: &str) -> String {
    url.parse::<PgConnectOptions>().map_or("an unreadable URL".into(), |options| {
        let database = options.get_database().unwrap_or(options.get_username());
        format!("{}:{}/{database}", options.get_host(), options.get_port())
    })
}

/// Whether the URL leads beyond this host with no check of who answers.
pub fn is_unverified(url: &str) -> bool {
    url.parse::<PgConnectOptions>().is_ok_and(|options| {
        let is_local = options.get_socket().is_some()
            || options.get_host().starts_with('/')
            || ["localhost", "127.0.0.1", "[::1]"].contains(&options.get_host());
        !is_local && !matches!(options.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull)
    })
}

/// The store at a `postgres://` URL. Nothing connects before its first use.
pub fn open(url: &str) -> Result<SqlStore, StoreError> {
    let options: PgConnectOptions =
        url.parse().map_err(|error| StoreError::Unavailable(format!("{error}")))?;
    let options = options.statement_cache_capacity(256).disable_statement_logging();
    Ok(SqlStore::new(Pools::<sqlx::Postgres>::new(options, &MIGRATOR, DIALECT, |outcome| {
        outcome.rows_affected()
    })))
}
