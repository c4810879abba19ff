use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use toolgate_domain::matcher::quote;
use toolgate_domain::{
    Approvals, Basis, Call, Context, Decision, JudgedPart, Mode, Policy, ScopePath, Surface,
    Verdict, limits, visible,
};
use toolgate_policy_file::PolicyFile;

use crate::offline;
use crate::style::{self, DIM};

/// Decide calls from policy files, with no server
///
/// Give one shell line after --, to see each part's verdict and rule. Or give --json and one call
/// a line on standard input, for one verdict a line. Nothing is ever run.
///
/// Exits 0 whatever the verdicts, 1 if an input line was not a call, and 2 for a bad policy.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  toolgate check --policy acme.toml -- 'git status && git push -f'
  echo '{"tool": "read_file", "arguments": {"file_path": ".env"}}' | toolgate check --policy acme.toml --json"#)]
pub struct Check {
    /// Policy files, one for each scope
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    policy: Vec<PathBuf>,

    /// Where the agent works [default: the deepest scope given]
    #[arg(long, value_name = "PATH")]
    scope: Option<ScopePath>,

    /// web, local or background
    #[arg(long, default_value = "local")]
    surface: Surface,

    /// plan, build or auto
    #[arg(long, default_value = "build")]
    mode: Mode,

    /// Print verdicts as JSON
    #[arg(long, required_unless_present = "line")]
    json: bool,

    /// A shell line, judged as if it ran in this folder
    #[arg(last = true)]
    line: Vec<String>,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let policy = offline::policy(&PolicyFile::read_all(&self.policy)?, self.scope.as_ref())?;
        let context = Context::new(self.surface, self.mode, chrono::Utc::now());
        let line = match self.line.as_slice() {
            [] => return judge_lines(&policy, &context),
            [line] => line.clone(),
            words => words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
        };
        let [cwd, home] = [std::env::current_dir().ok(), std::env::home_dir()]
            .map(|path| Some(path?.to_str()?.to_owned()));
        let call = Call { cwd, home, ..Call::shell(&line) };
        let split = call.split();
        let judgement = policy.judge(&split, &context, &Approvals::default());
        let (decision, mut out) = (judgement.decision(), anstream::stdout().lock());
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&decision)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        for JudgedPart { part, depth, ruling } in &judgement.parts {
            let (indent, text) = ("  ".repeat(*depth), visible(&part.text));
            match ruling {
                Some(ruling) => {
                    writeln!(out, "{}  {indent}{text}", style::verdict(ruling.verdict))?;
                    writeln!(out, "       {indent}{DIM}{}{DIM:#}", ruling.explain(Some(part)))?;
                }
                None => writeln!(out, "       {indent}{text}")?,
            }
        }
        writeln!(out, "\n{}  {}", style::verdict(decision.verdict), decision.reason)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A line that is not a call is denied, so that answers stay in step with questions.
fn judge_lines(policy: &Policy, context: &Context) -> Result<ExitCode> {
    let (mut input, mut out) =
        (BufReader::new(std::io::stdin().lock()), BufWriter::new(std::io::stdout().lock()));
    let (mut bytes, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for number in 1_u64.. {
        // A program may wait for each answer before it asks again.
        if !input.buffer().contains(&b'\n') {
            out.flush()?;
        }
        bytes.clear();
        if input.by_ref().take(limits::CALL_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let call = if bytes.len() > limits::CALL_BYTES && !bytes.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err(format!("it is over {} MiB", limits::CALL_BYTES >> 20))
        } else if line.is_empty() {
            continue;
        } else {
            serde_json::from_slice::<Call>(line).map_err(|error| visible(&error.to_string()))
        };
        let decision = match call {
            Ok(call) => policy.judge(&call.split(), context, &Approvals::default()).decision(),
            Err(why) => {
                let reason = format!("input line {number} is not a call in UTF-8 JSON: {why}");
                eprintln!("error: {reason}");
                status = ExitCode::FAILURE;
                Decision { verdict: Verdict::Deny, basis: Basis::Uncertain, reason, rule: None }
            }
        };
        serde_json::to_writer(&mut out, &decision).map_err(std::io::Error::from)?;
        out.write_all(b"\n")?;
    }
    out.flush()?;
    Ok(status)
}
