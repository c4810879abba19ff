use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{checked_text, quoted};
use crate::{Invalid, catalogue, limits};

/// A user's name, in lower case. An e-mail address is a valid one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Username(Arc<str>);
checked_text!(Username);

impl FromStr for Username {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if is_name(text, b"_-.@+") && text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Ok(Self(text.to_ascii_lowercase().into()));
        }
        Err(Invalid(format!(
            "{} is not a username: use up to {} letters, digits and _-.@+, \
             starting with a letter or a digit",
            quoted(text),
            limits::NAME_CHARS
        )))
    }
}

/// A tool's name as a rule or a registration spells it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ToolName(Arc<str>);
checked_text!(ToolName);

impl ToolName {
    /// The server in a name of the form `mcp__<server>__<tool>`.
    pub fn mcp_server(&self) -> Option<&str> {
        mcp_server_of(&self.0)
    }
}

impl FromStr for ToolName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if is_name(text, b"_-./:") {
            return Ok(Self(text.into()));
        }
        Err(Invalid(format!(
            "{} is not a tool name: use up to {} letters, digits and _-./: \
             (to cover many tools, name a group or an MCP server)",
            quoted(text),
            limits::NAME_CHARS
        )))
    }
}

/// Reads a built-in or an MCP name. Whether an MCP tool is registered depends on the scope.
pub(crate) fn parse_tool(text: &str) -> Result<ToolName, Invalid> {
    let name: ToolName = text.parse()?;
    if name.mcp_server().is_some() || catalogue::find(name.as_str()).is_some() {
        return Ok(name);
    }
    Err(Invalid(catalogue::unknown_tool(name.as_str(), catalogue::built_in().iter().copied())))
}

pub(crate) fn mcp_server_of(tool: &str) -> Option<&str> {
    let (server, tool) = tool.strip_prefix("mcp__")?.split_once("__")?;
    (!server.is_empty() && !tool.is_empty()).then_some(server)
}

/// Reads an MCP server's name, in lower case. `__` would make tool names ambiguous.
pub fn parse_server(text: &str) -> Result<String, Invalid> {
    let text = text.trim();
    if is_name(text, b"_-.") && !text.contains("__") && !text.ends_with('_') {
        return Ok(text.to_ascii_lowercase());
    }
    Err(Invalid(format!(
        "{} is not an MCP server name: write the <server> of mcp__<server>__<tool>, \
         in letters, digits and _-. with no double or trailing underscore",
        quoted(text)
    )))
}

fn is_name(text: &str, punctuation: &[u8]) -> bool {
    (1..=limits::NAME_CHARS).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || punctuation.contains(&b))
}

/// Tidies free text, such as a reason, into one line that is safe in a terminal or a log.
pub fn check_text(what: &str, text: &str, most_chars: usize) -> Result<String, Invalid> {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.is_empty() {
        Err(Invalid(format!("{what} is empty")))
    } else if line.chars().count() > most_chars {
        Err(Invalid(format!("{what} is longer than {most_chars} characters")))
    } else if line.chars().any(char::is_control) {
        Err(Invalid(format!("{what} holds a control character; remove it")))
    } else {
        Ok(line)
    }
}
