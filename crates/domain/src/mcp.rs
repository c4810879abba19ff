//! MCP tools: what proxies have seen, and what an Owner has reviewed and pinned.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::canonical_json;
use crate::error::choice;
use crate::{
    Access, ActionType, Context, Digest, Policy, Revision, Ruling, ScopePath, Timestamp, ToolName,
    Username,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    pub action_type: ActionType,
    /// The digest of the definition that was reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Digest>,
    /// That definition, to show what changes. Bundles leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Arc<str>>,
}

impl From<ActionType> for Registration {
    fn from(action_type: ActionType) -> Self {
        Self { action_type, pin: None, definition: None }
    }
}

/// The parts of a tool that a model or a person reads, as canonical JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub text: String,
    pub digest: Digest,
}

impl Definition {
    /// A definition's text laid out over lines, for comparing. Empty if it is not JSON.
    pub fn pretty(text: &str) -> String {
        serde_json::from_str::<Value>(text).map_or(String::new(), |json| format!("{json:#}\n"))
    }
    /// From an entry of `tools/list`.
    pub fn of(tool: &Value) -> Self {
        let fields = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];
        let given = fields.into_iter().filter_map(|field| {
            Some((field, tool.get(field).filter(|value| !value.is_null())?.clone()))
        });
        let text = canonical_json(&given.collect());
        Self { digest: Digest::of(&text), text }
    }
}

/// One user's report of one definition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    pub username: Username,
    pub scope: ScopePath,
    pub tool: ToolName,
    pub definition: Definition,
    pub revision: Revision,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SeenTool {
    pub tool: ToolName,
    pub definition: Definition,
    pub reporters: i64,
    pub last_seen: Timestamp,
}

choice! {
    pub enum ReviewStatus { Changed, New, Pinned }
}

#[derive(Debug, Clone)]
pub struct ToolReview {
    pub seen: SeenTool,
    pub status: ReviewStatus,
    /// The group whose pin it breaks, and the definition pinned there.
    pub pinned: Option<(ScopePath, Arc<str>)>,
}

impl Policy {
    fn pins<'p>(
        &'p self,
        tool: &'p str,
    ) -> impl Iterator<Item = (&'p ScopePath, &'p Registration)> {
        let registrations = self
            .layers()
            .iter()
            .filter_map(move |layer| layer.holder.scope().zip(layer.mcp_tools.get(tool)));
        registrations.filter(|(_, registration)| registration.pin.is_some())
    }

    pub fn is_pinned(&self, tool: &str) -> bool {
        self.pins(tool).next().is_some()
    }

    /// The highest group that has pinned the tool to anything but `digest`. It is then withheld.
    pub fn broken_pin<'p>(
        &'p self,
        tool: &'p str,
        digest: Option<Digest>,
    ) -> Option<(&'p ScopePath, &'p Registration)> {
        self.pins(tool).find(|(_, registration)| registration.pin != digest)
    }

    pub fn review(&self, seen: SeenTool) -> ToolReview {
        let broken = self.broken_pin(seen.tool.as_str(), Some(seen.definition.digest));
        let pinned =
            broken.map(|(scope, it)| (scope.clone(), it.definition.clone().unwrap_or_default()));
        let status = match pinned {
            Some(_) => ReviewStatus::Changed,
            None if self.is_pinned(seen.tool.as_str()) => ReviewStatus::Pinned,
            None => ReviewStatus::New,
        };
        ToolReview { seen, status, pinned }
    }

    /// The deny on a whole MCP server, or on all of them, if there is one.
    pub fn server_deny(&self, server: &str, context: &Context) -> Option<Ruling<'_>> {
        // No rule can name this tool, so only those on its server and its group speak.
        let ruling = self.resolve(&format!("mcp__{server}__*"), context);
        ruling.rule.is_some_and(|rule| rule.access == Access::Deny).then_some(ruling)
    }
}
