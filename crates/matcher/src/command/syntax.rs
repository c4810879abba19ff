//! What allow, ask and deny patterns on commands have in common.

use crate::glob::{self, EXPANSION};
use crate::shell::{Budget, Certainty, Lexer, Token, Word};

/// Reads a pattern's words as the shell would, refusing all but quotes and wildcards.
pub fn words(pattern: &str) -> Result<Vec<Word>, String> {
    let mut budget = Budget::for_text(pattern.len());
    // A leading word keeps `if` or `time` from being read as grammar.
    let line = format!("x {pattern}");
    let mut lexer = Lexer::new(&line, None, &mut budget, 0);
    let script = lexer
        .read()
        .map_err(|_| "it does not read as shell words; check its quotes and brackets")?;
    if lexer.saw_comment {
        return Err("a # starts a comment; quote it, or put a flag such as -# in `flags`".into());
    }
    if !script.is_one_command {
        return Err("a pattern is one command, and each command of a line is judged apart; \
                    write a pattern for each, or quote the operator"
            .into());
    }
    let word = |token| match token {
        Token::Word(word) if !word.alternatives.is_empty() => {
            Err("write a pattern for each choice in the braces")
        }
        Token::Word(word) if word.text.contains(EXPANSION) || !word.scripts.is_empty() => {
            Err("it holds an expansion; write * for any word, or put the text in single quotes")
        }
        Token::Word(word) => Ok(word),
        _ => Err("a redirection is judged by `read` and `write` rules; leave it out"),
    };
    let words = script
        .tokens
        .into_iter()
        .skip(1)
        .map(|placed| word(placed.token))
        .collect::<Result<Vec<_>, _>>()?;
    match words.first() {
        None => Err("it is empty; name a program".into()),
        Some(first) if first.assigns => {
            Err("it starts with an assignment; leave that out, and to allow one name it in `env`"
                .into())
        }
        Some(_) => Ok(words),
    }
}

pub fn is_any_word(word: &Word) -> bool {
    word.text == glob::STAR
}

pub fn is_any_words(word: &Word) -> bool {
    word.text == "..." && !word.quoted
}

/// What follows the `~` of a pattern word that starts in the home directory.
pub fn below_home(word: &Word) -> Option<&str> {
    word.text.strip_prefix('~').filter(|rest| {
        word.certainty != Certainty::Exact && (rest.is_empty() || rest.starts_with('/'))
    })
}

/// The same for a command's word, in which `~` has been replaced if the call has a home.
pub fn strip_home<'t>(text: &'t str, home: Option<&str>) -> Option<&'t str> {
    text.strip_prefix(home.unwrap_or("~"))
}
