use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use toolgate_domain::{Digest, Edit, Preview, Warning, visible};
use toolgate_policy_file::FileText;

use crate::remote::{Remote, checked, progress};
use crate::style::{self, BAD, DIM, GOOD, NOTE};
use crate::{person, say};

/// Show what applying policy files would change
///
/// Lists the rules and settings that change, the verdicts that change with them here and in the scopes below, and warnings.
/// Exits 2 for a bad policy, and with --check 3 if anything would change.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate plan policy/")]
pub struct Plan {
    /// Policy files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Exit 3 if the server differs from the files
    #[arg(long)]
    check: bool,

    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
}

/// Make each scope match its policy file, all at once or not at all
///
/// Shows the plan and asks first. Exits 2 for a bad policy, and 1 if the policy has moved since the plan.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolgate apply policy/\n  toolgate apply --yes --plan \"$FINGERPRINT\" policy/"
)]
pub struct Apply {
    /// Policy files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask first
    #[arg(long)]
    yes: bool,

    /// Apply only the earlier plan that had this fingerprint
    #[arg(long, value_name = "FINGERPRINT")]
    plan: Option<Digest>,

    /// Print the plan and the outcome as JSON
    #[arg(long, requires = "yes")]
    json: bool,
}

fn preview(remote: &Remote, files: &[FileText]) -> Result<Preview> {
    progress("Planning…");
    let preview = remote.post("plan", &json!({ "files": files }));
    progress("");
    preview
}

impl Plan {
    pub fn run(self) -> Result<ExitCode> {
        let (files, _) = checked(&self.files)?;
        let preview = preview(&Remote::connect()?, &files)?;
        if self.json {
            say!("{}", serde_json::to_string(&preview)?);
        } else {
            show(&preview)?;
        }
        Ok(ExitCode::from(if self.check && !preview.changes.is_empty() { 3 } else { 0 }))
    }
}

impl Apply {
    pub fn run(self) -> Result<ExitCode> {
        let (files, _) = checked(&self.files)?;
        self.consent.apply(&Remote::connect()?, &files)
    }
}

impl Consent {
    pub fn apply(self, remote: &Remote, files: &[FileText]) -> Result<ExitCode> {
        let (preview, mut revision) = (preview(remote, files)?, Value::Null);
        if !self.json {
            show(&preview)?;
        }
        if !preview.changes.is_empty() {
            person::confirm("Apply this?", self.yes)?;
            let body =
                json!({ "files": files, "fingerprint": self.plan.unwrap_or(preview.fingerprint) });
            revision =
                remote.post::<Value>("apply", &body)?.get("revision").cloned().unwrap_or_default();
        }
        if self.json {
            say!("{}", json!({ "plan": preview, "revision": revision }));
        } else if !revision.is_null() {
            say!("{GOOD}Applied{GOOD:#} as revision {revision}.");
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn edit_line(Edit { action, subject, before, after, .. }: &Edit) -> String {
    let (noun, verb) = action.split_once('.').unwrap_or_default();
    let (style, sign) = [("created", (GOOD, '+')), ("deleted", (BAD, '-'))]
        .iter()
        .find(|it| it.0 == verb)
        .map_or((NOTE, '~'), |it| it.1);
    let values: Vec<_> = [before, after]
        .into_iter()
        .filter(|list| !list.is_empty())
        .map(|list| list.join(", "))
        .collect();
    let was = if verb == "updated" && after.is_empty() { "no longer " } else { "" };
    format!("  {style}{sign}{style:#} {noun} {subject}  {DIM}{was}{}{DIM:#}", values.join(" → "))
}

pub fn warning_lines(warnings: &[Warning]) -> String {
    let line = |Warning { file, line, message }: &Warning| {
        format!("{NOTE}warning{NOTE:#} {}:{}: {message}\n", visible(file), line.unwrap_or(1))
    };
    warnings.iter().map(line).collect()
}

fn show(
    Preview { fingerprint, changes, verdicts, calls_left_out, warnings }: &Preview,
) -> Result<()> {
    let mut text = String::new();
    for edits in changes.chunk_by(|a, b| a.scope == b.scope) {
        text.extend(edits.first().map(|edit| format!("Changes in {}\n", edit.scope)));
        text.extend(edits.iter().map(|edit| edit_line(edit) + "\n").chain(["\n".into()]));
    }
    if !verdicts.is_empty() {
        text += "Verdicts that change\n";
        for shift in verdicts {
            let [before, after] = [shift.before, shift.after].map(style::verdict);
            text += &format!(
                "  {before} → {after}  {}  {DIM}on {}; in {}{DIM:#}\n",
                shift.subject,
                shift.on.join(", "),
                shift.places()
            );
        }
        text += "\n";
    }
    if *calls_left_out > 0 {
        text += &format!(
            "The plan is too large to try {calls_left_out} calls in every scope, so more verdicts may change.\n"
        );
    }
    text += &warning_lines(warnings);
    match changes.len() {
        0 => say!("{text}Nothing to change."),
        count => say!(
            "{text}Changes: {count}. Verdicts that change: {}. Fingerprint: {fingerprint}",
            verdicts.len()
        ),
    }
    Ok(())
}
