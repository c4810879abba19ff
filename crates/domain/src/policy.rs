use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{EffectiveSettings, Layer, Timestamp, Tool, catalogue};

/// The chain of rules that binds one scope: the instance first, a user's personal rules last.
#[derive(Debug, Clone)]
pub struct Policy {
    layers: Vec<Arc<Layer>>,
    settings: EffectiveSettings,
}

impl Policy {
    pub fn new(layers: Vec<Arc<Layer>>) -> Self {
        let mut settings = EffectiveSettings::default();
        for layer in &layers {
            if let Some(scope) = layer.holder.scope() {
                settings = settings.descend(scope, &layer.settings);
            }
        }
        Self { layers, settings }
    }

    pub fn layers(&self) -> &[Arc<Layer>] {
        &self.layers
    }

    pub fn settings(&self) -> &EffectiveSettings {
        &self.settings
    }

    /// The catalogue here: the built-in tools, then the registered MCP tools, each by name.
    pub fn tools(&self) -> impl Iterator<Item = Tool<'_>> {
        let registered = self.layers.iter().rev().flat_map(|layer| &layer.mcp_tools);
        let registered: BTreeMap<_, _> = registered.collect();
        let registered = registered.into_iter().map(|(name, it)| Tool::mcp(name, it.action_type));
        catalogue::built_in().iter().copied().chain(registered)
    }

    pub fn tool(&self, name: &str) -> Option<Tool<'_>> {
        catalogue::find(name).copied().or_else(|| {
            let found = self.layers.iter().find_map(|layer| layer.mcp_tools.get_key_value(name));
            found.map(|(name, it)| Tool::mcp(name, it.action_type))
        })
    }

    /// When the next enforced rule ends, which changes verdicts with no edit.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let layers = self.layers.iter().filter(|layer| !layer.rules.is_empty());
        layers.filter_map(|layer| layer.rules.index().next_expiry(now)).min()
    }
}
