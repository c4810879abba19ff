use std::sync::Arc;

use toolgate_domain::{
    Access, Accesses, ActionType, Basis, Context, Holder, Layer, Mode, Policy, Rule, ScopePath,
    Settings, Surface, Target, Timestamp, Verdict,
};

pub fn now() -> Timestamp {
    "2027-01-01T00:00:00Z".parse().unwrap()
}

pub fn path(text: &str) -> ScopePath {
    text.parse().unwrap()
}

/// `target` is a tool's name, `group NAME` or `server NAME`.
pub fn target(target: &str) -> Target {
    let (kind, name) = target.split_once(' ').unwrap_or(("tool", target));
    Target::from_parts(kind, name, None).unwrap()
}

pub fn rule(on: &str, access: Access) -> Rule {
    Rule::new(target(on), Accesses::everywhere(access))
}

pub fn consent() -> Settings {
    Settings { auto_mode: Some(true), ..Settings::default() }
}

pub const REGISTERED: &str = "mcp__github__get_issue";

/// The group `acme`, with one MCP tool registered, and its project `acme/api`.
pub fn chain(group: (Settings, Vec<Rule>), project: (Settings, Vec<Rule>)) -> Policy {
    let layer = |scope, (settings, rules): (Settings, Vec<Rule>)| Layer {
        settings,
        rules: rules.into_iter().collect(),
        ..Layer::new(Holder::Scope(path(scope)))
    };
    let mut group = layer("acme", group);
    group.mcp_tools.insert(REGISTERED.parse().unwrap(), ActionType::Read);
    Policy::new(vec![Arc::new(group), Arc::new(layer("acme/api", project))])
}

pub fn group(settings: Settings, rules: Vec<Rule>) -> Policy {
    chain((settings, rules), Default::default())
}

pub fn local(mode: Mode) -> Context {
    Context::new(Surface::Local, mode, now())
}

pub fn on(surface: Surface) -> Context {
    Context::new(surface, Mode::Auto, now())
}

pub fn outcome(policy: &Policy, tool: &str, context: Context) -> (Verdict, Basis) {
    let ruling = policy.resolve(tool, &context);
    (ruling.verdict, ruling.basis())
}
