//! Discovery and review of MCP tools.

use serde_json::Value;
use toolgate_domain::{
    ActionType, Definition, Digest, Refusal, ScopePath, Sighting, ToolName, ToolReview, limits,
    parse_server,
};
use uuid::Uuid;

use crate::administer::READ_DEADLINE;
use crate::error::within;
use crate::{Caller, Error, Service, View};

impl Service {
    /// Notes entries of a server's `tools/list`. One that no rule could name, or that is too large, is passed over.
    pub async fn report_tools(
        &self,
        caller: &Caller,
        session: Uuid,
        server: &str,
        tools: &[Value],
    ) -> Result<(), Error> {
        self.refresh(caller).await?;
        let (session, revision) =
            (self.session(caller, session).await?, self.worlds.last_known()?.revision);
        parse_server(server)?;
        if tools.len() > limits::TOOLS_PER_REPORT {
            return Err(Refusal::Value(format!(
                "report at most {} tools at once",
                limits::TOOLS_PER_REPORT
            ))
            .into());
        }
        let sighting = |entry: &Value| {
            let tool: ToolName =
                format!("mcp__{}__{}", server.trim(), entry.get("name")?.as_str()?).parse().ok()?;
            let definition = Some(Definition::of(entry))
                .filter(|it| it.text.len() <= limits::TOOL_DEFINITION_BYTES)?;
            Some(Sighting {
                username: session.username.clone(),
                scope: session.scope.clone(),
                tool,
                definition,
                revision,
                at: self.clock.now(),
            })
        };
        let sightings: Vec<_> = tools.iter().filter_map(sighting).collect();
        Ok(within(READ_DEADLINE, self.store.add_sightings(&sightings)).await?)
    }

    /// What has been seen at or below a group: changed tools first, then new ones.
    pub async fn tool_reviews(
        &self,
        view: &View,
        path: &ScopePath,
    ) -> Result<Vec<ToolReview>, Error> {
        let (policy, reach) = (view.policy(path)?, view.world.audit_reach(&view.actor, path)?);
        let seen = within(READ_DEADLINE, self.store.seen_tools(&reach, None)).await?;
        // A definition that the pinned one has since replaced needs no review.
        let mut reviews: Vec<ToolReview> = Vec::new();
        let mut settled = std::collections::HashSet::new();
        for review in seen.into_iter().map(|seen| policy.review(seen)) {
            if !settled.contains(&review.seen.tool) {
                settled.extend(
                    (review.status == toolgate_domain::ReviewStatus::Pinned)
                        .then(|| review.seen.tool.clone()),
                );
                reviews.push(review);
            }
        }
        reviews.sort_by(|a, b| (a.status, &a.seen.tool).cmp(&(b.status, &b.seen.tool)));
        Ok(reviews)
    }

    /// With `digest`, also pins that reported definition.
    pub async fn register_mcp_tool(
        &self,
        caller: &Caller,
        path: &ScopePath,
        tool: &str,
        action_type: Option<ActionType>,
        digest: Option<&str>,
    ) -> Result<(), Error> {
        let mut pinned = None;
        if let Some(digest) = digest {
            let view = self.view(caller)?;
            view.world.writable(&view.actor, path)?;
            let (digest, reach): (Digest, _) =
                (digest.trim().parse()?, view.world.audit_reach(&view.actor, path)?);
            let seen =
                within(READ_DEADLINE, self.store.seen_tools(&reach, Some(tool.parse()?))).await?;
            let found = seen.into_iter().find(|seen| seen.definition.digest == digest);
            pinned = Some(
                found
                    .ok_or_else(|| {
                        Refusal::Value(
                            "no proxy has reported that definition of the tool here".into(),
                        )
                    })?
                    .definition,
            );
        }
        self.edit(caller, |plan| plan.register_mcp_tool(path, tool, action_type, pinned.as_ref()))
            .await
            .map(drop)
    }
}
