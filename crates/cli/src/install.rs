use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use toolgate_client::{Config, Disk, Folders, write_whole};

use toolgate_hook::Agent;

use crate::style::{self, NOTE};
use crate::{hook_settings, managed, say};

pub const TRUST_IN_CODEX: &str =
    "Codex skips a new or changed hook until you trust it: start codex and run /hooks.";

#[derive(clap::Args)]
struct Change {
    /// claude, codex, gemini or copilot
    agent: Agent,

    /// Show the change without making it
    #[arg(long)]
    dry_run: bool,

    /// Print the change as JSON
    #[arg(long)]
    json: bool,
}

/// Add Toolgate's hook to an agent's settings
///
/// Shows the change, and keeps every other hook and setting.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate install claude\n  toolgate install codex --managed --hook /usr/local/bin/toolgate-hook"
)]
pub struct Install {
    #[command(flatten)]
    change: Change,

    /// Change nothing; print the files that an admin deploys, which users cannot remove
    #[arg(long)]
    managed: bool,

    /// Where toolgate-hook is [default: beside toolgate, else on the PATH]
    #[arg(long, value_name = "FILE")]
    hook: Option<PathBuf>,

    /// Refuse an ask with an approval link, for runs in which nobody can answer a prompt
    #[arg(long)]
    ask_by_link: bool,
}

impl Install {
    pub fn run(self) -> Result<ExitCode> {
        let Change { agent, dry_run, json } = self.change;
        let hook = self
            .hook
            .map_or_else(hook_settings::find_hook, |path| Ok(std::path::absolute(path)?))?;
        let command = hook_settings::command(agent, &hook, self.ask_by_link);
        if self.managed {
            return managed::print(agent, &command, json);
        }
        anyhow::ensure!(hook.is_file(), "there is no hook at {}", hook.display());
        self.change.make(Some(&command))?;
        if dry_run {
            return Ok(ExitCode::SUCCESS);
        }
        if Config::load().is_ok_and(|config| config.agent_token.is_some()) {
            eprintln!("Check it with: toolgate doctor");
        } else {
            anstream::eprintln!(
                "{NOTE}The hook refuses every call until you run `toolgate login`.{NOTE:#}"
            );
        }
        if agent == Agent::Codex {
            anstream::eprintln!("{NOTE}{TRUST_IN_CODEX}{NOTE:#}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Take Toolgate's hook out of an agent's settings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate uninstall claude")]
pub struct Uninstall {
    #[command(flatten)]
    change: Change,
}

impl Uninstall {
    pub fn run(self) -> Result<ExitCode> {
        self.change.make(None).map(|()| ExitCode::SUCCESS)
    }
}

impl Change {
    fn make(&self, command: Option<&str>) -> Result<()> {
        let file = hook_settings::file(self.agent, &Folders::find()?.home);
        let before = hook_settings::read(&file)?;
        let after = hook_settings::edited(self.agent, &before, command)
            .with_context(|| format!("{} is left as it was", file.display()))?;
        let is_changed =
            before.trim_start_matches('\u{feff}') != after.trim_start_matches('\u{feff}');
        if is_changed && !self.dry_run {
            // A link into someone's dotfiles stays a link.
            write_whole(&Disk::default().resolve(&file), &after)?;
        }
        let diff = style::diff(&before, &after);
        if self.json {
            say!("{}", json!({ "file": file, "changed": is_changed, "diff": diff }));
            return Ok(());
        }
        if is_changed {
            style::show_diff(&diff)?;
        }
        let outcome = match (is_changed, self.dry_run) {
            (false, _) => "Nothing to change in",
            (true, true) => "Would change",
            (true, false) => "Changed",
        };
        say!("{outcome} {}.", file.display());
        Ok(())
    }
}
