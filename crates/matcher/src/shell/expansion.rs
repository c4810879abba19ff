//! Reads one word: its quotes, wildcards and expansions.

use super::lexer::{Lexed, Lexer};
use super::script::{Script, Token, Unreadable};
use super::word::{Certainty, Spread, Word};
use crate::glob::MARK;

/// The quoting that an expansion stands in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    Double,
    /// A here-document: like double quotes, but `"` is itself.
    Text,
}

impl Quoting {
    fn spread(self) -> Spread {
        if self == Self::None { Spread::Anything } else { Spread::One }
    }
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

fn is_special(byte: u8) -> bool {
    ends_word(byte)
        || matches!(
            byte,
            b'\\' | b'\'' | b'"' | b'$' | b'`' | b'*' | b'?' | b'[' | b'{' | b'}' | b','
        )
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// What follows the variable name that `text` starts with.
pub(super) fn after_name(text: &str) -> Option<&str> {
    let length = text.bytes().take_while(|byte| is_name_byte(*byte)).count();
    text.get(length..).filter(|_| length > 0 && !text.starts_with(|c: char| c.is_ascii_digit()))
}

impl<'a> Lexer<'a> {
    pub(super) fn word(&mut self) -> Lexed<Word> {
        let (start, mut word) = (self.at, Word::default());
        let after = after_name(self.rest()).unwrap_or_default();
        word.assigns = after.starts_with('=') || after.starts_with("+=");
        word.subscripted = after.starts_with('[');
        self.word_start(&mut word);
        let (mut marked, mut in_braces) = (false, false);
        loop {
            word.text.push_str(self.take_until(is_special));
            let Some(byte) = self.peek().filter(|byte| *byte != b' ') else { break };
            if self.eat("<(") || self.eat(">(") {
                self.saw_bash_syntax = true;
                word.scripts.push(self.nested(|lexer| lexer.script(true))?);
                word.text.push_str("/dev/fd/63");
                word.blur(Certainty::Unknown, Spread::One);
                continue;
            }
            if byte == b'(' && word.assigns && word.text.ends_with('=') {
                self.array(&mut word)?;
                continue;
            }
            if ends_word(byte) {
                break;
            }
            self.at += 1;
            match byte {
                b'\\' => self.escaped(&mut word),
                b'\'' => {
                    word.quoted = true;
                    word.text.push_str(self.single_quoted()?);
                }
                b'"' => self.expandable(&mut word, Quoting::Double)?,
                b'$' => self.dollar(&mut word, Quoting::None)?,
                b'`' => self.backticks(&mut word, Quoting::None)?,
                b'}' | b',' if !in_braces => word.text.push(byte.into()),
                _ => {
                    (marked, in_braces) = (true, in_braces || byte == b'{');
                    word.text.extend([MARK, byte.into()]);
                }
            }
        }
        let written = self.text.get(start..self.at).unwrap_or_default();
        // `2\` and `>f` on the next line would be one redirection.
        if written.is_empty() || (self.rest().starts_with(['<', '>']) && written.contains("\\\n")) {
            return Err(Unreadable::SYNTAX);
        }
        word.assigns |= word.subscripted && (written.contains("]=") || written.contains("]+="));
        self.saw_bash_syntax |= word.assigns && !after.starts_with('=');
        if marked {
            word.settle()?;
            self.saw_bash_syntax |= !word.alternatives.is_empty();
            self.budget.spend_tokens(word.alternatives.len())?;
        }
        if word.quoted {
            self.budget.note_text(&word.text);
        }
        Ok(word)
    }

    /// `~`, and zsh's `=program`.
    fn word_start(&mut self, word: &mut Word) {
        if !matches!(self.peek(), Some(b'~' | b'=')) || self.rest().starts_with("==") {
            return;
        }
        let next = self.rest().trim_start_matches(['~', '=']).bytes().next();
        let is_alone = !self.rest().get(1..).is_some_and(|rest| rest.starts_with(['~', '=']));
        if self.eat("~") {
            if is_alone && next.is_none_or(|byte| byte == b'/' || ends_word(byte)) {
                self.push_home(word);
            } else {
                self.take_until(|byte| byte == b'/' || is_special(byte));
                word.text.push('/');
                word.push_expansion(Spread::One);
            }
        } else if next.is_some_and(|byte| !ends_word(byte)) {
            self.at += 1;
            word.push_expansion(Spread::One);
        }
    }

    fn push_home(&self, word: &mut Word) {
        word.text.push_str(self.home.unwrap_or("~"));
        word.blur(
            if self.home.is_some() { Certainty::Exact } else { Certainty::Shape },
            Spread::One,
        );
    }

    fn next_char(&mut self) -> Option<char> {
        let c = self.rest().chars().next()?;
        self.at += c.len_utf8();
        Some(c)
    }

    fn escaped(&mut self, word: &mut Word) {
        if !self.eat("\n") {
            word.quoted = true;
            word.text.push(self.next_char().unwrap_or('\\'));
        }
    }

    fn single_quoted(&mut self) -> Lexed<&'a str> {
        let text = self.take_until(|byte| byte == b'\'');
        if self.eat("'") { Ok(text) } else { Err(Unreadable::SYNTAX) }
    }

    /// The inside of double quotes through the closing one, or all of a here-document.
    pub(super) fn expandable(&mut self, word: &mut Word, quoting: Quoting) -> Lexed<()> {
        word.quoted = true;
        loop {
            word.text.push_str(self.take_until(|byte| matches!(byte, b'"' | b'\\' | b'$' | b'`')));
            match (self.next_char(), quoting) {
                (None, Quoting::Text) | (Some('"'), Quoting::Double) => return Ok(()),
                (None, _) => return Err(Unreadable::SYNTAX),
                (Some('$'), _) => self.dollar(word, quoting)?,
                (Some('`'), _) => self.backticks(word, quoting)?,
                (Some('\\'), _) if self.rest().starts_with(['$', '`', '\\', '\n']) => {
                    self.escaped(word)
                }
                (Some('\\'), Quoting::Double) if self.eat("\"") => word.text.push('"'),
                (Some(other), _) => word.text.push(other),
            }
        }
    }

    /// Reads what follows a `$`.
    fn dollar(&mut self, word: &mut Word, quoting: Quoting) -> Lexed<()> {
        self.budget.spend_bytes(1)?;
        let rest = self.rest();
        let is_home = rest.starts_with("{HOME}")
            || after_name(rest).is_some_and(|after| rest.strip_suffix(after) == Some("HOME"));
        let mut spread = quoting.spread();
        if rest.starts_with("\\\n")
            || after_name(rest).is_some_and(|after| after.starts_with("\\\n"))
        {
            return Err(Unreadable::SYNTAX);
        } else if is_home && (self.home.is_some() || word.text.is_empty()) {
            let _ = self.eat("HOME") || self.eat("{HOME}");
            self.push_home(word);
            word.blur(Certainty::Unknown, Spread::One);
            return Ok(());
        } else if ["?", "#", "$"].iter().any(|name| self.eat(name)) {
            word.text.push('0');
            word.blur(Certainty::Shape, Spread::One);
            return Ok(());
        } else if quoting == Quoting::None && self.eat("'") {
            return self.ansi_c(word);
        } else if quoting == Quoting::None && self.eat("\"") {
            self.saw_bash_syntax = true;
            return self.expandable(word, Quoting::Double);
        } else if let Some(expression) = self.try_arithmetic()? {
            word.scripts.extend(expression.scripts);
        } else if self.eat("(") {
            let script = self.nested(|lexer| lexer.script(true))?;
            if let Some(text) = printed_text(&script).filter(|_| quoting == Quoting::Double) {
                word.text.push_str(text);
                return Ok(());
            }
            word.scripts.push(script);
        } else if self.eat("[") {
            self.saw_bash_syntax = true;
            self.budget.evaluates = true;
            self.nested(|lexer| lexer.opaque(word, b'[', b']'))?;
        } else if self.eat("{") {
            // Newer shells run `${ command; }` and `${(e)name}`.
            if self.rest().starts_with([' ', '\t', '\n', '|', '(', '\\']) {
                return Err(Unreadable::SYNTAX);
            }
            let start = self.at;
            self.budget.evaluates |=
                !after_name(self.rest()).is_some_and(|after| after.starts_with('}'));
            self.nested(|lexer| lexer.opaque(word, b'}', b'}'))?;
            if self.text.get(start..self.at).is_some_and(|inside| inside.contains(['@', '!'])) {
                spread = Spread::Anything;
            }
        } else if self.eat("@") {
            spread = Spread::Anything;
        } else if let Some(after) = after_name(rest) {
            self.at += rest.len() - after.len();
        } else if rest.starts_with(|c: char| c.is_ascii_digit() || "*!-".contains(c)) {
            self.at += 1;
        } else {
            word.text.push('$');
            return Ok(());
        }
        word.push_expansion(spread);
        Ok(())
    }

    /// Reads `((…))` if that is what follows; `((a); b)` is two subshells.
    pub(super) fn try_arithmetic(&mut self) -> Lexed<Option<Word>> {
        let (start, bodies) = (self.at, self.bodies.len());
        if !self.eat("((") {
            return Ok(None);
        }
        let mut expression = Word::default();
        self.nested(|lexer| lexer.opaque(&mut expression, b'(', b')'))?;
        if self.eat(")") {
            self.budget.evaluates = true;
            return Ok(Some(expression));
        }
        if self.rest().starts_with("\\\n") {
            return Err(Unreadable::SYNTAX);
        }
        self.budget.spend_bytes(self.at - start)?;
        self.bodies.truncate(bodies);
        self.at = start;
        Ok(None)
    }

    /// Skips the inside of an expansion through its `close`, keeping only its substitutions.
    fn opaque(&mut self, word: &mut Word, open: u8, close: u8) -> Lexed<()> {
        let mut inside = Word::default();
        let mut unclosed = 1_usize;
        while unclosed > 0 {
            self.take_until(|byte| byte == open || byte == close || b"\\'\"$`<>".contains(&byte));
            if close == b'}' && (self.eat("<(") || self.eat(">(")) {
                inside.scripts.push(self.nested(|lexer| lexer.script(true))?);
                continue;
            }
            let byte = self.peek().ok_or(Unreadable::SYNTAX)?;
            self.at += 1;
            match byte {
                b'\\' => self.escaped(&mut inside),
                b'"' => self.expandable(&mut inside, Quoting::Double)?,
                b'$' => self.dollar(&mut inside, Quoting::None)?,
                b'`' => self.backticks(&mut inside, Quoting::None)?,
                // Here single quotes hide the closing bracket, but not always a substitution.
                b'\'' => {
                    self.saw_bash_syntax = true;
                    let text = self.single_quoted()?;
                    inside.scripts.extend(self.text_as_word(text)?.scripts);
                }
                _ if byte == close => unclosed -= 1,
                _ => unclosed += usize::from(byte == open),
            }
        }
        self.budget.note_text(&inside.text);
        word.scripts.append(&mut inside.scripts);
        Ok(())
    }

    /// Reads other text as the body of an unquoted here-document.
    pub(super) fn text_as_word(&mut self, text: &str) -> Lexed<Word> {
        self.budget.spend_bytes(text.len())?;
        let mut word = Word::default();
        let mut lexer = Lexer::new(text, self.home, self.budget, self.depth);
        lexer.nested(|lexer| lexer.expandable(&mut word, Quoting::Text))?;
        self.saw_bash_syntax |= lexer.saw_bash_syntax;
        if !word.scripts.is_empty() {
            let source: std::rc::Rc<str> = text.into();
            word.scripts
                .iter_mut()
                .for_each(|script| _ = script.source.get_or_insert_with(|| source.clone()));
        }
        Ok(word)
    }

    fn backticks(&mut self, word: &mut Word, quoting: Quoting) -> Lexed<()> {
        let mut source = String::new();
        loop {
            source.push_str(self.take_until(|byte| byte == b'`' || byte == b'\\'));
            match self.next_char().ok_or(Unreadable::SYNTAX)? {
                '`' => break,
                _ => match self.next_char().ok_or(Unreadable::SYNTAX)? {
                    '\n' => {}
                    c @ ('$' | '`' | '\\') => source.push(c),
                    '"' if quoting == Quoting::Double => source.push('"'),
                    // Whether this one is unescaped depends on the quoting further out.
                    '"' if self.depth > 0 => return Err(Unreadable::SYNTAX),
                    c => source.extend(['\\', c]),
                },
            }
        }
        let mut lexer = Lexer::new(&source, self.home, self.budget, self.depth);
        let script = lexer.nested(Lexer::read)?;
        self.saw_bash_syntax |= lexer.saw_bash_syntax;
        word.scripts.push(Script { source: Some(source.into()), ..script });
        word.push_expansion(quoting.spread());
        Ok(())
    }

    /// `$'…'`, from just after its quote.
    fn ansi_c(&mut self, word: &mut Word) -> Lexed<()> {
        self.saw_bash_syntax = true;
        word.quoted = true;
        let start = word.text.len();
        let mut is_plain = true;
        loop {
            word.text.push_str(self.take_until(|byte| byte == b'\'' || byte == b'\\'));
            if self.next_char().ok_or(Unreadable::SYNTAX)? == '\'' {
                break;
            }
            let code = match self.peek() {
                Some(b'0'..=b'7') => self.digits(8, 3),
                _ => match self.next_char().ok_or(Unreadable::SYNTAX)? {
                    'x' => self.digits(16, 2),
                    'u' => self.digits(16, 4),
                    'U' => self.digits(16, 8),
                    c => "abeEfnrtv\\'\"?"
                        .find(c)
                        .and_then(|at| b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?".get(at))
                        .copied(),
                },
            };
            let code = code.filter(|code| (1..0x80).contains(code));
            word.text.extend(code.map(char::from));
            is_plain &= code.is_some();
        }
        // A NUL cuts the text short, and other escapes depend on the locale.
        if !is_plain {
            word.text.truncate(start);
            word.push_expansion(Spread::One);
        }
        Ok(())
    }

    fn digits(&mut self, radix: u32, most: usize) -> Option<u8> {
        let length = self.rest().chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let digits = self.rest().get(..length)?;
        self.at += length;
        u8::from_str_radix(digits, radix).ok()
    }

    /// The `(…)` of an array assignment.
    fn array(&mut self, word: &mut Word) -> Lexed<()> {
        self.at += 1;
        self.saw_bash_syntax = true;
        self.budget.evaluates = true;
        loop {
            self.budget.spend_tokens(1)?;
            self.skip_blanks();
            if self.eat(")") {
                word.push_expansion(Spread::One);
                return Ok(());
            }
            if !self.eat("\n") {
                let element = self.nested(Self::word)?;
                word.scripts.extend(element.scripts);
                word.alternatives.push(element.text);
            }
        }
    }
}

/// What `cat <<'EOF' … EOF` prints, less its last newlines, if the script is exactly that.
fn printed_text(script: &Script) -> Option<&str> {
    let [program, input] = script.tokens.as_slice() else { return None };
    let (Token::Word(program), Token::Redirect(input)) = (&program.token, &input.token) else {
        return None;
    };
    let is_exactly_that = program.exact() == Some("cat")
        && input.is_quoted_document
        && input.is_standard_input
        && script.skeleton.trim() == "x >x";
    is_exactly_that.then(|| input.target.text.trim_end_matches('\n'))
}
