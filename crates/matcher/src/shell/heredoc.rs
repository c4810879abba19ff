//! Here-documents, whose bodies start after the line that names them.

use super::lexer::{Lexed, Lexer};
use super::script::{Script, Token, Unreadable};
use super::word::Word;

pub struct Pending {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
    /// Its redirection's place among the script's tokens.
    token: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn delimiter(&mut self, strips_tabs: bool, token: usize) -> Lexed<Pending> {
        let start = self.at;
        let word = self.word()?;
        // A delimiter is not expanded, so one that looks as if it would be is not read.
        let written = self.text.get(start..self.at).unwrap_or_default();
        if word.exact().is_none() || written.contains(['$', '~', '\n']) {
            return Err(Unreadable::SYNTAX);
        }
        Ok(Pending { delimiter: word.text, quoted: word.quoted, strips_tabs, token })
    }

    pub(super) fn here_document(
        &mut self,
        pending: &Pending,
        script: &mut Script,
        in_substitution: bool,
    ) -> Lexed<()> {
        let (start, mut body) = (self.at, String::new());
        let end = loop {
            let line_start = self.at;
            if self.peek().is_none() {
                return Err(Unreadable::SYNTAX);
            }
            let (line, was_joined) = self.body_line(pending.quoted);
            let line = if pending.strips_tabs { line.trim_start_matches('\t') } else { &line };
            if line == pending.delimiter {
                // Only bash joins lines before it looks for the delimiter.
                self.saw_bash_syntax |= was_joined;
                break line_start;
            }
            // In a substitution bash also ends the body at `EOF)`.
            if in_substitution
                && line.strip_prefix(&pending.delimiter).is_some_and(|rest| rest.contains(')'))
            {
                return Err(Unreadable::SYNTAX);
            }
            body.extend([line, "\n"]);
        };
        self.bodies.push(start..end);
        let text = if pending.quoted { Word::literal(body) } else { self.text_as_word(&body)? };
        self.budget.note_text(&text.text);
        if let Some(Token::Redirect(redirect)) =
            script.tokens.get_mut(pending.token).map(|placed| &mut placed.token)
        {
            redirect.target = text;
            redirect.is_quoted_document = pending.quoted;
        }
        Ok(())
    }

    /// One line. In an unquoted body, a backslash at its end joins the next to it.
    fn body_line(&mut self, quoted: bool) -> (std::borrow::Cow<'a, str>, bool) {
        let mut joined = String::new();
        let mut was_joined = false;
        loop {
            let line = self.take_until(|byte| byte == b'\n');
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            let continues = self.eat("\n") && !quoted && backslashes % 2 == 1;
            match line.strip_suffix('\\').filter(|_| continues) {
                Some(start) => joined.push_str(start),
                None if was_joined => return ((joined + line).into(), true),
                None => return (line.into(), false),
            }
            was_joined = true;
        }
    }
}
