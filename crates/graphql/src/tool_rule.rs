//! One tool's standing at one scope.

use async_graphql::{ID, SimpleObject};
use toolgate_domain::{Accesses, Surface, SurfaceOverview, ToolOverview};

use crate::enums::{
    AiBackgroundToolPermission, AiToolActionType, AiToolPermission, AiToolSource, VerdictBasis,
};

/// A tool and the access that it has at a scope.
#[derive(SimpleObject)]
pub struct AiToolRule {
    /// The tool's name.
    id: ID,
    /// The tool's display name.
    name: String,
    action_type: AiToolActionType,
    category: String,
    source: AiToolSource,
    privilege_group: &'static str,
    web_access: AiToolPermission,
    local_access: AiToolPermission,
    background_access: AiBackgroundToolPermission,
    /// This scope's own rule on the tool.
    configured_access: AiToolRuleAccess,
    /// What the tool would get if no rule spoke.
    default_access: AiToolRuleAccess,
    web_origin: AccessOrigin,
    local_origin: AccessOrigin,
    background_origin: AccessOrigin,
}

#[derive(SimpleObject)]
pub struct AiToolRuleAccess {
    web_access: Option<AiToolPermission>,
    local_access: Option<AiToolPermission>,
    background_access: Option<AiBackgroundToolPermission>,
}

/// Where an access comes from.
#[derive(SimpleObject)]
pub struct AccessOrigin {
    basis: VerdictBasis,
    /// The scope whose rule or setting decided. Null for a shipped default.
    scope: Option<ID>,
    /// What the deciding rule is on, such as `group use_git`.
    target: Option<String>,
    /// An ancestor says ask or deny, which cannot be loosened here.
    locked: bool,
    locked_by: Option<ID>,
    /// Auto mode runs the tool without asking when a client engages it.
    auto_mode_may_run: bool,
}

impl From<ToolOverview<'_>> for AiToolRule {
    fn from(overview: ToolOverview) -> Self {
        let [web, local, background] =
            [Surface::Web, Surface::Local, Surface::Background].map(|surface| overview.on(surface));
        let tool = overview.tool;
        Self {
            id: tool.name.into(),
            name: tool.display_name.into(),
            action_type: tool.action_type.into(),
            category: tool.category.into(),
            source: tool.source.into(),
            privilege_group: tool.group.as_str(),
            web_access: web.access.into(),
            local_access: local.access.into(),
            background_access: background.access.into(),
            configured_access: overview.configured().into(),
            default_access: Accesses::from_fn(|surface| Some(overview.default_on(surface))).into(),
            web_origin: web.into(),
            local_origin: local.into(),
            background_origin: background.into(),
        }
    }
}

impl From<Accesses> for AiToolRuleAccess {
    fn from(access: Accesses) -> Self {
        Self {
            web_access: access.web.map(Into::into),
            local_access: access.local.map(Into::into),
            background_access: access.background.map(Into::into),
        }
    }
}

impl From<SurfaceOverview<'_>> for AccessOrigin {
    fn from(SurfaceOverview { ruling, locked_by, promotable, .. }: SurfaceOverview) -> Self {
        Self {
            basis: ruling.basis().into(),
            scope: ruling.scope.map(Into::into),
            target: ruling.rule.map(|found| found.rule.target.to_string()),
            locked: locked_by.is_some(),
            locked_by: locked_by.and_then(|rule| rule.holder.scope()).map(Into::into),
            auto_mode_may_run: promotable,
        }
    }
}
