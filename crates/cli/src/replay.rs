//! Commands on the recorded calls.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toolgate_domain::{Group, Groups, ScopePath, Timestamp, Username, visible};
use toolgate_policy_file::FileText;

use crate::remote::{Remote, checked, progress};
use crate::style::{self, DIM};
use crate::{person, say};

const SHOWN: usize = 25;

#[derive(clap::Args)]
struct Period {
    /// Whose calls, with all below it [default: the scope above any files given, else the group chosen at login]
    #[arg(long, value_name = "PATH")]
    scope: Option<ScopePath>,

    /// How far back to go
    #[arg(long, default_value = "7", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,

    /// Print everything as JSON
    #[arg(long)]
    json: bool,
}

/// Judge recorded calls under a draft, and show which verdicts would change and for whom
///
/// Nothing is changed or run. Only calls made with record_arguments on can be judged; the rest are counted apart.
/// Exits 2 for a bad policy.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate replay --days 14 policy/")]
pub struct Replay {
    /// The draft: policy files, or folders of them
    #[arg(required_unless_present = "enforce_observed", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Take audit_only rules as enforced in the draft
    #[arg(long)]
    enforce_observed: bool,

    #[command(flatten)]
    period: Period,
}

/// Show what audit_only rules would have done, and the most frequent asks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate report --scope acme --days 14")]
pub struct Report {
    #[command(flatten)]
    period: Period,
}

/// Erase recorded arguments, and keep their receipts
///
/// Exits 1 if some are still left after 100 seconds; the server then finishes by itself.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate erase acme --user dev --before 2027-03-01T00:00:00Z")]
pub struct Erase {
    /// The group or project, with all below it
    scope: ScopePath,

    /// Only this user's
    #[arg(long, value_name = "NAME")]
    user: Option<Username>,

    /// Only those of earlier calls
    #[arg(long, value_name = "TIME", value_parser = time)]
    before: Option<Timestamp>,

    /// Do not ask first
    #[arg(long)]
    yes: bool,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

fn time(text: &str) -> Result<Timestamp> {
    text.trim().parse().ok().context("give a time with its zone, such as 2027-03-01T00:00:00Z")
}

impl Period {
    /// Gives nothing if it has printed the outcome as JSON.
    fn replay(
        &self,
        files: &[FileText],
        scope: Option<ScopePath>,
        enforce_observed: bool,
    ) -> Result<Option<toolgate_domain::Replay>> {
        let remote = Remote::connect()?;
        let (scope, from) = (
            remote.scope(self.scope.clone().or(scope))?,
            chrono::Utc::now() - chrono::Days::new(self.days.into()),
        );
        let mut replay = toolgate_domain::Replay::default();
        loop {
            progress(&format!("Read {} calls…", replay.judged + replay.unrecorded));
            let body = json!({ "scope": scope, "from": from, "files": files, "enforce_observed": enforce_observed, "so_far": replay });
            replay = remote.post("replay", &body)?;
            if replay.next.is_none() {
                break;
            }
        }
        progress("");
        if self.json {
            say!("{}", json!(replay));
            return Ok(None);
        }
        say!(
            "Calls in {scope} since {}: {}",
            from.format("%Y-%m-%d %H:%M UTC"),
            replay.judged + replay.unrecorded
        );
        Ok(Some(replay))
    }
}

fn busiest(users: &BTreeMap<Username, u64>, most: usize) -> String {
    let mut users: Vec<_> = users.iter().collect();
    users.sort_by_key(|(_, calls)| std::cmp::Reverse(**calls));
    let named = users.iter().take(most).map(|(name, calls)| format!("{name} ({calls})"));
    named.chain((users.len() > most).then(|| "others".into())).collect::<Vec<_>>().join(", ")
}

fn show(heading: &str, groups: &Groups) -> Result<()> {
    let groups = groups.most_frequent();
    say!("\n{heading}{}", if groups.is_empty() { ": none" } else { "" });
    for Group { subject, before, after, calls, users, example } in groups.iter().take(SHOWN) {
        let change = if before == after {
            " ".repeat(8)
        } else {
            format!(" → {}", style::verdict(*after))
        };
        say!("{calls:>7}  {}{change}  {subject}", style::verdict(*before));
        let example =
            example.as_ref().map_or(String::new(), |text| format!("; such as `{}`", visible(text)));
        say!("{:24}{DIM}{}{example}{DIM:#}", "", busiest(users, 3));
    }
    if groups.len() > SHOWN {
        say!("--json lists {} more.", groups.len() - SHOWN);
    }
    Ok(())
}

impl Replay {
    pub fn run(self) -> Result<ExitCode> {
        let (files, scopes) = checked(&self.files)?;
        let lineage = std::iter::successors(scopes.first().cloned(), ScopePath::parent);
        let above_all =
            lineage.into_iter().find(|above| scopes.iter().all(|scope| above.contains(scope)));
        let Some(replay) = self.period.replay(&files, above_all, self.enforce_observed)? else {
            return Ok(ExitCode::SUCCESS);
        };
        say!("Judged: {}, of which {} with a value masked", replay.judged, replay.masked);
        say!(
            "Not judged, because their arguments were not recorded or have been erased: {}",
            replay.unrecorded
        );
        if replay.judged == 0 {
            say!(
                "\nThere is nothing to replay. Turn on record_arguments, and let agents work for a while."
            );
            return Ok(ExitCode::SUCCESS);
        }
        show("Verdicts that the draft changes", &replay.changes)?;
        if !replay.users.is_empty() {
            say!("\nUsers affected: {}. {}", replay.users.len(), busiest(&replay.users, 10));
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(replay) = self.period.replay(&[], None, false)? {
            show(
                "What audit_only rules would have done (they protect nothing yet)",
                &replay.observed,
            )?;
            show("Most frequent asks", &replay.asks)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Erase {
    pub fn run(self) -> Result<ExitCode> {
        let remote = Remote::connect()?;
        person::confirm(
            &format!("Erase recorded arguments in {}? This cannot be undone.", self.scope),
            self.yes,
        )?;
        let outcome: Value = remote.post(
            "erase",
            &json!({ "scope": self.scope, "until": self.before, "username": self.user }),
        )?;
        let until = outcome
            .get("erased_until")
            .and_then(Value::as_str)
            .context("the answer is not Toolgate's")?;
        let whose = self.user.map_or(String::new(), |user| format!(" for {user}"));
        let what =
            format!("the arguments recorded in {}{whose} before {}", self.scope, visible(until));
        let is_finished = outcome.get("finished") == Some(&Value::Bool(true));
        match is_finished {
            _ if self.json => say!("{outcome}"),
            true => say!("Erased {what}."),
            false => say!("The server is still erasing {what}, and will finish by itself."),
        }
        Ok(crate::status(is_finished))
    }
}
