//! Deny and ask patterns: they match however a command is arranged, and say when they might.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::Command;
use super::syntax::{self, below_home, is_any_word, is_any_words, strip_home};
use crate::Match;
use crate::glob::{self, Glob};
use crate::holds::Holds;
use crate::index::{Index, Key, Keys};
use crate::pattern::Fault;
use crate::shell::{Certainty, Spread, Word};

/// A word that must be among the arguments.
#[derive(Debug)]
struct Operand {
    glob: Glob,
    /// The literal text that it starts with.
    prefix: CompactString,
    below_home: bool,
}

/// `dir/` and `dir` are one operand.
pub fn without_slash(text: &str) -> &str {
    if !text.ends_with('/') {
        return text;
    }
    Some(text.trim_end_matches('/'))
        .filter(|rest| !rest.is_empty())
        .unwrap_or(text.get(..1).unwrap_or_default())
}

impl Operand {
    fn new(word: &Word) -> Self {
        let below = below_home(word);
        let text = below.map_or(without_slash(&word.text), |rest| rest.trim_end_matches('/'));
        Self {
            glob: Glob::new(text),
            prefix: glob::literal_prefix(text).into(),
            below_home: below.is_some(),
        }
    }

    fn is(&self, text: &str, home: Option<&str>) -> bool {
        let text = without_slash(text);
        if self.below_home {
            strip_home(text, home).is_some_and(|rest| self.glob.matches(rest))
        } else {
            self.glob.matches(text)
        }
    }

    /// Only a glob's shape, or another unknown word's literal prefix, is held against it.
    fn could_be(&self, word: &Word, home: Option<&str>) -> bool {
        let own =
            format!("{}{}", if self.below_home { home.unwrap_or("~") } else { "" }, self.prefix);
        let theirs = word.prefix();
        if word.certainty == Certainty::Glob && self.glob.is_literal() && word.text.len() < 1024 {
            let text = without_slash(&word.text);
            let has_same_depth = text.matches('/').count() == own.matches('/').count();
            return has_same_depth && Glob::new(text).matches(&own);
        }
        own.starts_with(without_slash(theirs))
            || (!self.glob.is_literal() && theirs.starts_with(&own))
    }
}

/// A flag that is matched whole: `--force`, `-delete`, `--mode=x*`.
#[derive(Debug)]
struct LongFlag {
    name: CompactString,
    glob: Glob,
    value: Option<Glob>,
}

impl LongFlag {
    fn find(&self, arguments: &[Word]) -> Match {
        Match::any(arguments.iter().enumerate().map(|(at, word)| {
            let (name, attached) = word
                .text
                .split_once('=')
                .map_or((&*word.text, None), |(name, value)| (name, Some(value)));
            let abbreviates =
                name.len() > 2 && name.starts_with("--") && self.name.starts_with(name);
            let named = Match::yes_if(!glob::is_open(name) && self.glob.matches(name))
                .max(Match::might_if(abbreviates));
            let value = attached.or(arguments.get(at + 1).map(|next| next.text.as_str()));
            named.min(match (&self.value, value) {
                (None, _) => Match::Yes,
                (Some(_), Some(value)) if glob::is_open(value) => Match::Might,
                (Some(wanted), value) => {
                    Match::yes_if(value.is_some_and(|value| wanted.matches(value)))
                }
            })
        }))
    }

    fn could_be(&self, prefix: &str) -> bool {
        let own = glob::literal_prefix(&self.name);
        own.starts_with(prefix) || (own.len() < self.name.len() && prefix.starts_with(own))
    }
}

#[derive(Debug)]
pub struct Broad {
    program: Glob,
    operands: Vec<Operand>,
    letters: CompactString,
    long_flags: Vec<LongFlag>,
    /// The second word, if it is a plain name such as `push`.
    subcommand: Option<CompactString>,
}

pub fn plain_name(word: &Word) -> Option<&str> {
    let is_plain = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    word.known().filter(is_plain)
}

/// The letters of a cluster of short flags, up to any attached value.
pub fn short_flags(text: &str) -> &str {
    let letters = text.strip_prefix('-').unwrap_or_default();
    letters.get(..letters.bytes().take_while(u8::is_ascii_alphanumeric).count()).unwrap_or_default()
}

/// What could be a value attached to one of a cluster's first letters, as in `-sXPOST`.
pub fn attached_values(text: &str) -> impl Iterator<Item = &str> {
    (2..=short_flags(text).len().min(4) + 1)
        .filter_map(|at| text.get(at..))
        .filter(|value| !value.is_empty())
}

impl Broad {
    pub fn new(pattern: &str) -> Result<Self, Fault> {
        let words = syntax::words(pattern).map_err(|why| Fault::of(pattern, why))?;
        let Some((program, arguments)) = words.split_first() else {
            return Err(Fault::of(pattern, "it is empty"));
        };
        let name = program.text.rsplit('/').next().unwrap_or_default();
        let name = crate::shell::program_name(name, Holds::of(name));
        let subcommand = arguments.first().and_then(plain_name).map(Into::into);
        let (operands, letters, long_flags) = Default::default();
        let mut broad =
            Self { program: Glob::new(&name), operands, letters, long_flags, subcommand };
        for word in arguments.iter().filter(|word| !is_any_word(word) && !is_any_words(word)) {
            let letters = short_flags(&word.text);
            if (1..=3).contains(&letters.len()) && letters.len() + 1 == word.text.len() {
                broad.letters.push_str(letters);
            } else if word.text.starts_with('-') && !word.text.trim_start_matches('-').is_empty() {
                let (name, value) = word.text.split_once('=').unwrap_or((&word.text, glob::STAR));
                let value = (value != glob::STAR).then(|| Glob::new(value));
                broad.long_flags.push(LongFlag { name: name.into(), glob: Glob::new(name), value });
            } else {
                broad.operands.push(Operand::new(word));
            }
        }
        broad.operands.shrink_to_fit();
        broad.long_flags.shrink_to_fit();
        Ok(broad)
    }

    /// The program, if the pattern names just one.
    pub fn program(&self) -> Option<&str> {
        self.program.literal()
    }

    pub fn subcommand(&self) -> Option<&str> {
        self.subcommand.as_deref()
    }

    pub fn long_flag_names(&self) -> impl Iterator<Item = &str> {
        self.long_flags.iter().map(|flag| flag.name.as_str()).filter(|name| !glob::is_open(name))
    }

    pub fn keys(&self, index: &mut Index) -> Keys {
        let operands =
            self.operands.iter().filter(|operand| !operand.below_home).map(|operand| &operand.glob);
        let mut keys: Keys = [&self.program]
            .into_iter()
            .chain(operands)
            .filter_map(|glob| index.glob(glob))
            .collect();
        keys.extend(self.long_flag_names().map(Key::word));
        keys
    }

    /// `covered`: an allow pattern covers the command, so its arguments are taken as data.
    /// `spares` says whether words among those arguments are one of the rule's exceptions.
    pub fn matches(
        &self,
        command: &Command,
        covered: bool,
        spares: &dyn Fn(&[Word]) -> bool,
    ) -> Match {
        let direct = self.matches_itself(command);
        if direct > Match::No || covered {
            return direct;
        }
        let is_restricted =
            |inner: &Command| self.matches_itself(inner) > Match::No && !spares(&inner.words);
        let is_quoted =
            || command.quoted_commands().is_none_or(|quoted| quoted.iter().any(is_restricted));
        Match::might_if(
            self.among_arguments(command).is_some_and(|words| !spares(words)) || is_quoted(),
        )
    }

    fn matches_itself(&self, command: &Command) -> Match {
        match &command.program {
            Some(program) if self.program.matches(program) => {
                self.matches_arguments(command.arguments(), command.place.home())
            }
            Some(_) => Match::No,
            None => Match::might_if(!command.words.is_empty()),
        }
    }

    /// As in `ssh host git push`. The first place that could start it sees the most words.
    fn among_arguments<'c>(&self, command: &'c Command) -> Option<&'c [Word]> {
        let mut words = command.arguments();
        while let Some((word, rest)) = words.split_first() {
            if word.program().is_some_and(|name| self.program.matches(&name))
                && !self.is_other_subcommand(rest)
            {
                return (self.matches_arguments(rest, command.place.home()) > Match::No)
                    .then_some(words);
            }
            words = rest;
        }
        None
    }

    fn is_other_subcommand(&self, arguments: &[Word]) -> bool {
        self.subcommand()
            .zip(arguments.first().and_then(plain_name))
            .is_some_and(|(ours, theirs)| ours != theirs)
    }

    fn matches_arguments(&self, arguments: &[Word], home: Option<&str>) -> Match {
        let has_letter =
            |letter: char| arguments.iter().any(|word| short_flags(&word.text).contains(letter));
        let has_letters = self.letters.chars().all(has_letter);
        let long: SmallVec<[Match; 4]> =
            self.long_flags.iter().map(|flag| flag.find(arguments)).collect();
        let mut known = arguments.iter().filter_map(Word::known);
        let has_operands =
            self.operands.iter().all(|operand| known.any(|text| operand.is(text, home)));
        let has_attached = || {
            let mut known = arguments.iter().filter_map(Word::known);
            let holds = |text, operand: &Operand| {
                [text].into_iter().chain(attached_values(text)).any(|text| operand.is(text, home))
            };
            !self.letters.is_empty()
                && self.operands.iter().all(|operand| known.any(|text| holds(text, operand)))
        };
        let operands = if has_operands { Match::Yes } else { Match::might_if(has_attached()) };
        let spelled =
            long.iter().fold(Match::yes_if(has_letters).min(operands), |all, one| all.min(*one));

        let unknown = || arguments.iter().filter(|word| word.known().is_none());
        if spelled > Match::No || unknown().next().is_none() || self.is_other_subcommand(arguments)
        {
            return spelled;
        }
        if unknown().any(|word| word.spread == Spread::Anything) {
            return Match::Might;
        }
        // Each thing that is missing takes an unknown word, and one that stays one word serves once.
        let cost = |could_be: &dyn Fn(&str) -> bool| {
            unknown()
                .filter(|word| could_be(word.prefix()))
                .map(|word| usize::from(word.spread == Spread::One))
                .min()
        };
        let could_be_cluster = |prefix: &str| {
            prefix.is_empty()
                || short_flags(prefix).len() + 1 == prefix.len() && prefix.starts_with('-')
        };
        let missing_long =
            self.long_flags.iter().zip(&long).filter(|(_, found)| **found == Match::No);
        let costs = missing_long.map(|(flag, _)| cost(&|prefix| flag.could_be(prefix)));
        let costs = costs
            .chain((!has_letters).then(|| cost(&could_be_cluster)))
            .chain([self.operand_cost(arguments, home)]);
        let singles = unknown().filter(|word| word.spread == Spread::One).count();
        Match::might_if(costs.sum::<Option<usize>>().is_some_and(|needed| needed <= singles))
    }

    /// The fewest single unknown words with which the operands can all be there, in order.
    fn operand_cost(&self, arguments: &[Word], home: Option<&str>) -> Option<usize> {
        // `costs[i]`: the cheapest way found so far to supply the first i operands.
        let mut costs = vec![None; self.operands.len() + 1];
        costs.first_mut().into_iter().for_each(|first| *first = Some(0));
        for word in arguments {
            let mut previous: Option<usize> = Some(0);
            for (operand, cost) in self.operands.iter().zip(costs.iter_mut().skip(1)) {
                let fits = word
                    .known()
                    .map_or_else(|| operand.could_be(word, home), |text| operand.is(text, home));
                let is_single = word.known().is_none() && word.spread == Spread::One;
                let with_word =
                    previous.filter(|_| fits).map(|so_far| so_far + usize::from(is_single));
                let without = *cost;
                *cost = with_word.into_iter().chain(without).min();
                previous = if word.spread == Spread::One { without } else { *cost };
            }
        }
        costs.last().copied().flatten()
    }
}
