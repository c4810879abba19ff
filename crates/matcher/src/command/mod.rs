//! A simple command, and the patterns on it.

mod broad;
mod index;
mod narrow;
mod syntax;

use std::cell::OnceCell;

use compact_str::CompactString;

pub use broad::{Broad, attached_values, without_slash};
pub use index::CommandIndex;
pub use narrow::Narrow;

use crate::holds::Holds;
use crate::part::{Part, Subject};
use crate::path::{Bases, FilePath, Operand, Place, PlainPaths};
use crate::shell::{Reader, Word};

#[derive(Debug)]
pub struct Command {
    pub assignments: Vec<Word>,
    /// The program and its arguments. Empty if this only holds the values of an opaque part.
    pub words: Vec<Word>,
    /// As deny and ask patterns compare it; absent if it is not known.
    pub program: Option<CompactString>,
    pub bases: Bases,
    pub place: Place,
    /// The arguments that were read as scripts, and so are not operands.
    pub scripts: Vec<String>,
    has_unknown_word: bool,
    has_long_flag: bool,
    quoted_commands: OnceCell<Option<Vec<Command>>>,
    operands: OnceCell<Vec<Operand>>,
}

impl Command {
    pub fn new(assignments: Vec<Word>, words: Vec<Word>, bases: &Bases, place: &Place) -> Self {
        Self {
            program: words.first().and_then(Word::program).map(Into::into),
            has_unknown_word: words.iter().any(|word| word.known().is_none()),
            has_long_flag: words.iter().any(|word| word.text.starts_with("--")),
            assignments,
            words,
            bases: bases.clone(),
            place: place.clone(),
            scripts: Vec::new(),
            quoted_commands: OnceCell::new(),
            operands: OnceCell::new(),
        }
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments and assignments, apart from scripts.
    fn values(&self) -> impl Iterator<Item = &Word> {
        self.arguments()
            .iter()
            .filter(|word| !self.scripts.contains(&word.text))
            .chain(&self.assignments)
    }

    /// The commands that single arguments would be if they were scripts, as in `ssh host 'git push'`.
    /// Absent if there is too much to read.
    pub fn quoted_commands(&self) -> Option<&[Command]> {
        let read = || {
            if !self.values().any(could_hold_a_command) {
                return Some(Vec::new());
            }
            let mut pending: Vec<String> = self.possible_scripts().collect();
            let mut reader = Reader::new(&self.place, pending.iter().map(String::len).sum());
            let mut commands = Vec::new();
            while let Some(text) = pending.pop() {
                let mut parts = reader.guess(&text).ok()?;
                while let Some(Part { subject, inner, .. }) = parts.pop() {
                    parts.extend(inner);
                    if let Subject::Command(command) | Subject::Opaque(command) = subject {
                        pending.extend(
                            command.possible_scripts().filter(|inner| inner.len() < text.len()),
                        );
                        commands.extend(command.program.is_some().then_some(command));
                    }
                }
            }
            Some(commands)
        };
        self.quoted_commands.get_or_init(read).as_deref()
    }

    fn possible_scripts(&self) -> impl Iterator<Item = String> {
        self.values().filter(|word| could_hold_a_command(word)).flat_map(|word| {
            let text = word.as_script();
            // `--pager=…`, `alias.x=!…` and `NAME=…` hold their command after the `=`.
            let setting = text.split_once('=').filter(|(name, _)| !name.contains(' '));
            let value = setting.map(|(_, value)| value.trim_start_matches('!').to_owned());
            let whole = text.contains([' ', '\t', '\n', ';', '|', '&', '(', '`']).then_some(text);
            let elements = (word.assigns && !word.alternatives.is_empty())
                .then(|| word.alternatives.join(" "));
            [whole, value, elements.map(|text| Word::literal(text).as_script())]
                .into_iter()
                .flatten()
        })
    }

    /// Each word that could name a file, with whether it is an argument, and each text inside one that could.
    fn each_operand<'c>(&'c self, mut visit: impl FnMut(&'c str, Option<(&'c Word, bool)>)) {
        let mut options_ended = false;
        for (at, word) in self.values().enumerate() {
            let is_option = word.text.starts_with('-') && !options_ended;
            options_ended |= word.text == "--";
            if !is_option
                && !["/dev/null", "/dev/stdout", "/dev/stderr"].contains(&word.text.as_str())
            {
                visit(&word.text, Some((word, at < self.arguments().len())));
            }
            attached_texts(&word.text, is_option).into_iter().for_each(|text| visit(text, None));
        }
    }

    /// The files that its words could name.
    pub fn operands(&self) -> &[Operand] {
        self.operands.get_or_init(|| {
            let (bases, place, mut operands) =
                (&self.bases, &self.place, Vec::with_capacity(self.arguments().len()));
            self.each_operand(|text, word| {
                operands.push(match word {
                    Some((word, is_argument)) => Operand {
                        path: FilePath::of_word(word, bases, place),
                        is_whole_word: is_argument && word.alternatives.is_empty(),
                    },
                    None => Operand {
                        path: FilePath::of_attached_text(text, bases, place),
                        is_whole_word: false,
                    },
                })
            });
            operands
        })
    }

    /// If every operand lies plainly below one working directory in the workspace: that, and their
    /// texts. Most commands' do, and match no pattern, so their paths need never be made.
    pub fn plain_operands(&self) -> Option<PlainPaths<'_>> {
        let mut plain = PlainPaths::below(&self.bases, &self.place);
        self.each_operand(|text, _| {
            if plain.as_mut().is_some_and(|plain| !plain.add(text)) {
                plain = None;
            }
        });
        plain
    }
}

fn could_hold_a_command(word: &Word) -> bool {
    Holds::of(&word.text).any(Holds::SCRIPT)
}

/// The text after the first and last `=`, `@` and `:`, and after a short option's letter.
fn attached_texts(word: &str, is_option: bool) -> Vec<&str> {
    let has_separator = Holds::of(word).any(Holds::SEPARATOR);
    let after = |separator| {
        [word.split_once(separator), word.rsplit_once(separator)]
            .map(|split| split.map(|(_, rest)| rest))
    };
    let after_letter =
        word.get(2..).filter(|_| is_option && !word.starts_with("--") && !word.starts_with("-\0"));
    if !has_separator && after_letter.is_none_or(str::is_empty) {
        return Vec::new();
    }
    let mut texts: Vec<&str> =
        ['=', '@', ':'].into_iter().flat_map(after).chain([after_letter]).flatten().collect();
    // As in `src=.env,id=a` and `.env:/mounted`.
    if has_separator && !word.contains(' ') {
        let pieces = word.split(['=', '@', ':', ',', ';', '<']).take(16);
        let is_mount = word
            .split_once(':')
            .is_some_and(|(_, rest)| rest.starts_with('/') && !rest.starts_with("//"));
        texts.extend(pieces.skip(usize::from(!is_mount)));
    }
    texts.sort_unstable();
    texts.dedup();
    let is_host = move |text: &str| text.starts_with("//") && !text.starts_with("///");
    texts.retain(|text| !text.is_empty() && !is_host(text) && *text != "/dev/null");
    texts
}
