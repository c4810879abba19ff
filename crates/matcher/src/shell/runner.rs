//! Turns one command into a part, with the commands that it runs in turn.

use super::script::{Direction, Redirect, Unreadable};
use super::walk::{Outcome, Reader};
use super::word::{Certainty, Spread, Word};
use super::wrappers::{self, Runs};
use crate::command::Command;
use crate::part::{Part, Subject};
use crate::path::Bases;

impl Reader<'_> {
    pub(super) fn push_opaque(&mut self, shown: &str, values: Vec<Word>, bases: &Bases) {
        let holder = Command::new(values, Vec::new(), bases, self.place);
        self.parts.push(Part::new(Subject::Opaque(holder), shown));
    }

    /// Adds the part for a command, or for assignments that stand alone.
    pub(super) fn run(
        &mut self,
        assignments: Vec<Word>,
        words: Vec<Word>,
        input: Option<&Redirect>,
        shown: &str,
        bases: &Bases,
    ) -> Outcome {
        self.note_assignments(&assignments, shown);
        if words.is_empty() {
            if !assignments.is_empty() {
                self.push_opaque(shown, assignments, bases);
            }
            return Outcome::at(bases);
        }
        let mut command = Command::new(assignments, words, bases, self.place);
        let outer = std::mem::take(&mut self.parts);
        let followed = self.deeper(|reader| Ok(reader.follow(&mut command, input, shown)));
        let (outcome, transparent) = followed.unwrap_or_else(|why| {
            self.parts.push(Part::unreadable_as(None, shown, why));
            (Outcome::at(bases), false)
        });
        let inner = std::mem::replace(&mut self.parts, outer);
        self.parts.push(Part::running(command, shown, inner, transparent));
        outcome
    }

    /// Adds what the command runs. Also says whether an allow pattern sees through to that.
    fn follow(
        &mut self,
        command: &mut Command,
        input: Option<&Redirect>,
        shown: &str,
    ) -> (Outcome, bool) {
        let bases = command.bases.clone();
        let Some(program) = command.program.as_deref() else { return (Outcome::at(&bases), false) };
        let arguments = command.arguments();
        if let Some(outcome) = self.builtin(program, arguments, shown, &bases) {
            return (outcome, false);
        }
        let runs = wrappers::runs(program, arguments);
        if runs.is_empty() {
            let has_text = input.is_some_and(|input| input.direction == Direction::Text);
            if let Some(words) = wrappers::possible_shell(program, arguments, has_text) {
                self.run(Vec::new(), words, input, shown, &bases);
                // What the shell runs counts, but not the guess that there is one.
                self.parts = self.parts.pop().map(|shell| shell.inner).unwrap_or_default();
                self.parts.iter_mut().for_each(Part::mark_dormant);
            }
            return (Outcome::at(&bases), false);
        }
        let mut transparent =
            wrappers::is_transparent(&command.words, !command.assignments.is_empty());
        let is_posix_shell = ["sh", "dash", "ash"].contains(&program);
        let in_this_shell = ["eval", "command", "builtin", "time", "trap", "alias", "source", "."]
            .contains(&program);
        let start = if wrappers::changes_directory(program, arguments) {
            bases.or_anywhere()
        } else {
            bases.clone()
        };

        let mut after = start.clone();
        let mut scripts = Vec::new();
        for run in runs {
            let outcome = match run {
                Runs::Command(mut assignments, words) => {
                    if transparent {
                        assignments.splice(..0, command.assignments.iter().cloned());
                    }
                    if let Err(why) =
                        self.budget.spend_bytes(words.iter().map(|word| word.text.len() + 8).sum())
                    {
                        self.parts.push(Part::unreadable_as(None, shown, why));
                        break;
                    }
                    let shown = words.iter().map(Word::shown).collect::<Vec<_>>().join(" ");
                    self.run(assignments, words, input, &shown, &start)
                }
                Runs::Script(script) => {
                    let (outcome, is_plain) =
                        self.inline_script(&script, is_posix_shell, shown, &start);
                    transparent &= is_plain;
                    scripts.push(script.text);
                    outcome
                }
                Runs::Input => match input.map(|input| (input.direction, &input.target)) {
                    Some((Direction::Text, text)) => {
                        self.inline_script(text, is_posix_shell, shown, &start).0
                    }
                    Some((Direction::Read, file)) if wrappers::is_named_file(file) => continue,
                    _ => self.hidden_script(shown, &start),
                },
                Runs::Hidden => self.hidden_script(shown, &start),
            };
            after = after.union(&outcome.either());
        }
        let moved = in_this_shell && after != start;
        command.scripts = scripts;
        (Outcome::at(if moved { &after } else { &bases }), transparent && !self.parts.is_empty())
    }

    /// Also says whether the script is literal and means the same to the shell that runs it.
    fn inline_script(
        &mut self,
        script: &Word,
        is_posix_shell: bool,
        shown: &str,
        bases: &Bases,
    ) -> (Outcome, bool) {
        let (outcome, is_bash_only) = self.text(&script.as_script(), bases);
        let is_open = script.known().is_none() || script.spread != Spread::One;
        if is_open || (is_posix_shell && is_bash_only) {
            self.hidden_script(shown, bases);
        }
        (outcome, script.certainty == Certainty::Exact && !(is_posix_shell && is_bash_only))
    }

    pub(super) fn hidden_script(&mut self, shown: &str, bases: &Bases) -> Outcome {
        self.parts.push(Part::unreadable_as(None, shown, Unreadable::HIDDEN_SCRIPT));
        Outcome::at(bases)
    }
}
