//! The lines of an audit export.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::digest::{from_json, to_json};
use crate::{Chain, Digest, Invalid, Link, LogRow};

/// Begins an export, and each later stretch of one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartLine {
    r#type: String,
    pub format: u32,
    /// A JWK set of every key that the server has had.
    pub keys: serde_json::Value,
    /// The signed checkpoint that it follows, unless it is from the beginning.
    pub after: Option<String>,
    /// The signed checkpoint that it reaches.
    pub latest: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckpointLine {
    r#type: String,
    pub seq: i64,
    pub signed: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordLine<'l> {
    #[serde(rename = "type")]
    pub chain: Chain,
    pub seq: i64,
    #[serde(borrow)]
    pub record: &'l RawValue,
    #[serde(borrow)]
    pub call: Option<&'l RawValue>,
    pub hash: Digest,
}

#[derive(Debug)]
pub enum ExportLine<'l> {
    Start(StartLine),
    Checkpoint(CheckpointLine),
    /// Still to be read, as a [`RecordLine`].
    Record(&'l str),
}

impl<'l> ExportLine<'l> {
    pub const FORMAT: u32 = 1;

    pub fn read(line: &'l str) -> Result<Self, Invalid> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.starts_with(r#"{"type":"start""#) {
            from_json(line).map(Self::Start)
        } else if line.starts_with(r#"{"type":"checkpoint""#) {
            from_json(line).map(Self::Checkpoint)
        } else {
            Ok(Self::Record(line))
        }
    }

    pub fn start(keys: serde_json::Value, after: Option<String>, latest: String) -> String {
        to_json(&StartLine { r#type: "start".into(), format: Self::FORMAT, keys, after, latest })
            + "\n"
    }

    pub fn checkpoint(seq: i64, signed: String) -> String {
        to_json(&CheckpointLine { r#type: "checkpoint".into(), seq, signed }) + "\n"
    }

    /// Adds the row to its chain, and its line to `lines`.
    pub fn write_record(lines: &mut String, chain: Chain, link: &mut Link, row: &LogRow) {
        link.add(&row.record);
        link.row = row.number;
        let _ = write!(lines, r#"{{"type":"{chain}","seq":{},"record":{}"#, link.count, row.record);
        row.call.iter().for_each(|call| lines.extend([",\"call\":", call]));
        let _ = writeln!(lines, r#","hash":"{}"}}"#, link.hash);
    }
}
