//! Finds the deny and ask patterns that bear on a command.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::broad::{attached_values, plain_name, without_slash};
use super::{Broad, Command};
use crate::index::{Index, Keys};
use crate::set::Candidates;
use crate::shell::Word;

/// One program's patterns, for when a command's words do not say which could match.
#[derive(Debug, Default)]
struct OfProgram {
    all: Vec<u32>,
    by_subcommand: HashMap<String, Vec<u32>>,
    without_subcommand: Vec<u32>,
}

#[derive(Debug, Default)]
pub struct CommandIndex {
    index: Index,
    /// To find the flags that an argument abbreviates.
    long_flags: BTreeSet<String>,
    programs: HashMap<String, OfProgram>,
    /// Patterns with a glob for their program.
    any_program: Vec<u32>,
    all: Vec<u32>,
}

impl CommandIndex {
    pub fn insert(&mut self, broad: &Broad, number: u32) {
        let keys = broad.keys(&mut self.index);
        self.index.insert(&keys, number);
        self.long_flags.extend(broad.long_flag_names().map(Into::into));
        self.all.push(number);
        let Some(program) = broad.program() else { return self.any_program.push(number) };
        let of_program = self.programs.entry(program).or_default();
        of_program.all.push(number);
        match broad.subcommand() {
            Some(name) => of_program.by_subcommand.entry(name.into()).or_default().push(number),
            None => of_program.without_subcommand.push(number),
        }
    }

    pub fn find<'s>(&'s self, command: &Command, covered: bool, found: &mut Candidates<'s>) {
        if self.all.is_empty() {
            return;
        }
        self.find_in(command, covered, found);
        if !covered {
            match command.quoted_commands() {
                Some(quoted) => quoted.iter().for_each(|inner| self.find_in(inner, true, found)),
                None => found.may_be(&self.all),
            }
        }
    }

    fn find_in<'s>(&'s self, command: &Command, covered: bool, found: &mut Candidates<'s>) {
        if command.program.is_none() && !command.words.is_empty() {
            found.may_be(&self.all);
        }
        let is_open = command.words.iter().any(|word| word.known().is_none());
        let mut keys = Keys::new();
        let mut add_program = |program: &str, arguments: &[Word]| {
            self.index.add_keys(program, &mut keys);
            if is_open {
                self.find_open(program, arguments, found);
            }
        };
        let mut rest = command.arguments();
        command.program.iter().for_each(|program| add_program(program, rest));
        while let Some((word, after)) = rest.split_first().filter(|_| !covered) {
            word.program().iter().for_each(|program| add_program(program, after));
            rest = after;
        }
        for word in command.arguments() {
            for text in [word.text.as_str()].into_iter().chain(attached_values(&word.text)) {
                self.index.add_keys(without_slash(text), &mut keys);
            }
            let name =
                word.text.split('=').next().filter(|name| name.starts_with('-') && name.len() > 1);
            if let Some(name) = name.filter(|name| *name != "--") {
                let from = (std::ops::Bound::Included(name), std::ops::Bound::Unbounded);
                let spelled =
                    self.long_flags.range::<str, _>(from).take_while(|flag| flag.starts_with(name));
                keys.extend(spelled.map(|flag| self.index.word(flag)));
            }
        }
        self.index.find(keys, &mut found.named);
    }

    fn find_open<'s>(&'s self, program: &str, arguments: &[Word], found: &mut Candidates<'s>) {
        found.may_be(&self.any_program);
        let Some(of_program) = self.programs.get(program) else { return };
        match arguments.first().and_then(plain_name) {
            Some(name) => {
                found.may_be(of_program.by_subcommand.get(name).map_or(&[], Vec::as_slice));
                found.may_be(&of_program.without_subcommand);
            }
            None => found.may_be(&of_program.all),
        }
    }
}
