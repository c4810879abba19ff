//! Reads a shell line as bash does, down to every command that it would run.
//!
//! `lexer` cuts the text into words, `shuck-parser` finds the grammar in a skeleton of those
//! words, and `walk` turns that into parts. The parser is kept from the words themselves because
//! it ends some where bash does not (`{a ; b}`), and is slow on deeply nested expansions.

mod builtins;
mod expansion;
mod heredoc;
mod lexer;
mod runner;
mod script;
mod walk;
mod word;
mod wrappers;

use std::borrow::Cow;

pub(crate) use lexer::Lexer;
pub(crate) use script::{Budget, Token, Unreadable};
pub(crate) use walk::Reader;
pub(crate) use word::{Certainty, Spread, Word, program_name};

/// One word, written so that a shell reads it back as it is.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"-_./:,+@%".contains(&b);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// Whether the text has no operator, redirection or comment.
pub(crate) fn is_only_words(text: &str) -> bool {
    let mut budget = Budget::for_text(text.len());
    let mut lexer = Lexer::new(text, None, &mut budget, 0);
    let is_word = |placed: &script::Placed| matches!(placed.token, Token::Word(_));
    let script = lexer.read();
    !lexer.saw_comment
        && script.is_ok_and(|script| script.is_one_command && script.tokens.iter().all(is_word))
}

/// The line with the body of each here-document left out, since those are usually a file's
/// contents. Gives nothing if it cannot tell where they are.
pub fn without_here_documents(line: &str) -> Option<String> {
    let mut budget = Budget::for_text(line.len());
    let mut lexer = Lexer::new(line, None, &mut budget, 0);
    if line.contains("<<") {
        lexer.read().ok()?;
    }
    let mut kept = String::new();
    let mut from = 0;
    for body in lexer.bodies {
        kept.push_str(line.get(from..body.start)?);
        from = body.end;
    }
    Some(kept + line.get(from..)?)
}
