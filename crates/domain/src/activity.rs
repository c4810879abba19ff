//! Receipts counted by day, so that a summary costs the same however many there are.

use std::collections::BTreeMap;

use crate::error::choice;
use crate::{Basis, Receipt, Timestamp, Verdict};

choice! {
    /// A verdict, with auto mode's allows apart.
    pub enum Outcome { Allow, AutoMode, Ask, Deny }
}

/// Days since 1970, in UTC.
pub fn day_of(time: Timestamp) -> i64 {
    time.timestamp().div_euclid(24 * 60 * 60)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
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
    /// The number of the last receipt that was counted.
    pub latest: i64,
}

impl Activity {
    pub const TOP: usize = 10;
}

impl Receipt {
    pub fn outcome(&self) -> Outcome {
        match (self.verdict, self.basis) {
            (Verdict::Allow, Basis::AutoMode) => Outcome::AutoMode,
            (Verdict::Allow, _) => Outcome::Allow,
            (Verdict::Ask, _) => Outcome::Ask,
            (Verdict::Deny, _) => Outcome::Deny,
        }
    }

    fn subject(&self) -> String {
        // Nearly every line starts with one.
        let programs: Vec<_> = self
            .details
            .programs
            .iter()
            .map(String::as_str)
            .filter(|name| *name != "cd")
            .take(2)
            .collect();
        let subject = match &self.details.rule {
            Some(rule) if self.outcome() != Outcome::AutoMode => rule.target.clone(),
            _ if programs.is_empty() => self.tool.clone(),
            _ => format!("{}: {}", self.tool, programs.join(", ")),
        };
        // A client's receipt can hold any text.
        subject.chars().filter(|c| !c.is_control()).take(300).collect()
    }
}

/// What the receipts add to the counts of their scopes and of each scope above.
pub fn tally<'r>(receipts: impl Iterator<Item = &'r Receipt>) -> BTreeMap<CountKey, i64> {
    let mut own = BTreeMap::<_, i64>::new();
    for receipt in receipts {
        let outcome = receipt.outcome();
        let subject = (outcome != Outcome::Allow)
            .then(|| receipt.subject())
            .filter(|subject| !subject.is_empty());
        *own.entry((&receipt.scope, day_of(receipt.at), outcome, subject)).or_default() += 1;
    }
    let mut counts = BTreeMap::new();
    for ((scope, day, outcome, subject), count) in own {
        for (scope, subject) in scope.lineage().flat_map(|scope| {
            subject.iter().cloned().chain([String::new()]).map(move |it| (scope, it))
        }) {
            *counts.entry(CountKey { scope: scope.into(), day, outcome, subject }).or_default() +=
                count;
        }
    }
    counts
}
