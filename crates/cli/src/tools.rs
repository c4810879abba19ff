use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_client::{Api, Config};
use toolgate_domain::{Definition, ScopePath, visible};

use crate::style::{self, BAD, DIM, GOOD, NOTE};
use crate::{person, say};

/// Review and register the MCP tools that proxies have seen
///
/// Registering pins a tool's definition. If the server then changes it, the proxy withholds the tool
/// until it is registered again.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate tools --scope acme\n  toolgate tools register mcp__git__git_status\n  toolgate tools register --server git"
)]
pub struct Tools {
    #[command(subcommand)]
    action: Option<Action>,

    /// The group [default: the one chosen at login]
    #[arg(long, global = true, value_name = "GROUP")]
    scope: Option<ScopePath>,

    /// Print as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what has been seen, with what changed (the default)
    List,
    /// Show new and changed definitions, then register and pin them
    Register {
        /// Such as mcp__git__git_status
        #[arg(required_unless_present = "server")]
        tools: Vec<String>,
        /// Every tool of this server
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
        /// The start of a digest, where several definitions were seen
        #[arg(long)]
        digest: Option<String>,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Take a tool out of the catalogue, with its pin
    Unregister { tool: String },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all(deserialize = "camelCase"))]
struct Report {
    tool_id: String,
    status: String,
    digest: String,
    definition: String,
    pinned_definition: Option<String>,
    pinned_by: Option<String>,
    reporters: u64,
}

impl Report {
    fn show(&self, in_full: bool) -> Result<()> {
        let style = [("CHANGED", BAD), ("NEW", NOTE)]
            .iter()
            .find(|(status, _)| self.status == *status)
            .map_or(GOOD, |(_, style)| *style);
        let (status, digest) =
            (self.status.to_lowercase(), self.digest.get(..12).unwrap_or_default());
        let withheld = self
            .pinned_by
            .as_ref()
            .map_or(String::new(), |scope| format!(", withheld by the pin in {scope}"));
        say!(
            "{style}{status:7}{style:#}  {}  {DIM}{}, users who saw it: {}{}{DIM:#}",
            visible(&self.tool_id),
            visible(digest),
            self.reporters,
            visible(&withheld)
        );
        if in_full || self.pinned_definition.is_some() {
            style::show_diff(&style::diff(
                &Definition::pretty(self.pinned_definition.as_deref().unwrap_or_default()),
                &Definition::pretty(&self.definition),
            ))?;
        }
        Ok(())
    }
}

fn reports(api: &Api, scope: &ScopePath) -> Result<Vec<Report>> {
    let query = "query($scope: ID!) { mcpToolReports(fullPath: $scope) { toolId status digest definition pinnedDefinition pinnedBy reporters } }";
    Ok(api.graphql(query, json!({ "scope": scope }))?)
}

impl Tools {
    pub fn run(self) -> Result<ExitCode> {
        let config = Config::load()?;
        let scope = self.scope.or(config.default_scope()).context("name the group with --scope")?;
        let api = person::api(&config)?;
        let (outcome, summary) = match self.action.unwrap_or(Action::List) {
            Action::List => {
                let reports = reports(&api, &scope)?;
                reports.iter().filter(|_| !self.json).try_for_each(|report| report.show(false))?;
                let waiting = reports.iter().filter(|report| report.status != "PINNED").count();
                (
                    json!(reports),
                    format!(
                        "Definitions seen in {scope}: {}. To review with `toolgate tools register`: {waiting}.",
                        reports.len()
                    ),
                )
            }
            Action::Register { tools, server, digest, yes } => {
                let chosen = choose(
                    reports(&api, &scope)?,
                    &tools,
                    server.as_deref(),
                    digest.as_deref().unwrap_or_default(),
                )?;
                chosen.iter().filter(|_| !self.json).try_for_each(|report| report.show(true))?;
                person::confirm(
                    &format!("Register and pin {} tools in {scope}?", chosen.len()),
                    yes || chosen.is_empty(),
                )?;
                for Report { tool_id, digest, .. } in &chosen {
                    let query = "mutation($input: RegisterMcpToolInput!) { registerMcpTool(input: $input) { errors } }";
                    api.graphql::<Value>(query, json!({ "input": { "fullPath": scope, "toolId": tool_id, "digest": digest } }))?;
                }
                (json!(chosen), format!("Pinned {} tools in {scope}.", chosen.len()))
            }
            Action::Unregister { tool } => {
                let query = "mutation($input: UnregisterMcpToolInput!) { unregisterMcpTool(input: $input) { errors } }";
                api.graphql::<Value>(
                    query,
                    json!({ "input": { "fullPath": scope, "toolId": tool } }),
                )?;
                (json!({ "unregistered": tool }), format!("Unregistered {}.", visible(&tool)))
            }
        };
        say!("{}", if self.json { outcome.to_string() } else { summary });
        Ok(ExitCode::SUCCESS)
    }
}

/// The named reports that are not pinned yet, one for each tool.
fn choose(
    mut reports: Vec<Report>,
    tools: &[String],
    server: Option<&str>,
    digest: &str,
) -> Result<Vec<Report>> {
    let is_of_server = |report: &Report| {
        server.is_some_and(|server| report.tool_id.starts_with(&format!("mcp__{server}__")))
    };
    reports.retain(|report| {
        (tools.contains(&report.tool_id) || is_of_server(report))
            && report.digest.starts_with(digest)
    });
    let unseen = tools
        .iter()
        .map(String::as_str)
        .find(|tool| reports.iter().all(|report| report.tool_id != *tool));
    let unseen = unseen.or(server.filter(|_| reports.is_empty()));
    ensure!(
        unseen.is_none(),
        "no proxy has reported {}; see `toolgate tools`",
        visible(unseen.unwrap_or_default())
    );
    reports.retain(|report| report.status != "PINNED");
    for report in &reports {
        let count = reports.iter().filter(|other| other.tool_id == report.tool_id).count();
        ensure!(
            count == 1,
            "{count} definitions of {} were seen; register it alone, and choose one with --digest",
            visible(&report.tool_id)
        );
    }
    Ok(reports)
}
