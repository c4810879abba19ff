use std::io::{BufRead, Seek, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;
use toolgate_client::{Api, Config, Error};
use toolgate_domain::ExportLine;
use toolgate_enforcer::read_unverified_checkpoint;

use crate::person;

const POLL: Duration = Duration::from_secs(1);
const HELD_IN_MEMORY: usize = 16 << 20;

/// Print changes and receipts as JSON lines, with the checkpoints that seal them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate audit export > audit.jsonl\n  toolgate audit export --follow --after 812 >> audit.jsonl"
)]
pub struct Export {
    /// Only what follows the checkpoint with this `seq`
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(i64).range(0..))]
    after: i64,

    /// Keep printing as the log grows, through outages too
    #[arg(long, short)]
    follow: bool,
}

struct Progress {
    /// The last checkpoint that was printed.
    after: i64,
    /// Of the last start line that was printed.
    keys: Value,
    /// The checkpoint that the first start line names.
    goal: Option<i64>,
}

impl Export {
    pub fn run(self) -> Result<ExitCode> {
        let api = person::api(&Config::load()?)?;
        let (mut progress, mut was_away) =
            (Progress { after: self.after, keys: Value::Null, goal: None }, false);
        loop {
            let before = progress.after;
            let away = match progress.copy(&api) {
                Ok(()) => None,
                Err(error) if matches!(error.downcast_ref(), Some(Error::Away(_))) => Some(error),
                Err(error) => return Err(error),
            };
            match away {
                _ if !self.follow && progress.goal.is_some_and(|goal| progress.after >= goal) => {
                    return Ok(ExitCode::SUCCESS);
                }
                // A long export outlasts one request.
                Some(_) if progress.after > before => continue,
                Some(error) if !self.follow => return Err(error),
                None if !self.follow => {
                    bail!("the log does not reach its latest checkpoint; it has been altered")
                }
                Some(ref error) if !was_away => {
                    anstream::eprintln!("warning: {error}; still trying")
                }
                _ => {}
            }
            was_away = away.is_some();
            std::thread::sleep(POLL);
        }
    }
}

impl Progress {
    /// Lines are held until their checkpoint comes, so that after a break nothing is printed twice.
    fn copy(&mut self, api: &Api) -> Result<()> {
        let mut reply = api.stream(&format!("/v1/audit?after={}", self.after))?;
        let mut held = std::io::BufWriter::new(tempfile::spooled_tempfile(HELD_IN_MEMORY));
        let (mut line, mut keys) = (String::new(), self.keys.clone());
        while reply.read_line(&mut line).map_err(|error| Error::Away(error.to_string()))? > 0 {
            let mut printed_through = None;
            match ExportLine::read(&line)? {
                ExportLine::Start(start) => {
                    let latest = read_unverified_checkpoint(&start.latest).unwrap_or_default();
                    let is_first = self.goal.is_none();
                    self.goal.get_or_insert(latest.number);
                    if start.keys == keys && latest.expired.checkpoint <= self.after {
                        line.clear();
                    } else if is_first && latest.number == self.after {
                        printed_through = Some(self.after);
                    }
                    keys = start.keys;
                }
                ExportLine::Checkpoint(checkpoint) => printed_through = Some(checkpoint.seq),
                ExportLine::Record(_) => {}
            }
            held.write_all(line.as_bytes())?;
            line.clear();
            if let Some(number) = printed_through {
                held.rewind()?;
                std::io::copy(held.get_mut(), &mut std::io::stdout().lock())?;
                held = std::io::BufWriter::new(tempfile::spooled_tempfile(HELD_IN_MEMORY));
                (self.after, self.keys) = (number, keys.clone());
            }
        }
        Ok(())
    }
}
