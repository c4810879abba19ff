//! Backup and restore, on the server's host.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toolgate_ports::Store;

use crate::storage::Storage;

/// Copy the whole database to a file, on the server's host
///
/// Takes the same --data-dir and --database as the server, which may keep running. The keys in the
/// data folder are not in it; keep a copy of those apart.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate backup toolgate-backup.jsonl")]
pub struct Backup {
    /// A new file, or - for standard output
    file: PathBuf,

    #[command(flatten)]
    storage: Storage,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

/// Load a backup into a new SQLite or PostgreSQL database
///
/// Run it before any server starts on that database. It loads everything or nothing.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolgate restore toolgate-backup.jsonl --database postgres://toolgate@db/toolgate"
)]
pub struct Restore {
    /// From toolgate backup, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    storage: Storage,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

fn report(as_json: bool, rows: u64, words: &str) {
    println!(
        "{}",
        if as_json { serde_json::json!({ "rows": rows }).to_string() } else { words.into() }
    );
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let data_dir = self.storage.data_dir()?;
        let location = self.storage.existing_location(&data_dir)?;
        let (store, name) = (location.sql_store()?, self.file.display());
        let failed = || format!("cannot back up {}", location.describe());
        let mut draft = None;
        if self.file != Path::new("-") {
            ensure!(!self.file.exists(), "{name} exists; choose another name, or remove it");
            let folder = std::path::absolute(&self.file)?.with_file_name("");
            draft = Some(
                tempfile::NamedTempFile::new_in(folder)
                    .with_context(|| format!("cannot write {name}"))?,
            );
        }
        let mut output: BufWriter<Box<dyn std::io::Write + Send>> = BufWriter::new(match &draft {
            Some(draft) => Box::new(draft.reopen()?),
            None => Box::new(std::io::stdout()),
        });
        let rows = store.back_up(&mut output).await.with_context(failed)?;
        std::io::Write::flush(&mut output).with_context(failed)?;
        store.close().await;
        if let Some(draft) = draft {
            draft.as_file().sync_all().with_context(failed)?;
            draft.persist_noclobber(&self.file).with_context(|| format!("cannot write {name}"))?;
            crate::data_dir::sync_folder_of(&std::path::absolute(&self.file)?)?;
            report(
                self.json,
                rows,
                &format!(
                    "Wrote {rows} rows to {name}. The keys in {} are not in it.",
                    data_dir.file("").display()
                ),
            );
        }
        Ok(())
    }
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let input: Box<dyn std::io::Read + Send> = match self.file.to_str() {
            Some("-") => Box::new(std::io::stdin()),
            _ => Box::new(
                File::open(&self.file)
                    .with_context(|| format!("cannot read {}", self.file.display()))?,
            ),
        };
        let data_dir = self.storage.data_dir()?;
        let location = self.storage.location(&data_dir)?;
        let (store, place) = (location.sql_store()?, location.describe());
        let rows = store
            .restore(BufReader::new(input))
            .await
            .with_context(|| format!("cannot restore into {place}"))?;
        store.close().await;
        let keys = format!(
            "Before the first start, see that {} holds the keys of the server that was backed up.",
            data_dir.file("").display()
        );
        report(self.json, rows, &format!("Restored {rows} rows into {place}.\n{keys}"));
        Ok(())
    }
}
