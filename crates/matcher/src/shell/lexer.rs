//! Cuts a line into words, redirections and operators.

use std::ops::Range;

use super::heredoc::Pending;
use super::script::{Budget, Direction, Placed, Redirect, Script, Token, Unreadable};
use super::word::Word;
use crate::limits;

pub type Lexed<T> = Result<T, Unreadable>;

pub const RESERVED: [&str; 20] = [
    "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done", "case",
    "in", "esac", "function", "coproc", "time", "{", "}", "!",
];

/// Longest first.
const OPERATORS: [&str; 11] = [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|", "(", ")"];
const REDIRECTIONS: [(&str, Direction); 12] = [
    ("<<<", Direction::Text),
    ("<<-", Direction::Text),
    ("&>>", Direction::Write),
    ("<<", Direction::Text),
    ("<>", Direction::ReadWrite),
    ("<&", Direction::Duplicate),
    (">&", Direction::Duplicate),
    (">>", Direction::Write),
    (">|", Direction::Write),
    ("&>", Direction::Write),
    ("<", Direction::Read),
    (">", Direction::Write),
];

/// What the next word can be, which decides whether it is reserved.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Expect {
    Command,
    Argument,
    /// The name after `for`, `case`, `function` and the like.
    Name,
}

pub struct Lexer<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    pub(super) home: Option<&'a str>,
    pub(super) budget: &'a mut Budget,
    pub(super) depth: usize,
    /// It met syntax that a POSIX shell reads differently.
    pub saw_bash_syntax: bool,
    pub saw_comment: bool,
    /// Where the here-documents' bodies are.
    pub(super) bodies: Vec<Range<usize>>,
    /// How many enclosing scripts have a here-document waiting for the end of its line.
    waiting_outside: usize,
}

/// The state of one script while it is read.
struct Level {
    script: Script,
    expect: Expect,
    last_reserved: &'static str,
    open_parentheses: usize,
    open_cases: usize,
    here_documents: Vec<Pending>,
}

impl Level {
    fn push(&mut self, token: Token, shown: &str, span: Range<usize>, reserved: bool) {
        self.script.tokens.push(Placed { token, at: self.script.skeleton.len(), span, reserved });
        self.script.skeleton.push_str(shown);
        self.script.skeleton.push(' ');
    }

    fn push_operator(&mut self, operator: &str) {
        self.script.skeleton.push_str(operator);
        self.script.skeleton.push(' ');
        self.script.is_one_command = false;
        (self.expect, self.last_reserved) = (Expect::Command, "");
    }
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, home: Option<&'a str>, budget: &'a mut Budget, depth: usize) -> Self {
        Self {
            text,
            at: 0,
            home,
            budget,
            depth,
            saw_bash_syntax: false,
            saw_comment: false,
            bodies: Vec::new(),
            waiting_outside: 0,
        }
    }

    /// Reads the whole text.
    pub fn read(&mut self) -> Lexed<Script> {
        if self.text.len() >= limits::LINE_BYTES {
            return Err(Unreadable::TOO_LARGE);
        }
        if self.text.contains('\0') {
            return Err(Unreadable::SYNTAX);
        }
        self.budget.spend_bytes(self.text.len())?;
        self.script(false)
    }

    pub(super) fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    pub(super) fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    /// Takes the text up to the first byte that `stops` at, which must be ASCII.
    pub(super) fn take_until(&mut self, stops: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let taken =
            rest.get(..rest.bytes().position(stops).unwrap_or(rest.len())).unwrap_or_default();
        self.at += taken.len();
        taken
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        if self.depth >= limits::NESTING {
            return Err(Unreadable::TOO_DEEP);
        }
        self.budget.spend_tokens(1)?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Skips spaces, joined lines and a comment.
    pub(super) fn skip_blanks(&mut self) {
        loop {
            self.take_until(|byte| byte != b' ' && byte != b'\t');
            if !self.eat("\\\n") {
                break;
            }
        }
        if self.peek() == Some(b'#') {
            self.saw_comment = true;
            self.take_until(|byte| byte == b'\n');
        }
    }

    /// Reads commands to the end of the text, or in a substitution through its `)`.
    pub(super) fn script(&mut self, in_substitution: bool) -> Lexed<Script> {
        let mut level = Level {
            script: Script {
                is_one_command: true,
                skeleton: String::with_capacity(32),
                tokens: Vec::with_capacity(6),
                source: None,
            },
            expect: Expect::Command,
            last_reserved: "",
            open_parentheses: 0,
            open_cases: 0,
            here_documents: Vec::new(),
        };
        loop {
            self.skip_blanks();
            let closes = in_substitution && level.open_parentheses == 0 && level.open_cases == 0;
            match self.peek() {
                None if !in_substitution => break,
                Some(b')') if closes => {
                    self.at += 1;
                    break;
                }
                None => return Err(Unreadable::SYNTAX),
                // Shells differ on where such a body starts.
                Some(b'\n') if self.waiting_outside > 0 => return Err(Unreadable::SYNTAX),
                Some(b'\n') => {
                    self.at += 1;
                    self.budget.spend_tokens(1)?;
                    level.push_operator("\n");
                    for pending in std::mem::take(&mut level.here_documents) {
                        self.here_document(&pending, &mut level.script, in_substitution)?;
                    }
                }
                Some(_) => {
                    self.budget.spend_tokens(1)?;
                    let waiting = usize::from(!level.here_documents.is_empty());
                    self.waiting_outside += waiting;
                    let read = self.token(&mut level);
                    self.waiting_outside -= waiting;
                    read?;
                }
            }
        }
        if level.here_documents.is_empty() { Ok(level.script) } else { Err(Unreadable::SYNTAX) }
    }

    fn token(&mut self, level: &mut Level) -> Lexed<()> {
        let start = self.at;
        if self.redirection(level)? {
            return Ok(());
        }
        let in_for = level.last_reserved == "for";
        if (level.expect == Expect::Command || in_for)
            && let Some(expression) = self.try_arithmetic()?
        {
            self.saw_bash_syntax = true;
            level.push(
                Token::Test(vec![expression]),
                if in_for { "((;;))" } else { "x" },
                start..self.at,
                false,
            );
            (level.expect, level.last_reserved) = (Expect::Command, "");
            return Ok(());
        }
        if let Some(operator) = self.operator() {
            self.refuse_split_operator()?;
            level.open_parentheses = match operator {
                "(" if self.depth + level.open_parentheses >= limits::NESTING => {
                    return Err(Unreadable::TOO_DEEP);
                }
                "(" => level.open_parentheses + 1,
                ")" => level.open_parentheses.saturating_sub(1),
                _ => level.open_parentheses,
            };
            self.saw_bash_syntax |= ["|&", ";&", ";;&"].contains(&operator);
            level.push_operator(operator);
            return Ok(());
        }

        let word = self.word()?;
        let bare = word.exact().filter(|_| !word.quoted && level.expect == Expect::Command);
        if bare == Some("[[") {
            let words = self.conditional()?;
            level.push(Token::Test(words), "x", start..self.at, false);
            return Ok(());
        }
        // With an option, `time` is read as the program of that name.
        let has_option =
            || self.rest().trim_start_matches([' ', '\t', '\\', '\n']).starts_with('-');
        let reserved = bare
            .and_then(|bare| RESERVED.into_iter().find(|name| *name == bare))
            .filter(|name| !(*name == "time" && has_option()));
        level.push(Token::Word(word), reserved.unwrap_or("x"), start..self.at, reserved.is_some());
        level.script.is_one_command &= reserved.is_none();
        self.saw_bash_syntax |= matches!(reserved, Some("function" | "select" | "coproc"));
        level.expect = match (reserved, level.expect) {
            (Some("for" | "select" | "case" | "function"), _) => Expect::Name,
            (Some("in"), _) if level.last_reserved != "case" => Expect::Argument,
            (Some(_), _) | (None, Expect::Name) => Expect::Command,
            (None, _)
                if level.last_reserved == "coproc"
                    && self.rest().trim_start().starts_with("{ ") =>
            {
                Expect::Command
            }
            (None, _) => Expect::Argument,
        };
        level.open_cases = match reserved {
            Some("case") => level.open_cases + 1,
            Some("esac") => level.open_cases.saturating_sub(1),
            _ => level.open_cases,
        };
        level.last_reserved =
            reserved.unwrap_or(if level.last_reserved == "case" { "case" } else { "" });
        Ok(())
    }

    fn operator(&mut self) -> Option<&'static str> {
        self.peek().filter(|byte| b";&|()".contains(byte))?;
        OPERATORS.into_iter().find(|operator| self.eat(operator))
    }

    /// Bash joins lines before it reads operators, so `<\` and `<` on the next line are one.
    fn refuse_split_operator(&self) -> Lexed<()> {
        let joined = self.rest().trim_start_matches("\\\n");
        let split = joined.len() < self.rest().len()
            && joined.starts_with([';', '&', '|', '(', '<', '>', '-']);
        if split { Err(Unreadable::SYNTAX) } else { Ok(()) }
    }

    fn redirection(&mut self, level: &mut Level) -> Lexed<bool> {
        if !matches!(self.peek(), Some(b'0'..=b'9' | b'{' | b'<' | b'>' | b'&')) {
            return Ok(false);
        }
        let (start, rest) = (self.at, self.rest());
        let descriptor = descriptor(rest);
        let rest = rest.get(descriptor.len()..).unwrap_or_default();
        let is_operator =
            rest.starts_with(['<', '>']) || (descriptor.is_empty() && rest.starts_with("&>"));
        let is_substitution = rest.starts_with("<(") || rest.starts_with(">(");
        let found = || REDIRECTIONS.into_iter().find(|(operator, _)| rest.starts_with(operator));
        let Some((operator, direction)) = (is_operator && !is_substitution).then(found).flatten()
        else {
            return Ok(false);
        };
        self.at += descriptor.len() + operator.len();
        self.refuse_split_operator()?;
        self.skip_blanks();
        let target = if direction == Direction::Duplicate && self.eat("-") {
            // Bash ends the word here: `>&-rm` closes output and goes on with `rm`.
            Word::literal("-")
        } else if matches!(operator, "<<" | "<<-") {
            level
                .here_documents
                .push(self.delimiter(operator == "<<-", level.script.tokens.len())?);
            Word::default()
        } else {
            self.word()?
        };
        let sets_variable = descriptor.starts_with('{');
        let to_file = direction == Direction::Duplicate
            && !target.text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        self.saw_bash_syntax |=
            operator.starts_with('&') || operator == "<<<" || descriptor.len() > 1 || to_file;
        let is_standard_input = if descriptor.is_empty() {
            operator.starts_with('<')
        } else {
            descriptor.parse() == Ok(0)
        };
        let redirect = Redirect {
            direction,
            target,
            is_standard_input,
            sets_variable,
            is_quoted_document: false,
        };
        level.push(Token::Redirect(redirect), ">x", start..self.at, false);
        level.expect = Expect::Argument;
        Ok(true)
    }

    /// Reads the words of `[[ … ]]` from just after its start.
    fn conditional(&mut self) -> Lexed<Vec<Word>> {
        self.saw_bash_syntax = true;
        self.budget.evaluates = true;
        let (mut words, mut open) = (Vec::new(), 0_usize);
        loop {
            self.budget.spend_tokens(1)?;
            let before = self.at;
            self.skip_blanks();
            // In a regular expression a `#` need not start a comment.
            if self.text.get(before..self.at).is_some_and(|skipped| skipped.contains('#')) {
                return Err(Unreadable::SYNTAX);
            }
            if self.eat("(") {
                open += 1;
            } else if self.eat(")") {
                open = open.checked_sub(1).ok_or(Unreadable::SYNTAX)?;
            } else if self.rest().starts_with("<(") || self.rest().starts_with(">(") {
                words.push(self.word()?);
            } else if !["&&", "|", "<", ">"].iter().any(|operator| self.eat(operator))
                && (self.waiting_outside > 0 || !self.eat("\n"))
            {
                let word = self.word()?;
                if word.exact() == Some("]]") && !word.quoted {
                    return if open == 0 { Ok(words) } else { Err(Unreadable::SYNTAX) };
                }
                words.push(word);
            }
        }
    }
}

/// The number or `{name}` that `text` starts with, which may name a redirection's descriptor.
fn descriptor(text: &str) -> &str {
    let length = match text.strip_prefix('{') {
        Some(name) => {
            let length = name
                .bytes()
                .take_while(|b| b.is_ascii_alphanumeric() || b"_[]".contains(b))
                .count();
            let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
            if is_name && name.as_bytes().get(length) == Some(&b'}') { length + 2 } else { 0 }
        }
        // A number too large for a descriptor is an ordinary word.
        None => Some(text.bytes().take_while(u8::is_ascii_digit).count())
            .filter(|length| {
                text.get(..*length).is_some_and(|digits| digits.parse::<i32>().is_ok())
            })
            .unwrap_or(0),
    };
    text.get(..length).unwrap_or_default()
}
