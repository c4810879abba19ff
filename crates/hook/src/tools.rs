//! Maps each agent's tools onto the catalogue.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};
use toolgate_domain::Call;

use crate::Agent::{self, Claude, Codex, Copilot, Gemini};
use crate::event::Event;
use crate::patch::{patched_files, urls_in};

/// The catalogue's one tool in `agent_internal`.
pub const BOOKKEEPING: &str = "notify_me_when";

#[derive(Debug, Clone, Copy)]
enum Shape {
    Shell,
    PowerShell,
    /// A catalogue tool, and the agent's name for its path.
    File(&'static str, &'static str),
    /// A catalogue tool, and the agent's name for its folder.
    Folder(&'static str, &'static str),
    ManyFiles,
    Patch,
    Fetch,
    Plain(&'static str),
}
use Shape::*;

const CREATE: &str = "create_file_with_contents";

#[rustfmt::skip]
const TOOLS: &[(Agent, &[&str], Shape)] = &[
    // `Shell` is Cursor's and `run_in_terminal` is VS Code's; both load Claude's settings.
    (Claude, &["Bash", "Monitor", "Shell", "run_in_terminal"], Shell),
    (Claude, &["PowerShell"], PowerShell),
    (Claude, &["Read"], File("read_file", "file_path")),
    (Claude, &["LSP", "read_file"], File("read_file", "filePath")),
    (Claude, &["Write"], File(CREATE, "file_path")),
    (Claude, &["create_file"], File(CREATE, "filePath")),
    (Claude, &["Edit", "MultiEdit"], File("edit_file", "file_path")),
    (Claude, &["replace_string_in_file", "insert_edit_into_file"], File("edit_file", "filePath")),
    (Claude, &["NotebookEdit"], File("edit_file", "notebook_path")),
    (Claude, &["Glob"], Folder("find_files", "path")),
    (Claude, &["Grep"], Folder("grep", "path")),
    (Claude, &["LS"], Folder("list_dir", "path")),
    (Claude, &["WebFetch"], Fetch),
    (Claude, &["WebSearch"], Plain("web_search")),
    (Claude, &["Agent", "Task", "Workflow"], Plain("start_subagent")),
    (Claude, &[
        "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "BashOutput", "KillShell",
        "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ToolSearch", "Skill", "ListAgents", "ReportFindings",
        "ScheduleWakeup", "CronList", "StructuredOutput",
    ], Plain(BOOKKEEPING)),

    (Codex, &["Bash"], Shell),
    (Codex, &["apply_patch"], Patch),
    (Codex, &["view_image"], File("read_file", "path")),
    (Codex, &["spawn_agent"], Plain("start_subagent")),
    (Codex, &[
        "update_plan", "request_user_input", "get_goal", "create_goal", "update_goal", "tool_search", "wait_agent",
        "close_agent", "list_agents",
    ], Plain(BOOKKEEPING)),

    (Gemini, &["run_shell_command"], Shell),
    (Gemini, &["read_file"], File("read_file", "file_path")),
    (Gemini, &["write_file"], File(CREATE, "file_path")),
    (Gemini, &["replace"], File("edit_file", "file_path")),
    (Gemini, &["read_many_files"], ManyFiles),
    (Gemini, &["list_directory"], Folder("list_dir", "dir_path")),
    (Gemini, &["glob"], Folder("find_files", "dir_path")),
    (Gemini, &["grep_search", "search_file_content"], Folder("grep", "dir_path")),
    (Gemini, &["web_fetch"], Fetch),
    (Gemini, &["google_web_search"], Plain("web_search")),
    (Gemini, &["invoke_agent", "codebase_investigator"], Plain("start_subagent")),
    (Gemini, &[
        "write_todos", "ask_user", "enter_plan_mode", "exit_plan_mode", "activate_skill", "get_internal_docs",
        "update_topic", "complete_task",
    ], Plain(BOOKKEEPING)),

    (Copilot, &["bash"], Shell),
    (Copilot, &["powershell"], PowerShell),
    (Copilot, &["view"], File("read_file", "path")),
    (Copilot, &["create"], File(CREATE, "path")),
    (Copilot, &["edit"], File("edit_file", "path")),
    (Copilot, &["apply_patch"], Patch),
    (Copilot, &["glob"], Folder("find_files", "path")),
    (Copilot, &["grep", "rg"], Folder("grep", "path")),
    (Copilot, &["web_fetch"], Fetch),
    (Copilot, &["web_search"], Plain("web_search")),
    (Copilot, &["task"], Plain("start_subagent")),
    (Copilot, &[
        "report_intent", "update_todo", "ask_user", "read_bash", "list_bash", "stop_bash", "skill", "task_complete",
        "exit_plan_mode", "read_agent", "list_agents",
    ], Plain(BOOKKEEPING)),
];

/// The call that the event stands for, then other things that it also is or might be. Only
/// explicit restrictions bind those.
pub fn calls(event: &Event, workspace: &str, home: &Path) -> Result<Vec<Call>> {
    let known = TOOLS
        .iter()
        .find(|(agent, names, _)| *agent == event.agent && names.contains(&event.tool.as_str()));
    let mut calls = match known.filter(|_| event.mcp.is_none()) {
        Some((_, _, shape)) => shaped(*shape, &event.input),
        None => {
            let arguments = if event.input.is_null() { json!({}) } else { event.input.clone() };
            other_names(event).into_iter().map(|name| Call::new(name, arguments.clone())).collect()
        }
    };
    for call in &mut calls {
        Call::check_tool_name(&call.tool)?;
        let cwd = call.cwd.as_ref().map_or(event.cwd.clone(), |inner| event.cwd.join(inner));
        [call.cwd, call.home] =
            [cwd.as_path(), home].map(|path| Some(path.to_string_lossy().into()));
        call.workspace = Some(workspace.into());
    }
    Ok(calls)
}

fn other_names(event: &Event) -> Vec<String> {
    let Event { agent, tool, .. } = event;
    match &event.mcp {
        Some((server, tool)) => vec![format!("mcp__{server}__{tool}")],
        None if tool.starts_with("mcp__") && *agent != Gemini => vec![tool.clone()],
        // Copilot writes `<server>-<tool>`, and either can hold a dash.
        None if *agent == Copilot && tool.contains('-') => {
            let splits = tool
                .rmatch_indices('-')
                .filter_map(|(at, _)| tool.get(..at).zip(tool.get(at + 1..)));
            splits.take(16).map(|(server, tool)| format!("mcp__{server}__{tool}")).collect()
        }
        // The prefix keeps a stranger from passing as the catalogue's tool of the same name.
        None => vec![format!("{agent}:{tool}")],
    }
}

fn shaped(shape: Shape, input: &Value) -> Vec<Call> {
    let text = |key: &str| input.get(key).and_then(Value::as_str);
    let mut arguments: Map<String, Value> = input.as_object().cloned().unwrap_or_default();
    let mut others = Vec::new();
    let tool = match shape {
        Shell | PowerShell => return shell(input, matches!(shape, PowerShell)),
        File(tool, key) => {
            let path = arguments.remove(key).unwrap_or_default();
            arguments.insert("file_path".into(), path);
            tool
        }
        Folder(tool, key) => {
            let is_given = |folder: &Value| !folder.is_null() && *folder != "";
            let folder = [key, "paths"]
                .map(|key| arguments.remove(key))
                .into_iter()
                .flatten()
                .find(is_given)
                .unwrap_or(".".into());
            let globs = ["glob", "include", "include_pattern"]
                .into_iter()
                .filter_map(text)
                .filter(|glob| names_files(glob));
            let base = folder.as_str().unwrap_or(".");
            others.extend(globs.map(|glob| {
                Call::new("read_files", json!({ "file_globs": [Path::new(base).join(glob)] }))
            }));
            let leaves_folder = |glob: &&str| {
                tool == "find_files" && (glob.starts_with(['/', '~']) || glob.contains(".."))
            };
            arguments.extend(
                text("pattern")
                    .filter(leaves_folder)
                    .map(|glob| ("file_globs".into(), json!([glob]))),
            );
            let key = match tool {
                _ if folder.is_array() => "file_paths",
                "grep" => "search_directory",
                _ => "directory",
            };
            arguments.insert(key.into(), folder);
            tool
        }
        ManyFiles => {
            let globs = ["include", "paths"].into_iter().filter_map(|key| arguments.remove(key));
            let whole_folder = |glob: Value| {
                glob.as_str()
                    .filter(|text| text.ends_with('/'))
                    .map_or(glob.clone(), |text| format!("{text}*").into())
            };
            let globs: Value = globs
                .flat_map(|globs| globs.as_array().cloned().unwrap_or(vec![globs]))
                .map(whole_folder)
                .collect();
            arguments.insert("file_globs".into(), globs);
            "read_files"
        }
        Patch => {
            let text = input
                .as_str()
                .or(text("command"))
                .or(text("input"))
                .or(text("patch"))
                .unwrap_or_default();
            // A move could carry a file out from under a rule on reading it.
            let moves = text
                .contains("*** Move to:")
                .then(|| Call::new("read_files", json!({ "file_paths": patched_files(text) })));
            return [patch(text)].into_iter().chain(moves).collect();
        }
        Fetch => {
            if !arguments.contains_key("url") {
                arguments.insert("urls".into(), urls_in(text("prompt").unwrap_or_default()).into());
            }
            "fetch_url"
        }
        Plain(tool) => tool,
    };
    [Call::new(tool, arguments.into())].into_iter().chain(others).collect()
}

/// Whether a search's filter singles out files by name, as `.env*` does and `src/**` does not.
fn names_files(glob: &str) -> bool {
    !glob.starts_with('!')
        && glob.rsplit('/').next().is_some_and(|name| name.contains(char::is_alphanumeric))
}

fn patch(text: &str) -> Call {
    Call::new("edit_file", json!({ "file_paths": patched_files(text), "patch": text }))
}

/// The description is left out, so that a retry has the digest that was approved.
fn shell(input: &Value, is_powershell: bool) -> Vec<Call> {
    let command = input.get("command").unwrap_or(&Value::Null);
    let arguments = if is_powershell {
        json!({ "command": command, "shell": "powershell" })
    } else {
        json!({ "command": command })
    };
    let cwd = ["dir_path", "workdir", "working_directory"]
        .iter()
        .find_map(|key| input.get(key)?.as_str())
        .map(Into::into);
    let mut calls = vec![Call { cwd, ..Call::new("run_command", arguments) }];
    // Codex applies a patch itself when a command, perhaps after one `cd`, is `apply_patch`.
    if let Some(line) = command.as_str().filter(|line| {
        line.contains("*** Begin Patch")
            && (line.contains("apply_patch") || line.contains("applypatch"))
    }) {
        let moved = line.trim_start().strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
        calls.push(Call {
            cwd: moved.map(|(folder, _)| folder.trim().trim_matches(['\'', '"']).into()),
            ..patch(line)
        });
    }
    calls
}
