use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use prometheus_client::registry::Registry;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use toolgate_domain::limits;

use crate::bodies::Budget;
use crate::connections::Connections;
use crate::observe::Observer;
use crate::{Peer, Problem, Tls};

/// How long requests under way get to finish at shutdown.
const DRAIN_TIME: Duration = Duration::from_secs(10);
const BUFFER_BYTES: usize = 128 << 10;

/// Serves until `stop` completes, then finishes the requests under way.
///
/// `axum::serve` would do, but it has no limits or timeouts and leaves Nagle's algorithm on.
pub async fn serve(
    listener: TcpListener,
    mut tls: Option<Tls>,
    routes: Router,
    metrics: Registry,
    stop: impl Future<Output = ()>,
) {
    let connections = Arc::new(Connections::default());
    let (observer, metrics) = Observer::new(metrics, &connections);
    let routes = routes
        .route("/metrics", metrics)
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "there is no such route; the console is at /, and /openapi.json lists the others",
            )
        })
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes another method; see Allow",
            )
        })
        .layer(middleware::from_fn(move |request: Request, next: Next| {
            let observer = observer.clone();
            async move { observer.watch(request, |request| next.run(request)).await }
        }))
        .with_state(());
    let (graceful, budget, mut stop) = (GracefulShutdown::new(), Budget::default(), pin!(stop));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        let (stream, peer) = match accepted {
            Ok((stream, address)) => (stream, Peer::at(address.ip())),
            Err(error) => {
                // Usually the process is out of file descriptors; let some close.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        let Some(place) = connections.admit(peer.0) else {
            turn_away(stream, tls.is_some());
            continue;
        };
        let (acceptor, client) = (
            tls.as_mut().map(Tls::acceptor),
            Client {
                peer,
                routes: routes.clone(),
                budget: budget.clone(),
                watcher: graceful.watcher(),
            },
        );
        tokio::spawn(async move {
            let (_place, _) = (place, stream.set_nodelay(true));
            let Some(acceptor) = acceptor else { return client.converse(stream).await };
            if let Ok(Ok(stream)) =
                Box::pin(tokio::time::timeout(limits::HEADER_READ_TIME, acceptor.accept(stream)))
                    .await
            {
                Box::pin(client.converse(stream)).await;
            }
        });
    }
    drop(listener);
    if tokio::time::timeout(DRAIN_TIME, graceful.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests still under way");
    }
}

/// Spends nothing on the client: no handshake, no read and no wait.
fn turn_away(stream: TcpStream, is_tls: bool) {
    if let Some(mut stream) = stream.into_std().ok().filter(|_| !is_tls) {
        let body = Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the server has too many connections; close some, or try again shortly",
        )
        .body();
        let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: application/problem+json";
        let _ = stream
            .write(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }
}

struct Client {
    peer: Peer,
    routes: Router,
    budget: Budget,
    watcher: Watcher,
}

impl Client {
    async fn converse(self, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
        let Self { peer, routes, budget, watcher } = self;
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(move |request: Request<Incoming>| {
            let (mut parts, body) = request.into_parts();
            parts.extensions.insert(peer);
            let (body, share) = budget.meter(body);
            let answer = routes.call(Request::from_parts(parts, body));
            async move {
                let _share = share;
                answer.await
            }
        });
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(limits::WRITE_TIME));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits::HEADER_READ_TIME)
            .max_header_size(limits::HEADER_BYTES)
            .max_headers(limits::HEADERS)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(Box::pin(stream)), service);
        // A client that breaks off is not the server's fault.
        let _ = watcher.watch(connection).await;
    }
}
