//! The routes that agents, the command line and operators' probes call.

mod audit;
mod decisions;
mod policy;
mod sessions;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use toolgate_http::{Authenticated, Problem};
use toolgate_service::Service;

const DESCRIPTION: &str = include_str!("../openapi.json");

pub fn routes(service: Arc<Service>) -> Router {
    table()
        .into_iter()
        .fold(Router::new(), |router, (path, handler)| router.route(path, handler))
        .with_state(service)
}

fn table() -> Vec<(&'static str, MethodRouter<Arc<Service>>)> {
    vec![
        ("/v1/sessions", post(sessions::open)),
        ("/v1/sessions/{id}/turns", post(sessions::take_turn)),
        ("/v1/sessions/{id}/decisions", post(decisions::decide)),
        ("/v1/sessions/{id}/approval-requests/{request}", get(decisions::request_status)),
        ("/v1/sessions/{id}/receipts", post(decisions::report)),
        ("/v1/sessions/{id}/mcp-tools", post(sessions::report_tools)),
        ("/v1/policy/plan", post(policy::plan)),
        ("/v1/policy/apply", post(policy::apply)),
        ("/v1/policy/export", post(policy::export)),
        ("/v1/policy/history", post(policy::history)),
        ("/v1/policy/replay", post(policy::replay)),
        ("/v1/policy/erase", post(policy::erase)),
        ("/v1/audit", get(audit::export)),
        ("/v1/audit/head", get(audit::head)),
        ("/v1/identity", get(identity)),
        ("/.well-known/jwks.json", get(public_keys)),
        ("/healthz", get(async || Json(json!({ "status": "ok" })))),
        ("/readyz", get(readiness)),
        (
            "/openapi.json",
            get(async || ([(header::CONTENT_TYPE, "application/json")], DESCRIPTION)),
        ),
    ]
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_description_has_every_route_and_this_version() {
        let description: serde_json::Value = super::DESCRIPTION.parse().unwrap();
        let described: BTreeSet<_> =
            description["paths"].as_object().unwrap().keys().map(String::as_str).collect();
        let served_elsewhere = ["/graphql", "/api/graphql", "/metrics"];
        assert_eq!(
            described,
            super::table().into_iter().map(|(path, _)| path).chain(served_elsewhere).collect()
        );
        assert_eq!(description["info"]["version"], env!("CARGO_PKG_VERSION"));
    }
}
