//! Chooses the store and the signing key, and builds the service on them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use toolgate_domain::matcher::quote;
use toolgate_memory::MemoryStore;
use toolgate_ports::{Store, SystemClock};
use toolgate_seal::KeySealer;
use toolgate_service::{Config, Service};
use toolgate_sql::SqlStore;

use crate::data_dir::{DataDir, DataDirArgument};
use crate::keys::Keys;

#[derive(clap::Args)]
pub struct Storage {
    #[command(flatten)]
    data_dir: DataDirArgument,
    /// postgres://…, sqlite:PATH or memory: [default: SQLite in the data folder]
    #[arg(long, env = "TOOLGATE_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
}

const ONLY_IN_ITS_SERVER: &str =
    "a memory store lives only in its server; give a SQLite or PostgreSQL --database";

pub enum Location<'a> {
    Memory,
    Sqlite(PathBuf),
    Postgres(&'a str),
}

impl Location<'_> {
    /// For people: a URL loses its user, password and options.
    pub fn describe(&self) -> String {
        match self {
            Self::Memory => "memory (everything is lost when the server stops)".into(),
            Self::Sqlite(file) => format!("SQLite at {}", file.display()),
            Self::Postgres(url) => format!("PostgreSQL at {}", toolgate_postgres::address(url)),
        }
    }

    fn store(&self) -> anyhow::Result<Arc<dyn Store>> {
        Ok(if matches!(self, Self::Memory) {
            Arc::new(MemoryStore::default())
        } else {
            Arc::new(self.sql_store()?)
        })
    }

    pub fn sql_store(&self) -> anyhow::Result<SqlStore> {
        match self {
            Self::Memory => bail!(ONLY_IN_ITS_SERVER),
            Self::Sqlite(file) => {
                create_private(file).with_context(|| format!("cannot open {}", file.display()))?;
                Ok(toolgate_sqlite::open(file))
            }
            Self::Postgres(url) => toolgate_postgres::open(url).context("bad --database URL"),
        }
    }
}

/// SQLite would make the file, and its journal after it, readable by everyone.
fn create_private(file: &Path) -> std::io::Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(file).map(drop)
}

impl Storage {
    pub fn data_dir(&self) -> anyhow::Result<DataDir> {
        self.data_dir.open()
    }

    pub fn location(&self, data_dir: &DataDir) -> anyhow::Result<Location<'_>> {
        let Some(url) = self.database.as_deref().map(str::trim) else {
            return Ok(Location::Sqlite(data_dir.file("toolgate.db")));
        };
        let (scheme, rest) = url.split_once(':').unwrap_or((url, ""));
        Ok(match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
            ("memory", "") => Location::Memory,
            ("sqlite", path) if !["", ":memory:"].contains(&path) => {
                Location::Sqlite(std::path::absolute(path)?)
            }
            ("postgres" | "postgresql", _) => Location::Postgres(url),
            _ => bail!(
                "--database must be postgres://USER:PASSWORD@HOST/NAME, sqlite:PATH or memory:"
            ),
        })
    }

    /// What a command on this host needs in order to find this server's data, without any password.
    pub fn flags(&self, data_dir: &DataDir) -> String {
        let folder = data_dir.file("");
        let folder = self
            .data_dir
            .is_chosen()
            .then(|| format!(" --data-dir {}", quote(&folder.to_string_lossy())));
        folder.unwrap_or_default() + if self.database.is_some() { " --database URL" } else { "" }
    }

    /// For a command that works beside a server, and must not make a database of its own.
    pub fn existing_location(&self, data_dir: &DataDir) -> anyhow::Result<Location<'_>> {
        let location = self.location(data_dir)?;
        match &location {
            Location::Memory => bail!(ONLY_IN_ITS_SERVER),
            Location::Sqlite(file) => ensure!(
                file.exists(),
                "there is no database at {}; give the --data-dir or --database that the server uses",
                file.display()
            ),
            Location::Postgres(_) => {}
        }
        Ok(location)
    }
}

pub fn service(
    location: &Location,
    data_dir: &DataDir,
    keys: Arc<Keys>,
    config: &Config,
) -> anyhow::Result<Arc<Service>> {
    const NAME: &str = "approval-key";
    let key = data_dir.secret(NAME, || Ok(toolgate_seal::generate_key()?))?;
    let sealer = KeySealer::new(&String::from_utf8_lossy(&key))
        .with_context(|| data_dir.file(NAME).display().to_string())?;
    Ok(Service::new(
        location.store()?,
        keys.clone(),
        keys,
        Arc::new(sealer),
        Arc::new(SystemClock),
        config,
    ))
}

pub async fn load(service: &Service, location: &Location<'_>) -> anyhow::Result<()> {
    let hint = "check --database, and that the database is running and can be written";
    service
        .load()
        .await
        .with_context(|| format!("cannot load from {} ({hint})", location.describe()))
}
