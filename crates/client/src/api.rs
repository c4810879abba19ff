//! The server's HTTP routes.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_domain::{Decision, RequestStatus, visible};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use uuid::Uuid;

use crate::config::is_loopback;
use crate::{Error, Result};

/// Room for the bundle of a very large policy.
const REPLY_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Deserialize)]
pub struct OnlineDecision {
    #[serde(flatten)]
    pub decision: Decision,
    /// Absent if the server could record nothing.
    pub receipt: Option<Uuid>,
    pub approval: Option<ApprovalLink>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ApprovalLink {
    pub id: Uuid,
    pub url: String,
    pub status: RequestStatus,
}

impl ApprovalLink {
    /// What to tell a model whose call was held.
    pub fn instructions(&self) -> String {
        match self.status {
            RequestStatus::Refused => {
                "The user refused this call. Do not try it again or work around it.".into()
            }
            _ => format!(
                "Ask the user to approve it at {} or with `toolgate approvals approve {}`, then make exactly the same call again.",
                visible(&self.url),
                self.id
            ),
        }
    }
}

pub struct Api {
    agent: Agent,
    url: String,
    token: String,
}

impl Api {
    /// `deadline` is for each request, whole.
    pub fn new(url: &str, token: &str, deadline: Duration) -> Self {
        Self {
            agent: Self::builder(url).timeout_global(Some(deadline)).build().into(),
            url: url.into(),
            token: token.into(),
        }
    }

    /// An HTTP client for `url` that trusts the system's roots and follows no redirect.
    pub fn builder(url: &str) -> ureq::config::ConfigBuilder<ureq::typestate::AgentScope> {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let builder =
            Agent::config_builder().tls_config(tls).http_status_as_error(false).max_redirects(0);
        if url.parse().is_ok_and(|url| is_loopback(&url)) { builder.proxy(None) } else { builder }
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        read(self.fetch(route)?)
    }

    /// The answer as it comes.
    pub fn stream(&self, route: &str) -> Result<impl std::io::BufRead + use<>> {
        Ok(std::io::BufReader::with_capacity(
            64 << 10,
            self.fetch(route)?.into_body().into_reader(),
        ))
    }

    fn fetch(&self, route: &str) -> Result<Response<Body>> {
        let request = self.agent.get(format!("{}{route}", self.url));
        self.accepted(request.header("authorization", format!("Bearer {}", self.token)).call())
    }

    fn accepted(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
        successful(sent.map_err(|error| Error::Away(format!("{}: {error}", self.url)))?)
    }

    pub fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        let request = self
            .agent
            .post(format!("{}{route}", self.url))
            .header("authorization", format!("Bearer {}", self.token));
        let body = serde_json::to_vec(body).map_err(|error| Error::Config(error.to_string()))?;
        read(self.accepted(request.content_type("application/json").send(body))?)
    }

    /// The result of an operation's one field. Top-level errors and a payload's are both refusals.
    pub fn graphql<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<T> {
        let reply: Value =
            self.post("/graphql", &json!({ "query": query, "variables": variables }))?;
        let result = reply
            .get("data")
            .and_then(Value::as_object)
            .and_then(|data| data.values().next())
            .unwrap_or(&Value::Null);
        let errors = [&reply, result]
            .into_iter()
            .filter_map(|holder| holder.get("errors")?.as_array())
            .flatten();
        let messages: Vec<_> = errors
            .filter_map(|error| error.get("message").unwrap_or(error).as_str())
            .flat_map(str::lines)
            .map(visible)
            .collect();
        if !messages.is_empty() {
            return Err(Error::Refused { status: 400, detail: messages.join("\n") });
        }
        T::deserialize(result).map_err(unexpected)
    }
}

fn unexpected(error: serde_json::Error) -> Error {
    Error::Away(format!("the answer is not Toolgate's: {}", visible(&error.to_string())))
}

fn whole(response: &mut Response<Body>) -> Result<Vec<u8>> {
    response
        .body_mut()
        .with_config()
        .limit(REPLY_BYTES)
        .read_to_vec()
        .map_err(|error| Error::Away(error.to_string()))
}

fn read<T: DeserializeOwned>(mut response: Response<Body>) -> Result<T> {
    if response.status() == 204 {
        return T::deserialize(Value::Null).map_err(unexpected);
    }
    serde_json::from_slice(&whole(&mut response)?).map_err(unexpected)
}

fn successful(mut response: Response<Body>) -> Result<Response<Body>> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, bytes) = (response.status().as_u16(), whole(&mut response)?);
    let detail = || {
        serde_json::from_slice::<Value>(&bytes)
            .ok()?
            .get("detail")?
            .as_str()
            .map(|text| text.lines().map(visible).collect::<Vec<_>>().join("\n"))
    };
    // With no problem document, it is a proxy or a captive portal that speaks.
    Err(match detail() {
        Some(detail) if (400..500).contains(&status) && ![408, 429].contains(&status) => {
            Error::Refused { status, detail }
        }
        detail => Error::Away(detail.unwrap_or(format!("status {status}"))),
    })
}
