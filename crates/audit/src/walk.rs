//! Follows an export line by line.

use serde::Deserialize;
use toolgate_domain::{
    Chain, Checkpoint, CheckpointLine, Digest, ExportLine, RecordLine, StartLine, visible,
};
use toolgate_enforcer::Verifier;

use crate::{Summary, Trust};

type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, cause: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(cause()) }
}

fn malformed(error: impl ToString) -> String {
    format!(
        "it is not a line of an audit export, as that was written: {}",
        visible(&error.to_string())
    )
}

pub struct Walk<'t> {
    trust: &'t Trust,
    verifier: Option<Verifier>,
    /// The last checkpoint's number, with the chains as far as the lines have taken them.
    reached: Checkpoint,
    /// The chain of the last record, if that follows the last checkpoint.
    unsealed: Option<Chain>,
    /// What the latest start line says that the export reaches.
    promised: Checkpoint,
    saved: Option<Checkpoint>,
    /// The last checkpoint that retention left out.
    unseen_through: i64,
    summary: Summary,
}

impl<'t> Walk<'t> {
    pub fn new(trust: &'t Trust) -> Self {
        let (verifier, reached, unsealed, promised, saved, summary) = Default::default();
        Self { trust, verifier, unseen_through: 0, reached, unsealed, promised, saved, summary }
    }

    pub fn take(&mut self, line: &str) -> Checked {
        match ExportLine::read(line).map_err(malformed)? {
            ExportLine::Start(start) => self.start(start),
            _ if self.verifier.is_none() => {
                Err("an audit export begins with a line of type \"start\"".into())
            }
            ExportLine::Checkpoint(checkpoint) => self.checkpoint(&checkpoint),
            ExportLine::Record(text) => {
                self.record(&serde_json::from_str(text).map_err(malformed)?)
            }
        }?;
        self.compare_with_saved()
    }

    fn open(&mut self, signed: &str) -> Checked<Checkpoint> {
        let verifier = self.verifier.as_ref().ok_or("there are no keys")?;
        let (checkpoint, key) =
            verifier.verify_checkpoint(signed).map_err(|error| match error {
                toolgate_enforcer::Error::UnknownKey => {
                    "a checkpoint is signed by a key that is not among the trusted ones; if keys were rotated, run `toolgate audit keys` again"
                }
                _ => "a checkpoint's signature is not valid",
            })?;
        self.summary.key_ids.insert(key);
        Ok(checkpoint)
    }

    fn start(&mut self, StartLine { format, keys, after, latest, .. }: StartLine) -> Checked {
        require(format == ExportLine::FORMAT, || {
            format!("format {format} is from a newer Toolgate; upgrade this one")
        })?;
        let keys = self.trust.keys.clone().unwrap_or_else(|| keys.to_string());
        let is_first = self
            .verifier
            .replace(Verifier::new(&keys).map_err(|error| visible(&error.to_string()))?)
            .is_none();
        let after = after.map(|signed| self.open(&signed)).transpose()?.unwrap_or_default();
        if is_first {
            require(after.number == 0 || self.trust.is_partial, || {
                format!(
                    "it begins after checkpoint {}; put the earlier part before it, or give --partial",
                    after.number
                )
            })?;
            let saved = self.trust.checkpoint.as_ref().map(|signed| self.open(signed)).transpose();
            self.saved =
                saved.map_err(|cause| format!("it does not fit the saved checkpoint: {cause}"))?;
            require(self.saved.is_none_or(|saved| saved.number >= after.number), || {
                "it begins after the saved checkpoint".into()
            })?;
            (self.reached, self.summary.after) = (after, after.number);
        }
        require(after.number == self.reached.number && self.agrees_with(&after), || {
            format!("this part follows checkpoint {}, and not the lines before it", after.number)
        })?;
        let latest = self.open(&latest)?;
        require(latest.number >= self.promised.number, || {
            "this part ends before the last one was to".into()
        })?;
        let (expired, reached) = (latest.expired, self.reached.receipts.count);
        self.promised = latest;
        if expired.checkpoint > self.reached.number {
            let skips = |saved: Checkpoint| {
                reached < saved.receipts.count && saved.receipts.count < expired.receipts.count
            };
            require(!self.saved.is_some_and(skips), || {
                "retention has cut past the saved checkpoint, which so vouches for no receipt here; give a later one".into()
            })?;
            self.reached.skip(expired);
            self.unseen_through = self.reached.number;
            self.summary.expired_receipts += expired.receipts.count - reached;
        }
        Ok(())
    }

    fn record(&mut self, line: &RecordLine) -> Checked {
        let RecordLine { chain, seq, record, call, hash } = *line;
        require(self.unsealed.replace(chain) <= Some(chain), || {
            "a change follows a receipt; lines were reordered".into()
        })?;
        let link = self.reached.link_mut(chain);
        link.add(record.get());
        require(seq == link.count, || {
            format!(
                "{chain} {} is due here, not {seq}; lines were dropped, added or reordered",
                link.count
            )
        })?;
        require(hash == link.hash, || {
            format!("{chain} {seq} does not match its hash; it was edited")
        })?;
        if let Some(call) = call {
            require(call_digest(record.get()) == Some(Digest::of(call.get())), || {
                format!("the call in {chain} {seq} was edited")
            })?;
        }
        *(if chain == Chain::Change {
            &mut self.summary.changes
        } else {
            &mut self.summary.receipts
        }) += 1;
        Ok(())
    }

    fn checkpoint(&mut self, line: &CheckpointLine) -> Checked {
        let (checkpoint, due) = (self.open(&line.signed)?, self.reached.number + 1);
        require([line.seq, checkpoint.number] == [due; 2], || {
            format!("checkpoint {due} is due here; lines were dropped or reordered")
        })?;
        require(self.agrees_with(&checkpoint), || {
            format!("the records before checkpoint {due} are not those that it was signed for")
        })?;
        // What the server could not check is sound if it was checked here, or lies before the start.
        require(
            checkpoint.unverified <= self.summary.after
                || checkpoint.unverified > self.unseen_through,
            || {
                format!(
                    "the server did not know the signature on checkpoint {0}, so it vouches only for what follows; check that with `audit export --after {1}` and --partial",
                    checkpoint.unverified,
                    checkpoint.unverified + 1
                )
            },
        )?;
        require(due != self.promised.number || checkpoint == self.promised, || {
            format!("checkpoint {due} is not the one that the start line names")
        })?;
        (self.reached, self.unsealed) = (checkpoint, None);
        Ok(())
    }

    fn agrees_with(&self, checkpoint: &Checkpoint) -> bool {
        Chain::ALL
            .iter()
            .all(|chain| checkpoint.link(*chain).hash == self.reached.link(*chain).hash)
    }

    fn compare_with_saved(&self) -> Checked {
        let Some(saved) = self.saved else { return Ok(()) };
        let mut links =
            Chain::ALL.iter().map(|chain| (saved.link(*chain), self.reached.link(*chain)));
        require(
            links.all(|(saved, own)| saved.count != own.count || saved.hash == own.hash),
            || {
                format!(
                    "the log up to here is not the one that saved checkpoint {} was signed for; it was rewritten",
                    saved.number
                )
            },
        )
    }

    pub fn finish(self) -> Checked<Summary> {
        require(self.verifier.is_some(), || "the file is empty".into())?;
        require(self.unsealed.is_none(), || {
            "no checkpoint covers the last records; the log was cut short or added to".into()
        })?;
        for goal in [self.promised].into_iter().chain(self.saved) {
            let reaches =
                |chain: &Chain| self.reached.link(*chain).count >= goal.link(*chain).count;
            require(self.reached.number >= goal.number && Chain::ALL.iter().all(reaches), || {
                format!("the log does not reach checkpoint {}; it was cut short", goal.number)
            })?;
        }
        Ok(Summary {
            last_checkpoint: self.reached.number,
            sealed_at: self.reached.at,
            ..self.summary
        })
    }
}

fn call_digest(record: &str) -> Option<Digest> {
    #[derive(Deserialize)]
    struct Receipt {
        details: Details,
    }
    #[derive(Deserialize)]
    struct Details {
        call_digest: Digest,
    }
    Some(serde_json::from_str::<Receipt>(record).ok()?.details.call_digest)
}
