//! Policy as code: preview and apply documents, read history, replay the record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolgate_domain::{
    AuditEvent, Digest, Plan, Planned, PolicyDocument, Preview, Refusal, Replay, Replayer, Revised,
    Revision, ScopePath, Timestamp, limits,
};
use toolgate_ports::{AuditQuery, Page, ReceiptQuery};

use crate::{Caller, Error, Service, View};

/// How long one request replays before it reports its progress.
const REPLAY_SLICE: Duration = Duration::from_secs(2);
/// Each request reads and plans the draft again, which must stay a small part of its work.
const SLICE_PER_RULE: Duration = Duration::from_micros(500);
const LONGEST_SLICE: Duration = Duration::from_secs(30);
const REPLAY_PAGE: usize = 2500;

/// Runs long work where it holds up no request.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

#[derive(Debug, Clone)]
pub struct ReplayRequest {
    pub scope: ScopePath,
    pub documents: Vec<PolicyDocument>,
    pub from: Timestamp,
    pub enforces_observed: bool,
}

impl View {
    fn plan(&self, documents: &[PolicyDocument]) -> Result<Option<Planned>, Refusal> {
        let mut plan = Plan::new(&self.world, self.actor.clone(), self.now);
        plan.match_documents(documents)?;
        Ok(plan.finish())
    }

    /// `documents` has ancestors before their descendants.
    pub async fn preview(&self, documents: Vec<PolicyDocument>) -> Result<Preview, Refusal> {
        let view = self.clone();
        off_thread(move || {
            Ok(Preview::new(&view.world, view.plan(&documents)?.as_ref(), &documents, view.now))
        })
        .await
    }
}

impl Service {
    /// Gives the revision that holds the documents, or nothing if policy has moved since their preview.
    pub async fn apply(
        &self,
        caller: &Caller,
        documents: &[PolicyDocument],
        fingerprint: Digest,
    ) -> Result<Option<Revision>, Error> {
        let apply = |plan: &mut Plan| {
            // So that only those who may apply can try a fingerprint.
            documents.iter().try_for_each(|document| plan.require_owner_of(&document.scope))?;
            let stands = plan.world().fingerprint(documents) == fingerprint;
            plan.match_documents(if stands { documents } else { &[] }).map(|()| stands)
        };
        let (stands, view) = self.edit(caller, apply).await?;
        Ok(stands.then_some(view.world.revision))
    }

    /// Hands over the scope's history, newest first, while `wants_more` says so.
    async fn walk_history(
        &self,
        view: &View,
        path: &ScopePath,
        mut wants_more: impl FnMut(&AuditEvent) -> Result<bool, Refusal>,
    ) -> Result<(), Error> {
        let created_in = view.scope(path)?.created_in;
        let mut query = AuditQuery {
            page: Page { limit: limits::PAGE_SIZE, ..Page::default() },
            policy_of: Some(path.clone()),
            ..AuditQuery::default()
        };
        loop {
            let rows = self.audit_events(view, path, &query).await?;
            for event in rows
                .iter()
                .map(|row| &row.item)
                .filter(|it| it.revision <= view.world.revision && !it.is_personal())
            {
                if event.revision < created_in || !wants_more(event)? {
                    return Ok(());
                }
            }
            let Some(last) = rows.get(limits::PAGE_SIZE - 1) else { return Ok(()) };
            query.page.below = Some(last.number);
        }
    }

    /// The newest `most` revisions of a scope that are earlier than `before`.
    pub async fn history(
        &self,
        view: &View,
        path: &ScopePath,
        before: Option<Revision>,
        most: usize,
    ) -> Result<Vec<Revised>, Error> {
        let mut list = Vec::new();
        self.walk_history(view, path, |event| {
            if before.is_none_or(|before| event.revision < before) {
                Revised::add(&mut list, event);
            }
            Ok(list.len() <= most)
        })
        .await?;
        list.truncate(most);
        Ok(list)
    }

    /// A scope's own policy, now or as a revision left it.
    pub async fn document(
        &self,
        view: &View,
        path: &ScopePath,
        revision: Option<Revision>,
    ) -> Result<PolicyDocument, Error> {
        let scope = view.scope(path)?;
        let mut document = PolicyDocument::of(scope);
        let Some(revision) = revision else { return Ok(document) };
        if !(scope.created_in..=view.world.revision).contains(&revision) {
            return Err(Refusal::Value(format!(
                "{path} has no revision {revision}; see its history for those that it has"
            ))
            .into());
        }
        self.walk_history(view, path, |event| {
            Ok(event.revision > revision && document.undo(event).map(|()| true)?)
        })
        .await?;
        Ok(document)
    }

    /// Carries `replay` on for a while. It is whole when its `next` is empty.
    pub async fn replay(
        &self,
        view: &View,
        request: ReplayRequest,
        mut replay: Replay,
    ) -> Result<Replay, Error> {
        let ReplayRequest { scope, documents, from, enforces_observed } = request;
        let rules: usize = documents.iter().map(|document| document.rules.len()).sum();
        let slice = SLICE_PER_RULE.saturating_mul(rules as u32).clamp(REPLAY_SLICE, LONGEST_SLICE);
        let (started, planner) = (Instant::now(), view.clone());
        let draft =
            off_thread(move || planner.plan(&documents)).await?.map(|planned| planned.world);
        let replayer = Arc::new(Replayer {
            current: view.world.clone(),
            draft,
            enforces_observed,
            now: view.now,
        });
        let read = |below| {
            let page = Page { limit: REPLAY_PAGE, below, from: Some(from), ..Page::default() };
            self.receipts(view, &scope, false, ReceiptQuery { page, ..ReceiptQuery::default() })
        };
        let mut rows = read(replay.next).await?;
        loop {
            let (next, replayer) =
                (rows.get(REPLAY_PAGE - 1).map(|row| row.number), replayer.clone());
            let judged = off_thread(move || {
                rows.iter().for_each(|row| replayer.add(&mut replay, &row.item));
                Replay { next, ..replay }
            });
            if next.is_none() || started.elapsed() > slice {
                return Ok(judged.await);
            }
            let (so_far, more) = tokio::join!(judged, read(next));
            (replay, rows) = (so_far, more?);
        }
    }
}
