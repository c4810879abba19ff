use std::process::ExitCode;

use anyhow::Result;
use toolgate_domain::ScopePath;

use crate::say;

/// Print a ready-made policy file, to keep and edit as your own
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate preset starter --scope acme > acme.toml")]
pub struct Preset {
    name: Name,

    /// The group that the file is for
    #[arg(long, value_name = "PATH", default_value = "acme")]
    scope: ScopePath,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// Allows common read-only work, denies secrets and force pushes, and leaves the rest to the agent
    Starter,
}

impl Preset {
    pub fn run(self) -> Result<ExitCode> {
        let text = match self.name {
            Name::Starter => include_str!("../presets/starter.toml"),
        };
        say!(
            "{}",
            text.trim_end().replacen("scope = \"acme\"", &format!("scope = \"{}\"", self.scope), 1)
        );
        Ok(ExitCode::SUCCESS)
    }
}
