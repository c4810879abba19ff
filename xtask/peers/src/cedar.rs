//! Cedar, with two policies and the rules as entities' attributes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};
use serde_json::{Value, json};
use toolgate_domain::{Access, ScopePath, Verdict, World};
use toolgate_workload::encoding::{self, CommandTables, Words};

use crate::{Side, round};

fn entity(kind: &str, id: &str, attributes: Value) -> Value {
    json!({ "uid": { "type": kind, "id": id }, "attrs": attributes, "parents": [] })
}

fn request(scope: &str, resource: &str, context: Value) -> Result<Request> {
    let uid =
        |kind: &str, id: &str| anyhow::Ok(EntityUid::from_json(json!({ "type": kind, "id": id }))?);
    Ok(Request::new(
        uid("Scope", scope)?,
        uid("Action", "call")?,
        uid("Target", resource)?,
        Context::from_json_value(context, None)?,
        None,
    )?)
}

fn side(
    policies: &str,
    entities: impl Iterator<Item = Value>,
    requests: Vec<Request>,
) -> Result<Side<'static>> {
    let (policies, entities): (PolicySet, _) =
        (policies.parse()?, Entities::from_json_value(entities.collect(), None)?);
    let authorizer = Authorizer::new();
    let decide = move |request: &Request| {
        let response = authorizer.is_authorized(request, &policies, &entities);
        ensure!(response.diagnostics().errors().next().is_none(), "{:?}", response.diagnostics());
        Ok(match response.decision() {
            Decision::Allow => Verdict::Allow,
            Decision::Deny if response.diagnostics().reason().next().is_some() => Verdict::Deny,
            Decision::Deny => Verdict::Ask,
        })
    };
    Ok(Box::new(move || round(&requests, &decide)))
}

pub fn tools<'c>(
    world: &World,
    projects: &[ScopePath],
    calls: impl Iterator<Item = (&'c str, &'c str)>,
) -> Result<Side<'static>> {
    let mut scopes = BTreeMap::<_, Vec<_>>::new();
    for (scope, tool, access) in encoding::tool_rules(world) {
        scopes.entry((tool, access)).or_default().push(scope);
    }
    let tools = encoding::default_verdicts().into_iter().map(|(tool, verdict)| {
        let [allow, ask, deny] = [Access::Allow, Access::Ask, Access::Deny].map(|access| scopes.get(&(tool, access)).cloned().unwrap_or_default());
        entity("Target", tool, json!({ "allow": allow, "ask": ask, "deny": deny, "by_default": verdict == Verdict::Allow }))
    });
    let projects = projects.iter().map(|project| {
        entity("Scope", project.as_str(), json!({ "chain": encoding::chain(project) }))
    });
    side(
        encoding::TOOL_CEDAR,
        tools.chain(projects),
        calls.map(|(project, tool)| request(project, tool, json!({}))).collect::<Result<_>>()?,
    )
}

pub fn commands(tables: &CommandTables, calls: &[Words]) -> Result<Side<'static>> {
    let named: BTreeSet<_> = tables.allow.keys().chain(tables.deny.keys()).collect();
    let commands = named.into_iter().map(|command| {
        let (flags, deny) = (
            tables.allow.get(command).map(|it| ("flags", json!(it))),
            tables.deny.get(command).map(|it| ("deny", json!(it))),
        );
        entity("Target", command, flags.into_iter().chain(deny).collect())
    });
    let requests = calls.iter().map(|words| {
        request(
            "project",
            &words.command,
            json!({ "flags": words.flags, "folders": words.folders }),
        )
    });
    side(
        encoding::COMMAND_CEDAR,
        commands.chain([entity("Scope", "project", json!({ "folders": tables.folders }))]),
        requests.collect::<Result<_>>()?,
    )
}
