#![doc = include_str!("../README.md")]

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use toolgate_domain::{
    Activity, ApprovalRequest, AuditEvent, AuditReach, Chain, Change, CountKey, Expired, LogRow,
    Outcome, Planned, Receipt, Revision, ScopePath, SeenTool, Session, Sighting, Timestamp,
    ToolName, World, limits,
};
use toolgate_ports::{
    AuditQuery, Commit, Delta, Entry, LogEnd, Numbered, Page, ReceiptQuery, RequestQuery,
    SignedCheckpoint, Store, StoreError, admit_entries,
};
use uuid::Uuid;

#[derive(Default)]
pub struct MemoryStore(Mutex<State>);

#[derive(Default)]
struct State {
    world: World,
    /// The changes that led from each revision to the next.
    commits: Vec<Vec<Change>>,
    events: Vec<AuditEvent>,
    sessions: HashMap<Uuid, Arc<Session>>,
    receipts: Vec<Receipt>,
    /// How many came before the first of `receipts`.
    expired_receipts: i64,
    checkpoints: BTreeMap<i64, SignedCheckpoint>,
    counts: BTreeMap<CountKey, i64>,
    counted: i64,
    /// Newest first.
    sightings: Vec<Sighting>,
    receipt_ids: HashSet<Uuid>,
    requests: BTreeMap<Uuid, ApprovalRequest>,
}

impl MemoryStore {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn prepare(&self) -> Result<(), StoreError> {
        Ok(())
    }

    async fn revision(&self) -> Result<Revision, StoreError> {
        Ok(self.state().world.revision)
    }

    async fn load(&self) -> Result<World, StoreError> {
        Ok(self.state().world.clone())
    }

    async fn changes_since(&self, revision: Revision) -> Result<Option<Delta>, StoreError> {
        let state = self.state();
        let commits = usize::try_from(revision).ok().and_then(|start| state.commits.get(start..));
        Ok(commits
            .map(|commits| Delta { revision: state.world.revision, changes: commits.concat() }))
    }

    async fn commit(&self, planned: &Planned) -> Result<Commit, StoreError> {
        let mut state = self.state();
        if planned.world.revision != state.world.revision + 1 {
            return Ok(Commit::Conflict);
        }
        state.world = planned.world.clone();
        for change in &planned.changes {
            if let Change::CreateScope { path, .. } | Change::DeleteScope { path } = change {
                state
                    .counts
                    .retain(|key, _| !key.scope.parse().is_ok_and(|scope| path.contains(&scope)));
            }
            let Change::EraseArguments { path, since, until, username } = change else { continue };
            let reach = AuditReach { scope: path.clone(), since: *since };
            let receipts =
                state.receipts.iter_mut().filter(|it| reach.covers(&it.scope, it.revision));
            receipts
                .filter(|it| it.at < *until && is(username, &it.username))
                .for_each(|it| it.call = None);
        }
        state.commits.push(planned.changes.clone());
        state.events.extend_from_slice(&planned.events);
        Ok(Commit::Done)
    }

    async fn record(&self, entries: &[Entry]) -> Result<Vec<bool>, StoreError> {
        let mut state = self.state();
        let stored = entries.iter().filter_map(|entry| state.sessions.get(&entry.session.id));
        let versions = stored.map(|session| (session.id, session.version)).collect();
        let admitted = admit_entries(entries, state.world.revision, versions);
        for (entry, _) in entries.iter().zip(&admitted).filter(|(_, admitted)| **admitted) {
            if entry.writes_session() {
                state.sessions.insert(entry.session.id, entry.session.clone());
            }
            for receipt in &entry.receipts {
                if state.receipt_ids.insert(receipt.id) {
                    state.receipts.push(receipt.clone());
                }
            }
            state.events.extend_from_slice(&entry.events);
            state.requests.extend(entry.opens.clone().map(|request| (request.id, request)));
            if let Some(id) = entry.closes {
                state.requests.remove(&id);
            }
        }
        Ok(admitted)
    }

    async fn session(&self, id: Uuid) -> Result<Option<Session>, StoreError> {
        Ok(self.state().sessions.get(&id).map(|session| Session::clone(session)))
    }

    async fn audit_events(
        &self,
        reach: &AuditReach,
        query: &AuditQuery,
    ) -> Result<Vec<Numbered<AuditEvent>>, StoreError> {
        Ok(newest_first(&self.state().events, 0, query.page, |event| {
            let wanted = reach.covers(&event.scope, event.revision)
                && is(&query.actor, &event.actor)
                && is(&query.action, &event.action)
                && is(&query.policy_of, &event.scope)
                && (query.policy_of.is_none()
                    || AuditEvent::ON_POLICY.contains(&event.action.as_str()));
            wanted.then_some(event.at)
        }))
    }

    async fn receipts(
        &self,
        reach: &AuditReach,
        query: &ReceiptQuery,
    ) -> Result<Vec<Numbered<Receipt>>, StoreError> {
        let state = self.state();
        Ok(newest_first(&state.receipts, state.expired_receipts, query.page, |receipt| {
            let wanted = reach.covers(&receipt.scope, receipt.revision)
                && is(&query.id, &receipt.id)
                && is(&query.session, &receipt.session)
                && is(&query.username, &receipt.username)
                && is(&query.tool, &receipt.tool)
                && is(&query.verdict, &receipt.verdict)
                && is(&query.basis, &receipt.basis);
            wanted.then_some(receipt.at)
        }))
    }

    async fn approval_requests(
        &self,
        query: &RequestQuery,
    ) -> Result<Vec<ApprovalRequest>, StoreError> {
        let wanted = |request: &&ApprovalRequest| {
            request.username == query.username
                && is(&query.id, &request.id)
                && query.now < request.expires_at
        };
        Ok(self.state().requests.values().rev().filter(wanted).take(query.limit).cloned().collect())
    }

    async fn add_sightings(&self, new: &[Sighting]) -> Result<(), StoreError> {
        let all = &mut self.state().sightings;
        all.splice(..0, new.iter().rev().cloned());
        let (mut seen, mut counts) = (HashSet::new(), HashMap::<_, usize>::new());
        all.retain(|it| {
            let is_new = seen.insert((
                it.username.clone(),
                it.scope.clone(),
                it.tool.clone(),
                it.definition.digest,
            ));
            let count = counts.entry(it.username.clone()).or_default();
            *count += usize::from(is_new);
            is_new && *count <= limits::SIGHTINGS_PER_USER
        });
        Ok(())
    }

    async fn seen_tools(
        &self,
        reach: &AuditReach,
        tool: Option<ToolName>,
    ) -> Result<Vec<SeenTool>, StoreError> {
        let state = self.state();
        let mut groups: BTreeMap<_, (&Sighting, HashSet<_>)> = BTreeMap::new();
        for it in state
            .sightings
            .iter()
            .filter(|it| reach.covers(&it.scope, it.revision) && is(&tool, &it.tool))
        {
            groups
                .entry((&it.tool, it.definition.digest))
                .or_insert((it, HashSet::new()))
                .1
                .insert(&it.username);
        }
        let seen = |(it, users): (&Sighting, HashSet<_>)| SeenTool {
            tool: it.tool.clone(),
            definition: it.definition.clone(),
            reporters: users.len() as i64,
            last_seen: it.at,
        };
        let mut tools: Vec<_> = groups.into_values().map(seen).collect();
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.last_seen));
        tools.truncate(limits::LISTED_SIGHTINGS);
        Ok(tools)
    }

    async fn log_end(&self) -> Result<LogEnd, StoreError> {
        let state = self.state();
        Ok(LogEnd {
            changes: state.events.len() as i64,
            receipts: state.expired_receipts + state.receipts.len() as i64,
        })
    }

    async fn log_rows(
        &self,
        chain: Chain,
        after: i64,
        through: i64,
        most: usize,
    ) -> Result<Vec<LogRow>, StoreError> {
        let state = self.state();
        let gone = if chain == Chain::Change { 0 } else { state.expired_receipts };
        let row = |number: i64| {
            let index = (number - gone - 1) as usize;
            match chain {
                Chain::Change => Some(state.events.get(index)?.log_row(number)),
                Chain::Receipt => Some(state.receipts.get(index)?.log_row(number)),
            }
        };
        Ok((after.max(gone) + 1..=through).take(most).map_while(row).collect())
    }

    async fn add_checkpoint(&self, checkpoint: &SignedCheckpoint) -> Result<bool, StoreError> {
        let checkpoints = &mut self.state().checkpoints;
        let is_first = !checkpoints.contains_key(&checkpoint.number);
        checkpoints.entry(checkpoint.number).or_insert_with(|| checkpoint.clone());
        Ok(is_first)
    }

    async fn checkpoints(
        &self,
        from: i64,
        most: usize,
    ) -> Result<Vec<SignedCheckpoint>, StoreError> {
        Ok(self.state().checkpoints.range(from..).take(most).map(|(_, it)| it.clone()).collect())
    }

    async fn latest_checkpoint(
        &self,
        until: Option<Timestamp>,
    ) -> Result<Option<SignedCheckpoint>, StoreError> {
        Ok(self
            .state()
            .checkpoints
            .values()
            .rfind(|it| until.is_none_or(|until| it.at <= until))
            .cloned())
    }

    async fn counted(&self) -> Result<i64, StoreError> {
        Ok(self.state().counted)
    }

    async fn add_counts(
        &self,
        after: i64,
        through: i64,
        counts: &[(CountKey, i64)],
    ) -> Result<bool, StoreError> {
        let mut state = self.state();
        if state.counted != after {
            return Ok(false);
        }
        counts
            .iter()
            .for_each(|(key, count)| *state.counts.entry(key.clone()).or_default() += count);
        state.counted = through;
        Ok(true)
    }

    async fn activity(&self, scope: &ScopePath, from_day: i64) -> Result<Activity, StoreError> {
        let state = self.state();
        let mut activity = Activity {
            latest: state.expired_receipts + state.receipts.len() as i64,
            ..Activity::default()
        };
        let mut subjects = BTreeMap::<_, i64>::new();
        for (key, count) in state
            .counts
            .iter()
            .filter(|(key, _)| key.scope == scope.as_str() && key.day >= from_day)
        {
            match key.subject.is_empty() {
                true => activity.days.push((key.day, key.outcome, *count)),
                false => *subjects.entry((key.outcome, key.subject.clone())).or_default() += count,
            }
        }
        for outcome in Outcome::ALL {
            let mut top: Vec<_> = subjects
                .iter()
                .filter(|((of, _), _)| of == outcome)
                .map(|((_, it), count)| (*outcome, it.clone(), *count))
                .collect();
            top.sort_by_key(|(.., count)| -count);
            activity.top.extend(top.into_iter().take(Activity::TOP));
        }
        Ok(activity)
    }

    async fn sweep(&self, now: Timestamp, expired: &Expired) -> Result<bool, StoreError> {
        let state = &mut *self.state();
        state.requests.retain(|_, request| now < request.expires_at);
        state.sessions.retain(|_, session| now < session.expires_at);
        state.checkpoints.retain(|number, _| *number >= expired.checkpoint);
        let count =
            (expired.receipts.row - state.expired_receipts).clamp(0, state.receipts.len() as i64);
        for receipt in state.receipts.drain(..count as usize) {
            state.receipt_ids.remove(&receipt.id);
        }
        state.expired_receipts += count;
        Ok(false)
    }

    /// A commit erases at once.
    async fn erase_some(&self) -> Result<bool, StoreError> {
        Ok(false)
    }

    async fn close(&self) {}
}

fn is<T: PartialEq>(wanted: &Option<T>, actual: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}

/// One page of the rows for which `time_if_wanted` gives a time.
fn newest_first<T: Clone>(
    rows: &[T],
    skipped: i64,
    page: Page,
    time_if_wanted: impl Fn(&T) -> Option<Timestamp>,
) -> Vec<Numbered<T>> {
    let in_period =
        |at| page.from.is_none_or(|from| from <= at) && page.until.is_none_or(|until| at < until);
    let numbered =
        rows.iter().enumerate().rev().map(|(index, row)| (skipped + index as i64 + 1, row));
    numbered
        .filter(|(number, _)| page.below.is_none_or(|below| *number < below))
        .take_while(|(number, _)| page.floor.is_none_or(|floor| *number >= floor))
        .filter(|(_, row)| time_if_wanted(row).is_some_and(in_period))
        .take(page.limit)
        .map(|(number, row)| Numbered { number, item: row.clone() })
        .collect()
}
