use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use toolgate_matcher::{ArgumentPattern, Pattern, PatternError};

use crate::digest::{from_json, to_json};
use crate::error::quoted;
use crate::names::{parse_server, parse_tool};
use crate::split::Reading;
use crate::{
    Access, Accesses, Digest, Invalid, PrivilegeGroup, Surface, Timestamp, ToolName, ToolSource,
};

/// What a rule is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Tool(ToolName),
    /// Every tool of an MCP server, registered or not. In lower case.
    Server(String),
    Group(PrivilegeGroup),
    /// Commands, paths or URLs, whichever tool they come through.
    Pattern(Arc<Pattern>),
    /// One tool's named arguments.
    Arguments {
        tool: ToolName,
        pattern: Arc<ArgumentPattern>,
    },
}

impl Target {
    /// The target as a store keeps it: its kind, the name it is on, and any arguments as JSON.
    pub fn to_parts(&self) -> (&'static str, &str, Option<String>) {
        match self {
            Self::Tool(name) => ("tool", name.as_str(), None),
            Self::Server(name) => ("server", name, None),
            Self::Group(group) => ("group", group.as_str(), None),
            Self::Pattern(pattern) => {
                ("pattern", pattern.spec().kind.as_str(), Some(to_json(pattern)))
            }
            Self::Arguments { tool, pattern } => {
                ("arguments", tool.as_str(), Some(to_json(pattern)))
            }
        }
    }

    pub fn from_parts(kind: &str, name: &str, arguments: Option<&str>) -> Result<Self, Invalid> {
        match (kind, arguments) {
            ("tool", None) => parse_tool(name).map(Self::Tool),
            ("server", None) => parse_server(name).map(Self::Server),
            ("group", None) => name.parse().map(Self::Group),
            ("pattern", Some(json)) => from_json(json).map(Self::Pattern),
            ("arguments", Some(json)) => {
                Ok(Self::Arguments { tool: parse_tool(name)?, pattern: from_json(json)? })
            }
            _ => Err(Invalid(format!("{} is not a kind of rule", quoted(kind)))),
        }
    }

    /// The one tool that it names.
    pub fn tool(&self) -> Option<&ToolName> {
        match self {
            Self::Tool(tool) | Self::Arguments { tool, .. } => Some(tool),
            _ => None,
        }
    }

    pub fn is_on_arguments(&self) -> bool {
        matches!(self, Self::Pattern(_) | Self::Arguments { .. })
    }

    pub fn source(&self) -> Option<ToolSource> {
        match self.tool() {
            Some(name) if name.mcp_server().is_none() => Some(ToolSource::Gitlab),
            named => {
                (named.is_some() || matches!(self, Self::Server(_))).then_some(ToolSource::Mcp)
            }
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(name) => write!(f, "tool {name}"),
            Self::Server(name) => write!(f, "MCP server {name}"),
            Self::Group(group) => write!(f, "group {group}"),
            Self::Pattern(pattern) => {
                write!(f, "{} `{}`", pattern.spec().kind.as_str(), pattern.spec().text)
            }
            Self::Arguments { tool, pattern } => write!(f, "tool {tool} with {pattern}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub target: Target,
    pub access: Accesses,
    /// Shown with the verdict, for the developer or the model to act on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Changes no verdict; receipts record what the rule would have done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub audit_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

impl Rule {
    /// An enforced rule with no end.
    pub fn new(target: Target, access: Accesses) -> Self {
        Self { target, access, reason: None, audit_only: false, expires_at: None }
    }

    pub fn id(&self) -> RuleId {
        let standing = !self.audit_only && self.expires_at.is_none();
        let variant = (self.audit_only, self.expires_at.map(|time| time.timestamp_millis()));
        let variant = if standing { 0 } else { leading_bits(Digest::of_json(&variant)) | 1 };
        RuleId { variant: variant as u64, ..RuleId::standing(&self.target) }
    }

    /// Checks that a rule on arguments can be read in each way that its accesses use it.
    pub fn check(&self) -> Result<(), PatternError> {
        let refuse = |key, message: &str| Err(PatternError { key, message: message.into() });
        let allows = self.access.any(|access| access == Access::Allow);
        if self.target.is_on_arguments()
            && self.access.any(|access| access == Access::AskUnlessAuto)
        {
            return refuse(
                None,
                "a rule on arguments says allow, ask or deny; leave it out to let auto mode decide",
            );
        }
        match &self.target {
            Target::Pattern(pattern) => {
                let spec = pattern.spec();
                let names_allowed_commands =
                    allows || !spec.except.is_empty() || !spec.except_commands.is_empty();
                for (key, list) in [("flags", &spec.flags), ("env", &spec.env)] {
                    if !list.is_empty() && !names_allowed_commands {
                        let why = "widens an allow or an exception; a deny or ask names its flags in the pattern itself";
                        return refuse(Some(key), &format!("`{key}` {why}"));
                    }
                }
                let restricts = self.access.any(|access| access > Access::Allow);
                if !restricts && !spec.except_commands.is_empty() {
                    return refuse(
                        Some("except_commands"),
                        "`except_commands` is for a deny or ask; remove it",
                    );
                }
                if allows {
                    pattern.check_allowing()?;
                }
                if restricts { pattern.check_restricting() } else { Ok(()) }
            }
            Target::Arguments { tool, pattern } => {
                match Reading::of(tool.as_str()).filter(|_| allows) {
                    Some(reading) => {
                        let kind = reading.kind().as_str();
                        refuse(
                            Some("argument"),
                            &format!("a glob is too loose to allow {tool}; write a `{kind}` rule"),
                        )
                    }
                    None => pattern.check(),
                }
            }
            _ => Ok(()),
        }
    }

    /// What the rule says on `surface` at `now`, whether or not it is enforced.
    pub fn says(&self, surface: Surface, now: Timestamp) -> Option<Access> {
        self.access.on(surface).filter(|_| self.expires_at.is_none_or(|end| now < end))
    }
}

/// Names a rule within its scope. It follows from the target, `audit_only` and `expires_at`, so a
/// trial or a temporary rule can stand beside the standing rule on the same target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RuleId {
    target: [u8; 16],
    variant: u64,
}

impl RuleId {
    /// The id of the enforced, endless rule on `target`. It sorts first among that target's.
    pub fn standing(target: &Target) -> Self {
        Self { target: leading_bits(Digest::of_json(target)).to_be_bytes(), variant: 0 }
    }

    pub(crate) fn same_target(self) -> std::ops::RangeInclusive<Self> {
        Self { variant: 0, ..self }..=Self { variant: u64::MAX, ..self }
    }
}

fn leading_bits(digest: Digest) -> u128 {
    digest.0.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte))
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.target))?;
        if self.variant == 0 { Ok(()) } else { write!(f, "-{:x}", self.variant) }
    }
}

impl FromStr for RuleId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (target, variant) = text.split_once('-').unwrap_or((text, "0"));
        match (u128::from_str_radix(target, 16), u64::from_str_radix(variant, 16)) {
            (Ok(target), Ok(variant)) => Ok(Self { target: target.to_be_bytes(), variant }),
            _ => Err(Invalid(format!("{} is not a rule id", quoted(text)))),
        }
    }
}

impl TryFrom<String> for RuleId {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<RuleId> for String {
    fn from(id: RuleId) -> Self {
        id.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ids are stored, so a change to how they are made needs a migration.
    #[test]
    fn an_id_is_the_start_of_the_targets_hash() {
        let rule = Rule::new(Target::Tool("grep".parse().unwrap()), Accesses::default());
        let hash = Digest::of(r#"{"tool":"grep"}"#).to_string();
        assert_eq!(rule.id().to_string(), hash[..32]);

        let trial = Rule { audit_only: true, ..rule.clone() }.id();
        assert_ne!(trial, rule.id());
        assert!(rule.id().same_target().contains(&trial));
        assert_eq!(trial.to_string().parse(), Ok(trial));
    }
}
