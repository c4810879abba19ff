use std::time::Duration;

use futures_util::future::join_all;
use toolgate_domain::{Access, Mode, Refusal, limits};
use toolgate_service::Error;

use crate::support::*;

#[tokio::test]
async fn a_change_on_one_replica_binds_the_next_request_on_another() {
    let cluster = Cluster::default();
    let (first, second) = (cluster.replica().await, cluster.replica().await);
    let agent = Agent::enrol(&first).await;
    let session = agent.open(&second).await.unwrap().grant.session;

    first.edit_as_operator(set("grep", Access::Deny)).await.unwrap();
    assert!(has(
        &lists(&second.take_turn(&agent.caller, session, None).await.unwrap()).deny,
        "grep"
    ));

    first.take_turn(&agent.caller, session, Some(Mode::Plan)).await.unwrap();
    assert_eq!(
        second.take_turn(&agent.caller, session, None).await.unwrap().grant.request.mode,
        Mode::Plan
    );

    first.edit_as_operator(|plan| plan.set_member(&acme(), "dev", None)).await.unwrap();
    assert!(matches!(agent.open(&second).await, Err(Error::Refused(Refusal::NotFound(_)))));

    first.edit_as_operator(|plan| plan.revoke_token(agent.token.credential.id)).await.unwrap();
    assert!(matches!(agent.open(&second).await, Err(Error::Unauthenticated)));
}

#[tokio::test]
async fn edits_from_two_replicas_all_land() {
    let cluster = Cluster::default();
    let replicas = [cluster.replica().await, cluster.replica().await];
    let agent = Agent::enrol(&replicas[0]).await;
    replicas[1].check_ready().await.unwrap();
    let tools: Vec<_> = (0..20).map(|number| format!("mcp__s__t{number}")).collect();
    let edits = tools.iter().zip(replicas.iter().cycle());
    join_all(edits.map(|(tool, replica)| replica.edit_as_operator(set(tool, Access::Deny)))).await;
    assert_eq!(lists(&agent.open(&replicas[0]).await.unwrap()).deny.len(), 21);
}

#[tokio::test]
async fn sessions_and_tokens_expire() {
    let cluster = Cluster::default();
    let service = cluster.replica().await;
    let agent = Agent::enrol(&service).await;
    let session = agent.open(&service).await.unwrap().grant.session;
    cluster.wait(limits::SESSION_IDLE);
    assert!(matches!(
        service.take_turn(&agent.caller, session, None).await,
        Err(Error::Refused(_))
    ));

    cluster.wait(limits::DEFAULT_TOKEN_LIFE - limits::SESSION_IDLE - Duration::from_secs(5));
    assert_eq!(
        agent.open(&service).await.unwrap().grant.expires_at,
        agent.token.credential.expires_at
    );
    cluster.wait(Duration::from_secs(5));
    assert!(matches!(agent.open(&service).await, Err(Error::Unauthenticated)));
}
