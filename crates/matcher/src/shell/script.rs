//! What the lexer makes of a line.

use std::ops::Range;
use std::rc::Rc;

use super::Word;
use crate::limits;

/// Why some text cannot be judged, as the end of a sentence about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unreadable(pub &'static str);

impl Unreadable {
    pub const SYNTAX: Self = Self("does not parse as bash");
    pub const TOO_DEEP: Self = Self("is nested too deeply to read");
    pub const TOO_LARGE: Self = Self("is too large to read");
    pub const HIDDEN_SCRIPT: Self = Self("runs a script that the call does not show");
}

/// The work that one line may take, shared with every script inside it, and what reading has
/// noticed on the way.
#[derive(Debug)]
pub struct Budget {
    bytes: usize,
    tokens: usize,
    /// The line has arithmetic or indirection, where bash runs substitutions found in *values*.
    pub evaluates: bool,
    /// Quoted text that holds a substitution.
    pub dormant: Vec<String>,
}

impl Budget {
    pub fn for_text(length: usize) -> Self {
        let bytes = (length * 64 + 4096).min(4 * limits::LINE_BYTES);
        Self { bytes, tokens: limits::TOKENS.min(bytes), evaluates: false, dormant: Vec::new() }
    }

    pub fn spend_bytes(&mut self, count: usize) -> Result<(), Unreadable> {
        spend(&mut self.bytes, count)
    }

    pub fn spend_tokens(&mut self, count: usize) -> Result<(), Unreadable> {
        spend(&mut self.tokens, count)
    }

    pub fn is_spent(&self) -> bool {
        self.bytes == 0 || self.tokens == 0
    }

    pub fn note_text(&mut self, text: &str) {
        if text.contains("$(") || text.contains('`') {
            self.dormant.push(text.into());
        }
    }
}

fn spend(left: &mut usize, count: usize) -> Result<(), Unreadable> {
    *left = left.saturating_sub(count);
    if *left == 0 { Err(Unreadable::TOO_LARGE) } else { Ok(()) }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    ReadWrite,
    /// `>&` or `<&`: a descriptor, or failing that a file.
    Duplicate,
    /// A here-document or here-string; the target is its text.
    Text,
}

#[derive(Debug, Clone)]
pub struct Redirect {
    pub direction: Direction,
    pub target: Word,
    pub is_standard_input: bool,
    /// `{name}>`.
    pub sets_variable: bool,
    pub is_quoted_document: bool,
}

#[derive(Debug, Clone)]
pub enum Token {
    Word(Word),
    Redirect(Redirect),
    /// `[[ ]]` or `(( ))`, with the words inside.
    Test(Vec<Word>),
}

#[derive(Debug, Clone)]
pub struct Placed {
    pub token: Token,
    /// Where it starts in the skeleton.
    pub at: usize,
    /// Where it is in the source.
    pub span: Range<usize>,
    /// The grammar may take it as a reserved word.
    pub reserved: bool,
}

/// A list of commands: a whole line, or the inside of a substitution.
#[derive(Debug, Clone, Default)]
pub struct Script {
    /// The operators and reserved words, with `x` for each other word and `>x` for each redirection.
    pub skeleton: String,
    pub tokens: Vec<Placed>,
    /// Nothing but words and redirections, so it has no grammar to parse.
    pub is_one_command: bool,
    /// The text that the spans refer to, if it is not that of the enclosing script.
    pub source: Option<Rc<str>>,
}
