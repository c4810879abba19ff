//! Colours. `anstream` drops them unless the output is a terminal.

use anstyle::{AnsiColor, Style};
use toolgate_domain::Verdict;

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
