//! What an agent tells its hook, in one shape.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use toolgate_domain::StrictJson;

use crate::Agent;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    SessionStart,
    BeforeCall,
    /// Codex is about to prompt for a call that has already passed the hook.
    BeforePrompt,
}

#[derive(Debug)]
pub struct Event {
    pub agent: Agent,
    pub moment: Moment,
    pub session: String,
    pub cwd: PathBuf,
    /// The agent's own permission mode.
    pub mode: Option<String>,
    pub tool: String,
    pub input: Value,
    /// The server and tool, where the agent names them apart.
    pub mcp: Option<(String, String)>,
    /// Whether the agent turns an ask into a prompt.
    pub can_ask: bool,
}

impl Event {
    pub fn read(installed_for: Agent, bytes: &[u8]) -> Result<Self> {
        let StrictJson(mut payload) =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))?;
        let input = ["tool_input", "toolArgs"]
            .iter()
            .find_map(|key| payload.get_mut(key).map(Value::take))
            .unwrap_or_default();
        let text = |pointers: &[&str]| {
            pointers
                .iter()
                .find_map(|pointer| payload.pointer(pointer)?.as_str())
                .filter(|text| !text.is_empty())
        };

        // Other programs load Claude's settings too.
        let agent = if installed_for == Agent::Claude && payload.get("toolName").is_some() {
            Agent::Copilot
        } else {
            installed_for
        };
        let is_cursor = payload.get("cursor_version").is_some();
        let moment = match text(&["/hook_event_name"]).map(str::to_ascii_lowercase).as_deref() {
            Some("pretooluse" | "beforetool") | None => Moment::BeforeCall,
            Some("sessionstart") => Moment::SessionStart,
            Some("permissionrequest") if agent == Agent::Codex => Moment::BeforePrompt,
            Some(_) => {
                bail!("the hook is not for this event; run `toolgate install {installed_for}`")
            }
        };
        let cwd = PathBuf::from(text(&["/cwd", "/workspace_roots/0"]).context("it has no cwd")?);
        ensure!(cwd.is_absolute(), "its cwd is not an absolute path");
        let tool = text(&["/tool_name", "/toolName"])
            .or((moment == Moment::SessionStart).then_some(""))
            .context("it names no tool")?;
        let mcp = text(&["/mcp_context/server_name"]).zip(text(&["/mcp_context/tool_name"]));
        Ok(Self {
            agent,
            moment,
            session: text(&["/session_id", "/sessionId", "/conversation_id"])
                .context("it names no session")?
                .into(),
            cwd,
            mode: text(&["/permission_mode"]).map(|mode| mode.chars().take(64).collect()),
            tool: tool.into(),
            input: match input.as_str().filter(|text| text.trim_start().starts_with('{')) {
                Some(json) => serde_json::from_str::<StrictJson>(json)?.0,
                None => input,
            },
            mcp: mcp.map(|(server, tool)| (server.into(), tool.into())),
            can_ask: agent != Agent::Codex && !is_cursor,
        })
    }

    /// Where the session began. A call's `cwd` moves with the model's commands.
    pub fn start_folder(&self) -> PathBuf {
        let variable = match self.agent {
            Agent::Claude => std::env::var_os("CLAUDE_PROJECT_DIR"),
            Agent::Gemini => std::env::var_os("GEMINI_PROJECT_DIR"),
            Agent::Codex | Agent::Copilot => None,
        };
        variable
            .filter(|path| Path::new(path).is_absolute())
            .map_or(self.cwd.clone(), PathBuf::from)
    }
}
