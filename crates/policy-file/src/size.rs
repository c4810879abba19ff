//! Refuses what is too large before a parser builds anything from it.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;
use toolgate_domain::{limits, visible};

use crate::{Error, Fault};

/// Each file is its name and its text.
pub fn check<'f>(files: impl IntoIterator<Item = (&'f str, &'f str)>) -> Result<(), Error> {
    // A word comes with its punctuation and spacing, each piece of which takes memory too.
    let (mut words, mut tokens) = (0, 0);
    for (name, text) in files {
        for token in Source::new(text).lex() {
            words +=
                usize::from(token.kind() == TokenKind::Atom || token.kind().encoding().is_some());
            tokens += 1;
            if words.max(tokens / 4) > limits::POLICY_FILE_WORDS {
                let message = format!(
                    "the files hold over {} keys and values; apply fewer at once",
                    limits::POLICY_FILE_WORDS
                );
                return Err(Error(vec![Fault { file: visible(name), line: None, message }]));
            }
        }
    }
    Ok(())
}
