use super::Plan;
use crate::{Change, EffectiveSettings, Holder, Refusal, ScopePath, SettingKey, Settings};

impl Plan {
    /// A scope's own settings, for someone who may change them.
    pub fn own_settings(&self, path: &ScopePath) -> Result<Settings, Refusal> {
        Ok(self.world.writable(&self.actor, path)?.layer.settings)
    }

    pub fn set_settings(&mut self, path: &ScopePath, settings: Settings) -> Result<(), Refusal> {
        let was = self.own_settings(path)?;

        let inherited = path.parent().map_or_else(EffectiveSettings::default, |parent| {
            self.world.policy(&parent, None).settings().clone()
        });
        if let Some((key, locker)) = inherited.overruled(&settings, &was) {
            let locker = Holder::Scope(locker.clone());
            return Err(Refusal::Value(format!("{key} is locked by {locker}; change it there")));
        }

        let recorded_above = inherited.record_arguments.value;
        let ends_oversight = recorded_above
            && was.record_arguments != Some(false)
            && settings.record_arguments == Some(false);
        // Under an ancestor's lock a value has no effect yet, but it will once the lock is lifted.
        let unlocked = EffectiveSettings {
            tool_approval_locked_by: None,
            auto_mode_locked_by: None,
            ..inherited
        };
        let (before, after) =
            (unlocked.clone().descend(path, &was), unlocked.descend(path, &settings));
        let loosened = after.loosened_value(&before).or(after.loosened_lock(&before));
        if let Some(key) = loosened.or(ends_oversight.then_some(SettingKey::RecordArguments)) {
            self.require_loosening(path, || format!("this change to {key}"))?;
        }
        self.push(Change::SetSettings { path: path.clone(), settings })
    }
}
