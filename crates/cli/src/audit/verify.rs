use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use toolgate_audit::{Summary, Trust};
use toolgate_domain::{ExportLine, visible};

use crate::say;

/// Check an export with no server; exit 1 if it was altered
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolgate audit verify audit.jsonl --keys keys.json --checkpoint last-week.json"
)]
pub struct Verify {
    /// From audit export, or - for standard input
    file: PathBuf,

    /// The only keys to trust, from audit keys [default: those in the export, which a forger could replace]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,

    /// From audit checkpoint, or an earlier export; the log must reach it and agree with it
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// Accept an export that was made with --after
    #[arg(long)]
    partial: bool,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

fn unreadable(file: &Path) -> String {
    format!("cannot read {} as UTF-8 text", visible(&file.to_string_lossy()))
}

fn open(file: &Path) -> Result<Box<dyn BufRead>> {
    if file == Path::new("-") {
        return Ok(Box::new(std::io::stdin().lock()));
    }
    Ok(Box::new(BufReader::new(File::open(file).with_context(|| unreadable(file))?)))
}

fn last_checkpoint(file: &Path) -> Result<String> {
    let mut last = None;
    for line in open(file)?.lines() {
        if let Ok(ExportLine::Checkpoint(line)) =
            ExportLine::read(&line.with_context(|| unreadable(file))?)
        {
            last = Some(line.signed);
        }
    }
    last.context("--checkpoint holds no checkpoint; give the unchanged output of `toolgate audit checkpoint`")
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let keys = self
            .keys
            .as_deref()
            .map(|file| std::fs::read_to_string(file).with_context(|| unreadable(file)));
        let trust = Trust {
            keys: keys.transpose()?.map(|text| text.replace('\u{feff}', "")),
            checkpoint: self.checkpoint.as_deref().map(last_checkpoint).transpose()?,
            is_partial: self.partial,
        };
        let outcome = toolgate_audit::verify(open(&self.file)?, &trust);
        match &outcome {
            _ if self.json => say!(
                "{}",
                json!({ "verified": outcome.is_ok(), "summary": outcome.as_ref().ok(), "fault": outcome.as_ref().err() })
            ),
            Ok(summary) => self.describe(summary)?,
            Err(fault) => say!("NOT verified: {fault}"),
        }
        Ok(crate::status(outcome.is_ok()))
    }

    fn describe(&self, summary: &Summary) -> Result<()> {
        let Summary {
            changes,
            receipts,
            expired_receipts,
            after,
            last_checkpoint,
            sealed_at,
            key_ids,
        } = summary;
        say!(
            "Verified {changes} changes and {receipts} receipts, through checkpoint {last_checkpoint} of {}.",
            sealed_at.format("%Y-%m-%d %H:%M:%S UTC")
        );
        if *after > 0 {
            say!("It begins after checkpoint {after}.");
        }
        if *expired_receipts > 0 {
            say!("Retention had removed {expired_receipts} older receipts.");
        }
        if self.keys.is_none() {
            let ids: Vec<_> = key_ids.iter().map(|id| visible(id)).collect();
            say!(
                "The keys came from the export itself ({}). To rule out forgery, give --keys.",
                ids.join(", ")
            );
        }
        if self.checkpoint.is_none() {
            say!("To rule out a log that was cut back or sealed anew, give --checkpoint.");
        }
        Ok(())
    }
}
