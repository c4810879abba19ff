//! Receipts counted by day, so that a summary costs the same however many there are.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Deserialize;

use crate::error::choice;
use crate::{Basis, Receipt, Revision, ScopePath, Timestamp, Verdict, World};

choice! {
    /// A verdict, with auto mode's allows apart.
    pub enum Outcome { Allow, AutoMode, Ask, Deny }
}

/// Days since 1970, in UTC.
pub fn day_of(time: Timestamp) -> i64 {
    time.timestamp().div_euclid(24 * 60 * 60)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CountKey {
    pub scope: String,
    pub day: i64,
    pub outcome: Outcome,
    /// The deciding rule, else the tool and its programs; empty for the day's total.
    pub subject: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Activity {
    pub days: Vec<(i64, Outcome, i64)>,
    /// Each outcome's most frequent subjects, most frequent first.
    pub top: Vec<(Outcome, String, i64)>,
    /// The number of the latest receipt.
    pub latest: i64,
}

impl Activity {
    pub const TOP: usize = 10;
}

impl Outcome {
    fn of(verdict: Verdict, basis: Basis) -> Self {
        match (verdict, basis) {
            (Verdict::Allow, Basis::AutoMode) => Outcome::AutoMode,
            (Verdict::Allow, _) => Outcome::Allow,
            (Verdict::Ask, _) => Outcome::Ask,
            (Verdict::Deny, _) => Outcome::Deny,
        }
    }
}

impl Receipt {
    pub fn outcome(&self) -> Outcome {
        Outcome::of(self.verdict, self.basis)
    }
}

/// The part of a receipt's record that counts are made from.
#[derive(Deserialize)]
struct Counted<'r> {
    at: Timestamp,
    revision: Revision,
    scope: &'r str,
    #[serde(borrow)]
    tool: Cow<'r, str>,
    verdict: Verdict,
    basis: Basis,
    #[serde(borrow)]
    details: Details<'r>,
}

#[derive(Deserialize)]
struct Details<'r> {
    #[serde(borrow)]
    rule: Option<OnTarget<'r>>,
    #[serde(default)]
    programs: Vec<String>,
}

#[derive(Deserialize)]
struct OnTarget<'r> {
    #[serde(borrow)]
    target: Cow<'r, str>,
}

impl Counted<'_> {
    fn subject(self, outcome: Outcome) -> String {
        // Nearly every line starts with one.
        let programs: Vec<_> = self
            .details
            .programs
            .iter()
            .map(String::as_str)
            .filter(|name| *name != "cd")
            .take(2)
            .collect();
        let mut subject = match self.details.rule {
            Some(rule) if outcome != Outcome::AutoMode => rule.target.into_owned(),
            _ if programs.is_empty() => self.tool.into(),
            _ => [&self.tool, ": ", &programs.join(", ")].concat(),
        };
        // A client's receipt can hold any text.
        subject.retain(|c| !c.is_control());
        subject.truncate(subject.floor_char_boundary(300));
        subject
    }
}

/// Counts of some receipts, in their own scopes.
#[derive(Default)]
pub struct Tally {
    counts: HashMap<(CountKey, Revision), i64>,
    rows: usize,
}

impl Tally {
    /// About how many counts [`Tally::finish`] will give.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Takes a receipt as its [`LogRow`](crate::LogRow) has it. One that cannot be read is not counted.
    pub fn add(&mut self, record: &str) {
        let Ok(receipt) = serde_json::from_str::<Counted>(record) else { return };
        let (scope, day, outcome) =
            (receipt.scope.into(), day_of(receipt.at), Outcome::of(receipt.verdict, receipt.basis));
        let (revision, scopes) =
            (receipt.revision, receipt.scope.bytes().filter(|byte| *byte == b'/').count() + 2);
        let subject =
            if outcome == Outcome::Allow { String::new() } else { receipt.subject(outcome) };
        let count =
            self.counts.entry((CountKey { scope, day, outcome, subject }, revision)).or_default();
        self.rows += if *count == 0 { scopes } else { 0 };
        *count += 1;
    }

    /// What they add to the counts of their scopes and of each scope above, in order. A scope
    /// that has been deleted since, or made again, gets nothing.
    pub fn finish(self, world: &World) -> Vec<(CountKey, i64)> {
        let (mut chains, mut counts) =
            (HashMap::<_, Vec<_>>::default(), HashMap::<_, i64>::default());
        for ((CountKey { scope, day, outcome, subject }, revision), count) in &self.counts {
            let chain =
                || scope.parse::<ScopePath>().iter().flat_map(|path| world.chain(path)).collect();
            let chain = chains.entry(scope).or_insert_with(chain).iter();
            for scope in chain.filter(|it| it.created_in <= *revision).map(|it| it.path.as_str()) {
                for subject in [subject.as_str(), ""].into_iter().skip(subject.is_empty().into()) {
                    *counts.entry((scope, *day, *outcome, subject)).or_default() += count;
                }
            }
        }
        let owned = |((scope, day, outcome, subject), count): ((&str, _, _, &str), _)| {
            (CountKey { scope: scope.into(), day, outcome, subject: subject.into() }, count)
        };
        let mut counts: Vec<_> = counts.into_iter().map(owned).collect();
        counts.sort_unstable();
        counts
    }
}
