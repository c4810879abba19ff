use std::time::Duration;

use futures_util::future::{join, join_all};
use toolgate_domain::{
    Chain, Expired, Link, Mode, Outcome, Plan, Receipt, ScopeKind, Session, Tally, day_of, limits,
};

use super::record::{next, receipt, session};
use super::{path, plan};
use crate::{Clock, Entry, SignedCheckpoint, Store, SystemClock};

async fn write(store: &dyn Store, receipts: &[Receipt]) {
    let entry = Entry { revision: None, receipts: receipts.into(), ..next(&session(), Mode::Auto) };
    store.record(&[entry]).await.unwrap();
}

fn checkpoint(number: i64) -> SignedCheckpoint {
    let at = SystemClock.now() + Duration::from_secs(number as u64 * 60);
    SignedCheckpoint { number, at, last_receipt: 0, signed: format!("signed {number}") }
}

pub async fn a_racing_reader_of_the_log_misses_nothing(store: &dyn Store) {
    // Large writes draw their numbers long before they commit, and small ones pass them.
    let batch = |n: usize| {
        (0..if n.is_multiple_of(5) { 300 } else { 1 })
            .map(|_| receipt(&session(), "grep"))
            .collect()
    };
    let batches: Vec<Vec<Receipt>> = (0..40).map(batch).collect();
    let total = batches.concat().len();
    let follow = async {
        let (mut after, mut seen) = (0, 0);
        for _ in 0..100_000 {
            let end = store.log_end().await.unwrap().receipts;
            seen += store.log_rows(Chain::Receipt, after, end, total).await.unwrap().len();
            after = end;
            if after >= total as i64 {
                break;
            }
        }
        seen
    };
    assert_eq!(
        join(join_all(batches.iter().map(|batch| write(store, batch))), follow).await.1,
        total
    );
}

pub async fn a_checkpoint_is_added_once(store: &dyn Store) {
    let planned =
        plan(&store.load().await.unwrap(), |plan| plan.create_user("dev", false).map(drop));
    store.commit(&planned).await.unwrap();
    let receipts = ["run_command", "get_issue"]
        .map(|tool| Receipt { call: Some("{}".into()), ..receipt(&session(), tool) });
    write(store, &receipts).await;
    let rows = async |chain, after| store.log_rows(chain, after, 2, 1).await.unwrap();
    assert_eq!(rows(Chain::Change, 0).await, [planned.events[0].log_row(1)]);
    assert_eq!(rows(Chain::Receipt, 0).await, [receipts[0].log_row(1)]);
    assert_eq!(rows(Chain::Receipt, 1).await, [receipts[1].log_row(2)]);

    let [first, second] = [1, 2].map(checkpoint);
    let added = join_all((0..4).map(|_| store.add_checkpoint(&first))).await;
    assert_eq!(added.into_iter().filter(|added| *added.as_ref().unwrap()).count(), 1);
    assert!(store.add_checkpoint(&second).await.unwrap());
    assert_eq!(store.checkpoints(1, 9).await.unwrap(), [first.clone(), second.clone()]);
    for (until, latest) in
        [(None, Some(second)), (Some(first.at), Some(first)), (Some(SystemClock.now()), None)]
    {
        assert_eq!(store.latest_checkpoint(until).await.unwrap(), latest);
    }
}

pub async fn receipts_are_counted_once(store: &dyn Store) {
    let make = |plan: &mut Plan| {
        plan.create_scope(&path("acme"), ScopeKind::Group)?;
        plan.create_scope(&path("acme/api"), ScopeKind::Project)
    };
    let (world, mut tally) = (super::commit(store, make).await, Tally::default());
    for tool in ["run_command", "get_issue"] {
        tally.add(&Receipt { revision: 1, ..receipt(&session(), tool) }.log_row(0).record);
    }
    let counts = tally.finish(&world);
    assert_eq!(store.counted().await.unwrap(), 0);
    for (after, through, counts) in [(0, 2, counts.as_slice()), (2, 5, &[])] {
        let added = join_all((0..4).map(|_| store.add_counts(after, through, counts))).await;
        assert_eq!(added.into_iter().filter(|added| *added.as_ref().unwrap()).count(), 1);
        assert_eq!(store.counted().await.unwrap(), through);
    }
    let yesterday = day_of(SystemClock.now()) - 1;
    for scope in ["/", "acme", "acme/api"] {
        let activity = store.activity(&path(scope), yesterday).await.unwrap();
        assert_eq!(activity.days.iter().map(|(.., calls)| calls).sum::<i64>(), 2);
        assert_eq!(activity.top, [(Outcome::Ask, "run_command: ls, wc".into(), 1)]);
    }
    assert_eq!(store.activity(&path("acme/web"), yesterday).await.unwrap().days, []);
    assert_eq!(store.activity(&path("acme"), yesterday + 2).await.unwrap().top, []);
    super::commit(store, |plan| plan.delete_scope(&path("acme/api"), ScopeKind::Project)).await;
    assert_eq!(store.activity(&path("acme/api"), yesterday).await.unwrap().days, []);
    assert!(store.add_counts(5, 7, &counts).await.unwrap());
    super::commit(store, |plan| plan.create_scope(&path("acme/api"), ScopeKind::Project)).await;
    assert_eq!(store.activity(&path("acme/api"), yesterday).await.unwrap().days, []);
}

pub async fn what_has_ended_is_swept_and_numbers_go_on(store: &dyn Store) {
    let later = SystemClock.now() + limits::SESSION_IDLE * 2;
    let (ended, lasting) =
        (session(), Session { expires_at: later + limits::SESSION_IDLE, ..session() });
    store.record(&[next(&ended, Mode::Auto), next(&lasting, Mode::Auto)]).await.unwrap();
    write(store, &(0..1500).map(|_| receipt(&ended, "grep")).collect::<Vec<_>>()).await;
    for number in [1, 2] {
        store.add_checkpoint(&checkpoint(number)).await.unwrap();
    }
    let numbers = async || {
        store
            .log_rows(Chain::Receipt, 0, 9999, 9)
            .await
            .unwrap()
            .iter()
            .map(|row| row.number)
            .collect::<Vec<_>>()
    };
    for (row, left) in [(1499, vec![1500]), (1500, vec![])] {
        let expired = Expired { checkpoint: 2, receipts: Link { row, ..Link::default() } };
        while store.sweep(later, &expired).await.unwrap() {}
        assert_eq!(numbers().await, left);
    }
    assert_eq!(store.checkpoints(0, 9).await.unwrap().len(), 1);
    assert!(
        store.session(ended.id).await.unwrap().is_none()
            && store.session(lasting.id).await.unwrap().is_some()
    );
    write(store, &[receipt(&lasting, "grep")]).await;
    assert_eq!(numbers().await, [1501]);
}
