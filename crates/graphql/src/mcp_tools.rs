use async_graphql::{Context, ID, Object, Result, SimpleObject};

use toolgate_domain::{Timestamp, ToolReview};

use crate::context::{Coded, api, edit, mutation_types, path, refusable, split, view};
use crate::enums::{AiToolActionType, McpToolStatus};
use crate::paging::{self, Paged};

#[derive(SimpleObject)]
pub struct McpTool {
    /// `mcp__<server>__<tool>`.
    id: ID,
    action_type: AiToolActionType,
    /// The digest of the definition that was reviewed. The proxy withholds any other.
    pin: Option<String>,
}

/// A definition that proxies have reported. It is their word, and decides nothing.
#[derive(SimpleObject)]
pub struct McpToolReport {
    tool_id: ID,
    status: McpToolStatus,
    /// Give it to `registerMcpTool` to pin this definition.
    digest: String,
    /// Canonical JSON text.
    definition: String,
    /// If it has changed, the definition that is pinned, and the group that pinned it.
    pinned_definition: Option<String>,
    pinned_by: Option<ID>,
    /// How many users reported it.
    reporters: i64,
    last_seen_at: Timestamp,
}

impl From<ToolReview> for McpToolReport {
    fn from(ToolReview { seen, status, pinned }: ToolReview) -> Self {
        let (pinned_by, pinned_definition) =
            pinned.map(|(scope, text)| (scope.into(), text.to_string())).unzip();
        Self {
            tool_id: seen.tool.into(),
            status: status.into(),
            digest: seen.definition.digest.to_string(),
            definition: seen.definition.text,
            pinned_definition,
            pinned_by,
            reporters: seen.reporters,
            last_seen_at: seen.last_seen,
        }
    }
}

#[derive(Default)]
pub struct McpToolQueries;

#[Object]
impl McpToolQueries {
    /// What proxies have seen at or below a group, by tool.
    #[graphql(complexity = "paging::cost(child_complexity) * 10")]
    async fn mcp_tool_reports(
        &self,
        context: &Context<'_>,
        full_path: ID,
    ) -> Result<Option<Vec<McpToolReport>>> {
        let reviews = api(context)?
            .service
            .tool_reviews(&view(context)?, &path(&full_path)?)
            .await
            .coded()?;
        Ok(Some(reviews.into_iter().map(Into::into).collect()))
    }

    /// The MCP tools registered at this very group. `aiToolRules` shows inherited ones too.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    async fn mcp_tools(
        &self,
        context: &Context<'_>,
        full_path: ID,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<McpTool>>> {
        let view = view(context)?;
        let tools = view.scope(&path(&full_path)?).coded()?.layer.mcp_tools.iter();
        let tools = tools.map(|(name, it)| {
            let pin = it.pin.map(|pin| pin.to_string());
            (name.clone(), McpTool { id: name.into(), action_type: it.action_type.into(), pin })
        });
        paging::forward(tools, first, after, |tool| tool).map(Some)
    }
}

mutation_types! {
    RegisterMcpToolInput {
        full_path: ID,
        /// `mcp__<server>__<tool>`.
        tool_id: String,
        /// For filters only; it decides nothing. `WRITE` if omitted.
        action_type: Option<AiToolActionType>,
        /// Pins the reported definition with this digest. If omitted, any pin stays.
        digest: Option<String>,
    }
    RegisterMcpToolPayload {}
}
mutation_types!(UnregisterMcpToolInput { full_path: ID, tool_id: String } UnregisterMcpToolPayload {});

#[derive(Default)]
pub struct McpToolMutations;

#[Object]
impl McpToolMutations {
    /// Adds an MCP tool to the catalogue of a group and all below it.
    async fn register_mcp_tool(
        &self,
        context: &Context<'_>,
        input: RegisterMcpToolInput,
    ) -> Result<Option<RegisterMcpToolPayload>> {
        let scope = path(&input.full_path)?;
        let (api, digest) = (api(context)?, input.digest.as_deref());
        let registered = api.service.register_mcp_tool(
            &api.caller,
            &scope,
            &input.tool_id,
            input.action_type.map(Into::into),
            digest,
        );
        let (_, errors) = split(refusable(registered.await)?);
        input.payload(errors)
    }

    /// Asks and denies on the tool still hold afterwards; allows on it lapse.
    async fn unregister_mcp_tool(
        &self,
        context: &Context<'_>,
        input: UnregisterMcpToolInput,
    ) -> Result<Option<UnregisterMcpToolPayload>> {
        let scope = path(&input.full_path)?;
        let (_, errors) =
            split(edit(context, |plan| plan.unregister_mcp_tool(&scope, &input.tool_id)).await?);
        input.payload(errors)
    }
}
