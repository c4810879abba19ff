//! What the hook says, in each agent's words.

use serde_json::{Value, json};

use crate::Agent;
use crate::event::{Event, Moment};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// The agent's own mode, allow-list and prompts decide.
    NoOpinion,
    /// Run it with no prompt.
    Allow(String),
    Ask(String),
    Deny(String),
}

impl Answer {
    /// What to print, if anything.
    pub fn in_words_of(self, event: &Event) -> Option<Value> {
        let (decision, reason) = match self {
            Self::NoOpinion => return None,
            Self::Allow(reason) => ("allow", reason),
            Self::Ask(reason) if event.can_ask => ("ask", reason),
            Self::Ask(reason) | Self::Deny(reason) => ("deny", reason),
        };
        let reason = format!("Toolgate: {reason}");
        Some(match (event.agent, event.moment, decision) {
            (_, Moment::BeforePrompt, "allow") => {
                json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } } })
            }
            // Codex takes an allow here for a failed hook.
            (Agent::Codex, _, "allow") | (_, Moment::BeforePrompt, _) => return None,
            (Agent::Claude | Agent::Codex, ..) => json!({
                "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason }
            }),
            (Agent::Gemini, _, "ask") => {
                json!({ "decision": decision, "reason": reason, "systemMessage": reason })
            }
            (Agent::Gemini, ..) => json!({ "decision": decision, "reason": reason }),
            (Agent::Copilot, ..) => {
                json!({ "permissionDecision": decision, "permissionDecisionReason": reason })
            }
        })
    }
}
