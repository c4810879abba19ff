use std::sync::Arc;

use toolgate_domain::{Call, ScopeKind, ScopePath};
use toolgate_ports::Store;
use toolgate_service::Service;

use crate::support::*;

async fn decide(service: &Arc<Service>, agent: &Agent, calls: usize) {
    let session = agent.open(service).await.unwrap().grant.session;
    for _ in 0..calls {
        service.decide(&agent.caller, session, &Call::shell("make")).await.unwrap();
    }
}

async fn total(cluster: &Cluster, scope: &ScopePath) -> i64 {
    cluster.store.activity(scope, 0).await.unwrap().days.iter().map(|(.., calls)| calls).sum()
}

#[tokio::test]
async fn each_receipt_is_counted_once_whoever_seals_it_and_whatever_fails() {
    let cluster = Cluster::default();
    let (first, second) = (cluster.replica().await, cluster.replica().await);
    let agent = Agent::enrol(&first).await;
    for sealer in [&first, &second, &first] {
        decide(&first, &agent, 600).await;
        sealer.seal().await.unwrap();
    }
    second.count().await.unwrap();
    first.count().await.unwrap();
    assert_eq!(total(&cluster, &acme()).await, 1800);

    decide(&second, &agent, 5).await;
    first.seal().await.unwrap();
    cluster.fail(&["add_counts"]);
    assert!(first.count().await.is_err());
    cluster.fail(&[]);
    decide(&second, &agent, 2).await;
    cluster.replica().await.count().await.unwrap();
    first.seal().await.unwrap();
    first.count().await.unwrap();
    assert_eq!(total(&cluster, &acme()).await, 1807);
}

#[tokio::test]
async fn a_scope_that_is_made_again_gets_none_of_the_counts_that_were_waiting() {
    let cluster = Cluster::default();
    let service = cluster.replica().await;
    decide(&service, &Agent::enrol(&service).await, 3).await;
    service.seal().await.unwrap();
    service.edit_as_operator(|plan| plan.delete_scope(&acme(), ScopeKind::Group)).await.unwrap();
    service.edit_as_operator(|plan| plan.create_scope(&acme(), ScopeKind::Group)).await.unwrap();
    service.count().await.unwrap();
    assert_eq!(
        [total(&cluster, &acme()).await, total(&cluster, &ScopePath::instance()).await],
        [0, 3]
    );
}
