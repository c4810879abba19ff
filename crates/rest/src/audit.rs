//! The audit log, for `toolgate audit` and for a SIEM's collector.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_domain::Refusal;
use toolgate_http::{Authenticated, Problem};
use toolgate_service::{Error, Service};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct From {
    #[serde(default)]
    after: i64,
}

pub async fn export(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    from: Result<Query<From>, QueryRejection>,
) -> Result<Response, Problem> {
    let Query(from) = from.map_err(|_| {
        Refusal::Value("the only parameter is `after`, a checkpoint's number".into())
    })?;
    let lines = futures_util::stream::try_unfold(
        service.export(&caller, from.after).await?,
        async |mut export| Ok::<_, Error>(export.next_lines().await?.map(|lines| (lines, export))),
    );
    let headers =
        [(header::CONTENT_TYPE, "application/x-ndjson"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, Body::from_stream(lines)).into_response())
}

pub async fn head(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
) -> Result<Json<Value>, Problem> {
    let (latest, keys) = service.audit_head(&caller).await?;
    Ok(Json(json!({ "seq": latest.number, "signed": latest.signed, "keys": keys })))
}
