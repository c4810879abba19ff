//! A bare HTTP client, since it shares the processors with the server that it times.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use toolgate_domain::{Digest, ScopePath};
use toolgate_workload::measure::micros_since;
use toolgate_workload::organisation::{AGENT_TOKEN, PERSONAL_TOKEN};

#[derive(Clone)]
pub struct Request {
    text: Arc<str>,
    /// Text that the answer must hold, so that a quick error is never timed as work.
    expect: Arc<str>,
}

pub fn post(route: &str, token: &str, body: Value, expect: &str) -> Request {
    let body = body.to_string();
    let head = format!(
        "POST {route} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: {}",
        body.len()
    );
    Request { text: format!("{head}\r\n\r\n{body}").into(), expect: expect.into() }
}

pub fn graphql(query: &str, expect: &str) -> Request {
    post("/graphql", PERSONAL_TOKEN, json!({ "query": query }), expect)
}

/// As the admin, in a browser or not.
pub fn get(route: &str, expect: &str) -> Request {
    let credentials =
        format!("cookie: toolgate={PERSONAL_TOKEN}\r\nauthorization: Bearer {PERSONAL_TOKEN}");
    Request {
        text: format!("GET {route} HTTP/1.1\r\nhost: localhost\r\n{credentials}\r\n\r\n").into(),
        expect: expect.into(),
    }
}

/// As the admin's browser posts it.
pub fn form(route: &str, fields: &str) -> Request {
    let body = format!("form_token={}&{fields}", Digest::of(format!("form {PERSONAL_TOKEN}")));
    let head = format!(
        "POST {route} HTTP/1.1\r\nhost: localhost\r\ncookie: toolgate={PERSONAL_TOKEN}\r\ncontent-length: {}",
        body.len()
    );
    Request { text: format!("{head}\r\n\r\n{body}").into(), expect: "".into() }
}

pub fn session_start(project: &ScopePath) -> Request {
    post("/v1/sessions", AGENT_TOKEN, json!({ "scope": project }), r#""status":"resolved""#)
}

pub struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
}

/// The body of a response, once it is whole.
fn body_of(received: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = response.parse(received)? else { return Ok(None) };
    let mut rest = received.get(start..).unwrap_or_default();
    if response.code == Some(204) {
        return Ok(Some(Vec::new()));
    }
    if let Some(length) =
        response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"))
    {
        return Ok(rest.get(..str::from_utf8(length.value)?.parse()?).map(Vec::from));
    }
    let mut body = Vec::new();
    while let Ok(httparse::Status::Complete((start, size @ 1..))) = httparse::parse_chunk_size(rest)
    {
        let end = start + size as usize;
        let Some((chunk, after)) = rest
            .get(start..end)
            .zip(rest.get(end + 2..))
            .filter(|_| received.ends_with(b"0\r\n\r\n"))
        else {
            break;
        };
        body.extend(chunk);
        rest = after;
    }
    Ok((rest == b"0\r\n\r\n").then_some(body))
}

impl Connection {
    pub async fn open(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, received: Vec::with_capacity(32 << 10) })
    }

    pub async fn send(&mut self, request: &Request) -> Result<String> {
        self.stream.write_all(request.text.as_bytes()).await?;
        self.received.clear();
        let body = loop {
            ensure!(
                self.stream.read_buf(&mut self.received).await? > 0,
                "the server closed the connection"
            );
            if let Some(body) = body_of(&self.received)? {
                break String::from_utf8(body)?;
            }
        };
        let is_refused = !matches!(self.received.get("HTTP/1.1 ".len()), Some(b'2' | b'3'));
        let is_right = !(is_refused && request.text.starts_with("POST"))
            && body.contains(&*request.expect)
            && !body.contains(r#""basis":"degraded""#);
        ensure!(is_right, "{} was answered without {}: {body:.2000}", request.text, request.expect);
        Ok(body)
    }

    pub async fn json(&mut self, request: &Request) -> Result<Value> {
        Ok(self.send(request).await?.parse()?)
    }

    /// Opens a session, and gives its id.
    pub async fn session(&mut self, project: &ScopePath) -> Result<String> {
        Ok(self
            .json(&session_start(project))
            .await?
            .get("id")
            .and_then(Value::as_str)
            .context("there is no session")?
            .into())
    }
}

pub fn decision(session: &str, call: Value, expect: &str) -> Request {
    post(&format!("/v1/sessions/{session}/decisions"), AGENT_TOKEN, call, expect)
}

pub struct Load {
    /// Wall time for each request.
    pub micros: f64,
    pub p99_micros: f64,
}

/// Sends each request once, over `connections` at a time.
pub async fn load(address: &str, connections: usize, requests: &[Request]) -> Result<Load> {
    let mut shares = Vec::new();
    for share in requests.chunks(requests.len().div_ceil(connections)) {
        shares.push((Connection::open(address).await?, share.to_vec()));
    }
    let (started, mut tasks) = (Instant::now(), JoinSet::new());
    for (mut connection, share) in shares {
        tasks.spawn(async move {
            let mut waits = Vec::with_capacity(share.len());
            for request in &share {
                let sent = Instant::now();
                connection.send(request).await?;
                waits.push(micros_since(sent));
            }
            anyhow::Ok(waits)
        });
    }
    let mut waits = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let micros = micros_since(started) / requests.len() as f64;
    waits.sort_by(f64::total_cmp);
    Ok(Load { micros, p99_micros: waits.get(waits.len() * 99 / 100).copied().unwrap_or(f64::NAN) })
}
