use toolgate_domain::{Access, ListStatus};
use toolgate_service::Error;

use crate::support::*;

#[tokio::test]
async fn without_its_store_a_replica_keeps_the_denies_and_allows_nothing() {
    for failing in [EVERY_CALL, &["record"]] {
        let cluster = Cluster::default();
        let service = cluster.replica().await;
        let agent = Agent::enrol(&service).await;
        let before = agent.open(&service).await.unwrap().grant.session;

        cluster.fail(failing);
        let during = agent.open(&service).await.unwrap();
        let turn = service.take_turn(&agent.caller, before, None).await.unwrap();
        for lists in [lists(&during), lists(&turn)] {
            assert_eq!(
                (lists.status, &lists.deny[..]),
                (ListStatus::Degraded, &["mkdir".into()][..])
            );
            assert!(lists.allow.is_empty() && lists.promote.is_empty() && has(&lists.ask, "grep"));
        }

        cluster.fail(&[]);
        let recovered = service.take_turn(&agent.caller, during.grant.session, None).await.unwrap();
        assert!(has(&lists(&recovered).allow, "grep"));
    }
}

#[tokio::test]
async fn a_replica_that_cannot_catch_up_does_not_answer_from_its_old_copy() {
    let cluster = Cluster::default();
    let (first, second) = (cluster.replica().await, cluster.replica().await);
    let agent = Agent::enrol(&first).await;
    agent.open(&second).await.unwrap();
    first.edit_as_operator(set("grep", Access::Deny)).await.unwrap();
    cluster.fail(&["changes_since", "load"]);
    assert_eq!(lists(&agent.open(&second).await.unwrap()).status, ListStatus::Degraded);
    assert!(second.check_ready().await.is_err());
}

#[tokio::test]
async fn a_token_that_the_replica_has_not_seen_gets_no_session() {
    let cluster = Cluster::default();
    let (first, second) = (cluster.replica().await, cluster.replica().await);
    let agent = Agent::enrol(&first).await;
    cluster.fail(EVERY_CALL);
    assert!(matches!(agent.open(&second).await, Err(Error::Unavailable(_))));
}

#[tokio::test]
async fn a_failed_commit_changes_nothing_and_hides_the_drivers_text() {
    let cluster = Cluster::default();
    let service = cluster.replica().await;
    let agent = Agent::enrol(&service).await;
    cluster.fail(&["commit"]);
    let error = service.edit_as_operator(set("mkdir", Access::Allow)).await.unwrap_err();
    assert!(!error.to_string().contains("injected"));
    assert!(has(&lists(&agent.open(&service).await.unwrap()).deny, "mkdir"));
}

#[tokio::test]
async fn nothing_is_answered_before_the_policy_is_loaded() {
    let cluster = Cluster::default();
    let agent = Agent::enrol(&*cluster.replica().await).await;
    let starting = cluster.unloaded_replica();
    assert!(matches!(agent.open(&starting).await, Err(Error::Starting)));
    assert!(matches!(starting.check_ready().await, Err(Error::Starting)));
}

#[tokio::test]
async fn past_a_full_queue_nothing_waits_and_nothing_is_allowed() {
    use toolgate_domain::{Basis, Call, Verdict, limits};
    use toolgate_ports::Store;

    let cluster = Cluster::default();
    let service = cluster.replica().await;
    let agent = Agent::enrol(&service).await;
    let (session, call) = (
        agent.open(&service).await.unwrap().grant.session,
        Call::new("get_issue", serde_json::json!({})),
    );
    // On one thread, the recorder cannot run until all have been started.
    let mut all: Vec<_> = (0..limits::RECORD_QUEUE + 100)
        .map(|_| Box::pin(service.decide(&agent.caller, session, &call)))
        .collect();
    let at_once: Vec<_> = all
        .iter_mut()
        .filter_map(futures_util::FutureExt::now_or_never)
        .map(Result::unwrap)
        .collect();
    assert_eq!(at_once.len(), 100);
    assert!(at_once.iter().all(|it| (it.decision.verdict, it.decision.basis, it.receipt)
        == (Verdict::Ask, Basis::Degraded, None)));
    drop(all);
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    assert_eq!(
        service.decide(&agent.caller, session, &call).await.unwrap().decision.verdict,
        Verdict::Allow
    );
    assert_eq!(cluster.store.log_end().await.unwrap().receipts, 1);
}
