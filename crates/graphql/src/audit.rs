use async_graphql::{Context, ID, Json, Object, Result, SimpleObject};
use serde_json::Value;
use toolgate_domain::{self as domain, Timestamp};
use toolgate_service::{AuditQuery, Numbered};

use crate::context::{Coded, api, path, view};
use crate::paging::{self, Paged};

/// One change: who made it, and the thing before and after.
#[derive(SimpleObject)]
pub struct AuditEvent {
    id: ID,
    created_at: Timestamp,
    /// The policy revision that the change made.
    revision: i64,
    /// A username, or `(operator)` for the server's host.
    actor: String,
    /// Such as `rule.updated`.
    action: String,
    scope: ID,
    subject: String,
    before: Option<Json<Value>>,
    after: Option<Json<Value>>,
}

impl From<Numbered<domain::AuditEvent>> for AuditEvent {
    fn from(Numbered { number, item }: Numbered<domain::AuditEvent>) -> Self {
        let json = |text: String| Json(serde_json::from_str(&text).unwrap_or(Value::String(text)));
        Self {
            id: number.into(),
            created_at: item.at,
            revision: item.revision,
            actor: item.actor,
            action: item.action,
            scope: item.scope.into(),
            subject: item.subject,
            before: item.before.map(json),
            after: item.after.map(json),
        }
    }
}

#[derive(Default)]
pub struct AuditQueries;

#[Object]
impl AuditQueries {
    /// Changes at or below a scope, newest first. Users and tokens are logged at `/`.
    #[graphql(complexity = "paging::cost(child_complexity)")]
    #[allow(clippy::too_many_arguments)]
    async fn audit_events(
        &self,
        context: &Context<'_>,
        full_path: ID,
        actor: Option<String>,
        action: Option<String>,
        from: Option<Timestamp>,
        until: Option<Timestamp>,
        first: Option<i32>,
        after: Option<String>,
    ) -> Result<Option<Paged<AuditEvent>>> {
        let page = paging::record_page(first, after, from, until)?;
        let folded = |text: String| text.trim().to_lowercase();
        let query = AuditQuery {
            page,
            actor: actor.map(folded),
            action: action.map(folded),
            policy_of: None,
        };
        let events =
            api(context)?.service.audit_events(&view(context)?, &path(&full_path)?, &query).await;
        Ok(Some(paging::from_record(events.coded()?, page)))
    }
}
