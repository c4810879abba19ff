use std::sync::Arc;

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect};
use maud::html;
use toolgate_domain::{Digest, Refusal, limits, visible};
use toolgate_http::{Peer, read_bytes};
use toolgate_service::{NewToken, Service};

use crate::layout::alone;
use crate::params::{Params, link};
use crate::visit::{Page, Posted, SESSION_COOKIE, Visit, cookie, go_to, set_cookie};
use crate::widgets::field;

const PROVIDER_COOKIE: &str = "toolgate-sign-on";
const PROVIDER_SECONDS: u64 = 600;

fn query(RawQuery(query): RawQuery) -> Params {
    Params::read(query.unwrap_or_default().as_bytes())
}

/// Only a path of ours, so that no link can send a person elsewhere once they have signed in.
fn local(next: &str) -> &str {
    let is_plain =
        next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') && next.len() < 2000;
    if is_plain && next.starts_with('/') && !next.starts_with("//") && !next.starts_with("/sign-") {
        next
    } else {
        "/"
    }
}

fn admit(service: &Service, token: &NewToken, next: &str) -> Page {
    let cookie =
        set_cookie(service, SESSION_COOKIE, &token.secret, limits::BROWSER_SIGN_IN_LIFE.as_secs());
    Ok((cookie, Redirect::to(local(next))).into_response())
}

pub async fn home(visit: Visit) -> Page {
    let Ok(top) = visit.scope() else { return go_to("/approvals") };
    // An instance with one group is that group, to its admin.
    let groups: Vec<_> = visit
        .view
        .scopes_within(&top, 1)
        .map(|(path, _)| path)
        .filter(|path| top.is_instance() && path.depth() == 1)
        .take(2)
        .collect();
    go_to(&link(
        "/activity",
        &[("scope", if let [only] = groups.as_slice() { only.as_str() } else { top.as_str() })],
    ))
}

pub async fn page(State(service): State<Arc<Service>>, raw: RawQuery) -> Page {
    let query = query(raw);
    let next = local(query.text("next"));
    let body = html! {
        @if service.has_single_sign_on() && query.given("link").is_none() {
            p { a.button.primary.wide href=(link("/sign-in/provider", &[("next", next)])) { "Sign in with your organisation" } }
            p.or { "or" }
        }
        form.stack method="post" action="/sign-in" data-in-place {
            input type="hidden" name="next" value=(next);
            // A link is spent by the button and not by the visit, which a chat's preview would make.
            @if let Some(secret) = query.given("link") {
                input type="hidden" name="token" value=(secret);
                p { "This link signs one browser in, once." }
            } @else {
                (field("Personal token", html! { input type="password" name="token" required autocomplete="off" placeholder="tgp_…"; }))
            }
            button.wide.primary[!service.has_single_sign_on()] { "Sign in" }
        }
        @if query.given("link").is_none() { p.hint { "First admin? On the server's host, run " code { "toolgate admin-token --link" } "." } }
    };
    Ok(alone("Sign in", body).into_response())
}

pub async fn with_token(State(service): State<Arc<Service>>, Peer(from): Peer, body: Body) -> Page {
    let form = Params::read(&read_bytes(body, limits::SESSION_BODY_BYTES).await?);
    admit(&service, &service.sign_in(form.text("token"), from).await?, form.text("next"))
}

pub async fn to_provider(State(service): State<Arc<Service>>, raw: RawQuery) -> Page {
    let (url, sealed) = service.begin_sign_on(local(query(raw).text("next"))).await?;
    Ok((set_cookie(&service, PROVIDER_COOKIE, &sealed, PROVIDER_SECONDS), Redirect::to(&url))
        .into_response())
}

pub async fn from_provider(
    State(service): State<Arc<Service>>,
    Peer(from): Peer,
    headers: HeaderMap,
    raw: RawQuery,
) -> Page {
    let query = query(raw);
    if let Some(error) = query.given("error") {
        let code: String = visible(error).chars().filter(|c| *c != ' ').take(40).collect();
        return Err(Refusal::Forbidden(format!(
            "the identity provider refused the sign-in ({code})"
        ))
        .into());
    }
    let sealed = cookie(&service, &headers, PROVIDER_COOKIE).unwrap_or_default();
    let (token, next) =
        service.finish_sign_on(sealed, query.text("state"), query.text("code"), from).await?;
    admit(&service, &token, &next)
}

pub async fn sign_out(Posted(visit, _): Posted) -> Page {
    visit.service.sign_out(&visit.caller).await?;
    Ok((set_cookie(&visit.service, SESSION_COOKIE, "", 0), Redirect::to("/sign-in"))
        .into_response())
}

pub async fn authorize_page(visit: Visit) -> Page {
    if visit.query.given("done").is_some() {
        return Ok(alone(
            "Done",
            html! { p { "Go back to your terminal. You can close this tab." } },
        )
        .into_response());
    }
    let (hash, as_agent): (Digest, _) =
        (visit.query.required("hash")?, visit.query.text("kind") == "agent");
    let body = html! {
        @if as_agent { p { "Its agents will work under your policy as " strong { (visit.username) } ". They cannot approve or administer." } }
        @else { p { "For 15 minutes it can do all that " strong { (visit.username) } " can, including approving calls and changing policy." } }
        p.big-code { (hash.short_code()) }
        p.notice.warn { "Go on only if you have just run " code { "toolgate" } " yourself and it shows this code. If a person or an agent gave you this link, close it." }
        (visit.form("stack", html! { button.primary.wide { "Confirm" } }))
    };
    Ok(alone(if as_agent { "Enrol a machine" } else { "Let a command act as you" }, body)
        .into_response())
}

pub async fn authorize(Posted(visit, _): Posted) -> Page {
    visit
        .service
        .authorize(
            &visit.caller,
            visit.query.required("hash")?,
            visit.query.text("kind") == "agent",
        )
        .await?;
    go_to("/authorize?done=1")
}
