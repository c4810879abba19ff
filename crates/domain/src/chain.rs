//! The audit log as two hash chains, of changes and of receipts, so that old receipts can go
//! while the history of policy stays.
//!
//! Signed checkpoints cover the exact bytes of each record, so the text made here can never change.

use std::fmt::Write;

use chrono::SecondsFormat;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::digest::to_json;
use crate::error::choice;
use crate::{AuditEvent, Digest, Receipt, Revision, Timestamp};

choice! {
    /// In the order in which an export gives them.
    pub enum Chain { Change, Receipt }
}

/// The end of a chain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub count: i64,
    /// The store's number for the last record.
    pub row: i64,
    pub hash: Digest,
}

impl Link {
    pub fn add(&mut self, record: &str) {
        self.count += 1;
        self.hash =
            Digest(Sha256::new().chain_update(self.hash.0).chain_update(record).finalize().into());
    }
}

/// What retention has let go: receipts up to a checkpoint, and the checkpoints before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expired {
    pub checkpoint: i64,
    pub receipts: Link,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// From 1, with no gaps.
    pub number: i64,
    pub at: Timestamp,
    pub changes: Link,
    pub receipts: Link,
    pub expired: Expired,
    /// The last checkpoint that the server had to build on without knowing its signature, or 0.
    pub unverified: i64,
}

impl Checkpoint {
    /// With the audience, it keeps a checkpoint from passing as a policy token.
    pub const TYPE: &str = "toolgate-checkpoint+jwt";
    pub const AUDIENCE: &str = "toolgate-audit";

    /// Moves past what has expired, so that the checkpoint at the cut is the next one due.
    pub fn skip(&mut self, expired: Expired) {
        if expired.checkpoint > self.number {
            (self.number, self.receipts) = (expired.checkpoint - 1, expired.receipts);
        }
    }

    pub fn link(&self, chain: Chain) -> Link {
        if chain == Chain::Change { self.changes } else { self.receipts }
    }

    pub fn link_mut(&mut self, chain: Chain) -> &mut Link {
        if chain == Chain::Change { &mut self.changes } else { &mut self.receipts }
    }
}

/// One record of a chain, as a store holds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogRow {
    pub number: i64,
    /// JSON text.
    pub record: String,
    /// A recorded call can be erased, so the record holds only its digest.
    pub call: Option<String>,
}

fn record<const TEXTS: usize>(
    at: Timestamp,
    revision: Revision,
    names: [&str; TEXTS],
    texts: [&str; TEXTS],
    json: &[(&str, &str)],
) -> String {
    let mut record = String::with_capacity(640);
    let _ = write!(
        record,
        r#"{{"at":"{}","revision":{revision}"#,
        at.to_rfc3339_opts(SecondsFormat::Millis, true)
    );
    for (name, text) in names.into_iter().zip(texts) {
        if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
            record.extend([",\"", name, "\":\"", text, "\""]);
        } else {
            record.extend([",\"", name, "\":", &to_json(&text)]);
        }
    }
    json.iter().for_each(|(name, value)| record.extend([",\"", name, "\":", value]));
    record + "}"
}

/// From stored columns and not from decoded values, which a later version could write otherwise.
impl LogRow {
    pub fn of_change(
        number: i64,
        at: Timestamp,
        revision: Revision,
        texts: [&str; 4],
        states: [Option<&str>; 2],
    ) -> Self {
        let [before, after] = states.map(|json| json.unwrap_or("null"));
        let names = ["actor", "action", "scope", "subject"];
        Self {
            number,
            record: record(at, revision, names, texts, &[("before", before), ("after", after)]),
            call: None,
        }
    }

    pub fn of_receipt(
        number: i64,
        at: Timestamp,
        revision: Revision,
        texts: [&str; 7],
        details: &str,
        call: Option<&str>,
    ) -> Self {
        let names = ["id", "session", "username", "scope", "tool", "verdict", "basis"];
        Self {
            number,
            record: record(at, revision, names, texts, &[("details", details)]),
            call: call.map(Into::into),
        }
    }
}

impl AuditEvent {
    pub fn log_row(&self, number: i64) -> LogRow {
        let texts = [&self.actor, &self.action, self.scope.as_str(), &self.subject];
        LogRow::of_change(
            number,
            self.at,
            self.revision,
            texts,
            [self.before.as_deref(), self.after.as_deref()],
        )
    }
}

impl Receipt {
    pub fn log_row(&self, number: i64) -> LogRow {
        let [id, session] = [self.id, self.session].map(|id| id.to_string());
        let texts = [
            &id,
            &session,
            self.username.as_str(),
            self.scope.as_str(),
            &self.tool,
            self.verdict.as_str(),
            self.basis.as_str(),
        ];
        LogRow::of_receipt(
            number,
            self.at,
            self.revision,
            texts,
            &to_json(&self.details),
            self.call.as_deref(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashed_text_is_fixed() {
        let at = "2027-01-02T03:04:05Z".parse().unwrap();
        let change = LogRow::of_change(
            1,
            at,
            7,
            ["ann", "rule.created", "acme", "a \"b\"\né"],
            [None, Some(r#"{"x":1}"#)],
        );
        assert_eq!(
            change.record,
            r#"{"at":"2027-01-02T03:04:05.000Z","revision":7,"actor":"ann","action":"rule.created","scope":"acme","subject":"a \"b\"\né","before":null,"after":{"x":1}}"#
        );
        let receipt =
            LogRow::of_receipt(1, at, 7, ["i", "s", "u", "p", "t", "v", "b"], "{}", Some("{}"));
        assert_eq!(
            receipt.record,
            r#"{"at":"2027-01-02T03:04:05.000Z","revision":7,"id":"i","session":"s","username":"u","scope":"p","tool":"t","verdict":"v","basis":"b","details":{}}"#
        );
        let mut link = Link::default();
        link.add("{}");
        assert_eq!(link.hash, Digest::of([&[0; 32][..], b"{}"].concat()));
    }
}
