//! What an operator watches. No label names a user, a scope or a tool.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use toolgate_domain::{Checkpoint, Decision};
use toolgate_ports::LogEnd;

#[derive(Default)]
pub(crate) struct Metrics {
    decisions: Family<[(&'static str, &'static str); 2], Counter>,
    pub degraded: Counter,
    pub store_readable: Gauge,
    pub revision: Gauge,
    pub record_queue: Gauge,
    pub sealed_at: Gauge,
    unsealed: Gauge,
    checkpoint: Gauge,
    unverified: Gauge,
}

impl Metrics {
    pub fn count(&self, decision: &Decision) {
        self.decisions
            .get_or_create(&[
                ("verdict", decision.verdict.as_str()),
                ("basis", decision.basis.as_str()),
            ])
            .inc();
    }

    pub fn note_sealed(&self, head: &Checkpoint, end: LogEnd) {
        self.unsealed.set(
            (end.changes - head.changes.row).max(0) + (end.receipts - head.receipts.row).max(0),
        );
        self.checkpoint.set(head.number);
        self.unverified.set(head.unverified);
    }

    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("toolgate");
        registry.register("decisions", "Online decisions", self.decisions.clone());
        registry.register(
            "degraded_answers",
            "Sessions, turns and decisions that the store failed",
            self.degraded.clone(),
        );
        for (name, help, gauge) in [
            ("store_readable", "1 if the last look at the store succeeded", &self.store_readable),
            ("policy_revision", "The revision that this replica holds", &self.revision),
            ("record_queue_length", "Records waiting for the store", &self.record_queue),
            (
                "audit_sealed_timestamp_seconds",
                "All that was recorded before this time is sealed",
                &self.sealed_at,
            ),
            (
                "audit_unsealed_records",
                "Records known to be waiting for a checkpoint",
                &self.unsealed,
            ),
            ("audit_checkpoint", "The number of the latest checkpoint", &self.checkpoint),
            (
                "audit_unverified_checkpoint",
                "The last checkpoint whose signature was not known, or 0",
                &self.unverified,
            ),
        ] {
            registry.register(name, help, gauge.clone());
        }
        registry
    }
}
