//! Policy from files alone, with no server.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolgate_domain::{Access, ActionType, Holder, Layer, Policy, Registration, ScopePath};
use toolgate_policy_file::{Error, Fault, PolicyFile};

/// Each file as a link of a chain. Policies made from these share them, and so their indexes.
pub fn layers(files: &[PolicyFile]) -> Layers<'_> {
    files.iter().map(|file| (file.document.scope.as_str(), layer(file))).collect()
}

pub type Layers<'f> = BTreeMap<&'f str, Arc<Layer>>;

pub fn chain(layers: &Layers, scope: &ScopePath) -> Policy {
    Policy::new(scope.lineage().filter_map(|step| layers.get(step)).cloned().collect())
}

/// The chain of files that binds `scope`, or with none the deepest scope that a file is for.
pub fn policy(files: &[PolicyFile], scope: Option<&ScopePath>) -> Result<Policy, Error> {
    let scopes = || files.iter().map(|file| &file.document.scope);
    let fail = |file: &PolicyFile, message| {
        Err(Error(vec![Fault { file: file.name.clone(), line: None, message }]))
    };
    let instance = ScopePath::instance();
    let chosen = scope.or(scopes().max_by_key(|scope| scope.depth())).unwrap_or(&instance);
    let is_rival = |file: &&PolicyFile| {
        file.document.scope.depth() == chosen.depth() && file.document.scope != *chosen
    };
    if let Some(rival) = files.iter().find(is_rival).filter(|_| scope.is_none()) {
        return fail(
            rival,
            format!(
                "{} and {chosen} are equally deep; choose one with --scope",
                rival.document.scope
            ),
        );
    }
    let policy = chain(&layers(files), chosen);
    match files.first() {
        Some(file) if policy.layers().is_empty() => {
            fail(file, format!("no file is for {chosen} or a scope above it; check --scope"))
        }
        _ => Ok(policy),
    }
}

fn layer(PolicyFile { document, .. }: &PolicyFile) -> Arc<Layer> {
    // A server takes an allow on an MCP tool only if the tool is registered, so take it to be.
    let allows =
        document.rules.iter().filter(|(_, rule)| rule.access.any(|access| access == Access::Allow));
    let allowed = allows
        .filter_map(|(_, rule)| rule.target.tool())
        .filter(|tool| tool.mcp_server().is_some());
    Arc::new(Layer {
        holder: Holder::Scope(document.scope.clone()),
        settings: document.settings,
        rules: document.rules.clone(),
        mcp_tools: allowed
            .chain(&document.mcp_tools)
            .map(|tool| (tool.clone(), Registration::from(ActionType::Write)))
            .collect(),
    })
}
