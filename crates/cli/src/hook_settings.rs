//! Our entries in each agent's settings file. Everything else there stays as it was written.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::{Value, json};
use toolgate_domain::matcher::quote;
use toolgate_hook::Agent;

const PROGRAM: &str = "toolgate-hook";
const TIMEOUT_SECONDS: u32 = 30;

pub fn file(agent: Agent, home: &Path) -> PathBuf {
    agent.folder(home).join(agent.hook_files().first().copied().unwrap_or_default())
}

/// A missing file reads as an empty one.
pub fn read(file: &Path) -> Result<String> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        other => other.with_context(|| format!("cannot read {} as UTF-8 text", file.display())),
    }
}

/// The hook beside this program, else on the `PATH`.
pub fn find_hook() -> Result<PathBuf> {
    let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe()?.with_file_name(&name);
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = [beside]
        .into_iter()
        .chain(std::env::split_paths(&on_path).map(|folder| folder.join(&name)));
    let found = places.find(|file| file.is_absolute() && file.is_file());
    found.context(
        "toolgate-hook is neither beside toolgate nor on the PATH; install it, or give --hook",
    )
}

/// The status of a hook that is missing or crashes would not block in every agent; 2 does.
pub fn command(agent: Agent, hook: &Path, ask_by_link: bool) -> String {
    format!(
        "{} {agent}{} || exit 2",
        quote(&hook.to_string_lossy()),
        if ask_by_link { " --ask-by-link" } else { "" }
    )
}

/// Each event that we hook, with our entry for it.
pub fn entries(agent: Agent, command: &str) -> Vec<(&'static str, Value)> {
    let group = |handler| json!({ "matcher": "*", "hooks": [handler] });
    let open = json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS });
    let closed = json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block" });
    match agent {
        Agent::Claude => vec![("PreToolUse", group(closed))],
        // Only the start of a Codex session shows its folder, since a call's is the model's choice.
        Agent::Codex => vec![
            ("PreToolUse", group(closed)),
            ("PermissionRequest", group(open.clone())),
            ("SessionStart", json!({ "hooks": [open] })),
        ],
        Agent::Gemini => {
            vec![(
                "BeforeTool",
                group(
                    json!({ "name": "toolgate", "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000 }),
                ),
            )]
        }
        Agent::Copilot => vec![(
            "preToolUse",
            json!({ "type": "command", "bash": command, "timeoutSec": TIMEOUT_SECONDS }),
        )],
    }
}

fn our_command(handler: &Value) -> Option<&str> {
    let command = handler.get("command").or(handler.get("bash"))?.as_str()?;
    let is_ours = |agent: &Agent| {
        [" ", "' ", ".exe "].iter().any(|end| command.contains(&format!("{PROGRAM}{end}{agent}")))
    };
    Agent::ALL.iter().any(is_ours).then_some(command)
}

fn parse(text: &str) -> Result<CstRootNode> {
    Ok(CstRootNode::parse(text.trim_start_matches('\u{feff}'), &Default::default())?)
}

pub fn value(text: &str) -> Result<Value> {
    Ok(parse(text)?.to_serde_value().unwrap_or_default())
}

/// The command with which the settings run our hook before each call.
pub fn installed_command(agent: Agent, settings: &Value) -> Option<String> {
    let (event, _) = entries(agent, "").into_iter().next()?;
    let for_every_tool = |group: &&Value| {
        group.get("matcher").is_none_or(|matcher| ["", "*", ".*"].iter().any(|all| matcher == all))
    };
    let groups = settings.get("hooks")?.get(event)?.as_array()?.iter().filter(for_every_tool);
    let mut handlers = groups.flat_map(|group| {
        group
            .get("hooks")
            .and_then(Value::as_array)
            .map_or(std::slice::from_ref(group), Vec::as_slice)
    });
    handlers.find_map(our_command).map(Into::into)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Object(members) => CstInputValue::Object(
            members.iter().rev().map(|(name, value)| (name.clone(), input(value))).collect(),
        ),
        Value::Array(entries) => CstInputValue::Array(entries.iter().map(input).collect()),
        Value::String(text) => text.into(),
        other => CstInputValue::Number(other.to_string()),
    }
}

/// The settings with our entries set to run `command`, or with none taken out.
pub fn edited(agent: Agent, text: &str, command: Option<&str>) -> Result<String> {
    let root = parse(text)?;
    if command.is_none() && root.object_value().and_then(|top| top.object_value("hooks")).is_none()
    {
        return Ok(text.into());
    }
    let top = root.object_value_or_create().context("it is not a JSON object")?;
    let names: Vec<_> = top
        .properties()
        .iter()
        .filter_map(|property| property.name()?.decoded_value().ok())
        .collect();
    anyhow::ensure!(
        names.iter().filter(|name| *name == "hooks").count() < 2,
        "it has `hooks` twice; merge them"
    );
    if agent == Agent::Copilot && command.is_some() && top.get("version").is_none() {
        top.append("version", 1.into());
    }
    let hooks = top.object_value_or_create("hooks").context("its `hooks` is not an object")?;
    for (event, entry) in entries(agent, command.unwrap_or_default()) {
        let groups = hooks
            .array_value_or_create(event)
            .with_context(|| format!("its `hooks.{event}` is not a list"))?;
        let is_wanted =
            |group: &CstNode| command.is_some() && group.to_serde_value().as_ref() == Some(&entry);
        let (wanted, others): (Vec<_>, Vec<_>) = groups.elements().into_iter().partition(is_wanted);
        others.into_iter().for_each(remove_ours);
        if command.is_some() && wanted.is_empty() {
            groups.append(input(&entry));
        }
        hooks
            .get(event)
            .filter(|_| groups.elements().is_empty())
            .into_iter()
            .for_each(|empty| empty.remove());
    }
    top.get("hooks")
        .filter(|_| hooks.properties().is_empty())
        .into_iter()
        .for_each(|empty| empty.remove());
    Ok(root.to_string())
}

fn remove_ours(group: CstNode) {
    let is_ours = |node: &CstNode| node.to_serde_value().as_ref().and_then(our_command).is_some();
    let handlers = group
        .as_object()
        .and_then(|group| group.array_value("hooks"))
        .map(|list| list.elements())
        .unwrap_or_default();
    if is_ours(&group) || (!handlers.is_empty() && handlers.iter().all(is_ours)) {
        group.remove();
    } else {
        handlers.into_iter().filter(is_ours).for_each(CstNode::remove);
    }
}
