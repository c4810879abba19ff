//! Finds the deny and ask patterns that bear on a command.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Bound;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::broad::{attached_values, plain_name, without_slash};
use super::{Broad, Command};
use crate::index::{Index, Key, Keys};
use crate::set::Candidates;
use crate::shell::Word;

/// One program's patterns, for when a command's words do not say which could match.
#[derive(Debug, Default)]
struct OfProgram {
    all: SmallVec<[u32; 2]>,
    without_subcommand: SmallVec<[u32; 2]>,
}

#[derive(Debug, Default)]
pub struct CommandIndex {
    index: Index,
    /// To find the flags that an argument abbreviates.
    long_flags: BTreeSet<String>,
    programs: HashMap<Key, OfProgram>,
    subcommands: HashMap<[Key; 2], SmallVec<[u32; 2]>>,
    /// Patterns with a glob for their program.
    any_program: Vec<u32>,
    all: Vec<u32>,
}

fn flag_name(word: &Word) -> Option<&str> {
    let end = || word.text.bytes().position(|byte| byte == b'=').unwrap_or(word.text.len());
    word.text.starts_with('-').then(|| word.text.get(..end()))?
}

/// The command's program with its arguments; unless an allow covers it, also each argument as one.
fn each_program(command: &Command, covered: bool, mut visit: impl FnMut(&str, &[Word])) {
    let mut rest = command.arguments();
    command.program.iter().for_each(|program| visit(program, rest));
    while let Some((word, after)) = rest.split_first().filter(|_| !covered) {
        word.program().iter().for_each(|program| visit(program, after));
        rest = after;
    }
}

impl CommandIndex {
    pub fn insert(&mut self, broad: &Broad, number: u32) {
        let keys = broad.keys(&mut self.index);
        self.index.insert(&keys, number);
        for name in broad.long_flag_names() {
            if !self.long_flags.contains(name) {
                self.long_flags.insert(name.into());
            }
        }
        self.all.push(number);
        let Some(program) = broad.program() else { return self.any_program.push(number) };
        let of_program = self.programs.entry(Key::word(program)).or_default();
        of_program.all.push(number);
        match broad.subcommand() {
            Some(name) => {
                self.subcommands.entry([program, name].map(Key::word)).or_default().push(number)
            }
            None => of_program.without_subcommand.push(number),
        }
    }

    #[inline]
    pub fn find<'s>(
        &'s self,
        command: &Command,
        covered: bool,
        known: &OnceCell<Keys>,
        found: &mut Candidates<'s>,
    ) {
        if self.all.is_empty() {
            return;
        }
        self.find_in(command, covered, known, found);
        if !covered {
            match command.quoted_commands() {
                Some([]) => {}
                Some(quoted) => quoted
                    .iter()
                    .for_each(|inner| self.find_in(inner, true, &OnceCell::new(), found)),
                None => found.may_be(&self.all),
            }
        }
    }

    #[inline]
    fn find_in<'s>(
        &'s self,
        command: &Command,
        covered: bool,
        known: &OnceCell<Keys>,
        found: &mut Candidates<'s>,
    ) {
        if command.program.is_none() && !command.words.is_empty() {
            found.may_be(&self.all);
        }
        if command.has_unknown_word {
            each_program(command, covered, |program, arguments| {
                self.find_open(program, arguments, found)
            });
        }
        let abbreviated =
            if command.has_long_flag { self.abbreviated_in(command) } else { Vec::new() };
        let words = |visit: &mut dyn FnMut(&str)| {
            each_program(command, covered, |program, _| visit(program));
            for word in command.arguments() {
                visit(without_slash(&word.text));
                if let Some(name) = flag_name(word) {
                    attached_values(&word.text)
                        .map(without_slash)
                        .chain([name])
                        .for_each(&mut *visit);
                }
            }
        };
        self.index.find_words(words, known, &abbreviated, &mut found.named);
    }

    /// The keys of the flags that the command's own could be short for.
    fn abbreviated_in(&self, command: &Command) -> Vec<Key> {
        let names = command.arguments().iter().filter_map(flag_name);
        let longer =
            names.filter(|name| name.len() > 2 && name.starts_with("--")).flat_map(|name| {
                let later =
                    self.long_flags.range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
                later.take_while(move |flag| flag.starts_with(name))
            });
        longer.map(|flag| Key::word(flag)).collect()
    }

    fn find_open<'s>(&'s self, program: &str, arguments: &[Word], found: &mut Candidates<'s>) {
        found.may_be(&self.any_program);
        let Some(of_program) = self.programs.get(&Key::word(program)) else { return };
        match arguments.first().and_then(plain_name) {
            Some(name) => {
                found.may_be(
                    self.subcommands
                        .get(&[program, name].map(Key::word))
                        .map_or(&[], SmallVec::as_slice),
                );
                found.may_be(&of_program.without_subcommand);
            }
            None => found.may_be(&of_program.all),
        }
    }
}
