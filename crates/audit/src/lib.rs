#![doc = include_str!("../README.md")]

mod walk;

use std::collections::BTreeSet;
use std::io::{BufRead, Read};

use serde::Serialize;
use toolgate_domain::{Timestamp, limits};

/// What is known from elsewhere than the export.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    /// The text of a JWK set.
    pub keys: Option<String>,
    /// A signed checkpoint that the log must reach and agree with.
    pub checkpoint: Option<String>,
    /// The export may begin after a checkpoint.
    pub is_partial: bool,
}

/// What an export that passed holds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub changes: u64,
    pub receipts: u64,
    /// Receipts that retention had removed, as a signed checkpoint says.
    pub expired_receipts: i64,
    /// The checkpoint that it follows, or 0.
    pub after: i64,
    pub last_checkpoint: i64,
    pub sealed_at: Timestamp,
    pub key_ids: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Fault {
    pub line: u64,
    pub cause: String,
}

/// Reads the export to its end, or to its first fault.
pub fn verify(mut export: impl BufRead, trust: &Trust) -> Result<Summary, Fault> {
    let (mut walk, mut text, mut line) = (walk::Walk::new(trust), String::new(), 0);
    loop {
        text.clear();
        let read = export.by_ref().take(limits::AUDIT_LINE_BYTES as u64).read_line(&mut text);
        if matches!(read, Ok(0)) {
            return walk.finish().map_err(|cause| Fault { line, cause });
        }
        line += 1;
        let outcome = match read {
            Err(error) => Err(format!("it cannot be read as UTF-8 text: {error}")),
            Ok(limits::AUDIT_LINE_BYTES) => {
                Err(format!("it is over {} MiB", limits::AUDIT_LINE_BYTES >> 20))
            }
            Ok(_) if text.trim().is_empty() => Ok(()),
            Ok(_) => walk.take(&text),
        };
        outcome.map_err(|cause| Fault { line, cause })?;
    }
}
