//! Files that come with Toolgate.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use toolgate_domain::ScopePath;
use toolgate_policy_file::{self as policy_file, FileText};

use crate::say;

/// Print a ready-made policy file to keep and edit as your own, or list them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate preset\n  toolgate preset starter --scope acme > acme.toml"
)]
pub struct Preset {
    /// starter, read-only, protect-secrets or locked-down
    #[arg(value_parser = policy_file::Preset::named)]
    name: Option<policy_file::Preset>,

    /// The group that the file is for
    #[arg(long, value_name = "PATH", default_value = "acme")]
    scope: ScopePath,

    /// Print as JSON
    #[arg(long)]
    json: bool,
}

/// Print the JSON Schema of policy files, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate schema > policy.schema.json")]
pub struct Schema {
    /// Print it on one line
    #[arg(long)]
    json: bool,
}

impl Preset {
    pub fn run(self) -> Result<ExitCode> {
        let all = policy_file::Preset::ALL;
        match self.name {
            Some(preset) => {
                return crate::print_file(
                    &FileText { name: preset.name.into(), text: preset.text(&self.scope) },
                    self.json,
                );
            }
            None if self.json => {
                say!("{}", json!(all.map(|it| json!({ "name": it.name, "summary": it.summary }))))
            }
            None => say!("{}", all.map(|it| format!("{:17}{}", it.name, it.summary)).join("\n")),
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Schema {
    pub fn run(self) -> Result<ExitCode> {
        let schema = policy_file::schema();
        say!("{}", if self.json { schema.to_string() } else { format!("{schema:#}") });
        Ok(ExitCode::SUCCESS)
    }
}
