use std::path::PathBuf;

use anyhow::{Context, ensure};
use toolgate_domain::Timestamp;
use toolgate_ports::{Clock, SystemClock};

use crate::data_dir::DataDirArgument;
use crate::keys::{READ_EVERY, Rotation, SUPPLIED_MARK};

/// Replace the signing key, on the server's host
///
/// Running replicas publish the new key at once and sign with it later, so that verifiers learn of
/// it first. The old key stays published for a day, and tokens in flight stay good.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  toolgate rotate-key\n  toolgate rotate-key --leaked")]
pub struct RotateKey {
    #[command(flatten)]
    data_dir: DataDirArgument,

    /// Seconds until it signs; verifiers may cache the keys for 300
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    delay: u32,

    /// Switch within seconds and stop publishing every other key; their tokens stop verifying
    #[arg(long, conflicts_with = "delay")]
    leaked: bool,

    /// Your own PEM private key, P-256 or RSA [default: a new P-256 key]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl RotateKey {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        let folder = self.data_dir.open()?;
        let names = folder.names()?;
        ensure!(
            !names.contains(SUPPLIED_MARK),
            "the server was last started with --signing-key; rotate by changing that"
        );
        ensure!(
            names.iter().any(|name| name.starts_with("signing-key")),
            "there is no signing key in {}; give the server's --data-dir",
            folder.file("").display()
        );
        let pem = match &self.key {
            Some(file) => std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {} as PEM text", file.display()))?,
            None => toolgate_jwt::generate_key()?,
        };
        let signer =
            toolgate_jwt::TokenSigner::new(pem.as_bytes(), "", "").context("cannot use --key")?;
        // Every replica must have read it by then.
        let soonest = READ_EVERY.as_secs() as i64 * 3;
        let now = SystemClock.now().timestamp();
        let rotation = Rotation {
            from: now + if self.leaked { soonest } else { soonest.max(self.delay.into()) },
            withdraws_others: self.leaked,
        };
        let (name, key_id) = (rotation.file_name(), signer.key_id());
        ensure!(!names.contains(&name), "another key takes over in that very second; try again");
        folder.draft()?.replace(&folder.file(&name), &pem)?;
        // One that was waiting for its turn may have leaked too.
        for waiting in names.iter().filter(|name| {
            self.leaked && Rotation::named(name).is_some_and(|it| it.from > rotation.from)
        }) {
            std::fs::remove_file(folder.file(waiting))?;
        }
        let from = Timestamp::from_timestamp(rotation.from, 0).context("the delay is too long")?;
        if self.json {
            println!(
                "{}",
                serde_json::json!({ "kid": key_id, "signs_from": from, "file": folder.file(&name) })
            );
        } else {
            println!(
                "Key {key_id} signs from {from}. Add {} to your backup of the keys.",
                folder.file(&name).display()
            );
            if self.leaked {
                println!(
                    "The leaked key can still forge the log's past. Save `toolgate audit checkpoint` now."
                );
            }
        }
        Ok(std::process::ExitCode::SUCCESS)
    }
}
