//! The record of one decision. It holds no argument unless an Owner asked for that.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Approvals, Basis, Context, DecidingRule, Decision, Digest, Judgement, Mode, Policy, Revision,
    ScopePath, Session, Surface, Timestamp, Username, Verdict, limits, visible,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: Uuid,
    pub at: Timestamp,
    pub revision: Revision,
    pub session: Uuid,
    pub username: Username,
    pub scope: ScopePath,
    pub tool: String,
    pub verdict: Verdict,
    pub basis: Basis,
    pub details: ReceiptDetails,
    /// The call as JSON text, where `record_arguments` is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

/// What receipts are not searched by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiptDetails {
    pub surface: Surface,
    pub mode: Mode,
    /// Of the arguments.
    pub digest: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<DecidingRule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<Observation>,
}

/// What an audit-only rule would have done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub rule: DecidingRule,
    /// The call's verdict, had the audit-only rules been enforced.
    pub verdict: Verdict,
}

impl ReceiptDetails {
    pub fn new(
        policy: &Policy,
        context: &Context,
        judgement: &Judgement,
        decision: &Decision,
    ) -> Self {
        Self {
            surface: context.surface,
            mode: context.request.mode,
            digest: judgement.call.digest(),
            rule: decision.rule.clone(),
            programs: programs(judgement),
            observed: observations(policy, context, judgement),
        }
    }
}

impl Receipt {
    pub fn new(
        id: Uuid,
        session: &Session,
        revision: Revision,
        (policy, context): (&Policy, &Context),
        judgement: &Judgement,
        decision: &Decision,
    ) -> Self {
        let call = judgement.call.call;
        Self {
            id,
            at: context.now,
            revision,
            session: session.id,
            username: session.username.clone(),
            scope: session.scope.clone(),
            tool: call.tool.clone(),
            verdict: decision.verdict,
            basis: decision.basis,
            details: ReceiptDetails::new(policy, context, judgement, decision),
            call: policy.record_of(call),
        }
    }
}

fn programs(judgement: &Judgement) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    // Dormant text is quoted, so its words are arguments.
    let parts = judgement.parts.iter().filter(|judged| !judged.part.is_dormant);
    // A program's name is short and has no spaces; anything else there may be data.
    let is_name = |name: &&str| (1..=64).contains(&name.len()) && !name.contains([' ', '=']);
    for name in parts.filter_map(|judged| judged.part.program()).filter(is_name).map(visible) {
        if names.len() < limits::PROGRAMS_PER_RECEIPT && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn observations(policy: &Policy, context: &Context, judgement: &Judgement) -> Vec<Observation> {
    if !policy
        .layers()
        .iter()
        .any(|layer| !layer.rules.is_empty() && layer.rules.index().has_audit_only)
    {
        return Vec::new();
    }
    let trial = policy.judge(
        judgement.call,
        &Context { observing: true, ..*context },
        &Approvals::default(),
    );
    let rulings =
        [trial.ruling].into_iter().chain(trial.parts.iter().filter_map(|judged| judged.ruling));
    let mut observed: Vec<Observation> = Vec::new();
    for rule in rulings.filter_map(|ruling| ruling.rule).filter(|rule| rule.rule.audit_only) {
        let observation = Observation { rule: rule.into(), verdict: trial.ruling.verdict };
        if observed.len() < limits::PROGRAMS_PER_RECEIPT && !observed.contains(&observation) {
            observed.push(observation);
        }
    }
    observed
}
