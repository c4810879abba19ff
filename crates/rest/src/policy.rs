//! Policy as code. These take whole files, which are too large for a GraphQL body.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_domain::{
    Digest, PolicyDocument, Preview, Refusal, Replay, Revised, Revision, ScopePath, Timestamp,
    Username, limits,
};
use toolgate_http::{Authenticated, Problem, read_json};
use toolgate_policy_file::{FileText, PolicyFile};
use toolgate_service::{Caller, ReplayRequest, Service, View, off_thread};

type Answer<T> = Result<Json<T>, Problem>;

/// Someone who may read some policy. Nobody else's body is read.
pub struct Reader(Caller, View);

impl FromRequestParts<Arc<Service>> for Reader {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        let Authenticated(caller) = Authenticated::from_request_parts(parts, service).await?;
        service.refresh(&caller).await?;
        let view = service.view(&caller)?;
        view.readable_tops().first().ok_or(Refusal::NotFound("scope"))?;
        Ok(Self(caller, view))
    }
}

async fn documents(files: Vec<FileText>) -> Result<Vec<PolicyDocument>, Problem> {
    let files = off_thread(move || PolicyFile::parse_all(&files)).await;
    let files = files.map_err(|faults| Refusal::Value(faults.to_string()))?;
    Ok(files.into_iter().map(|file| file.document).collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Files {
    files: Vec<FileText>,
    fingerprint: Option<Digest>,
}

pub async fn plan(Reader(_, view): Reader, body: Body) -> Answer<Preview> {
    let Files { files, .. } = read_json(body, limits::POLICY_FILE_BYTES).await?;
    Ok(Json(view.preview(documents(files).await?).await?))
}

pub async fn apply(
    State(service): State<Arc<Service>>,
    Reader(caller, _): Reader,
    body: Body,
) -> Answer<Value> {
    let Files { files, fingerprint } = read_json(body, limits::POLICY_FILE_BYTES).await?;
    let fingerprint =
        fingerprint.ok_or(Refusal::Value("give the fingerprint of the plan".into()))?;
    let revision = service.apply(&caller, &documents(files).await?, fingerprint).await?;
    let moved = || {
        Problem::new(
            StatusCode::CONFLICT,
            "the policy or the files have changed since the plan; nothing was applied, so plan again",
        )
    };
    Ok(Json(json!({ "revision": revision.ok_or_else(moved)? })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AtRevision {
    scope: ScopePath,
    revision: Option<Revision>,
}

pub async fn export(
    State(service): State<Arc<Service>>,
    Reader(_, view): Reader,
    body: Body,
) -> Answer<FileText> {
    let AtRevision { scope, revision } = read_json(body, limits::SESSION_BODY_BYTES).await?;
    let document = service.document(&view, &scope, revision).await?;
    Ok(Json(FileText {
        name: scope.to_string(),
        text: off_thread(move || toolgate_policy_file::write(&document)).await,
    }))
}

pub async fn history(
    State(service): State<Arc<Service>>,
    Reader(_, view): Reader,
    body: Body,
) -> Answer<Vec<Revised>> {
    let AtRevision { scope, revision } = read_json(body, limits::SESSION_BODY_BYTES).await?;
    Ok(Json(service.history(&view, &scope, revision, limits::REVISIONS_PER_PAGE).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToReplay {
    scope: ScopePath,
    from: Timestamp,
    #[serde(default)]
    files: Vec<FileText>,
    #[serde(default)]
    enforce_observed: bool,
    so_far: Option<Replay>,
}

pub async fn replay(
    State(service): State<Arc<Service>>,
    Reader(_, view): Reader,
    body: Body,
) -> Answer<Replay> {
    let ToReplay { scope, from, files, enforce_observed, so_far } =
        read_json(body, limits::POLICY_FILE_BYTES).await?;
    let request = ReplayRequest {
        scope,
        from,
        documents: documents(files).await?,
        enforces_observed: enforce_observed,
    };
    Ok(Json(service.replay(&view, request, so_far.unwrap_or_default()).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToErase {
    scope: ScopePath,
    until: Option<Timestamp>,
    username: Option<Username>,
}

pub async fn erase(
    State(service): State<Arc<Service>>,
    Reader(caller, _): Reader,
    body: Body,
) -> Answer<Value> {
    let ToErase { scope, until, username } = read_json(body, limits::SESSION_BODY_BYTES).await?;
    let (until, finished) = service.erase(&caller, &scope, until, username.as_ref()).await?;
    Ok(Json(json!({ "erased_until": until, "finished": finished })))
}
