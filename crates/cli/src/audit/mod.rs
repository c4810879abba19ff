//! The audit log: getting it out, and checking it with no server.

mod export;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use serde::Deserialize;
use toolgate_client::Config;
use toolgate_domain::ExportLine;

use crate::{person, say};

/// Export the audit log, and check that an export is unaltered
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate audit export > audit.jsonl\n  toolgate audit keys > keys.json\n  toolgate audit verify audit.jsonl --keys keys.json --json"
)]
pub struct Audit {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Export(export::Export),
    Verify(verify::Verify),
    /// Print the latest signed checkpoint, to keep where the server's operators cannot reach
    Checkpoint,
    /// Print every public key that has signed checkpoints
    Keys,
}

#[derive(Deserialize)]
struct Head {
    seq: i64,
    signed: String,
    keys: serde_json::Value,
}

impl Audit {
    pub fn run(self) -> Result<ExitCode> {
        let head = || anyhow::Ok(person::api(&Config::load()?)?.get::<Head>("/v1/audit/head")?);
        let text = match self.action {
            Action::Export(export) => return export.run(),
            Action::Verify(verify) => return verify.run(),
            Action::Checkpoint => {
                head().map(|head| ExportLine::checkpoint(head.seq, head.signed))?
            }
            Action::Keys => head()?.keys.to_string(),
        };
        say!("{}", text.trim_end());
        Ok(ExitCode::SUCCESS)
    }
}
