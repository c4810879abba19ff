//! Routes messages in both directions, and keeps track of the requests that are open.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolgate_domain::limits;

use crate::asking::{Asking, CallKey};
use crate::calls::Held;
use crate::gate::Gate;
use crate::listing::Tools;
use crate::wire::{self, Envelope, INTERNAL_ERROR, INVALID_REQUEST, tell_client};
use crate::{Upstream, locked};

/// What a server that writes stray text has left to answer in, since that text may have been the answer.
const GRACE: Duration = Duration::from_secs(5);
/// Methods that a deny on the whole server closes, and what each list among them is called.
const CLOSED: [&str; 4] = ["resources/", "prompts/", "completion/", "skills/"];
const LISTS: [(&str, &str); 3] = [
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
    ("prompts/list", "prompts"),
];

#[derive(Debug, Clone)]
pub enum Purpose {
    Plain,
    /// A call that has not been sent on. The id tells it from a later one with the same request id.
    Held(uuid::Uuid),
    /// A call that a person approved, which the server may ask the client to continue.
    Approved(CallKey),
    List,
    /// A subscription, and whether it takes notices about tools.
    Listen(bool),
    /// The proxy's own, whose result goes here.
    Own(Sender<Value>),
}

struct Open {
    purpose: Purpose,
    /// Absent if it may take any time.
    deadline: Option<Instant>,
}

#[derive(Default)]
pub struct State {
    open: HashMap<Value, Open>,
    /// The server's requests that the client has yet to answer.
    with_client: HashSet<Value>,
    stray_lines: usize,
    /// The client's capabilities, if it shook hands.
    pub handshake: Option<Value>,
    pub tools: Tools,
    pub asking: Asking,
}

pub struct Proxy {
    pub gate: Gate,
    pub upstream: Box<dyn Upstream>,
    timeout: Duration,
    state: Mutex<State>,
    /// Ends the proxy, with the server's fault if it has one.
    end: Sender<Option<String>>,
}

impl Proxy {
    pub fn new(
        gate: Gate,
        upstream: Box<dyn Upstream>,
        timeout: Duration,
        end: Sender<Option<String>>,
    ) -> Self {
        Self { gate, upstream, timeout, state: Mutex::default(), end }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let proxy = self.clone();
        std::thread::spawn(move || work(&proxy));
    }

    pub fn end(&self, fault: Option<String>) {
        // It may be ending already.
        let _ = self.end.send(fault);
    }

    pub fn serve_client(self: &Arc<Self>) {
        let (mut input, mut line) = (std::io::stdin().lock(), Vec::new());
        loop {
            match wire::read_line(&mut input, &mut line) {
                Ok(true) if line.trim_ascii().is_empty() => {}
                Ok(true) => self.hear_client(&mut line),
                Err(error)
                    if !line.is_empty()
                        && (line.ends_with(b"\n") || input.skip_until(b'\n').is_ok()) =>
                {
                    tell_client(&wire::error(
                        &Value::Null,
                        INVALID_REQUEST,
                        &format!("the client {error}"),
                    ));
                }
                _ => return self.end(None),
            }
        }
    }

    fn hear_client(self: &Arc<Self>, line: &mut Vec<u8>) {
        wire::as_one_line(line);
        let message = match wire::read_strictly(line) {
            Ok(message) => message,
            Err((code, why)) => {
                let id = serde_json::from_slice::<Value>(line)
                    .ok()
                    .and_then(|lenient| lenient.get("id").cloned());
                return tell_client(&wire::error(&id.unwrap_or_default(), code, &why));
            }
        };
        let id = message.get("id").filter(|id| id.is_string() || id.is_number()).cloned();
        let is_withheld = match (wire::text_at(&message, "/method"), id) {
            (Some(_), Some(id)) => return self.request(id, message, line),
            (Some("notifications/cancelled"), None) => {
                let cancelled = message.pointer("/params/requestId").and_then(|id| self.close(id));
                matches!(cancelled, Some(Purpose::Held(_)))
            }
            (Some(method), None)
                if method.starts_with("tools/")
                    || CLOSED.iter().any(|start| method.starts_with(start)) =>
            {
                return tell_client(&wire::error(
                    &Value::Null,
                    INVALID_REQUEST,
                    "a request needs an id",
                ));
            }
            (None, Some(id)) => {
                let mut state = self.state();
                state.with_client.remove(&id);
                state.asking.take_answer(&id, &message)
            }
            (_, None) => false,
        };
        if !is_withheld {
            self.upstream.send(self, &message, line);
        }
    }

    fn request(self: &Arc<Self>, id: Value, message: Value, line: &[u8]) {
        let method = wire::text_at(&message, "/method").unwrap_or_default();
        if let Some(why) = CLOSED
            .iter()
            .any(|start| method.starts_with(start))
            .then(|| self.gate.closure())
            .flatten()
        {
            return tell_client(&match LISTS.iter().find(|(name, _)| *name == method) {
                Some((_, list)) => wire::answer(
                    &id,
                    json!({ *list: [], "resultType": "complete", "ttlMs": 0, "cacheScope": "private" }),
                ),
                None => wire::error(&id, INVALID_REQUEST, &why),
            });
        }
        let purpose = match method {
            "tools/call" => Purpose::Held(uuid::Uuid::now_v7()),
            "tools/list" => Purpose::List,
            "subscriptions/listen" => Purpose::Listen(
                message.pointer("/params/notifications/toolsListChanged")
                    == Some(&Value::Bool(true)),
            ),
            _ => Purpose::Plain,
        };
        if method == "initialize" {
            self.state().handshake =
                Some(message.pointer("/params/capabilities").cloned().unwrap_or_default());
        }
        let is_timed =
            matches!(purpose, Purpose::Plain | Purpose::List) && method != "tasks/result";
        match (self.open(&id, purpose.clone(), is_timed), purpose) {
            (Err(why), _) => tell_client(&wire::error(&id, INVALID_REQUEST, why)),
            (Ok(()), Purpose::Held(serial)) => {
                self.call_tool(Held { id, serial, message, line: line.into() })
            }
            (Ok(()), _) => self.upstream.send(self, &message, line),
        }
    }

    pub fn open(&self, id: &Value, purpose: Purpose, is_timed: bool) -> Result<(), &'static str> {
        let open = &mut self.state().open;
        if open.contains_key(id) {
            return Err("a request with this id is still open");
        } else if open.len() >= limits::MCP_OPEN_REQUESTS {
            return Err("too many requests are open; wait for some answers");
        }
        open.insert(
            id.clone(),
            Open { purpose, deadline: is_timed.then(|| Instant::now() + self.timeout) },
        );
        Ok(())
    }

    pub fn close(&self, id: &Value) -> Option<Purpose> {
        self.state().open.remove(id).map(|open| open.purpose)
    }

    pub fn is_open(&self, id: &Value) -> bool {
        self.state().open.contains_key(id)
    }

    /// Whether the call is still held, and so was not cancelled.
    pub fn holds(&self, call: &Held) -> bool {
        self.state().holds(call)
    }

    /// Closes a held call, or keeps it open for another purpose. False if it was cancelled.
    pub fn release(&self, call: &Held, then: Option<Purpose>) -> bool {
        let mut state = self.state();
        if !state.holds(call) {
            return false;
        }
        match then {
            Some(purpose) => state.open.insert(
                call.id.clone(),
                Open { purpose, deadline: Some(Instant::now() + self.timeout) },
            ),
            None => state.open.remove(&call.id),
        };
        true
    }

    /// The subscriptions that take notices about tools.
    pub fn listeners(&self) -> Vec<Value> {
        self.state()
            .open
            .iter()
            .filter(|(_, open)| matches!(open.purpose, Purpose::Listen(true)))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// Whether any call is held here, other than for a person's answer.
    pub fn is_deciding(&self) -> bool {
        let state = self.state();
        state.open.values().filter(|open| matches!(open.purpose, Purpose::Held(_))).count()
            > state.asking.waiting()
    }

    pub fn awaits_server(&self) -> bool {
        self.state().open.values().any(|open| open.deadline.is_some())
    }

    /// An error means that the server is beyond use.
    pub fn hear_server(self: &Arc<Self>, line: &mut Vec<u8>) -> Result<(), String> {
        wire::as_one_line(line);
        let Envelope { id, method, result } = match line.trim_ascii_start().first() {
            None => return Ok(()),
            Some(b'{') => {
                serde_json::from_slice(line).map_err(|error| format!("sent bad JSON ({error})"))?
            }
            Some(_) => return self.hear_stray_text(line),
        };
        let purpose = match (method.as_deref(), &id) {
            (Some(_), _) if result.is_some() => {
                return Err("sent a message that is both a request and a result".into());
            }
            (Some(method), _) => {
                self.note(method, id.as_ref());
                Purpose::Plain
            }
            (None, None) => Purpose::Plain,
            // An answer to nothing could be a list that some client would match more loosely than we do.
            (None, Some(id)) => match self.close(id) {
                None => return Ok(()),
                Some(purpose) => purpose,
            },
        };
        match (purpose, result, id) {
            (Purpose::Own(asker), result, _) => {
                _ = asker.send(
                    result.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default(),
                )
            }
            (Purpose::List, Some(result), Some(id)) => match self.filter_list(line, result) {
                Ok(filtered) => tell_client(filtered.as_ref().unwrap_or(line)),
                Err(error) => tell_client(&wire::error(
                    &id,
                    INTERNAL_ERROR,
                    &format!("cannot filter the tools: {error}"),
                )),
            },
            (Purpose::Approved(call), Some(result), _) => {
                self.state().asking.note_result(call, result);
                tell_client(line);
            }
            _ => tell_client(line),
        }
        Ok(())
    }

    fn note(&self, method: &str, id: Option<&Value>) {
        let mut state = self.state();
        match (method, id) {
            (_, Some(id)) if state.with_client.len() < limits::MCP_OPEN_REQUESTS => {
                _ = state.with_client.insert(id.clone())
            }
            ("notifications/progress", _) => state.extend_deadlines(self.timeout),
            ("notifications/cancelled", _) => state.with_client.clear(),
            ("notifications/tools/list_changed", _) => state.tools.doubt(),
            _ => {}
        }
    }

    /// Many servers print a banner. It is kept from the client, whose input must be all messages.
    fn hear_stray_text(&self, line: &[u8]) -> Result<(), String> {
        let mut state = self.state();
        state.stray_lines += 1;
        let deadlines = state.open.values_mut().filter_map(|open| open.deadline.as_mut());
        deadlines.for_each(|deadline| *deadline = (*deadline).min(Instant::now() + GRACE));
        if state.stray_lines > 1000 {
            return Err("keeps writing text that is not JSON to its output".into());
        }
        let start = String::from_utf8_lossy(line.get(..200).unwrap_or(line).trim_ascii_end());
        eprintln!(
            "toolgate: {} wrote text that is not JSON: {}",
            self.gate.server,
            toolgate_domain::visible(&start)
        );
        Ok(())
    }

    pub fn expire_requests(self: &Arc<Self>) {
        let mut state = self.state();
        if !state.with_client.is_empty() {
            return state.extend_deadlines(self.timeout);
        }
        let now = Instant::now();
        let late: Vec<_> = state
            .open
            .iter()
            .filter(|(_, open)| open.deadline.is_some_and(|end| end < now))
            .map(|(id, _)| id.clone())
            .collect();
        let fault = match state.stray_lines {
            0 => format!("gave no answer within {:?} (see --timeout)", self.timeout),
            _ => "wrote text that is not JSON, and gave no answer".into(),
        };
        drop(state);
        for id in late {
            self.fail(&id, &fault);
            let notice = wire::cancellation(&id);
            self.spawn(move |proxy| proxy.upstream.send(proxy, &notice, &wire::line(&notice)));
        }
    }

    /// Answers an open request with an error. `fault` ends a sentence about the server.
    pub fn fail(&self, id: &Value, fault: &str) {
        if self.close(id).is_some_and(|purpose| !matches!(purpose, Purpose::Own(_))) {
            tell_client(&wire::error(
                id,
                INTERNAL_ERROR,
                &format!("the MCP server {} {fault}", self.gate.server),
            ));
        }
    }

    pub fn fail_all(&self, fault: &str) {
        let ids: Vec<_> = self.state().open.keys().cloned().collect();
        ids.iter().for_each(|id| self.fail(id, fault));
    }
}

impl State {
    fn holds(&self, call: &Held) -> bool {
        let open = self.open.get(&call.id);
        open.is_some_and(
            |open| matches!(open.purpose, Purpose::Held(serial) if serial == call.serial),
        )
    }

    fn extend_deadlines(&mut self, timeout: Duration) {
        let later = Instant::now() + timeout;
        self.open
            .values_mut()
            .filter_map(|open| open.deadline.as_mut())
            .for_each(|deadline| *deadline = later);
    }
}
