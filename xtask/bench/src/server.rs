//! The release executable, on loopback.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use tempfile::TempDir;
use toolgate_domain::Planned;
use toolgate_ports::Store;
use toolgate_postgres::scratch::Scratch;
use toolgate_workload::measure::micros_since;

use crate::client::{Connection, get};

pub fn executable(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

/// Beside the build, since the system's temporary folder may be in memory and never sync.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(executable("")?)?)
}

/// Killed when dropped.
pub struct Running(pub Child);

impl Running {
    /// Starts a server that first prints its URL, and gives its address.
    pub fn listening(command: &mut Command) -> Result<(Self, String)> {
        let (mut process, mut banner) =
            (Self(command.env_clear().stdout(Stdio::piped()).spawn()?), String::new());
        BufReader::new(process.0.stdout.take().context("no output")?).read_line(&mut banner)?;
        Ok((
            process,
            banner.trim().split_once("http://").context("the server did not start")?.1.into(),
        ))
    }

    /// A field of Linux's status of the process.
    pub fn memory(&self, field: &str) -> String {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap_or_default();
        let kibibytes = status.lines().find_map(|line| {
            line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok()
        });
        kibibytes.map_or("not known".into(), |size| format!("{:.0} MB", size * 1024.0 / 1e6))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Microseconds until a Toolgate server has sealed all that it has recorded. Any other answers at once.
pub async fn seal(address: &str) -> Result<f64> {
    let started = Instant::now();
    Connection::open(address).await?.send(&get("/v1/audit/head", "")).await?;
    Ok(micros_since(started))
}

/// The same until it has stored its counts for the console, which it otherwise does each minute.
pub async fn count(address: &str) -> Result<f64> {
    let started = Instant::now();
    Connection::open(address).await?.send(&get("/activity?scope=acme", "")).await?;
    Ok(micros_since(started))
}

pub struct Server {
    pub address: String,
    pub process: Running,
    pub folder: TempDir,
    scratch: Option<Scratch>,
}

impl Server {
    pub async fn start(contents: &Planned) -> Result<Self> {
        let folder = folder_on_disk()?;
        Self::on(toolgate_sqlite::open(&folder.path().join("toolgate.db")), contents, folder, None)
            .await
    }

    pub async fn on_postgres(contents: &Planned) -> Result<Self> {
        let scratch = Scratch::create().await.map_err(|error| anyhow!(error))?;
        Self::on(toolgate_postgres::open(&scratch.url)?, contents, folder_on_disk()?, Some(scratch))
            .await
    }

    async fn on(
        store: impl Store,
        contents: &Planned,
        folder: TempDir,
        scratch: Option<Scratch>,
    ) -> Result<Self> {
        store.prepare().await?;
        store.commit(contents).await?;
        store.close().await;
        let mut command = Command::new(executable("toolgate")?);
        command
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
            .arg(folder.path());
        let (process, address) = Running::listening(
            command.args(scratch.iter().flat_map(|it| ["--database", &it.url])),
        )?;
        seal(&address).await?;
        Ok(Self { address, process, folder, scratch })
    }

    pub async fn stop(self) -> Result<()> {
        drop(self.process);
        let Some(scratch) = self.scratch else { return Ok(()) };
        scratch.remove().await.map_err(|error| anyhow!(error))
    }

    /// Adds 99 copies of each receipt over the 90 days before, and waits until the server has sealed and counted them.
    pub async fn multiply_receipts(&self) -> Result<()> {
        let mut database = SqliteConnectOptions::new()
            .filename(self.folder.path().join("toolgate.db"))
            .connect()
            .await?;
        let last: i64 =
            sqlx::query_scalar("SELECT MAX(id) FROM receipts").fetch_one(&mut database).await?;
        let copy = "INSERT INTO receipts (receipt_id, created_at, revision, session_id, username, scope, tool, verdict, basis, details, recorded_call)
            SELECT printf('%08x', ?1) || substr(receipt_id, 9), date(created_at, printf('-%d days', (99 - ?1) * 0.9)) || substr(created_at, 11),
                revision, session_id, username, scope, tool, verdict, basis, details, recorded_call
            FROM receipts WHERE id <= ?2";
        for n in 1..100 {
            sqlx::query(copy).bind(n).bind(last).execute(&mut database).await?;
            seal(&self.address).await?;
        }
        // The page waits only so long for its counts.
        while count(&self.address).await? > 1e6 {}
        Ok(())
    }
}
