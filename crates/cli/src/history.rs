//! A scope's policy as it is and as it was.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use toolgate_domain::{Revised, Revision, ScopePath, limits, visible};
use toolgate_policy_file::FileText;

use crate::plan::{Consent, edit_line};
use crate::remote::Remote;
use crate::say;
use crate::style::{DIM, NOTE};

/// Print a scope's own rules and settings as a policy file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate export acme > acme.toml\n  toolgate export acme --revision 12"
)]
pub struct Export {
    /// The group or project [default: the group chosen at login]
    scope: Option<ScopePath>,

    /// As this revision left it; see toolgate history
    #[arg(long, value_name = "N")]
    revision: Option<Revision>,

    /// Print the file inside JSON
    #[arg(long)]
    json: bool,
}

/// List the revisions of a scope's rules and settings, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate history acme")]
pub struct History {
    /// The group or project [default: the group chosen at login]
    scope: Option<ScopePath>,

    /// Only those earlier than this one
    #[arg(long, value_name = "N")]
    before: Option<Revision>,

    /// Print as JSON
    #[arg(long)]
    json: bool,
}

/// Give a scope the rules and settings of an earlier revision
///
/// It is applied like a file, as a new revision: it shows the plan and asks first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate rollback acme 12")]
pub struct Rollback {
    /// The group or project
    scope: ScopePath,

    /// From toolgate history
    revision: Revision,

    #[command(flatten)]
    consent: Consent,
}

impl Export {
    pub fn run(self) -> Result<ExitCode> {
        let remote = Remote::connect()?;
        let file: FileText = remote.post(
            "export",
            &json!({ "scope": remote.scope(self.scope)?, "revision": self.revision }),
        )?;
        crate::print_file(&file, self.json)
    }
}

impl History {
    pub fn run(self) -> Result<ExitCode> {
        let remote = Remote::connect()?;
        let list: Vec<Revised> = remote.post(
            "history",
            &json!({ "scope": remote.scope(self.scope)?, "revision": self.before }),
        )?;
        if self.json {
            say!("{}", json!(list));
            return Ok(ExitCode::SUCCESS);
        }
        for Revised { revision, at, actor, edit_count, edits } in &list {
            say!(
                "{NOTE}Revision {revision}{NOTE:#}  {}  {}",
                at.format("%Y-%m-%d %H:%M UTC"),
                visible(actor)
            );
            for edit in edits {
                say!("{}", edit_line(edit));
            }
            if *edit_count > edits.len() {
                say!("  {DIM}and {} more{DIM:#}", edit_count - edits.len());
            }
        }
        match list.get(limits::REVISIONS_PER_PAGE - 1) {
            Some(last) => say!("For earlier ones, add --before {}", last.revision),
            None if list.is_empty() => say!("There are none."),
            None => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Rollback {
    pub fn run(self) -> Result<ExitCode> {
        let remote = Remote::connect()?;
        let file: FileText =
            remote.post("export", &json!({ "scope": self.scope, "revision": self.revision }))?;
        self.consent
            .apply(&remote, &[FileText { name: format!("revision {}", self.revision), ..file }])
    }
}
