//! `tools/call`: every call is decided, listed or not.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use toolgate_client::OnlineDecision;
use toolgate_domain::{Basis, Call, Decision, Verdict, visible};

use crate::asking::{CallKey, Consent};
use crate::gate::Standing;
use crate::proxy::{Proxy, Purpose};
use crate::wire::{self, INVALID_PARAMS, tell_client};

/// A call that has not been sent on.
pub struct Held {
    pub id: Value,
    pub serial: uuid::Uuid,
    pub message: Value,
    pub line: Vec<u8>,
}

impl Held {
    fn name(&self) -> &str {
        wire::text_at(&self.message, "/params/name").unwrap_or_default()
    }
}

pub enum Outcome {
    Send(Purpose),
    Refuse(String),
    /// A result of the proxy's own.
    Answer(Value),
}

impl Proxy {
    pub fn call_tool(self: &Arc<Self>, mut held: Held) {
        let arguments =
            held.message.pointer("/params/arguments").filter(|arguments| !arguments.is_null());
        let mut call =
            Call::new(self.gate.tool_name(held.name()), arguments.cloned().unwrap_or(json!({})));
        if held.name().is_empty()
            || Call::check_tool_name(&call.tool).is_err()
            || !call.arguments.is_object()
        {
            self.close(&held.id);
            return tell_client(&wire::error(
                &held.id,
                INVALID_PARAMS,
                "a call takes a tool's name and an object of arguments",
            ));
        }
        let consent = self.state().asking.redeem(&mut held, &call);
        let at_once = self.gate.judge(&call, |standing, decision| {
            let must_wait = decision.verdict == Verdict::Ask
                || consent.is_some()
                || self.needs_list(standing, &held, &call);
            (decision.verdict == Verdict::Deny || !must_wait)
                .then(|| self.unless_withheld(standing, &held, &call, decision))
        });
        match at_once.transpose() {
            Some(decided) => self.finish(&held, decided.map(|decision| outcome(decision, &call))),
            // A call that waits must not hold up others.
            None => self.spawn(move |proxy| {
                let outcome = proxy.decide_slowly(&held, &mut call, consent);
                proxy.finish(&held, outcome);
            }),
        }
    }

    fn needs_list(&self, standing: &Standing, held: &Held, call: &Call) -> bool {
        (standing.enforcer.policy().is_pinned(&call.tool)
            || self.upstream.needs_definition(&held.message))
            && self.state().tools.get(held.name()).is_none()
    }

    fn unless_withheld(
        &self,
        standing: &Standing,
        held: &Held,
        call: &Call,
        decision: Decision,
    ) -> Decision {
        let digest = self.state().tools.get(held.name()).map(|known| known.digest);
        match standing.enforcer.policy().broken_pin(&call.tool, digest) {
            Some((scope, _)) if decision.verdict != Verdict::Deny => Decision {
                verdict: Verdict::Deny,
                basis: Basis::NotOffered,
                reason: format!(
                    "`{}` is withheld: the server no longer lists the definition that {scope} pinned. An Owner can review it with `toolgate tools`.",
                    visible(&call.tool)
                ),
                rule: None,
            },
            _ => decision,
        }
    }

    fn decide_slowly(
        self: &Arc<Self>,
        held: &Held,
        call: &mut Call,
        mut consent: Option<Consent>,
    ) -> Result<Outcome> {
        let standing = self.gate.standing()?;
        call.workspace = Some(standing.current.workspace.clone());
        if self.needs_list(&standing, held, call) {
            self.list_until_found(held.name(), &held.message)?;
        }
        let can_elicit = self.can_elicit(&held.message);
        // Again after each answer, since policy may have changed while the person thought.
        loop {
            let mut is_for_server = false;
            let decision = self.gate.judge(call, |standing, decision| {
                let decision = self.unless_withheld(standing, held, call, decision);
                if decision.verdict != Verdict::Ask {
                    return Some(decision);
                } else if consent == Some(Consent::Given)
                    || (consent.is_none() && self.gate.passes.take(call))
                {
                    return Some(Decision {
                        verdict: Verdict::Allow,
                        basis: Basis::Approval,
                        rule: None,
                        ..decision
                    });
                }
                is_for_server =
                    consent.is_none() && (!can_elicit || standing.current.has_approvals);
                (!is_for_server).then_some(decision)
            })?;
            let decision =
                decision.map_or_else(|| self.consult(&standing, call, can_elicit), Ok)?;
            if consent == Some(Consent::Refused) {
                return Ok(Outcome::Refuse(
                    "The user did not approve this call. Do not try it again or work around it."
                        .into(),
                ));
            } else if decision.verdict != Verdict::Ask || !can_elicit {
                return Ok(outcome(decision, call));
            } else if wire::is_stateless(&held.message) {
                return Ok(Outcome::Answer(
                    self.state().asking.input_required(held, call, &decision),
                ));
            }
            consent = Some(self.elicit(held, call, &decision));
        }
    }

    /// The server's decision, with the session's approvals; if it gives none, an ask of our own.
    fn consult(&self, standing: &Standing, call: &Call, can_elicit: bool) -> Result<Decision> {
        let online = Call { request_approval: !can_elicit, ..call.clone() };
        if let Ok(OnlineDecision { mut decision, approval, receipt: Some(_) }) =
            self.gate.session.consult(&standing.current, &online)
        {
            decision
                .reason
                .extend(approval.map(|approval| format!(" {}", approval.instructions())));
            return Ok(decision);
        }
        let away = if can_elicit {
            ""
        } else {
            " It cannot be approved now, since the Toolgate server is away."
        };
        let recorded = self.gate.judge(call, |_, decision| {
            Some(Decision { reason: decision.reason + away, ..decision })
        })?;
        recorded.ok_or_else(|| anyhow::anyhow!("there is no decision"))
    }

    /// Does nothing if the call has been cancelled.
    fn finish(self: &Arc<Self>, held: &Held, outcome: Result<Outcome>) {
        let result = match outcome.unwrap_or_else(|error| {
            Outcome::Refuse(format!("this call could not be judged: {error}"))
        }) {
            Outcome::Send(purpose) => {
                if self.release(held, Some(purpose)) {
                    self.upstream.send(self, &held.message, &held.line);
                }
                return;
            }
            Outcome::Refuse(why) => {
                json!({ "content": [{ "type": "text", "text": format!("Toolgate: {why}") }], "isError": true, "resultType": "complete" })
            }
            Outcome::Answer(result) => result,
        };
        if self.release(held, None) {
            tell_client(&wire::answer(&held.id, result));
        }
    }
}

fn outcome(decision: Decision, call: &Call) -> Outcome {
    match (decision.verdict, decision.basis) {
        (Verdict::Allow, Basis::Approval) => Outcome::Send(Purpose::Approved(CallKey::of(call))),
        (Verdict::Allow, _) => Outcome::Send(Purpose::Plain),
        _ => Outcome::Refuse(decision.reason),
    }
}
