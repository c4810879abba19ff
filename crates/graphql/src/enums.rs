//! The domain's enums under their GraphQL names.

use async_graphql::Enum;
use toolgate_domain::{Access, Accesses, Surface};

macro_rules! mirror {
    ($($(#[$meta:meta])* $name:ident = $remote:tt { $($variant:ident),* })*) => {$(
        $(#[$meta])*
        #[derive(Enum, Clone, Copy, PartialEq, Eq)]
        #[graphql(remote = $remote)]
        pub enum $name { $($variant),* }
    )*};
}

mirror! {
    /// What a rule says, loosest first.
    AiToolPermission = "toolgate_domain::Access" { Allow, AskUnlessAuto, Ask, Deny }
    AiToolActionType = "toolgate_domain::ActionType" { Read, Write, Destroy }
    AiToolSource = "toolgate_domain::ToolSource" { Gitlab, Mcp }
    /// Where an agent runs.
    AgentSurface = "toolgate_domain::Surface" { Web, Local, Background }
    Verdict = "toolgate_domain::Verdict" { Allow, Ask, Deny }
    AgentMode = "toolgate_domain::Mode" { Plan, Build, Auto }
    /// The kind of thing that decided a verdict.
    VerdictBasis = "toolgate_domain::Basis" { Rule, Default, AutoMode, Approval, Uncertain, NotOffered, Degraded }
    McpToolStatus = "toolgate_domain::ReviewStatus" { Changed, New, Pinned }
    MemberRole = "toolgate_domain::Role" { Owner, Auditor, Member }
    ScopeKind = "toolgate_domain::ScopeKind" { Instance, Group, Project }
    /// Chooses the default where no rule speaks.
    ToolApproval = "toolgate_domain::ToolApproval" { DefaultOn, DefaultOff, NeverOn }
    GovernanceSetting = "toolgate_domain::SettingKey" {
        ToolApproval, ToolApprovalLocked, AutoMode, AutoModeLocked, AutoModeGroups,
        AutoModeUnattended, RecordArguments, SubgroupsMayLoosen
    }
}

/// Access where nobody can answer, so that an ask is a deny.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
pub enum AiBackgroundToolPermission {
    Allow,
    Deny,
}

impl From<Access> for AiBackgroundToolPermission {
    fn from(access: Access) -> Self {
        if access == Access::Allow { Self::Allow } else { Self::Deny }
    }
}

/// GitLab's three arguments as one value.
pub fn accesses(
    web: Option<AiToolPermission>,
    local: Option<AiToolPermission>,
    background: Option<AiBackgroundToolPermission>,
) -> Accesses {
    let background = background.map(|permission| match permission {
        AiBackgroundToolPermission::Allow => Access::Allow,
        AiBackgroundToolPermission::Deny => Access::Deny,
    });
    Accesses { web: web.map(Into::into), local: local.map(Into::into), background }
}

#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "GitLab's names")]
pub enum AiToolAccessType {
    WebAccess,
    LocalAccess,
    BackgroundAccess,
}

impl From<AiToolAccessType> for Surface {
    fn from(access_type: AiToolAccessType) -> Self {
        match access_type {
            AiToolAccessType::WebAccess => Self::Web,
            AiToolAccessType::LocalAccess => Self::Local,
            AiToolAccessType::BackgroundAccess => Self::Background,
        }
    }
}

#[derive(Enum, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// Administers and approves, within its user's roles.
    Personal,
    /// Only opens and uses its user's sessions.
    Agent,
}
