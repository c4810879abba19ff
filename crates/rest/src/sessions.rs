use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolgate_domain::{
    Capability, ClientRequest, Digest, GroupSet, Mode, PrivilegeGroup, Refusal, ScopePath, Session,
    Surface, Timestamp, limits,
};
use toolgate_http::{Authenticated, Problem, read_json};
use toolgate_service::{NewSession, Service, SignedGrant};
use uuid::Uuid;

/// Unknown keys are refused: a misspelt `privileges` would otherwise offer every tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OpenBody {
    scope: ScopePath,
    mode: Option<Mode>,
    privileges: Option<Vec<GroupName>>,
    unprompted: Option<Vec<GroupName>>,
    agent: Option<String>,
    bundle: Option<BundleWanted>,
}

/// `true`, or the digest of the bundle that the client holds and does not need again.
#[derive(Deserialize, Clone, Copy)]
#[serde(untagged, expecting = "`bundle` must be true or a digest")]
enum BundleWanted {
    Always(bool),
    Unless(Digest),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TurnBody {
    mode: Option<Mode>,
    bundle: Option<BundleWanted>,
}

/// A privilege group, by name or by GitLab's number.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct GroupName(PrivilegeGroup);

impl TryFrom<serde_json::Value> for GroupName {
    type Error = toolgate_domain::Invalid;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let numbered =
            |group: &PrivilegeGroup| group.number().is_some_and(|number| value == number);
        match GroupSet::ALL.iter().find(numbered) {
            Some(group) => Ok(Self(group)),
            None => value.as_str().unwrap_or(&value.to_string()).parse().map(Self),
        }
    }
}

fn group_set(names: Option<Vec<GroupName>>) -> GroupSet {
    names.map_or(GroupSet::ALL, |names| names.iter().map(|name| name.0).collect::<Vec<_>>().into())
}

#[derive(Serialize)]
struct Reply<'a> {
    id: Uuid,
    token: &'a str,
    expires_at: Timestamp,
    surface: Surface,
    capabilities: &'a [Capability],
    policy: &'a RawValue,
    has_approvals: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<String>,
}

fn reply(
    status: StatusCode,
    signed: &SignedGrant,
    bundle: Option<BundleWanted>,
) -> Result<Response, Problem> {
    let SignedGrant { grant, token, .. } = signed;
    let wants_bundle = bundle.is_some_and(|wanted| match wanted {
        BundleWanted::Always(wanted) => wanted,
        BundleWanted::Unless(held) => held != grant.bundle,
    });
    let policy = serde_json::from_str(&grant.lists)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let reply = Reply {
        id: grant.session,
        token,
        expires_at: grant.expires_at,
        surface: grant.surface,
        capabilities: &grant.capabilities,
        has_approvals: grant.has_approvals,
        bundle: wants_bundle.then(|| signed.policy.bundle()),
        policy,
    };
    Ok((status, [(header::CACHE_CONTROL, "no-store")], Json(reply)).into_response())
}

pub(crate) type SessionPath = Result<Path<Uuid>, PathRejection>;

pub(crate) fn session_id(path: SessionPath) -> Result<Uuid, Refusal> {
    path.map(|Path(id)| id).map_err(|_| Session::NOT_FOUND)
}

pub(crate) async fn open(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    body: Body,
) -> Result<Response, Problem> {
    let body: OpenBody = read_json(body, limits::SESSION_BODY_BYTES).await?;
    let request = ClientRequest {
        mode: body.mode.unwrap_or_default(),
        privileges: group_set(body.privileges),
        unprompted: group_set(body.unprompted),
    };
    let new = NewSession { scope: body.scope, request, agent: body.agent };
    reply(StatusCode::CREATED, &service.open_session(&caller, &new).await?, body.bundle)
}

pub(crate) async fn take_turn(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    path: SessionPath,
    body: Body,
) -> Result<Response, Problem> {
    let body: TurnBody = read_json(body, limits::SESSION_BODY_BYTES).await?;
    reply(
        StatusCode::OK,
        &service.take_turn(&caller, session_id(path)?, body.mode).await?,
        body.bundle,
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolsBody {
    server: String,
    tools: Vec<serde_json::Value>,
}

pub(crate) async fn report_tools(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    path: SessionPath,
    body: Body,
) -> Result<StatusCode, Problem> {
    let ToolsBody { server, tools } = read_json(body, limits::CALL_BYTES).await?;
    service.report_tools(&caller, session_id(path)?, &server, &tools).await?;
    Ok(StatusCode::NO_CONTENT)
}
