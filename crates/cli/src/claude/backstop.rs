use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use toolgate_domain::{
    Access, Approvals, Context, Kind, Mode, Policy, PrivilegeGroup, Rule, ScopePath, Surface,
    Target, Verdict, visible,
};
use toolgate_policy_file::PolicyFile;

use super::TOOLS;
use crate::{offline, say};

/// Print a policy's denies as Claude Code's own permission rules
///
/// They also bind what no hook sees, such as a file named with @ in a prompt. A deny that Claude Code
/// cannot say without denying more is left out, and listed on standard error.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolgate backstop policy/ > /etc/claude-code/managed-settings.d/toolgate-denies.json"
)]
pub struct Backstop {
    /// Policy files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Where the agents work [default: the deepest scope given]
    #[arg(long, value_name = "PATH")]
    scope: Option<ScopePath>,

    /// Print the settings together with what was left out
    #[arg(long)]
    json: bool,
}

fn native(rule: &Rule, policy: &Policy, context: &Context) -> Result<Vec<String>, &'static str> {
    let theirs = |wanted: &dyn Fn(&str) -> bool| {
        TOOLS.iter().filter(|it| wanted(it.1)).map(|it| it.0.to_owned()).collect()
    };
    let spec = match &rule.target {
        _ if rule.expires_at.is_some() => return Err("it expires, and Claude Code's rules do not"),
        Target::Arguments { .. } => return Err("Claude Code has no rule on named arguments"),
        Target::Server(name) => return Ok(vec![format!("mcp__{name}")]),
        Target::Tool(name) if name.mcp_server().is_some() => return Ok(vec![name.to_string()]),
        Target::Tool(name) => return Ok(theirs(&|ours| ours == name.as_str())),
        Target::Group(PrivilegeGroup::RunMcpTools) => return Ok(vec!["mcp__*".into()]),
        Target::Group(group) => {
            return Ok(theirs(&|ours| policy.tool(ours).is_some_and(|tool| tool.group == *group)));
        }
        Target::Pattern(pattern) => pattern.spec(),
    };
    let text = spec.text.as_str();
    // One file by name is either excepted or not.
    let is_one_file =
        spec.kind.is_path() && !text.contains(['*', '?', '[']) && !text.ends_with('/');
    let is_denied = |call: toolgate_domain::Call| {
        policy.judge(&call.split(), context, &Approvals::default()).ruling.verdict == Verdict::Deny
    };
    if !(spec.except.is_empty() || is_one_file && rule.target.example().is_some_and(is_denied)) {
        return Err("it has exceptions, and Claude Code's rules cannot");
    }
    match spec.kind {
        _ if text == "*" && !spec.kind.is_path() => {
            Ok(vec![if spec.kind == Kind::Url { "WebFetch" } else { "Bash" }.into()])
        }
        Kind::Command if text.contains(['?', '[', '\'', '"', '\\', '(', ')']) => {
            Err("its quotes or wildcards mean something else to Claude Code")
        }
        Kind::Command => {
            let words = text.split(' ').filter(|word| *word != "...").collect::<Vec<_>>().join(" ");
            Ok(vec![format!("Bash({words})"), format!("Bash({words} *)")])
        }
        Kind::Url if text.contains(['/', ':']) => {
            Err("Claude Code's rules on URLs name only a host")
        }
        Kind::Url => Ok(vec![format!("WebFetch(domain:{text})")]),
        Kind::Read | Kind::Write => {
            let root = match text {
                _ if text.starts_with('/') => "/",
                _ if text.starts_with("~/") || text.starts_with("./") => "",
                _ if text.contains('/') => "./",
                _ => "//**/",
            };
            let tool = if spec.kind == Kind::Read { "Read" } else { "Edit" };
            Ok(vec![format!("{tool}({root}{text}{})", if text.ends_with('/') { "**" } else { "" })])
        }
    }
}

impl Backstop {
    pub fn run(self) -> Result<ExitCode> {
        let policy = offline::policy(&PolicyFile::read_all(&self.files)?, self.scope.as_ref())?;
        let context = Context::new(Surface::Local, Mode::Build, chrono::Utc::now());
        let (mut denies, mut left_out) = (BTreeSet::new(), BTreeSet::new());
        for (_, rule) in policy.layers().iter().flat_map(|layer| layer.rules.iter()) {
            if !rule.audit_only && rule.says(Surface::Local, context.now) == Some(Access::Deny) {
                match native(rule, &policy, &context) {
                    Ok(entries) if !entries.is_empty() => denies.extend(entries),
                    other => drop(left_out.insert(visible(&format!(
                        "{}: {}",
                        rule.target,
                        other.err().unwrap_or("Claude Code has no such tool")
                    )))),
                }
            }
        }
        let settings = json!({ "permissions": { "deny": denies } });
        if self.json {
            say!("{}", json!({ "settings": settings, "left_out": left_out }));
        } else {
            say!("{settings:#}");
            left_out.iter().for_each(|line| eprintln!("left out: {line}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}
