use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use toolgate_domain::Refusal;
use toolgate_service::Error;

/// An RFC 9457 problem document.
#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
    retry_after_seconds: Option<u64>,
    for_graphql: bool,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string(), retry_after_seconds: None, for_graphql: false }
    }

    /// Repeats the detail under `errors`, where a GraphQL client looks for it.
    pub fn for_graphql(self) -> Self {
        Self { for_graphql: true, ..self }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, retry_after_seconds) = match &error {
            Error::Unauthenticated => (StatusCode::UNAUTHORIZED, None),
            Error::RateLimited { retry_after } => {
                (StatusCode::TOO_MANY_REQUESTS, Some(retry_after.as_secs() + 1))
            }
            Error::TooManyFailures => (StatusCode::TOO_MANY_REQUESTS, Some(1)),
            Error::Refused(Refusal::NotFound(_)) => (StatusCode::NOT_FOUND, None),
            Error::Refused(Refusal::Forbidden(_)) => (StatusCode::FORBIDDEN, None),
            Error::Refused(_) => (StatusCode::BAD_REQUEST, None),
            Error::Starting | Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, Some(1)),
            Error::Signing(_) => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        Self { retry_after_seconds, ..Self::new(status, error) }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Error::Refused(refusal).into()
    }
}

impl Problem {
    pub(crate) fn body(&self) -> String {
        let mut body = json!({
            "type": "about:blank",
            "title": self.status.canonical_reason(),
            "status": self.status.as_u16(),
            "detail": self.detail,
        });
        if let Some(members) = body.as_object_mut().filter(|_| self.for_graphql) {
            members.insert("errors".into(), json!([{ "message": self.detail }]));
        }
        body.to_string()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (self.status, kind, self.body()).into_response();
        let headers = response.headers_mut();
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(seconds) = self.retry_after_seconds {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
