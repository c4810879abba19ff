//! The builtins that change how the rest of a line is read.

use super::expansion::after_name;
use super::walk::{Outcome, Reader};
use super::word::Word;
use crate::path::Bases;

/// They take variable names, in whose subscripts bash runs substitutions.
const TAKE_NAMES: [&str; 14] = [
    "declare",
    "typeset",
    "local",
    "export",
    "readonly",
    "unset",
    "read",
    "mapfile",
    "readarray",
    "getopts",
    "printf",
    "wait",
    "test",
    "[",
];

/// They run, or arrange to run, the text after one of these flags.
const TAKE_CALLBACKS: [(&str, &[char]); 8] = [
    ("mapfile", &['C']),
    ("readarray", &['C']),
    ("compgen", &['C', 'F', 'W']),
    ("complete", &['C', 'F', 'W']),
    ("bind", &['x']),
    ("jobs", &['x']),
    ("hash", &['p']),
    ("enable", &['f']),
];

impl Reader<'_> {
    /// Gives nothing if the program is not one of these builtins.
    pub(super) fn builtin(
        &mut self,
        program: &str,
        arguments: &[Word],
        shown: &str,
        bases: &Bases,
    ) -> Option<Outcome> {
        match program {
            "cd" | "pushd" | "popd" | "chdir" => {
                return Some(self.change_directory(program, arguments, bases));
            }
            "fc" => return Some(self.hidden_script(shown, bases)),
            // Tracing expands the prompt in PS4.
            "set" | "shopt" => {
                let traces = |word: &Word| {
                    word.text == "xtrace" || (word.text.starts_with('-') && word.text.contains('x'))
                };
                self.budget.evaluates |= arguments.iter().any(traces);
                return Some(Outcome::at(bases));
            }
            _ => {}
        }
        let flags =
            TAKE_CALLBACKS.iter().find(|(name, _)| *name == program).map(|(_, flags)| *flags);
        let has_callback = |word: &Word| {
            word.known().is_none_or(|text| {
                text.starts_with('-') && text.contains(flags.unwrap_or_default())
            })
        };
        if flags.is_some() && arguments.iter().any(has_callback) {
            self.hidden_script(shown, bases);
            self.demand(shown, bases);
        } else if program == "let"
            || (TAKE_NAMES.contains(&program) && evaluates_a_name(program, arguments))
        {
            self.budget.evaluates = true;
            self.demand(shown, bases);
        }
        if TAKE_NAMES.contains(&program) {
            self.note_assignments(arguments, shown);
        }
        (flags.is_some() || program == "let" || TAKE_NAMES.contains(&program))
            .then(|| Outcome::at(bases))
    }

    /// Adds a part that no pattern allows, even one that covers the command around it.
    fn demand(&mut self, shown: &str, bases: &Bases) {
        self.push_opaque(shown, Vec::new(), bases);
        self.parts.last_mut().into_iter().for_each(|part| part.stands_alone = true);
    }

    pub(super) fn note_assignments(&mut self, assignments: &[Word], shown: &str) {
        for assignment in assignments {
            let sets = |names: &[&str]| names.iter().any(|name| assignment.text.starts_with(name));
            // These variables are arithmetic, or are expanded again when they are used.
            let expanded = [
                "PS4=",
                "BASH_ENV=",
                "ENV=",
                "RANDOM=",
                "SRANDOM=",
                "OPTIND=",
                "HISTCMD=",
                "SECONDS=",
            ];
            self.budget.evaluates |= assignment.subscripted || sets(&expanded);
            if sets(&["BASH_CMDS", "BASH_ALIASES", "BASH_FUNC_"]) {
                self.hidden_script(shown, &self.place.bases());
            }
        }
    }

    fn change_directory(&mut self, program: &str, arguments: &[Word], bases: &Bases) -> Outcome {
        let is_option = |word: &&Word| matches!(word.exact(), Some("--" | "-L" | "-P" | "-e"));
        let operands: Vec<&Word> = arguments.iter().skip_while(is_option).collect();
        let success = match (program, operands.as_slice()) {
            ("cd", []) => self.place.home_base(),
            ("cd" | "pushd", [target]) if !target.text.starts_with(['-', '+']) => {
                bases.moved_to(target, self.place)
            }
            _ => bases.or_anywhere(),
        };
        Outcome { success, failure: bases.clone() }
    }
}

fn evaluates_a_name(program: &str, arguments: &[Word]) -> bool {
    let has_flag = |letters: &[char]| {
        arguments.iter().any(|word| word.text.starts_with('-') && word.text.contains(letters))
    };
    // A subscript, an array value, or a name that is not known.
    let is_risky = |word: &Word| {
        let name =
            word.text.strip_prefix("-v").or(word.text.strip_prefix("-p")).unwrap_or(&word.text);
        let after = after_name(name).unwrap_or(name);
        let opens = |text: &str| after.starts_with(text);
        (opens("[") && after.len() < name.len()) || opens("\0") || opens("=(") || opens("+=(")
    };
    match program {
        "test" | "[" | "printf" => has_flag(&['v']) && arguments.iter().any(is_risky),
        "wait" => has_flag(&['p']) && arguments.iter().any(is_risky),
        "declare" | "typeset" | "local" if has_flag(&['i', 'n']) => true,
        _ => arguments.iter().any(is_risky),
    }
}
