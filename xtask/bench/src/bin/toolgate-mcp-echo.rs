//! An MCP server that answers each call with as many bytes as its first argument says, and lists as
//! many tools. With `http` after that, it prints its URL and serves there.

use std::io::Write;

use serde_json::{Value, json};

fn main() -> anyhow::Result<()> {
    let size: usize = std::env::args().nth(1).unwrap_or_default().parse()?;
    let schema = json!({ "type": "object", "properties": { "repo": { "type": "string" }, "query": { "type": "string" } } });
    let tool = |n| {
        format!(r#"{{"name":"t{n}","inputSchema":{schema},"description":"{}"}}"#, "x".repeat(300))
    };
    let tools = format!(
        r#"{{"tools":[{}]}}"#,
        (0..size.min(10_000)).map(tool).collect::<Vec<_>>().join(",")
    );
    let content = format!(r#"{{"content":[{{"type":"text","text":"{}"}}]}}"#, "x".repeat(size));
    let answer = move |request: &str| {
        let request: Value = request.parse().unwrap_or_default();
        let result = if request.get("method").is_some_and(|it| it == "tools/list") {
            &tools
        } else {
            &content
        };
        format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{result}}}\n",
            request.get("id").unwrap_or_default()
        )
    };
    if std::env::args().nth(2).is_none() {
        return std::io::stdin()
            .lines()
            .try_for_each(|line| Ok(std::io::stdout().write_all(answer(&line?).as_bytes())?));
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        println!("http://{}", listener.local_addr()?);
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        let answer = std::sync::Arc::new(answer);
        let reply =
            async move |request: String| ([("content-type", "application/json")], answer(&request));
        Ok(axum::serve(listener, axum::Router::new().fallback(reply)).await?)
    })
}
