//! Each request's id, metrics and line in the log.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::connections::Connections;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const SECONDS: [f64; 10] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 1.0, 2.0, 10.0];

/// The route's pattern and never the path, which is the client's text.
#[derive(Debug, Clone)]
struct Route(Option<MatchedPath>);

impl Route {
    fn as_str(&self) -> &str {
        self.0.as_ref().map_or("none", MatchedPath::as_str)
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Route {}

impl std::hash::Hash for Route {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl EncodeLabelValue for Route {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        encoder.write_str(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    route: Route,
    status: u16,
}

pub struct Observer(Family<Labels, Histogram>);

/// The client's own id if it is fit for a log, else a new one.
fn request_id(request: &Request) -> Option<HeaderValue> {
    let is_plain = |id: &&HeaderValue| {
        (1..=128).contains(&id.len())
            && id
                .as_bytes()
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:=".contains(byte))
    };
    let new =
        || HeaderValue::from_str(uuid::Uuid::new_v4().simple().encode_lower(&mut [0; 32])).ok();
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().or_else(new)
}

impl Observer {
    /// Also gives the route that shows every metric.
    pub fn new(mut registry: Registry, connections: &Connections) -> (Arc<Self>, MethodRouter) {
        let durations =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        registry.register(
            "http_request_duration_seconds",
            "Time to the start of each answer",
            durations.clone(),
        );
        registry.register("http_connections", "Open connections", connections.open.clone());
        registry.register(
            "http_refused_connections",
            "Connections past the limit",
            connections.refused.clone(),
        );
        let registry = Arc::new(registry);
        let show = async move || {
            let mut text = String::new();
            prometheus_client::encoding::text::encode(&mut text, &registry)
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
            let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
            Ok::<_, StatusCode>(([(header::CONTENT_TYPE, kind)], text).into_response())
        };
        (Arc::new(Self(durations)), get(show))
    }

    pub async fn watch<F: Future<Output = Response>>(
        &self,
        request: Request,
        answer: impl FnOnce(Request) -> F,
    ) -> Response {
        let route = Route(request.extensions().get::<MatchedPath>().cloned());
        let (id, method, started) =
            (request_id(&request), request.method().clone(), Instant::now());
        let mut response = answer(request).await;
        let (labels, time) =
            (Labels { route, status: response.status().as_u16() }, started.elapsed());
        self.0.get_or_create(&labels).observe(time.as_secs_f64());
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = id.as_ref().and_then(|id| id.to_str().ok()),
                    method = method.as_str(),
                    route = labels.route.as_str(),
                    status = labels.status,
                    micros = time.as_micros() as u64,
                    "request"
                )
            };
        }
        if labels.status == 500 {
            log!(error)
        } else {
            log!(debug)
        }
        response.headers_mut().extend(id.map(|id| (REQUEST_ID, id)));
        response
    }
}
