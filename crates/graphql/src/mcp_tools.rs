use async_graphql::{Context, ID, Object, Result, SimpleObject};

use crate::context::{Coded, edit, mutation_types, path, split, view};
use crate::enums::AiToolActionType;
use crate::paging::{self, Paged};

#[derive(SimpleObject)]
pub struct McpTool {
    /// `mcp__<server>__<tool>`.
    id: ID,
    action_type: AiToolActionType,
}

#[derive(Default)]
pub struct McpToolQueries;

#[Object]
impl McpToolQueries {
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
        let tools = tools.map(|(name, action)| {
            (name.clone(), McpTool { id: name.into(), action_type: (*action).into() })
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
        let action_type = input.action_type.unwrap_or(AiToolActionType::Write).into();
        let edited =
            edit(context, |plan| plan.register_mcp_tool(&scope, &input.tool_id, action_type));
        let (_, errors) = split(edited.await?);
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
