use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolgate_audit::{Summary, Trust, verify};
use toolgate_domain::{
    Access, Call, Chain, Digest, ExportLine, Link, LogRow, RecordLine, Settings,
};
use toolgate_ports::{Notary, Store};
use toolgate_service::{Caller, Service};

use crate::support::*;

struct Log {
    cluster: Cluster,
    service: Arc<Service>,
    agent: Agent,
    admin: Caller,
}

impl Log {
    async fn start(cluster: Cluster) -> Self {
        let service = cluster.replica().await;
        let agent = Agent::enrol(&service).await;
        let settings = Settings { record_arguments: Some(true), ..Settings::default() };
        service.edit_as_operator(|plan| plan.set_settings(&acme(), settings)).await.unwrap();
        let token = service.make_admin_token(&"admin".parse().unwrap(), false).await.unwrap();
        Self {
            admin: service.authenticate(&token.secret, HERE).await.unwrap(),
            cluster,
            service,
            agent,
        }
    }

    /// Adds a change, two receipts and a checkpoint.
    async fn grow(&self, access: Access) {
        self.service.edit_as_operator(set("run_tests", access)).await.unwrap();
        let session = self.agent.open(&self.service).await.unwrap().grant.session;
        for line in ["ls", "make"] {
            self.service.decide(&self.agent.caller, session, &Call::shell(line)).await.unwrap();
        }
        self.service.seal().await.unwrap();
    }

    async fn of_three_parts() -> Self {
        let log = Self::start(Cluster::default()).await;
        for access in [Access::Ask, Access::Deny, Access::Allow] {
            log.grow(access).await;
        }
        log
    }

    async fn export(&self, after: i64) -> Vec<String> {
        let (mut export, mut all) =
            (self.service.export(&self.admin, after).await.unwrap(), Vec::new());
        while let Some(lines) = export.next_lines().await.unwrap() {
            all.extend(lines.lines().map(String::from));
        }
        all
    }

    async fn saved(&self) -> Trust {
        let checkpoint = Some(self.service.audit_head(&self.admin).await.unwrap().0.signed);
        Trust { keys: Some(self.cluster.notary.keys()), checkpoint, is_partial: false }
    }
}

fn check(lines: &[String], trust: &Trust) -> Result<Summary, String> {
    verify(lines.join("\n").as_bytes(), trust).map_err(|fault| fault.cause)
}

#[tokio::test]
async fn every_edit_drop_swap_repeat_and_cut_of_an_export_fails() {
    let log = Log::of_three_parts().await;
    let (lines, trust) = (log.export(0).await, Trust::default());
    let summary = check(&lines, &trust).unwrap();
    assert_eq!((summary.receipts, summary.last_checkpoint), (6, 3));
    for at in 0..lines.len() {
        let fails = |what: &str, alter: &dyn Fn(&mut Vec<String>)| {
            let mut altered = lines.clone();
            alter(&mut altered);
            assert!(
                check(&altered, &trust).is_err(),
                "{what} {at}: {}",
                altered.get(at).unwrap_or(&lines[at])
            );
        };
        fails("drop", &|lines| drop(lines.remove(at)));
        fails("cut", &|lines| lines.truncate(at));
        if at > 0 {
            fails("swap", &|lines| lines.swap(at - 1, at));
            fails("repeat", &|lines| lines.insert(at, lines[at].clone()));
            for (byte, own) in lines[at].char_indices().step_by(7) {
                fails("edit", &|lines| {
                    lines[at].replace_range(byte..=byte, if own == 'x' { "y" } else { "x" })
                });
            }
        }
    }
}

#[tokio::test]
async fn an_edit_with_new_hashes_fails_at_its_checkpoint() {
    let (mut link, mut forged) = (Link::default(), String::new());
    for line in Log::of_three_parts().await.export(0).await {
        match serde_json::from_str::<RecordLine>(&line) {
            Ok(RecordLine { chain: Chain::Receipt, record, .. }) => {
                let row = LogRow {
                    number: 0,
                    record: record.get().replace("\"ask\"", "\"deny\""),
                    call: None,
                };
                ExportLine::write_record(&mut forged, Chain::Receipt, &mut link, &row);
            }
            _ => forged += &format!("{line}\n"),
        }
    }
    assert!(check(&[forged], &Trust::default()).unwrap_err().contains("before checkpoint 1"));
}

#[tokio::test]
async fn a_saved_checkpoint_and_keys_show_a_log_that_was_cut_back_rewritten_or_forged() {
    let log = Log::start(Cluster::default()).await;
    log.grow(Access::Ask).await;
    let (earlier, saved_earlier) = (log.export(0).await, log.saved().await);
    log.grow(Access::Deny).await;
    let saved = log.saved().await;
    for trust in [&saved_earlier, &saved] {
        check(&log.export(0).await, trust).unwrap();
    }
    assert!(check(&earlier, &saved).unwrap_err().contains("cut short"));

    for (notary, cause) in
        [(log.cluster.notary.clone(), "rewritten"), (OneKey::default(), "trusted")]
    {
        let other = Log::start(Cluster::signing_with(notary)).await;
        other.grow(Access::Ask).await;
        other.grow(Access::Deny).await;
        check(&other.export(0).await, &Trust::default()).unwrap();
        assert!(check(&other.export(0).await, &saved).unwrap_err().contains(cause));
    }
}

#[tokio::test]
async fn parts_verify_when_joined_and_alone_only_if_that_is_asked_for() {
    let log = Log::of_three_parts().await;
    let first = log.export(0).await;
    log.grow(Access::Ask).await;
    log.grow(Access::Deny).await;
    let (next, last) = (log.export(3).await, log.export(4).await);
    assert_eq!(
        check(&[first.clone(), next.clone()].concat(), &Trust::default()).unwrap().receipts,
        10
    );
    assert!(check(&[first, last].concat(), &Trust::default()).is_err());
    assert!(check(&next, &Trust::default()).unwrap_err().contains("--partial"));
    assert_eq!(check(&next, &Trust { is_partial: true, ..Trust::default() }).unwrap().receipts, 4);
    assert!(log.service.export(&log.admin, 6).await.is_err());
    assert!(log.service.export(&log.agent.caller, 0).await.is_err());
}

#[tokio::test]
async fn retention_and_erasure_leave_the_rest_verifiable() {
    let log = Log::of_three_parts().await;
    let first = log.cluster.store.checkpoints(1, 1).await.unwrap().remove(0);
    let saved_early = Trust { checkpoint: Some(first.signed), ..Trust::default() };
    let (before, saved) =
        (check(&log.export(0).await, &Trust::default()).unwrap(), log.saved().await);
    let stored =
        async || log.cluster.store.log_rows(Chain::Receipt, 0, 99, 99).await.unwrap().len();
    log.cluster.wait(KEPT_FOR);
    log.grow(Access::Ask).await;
    log.service.clean_up().await.unwrap();
    assert_eq!(stored().await, 8);
    log.cluster.wait(Duration::from_hours(1));
    log.service.clean_up().await.unwrap();
    assert_eq!(stored().await, 2);

    let lines = log.export(0).await;
    let after = check(&lines, &saved).unwrap();
    assert_eq!((after.changes, after.receipts, after.expired_receipts), (before.changes + 1, 2, 6));
    assert!(check(&lines, &saved_early).unwrap_err().contains("retention has cut past"));
    let receipt: Value = lines[lines.len() - 2].parse().unwrap();
    assert_eq!(receipt["call"]["arguments"]["command"], "make");
    assert!(
        receipt["record"]["details"]["call_digest"].as_str().unwrap().parse::<Digest>().is_ok()
    );

    log.service.edit_as_operator(|plan| plan.erase_arguments(&acme(), None, None)).await.unwrap();
    let lines = log.export(0).await;
    assert!(check(&lines, &saved).is_ok() && !lines.concat().contains(r#""call":"#));
}

#[tokio::test]
async fn the_server_does_not_vouch_for_a_checkpoint_that_it_did_not_sign() {
    let log = Log::of_three_parts().await;
    let head = log.cluster.store.latest_checkpoint(None).await.unwrap().unwrap();
    let (checkpoint, stranger) =
        (log.cluster.notary.read(&head.signed).unwrap().0, OneKey::default());
    let beyond = Link { row: 1_000_000, ..checkpoint.receipts };
    let expired = toolgate_domain::Expired { checkpoint: 4, receipts: beyond };
    let signed = stranger
        .sign(&toolgate_domain::Checkpoint { number: 4, receipts: beyond, expired, ..checkpoint })
        .unwrap();
    log.cluster
        .store
        .add_checkpoint(&toolgate_ports::SignedCheckpoint { number: 4, signed, ..head })
        .await
        .unwrap();
    log.grow(Access::Ask).await;
    log.grow(Access::Deny).await;
    assert!(check(&log.export(0).await, &Trust::default()).is_err());
    log.cluster.wait(Duration::from_hours(2));
    log.service.clean_up().await.unwrap();
    assert_eq!(log.cluster.store.log_rows(Chain::Receipt, 0, 99, 99).await.unwrap().len(), 10);
    let latest = log.saved().await.checkpoint.unwrap();
    assert_eq!(log.cluster.notary.read(&latest).unwrap().0.unverified, 4);
    assert_eq!(
        check(&log.export(5).await, &Trust { is_partial: true, ..Trust::default() })
            .unwrap()
            .receipts,
        2
    );
}
