//! Colours. `anstream` drops them unless the output is a terminal.

use anstyle::{AnsiColor, Style};
use toolgate_domain::{Verdict, visible};

use crate::say;

pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const NOTE: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The verdict in its colour, in a column five wide.
pub fn verdict(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Allow => GOOD,
        Verdict::Ask => NOTE,
        Verdict::Deny => BAD,
    };
    format!("{style}{verdict:5}{style:#}")
}

pub fn diff(before: &str, after: &str) -> String {
    similar::TextDiff::from_lines(before, after)
        .unified_diff()
        .context_radius(2)
        .missing_newline_hint(false)
        .to_string()
}

pub fn show_diff(diff: &str) -> anyhow::Result<()> {
    for line in diff.lines() {
        let style = [("+", GOOD), ("-", BAD)]
            .iter()
            .find(|(sign, _)| line.starts_with(sign))
            .map_or(DIM, |(_, style)| *style);
        say!("{style}{}{style:#}", visible(&line.replace('\t', "    ")));
    }
    Ok(())
}
