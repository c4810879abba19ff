use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Credential, Digest, Holder, Registration, Revision, Role, Rule, RuleId, ScopeKind, ScopePath,
    Settings, Timestamp, ToolName, User, Username,
};

/// One step from one [`World`](crate::World) to the next. A store writes it; a replica replays it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    CreateScope {
        path: ScopePath,
        kind: ScopeKind,
        created_in: Revision,
    },
    /// Takes with it everything below, with all rules, members and MCP tools.
    DeleteScope {
        path: ScopePath,
    },
    SetSettings {
        path: ScopePath,
        settings: Settings,
    },
    /// Notes what a policy file made of the scope, so that later edits can be told from it.
    MarkApplied {
        path: ScopePath,
        digest: Digest,
    },
    /// Takes the recorded calls out of a subtree's receipts, and leaves the world as it is.
    EraseArguments {
        path: ScopePath,
        since: Revision,
        until: Timestamp,
        username: Option<Username>,
    },
    PutRule {
        holder: Holder,
        rule: Arc<Rule>,
    },
    DeleteRule {
        holder: Holder,
        id: RuleId,
    },
    /// Registers the tool, or with no registration removes it.
    SetMcpTool {
        path: ScopePath,
        name: ToolName,
        registration: Option<Registration>,
    },
    PutUser {
        user: User,
    },
    /// Gives the role, or with none removes the member.
    SetMember {
        path: ScopePath,
        username: Username,
        role: Option<Role>,
    },
    PutCredential {
        credential: Arc<Credential>,
    },
    /// Forgets one that ended long ago.
    DeleteCredential {
        credential: Arc<Credential>,
    },
}
