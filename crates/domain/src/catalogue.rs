//! The tools that rules may name.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::error::{choice, quoted};
use crate::{PrivilegeGroup, ToolName};

const TABLES: [&str; 2] =
    [include_str!("../data/gitlab-tools.tsv"), include_str!("../data/added-tools.tsv")];

choice! {
    /// How much a tool can change. It describes; it never decides.
    pub enum ActionType { Read, Write, Destroy }
}

choice! {
    pub enum ToolSource { Gitlab, Mcp }
}

/// One entry of the catalogue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tool<'a> {
    pub name: &'a str,
    pub display_name: &'a str,
    pub group: PrivilegeGroup,
    pub category: &'a str,
    pub action_type: ActionType,
    pub source: ToolSource,
    /// A built-in tool's place in the catalogue, by which its rules are indexed.
    pub(crate) position: Option<u16>,
}

impl<'a> Tool<'a> {
    pub(crate) fn mcp(name: &'a ToolName, action_type: ActionType) -> Self {
        Self {
            name: name.as_str(),
            display_name: name.as_str(),
            group: PrivilegeGroup::RunMcpTools,
            category: "MCP",
            action_type,
            source: ToolSource::Mcp,
            position: None,
        }
    }
}

static BUILT_IN: LazyLock<Vec<Tool<'static>>> = LazyLock::new(|| {
    let mut tools: Vec<_> = rows().filter_map(parse_row).collect();
    tools.sort_unstable_by_key(|tool| tool.name);
    for (position, tool) in (0..).zip(&mut tools) {
        tool.position = Some(position);
    }
    tools
});

static BY_NAME: LazyLock<HashMap<&str, &Tool>> =
    LazyLock::new(|| built_in().iter().map(|tool| (tool.name, tool)).collect());

fn rows() -> impl Iterator<Item = &'static str> {
    TABLES.iter().flat_map(|table| table.lines().skip(1))
}

fn parse_row(row: &str) -> Option<Tool<'_>> {
    let mut cells = row.split('\t');
    Some(Tool {
        name: cells.next()?,
        group: cells.next()?.parse().ok()?,
        category: cells.next()?,
        action_type: cells.next()?.parse().ok()?,
        display_name: cells.next()?,
        source: ToolSource::Gitlab,
        position: None,
    })
}

/// The built-in tools, by name.
pub fn built_in() -> &'static [Tool<'static>] {
    &BUILT_IN
}

pub fn find(name: &str) -> Option<&'static Tool<'static>> {
    BY_NAME.get(name).copied()
}

/// Says that `name` is not in the catalogue, and which names are nearest.
pub(crate) fn unknown_tool<'a>(name: &str, known: impl Iterator<Item = Tool<'a>>) -> String {
    let wanted: String = name.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |tool: &Tool| strsim::jaro_winkler(&wanted, tool.name);
    let mut ranked: Vec<_> = known.map(|tool| (likeness(&tool), tool.name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<_> = ranked.iter().take(3).map(|(_, name)| *name).collect();
    // It is likely to be an agent's own name for the tool.
    let is_far =
        ranked.first().is_none_or(|(likeness, _)| *likeness < 0.8) && !wanted.starts_with("mcp__");
    let hint = if is_far {
        ". Every agent's shell is run_command, and its file tools are read_file and edit_file"
    } else {
        ""
    };
    format!("unknown tool {}; the nearest names are {}{hint}", quoted(name), nearest.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_own_name_for_a_tool_gets_a_hint() {
        let has_hint =
            |name| unknown_tool(name, built_in().iter().copied()).contains("agent's shell");
        assert_eq!(["Bash", "run_comand", "mcp__a__b"].map(has_hint), [true, false, false]);
    }

    #[test]
    fn every_row_is_read_and_names_are_unique() {
        assert_eq!(built_in().len(), rows().count());
        assert_eq!(BY_NAME.len(), built_in().len());
        assert_eq!(find("fetch_url").unwrap().group, PrivilegeGroup::UseNetwork);
        assert_eq!(find("run_command").unwrap().action_type, ActionType::Destroy);
    }
}
