//! The files that an admin deploys so that users cannot remove or redirect the hook.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use toolgate_client::{Config, Folders, LocalSession, Saved};
use toolgate_domain::{Access, Kind, Policy, Surface, Target};
use toolgate_hook::Agent;

use crate::{hook_settings, say};

/// Where the agent reads its managed hooks.
pub fn file(agent: Agent) -> PathBuf {
    agent.managed_folder().join(match agent {
        Agent::Claude => "managed-settings.d/toolgate.json",
        Agent::Codex => "requirements.toml",
        Agent::Gemini => "settings.json",
        Agent::Copilot => "policy.d/toolgate.json",
    })
}

pub fn print(agent: Agent, command: &str, as_json: bool) -> Result<ExitCode> {
    let hooks = match agent {
        Agent::Codex => codex_requirements(command),
        _ => hook_settings::edited(agent, "", Some(command))?,
    };
    let mut files = vec![(file(agent), hooks)];
    match pinned(agent) {
        Ok(more) => files.extend(more),
        Err(error) => eprintln!(
            "Left out {}, which pins the server and its keys: {error:#}",
            Folders::MANAGED
        ),
    }
    if as_json {
        say!(
            "{}",
            files
                .iter()
                .map(|(file, text)| json!({ "file": file, "contents": text }))
                .collect::<Value>()
        );
        return Ok(ExitCode::SUCCESS);
    }
    for (file, text) in files {
        say!("==> {} <==\n{}\n", file.display(), text.trim_end());
    }
    Ok(ExitCode::SUCCESS)
}

/// The files that take the server to make.
fn pinned(agent: Agent) -> Result<Vec<(PathBuf, String)>> {
    let config = Config::load()?;
    let saved = Saved {
        url: Some(config.url.clone()),
        scope: config.fallback_scope.clone(),
        issuer: Some(config.issuer.clone()),
        audience: Some(config.audience.clone()),
        ..Saved::default()
    };
    let home = config.folders.home.clone();
    let session = LocalSession::new(config, "install", "", &home)?;
    let keys = Some(session.api()?.get("/.well-known/jwks.json")?);
    let mut files =
        vec![(Folders::MANAGED.into(), serde_json::to_string_pretty(&Saved { keys, ..saved })?)];
    if agent == Agent::Gemini {
        let rules = gemini_denies(session.renewed()?.enforcer(None)?.policy());
        files.push((agent.managed_folder().join("policies/toolgate.toml"), rules));
    }
    Ok(files)
}

/// A JSON string or number is also TOML.
fn codex_requirements(command: &str) -> String {
    let mut text = String::from("[features]\nhooks = true\n");
    for (event, group) in hook_settings::entries(Agent::Codex, command) {
        text += &format!("\n[[hooks.{event}]]\n[[hooks.{event}.hooks]]\n");
        let handler = group.pointer("/hooks/0").and_then(Value::as_object).into_iter().flatten();
        text.extend(handler.map(|(key, value)| format!("{key} = {value}\n")));
    }
    text
}

/// Gemini skips hooks in an untrusted folder, so the plainest denies are repeated in its own terms.
fn gemini_denies(policy: &Policy) -> String {
    let layers = policy.layers().iter().filter(|layer| layer.holder.scope().is_some());
    let rules = layers.flat_map(|layer| layer.rules.iter()).map(|(_, rule)| rule);
    let standing = rules.filter(|rule| {
        rule.access.on(Surface::Local) == Some(Access::Deny)
            && !rule.audit_only
            && rule.expires_at.is_none()
    });
    let mut text = String::from(
        "# A backstop for folders in which hooks do not run. Print it again when the policy changes.\n",
    );
    for rule in standing {
        let subject = match &rule.target {
            Target::Server(name) => format!("mcpName = {}\ntoolName = \"*\"", json!(name)),
            Target::Pattern(pattern) => match pattern.spec() {
                spec if spec.kind == Kind::Command
                    && spec.except.is_empty()
                    && !spec.text.contains(['*', '?', '[', '\'', '"']) =>
                {
                    format!(
                        "toolName = \"run_shell_command\"\ncommandPrefix = {}",
                        json!(spec.text.trim_end_matches(" ..."))
                    )
                }
                _ => continue,
            },
            _ => continue,
        };
        text += &format!("\n[[rule]]\n{subject}\ndecision = \"deny\"\npriority = 900\n");
    }
    text
}
