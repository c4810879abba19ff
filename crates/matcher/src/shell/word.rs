//! One word of a command, after quote removal.

use std::borrow::Cow;

use super::expansion::after_name;
use super::lexer::RESERVED;
use super::script::{Script, Unreadable};
use crate::glob::{self, EXPANSION, MARK, STAR};
use crate::holds::Holds;
use crate::limits;

/// How well the text is known, best first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    #[default]
    Exact,
    /// One word of a known shape: `$?` stands as `0`, and `~` as itself if the call has no home.
    Shape,
    /// Its only wildcards are a glob's.
    Glob,
    Unknown,
}

/// How many words it can become.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    #[default]
    One,
    /// Any number, each of which fits the text.
    Many,
    /// Any number of any words.
    Anything,
}

#[derive(Debug, Clone, Default)]
pub struct Word {
    /// Marked text; see [`crate::glob`].
    pub text: String,
    pub certainty: Certainty,
    pub spread: Spread,
    pub quoted: bool,
    /// Written as `name=…`, `name+=…` or `name[…]=…`.
    pub assigns: bool,
    /// Written as `name[…`, which in front of a command may reach across spaces.
    pub subscripted: bool,
    /// The words that its brace lists make.
    pub alternatives: Vec<String>,
    /// The substitutions inside it.
    pub scripts: Vec<Script>,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: true, ..Self::default() }
    }

    /// What `xargs` or an alias's caller adds.
    pub fn anything() -> Self {
        let mut word = Self::default();
        word.push_expansion(Spread::Anything);
        word
    }

    pub fn exact(&self) -> Option<&str> {
        (self.certainty == Certainty::Exact).then_some(&self.text)
    }

    /// The text, if a deny or ask pattern can compare it.
    pub fn known(&self) -> Option<&str> {
        (self.certainty == Certainty::Exact || !glob::is_open(&self.text)).then_some(&self.text)
    }

    pub fn prefix(&self) -> &str {
        glob::literal_prefix(&self.text)
    }

    /// The program that it names: the base name in lower case, without `.exe`.
    pub fn program(&self) -> Option<Cow<'_, str>> {
        let (mut name, mut holds) = (self.text.as_str(), Holds::of(&self.text));
        if holds.any(Holds::SLASH) {
            name = name.get(name.bytes().rposition(|byte| byte == b'/')? + 1..)?;
            holds = Holds::of(name);
        }
        (self.spread == Spread::One && !holds.any(Holds::MARK)).then(|| program_name(name, holds))
    }

    /// The text as a script, with a variable wherever it is unknown.
    pub fn as_script(&self) -> String {
        self.text.replace(EXPANSION, "${x}").replace(MARK, "")
    }

    /// The word as a shell would read it back, for messages.
    pub fn shown(&self) -> String {
        if glob::is_open(&self.text) {
            self.text.replace(EXPANSION, "…").replace(MARK, "")
        } else {
            super::quote(&self.text).into()
        }
    }

    pub fn without_scripts(&self) -> Self {
        Self {
            text: self.text.clone(),
            alternatives: self.alternatives.clone(),
            scripts: Vec::new(),
            ..*self
        }
    }

    /// Whether bash would read it as grammar or an assignment where it stands as a program. The
    /// lexer saw it otherwise, so the line cannot be trusted.
    pub fn is_syntax(&self) -> bool {
        let is_reserved = self.text != "time"
            && (RESERVED.contains(&&*self.text) || ["[[", "]]"].contains(&&*self.text));
        // `assigns` misses an assignment with a line break in its name.
        let is_assignment = after_name(&self.text).is_some_and(|rest| {
            ["=", "+=", "[", "\0["].iter().any(|start| rest.starts_with(start))
        });
        self.subscripted || is_assignment || (is_reserved && !self.quoted)
    }

    pub fn blur(&mut self, certainty: Certainty, spread: Spread) {
        self.certainty = self.certainty.max(certainty);
        self.spread = self.spread.max(spread);
    }

    pub fn push_expansion(&mut self, spread: Spread) {
        self.text.push_str(EXPANSION);
        self.blur(Certainty::Unknown, spread);
    }

    /// Decides which of the marked brackets and braces are special, now that the word is whole.
    pub fn settle(&mut self) -> Result<(), Unreadable> {
        if self.text.contains("\0[") {
            self.text = self.text.split('/').map(settle_brackets).collect::<Vec<_>>().join("/");
        }
        if self.text.contains("\0{") {
            self.settle_braces()?;
        }
        if [STAR, "\0?", "\0["].iter().any(|wildcard| self.text.contains(wildcard)) {
            self.blur(Certainty::Glob, Spread::Many);
        }
        Ok(())
    }

    fn settle_braces(&mut self) -> Result<(), Unreadable> {
        let unmark = |text: &str| text.replace("\0{", "{").replace("\0,", ",").replace("\0}", "}");
        let (before, rest) = self.text.split_once("\0{").unwrap_or_default();
        let list = rest
            .rsplit_once("\0}")
            .filter(|(inside, _)| inside.contains("\0,") || inside.contains(".."));
        let Some((_, after)) = list else {
            self.text = unmark(&self.text);
            return Ok(());
        };
        if self.text.len() > limits::PATH_BYTES {
            return Err(Unreadable::TOO_LARGE);
        }
        let mut pending = vec![self.text.clone()];
        while let Some(text) = pending.pop() {
            match expand_innermost(&text) {
                Some(words) => pending.extend(words),
                None => self.alternatives.push(unmark(&text)),
            }
            if pending.len() + self.alternatives.len() > limits::BRACE_WORDS {
                return Err(Unreadable::TOO_LARGE);
            }
        }
        if self.alternatives == [unmark(&self.text)] {
            self.text = self.alternatives.remove(0);
            return Ok(());
        }
        self.text = format!("{before}{EXPANSION}{}", unmark(after));
        self.blur(Certainty::Unknown, Spread::Many);
        Ok(())
    }
}

pub fn program_name(base_name: &str, holds: Holds) -> Cow<'_, str> {
    if !holds.any(Holds::CAPITAL) {
        return base_name.strip_suffix(".exe").unwrap_or(base_name).into();
    }
    let name = base_name.to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned().into()
}

/// A `[` with no `]` after it is itself.
fn settle_brackets(segment: &str) -> String {
    let (closed, open) = segment.split_at(segment.rfind(']').unwrap_or(0));
    format!("{closed}{}", open.replace("\0[", "["))
}

fn expand_innermost(text: &str) -> Option<Vec<String>> {
    let (head, after) = text.split_once("\0}")?;
    let Some((before, inside)) = head.rsplit_once("\0{") else {
        return Some(vec![format!("{head}}}{after}")]);
    };
    Some(if inside.contains("\0,") {
        inside.split("\0,").map(|choice| format!("{before}{choice}{after}")).collect()
    } else if inside.contains("..") {
        vec![format!("{before}{STAR}{after}")]
    } else {
        vec![format!("{before}{{{inside}}}{after}")]
    })
}
