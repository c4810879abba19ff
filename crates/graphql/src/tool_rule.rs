//! One tool's standing at one scope.

use std::sync::Arc;

use async_graphql::{ComplexObject, ID, Result, SimpleObject};
use toolgate_domain::{
    Accesses, Policy, Surface, SurfaceOverview, Timestamp, ToolName, ToolOverview,
};

use crate::enums::{
    AiBackgroundToolPermission, AiToolActionType, AiToolPermission, AiToolSource, VerdictBasis,
};

/// A tool and the access that it has at a scope.
#[derive(SimpleObject)]
#[graphql(complex)]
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
    #[graphql(skip)]
    policy: Arc<Policy>,
    #[graphql(skip)]
    now: Timestamp,
}

// Most queries do not ask for these, so they are worked out only on demand.
#[ComplexObject]
impl AiToolRule {
    /// This scope's own rule on the tool.
    async fn configured_access(&self) -> Result<AiToolRuleAccess> {
        self.read(|overview| overview.configured().into())
    }

    /// What the tool would get if no rule spoke.
    async fn default_access(&self) -> Result<AiToolRuleAccess> {
        self.read(|overview| Accesses::from_fn(|surface| Some(overview.default_on(surface))).into())
    }

    async fn web_origin(&self) -> Result<AccessOrigin> {
        self.read(|overview| overview.on(Surface::Web).into())
    }

    async fn local_origin(&self) -> Result<AccessOrigin> {
        self.read(|overview| overview.on(Surface::Local).into())
    }

    async fn background_origin(&self) -> Result<AccessOrigin> {
        self.read(|overview| overview.on(Surface::Background).into())
    }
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

impl AiToolRule {
    fn read<T>(&self, read: impl FnOnce(ToolOverview) -> T) -> Result<T> {
        Ok(read(self.policy.overview_of(&self.id.parse::<ToolName>()?, self.now)))
    }

    pub fn new(policy: &Arc<Policy>, overview: ToolOverview, now: Timestamp) -> Self {
        let [web, local, background] = overview.accesses();
        let tool = overview.tool;
        Self {
            id: tool.name.into(),
            name: tool.display_name.into(),
            action_type: tool.action_type.into(),
            category: tool.category.into(),
            source: tool.source.into(),
            privilege_group: tool.group.as_str(),
            web_access: web.into(),
            local_access: local.into(),
            background_access: background.into(),
            policy: policy.clone(),
            now,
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
