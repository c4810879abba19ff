use async_graphql::{Context, ID, Json, Object, Result, SimpleObject};
use serde_json::Value;
use toolgate_domain::{self as domain, Timestamp};
use toolgate_service::{Numbered, ReceiptQuery};

use crate::context::{Coded, api, path, uuid, view};
use crate::enums::{AgentMode, AgentSurface, AiToolPermission, Verdict, VerdictBasis};
use crate::paging::{self, Paged};

/// The record of one decision.
#[derive(SimpleObject)]
pub struct Receipt {
    id: ID,
    created_at: Timestamp,
    /// The policy revision that the call was judged under.
    revision: i64,
    session_id: ID,
    username: String,
    scope: ID,
    surface: AgentSurface,
    mode: AgentMode,
    tool: String,
    verdict: Verdict,
    /// `AUTO_MODE` marks what auto mode allowed.
    basis: VerdictBasis,
    rule: Option<DecidingRule>,
    /// The SHA-256 of the arguments as canonical JSON.
    argument_digest: String,
    /// The names of the programs in a command.
    programs: Vec<String>,
    /// What audit-only rules would have done.
    observed: Vec<Observation>,
    /// Only where `recordArguments` is on, and without file contents.
    arguments: Option<Json<Value>>,
    /// The client decided offline and told the server afterwards, so the receipt is its word.
    reported_by_client: bool,
    agent: Option<String>,
    /// The agent's own name for the tool.
    agent_tool: Option<String>,
    agent_mode: Option<String>,
    /// The hook gave no opinion, so the agent's own mode, allow-list and prompts decided.
    left_to_agent: bool,
}

#[derive(SimpleObject)]
pub struct DecidingRule {
    id: ID,
    /// Null for a personal rule.
    scope: Option<ID>,
    target: String,
    access: AiToolPermission,
}

#[derive(SimpleObject)]
pub struct Observation {
    rule: DecidingRule,
    /// The call's verdict, had the audit-only rules been enforced.
    verdict: Verdict,
}

impl From<domain::DecidingRule> for DecidingRule {
    fn from(domain::DecidingRule { id, scope, target, access, .. }: domain::DecidingRule) -> Self {
        Self { id: id.into(), scope: scope.map(Into::into), target, access: access.into() }
    }
}

impl From<Numbered<domain::Receipt>> for Receipt {
    fn from(Numbered { item, .. }: Numbered<domain::Receipt>) -> Self {
        let details = item.details;
        let (reported_by_client, report) =
            (details.report.is_some(), details.report.unwrap_or_default());
        let observation = |seen: domain::Observation| Observation {
            rule: seen.rule.into(),
            verdict: seen.verdict.into(),
        };
        let call = item.call.and_then(|text| serde_json::from_str::<domain::Call>(&text).ok());
        Self {
            id: item.id.into(),
            created_at: item.at,
            revision: item.revision,
            session_id: item.session.into(),
            username: item.username.to_string(),
            scope: item.scope.into(),
            surface: details.surface.into(),
            mode: details.mode.into(),
            tool: item.tool,
            verdict: item.verdict.into(),
            basis: item.basis.into(),
            rule: details.rule.map(Into::into),
            argument_digest: details.digest.to_string(),
            programs: details.programs,
            observed: details.observed.into_iter().map(observation).collect(),
            arguments: call.map(|call| Json(call.arguments)),
            reported_by_client,
            agent: reported_by_client.then_some(report.agent),
            agent_tool: report.agent_tool,
            agent_mode: report.agent_mode,
            left_to_agent: report.left_to_agent,
        }
    }
}

#[derive(Default)]
pub struct ReceiptQueries;

#[Object]
impl ReceiptQueries {
    /// Decisions at or below a scope, newest first. With `mine`, the caller's own, which takes no role.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    #[allow(clippy::too_many_arguments)]
    async fn receipts(
        &self,
        context: &Context<'_>,
        full_path: ID,
        mine: Option<bool>,
        id: Option<ID>,
        session_id: Option<ID>,
        username: Option<String>,
        tool: Option<String>,
        verdict: Option<Verdict>,
        basis: Option<VerdictBasis>,
        from: Option<Timestamp>,
        until: Option<Timestamp>,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<Receipt>>> {
        let page = paging::record_page(first, after, from, until)?;
        let query = ReceiptQuery {
            page,
            id: id.map(|id| uuid(&id, "receipt")).transpose()?,
            session: session_id.map(|id| uuid(&id, "session")).transpose()?,
            username: username.map(|name| name.parse::<domain::Username>()).transpose().coded()?,
            tool: tool.map(|name| name.trim().into()),
            verdict: verdict.map(Into::into),
            basis: basis.map(Into::into),
        };
        let (view, scope) = (view(context)?, path(&full_path)?);
        let receipts =
            api(context)?.service.receipts(&view, &scope, mine.unwrap_or_default(), query).await;
        Ok(Some(paging::from_record(receipts.coded()?, page)))
    }
}
