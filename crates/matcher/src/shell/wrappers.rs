//! Programs that run their arguments. This says what they run, never whether that is safe.

use super::expansion::after_name;
use super::word::{Certainty, Spread, Word};
use crate::glob::EXPANSION;

pub enum Runs {
    /// Assignments, and a command.
    Command(Vec<Word>, Vec<Word>),
    Script(Word),
    /// A script on standard input.
    Input,
    Hidden,
}

/// How to get past a wrapper's own arguments.
struct Wrapper {
    name: &'static str,
    /// Short options that take a value.
    short: &'static str,
    /// Long options that take a value.
    long: &'static [&'static str],
    /// Operands before the command.
    operands: usize,
}

const fn wrapper(
    name: &'static str,
    short: &'static str,
    long: &'static [&'static str],
    operands: usize,
) -> Wrapper {
    Wrapper { name, short, long, operands }
}

#[rustfmt::skip]
const WRAPPERS: [Wrapper; 16] = [
    wrapper("sudo", "aCcDghpRrTtUu", &["auth-type", "close-from", "login-class", "chdir", "group", "host", "prompt", "chroot", "role", "command-timeout", "type", "other-user", "user"], 0),
    wrapper("doas", "aCu", &[], 0),
    wrapper("env", "aCPSu", &["argv0", "chdir", "split-string", "unset"], 0),
    wrapper("timeout", "ks", &["kill-after", "signal"], 1),
    wrapper("nice", "n", &["adjustment"], 0),
    wrapper("ionice", "cn", &["class", "classdata"], 0),
    wrapper("stdbuf", "eio", &["error", "input", "output"], 0),
    wrapper("time", "fo", &["format", "output"], 0),
    wrapper("exec", "a", &[], 0),
    wrapper("xargs", "adEIJLnPRSs", &["arg-file", "delimiter", "max-args", "max-chars", "max-procs", "process-slot-var"], 0),
    wrapper("nohup", "", &[], 0),
    wrapper("setsid", "", &[], 0),
    wrapper("command", "", &[], 0),
    wrapper("builtin", "", &[], 0),
    wrapper("busybox", "", &[], 0),
    wrapper("noglob", "", &[], 0),
];

const SHELLS: [&str; 9] = ["bash", "sh", "dash", "ash", "zsh", "ksh", "mksh", "rbash", "fish"];

/// Whether an allow pattern sees through the command: it adds nothing of its own to what it runs.
pub fn is_transparent(words: &[Word], has_assignments: bool) -> bool {
    let text = |at: usize| words.get(at).and_then(Word::exact);
    let is_program = |at| {
        text(at).is_some_and(|text| !text.starts_with('-') && !text.contains('=') && text != "!")
    };
    let is_duration = |text: &str| {
        text.trim_end_matches(['s', 'm', 'h', 'd']).bytes().all(|b| b.is_ascii_digit() || b == b'.')
    };
    match (text(0), text(1)) {
        (Some("bash"), Some("-c" | "-lc")) | (Some("sh"), Some("-c")) => {
            words.len() == 3 && !has_assignments
        }
        (Some("timeout"), Some(duration)) => is_duration(duration) && is_program(2),
        (Some("nice" | "time"), _) => is_program(1),
        _ => false,
    }
}

/// The words of a shell that a program which is not a known wrapper may start, as in
/// `docker exec box sh -c …`. `has_text`: a here-document or here-string is its input.
pub fn possible_shell(program: &str, arguments: &[Word], has_text: bool) -> Option<Vec<Word>> {
    let is_shell = |word: &Word| {
        // Each of their names ends so, and few other words do.
        word.known().is_some_and(|text| {
            text.ends_with("sh") && SHELLS.contains(&text.rsplit('/').next().unwrap_or(text))
        })
    };
    let is_inline = |word: &Word| word.text.starts_with('-') && word.text.ends_with('c');
    let own = match (arguments.iter().position(is_shell), program) {
        (Some(at), _) => arguments.get(at + 1..)?,
        (None, "su" | "runuser") => {
            arguments.get(arguments.iter().position(is_inline).unwrap_or(arguments.len())..)?
        }
        (None, "ssh") => &[],
        _ => return None,
    };
    (has_text || own.iter().any(is_inline)).then(|| [&[Word::literal("bash")], own].concat())
}

/// Whether what it runs may start in another directory.
pub fn changes_directory(program: &str, arguments: &[Word]) -> bool {
    let has = |starts: &[&str]| {
        arguments.iter().any(|word| starts.iter().any(|start| word.text.starts_with(start)))
    };
    match program {
        "trap" | "alias" => true,
        "env" => has(&["-C", "--ch"]),
        "sudo" => has(&["-D", "--ch", "-i", "--login"]),
        "find" => has(&["-execdir", "-okdir"]),
        _ => false,
    }
}

/// Whether the word names a script by a literal base name, as opposed to a stream.
pub fn is_named_file(word: &Word) -> bool {
    let is_stream = |name: &str| {
        ["-", "stdin", "stdout", "stderr"].contains(&name)
            || name.bytes().all(|b| b.is_ascii_digit())
    };
    let is_device = ["/dev/", "/proc/"].iter().any(|folder| word.text.starts_with(folder));
    word.program().is_some_and(|name| !is_stream(&name)) && !is_device
}

pub fn runs(program: &str, arguments: &[Word]) -> Vec<Runs> {
    let operands = || arguments.iter().skip_while(|word| word.exact() == Some("--"));
    match program {
        "eval" => vec![Runs::Script(joined(operands()))],
        "trap" => {
            let action = operands().next().filter(|word| !word.text.starts_with('-'));
            action.cloned().map(Runs::Script).into_iter().collect()
        }
        "alias" => operands().filter_map(alias).collect(),
        "source" | "." => operands().next().and_then(script_file).into_iter().collect(),
        "find" => find(arguments),
        _ if SHELLS.contains(&program) => shell(arguments).into_iter().collect(),
        _ => WRAPPERS
            .iter()
            .find(|wrapper| wrapper.name == program)
            .map_or(Vec::new(), |wrapper| wrapper.runs(arguments)),
    }
}

fn joined<'w>(words: impl Iterator<Item = &'w Word>) -> Word {
    let mut script = Word::default();
    for word in words {
        script.text.extend([&word.text, " "]);
        script.blur(word.certainty, word.spread);
    }
    script
}

/// An alias runs its value with whatever words its caller adds.
fn alias(definition: &Word) -> Option<Runs> {
    match definition.text.split_once('=') {
        Some((_, value)) => {
            Some(Runs::Script(Word { text: format!("{value} \"$@\""), ..definition.clone() }))
        }
        None => definition.known().is_none().then_some(Runs::Hidden),
    }
}

fn script_file(word: &Word) -> Option<Runs> {
    match word.exact() {
        Some("-" | "/dev/stdin" | "/dev/fd/0") => Some(Runs::Input),
        _ => (!is_named_file(word)).then_some(Runs::Hidden),
    }
}

fn shell(arguments: &[Word]) -> Option<Runs> {
    let (mut inline, mut from_input) = (false, false);
    let mut words = arguments.iter();
    let operand = loop {
        let Some(word) = words.next() else { break None };
        let values = match word.known() {
            Some("--version" | "--help") => return None,
            Some("--" | "-") => break words.next(),
            Some("--rcfile" | "--init-file") => 1,
            Some(long) if long.starts_with("--") => 0,
            Some(cluster) if cluster.starts_with(['-', '+']) => {
                inline |= cluster.contains('c');
                from_input |= cluster.contains('s');
                cluster.matches(['o', 'O']).count()
            }
            _ => break Some(word),
        };
        if words.by_ref().take(values).any(|value| !is_named_file(value)) {
            return Some(Runs::Hidden);
        }
    };
    match operand {
        Some(script) if inline => Some(Runs::Script(script.clone())),
        Some(file) if !from_input => script_file(file),
        None if inline => None,
        _ => Some(Runs::Input),
    }
}

fn find(arguments: &[Word]) -> Vec<Runs> {
    let mut runs = Vec::new();
    let mut words = arguments.iter();
    while words.any(|word| matches!(word.known(), Some("-exec" | "-execdir" | "-ok" | "-okdir"))) {
        let mut command: Vec<Word> = Vec::new();
        let mut after_name = false;
        for word in words.by_ref() {
            match word.known() {
                Some(";") => break,
                Some("+") if after_name => {
                    command.last_mut().into_iter().for_each(|names| names.spread = Spread::Many);
                    break;
                }
                _ => command.push(filled(word, "{}")),
            }
            after_name = word.text == "{}";
        }
        runs.push(Runs::Command(Vec::new(), command));
    }
    runs
}

/// The word with something unknown wherever it holds `placeholder`.
fn filled(word: &Word, placeholder: &str) -> Word {
    let mut word = word.clone();
    if word.text.contains(placeholder) {
        word.text = word.text.replace(placeholder, EXPANSION);
        word.blur(Certainty::Unknown, Spread::One);
    }
    word
}

/// An option's letter or long name, and its value.
type Flag<'w> = (&'w str, Option<Word>);

impl Wrapper {
    fn runs(&self, arguments: &[Word]) -> Vec<Runs> {
        let (flags, rest) = self.options(arguments);
        let flag = |short: &str, long: &str| {
            flags
                .iter()
                .find(|(name, _)| *name == short || (name.len() > 1 && long.starts_with(name)))
        };
        let (own, rest) = rest.split_at(self.operands.min(rest.len()));
        let is_assignment = |word: &&Word| {
            let name = word.prefix().split_once('=').map(|(name, _)| name);
            let is_name = |name: &str| self.name == "env" || after_name(name) == Some("");
            word.text == "!"
                || (["env", "sudo", "time"].contains(&self.name) && name.is_some_and(is_name))
        };
        let (assignments, command) = rest.split_at(rest.iter().take_while(is_assignment).count());
        let mut command = command.to_vec();

        let mut runs = Vec::new();
        let skipped =
            flags.iter().filter_map(|(_, value)| value.as_ref()).chain(own).chain(assignments);
        let may_be_an_option =
            |word: &Word| word.known().is_none() && word.prefix().starts_with('-');
        if skipped.into_iter().any(|word| word.spread == Spread::Anything)
            || rest.first().is_some_and(may_be_an_option)
        {
            runs.push(Runs::Hidden);
        }
        match self.name {
            "command" if flag("v", "").or(flag("V", "")).is_some() => return runs,
            "sudo" | "doas"
                if command.is_empty() && flag("s", "shell").or(flag("i", "login")).is_some() =>
            {
                runs.push(Runs::Input);
            }
            "env" => {
                if let Some((_, Some(text))) = flag("S", "split-string") {
                    // `env` splits the text by rules of its own, and reads it as more arguments.
                    runs.extend(text.text.contains('\\').then_some(Runs::Hidden));
                    let rest = rest.iter().map(|word| Word {
                        text: word
                            .known()
                            .map_or(word.as_script(), |text| super::quote(text).into()),
                        ..word.clone()
                    });
                    let words: Vec<_> =
                        [Word::literal("env"), text.clone()].into_iter().chain(rest).collect();
                    runs.push(Runs::Script(joined(words.iter())));
                    return runs;
                }
            }
            "xargs" if !command.is_empty() => {
                match flag("I", "replace").or(flag("J", "")).or(flag("i", "")) {
                    Some((_, value)) => {
                        let placeholder = value
                            .as_ref()
                            .map_or(Some("{}"), Word::known)
                            .filter(|text| !text.is_empty());
                        runs.extend(placeholder.is_none().then_some(Runs::Hidden));
                        command = command
                            .iter()
                            .map(|word| filled(word, placeholder.unwrap_or("{}")))
                            .collect();
                        // A later option can turn replacing off again.
                        command.extend(
                            ["L", "l", "n"]
                                .iter()
                                .find_map(|name| flag(name, "max-lines"))
                                .map(|_| Word::anything()),
                        );
                    }
                    None => command.push(Word::anything()),
                }
            }
            _ => {}
        }
        runs.extend((!command.is_empty()).then(|| Runs::Command(assignments.to_vec(), command)));
        runs
    }

    fn options<'w>(&self, mut words: &'w [Word]) -> (Vec<Flag<'w>>, &'w [Word]) {
        let mut flags = Vec::new();
        while let Some((word, rest)) = words.split_first() {
            let Some(option) = word.known().and_then(|text| text.strip_prefix('-')) else { break };
            words = rest;
            let (name, attached, takes_value) = match option.strip_prefix('-') {
                Some("") => break,
                Some(long) => {
                    let (name, attached) = long
                        .split_once('=')
                        .map_or((long, None), |(name, value)| (name, Some(value)));
                    (name, attached, self.long.iter().any(|known| known.starts_with(name)))
                }
                None => {
                    // `xargs -i` and `-e` take a value only if it is attached.
                    let ends = |c: char| {
                        self.short.contains(c) || (self.name == "xargs" && "ie".contains(c))
                    };
                    let (plain, last) = option.split_at(option.find(ends).unwrap_or(option.len()));
                    flags.extend(plain.split_inclusive(|_| true).map(|letter| (letter, None)));
                    let (name, attached) = last.split_at(last.len().min(1));
                    (
                        name,
                        Some(attached).filter(|text| !text.is_empty()),
                        !name.is_empty() && self.short.contains(name),
                    )
                }
            };
            let value = match (attached, words.split_first()) {
                (None, Some((value, rest))) if takes_value => {
                    words = rest;
                    Some(value.clone())
                }
                _ => attached.map(Word::literal),
            };
            flags.extend((!name.is_empty()).then_some((name, value)));
            if self.name == "env"
                && (name == "S" || (name.len() > 1 && "split-string".starts_with(name)))
            {
                break;
            }
        }
        (flags, words)
    }
}
