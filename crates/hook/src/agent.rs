//! The agents, and where each keeps its hook settings.

use std::path::{Path, PathBuf};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Copilot,
}

impl std::str::FromStr for Agent {
    type Err = toolgate_domain::Invalid;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        toolgate_domain::parse_choice(text)
    }
}

impl Agent {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot CLI",
        }
    }

    /// The folder of the user's own settings.
    pub fn folder(self, home: &Path) -> PathBuf {
        let chosen = |variable| {
            std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
        };
        match self {
            Self::Claude => chosen("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")),
            Self::Codex => chosen("CODEX_HOME").unwrap_or(home.join(".codex")),
            Self::Gemini => chosen("GEMINI_CLI_HOME").unwrap_or(home.into()).join(".gemini"),
            Self::Copilot => chosen("COPILOT_HOME").unwrap_or(home.join(".copilot")),
        }
    }

    /// The folder of the settings that an admin manages.
    pub fn managed_folder(self) -> &'static Path {
        Path::new(match (self, cfg!(target_os = "macos")) {
            (Self::Claude, true) => "/Library/Application Support/ClaudeCode",
            (Self::Claude, false) => "/etc/claude-code",
            (Self::Codex, _) => "/etc/codex",
            (Self::Gemini, true) => "/Library/Application Support/GeminiCli",
            (Self::Gemini, false) => "/etc/gemini-cli",
            (Self::Copilot, _) => "/etc/github-copilot",
        })
    }

    /// The files in [`Agent::folder`] that can add, change or turn off hooks. Ours goes in the first.
    pub fn hook_files(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["settings.json", "settings.local.json"],
            Self::Codex => &["hooks.json", "config.toml"],
            Self::Gemini => &["settings.json", "trustedFolders.json", ".env"],
            Self::Copilot => &["hooks/toolgate.json", "hooks/", "config.json", "settings.json"],
        }
    }

    /// The same in a project.
    pub fn project_hook_files(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
            Self::Codex => &[".codex/hooks.json", ".codex/config.toml"],
            Self::Gemini => &[".gemini/settings.json", ".gemini/.env"],
            Self::Copilot => &[".github/hooks/", ".github/copilot/"],
        }
    }
}
