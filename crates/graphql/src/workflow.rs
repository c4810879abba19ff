//! A session, under GitLab's name for it.

use std::sync::Arc;

use async_graphql::{Context, ID, Json, Object, Result, SimpleObject};
use serde_json::{Map, Value, json};
use toolgate_domain::{
    self as domain, Approved, Call, Refusal, Session, StrictJson, Timestamp, Verdict,
};

use crate::context::{Coded, api};

/// A call's arguments, given as JSON or as a string that holds it.
pub fn call(tool: &str, Json(arguments): &Json<Value>) -> Result<Call, Refusal> {
    let tool = tool.trim();
    Call::check_tool_name(tool)?;
    let Value::String(text) = arguments else { return Ok(Call::new(tool, arguments.clone())) };
    let read = serde_json::from_str(text).map(|StrictJson(arguments)| Call::new(tool, arguments));
    read.map_err(|error| Refusal::Value(format!("toolCallArgs is not JSON: {error}")))
}

/// An approval, of an exact call or of a pattern.
#[derive(SimpleObject)]
pub struct Approval {
    id: ID,
    tool_name: String,
    argument_digest: Option<String>,
    pattern: Option<String>,
    /// It ends when it is first used.
    once: bool,
    created_at: Timestamp,
}

impl From<&domain::Approval> for Approval {
    fn from(approval: &domain::Approval) -> Self {
        let (argument_digest, pattern) = match &approval.approved {
            Approved::Once(digest) | Approved::Exact(digest) => (Some(digest.to_string()), None),
            Approved::Pattern(pattern) => (None, Some(pattern.spec().text.clone())),
        };
        let (id, tool_name) = (approval.id.into(), approval.tool.clone());
        Self {
            id,
            tool_name,
            argument_digest,
            pattern,
            once: approval.is_once(),
            created_at: approval.created_at,
        }
    }
}

pub struct DuoWorkflow(pub Arc<Session>);

#[Object]
impl DuoWorkflow {
    async fn id(&self) -> ID {
        self.0.id.into()
    }

    async fn scope(&self) -> ID {
        self.0.scope.as_str().into()
    }

    /// Whether the call's verdict is allow. It leaves no receipt and spends no approval.
    #[graphql(complexity = 200)]
    #[allow(clippy::too_many_arguments)]
    async fn tool_call_approved(
        &self,
        context: &Context<'_>,
        tool_name: String,
        tool_call_args: Json<Value>,
        cwd: Option<String>,
        workspace: Option<String>,
        home: Option<String>,
    ) -> Result<bool> {
        let call = Call { cwd, workspace, home, ..call(&tool_name, &tool_call_args).coded()? };
        Ok(api(context)?.service.preview(&self.0, &call).coded()?.verdict == Verdict::Allow)
    }

    /// For each tool, its approved digests (`call_args`) and `patterns`.
    async fn tool_call_approvals(&self) -> Json<Map<String, Value>> {
        let granted: Vec<Approval> = self.0.approvals.granted().iter().map(Into::into).collect();
        let of_tool = |tool: &String| {
            let own = granted.iter().filter(|approval| approval.tool_name == *tool);
            let digests: Vec<_> =
                own.clone().filter_map(|approval| approval.argument_digest.as_ref()).collect();
            let patterns: Vec<_> = own.filter_map(|approval| approval.pattern.as_ref()).collect();
            (tool.clone(), json!({ "call_args": digests, "patterns": patterns }))
        };
        let tools: std::collections::BTreeSet<_> =
            granted.iter().map(|approval| &approval.tool_name).collect();
        Json(tools.into_iter().map(of_tool).collect())
    }

    /// The same, with the ids that revoke them.
    async fn approvals(&self) -> Vec<Approval> {
        self.0.approvals.granted().iter().map(Into::into).collect()
    }
}
