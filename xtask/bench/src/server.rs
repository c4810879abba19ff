//! The release executable, on loopback, with its default SQLite store.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use tempfile::TempDir;
use toolgate_domain::Planned;
use toolgate_ports::Store;

pub fn executable(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

/// Beside the build, since the system's temporary folder may be in memory and never sync.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(executable("")?)?)
}

pub struct Server {
    pub address: String,
    process: Child,
    pub folder: TempDir,
}

impl Server {
    pub async fn start(contents: &Planned) -> Result<Self> {
        let folder = folder_on_disk()?;
        let store = toolgate_sqlite::open(&folder.path().join("toolgate.db"));
        store.prepare().await?;
        store.commit(contents).await?;
        store.close().await;

        let mut process = Command::new(executable("toolgate")?)
            .env_clear()
            .args([
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--rate-limit",
                "0",
                "--log",
                "warn",
                "--data-dir",
            ])
            .arg(folder.path())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut banner = String::new();
        BufReader::new(process.stdout.take().context("no output")?).read_line(&mut banner)?;
        let (_, address) =
            banner.trim().split_once("http://").context("the server did not start")?;
        Ok(Self { address: address.into(), process, folder })
    }
}

impl Server {
    /// Adds 99 copies of each receipt, `days_apart`, and waits until the server has counted them.
    pub async fn multiply_receipts(&self, days_apart: f64) -> Result<()> {
        let mut database = SqliteConnectOptions::new()
            .filename(self.folder.path().join("toolgate.db"))
            .connect()
            .await?;
        let copy = "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 99)
            INSERT INTO receipts (receipt_id, created_at, revision, session_id, username, scope, tool, verdict, basis, details, recorded_call)
            SELECT printf('%08x', n) || substr(receipt_id, 9), date(created_at, printf('-%d days', (99 - n) * ?)) || substr(created_at, 11),
                revision, session_id, username, scope, tool, verdict, basis, details, recorded_call
            FROM copies CROSS JOIN receipts";
        sqlx::query(copy).bind(days_apart).execute(&mut database).await?;
        let is_counted = "SELECT COALESCE(MAX(last_receipt), 0) >= (SELECT MAX(id) FROM receipts) FROM checkpoints";
        while !sqlx::query_scalar::<_, bool>(is_counted).fetch_one(&mut database).await? {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
