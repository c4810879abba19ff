//! The record of one decision. It holds no argument unless an Owner asked for that.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use chrono::SubsecRound;

use crate::digest::{from_json, to_json};
use crate::{
    Approvals, Basis, Call, Context, DecidingRule, Decision, Digest, Invalid, Judgement, Mode,
    Policy, Revision, ScopePath, Session, Surface, Timestamp, Username, Verdict, World, limits,
    visible,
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
    /// Of the recorded call's text. It stays if that is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<DecidingRule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<Observation>,
    /// Present if the client decided, and told the server afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Report>,
}

/// What a client adds to a receipt of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub agent: String,
    /// The agent's own name for the tool.
    pub agent_tool: Option<String>,
    pub agent_mode: Option<String>,
    /// The enforcer gave no opinion, so the agent's own mode, allow-list and prompts decided.
    pub left_to_agent: bool,
    /// Set by the server.
    pub received_at: Option<Timestamp>,
}

/// Whose decision it was, and under which policy.
#[derive(Debug, Clone)]
pub struct Origin {
    pub session: Uuid,
    pub username: Username,
    pub scope: ScopePath,
    pub revision: Revision,
}

/// What an audit-only rule would have done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub rule: DecidingRule,
    /// The call's verdict, had the audit-only rules been enforced.
    pub verdict: Verdict,
}

impl Receipt {
    pub fn new(
        id: Uuid,
        origin: Origin,
        policy: &Policy,
        context: &Context,
        judgement: &Judgement,
        decision: &Decision,
    ) -> Self {
        let Origin { session, username, scope, revision } = origin;
        let (tool, call) =
            (judgement.call.call.tool.clone(), policy.record_of(judgement.call.call));
        let details = ReceiptDetails {
            surface: context.surface,
            call_digest: call.as_ref().map(Digest::of),
            mode: context.request.mode,
            digest: judgement.call.digest(),
            rule: decision.rule.clone(),
            programs: programs(judgement),
            observed: observations(policy, context, judgement),
            report: None,
        };
        let Decision { verdict, basis, .. } = *decision;
        Self {
            id,
            at: context.now,
            revision,
            session,
            username,
            scope,
            tool,
            verdict,
            basis,
            details,
            call,
        }
    }

    /// A client's receipt as the server keeps it: whose it is and what it may hold are not the
    /// client's to say.
    pub fn reported_in(
        &self,
        session: &Session,
        world: &World,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        Call::check_tool_name(&self.tool)?;
        let report =
            Report { received_at: Some(now), ..self.details.report.clone().unwrap_or_default() };
        let call = self.call.as_deref().and_then(|text| policy.record_of(&from_json(text).ok()?));
        let details = ReceiptDetails {
            surface: session.surface,
            call_digest: call.as_ref().map(Digest::of),
            report: Some(report),
            ..self.details.clone()
        };
        if to_json(&details).len() > limits::RECEIPT_DETAILS_BYTES {
            return Err(Invalid(format!(
                "a receipt's details are over {} bytes",
                limits::RECEIPT_DETAILS_BYTES
            )));
        }
        // An earlier revision would hide it from the scope's Owners.
        let earliest = world.scope(session.scope.as_str()).map_or(0, |scope| scope.created_in);
        let Origin { session, username, scope, revision } =
            session.origin(self.revision.min(world.revision).max(earliest));

        let at = self.at.clamp(Timestamp::UNIX_EPOCH, now).trunc_subsecs(3);
        Ok(Self {
            at,
            revision,
            session,
            username,
            scope,
            details,
            call,
            tool: self.tool.clone(),
            ..*self
        })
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
