//! The console's pages and GraphQL's operations.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toolgate_workload::measure::{heading, in_turns, median, micros_since, rounds, row};

use toolgate_workload::organisation::AGENT_TOKEN;

use super::Size;
use crate::client::{Connection, decision, get, graphql, load, post, session_start};

const PAGES: &str = "/activity?days=90 /rules? /patterns? /patterns/edit? /settings? /mcp? /history? /history/review?revision=1 /presets? /presets/review?preset=starter /receipts? \
    /receipts?user=nobody /audit? /audit?actor=nobody /scopes? /scopes?search=p9 /members? /users? /tokens? /approvals?";

/// In order, with `$n` new each round. A line's first id is then `$id`.
const OPERATIONS: &str = r#"
aiToolRules(fullPath: "acme") { nodes { id localAccess } }
rules(fullPath: "acme") { nodes { id } }
governanceSettings(fullPath: "$project") { autoMode }
scopes { nodes { fullPath } }
mcpToolReports(fullPath: "acme") { toolId }
mcpTools(fullPath: "acme") { nodes { id } }
currentUser { admin }
users { nodes { username } }
members(fullPath: "$project") { nodes { username } }
tokens { nodes { id } }
auditEvents(fullPath: "acme") { nodes { action } }
receipts(fullPath: "acme") { nodes { verdict } }
duoWorkflowWorkflows(workflowId: "$session") { nodes { toolCallApprovals } }
updateAiToolRule(input: { fullPath: "acme", toolId: "mcp__a__t$n", localAccess: DENY }) { errors }
bulkUpdateAiToolRules(input: { fullPath: "acme", toolRules: [{ toolId: "mcp__b__t$n", localAccess: DENY }] }) { errors }
setRule(input: { fullPath: "acme", rule: { command: "new$n", access: DENY } }) { errors rules { id } }
deleteRule(input: { fullPath: "acme", id: "$id" }) { errors }
createGroup(input: { fullPath: "acme/g$n" }) { errors }
createProject(input: { fullPath: "acme/g$n/p" }) { errors }
updateGovernanceSettings(input: { fullPath: "acme/g$n", autoMode: false }) { errors }
deleteProject(input: { fullPath: "acme/g$n/p" }) { errors }
deleteGroup(input: { fullPath: "acme/g$n" }) { errors }
registerMcpTool(input: { fullPath: "acme", toolId: "mcp__c__t" }) { errors }
unregisterMcpTool(input: { fullPath: "acme", toolId: "mcp__c__t" }) { errors }
createUser(input: { username: "new$n" }) { errors }
setMember(input: { fullPath: "acme", username: "new$n", role: MEMBER }) { errors }
removeMember(input: { fullPath: "acme", username: "new$n" }) { errors }
createToken(input: { username: "new$n", name: "n", kind: AGENT }) { errors id }
revokeToken(input: { id: "$id" }) { errors }
updateUser(input: { username: "new$n", disabled: true }) { errors }
updateDuoWorkflowToolCallApprovals(input: { workflowId: "$session", toolName: "run_command", pattern: "make *" }) { errors workflow { approvals { id } } }
revokeApproval(input: { workflowId: "$session", id: "$id" }) { errors }
approvalRequests { id }
answerApprovalRequest(input: { id: "$id", answer: REFUSE }) { errors }"#;

pub async fn pages(sizes: &[Size; 2]) -> Result<()> {
    heading("Usual", "Ten times");
    for page in PAGES.split_whitespace() {
        let visit = [get(&format!("{page}&scope=acme"), "Sign out")];
        let times =
            in_turns(sizes, async |size| Ok(load(&size.server.address, 1, &visit).await?.micros))
                .await?;
        row(&format!("`{}`", page.trim_end_matches('?')), times);
    }
    Ok(())
}

fn first_id(answer: &Value) -> Option<&str> {
    match answer {
        Value::Object(members) => members
            .get("id")
            .and_then(Value::as_str)
            .or_else(|| members.values().find_map(first_id)),
        Value::Array(entries) => entries.iter().find_map(first_id),
        _ => None,
    }
}

pub async fn operations(sizes: &[Size; 2]) -> Result<()> {
    let lines = || {
        OPERATIONS.trim().lines().map(|line| (line.split(['(', ' ']).next().unwrap_or(line), line))
    };
    let after_edit = [
        "A decision just after an edit",
        "A session start just after an edit",
        "A turn, with its bundle",
    ];
    let n = std::cell::Cell::new(0);
    let round = async |size: &Size| {
        let (mut connection, mut times, mut id) =
            (Connection::open(&size.server.address).await?, HashMap::new(), String::new());
        let n = n.replace(n.get() + 1).to_string();
        let asking =
            json!({ "tool": "mcp__d__t", "arguments": { "n": n }, "request_approval": true });
        let turn = post(
            &format!("/v1/sessions/{}/turns", size.session),
            AGENT_TOKEN,
            json!({ "bundle": true }),
            "template",
        );
        for (name, request) in after_edit.into_iter().zip([
            decision(&size.session, asking, "pending"),
            session_start(&size.project),
            turn,
        ]) {
            times.insert(name, load(&size.server.address, 1, &[request]).await?.micros);
        }
        for (name, line) in lines() {
            let field = line
                .replace("$n", &n)
                .replace("$id", &id)
                .replace("$project", size.project.as_str())
                .replace("$session", &size.session);
            let request = match line.contains("input:") {
                true => graphql(&format!("mutation {{ {field} }}"), r#""errors":[]"#),
                false => graphql(&format!("{{ {field} }}"), name),
            };
            let started = Instant::now();
            let answer = connection.json(&request).await?;
            times.insert(name, micros_since(started));
            id = first_id(
                answer
                    .get("data")
                    .filter(|_| answer.get("errors").is_none())
                    .with_context(|| answer.to_string())?,
            )
            .unwrap_or_default()
            .into();
        }
        Ok(times)
    };
    let samples = rounds(sizes, round).await?;
    heading("Usual", "Ten times");
    for name in lines().map(|(name, _)| name).chain(after_edit) {
        let label = if name.contains(' ') { name.into() } else { format!("`{name}`") };
        row(
            &label,
            samples.each_ref().map(|rounds| {
                median(rounds.iter().filter_map(|times| times.get(name).copied()).collect())
            }),
        );
    }
    Ok(())
}
