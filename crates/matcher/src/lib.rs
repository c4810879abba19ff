#![doc = include_str!("../README.md")]

mod argument;
mod command;
mod glob;
mod holds;
mod index;
mod part;
mod path;
mod pattern;
mod set;
mod shell;
mod sieve;
mod web;

pub use argument::ArgumentPattern;
pub use part::Part;
pub use path::{Files, Place};
pub use pattern::{Kind, Pattern, PatternError, PatternSpec};
pub use set::{Lookup, PatternSet};
pub use shell::{quote, without_here_documents};
pub use sieve::Sieve;

/// The answer of a deny or ask pattern, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on something that the call does not show.
    Might,
    Yes,
}

impl Match {
    fn yes_if(condition: bool) -> Self {
        if condition { Self::Yes } else { Self::No }
    }

    fn might_if(condition: bool) -> Self {
        if condition { Self::Might } else { Self::No }
    }

    /// The strongest of several answers.
    fn any(answers: impl IntoIterator<Item = Self>) -> Self {
        answers.into_iter().max().unwrap_or(Self::No)
    }
}

/// Limits on input. A line past one counts as a line that does not parse.
pub mod limits {
    pub const PATTERN_CHARS: usize = 256;
    /// Entries in one pattern's `flags`, `env`, `except` or `except_commands`.
    pub const PATTERN_OPTIONS: usize = 256;
    /// A line must be shorter than this.
    pub const LINE_BYTES: usize = 1 << 20;
    pub const NESTING: usize = 32;
    /// Words and operators in a line, with those of the scripts that it runs.
    pub const TOKENS: usize = 50_000;
    /// Words that one brace list makes.
    pub const BRACE_WORDS: usize = 256;
    /// Files that one glob is held against, where the file system is at hand.
    pub const GLOB_MATCHES: usize = 10_000;
    /// No longer path can be opened.
    pub const PATH_BYTES: usize = 4096;
}
