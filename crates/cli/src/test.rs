use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use toolgate_domain::{Approvals, Context, visible};
use toolgate_policy_file::PolicyFile;

use crate::style::{BAD, GOOD};
use crate::{offline, say, status};

/// Run the [[test]] cases of policy files, with no server
///
/// Each file's cases are judged under that file and those given for the scopes above it.
/// Exits 1 if a case fails or there are none, and 2 for a bad policy.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate test policy/")]
pub struct Test {
    /// Policy files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn run(self) -> Result<ExitCode> {
        let files = PolicyFile::read_all(&self.files)?;
        let (mut passed, mut failures) = (0, Vec::new());
        let (layers, mut warnings) = (offline::layers(&files), Vec::new());
        for file in &files {
            let policy = offline::chain(&layers, &file.document.scope);
            warnings.extend(file.document.warnings(&policy, chrono::Utc::now()));
            for (case, call) in
                file.tests.iter().flat_map(|case| case.calls.iter().map(move |call| (case, call)))
            {
                let context = Context::new(case.surface, case.mode, chrono::Utc::now());
                let got = policy.judge(&call.split(), &context, &Approvals::default()).decision();
                if got.verdict == case.expect && case.basis.is_none_or(|basis| basis == got.basis) {
                    passed += 1;
                    continue;
                }
                let expected = case
                    .basis
                    .map_or(case.expect.to_string(), |basis| format!("{} ({basis})", case.expect));
                if !self.json {
                    say!(
                        "{BAD}FAIL{BAD:#} {}:{}: {} {}",
                        file.name,
                        case.line,
                        visible(&call.tool),
                        visible(&call.arguments.to_string())
                    );
                    say!(
                        "     expected {expected}, got {} ({}): {}",
                        got.verdict,
                        got.basis,
                        got.reason
                    );
                }
                failures.push(json!({ "file": file.name, "line": case.line, "call": call, "expected": expected, "got": got }));
            }
        }
        if !self.json && !warnings.is_empty() {
            say!("{}", crate::plan::warning_lines(&warnings).trim_end());
        }
        match (passed, failures.len()) {
            _ if self.json => {
                say!("{}", json!({ "passed": passed, "failures": failures, "warnings": warnings }))
            }
            (0, 0) => say!("There are no cases. Add a [[test]] with `command` and `expect`."),
            (_, 0) => say!("{GOOD}{passed} passed{GOOD:#}"),
            (_, failed) => say!("{passed} passed, {BAD}{failed} failed{BAD:#}"),
        }
        Ok(status(passed > 0 && failures.is_empty()))
    }
}
