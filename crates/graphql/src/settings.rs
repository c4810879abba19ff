use async_graphql::{Context, ID, Object, Result, SimpleObject};
use toolgate_domain::{GroupSet, Invalid, ScopePath, Settings};
use toolgate_service::View;

use crate::context::{Coded, edit, mutation_types, path, split, view};
use crate::enums::{GovernanceSetting, ToolApproval};

/// The settings in force at a scope.
#[derive(SimpleObject)]
pub struct GovernanceSettings {
    tool_approval: ToolApproval,
    tool_approval_locked: bool,
    auto_mode: bool,
    auto_mode_locked: bool,
    auto_mode_groups: Vec<&'static str>,
    auto_mode_unattended: bool,
    record_arguments: bool,
    subgroups_may_loosen: bool,
    set_by: SettingOrigins,
    configured: ConfiguredSettings,
}

/// The scope that set each value or holds each lock. Null means as shipped.
#[derive(SimpleObject)]
pub struct SettingOrigins {
    tool_approval: Option<ID>,
    tool_approval_locked: Option<ID>,
    auto_mode: Option<ID>,
    auto_mode_locked: Option<ID>,
    auto_mode_groups: Option<ID>,
    auto_mode_unattended: Option<ID>,
    record_arguments: Option<ID>,
    subgroups_may_loosen: Option<ID>,
}

/// A scope's own values. Null means inherited.
#[derive(SimpleObject)]
pub struct ConfiguredSettings {
    tool_approval: Option<ToolApproval>,
    tool_approval_locked: bool,
    auto_mode: Option<bool>,
    auto_mode_locked: bool,
    auto_mode_groups: Option<Vec<&'static str>>,
    auto_mode_unattended: Option<bool>,
    record_arguments: Option<bool>,
    subgroups_may_loosen: Option<bool>,
}

fn settings_at(view: &View, path: &ScopePath) -> Result<GovernanceSettings> {
    let own = view.scope(path).coded()?.layer.settings;
    let policy = view.policy(path).coded()?;
    let effective = policy.settings();
    let names = |groups: GroupSet| groups.iter().map(|group| group.as_str()).collect();
    let id = |scope: &Option<ScopePath>| scope.as_ref().map(Into::into);
    Ok(GovernanceSettings {
        tool_approval: effective.tool_approval.value.into(),
        tool_approval_locked: effective.tool_approval_locked_by.is_some(),
        auto_mode: effective.auto_mode.value,
        auto_mode_locked: effective.auto_mode_locked_by.is_some(),
        auto_mode_groups: names(effective.auto_mode_groups.value),
        auto_mode_unattended: effective.auto_mode_unattended.value,
        record_arguments: effective.record_arguments.value,
        subgroups_may_loosen: effective.subgroups_may_loosen.value,
        set_by: SettingOrigins {
            tool_approval: id(&effective.tool_approval.set_by),
            tool_approval_locked: id(&effective.tool_approval_locked_by),
            auto_mode: id(&effective.auto_mode.set_by),
            auto_mode_locked: id(&effective.auto_mode_locked_by),
            auto_mode_groups: id(&effective.auto_mode_groups.set_by),
            auto_mode_unattended: id(&effective.auto_mode_unattended.set_by),
            record_arguments: id(&effective.record_arguments.set_by),
            subgroups_may_loosen: id(&effective.subgroups_may_loosen.set_by),
        },
        configured: ConfiguredSettings {
            tool_approval: own.tool_approval.map(Into::into),
            tool_approval_locked: own.tool_approval_locked,
            auto_mode: own.auto_mode,
            auto_mode_locked: own.auto_mode_locked,
            auto_mode_groups: own.auto_mode_groups.map(names),
            auto_mode_unattended: own.auto_mode_unattended,
            record_arguments: own.record_arguments,
            subgroups_may_loosen: own.subgroups_may_loosen,
        },
    })
}

#[derive(Default)]
pub struct SettingsQueries;

#[Object]
impl SettingsQueries {
    async fn governance_settings(
        &self,
        context: &Context<'_>,
        full_path: ID,
    ) -> Result<Option<GovernanceSettings>> {
        settings_at(&view(context)?, &path(&full_path)?).map(Some)
    }
}

mutation_types! {
    UpdateGovernanceSettingsInput {
        full_path: ID,
        tool_approval: Option<ToolApproval>,
        tool_approval_locked: Option<bool>,
        auto_mode: Option<bool>,
        /// Locks `autoMode`, `autoModeGroups` and `autoModeUnattended` for the scopes below.
        auto_mode_locked: Option<bool>,
        /// Limits auto mode to these privilege groups.
        auto_mode_groups: Option<Vec<String>>,
        auto_mode_unattended: Option<bool>,
        record_arguments: Option<bool>,
        subgroups_may_loosen: Option<bool>,
        /// Settings to inherit again.
        unset: Option<Vec<GovernanceSetting>>,
    }
    UpdateGovernanceSettingsPayload { settings: Option<GovernanceSettings> }
}

impl UpdateGovernanceSettingsInput {
    fn apply(&self, own: &mut Settings) -> Result<(), Invalid> {
        for &key in self.unset.iter().flatten() {
            own.unset(key.into());
        }
        let groups = self.auto_mode_groups.as_ref();
        let groups = groups
            .map(|names| names.iter().map(|name| name.parse()).collect::<Result<Vec<_>, _>>());
        *own = Settings {
            tool_approval: self.tool_approval.map(Into::into).or(own.tool_approval),
            tool_approval_locked: self.tool_approval_locked.unwrap_or(own.tool_approval_locked),
            auto_mode: self.auto_mode.or(own.auto_mode),
            auto_mode_locked: self.auto_mode_locked.unwrap_or(own.auto_mode_locked),
            auto_mode_groups: groups.transpose()?.map(Into::into).or(own.auto_mode_groups),
            auto_mode_unattended: self.auto_mode_unattended.or(own.auto_mode_unattended),
            record_arguments: self.record_arguments.or(own.record_arguments),
            subgroups_may_loosen: self.subgroups_may_loosen.or(own.subgroups_may_loosen),
        };
        Ok(())
    }
}

#[derive(Default)]
pub struct SettingsMutations;

#[Object]
impl SettingsMutations {
    /// Changes a scope's own settings. An omitted one keeps its value.
    async fn update_governance_settings(
        &self,
        context: &Context<'_>,
        input: UpdateGovernanceSettingsInput,
    ) -> Result<Option<UpdateGovernanceSettingsPayload>> {
        let scope = path(&input.full_path)?;
        let edited = edit(context, |plan| {
            let mut settings = plan.own_settings(&scope)?;
            input.apply(&mut settings)?;
            plan.set_settings(&scope, settings)
        });
        let (done, errors) = split(edited.await?);
        let settings = done.map(|((), view)| settings_at(&view, &scope)).transpose()?;
        input.payload(errors, settings)
    }
}
