//! Who is visiting, and proof that a form is their own.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use toolgate_domain::{Digest, Invalid, Plan, Refusal, ScopePath, Username, limits};
use toolgate_http::{Peer, Problem, read_bytes};
use toolgate_service::{Caller, Error, Service, View};

use crate::layout;
use crate::params::{Params, link};

pub const SESSION_COOKIE: &str = "toolgate";

pub type Page = Result<Response, Failure>;

pub enum Failure {
    /// With the page to come back to.
    SignedOut(String),
    Problem(Problem),
}

impl<E: Into<Problem>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Problem(error.into())
    }
}

pub fn invalid(Invalid(why): Invalid) -> Refusal {
    Refusal::Value(why)
}

/// A form carries this of what it showed, so that it overwrites no later change.
pub fn fingerprint(shown: &impl serde::Serialize) -> String {
    Digest::of(serde_json::json!(shown).to_string()).to_string()
}

pub fn stale(what: &str) -> Refusal {
    Refusal::Value(format!(
        "someone else changed {what} after this page was loaded; reload it to see their change"
    ))
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Problem { status, detail, .. } = match self {
            Self::SignedOut(next) => {
                return Redirect::to(&link("/sign-in", &[("next", &next)])).into_response();
            }
            Self::Problem(problem) => problem,
        };
        let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        let body = html! { p #problem { (layout::sentence(&detail)) } p { a href="/" { "Back to the console" } } };
        (status, layout::alone(title, body)).into_response()
    }
}

/// Over HTTPS, the prefix keeps a sibling host from planting the cookie.
fn cookie_name(service: &Service, name: &str) -> (String, bool) {
    let is_secure = service.public_url().starts_with("https:");
    (format!("{}{name}", if is_secure { "__Host-" } else { "" }), is_secure)
}

pub fn cookie<'h>(service: &Service, headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    let (wanted, _) = cookie_name(service, name);
    let pairs = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(';'));
    pairs
        .filter_map(|pair| pair.trim().split_once('='))
        .find_map(|(name, value)| (name == wanted).then_some(value))
}

pub fn set_cookie(
    service: &Service,
    name: &str,
    value: &str,
    seconds: u64,
) -> [(header::HeaderName, String); 1] {
    let (name, is_secure) = cookie_name(service, name);
    let secure = if is_secure { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

fn is_from_this_site(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text("host"),
        (None, None) => true,
    }
}

/// This also covers the sign-in form, which has no token of its own yet.
pub async fn refuse_other_sites(request: Request, next: Next) -> Response {
    if is_from_this_site(request.headers())
        || [Method::GET, Method::HEAD].contains(request.method())
    {
        return next.run(request).await;
    }
    Failure::from(Refusal::Forbidden("this form came from another site".into())).into_response()
}

pub struct Visit {
    pub service: Arc<Service>,
    pub caller: Caller,
    pub view: View,
    pub username: Username,
    pub path: String,
    pub query: Params,
    pub form_token: String,
}

impl FromRequestParts<Arc<Service>> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        let secret = cookie(service, &parts.headers, SESSION_COOKIE).unwrap_or_default();
        let signed_in = async {
            let caller = service.authenticate(secret, Peer::of(parts).0).await?;
            service.refresh(&caller).await?;
            Ok((caller, service.view(&caller)?))
        };
        let (caller, view) = signed_in.await.map_err(|error| match error {
            Error::Unauthenticated | Error::Refused(_) => Failure::SignedOut(parts.uri.to_string()),
            other => other.into(),
        })?;
        Ok(Self {
            service: service.clone(),
            caller,
            username: view.account(None)?.user.username.clone(),
            view,
            path: parts.uri.path().into(),
            query: Params::read(parts.uri.query().unwrap_or_default().as_bytes()),
            form_token: Digest::of(format!("form {secret}")).to_string(),
        })
    }
}

impl Visit {
    /// The scope in the query, else the first that the visitor may read. It has not been checked.
    pub fn scope(&self) -> Result<ScopePath, Refusal> {
        let first = || {
            self.view.readable_tops().first().copied().cloned().ok_or(Refusal::NotFound("scope"))
        };
        self.query.parsed("scope")?.map_or_else(first, Ok)
    }

    /// This page with some of its query changed.
    pub fn here(&self, changed: &[(&str, &str)]) -> String {
        self.query.link(&self.path, changed)
    }

    pub async fn edit<T>(
        &self,
        edit: impl Fn(&mut Plan) -> Result<T, Refusal>,
    ) -> Result<T, Error> {
        Ok(self.service.edit(&self.caller, edit).await?.0)
    }

    /// Back to this page, with one of the layout's notices.
    pub fn done(&self, notice: &str) -> Page {
        go_to(&self.here(&[("done", notice)]))
    }
}

pub fn go_to(location: &str) -> Page {
    Ok(Redirect::to(location).into_response())
}

pub struct Posted(pub Visit, pub Params);

impl FromRequest<Arc<Service>> for Posted {
    type Rejection = Failure;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let visit = Visit::from_request_parts(&mut parts, service).await?;
        let form = Params::read(&read_bytes(body, limits::FORM_BYTES).await?);
        // Hashed, so that the time taken says nothing of the token.
        if Digest::of(form.text("form_token")) != Digest::of(&visit.form_token) {
            return Err(Refusal::Forbidden(
                "this form is from an earlier sign-in; reload the page".into(),
            )
            .into());
        }
        Ok(Self(visit, form))
    }
}
