use std::sync::Arc;

use toolgate_domain::{
    Access, Accesses, ActionType, Approvals, Basis, Call, Context, Holder, Layer, Mode, Policy,
    Rule, RuleDraft, ScopePath, Settings, Surface, Target, Timestamp, Verdict,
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
    group.mcp_tools.insert(REGISTERED.parse().unwrap(), ActionType::Read.into());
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

/// Rules written as `ACCESS KIND TEXT`, with options after ` | ` as `KEY a, b`.
pub fn rules(lines: &[&str]) -> Vec<Rule> {
    let read = |line: &&str| {
        let (access, rest) = line.split_once(' ').unwrap();
        let mut draft = RuleDraft { access: Some(access.parse().unwrap()), ..RuleDraft::default() };
        for (key, text) in rest.split(" | ").map(|field| field.split_once(' ').unwrap()) {
            let list: Vec<String> = text.split(", ").map(Into::into).collect();
            match key {
                "tool" => draft.tool = Some(list),
                "group" => draft.group = Some(list),
                "command" => draft.command = Some(list),
                "read" => draft.read = Some(list),
                "write" => draft.write = Some(list),
                "url" => draft.url = Some(list),
                "flags" => draft.flags = list,
                "env" => draft.env = list,
                "except" => draft.except = list,
                "except_commands" => draft.except_commands = list,
                pointer => draft.argument.get_or_insert_default().push((pointer.into(), list)),
            }
        }
        draft.build().unwrap()
    };
    lines.iter().flat_map(read).collect()
}

/// The call's `verdict/basis`, made in `/srv/app` with the home `/home/dev`.
pub fn judged(policy: &Policy, context: Context, call: Call) -> String {
    let call = Call { cwd: Some("/srv/app".into()), home: Some("/home/dev".into()), ..call };
    let decision = policy.judge(&call.split(), &context, &Approvals::default()).decision();
    format!("{}/{}", decision.verdict, decision.basis)
}
