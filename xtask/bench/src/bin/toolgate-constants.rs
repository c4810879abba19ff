//! The least that a server can do: async-graphql giving to `aiToolRules` the one answer that it
//! reads on standard input, and bare axum echoing any other request.

use async_graphql::{EmptyMutation, EmptySubscription, ID, Object, Request, Schema, SimpleObject};
use axum::Json;
use axum::body::Bytes;
use axum::http::StatusCode;
use serde::Deserialize;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(SimpleObject, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    id: String,
    name: String,
    action_type: String,
    category: String,
    source: String,
    web_access: String,
    local_access: String,
    background_access: String,
}

#[derive(SimpleObject, Deserialize, Default)]
struct Tools {
    nodes: Vec<Tool>,
}

struct Query(Tools);

#[Object]
impl Query {
    async fn ai_tool_rules(&self, _full_path: ID, _project_path: Option<ID>) -> &Tools {
        &self.0
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let given: serde_json::Value =
        std::io::read_to_string(std::io::stdin())?.parse().unwrap_or_default();
    let tools =
        given.pointer("/data/aiToolRules").map(Tools::deserialize).transpose()?.unwrap_or_default();
    let schema = Schema::new(Query(tools), EmptyMutation, EmptySubscription);
    let answer = async move |body: Bytes| {
        let request: Request =
            serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
        Ok::<_, StatusCode>(Json(schema.execute(request).await))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(
        listener,
        axum::Router::new()
            .route("/graphql", axum::routing::post(answer))
            .fallback(async |body: Bytes| body),
    )
    .await?)
}
