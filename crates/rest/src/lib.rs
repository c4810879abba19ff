//! The routes that agents, the command line and operators' probes call.

mod decisions;
mod policy;
mod sessions;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use toolgate_http::{Authenticated, Problem};
use toolgate_service::Service;

pub fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/sessions", post(sessions::open))
        .route("/v1/sessions/{id}/turns", post(sessions::take_turn))
        .route("/v1/sessions/{id}/decisions", post(decisions::decide))
        .route("/v1/sessions/{id}/approval-requests/{request}", get(decisions::request_status))
        .route("/v1/sessions/{id}/receipts", post(decisions::report))
        .route("/v1/sessions/{id}/mcp-tools", post(sessions::report_tools))
        .route("/v1/policy/plan", post(policy::plan))
        .route("/v1/policy/apply", post(policy::apply))
        .route("/v1/policy/export", post(policy::export))
        .route("/v1/policy/history", post(policy::history))
        .route("/v1/policy/replay", post(policy::replay))
        .route("/v1/policy/erase", post(policy::erase))
        .route("/v1/identity", get(identity))
        .route("/.well-known/jwks.json", get(public_keys))
        .route("/healthz", get(async || Json(json!({ "status": "ok" }))))
        .route("/readyz", get(readiness))
        .with_state(service)
}

async fn public_keys(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let headers =
        [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "max-age=300")];
    (headers, service.public_keys())
}

async fn identity(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
) -> Result<Json<Value>, Problem> {
    let (username, scopes) = service.identity(&caller).await?;
    Ok(Json(json!({ "username": username, "scopes": scopes })))
}

async fn readiness(State(service): State<Arc<Service>>) -> Result<Json<Value>, Problem> {
    service.check_ready().await?;
    Ok(Json(json!({ "status": "ready" })))
}
