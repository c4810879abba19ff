use std::rc::Rc;

use crate::command::{Broad, Command};
use crate::path::FilePath;
use crate::shell::{Reader, Unreadable, Word, is_only_words, quote};
use crate::web::WebAddress;
use crate::{Kind, Match, Place, limits};

const SHOWN_CHARS: usize = 200;

#[derive(Debug)]
pub(crate) enum Subject {
    Command(Command),
    /// Sets a variable or runs text without being a command. Its values are held as assignments.
    Opaque(Command),
    File {
        kind: Kind,
        path: Rc<FilePath>,
        is_redirection: bool,
    },
    Url(Box<WebAddress>),
    /// With no kind, it is a script, which could do anything.
    Unreadable(Option<Kind>, Unreadable),
}

/// One piece of a call that rules can speak to.
#[derive(Debug)]
pub struct Part {
    pub(crate) subject: Subject,
    /// The start of it as it was written, for messages.
    pub text: String,
    /// What it runs in turn. Deny and ask patterns always bind these.
    pub inner: Vec<Part>,
    /// It adds nothing to `inner`, so allowing those allows it.
    pub is_transparent: bool,
    /// As an inner part, it needs an allow of its own even where the part around it has one.
    pub stands_alone: bool,
    /// It is quoted text that bash may come to run, so patterns at most *might* match it.
    pub is_dormant: bool,
}

impl Part {
    pub(crate) fn new(subject: Subject, written: &str) -> Self {
        let text = match Some(written)
            .filter(|text| text.len() > SHOWN_CHARS)
            .and_then(|text| text.get(..text.char_indices().nth(SHOWN_CHARS)?.0))
        {
            Some(start) => format!("{start}…"),
            None => written.into(),
        };
        Self {
            subject,
            text,
            inner: Vec::new(),
            is_transparent: false,
            stands_alone: false,
            is_dormant: false,
        }
    }

    pub(crate) fn running(
        command: Command,
        written: &str,
        inner: Vec<Self>,
        is_transparent: bool,
    ) -> Self {
        Self { inner, is_transparent, ..Self::new(Subject::Command(command), written) }
    }

    pub(crate) fn unreadable_as(kind: Option<Kind>, written: &str, why: Unreadable) -> Self {
        Self::new(Subject::Unreadable(kind, why), written)
    }

    pub(crate) fn mark_dormant(&mut self) {
        self.is_dormant = true;
        self.inner.iter_mut().for_each(Self::mark_dormant);
    }

    /// Every command, assignment and file redirection of a line of bash.
    pub fn of_shell_line(line: &str, place: &Place) -> Vec<Self> {
        Reader::new(place, line.len()).line(line)
    }

    /// Text that should be the words of one command, and that a shell may or may not get to read.
    pub fn of_one_command(line: &str, place: &Place) -> Vec<Self> {
        let mut parts = Self::of_shell_line(line, place);
        if !is_only_words(line) {
            parts.push(Self::unreadable(None, line, "holds more than the words of one command"));
        }
        parts
    }

    /// A program and its arguments, with no shell between.
    pub fn of_words(words: &[&str], place: &Place) -> Vec<Self> {
        let length: usize = words.iter().map(|word| word.len() + 1).sum();
        let shown =
            words.iter().take(SHOWN_CHARS).map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        if length > limits::LINE_BYTES || words.len() > limits::TOKENS {
            return vec![Self::unreadable_as(None, &shown, Unreadable::TOO_LARGE)];
        } else if words.iter().any(|word| word.contains('\0')) {
            return vec![Self::unreadable(None, &shown, "holds a NUL character")];
        }
        Reader::new(place, length).words(words.iter().copied().map(Word::literal).collect(), &shown)
    }

    /// A path that a tool reads or writes. `is_searched`: it is a folder whose files are read.
    pub fn of_path(kind: Kind, text: &str, is_searched: bool, place: &Place) -> Vec<Self> {
        if text.is_empty() || text.contains('\0') || text.len() > limits::PATH_BYTES {
            return vec![Self::unreadable(Some(kind), text, "is not a path")];
        }
        let path = Rc::new(FilePath { is_searched, ..FilePath::of_argument(text, place) });
        let mut parts = vec![Self::new(Subject::File { kind, path, is_redirection: false }, text)];
        // Some tools would trim these or read them as Windows does.
        let has_drive = text.get(1..3) == Some(":/");
        if text.contains('\\') || has_drive || text.trim() != text || text.starts_with("file:") {
            parts.push(Self::unreadable(Some(kind), text, "is not a plain POSIX path"));
        }
        parts
    }

    /// The files that a tool reads by glob.
    pub fn of_glob(text: &str, place: &Place) -> Vec<Self> {
        let escaped =
            |c: char| [(!c.is_alphanumeric() && !"*?[]{},/~".contains(c)).then_some('\\'), Some(c)];
        let word: String = text.chars().flat_map(escaped).flatten().collect();
        let mut parts = Self::of_shell_line(&format!("< {word}"), place);
        parts.iter_mut().for_each(|part| part.text = text.chars().take(SHOWN_CHARS).collect());
        parts
    }

    pub fn of_url(text: &str) -> Self {
        match Some(text).filter(|text| text.len() < limits::LINE_BYTES).and_then(WebAddress::new) {
            Some(address) => Self::new(Subject::Url(address.into()), text),
            None => Self::unreadable(Some(Kind::Url), text, "is not a URL with a host"),
        }
    }

    /// Something that no pattern allows and that any of `kind` might restrict; with no kind, any
    /// pattern on commands or paths might. `why` ends a sentence about it.
    pub fn unreadable(kind: Option<Kind>, written: &str, why: &'static str) -> Self {
        Self::unreadable_as(kind, written, Unreadable(why))
    }

    /// Why it could not be read, as the end of a sentence about it.
    pub fn fault(&self) -> Option<&'static str> {
        if let Subject::Unreadable(_, why) = &self.subject { Some(why.0) } else { None }
    }

    /// The kind of pattern that could allow it.
    pub fn kind(&self) -> Option<Kind> {
        match &self.subject {
            Subject::Command(_) => Some(Kind::Command),
            Subject::File { kind, .. } => Some(*kind),
            Subject::Url(_) => Some(Kind::Url),
            Subject::Opaque(_) | Subject::Unreadable(..) => None,
        }
    }

    /// A command's program: its base name, in lower case.
    pub fn program(&self) -> Option<&str> {
        if let Subject::Command(command) = &self.subject {
            command.program.as_deref()
        } else {
            None
        }
    }

    /// Whether it runs `git`, as a deny pattern would see it.
    pub fn runs_git(&self, covered: bool) -> Match {
        static GIT: std::sync::LazyLock<Option<Broad>> =
            std::sync::LazyLock::new(|| Broad::new("git").ok());
        self.capped(match (&self.subject, &*GIT) {
            (Subject::Command(command) | Subject::Opaque(command), Some(git)) => {
                git.matches(command, covered || self.is_transparent, &|_| false)
            }
            (subject, _) => Match::might_if(matches!(subject, Subject::Unreadable(None, _))),
        })
    }

    /// Whether it is a shell redirection of this kind.
    pub fn redirects(&self, wanted: Kind) -> Match {
        self.capped(match &self.subject {
            Subject::File { kind, is_redirection, .. } => {
                Match::yes_if(*is_redirection && *kind == wanted)
            }
            subject => Match::might_if(matches!(subject, Subject::Unreadable(None, _))),
        })
    }

    pub(crate) fn capped(&self, answer: Match) -> Match {
        if self.is_dormant { answer.min(Match::Might) } else { answer }
    }
}
