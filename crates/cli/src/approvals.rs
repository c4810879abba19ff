use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_client::{Api, Config};
use toolgate_domain::visible;

use crate::style::{DIM, NOTE};
use crate::{person, say};

/// List and answer the calls that wait for your approval
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate approvals\n  toolgate approvals approve ID\n  toolgate approvals approve ID --pattern 'make *'"
)]
pub struct Approvals {
    #[command(subcommand)]
    action: Option<Action>,

    /// Print as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what waits (the default)
    List,
    /// Let the call through, once unless told otherwise
    Approve {
        /// The request's id, or its link
        id: String,
        /// For that exact call, for the rest of the session
        #[arg(long)]
        session: bool,
        /// For calls that fit this allow pattern, for the rest of the session
        #[arg(long)]
        pattern: Option<String>,
    },
    /// Turn the call down
    #[command(alias = "deny")]
    Refuse {
        /// The request's id, or its link
        id: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all(deserialize = "camelCase"))]
struct Request {
    id: String,
    scope: String,
    agent: Option<String>,
    tool: String,
    arguments: Value,
    cwd: Option<String>,
    reason: String,
    expires_at: String,
}

fn pending(api: &Api, id: Option<&str>) -> Result<Vec<Request>> {
    let query = "query($id: ID) { approvalRequests(id: $id) { id scope agent tool arguments cwd reason expiresAt } }";
    Ok(api.graphql(query, json!({ "id": id }))?)
}

impl Approvals {
    pub fn run(self) -> Result<ExitCode> {
        let api = person::api(&Config::load()?)?;
        let (id, answer, pattern) = match &self.action {
            Some(Action::Approve { id, session: false, pattern: None }) => (id, "ONCE", None),
            Some(Action::Approve { id, pattern, .. }) => (id, "SESSION", pattern.as_ref()),
            Some(Action::Refuse { id }) => (id, "REFUSE", None),
            Some(Action::List) | None => return self.list(&pending(&api, None)?),
        };
        let Some(request) = pending(&api, id.rsplit('/').next())?.pop() else {
            bail!(
                "no request of yours waits with that id; it may have been answered or have expired"
            );
        };
        let query = "mutation($input: AnswerApprovalRequestInput!) { answerApprovalRequest(input: $input) { errors } }";
        api.graphql::<Value>(
            query,
            json!({ "input": { "id": request.id, "answer": answer, "pattern": pattern } }),
        )?;
        if self.json {
            say!("{}", json!({ "id": request.id, "answer": answer.to_lowercase() }));
        } else {
            show(&request)?;
            say!(
                "{}",
                if answer == "REFUSE" {
                    "Refused."
                } else {
                    "Approved. Tell the agent to try again."
                }
            );
        }
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, requests: &[Request]) -> Result<ExitCode> {
        if self.json {
            say!("{}", json!(requests));
        } else if requests.is_empty() {
            say!("Nothing waits for your approval.");
        } else {
            requests.iter().try_for_each(show)?;
            say!("Answer with: toolgate approvals approve ID, or toolgate approvals refuse ID");
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show(Request { id, scope, agent, tool, arguments, cwd, reason, .. }: &Request) -> Result<()> {
    let [agent, cwd] = [agent, cwd].map(|text| visible(text.as_deref().unwrap_or("?")));
    say!(
        "{NOTE}{}{NOTE:#}  {} from {agent} in {cwd} ({})",
        visible(id),
        visible(tool),
        visible(scope)
    );
    let whole = [("arguments".into(), arguments.clone())].into_iter().collect();
    for (name, value) in arguments.as_object().unwrap_or(&whole) {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        say!(
            "  {DIM}{}:{DIM:#} {}",
            visible(name),
            text.split('\n').map(visible).collect::<Vec<_>>().join("\n    | ")
        );
    }
    say!("  {DIM}{}{DIM:#}\n", visible(reason));
    Ok(())
}
