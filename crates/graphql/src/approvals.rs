use async_graphql::{Context, Enum, ID, Json, Object, Result, SimpleObject};
use serde_json::Value;
use toolgate_domain::{Answer, Approved, Refusal, Timestamp};
use toolgate_service::PendingCall;

use crate::context::{Coded, api, mutation_types, refusable, split, uuid, view};
use crate::paging::{self, Paged, Window};
use crate::workflow::{DuoWorkflow, call};

/// A call that waits for the caller's answer.
#[derive(SimpleObject)]
pub struct ApprovalRequest {
    id: ID,
    session_id: ID,
    scope: ID,
    agent: Option<String>,
    tool: String,
    arguments: Json<Value>,
    cwd: Option<String>,
    /// Why it needs approval, under current policy.
    reason: String,
    created_at: Timestamp,
    expires_at: Timestamp,
}

impl From<PendingCall> for ApprovalRequest {
    fn from(PendingCall { request, call, agent, decision }: PendingCall) -> Self {
        Self {
            id: request.id.into(),
            session_id: request.session.into(),
            scope: request.scope.into(),
            agent,
            tool: call.tool,
            arguments: Json(call.arguments),
            cwd: call.cwd,
            reason: decision.reason,
            created_at: request.created_at,
            expires_at: request.expires_at,
        }
    }
}

#[derive(Default)]
pub struct ApprovalQueries;

#[Object]
impl ApprovalQueries {
    /// One of the caller's sessions. The agent token that uses it may ask too.
    #[graphql(complexity = "child_complexity + 200")]
    async fn duo_workflow_workflows(
        &self,
        context: &Context<'_>,
        workflow_id: ID,
    ) -> Result<Option<Paged<DuoWorkflow>>> {
        let api = api(context)?;
        let session =
            api.service.session(&api.caller, uuid(&workflow_id, "session")?).await.coded()?;
        let found = [(session.id.to_string(), session)];
        paging::window(
            &found,
            Window::default(),
            |(id, _)| id,
            |(_, session)| DuoWorkflow(session.clone()),
        )
        .map(Some)
    }

    /// The caller's newest pending requests, or the one with `id`.
    #[graphql(complexity = "paging::cost(child_complexity) * 10")]
    async fn approval_requests(
        &self,
        context: &Context<'_>,
        id: Option<ID>,
    ) -> Result<Option<Vec<ApprovalRequest>>> {
        let id = id.map(|id| uuid(&id, "approval request")).transpose()?;
        let pending = api(context)?.service.pending_calls(&view(context)?, id).await.coded()?;
        Ok(Some(pending.into_iter().map(Into::into).collect()))
    }
}

#[derive(Enum, Clone, Copy, PartialEq, Eq)]
pub enum ApprovalAnswer {
    Once,
    /// That exact call, or `pattern`, for the rest of the session.
    Session,
    Refuse,
}

mutation_types! {
    UpdateDuoWorkflowToolCallApprovalsInput {
        /// The session's id.
        workflow_id: ID,
        tool_name: String,
        /// JSON, or a string that holds it. Give this or `pattern`.
        tool_call_args: Option<Json<Value>>,
        pattern: Option<String>,
        /// With `toolCallArgs`: approve only the next such call.
        once: Option<bool>,
    }
    UpdateDuoWorkflowToolCallApprovalsPayload { workflow: Option<DuoWorkflow> }
}

mutation_types! {
    RevokeApprovalInput { workflow_id: ID, id: ID }
    RevokeApprovalPayload { workflow: Option<DuoWorkflow> }
}

mutation_types! {
    AnswerApprovalRequestInput {
        id: ID,
        answer: ApprovalAnswer,
        /// With `SESSION`: a pattern that covers the call.
        pattern: Option<String>,
    }
    AnswerApprovalRequestPayload { workflow: Option<DuoWorkflow> }
}

#[derive(Default)]
pub struct ApprovalMutations;

#[Object]
impl ApprovalMutations {
    /// Approves an exact call or a pattern in one of the caller's sessions.
    async fn update_duo_workflow_tool_call_approvals(
        &self,
        context: &Context<'_>,
        input: UpdateDuoWorkflowToolCallApprovalsInput,
    ) -> Result<Option<UpdateDuoWorkflowToolCallApprovalsPayload>> {
        let (api, tool) = (api(context)?, input.tool_name.trim());
        let approved = match (&input.tool_call_args, &input.pattern, input.once.unwrap_or_default())
        {
            (Some(arguments), None, true) => {
                call(tool, arguments).map(|call| Approved::Once(call.digest()))
            }
            (Some(arguments), None, false) => {
                call(tool, arguments).map(|call| Approved::Exact(call.digest()))
            }
            (None, Some(pattern), false) => Approved::pattern(tool, pattern),
            _ => Err(Refusal::Value(
                "give exactly one of toolCallArgs and pattern; once goes with toolCallArgs".into(),
            )),
        };
        let changed =
            api.service.approve(&api.caller, uuid(&input.workflow_id, "session")?, tool, &approved);
        let (session, errors) = split(refusable(changed.await)?);
        input.payload(errors, session.map(DuoWorkflow))
    }

    async fn revoke_approval(
        &self,
        context: &Context<'_>,
        input: RevokeApprovalInput,
    ) -> Result<Option<RevokeApprovalPayload>> {
        let (api, id) = (api(context)?, uuid(&input.id, "approval")?);
        let changed =
            api.service.revoke_approval(&api.caller, uuid(&input.workflow_id, "session")?, id);
        let (session, errors) = split(refusable(changed.await)?);
        input.payload(errors, session.map(DuoWorkflow))
    }

    async fn answer_approval_request(
        &self,
        context: &Context<'_>,
        input: AnswerApprovalRequestInput,
    ) -> Result<Option<AnswerApprovalRequestPayload>> {
        let answer = match (input.answer, &input.pattern) {
            (ApprovalAnswer::Once, None) => Answer::Once,
            (ApprovalAnswer::Session, None) => Answer::Session,
            (ApprovalAnswer::Session, Some(pattern)) => Answer::Pattern(pattern.clone()),
            (ApprovalAnswer::Refuse, None) => Answer::Refuse,
            _ => return input.payload(vec!["a pattern goes with the answer SESSION".into()], None),
        };
        let api = api(context)?;
        let changed =
            api.service.answer_request(&api.caller, uuid(&input.id, "approval request")?, &answer);
        let (session, errors) = split(refusable(changed.await)?);
        input.payload(errors, session.map(DuoWorkflow))
    }
}
