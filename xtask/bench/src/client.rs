//! A lean HTTP client, since it shares the processors with the server that it times.

use std::time::Instant;

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::measure::micros_since;

#[derive(Clone)]
pub struct Post {
    pub route: String,
    pub token: String,
    pub body: Bytes,
    /// Text that the answer must hold, so that a quick error is never timed as work.
    pub expect: &'static str,
}

pub fn post(route: &str, token: &str, body: serde_json::Value, expect: &'static str) -> Post {
    Post { route: route.into(), token: token.into(), body: body.to_string().into(), expect }
}

pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn open(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn send(&mut self, post: &Post) -> Result<Bytes> {
        let request = Request::post(&post.route)
            .header("host", "localhost")
            .header("authorization", format!("Bearer {}", post.token))
            .body(Full::new(post.body.clone()))?;
        self.exchange(request, post.expect).await
    }

    /// A page of the console.
    pub async fn visit(&mut self, route: &str, token: &str, expect: &str) -> Result<Bytes> {
        let request = Request::get(route)
            .header("host", "localhost")
            .header("cookie", format!("toolgate={token}"));
        self.exchange(request.body(Full::default())?, expect).await
    }

    async fn exchange(&mut self, request: Request<Full<Bytes>>, expect: &str) -> Result<Bytes> {
        let route = request.uri().clone();
        self.0.ready().await?;
        let body = self.0.send_request(request).await?.into_body().collect().await?.to_bytes();
        let text = str::from_utf8(&body)?;
        ensure!(text.contains(expect), "{route} answered {text}");
        Ok(body)
    }
}

/// Sends each request once, over `connections` at a time. Gives microseconds of wall time for each.
pub async fn load(address: &str, connections: usize, posts: &[Post]) -> Result<f64> {
    let mut shares = Vec::new();
    for share in posts.chunks(posts.len().div_ceil(connections)) {
        shares.push((Connection::open(address).await?, share.to_vec()));
    }
    let started = Instant::now();
    let mut tasks = JoinSet::new();
    for (mut connection, share) in shares {
        tasks.spawn(async move {
            for post in &share {
                connection.send(post).await?;
            }
            anyhow::Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok(micros_since(started) / posts.len() as f64)
}
