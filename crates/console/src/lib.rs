//! The web console: pages rendered on the server, with nothing loaded from elsewhere.

mod activity;
mod approvals;
mod export;
mod history;
mod layout;
mod mcp;
mod params;
mod pattern_form;
mod patterns;
mod people;
mod record;
mod rules;
mod scopes;
mod settings;
mod sign_in;
mod tokens;
mod visit;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::{from_fn, map_response};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use toolgate_service::Service;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/", get(sign_in::home))
        .route("/sign-in", get(sign_in::page).post(sign_in::with_token))
        .route("/sign-in/provider", get(sign_in::to_provider))
        .route("/sign-in/callback", get(sign_in::from_provider))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/authorize", get(sign_in::authorize_page).post(sign_in::authorize))
        .route("/activity", get(activity::page))
        .route("/rules", get(rules::page).post(rules::save))
        .route("/patterns", get(patterns::page).post(patterns::delete))
        .route("/patterns/try", post(patterns::try_line))
        .route("/patterns/edit", get(pattern_form::page).post(pattern_form::save))
        .route("/patterns/check", post(pattern_form::check))
        .route("/settings", get(settings::page).post(settings::save))
        .route("/mcp", get(mcp::page).post(mcp::save))
        .route("/history", get(history::page))
        .route("/history/review", get(history::review).post(history::apply))
        .route("/presets", get(history::presets))
        .route("/presets/review", get(history::review).post(history::apply))
        .route("/receipts", get(record::receipts))
        .route("/receipts.csv", get(export::receipts))
        .route("/audit", get(record::events))
        .route("/audit.csv", get(export::events))
        .route("/scopes", get(scopes::page).post(scopes::save))
        .route("/members", get(people::members).post(people::save_member))
        .route("/users", get(people::users).post(people::save_user))
        .route("/tokens", get(tokens::page).post(tokens::save))
        .route("/approvals", get(approvals::inbox))
        .route("/approvals/{id}", get(approvals::page).post(approvals::answer))
        .route("/assets/console.css", asset("text/css", include_str!("../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript", include_str!("../assets/console.js")))
        .route("/assets/logo.svg", asset("image/svg+xml", include_str!("../assets/logo.svg")))
        .route_layer(from_fn(visit::refuse_other_sites))
        .route_layer(map_response(guarded))
        .with_state(service)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Service>> {
    get(async move || {
        ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], text)
    })
}

async fn guarded(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
