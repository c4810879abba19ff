//! Recorded calls, judged again under today's policy and under a draft.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::from_json;
use crate::secrets::MASK;
use crate::{
    Approvals, Call, Context, Judgement, Kind, Receipt, Timestamp, Username, Verdict, World,
    limits, visible,
};

/// Calls that fared alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub subject: String,
    pub before: Verdict,
    pub after: Verdict,
    pub calls: u64,
    /// Calls by user, for the first users seen.
    pub users: BTreeMap<Username, u64>,
    pub example: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Groups(Vec<Group>);

impl Groups {
    pub fn most_frequent(&self) -> Vec<&Group> {
        let mut groups: Vec<_> = self.0.iter().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.calls));
        groups
    }

    fn add(
        &mut self,
        subject: &str,
        [before, after]: [Verdict; 2],
        user: &Username,
        example: Option<&str>,
    ) {
        let find = |subject: &str| {
            self.0.binary_search_by(|it| {
                (it.subject.as_str(), it.before, it.after).cmp(&(subject, before, after))
            })
        };
        let subject = if self.0.len() >= limits::REPLAY_GROUPS && find(subject).is_err() {
            "(all others)"
        } else {
            subject
        };
        let index = find(subject).unwrap_or_else(|index| {
            let group = Group {
                subject: subject.into(),
                before,
                after,
                calls: 0,
                users: BTreeMap::new(),
                example: example.map(visible),
            };
            self.0.insert(index, group);
            index
        });
        if let Some(group) = self.0.get_mut(index) {
            group.calls += 1;
            if group.users.len() < limits::REPLAY_USERS_PER_GROUP || group.users.contains_key(user)
            {
                *group.users.entry(user.clone()).or_default() += 1;
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    pub judged: u64,
    /// Of those judged, the calls in which a value was masked.
    pub masked: u64,
    /// Calls with no recorded arguments, which are not judged.
    pub unrecorded: u64,
    /// Calls whose verdict the draft changes, by the rule that does it.
    pub changes: Groups,
    /// The same calls, by user.
    pub users: BTreeMap<Username, u64>,
    /// Calls that were answered with an ask.
    pub asks: Groups,
    /// Calls that each audit-only rule matched: what they got, and what they would have.
    pub observed: Groups,
    /// Where to go on from, until the end is reached.
    pub next: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct Replayer {
    pub current: Arc<World>,
    /// Absent if it is the same.
    pub draft: Option<World>,
    /// Audit-only rules count as enforced in the draft.
    pub enforces_observed: bool,
    pub now: Timestamp,
}

impl Replayer {
    pub fn add(&self, replay: &mut Replay, receipt: &Receipt) {
        let Receipt { username: user, details, scope, .. } = receipt;
        for seen in &details.observed {
            let holder = seen.rule.scope.as_ref().map_or("personal rules", |scope| scope.as_str());
            replay.observed.add(
                &visible(&format!("{} in {holder}", seen.rule.target)),
                [receipt.verdict, seen.verdict],
                user,
                None,
            );
        }
        let (was_ask, asks) = (receipt.verdict == Verdict::Ask, [Verdict::Ask; 2]);
        let Some((text, call)) =
            receipt.call.as_deref().and_then(|text| Some((text, from_json::<Call>(text).ok()?)))
        else {
            replay.unrecorded += 1;
            if was_ask {
                let running = if details.programs.is_empty() { "" } else { ", running " };
                replay.asks.add(
                    &visible(&format!(
                        "tool {}{running}{}",
                        receipt.tool,
                        details.programs.join(", ")
                    )),
                    asks,
                    user,
                    None,
                );
            }
            return;
        };
        replay.judged += 1;
        replay.masked += u64::from(text.contains(MASK));

        let (split, none) = (call.split(), Approvals::default());
        let context = Context::new(details.surface, details.mode, self.now);
        let current = self.current.policy(scope, Some(user));
        let draft = self.draft.as_ref().or(self.enforces_observed.then_some(&self.current));
        let draft = draft.map(|world| world.policy(scope, Some(user)));
        let before = current.judge(&split, &context, &none);
        if was_ask {
            replay.asks.add(
                &visible(&rule_to_write(&before)),
                asks,
                user,
                before.part.map(|part| part.text.as_str()),
            );
        }
        let Some(draft) = &draft else { return };
        let after =
            draft.judge(&split, &Context { observing: self.enforces_observed, ..context }, &none);
        let verdicts = [before.ruling.verdict, after.ruling.verdict];
        if verdicts[0] != verdicts[1] {
            let (by, lost) =
                if after.ruling.rule.is_some() { (&after, "") } else { (&before, "no longer ") };
            let subject = by.ruling.rule.map_or_else(
                || format!("the settings, for {}", call.tool),
                |rule| format!("{lost}{} in {}", rule.rule.target, rule.holder),
            );
            replay.changes.add(
                &visible(&subject),
                verdicts,
                user,
                by.part.map(|part| part.text.as_str()),
            );
            *replay.users.entry(user.clone()).or_default() += 1;
        }
    }
}

/// The start of a rule that would answer the ask.
fn rule_to_write(judgement: &Judgement) -> String {
    match judgement
        .part
        .filter(|part| part.kind() == Some(Kind::Command))
        .and_then(|part| Some((part.program()?, &part.text)))
    {
        Some((program, text)) => {
            let is_subcommand = |word: &&str| {
                !word.starts_with('-')
                    && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
            };
            let next = text
                .strip_prefix(program)
                .and_then(|rest| rest.split_whitespace().next())
                .filter(is_subcommand);
            format!(
                "command `{}`",
                [Some(program), next].into_iter().flatten().collect::<Vec<_>>().join(" ")
            )
        }
        None => format!("tool {}", judgement.call.call.tool),
    }
}
