//! Cascading settings: the nearest scope's value applies unless an ancestor locked its own.

use serde::{Deserialize, Serialize};

use crate::error::choice;
use crate::{GroupSet, ScopePath};

choice! {
    /// Chooses the default where no rule speaks.
    pub enum ToolApproval { DefaultOn, DefaultOff, NeverOn }
}

choice! {
    pub enum SettingKey {
        ToolApproval,
        ToolApprovalLocked,
        AutoMode,
        AutoModeLocked,
        AutoModeGroups,
        AutoModeUnattended,
        RecordArguments,
        SubgroupsMayLoosen,
    }
}

/// What one scope sets. An absent value is inherited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub tool_approval: Option<ToolApproval>,
    pub tool_approval_locked: bool,
    pub auto_mode: Option<bool>,
    /// Locks `auto_mode`, `auto_mode_groups` and `auto_mode_unattended` together.
    pub auto_mode_locked: bool,
    pub auto_mode_groups: Option<GroupSet>,
    pub auto_mode_unattended: Option<bool>,
    pub record_arguments: Option<bool>,
    pub subgroups_may_loosen: Option<bool>,
}

impl Settings {
    pub fn unset(&mut self, key: SettingKey) {
        match key {
            SettingKey::ToolApproval => self.tool_approval = None,
            SettingKey::ToolApprovalLocked => self.tool_approval_locked = false,
            SettingKey::AutoMode => self.auto_mode = None,
            SettingKey::AutoModeLocked => self.auto_mode_locked = false,
            SettingKey::AutoModeGroups => self.auto_mode_groups = None,
            SettingKey::AutoModeUnattended => self.auto_mode_unattended = None,
            SettingKey::RecordArguments => self.record_arguments = None,
            SettingKey::SubgroupsMayLoosen => self.subgroups_may_loosen = None,
        }
    }
}

/// A value and the scope that set it; no scope means as shipped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sourced<T> {
    pub value: T,
    pub set_by: Option<ScopePath>,
}

impl<T> Sourced<T> {
    fn shipped(value: T) -> Self {
        Self { value, set_by: None }
    }

    fn set(&mut self, value: Option<T>, scope: &ScopePath) {
        if let Some(value) = value {
            *self = Self { value, set_by: Some(scope.clone()) };
        }
    }
}

/// The settings in force at one scope.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EffectiveSettings {
    pub tool_approval: Sourced<ToolApproval>,
    pub tool_approval_locked_by: Option<ScopePath>,
    pub auto_mode: Sourced<bool>,
    pub auto_mode_groups: Sourced<GroupSet>,
    pub auto_mode_unattended: Sourced<bool>,
    pub auto_mode_locked_by: Option<ScopePath>,
    pub record_arguments: Sourced<bool>,
    pub subgroups_may_loosen: Sourced<bool>,
}

impl Default for EffectiveSettings {
    fn default() -> Self {
        Self {
            tool_approval: Sourced::shipped(ToolApproval::DefaultOn),
            tool_approval_locked_by: None,
            auto_mode: Sourced::shipped(false),
            auto_mode_groups: Sourced::shipped(GroupSet::ALL),
            auto_mode_unattended: Sourced::shipped(false),
            auto_mode_locked_by: None,
            record_arguments: Sourced::shipped(false),
            subgroups_may_loosen: Sourced::shipped(false),
        }
    }
}

impl EffectiveSettings {
    /// The settings in force one step down the chain, at `scope`.
    pub fn descend(mut self, scope: &ScopePath, own: &Settings) -> Self {
        if self.tool_approval_locked_by.is_none() {
            self.tool_approval.set(own.tool_approval, scope);
            if own.tool_approval_locked || own.tool_approval == Some(ToolApproval::NeverOn) {
                self.tool_approval_locked_by = Some(scope.clone());
            }
        }
        if self.auto_mode_locked_by.is_none() {
            self.auto_mode.set(own.auto_mode, scope);
            self.auto_mode_groups.set(own.auto_mode_groups, scope);
            self.auto_mode_unattended.set(own.auto_mode_unattended, scope);
            if own.auto_mode_locked {
                self.auto_mode_locked_by = Some(scope.clone());
            }
        }
        self.record_arguments.set(own.record_arguments, scope);
        self.subgroups_may_loosen.set(own.subgroups_may_loosen, scope);
        self
    }

    pub fn asks_by_default(&self) -> bool {
        self.tool_approval.value == ToolApproval::DefaultOn
    }

    /// A setting in which `self` gives agents more than `before` does.
    pub(crate) fn loosened_value(&self, before: &Self) -> Option<SettingKey> {
        let groups = self.auto_mode_groups.value;
        first_key([
            (SettingKey::ToolApproval, before.asks_by_default() && !self.asks_by_default()),
            (SettingKey::AutoMode, turned_on(&before.auto_mode, &self.auto_mode)),
            (SettingKey::AutoModeGroups, !groups.is_subset(before.auto_mode_groups.value)),
            (
                SettingKey::AutoModeUnattended,
                turned_on(&before.auto_mode_unattended, &self.auto_mode_unattended),
            ),
            (
                SettingKey::SubgroupsMayLoosen,
                turned_on(&before.subgroups_may_loosen, &self.subgroups_may_loosen),
            ),
        ])
    }

    /// A lock whose change can loosen the scopes below: lifting one frees their looser values,
    /// and locking a loose value overrides their stricter ones.
    pub(crate) fn loosened_lock(&self, before: &Self) -> Option<SettingKey> {
        let loosens = |was: &Option<ScopePath>, is: &Option<ScopePath>, loose: bool| {
            was != is && (is.is_none() || loose)
        };
        let tool_approval = loosens(
            &before.tool_approval_locked_by,
            &self.tool_approval_locked_by,
            !self.asks_by_default(),
        );
        let auto_mode =
            loosens(&before.auto_mode_locked_by, &self.auto_mode_locked_by, self.auto_mode.value);
        first_key([
            (SettingKey::ToolApprovalLocked, tool_approval),
            (SettingKey::AutoModeLocked, auto_mode),
        ])
    }

    /// A value newly written in `own`, one step down, that a lock here would overrule, and the
    /// scope that holds the lock.
    pub(crate) fn overruled(
        &self,
        own: &Settings,
        was: &Settings,
    ) -> Option<(SettingKey, &ScopePath)> {
        fn differs<T: PartialEq>(own: Option<T>, was: Option<T>, locked: &Sourced<T>) -> bool {
            own != was && own.is_some_and(|value| value != locked.value)
        }
        let approval = first_key([(
            SettingKey::ToolApproval,
            differs(own.tool_approval, was.tool_approval, &self.tool_approval),
        )]);
        let auto_mode = first_key([
            (SettingKey::AutoMode, differs(own.auto_mode, was.auto_mode, &self.auto_mode)),
            (
                SettingKey::AutoModeGroups,
                differs(own.auto_mode_groups, was.auto_mode_groups, &self.auto_mode_groups),
            ),
            (
                SettingKey::AutoModeUnattended,
                differs(
                    own.auto_mode_unattended,
                    was.auto_mode_unattended,
                    &self.auto_mode_unattended,
                ),
            ),
        ]);
        let approval = approval.zip(self.tool_approval_locked_by.as_ref());
        approval.or(auto_mode.zip(self.auto_mode_locked_by.as_ref()))
    }
}

fn turned_on(before: &Sourced<bool>, after: &Sourced<bool>) -> bool {
    after.value && !before.value
}

fn first_key<const N: usize>(findings: [(SettingKey, bool); N]) -> Option<SettingKey> {
    findings.into_iter().find_map(|(key, found)| found.then_some(key))
}
