//! A server that speaks streamable HTTP.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use toolgate_client::Api;
use toolgate_domain::limits;
use ureq::http::{HeaderName, HeaderValue, Response, Uri};
use ureq::{Agent, Body, RequestBuilder};

use crate::proxy::Proxy;
use crate::{Upstream, locked, wire};

const EVENT_STREAM: &str = "text/event-stream";
const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";
/// For what the server should accept at once.
const NOTICE_DEADLINE: Duration = Duration::from_secs(10);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Endpoint {
    agent: Agent,
    url: String,
    /// The user's, and what the handshake settled.
    headers: Arc<Mutex<Vec<(String, String)>>>,
}

/// The arguments that a tool's schema wants repeated in headers: each header, and its argument's pointer.
pub fn mirrored(tool: &Value) -> Vec<(String, String)> {
    let (mut found, mut pending) = (
        Vec::new(),
        Vec::from_iter(
            tool.get("inputSchema").map(|schema| (schema, "/params/arguments".to_owned())),
        ),
    );
    while let Some((schema, pointer)) = pending.pop() {
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        pending.extend(properties.map(|(name, schema)| {
            (schema, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")))
        }));
        found.extend(
            wire::text_at(schema, "/x-mcp-header")
                .map(|name| (format!("mcp-param-{name}"), pointer)),
        );
    }
    found
}

fn header_value(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    if is_plain { text } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}

/// The headers that repeat a message of the stateless era.
fn routing_headers(proxy: &Proxy, message: &Value) -> Vec<(String, String)> {
    let Some(version) = wire::meta(message, "protocolVersion") else { return Vec::new() };
    let mut pointers = vec![("mcp-method".to_owned(), "/method".to_owned())];
    match wire::text_at(message, "/method").unwrap_or_default() {
        "tools/call" | "prompts/get" => pointers.push(("mcp-name".into(), "/params/name".into())),
        "resources/read" => pointers.push(("mcp-name".into(), "/params/uri".into())),
        method if method.starts_with("tasks/") => {
            pointers.push(("mcp-name".into(), "/params/taskId".into()))
        }
        _ => {}
    }
    let tool = wire::text_at(message, "/params/name")
        .filter(|_| wire::text_at(message, "/method") == Some("tools/call"));
    pointers.extend(
        tool.and_then(|name| proxy.state().tools.get(name).map(|known| known.mirrored.clone()))
            .unwrap_or_default(),
    );
    let given = pointers.into_iter().filter_map(|(name, pointer)| {
        Some((name, message.pointer(&pointer).filter(|value| !value.is_null())?))
    });
    given
        .chain([(VERSION_HEADER.into(), version)])
        .map(|(name, value)| (name, header_value(value)))
        .collect()
}

impl Endpoint {
    pub fn new(url: String, headers: Vec<(String, String)>, timeout: Duration) -> Result<Self> {
        ensure!(
            url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https"))),
            "--url must start with https:// or http://"
        );
        for (name, value) in &headers {
            name.parse::<HeaderName>()
                .ok()
                .zip(value.parse::<HeaderValue>().ok())
                .with_context(|| format!("{name:?} is not a usable header"))?;
        }
        let agent =
            Api::builder(&url).timeout_connect(Some(timeout.min(NOTICE_DEADLINE))).build().into();
        Ok(Self { agent, url, headers: Arc::new(headers.into()) })
    }

    fn with_headers<B>(
        &self,
        request: RequestBuilder<B>,
        more: Vec<(String, String)>,
    ) -> RequestBuilder<B> {
        let settled = locked(&self.headers)
            .clone()
            .into_iter()
            .filter(|(name, _)| more.iter().all(|(other, _)| other != name));
        settled
            .collect::<Vec<_>>()
            .into_iter()
            .chain(more)
            .fold(request, |request, (name, value)| request.header(name, value))
    }

    fn settle(&self, name: &str, value: Option<&str>) {
        let mut headers = locked(&self.headers);
        headers.retain(|(other, _)| other != name);
        headers.extend(value.map(|value| (name.into(), value.into())));
    }

    fn has_session(&self) -> bool {
        locked(&self.headers).iter().any(|(name, _)| name == SESSION_HEADER)
    }

    fn post(
        &self,
        proxy: &Proxy,
        message: &Value,
        line: &[u8],
        deadline: Option<Duration>,
    ) -> Result<Response<Body>, ureq::Error> {
        let request =
            self.with_headers(self.agent.post(&self.url), routing_headers(proxy, message));
        let request = request
            .header("accept", format!("application/json, {EVENT_STREAM}"))
            .content_type("application/json");
        request.config().timeout_global(deadline).build().send(line.trim_ascii_end())
    }

    fn get_events(&self, after: Option<&str>) -> Result<Response<Body>, ureq::Error> {
        let resumed = Vec::from_iter(after.map(|id| ("last-event-id".into(), id.into())));
        self.with_headers(self.agent.get(&self.url), resumed).header("accept", EVENT_STREAM).call()
    }

    /// Sends a request and relays what comes back. An error ends a sentence about the server.
    fn exchange(
        &self,
        proxy: &Arc<Proxy>,
        id: &Value,
        message: &Value,
        line: &[u8],
    ) -> Result<(), String> {
        let unreachable = |error| format!("cannot be reached ({error})");
        let is_handshake = wire::text_at(message, "/method") == Some("initialize");
        let mut response = self.post(proxy, message, line, None).map_err(unreachable)?;
        if is_handshake {
            self.settle(
                SESSION_HEADER,
                response.headers().get(SESSION_HEADER).and_then(|value| value.to_str().ok()),
            );
        }
        let mut hear = |bytes: &mut Vec<u8>| {
            let reply = is_handshake.then(|| serde_json::from_slice::<Value>(bytes).ok()).flatten();
            if let Some(version) =
                reply.as_ref().and_then(|reply| wire::text_at(reply, "/result/protocolVersion"))
            {
                self.settle(VERSION_HEADER, Some(version));
            }
            relay(proxy, bytes)
        };
        let mut last_event = None;
        loop {
            let status = response.status();
            if status == 404 && self.has_session() {
                proxy.end(Some("has ended the session; restart it".into()));
            }
            if response.body().mime_type() != Some(EVENT_STREAM) {
                let mut bytes = Vec::new();
                let mut body =
                    response.into_body().into_reader().take(limits::MCP_MESSAGE_BYTES as u64 + 1);
                body.read_to_end(&mut bytes)
                    .map_err(|error| format!("broke off its answer ({error})"))?;
                let is_for_us = || {
                    serde_json::from_slice::<wire::Envelope>(&bytes)
                        .is_ok_and(|reply| reply.id.as_ref() == Some(id))
                };
                return match status.as_u16() {
                    _ if bytes.len() > limits::MCP_MESSAGE_BYTES => {
                        Err(wire::too_large().to_string())
                    }
                    _ if status.is_success() || is_for_us() => hear(&mut bytes),
                    401 | 403 => {
                        Err(format!("answered {status}; give its credential with --header"))
                    }
                    _ => Err(format!("answered {status}")),
                };
            }
            let before = last_event.clone();
            read_events(response, &mut last_event, &mut hear, || proxy.is_open(id))?;
            // A server may close a stream and expect it to be resumed.
            if !proxy.is_open(id) || last_event == before || wire::is_stateless(message) {
                return Ok(());
            }
            std::thread::sleep(RECONNECT_AFTER);
            response = self.get_events(last_event.as_deref()).map_err(unreachable)?;
        }
    }

    /// The stream on which a server with sessions speaks unasked, if it has one.
    fn listen(&self, proxy: &Arc<Proxy>) {
        let mut last_event = None;
        loop {
            match self.get_events(last_event.as_deref()) {
                Ok(response) if response.body().mime_type() == Some(EVENT_STREAM) => {
                    _ = read_events(
                        response,
                        &mut last_event,
                        &mut |bytes| relay(proxy, bytes),
                        || true,
                    );
                }
                Ok(response) if !response.status().is_server_error() => return,
                _ => {}
            }
            std::thread::sleep(RECONNECT_AFTER);
        }
    }
}

fn relay(proxy: &Arc<Proxy>, bytes: &mut Vec<u8>) -> Result<(), String> {
    if bytes.trim_ascii().first().is_some_and(|byte| *byte != b'{') {
        Err("sent text that is not a JSON message".into())
    } else {
        proxy.hear_server(bytes)
    }
}

/// Gives each event's data to `hear` as it comes, for as long as it is wanted.
fn read_events(
    response: Response<Body>,
    last_event: &mut Option<String>,
    hear: &mut impl FnMut(&mut Vec<u8>) -> Result<(), String>,
    is_wanted: impl Fn() -> bool,
) -> Result<(), String> {
    let mut stream = BufReader::new(response.into_body().into_reader());
    let (mut line, mut data) = (Vec::new(), Vec::new());
    while is_wanted() && next_line(&mut stream, &mut line).map_err(|error| error.to_string())? {
        if line.starts_with(b"data:") {
            // A large message is moved, not copied.
            line.drain(..if line.starts_with(b"data: ") { 6 } else { 5 });
            if data.is_empty() { std::mem::swap(&mut data, &mut line) } else { data.extend(&line) }
        } else if let Some(id) = line.strip_prefix(b"id:") {
            *last_event = Some(String::from_utf8_lossy(id.trim_ascii()).into());
        } else if line.trim_ascii().is_empty() {
            hear(&mut std::mem::take(&mut data))?;
        }
        if data.len() > limits::MCP_MESSAGE_BYTES {
            return Err(wire::too_large().to_string());
        }
    }
    Ok(())
}

/// A stream that breaks has ended; only a line that is too long is a fault.
fn next_line(stream: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    wire::read_line(stream, line).or_else(|error| {
        if line.len() > limits::MCP_MESSAGE_BYTES { Err(error) } else { Ok(false) }
    })
}

impl Upstream for Endpoint {
    fn send(&self, proxy: &Arc<Proxy>, message: &Value, line: &[u8]) {
        let (endpoint, method) = (self.clone(), wire::text_at(message, "/method"));
        let Some(id) = message.get("id").filter(|_| method.is_some()).cloned() else {
            // In turn, since what follows may depend on it.
            if let Err(error) = self.post(proxy, message, line, Some(NOTICE_DEADLINE)) {
                eprintln!("toolgate: {} did not take a message: {error}", proxy.gate.server);
            }
            if method == Some("notifications/initialized") {
                proxy.spawn(move |proxy| endpoint.listen(proxy));
            }
            return;
        };
        let (message, line) = (message.clone(), line.to_vec());
        proxy.spawn(move |proxy| {
            let fault = endpoint.exchange(proxy, &id, &message, &line).err();
            proxy.fail(&id, &fault.unwrap_or("closed the connection with no answer".into()));
        });
    }

    fn needs_definition(&self, message: &Value) -> bool {
        wire::is_stateless(message)
    }

    fn stop(&self) {
        if self.has_session() {
            // The server forgets the session in time anyway.
            let _ = self
                .with_headers(self.agent.delete(&self.url), Vec::new())
                .config()
                .timeout_global(Some(RECONNECT_AFTER))
                .build()
                .call();
        }
    }
}
