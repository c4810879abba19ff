use std::fmt;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::{Registration, RuleSet, ScopePath, Settings, ToolName, Username};

/// Whose rules these are.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Scope(ScopePath),
    /// A user's personal rules, which only tighten.
    User(Username),
    /// The rules by which an enforcer protects itself. They are never stored.
    Enforcer,
}

impl Holder {
    pub fn scope(&self) -> Option<&ScopePath> {
        match self {
            Self::Scope(path) => Some(path),
            Self::User(_) | Self::Enforcer => None,
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scope(path) if path.is_instance() => f.write_str("the instance"),
            Self::Scope(path) => path.fmt(f),
            Self::Enforcer => f.write_str("Toolgate's own safeguards"),
            Self::User(name) => write!(f, "the personal rules of {name}"),
        }
    }
}

/// One link of a policy's chain: what one scope, or one user, has to say.
#[derive(Debug, Clone)]
pub struct Layer {
    pub holder: Holder,
    pub settings: Settings,
    pub rules: RuleSet,
    /// MCP tools registered here, for this scope and all below it.
    pub mcp_tools: OrdMap<ToolName, Registration>,
}

impl Layer {
    pub fn new(holder: Holder) -> Self {
        let (settings, rules, mcp_tools) = Default::default();
        Self { holder, settings, rules, mcp_tools }
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.rules.is_empty() && self.mcp_tools.is_empty() && self.settings == Settings::default()
    }
}
