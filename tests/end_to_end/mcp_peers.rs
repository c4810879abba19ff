//! The proxy between `rmcp`'s client and its streamable HTTP server, in both eras.
#![cfg(unix)]

use std::sync::{Arc, Mutex};

use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext};
use rmcp::transport::TokioChildProcess;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ClientHandler, ErrorData, RoleClient, RoleServer, ServerHandler};
use serde_json::{Value, json};

use crate::laptop::Laptop;

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Three pages of one tool each. It notes every call that reaches it.
#[derive(Clone, Default)]
struct Database(Arc<Mutex<Vec<String>>>);

impl ServerHandler for Database {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (name, next) = match page.and_then(|page| page.cursor).as_deref() {
            None => ("read", Some("2")),
            Some("2") => ("drop", Some("3")),
            Some(_) => ("write", None),
        };
        let mut page = ListToolsResult::with_all_items(self.get_tool(name).into_iter().collect());
        page.next_cursor = next.map(Into::into);
        Ok(page)
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        let table = json!({ "type": "string", "x-mcp-header": "Table" });
        Some(typed(
            json!({ "name": name, "inputSchema": { "type": "object", "properties": { "table": table } } }),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.0.lock().unwrap().push(format!(
            "{} {}",
            call.name,
            call.arguments.unwrap()["table"].as_str().unwrap()
        ));
        Ok(CallToolResult::success(Vec::new()).into())
    }
}

/// Accepts the calls on the table `yes`.
struct Person;

impl ClientHandler for Person {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities.elicitation = Some(typed(json!({ "form": {} })));
        info
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let agrees = json!(question)["message"].as_str().unwrap().contains("\"yes\"");
        Ok(typed(json!({ "action": if agrees { "accept" } else { "decline" } })))
    }
}

async fn converse(laptop: &Laptop, lifecycle: ClientLifecycleMode, answers_in_json: bool) {
    let (database, has_sessions) =
        (Database::default(), matches!(lifecycle, ClientLifecycleMode::Initialize));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(has_sessions)
        .with_json_response(answers_in_json);
    let served = database.clone();
    let service = StreamableHttpService::<_, LocalSessionManager>::new(
        move || Ok(served.clone()),
        Default::default(),
        config,
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut proxy = laptop.toolgate();
    proxy.args([
        "mcp",
        "--server",
        "db",
        "--url",
        &format!("http://{}/mcp", listener.local_addr().unwrap()),
    ]);
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route_service("/mcp", service)).into_future(),
    );

    let transport = TokioChildProcess::new(tokio::process::Command::from(proxy)).unwrap();
    let client = Person.serve_with_lifecycle(transport, lifecycle).await.unwrap();
    let mut refused = Vec::new();
    for (name, table) in
        [("read", "café"), ("drop", "a"), ("read", "salaries"), ("write", "no"), ("write", "yes")]
    {
        let result = client
            .call_tool(typed(json!({ "name": name, "arguments": { "table": table } })))
            .await
            .unwrap();
        refused.push(result.is_error == Some(true));
    }
    assert_eq!(refused, [false, true, true, true, false]);
    assert_eq!(*database.0.lock().unwrap(), ["read café", "write yes"]);
    assert_eq!(
        client.list_all_tools().await.unwrap().iter().map(|tool| &tool.name).collect::<Vec<_>>(),
        ["read", "write"]
    );
    client.cancel().await.unwrap();
}

#[test]
fn paging_and_elicitation_over_http() {
    let (_server, laptop) = crate::mcp::start();
    let stateless =
        || ClientLifecycleMode::Discover { preferred_versions: vec![typed(json!("2026-07-28"))] };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for (lifecycle, answers_in_json) in
        [(ClientLifecycleMode::Initialize, false), (stateless(), false), (stateless(), true)]
    {
        runtime.block_on(converse(&laptop, lifecycle, answers_in_json));
    }
}
