//! Ready-made policy files.

use toolgate_domain::{Invalid, ScopePath};

#[derive(Debug, Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    pub summary: &'static str,
    text: &'static str,
}

macro_rules! preset {
    ($name:literal, $summary:literal) => {
        Preset {
            name: $name,
            summary: $summary,
            text: include_str!(concat!("../presets/", $name, ".toml")),
        }
    };
}

impl Preset {
    pub const ALL: [Self; 4] = [
        preset!(
            "starter",
            "Allows common read-only work, denies secrets and force pushes, and leaves the rest to the agent."
        ),
        preset!(
            "read-only",
            "Agents may look at the workspace and change nothing. Any command that is not a known reader is denied."
        ),
        preset!(
            "protect-secrets",
            "Denies the usual credential files and the commands that print credentials, and says nothing else."
        ),
        preset!(
            "locked-down",
            "No auto mode, web tools or MCP tools. Every command and edit asks, and no scope below can loosen that."
        ),
    ];

    pub fn named(name: &str) -> Result<Self, Invalid> {
        let found =
            Self::ALL.into_iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            Invalid(format!("the presets are {}", Self::ALL.map(|preset| preset.name).join(", ")))
        })
    }

    /// The file, for a group.
    pub fn text(&self, scope: &ScopePath) -> String {
        self.text.replacen("scope = \"acme\"", &format!("scope = \"{scope}\""), 1)
    }
}
