//! The administration API. Tool rules keep GitLab's names, so its queries run unchanged.

mod approvals;
mod audit;
mod context;
mod enums;
mod guard;
mod mcp_tools;
mod paging;
mod people;
mod receipts;
mod rules;
mod scopes;
mod settings;
mod tool_rule;
mod tool_rules;
mod workflow;

use std::sync::Arc;

use async_graphql::{EmptySubscription, MergedObject, Request, Response, Schema};
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Json, Router};
use toolgate_domain::limits;
use toolgate_http::{Authenticated, Problem, read_json};
use toolgate_service::Service;

#[derive(MergedObject, Default)]
struct Query(
    tool_rules::ToolRuleQueries,
    rules::RuleQueries,
    settings::SettingsQueries,
    scopes::ScopeQueries,
    mcp_tools::McpToolQueries,
    people::PeopleQueries,
    audit::AuditQueries,
    receipts::ReceiptQueries,
    approvals::ApprovalQueries,
);

#[derive(MergedObject, Default)]
struct Mutation(
    tool_rules::ToolRuleMutations,
    rules::RuleMutations,
    settings::SettingsMutations,
    scopes::ScopeMutations,
    mcp_tools::McpToolMutations,
    people::PeopleMutations,
    approvals::ApprovalMutations,
);

fn schema() -> Schema<Query, Mutation, EmptySubscription> {
    Schema::build(Query::default(), Mutation::default(), EmptySubscription)
        .limit_depth(limits::GRAPHQL_DEPTH)
        .limit_complexity(limits::GRAPHQL_COMPLEXITY)
        .limit_directives(8)
        .finish()
}

/// The schema in GraphQL's definition language.
pub fn definition() -> String {
    schema().sdl()
}

pub fn routes(service: Arc<Service>) -> Router {
    let schema = schema();
    let handler = post(
        async move |State(service): State<Arc<Service>>,
                    caller: Result<Authenticated, Problem>,
                    body: Body| {
            let mut request = admit(service, caller, body).await.map_err(Problem::for_graphql)?;
            let response = match guard::check(&mut request) {
                Ok(()) => schema.execute(request).await,
                Err(error) => Response::from_errors(vec![error]),
            };
            Ok::<_, Problem>(
                ([(header::CACHE_CONTROL, "no-store")], Json(response)).into_response(),
            )
        },
    );
    Router::new()
        .route("/graphql", handler.clone())
        .route("/api/graphql", handler)
        .with_state(service)
}

/// Authenticates against current policy before anything is parsed.
async fn admit(
    service: Arc<Service>,
    caller: Result<Authenticated, Problem>,
    body: Body,
) -> Result<Request, Problem> {
    let Authenticated(caller) = caller?;
    service.refresh(&caller).await?;
    let request: Request = read_json(body, limits::GRAPHQL_BODY_BYTES).await?;
    Ok(request.data(context::Api { service, caller }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_schema_is_current() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/schema.graphql");
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(file, super::definition()).unwrap();
        }
        let committed = std::fs::read_to_string(file).unwrap();
        assert!(committed == super::definition(), "run the tests once with UPDATE_SCHEMA=1");
    }
}
