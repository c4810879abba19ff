//! Asks the person through the client, in either era's way.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Instant;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolgate_domain::{Call, Decision, Digest, limits, visible};

use crate::calls::Held;
use crate::proxy::Proxy;
use crate::wire::{self, tell_client};

const OURS: &str = "toolgate-";
const ROUND_TRIP_KEYS: [&str; 2] = ["requestState", "inputResponses"];
const SHOWN_CHARS: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Given,
    Refused,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CallKey(String, Digest);

impl CallKey {
    pub fn of(call: &Call) -> Self {
        Self(call.tool.clone(), call.digest())
    }
}

/// What a `requestState` of ours stands for. The client holds only a random name for it, so it cannot be
/// forged or altered, and it is good for this process, one call and one use.
struct Ticket {
    call: CallKey,
    issued: Instant,
    /// The server's own round trip, if the call was part of one.
    originals: [Option<Value>; 2],
}

#[derive(Default)]
pub struct Asking {
    questions: HashMap<String, Sender<Consent>>,
    tickets: HashMap<String, Ticket>,
    /// Approved calls that the server asked the client to continue, each with the state that it gave.
    continuations: HashMap<CallKey, (Instant, Option<Value>)>,
}

fn new_name() -> String {
    format!("{OURS}{}", uuid::Uuid::now_v7())
}

/// The field keeps clients that accept an empty form by themselves from answering for the person.
fn question(call: &Call, decision: &Decision) -> Value {
    let arguments =
        format!("{:#}", call.arguments).lines().map(visible).collect::<Vec<_>>().join("\n");
    let more = arguments.chars().count().saturating_sub(SHOWN_CHARS);
    let arguments: String = arguments.chars().take(SHOWN_CHARS).collect();
    let cut = if more > 0 { format!("\n… and {more} more characters") } else { String::new() };
    json!({
        "message": format!("Toolgate: {}\nRun it with these arguments?\n{arguments}{cut}", decision.reason),
        "requestedSchema": { "type": "object", "properties": { "approve": { "type": "boolean", "title": "Run this call", "default": true } } },
    })
}

fn consent_in(answer: Option<&Value>) -> Consent {
    let approves = |answer: &Value| {
        wire::text_at(answer, "/action") == Some("accept")
            && answer.pointer("/content/approve").is_none_or(|it| *it == true)
    };
    if answer.is_some_and(approves) { Consent::Given } else { Consent::Refused }
}

impl Asking {
    pub fn waiting(&self) -> usize {
        self.questions.len()
    }

    /// Says whether the client's response was to a question of ours, which the server must not see.
    pub fn take_answer(&mut self, id: &Value, response: &Value) -> bool {
        let ours = id.as_str().filter(|id| id.starts_with(OURS));
        if let Some(asker) = ours.and_then(|id| self.questions.remove(id)) {
            // The call may have been cancelled meanwhile.
            let _ = asker.send(consent_in(response.get("result")));
        }
        ours.is_some()
    }

    pub fn input_required(&mut self, held: &Held, call: &Call, decision: &Decision) -> Value {
        self.tickets.retain(|_, ticket| ticket.issued.elapsed() < limits::APPROVAL_REQUEST_LIFE);
        if self.tickets.len() >= limits::MCP_OPEN_REQUESTS {
            self.tickets.clear();
        }
        let (name, originals) =
            (new_name(), ROUND_TRIP_KEYS.map(|key| held.message.get("params")?.get(key).cloned()));
        self.tickets.insert(
            name.clone(),
            Ticket { call: CallKey::of(call), issued: Instant::now(), originals },
        );
        let request = json!({ "method": "elicitation/create", "params": question(call, decision) });
        json!({ "resultType": "input_required", "inputRequests": { "toolgate": request }, "requestState": name })
    }

    /// The person's answer that a retry carries, if it has one. Our part is taken out of the call.
    pub fn redeem(&mut self, held: &mut Held, call: &Call) -> Option<Consent> {
        let [state, responses] = ROUND_TRIP_KEYS.map(|key| held.message.get("params")?.get(key));
        let is_live = |issued: Instant| issued.elapsed() < limits::APPROVAL_REQUEST_LIFE;
        let Some(name) = state.and_then(Value::as_str).filter(|state| state.starts_with(OURS))
        else {
            let (issued, given) =
                state.or(responses).and_then(|_| self.continuations.remove(&CallKey::of(call)))?;
            return (is_live(issued) && given.as_ref() == state).then_some(Consent::Given);
        };
        let ticket = self
            .tickets
            .remove(name)
            .filter(|ticket| is_live(ticket.issued) && ticket.call == CallKey::of(call));
        let consent = ticket
            .is_some()
            .then(|| consent_in(responses.and_then(|responses| responses.get("toolgate"))));
        let originals = ticket.map(|ticket| ticket.originals).unwrap_or_default();
        let restored = wire::edited(&held.line, "params", |params| {
            for (key, original) in ROUND_TRIP_KEYS.into_iter().zip(originals) {
                params.remove(key);
                params.extend(
                    original
                        .map(|value| to_raw_value(&value))
                        .transpose()?
                        .map(|raw| (key.into(), raw)),
                );
            }
            Ok(())
        });
        held.line = restored.ok()?;
        held.message = serde_json::from_slice(&held.line).ok()?;
        consent
    }

    /// If the server needs more input for an approved call, its retry needs no second approval.
    pub fn note_result(&mut self, call: CallKey, result: &RawValue) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Interim {
            result_type: String,
            request_state: Option<Value>,
        }
        self.continuations
            .retain(|_, (issued, _)| issued.elapsed() < limits::APPROVAL_REQUEST_LIFE);
        if let Some(interim) = serde_json::from_str::<Interim>(result.get())
            .ok()
            .filter(|it| it.result_type == "input_required")
        {
            self.continuations.insert(call, (Instant::now(), interim.request_state));
        }
    }
}

impl Proxy {
    pub fn can_elicit(&self, message: &Value) -> bool {
        let state = self.state();
        let capabilities = if wire::is_stateless(message) {
            wire::meta(message, "clientCapabilities")
        } else {
            state.handshake.as_ref()
        };
        capabilities
            .and_then(|all| all.get("elicitation")?.as_object())
            .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
    }

    /// Waits for the person, unless the call is cancelled first.
    pub fn elicit(&self, held: &Held, call: &Call, decision: &Decision) -> Consent {
        let (id, (asker, answer), asked) = (new_name(), mpsc::channel(), Instant::now());
        self.state().asking.questions.insert(id.clone(), asker);
        tell_client(&wire::line(
            &json!({ "jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": question(call, decision) }),
        ));
        loop {
            let answer = answer.recv_timeout(crate::TICK);
            match answer {
                _ if !self.holds(held) || asked.elapsed() > limits::APPROVAL_REQUEST_LIFE => {
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {}
                answer => return answer.unwrap_or(Consent::Refused),
            }
        }
        if self.state().asking.questions.remove(&id).is_some() {
            tell_client(&wire::line(&wire::cancellation(&id.into())));
        }
        Consent::Refused
    }
}
