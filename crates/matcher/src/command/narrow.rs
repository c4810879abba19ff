//! Allow patterns: they cover a whole command, and every flag in it was spelled out.

use compact_str::CompactString;

use super::Command;
use super::syntax::{self, below_home, is_any_word, is_any_words, strip_home};
use crate::glob::{self, Glob, MARK};
use crate::index::{Index, Key, Keys};
use crate::pattern::Fault;
use crate::shell::{Certainty, Word};

#[derive(Debug)]
enum Element {
    Literal(CompactString),
    /// One word that is not a flag, or a spelled-out flag with a glob for its value.
    Glob {
        glob: Glob,
        is_flag: bool,
    },
    BelowHome(Glob),
    /// `*`; it takes a flag only after a literal `--`.
    Any {
        takes_flags: bool,
    },
    /// `...`
    Rest,
}

impl Element {
    fn new(word: &Word, after_dashes: bool) -> Result<Self, String> {
        Ok(if is_any_word(word) {
            Self::Any { takes_flags: after_dashes }
        } else if is_any_words(word) {
            Self::Rest
        } else if let Some(rest) = below_home(word) {
            Self::BelowHome(Glob::new(rest))
        } else if !glob::is_open(&word.text) {
            Self::Literal(word.text.as_str().into())
        } else if word.text.starts_with('-') && !is_spelled_flag_with_value(word.prefix()) {
            return Err(format!(
                "{} would match flags that it does not spell out; name each flag, \
                 as in --format=* or flags = [\"-[lah]\", \"-n *\"]",
                word.text.replace(MARK, "")
            ));
        } else {
            Self::Glob { glob: Glob::new(&word.text), is_flag: word.text.starts_with('-') }
        })
    }

    fn is_flag(&self) -> bool {
        matches!(self, Self::Glob { is_flag: true, .. })
            || matches!(self, Self::Literal(text) if text.starts_with('-'))
    }

    fn is_dashes(&self) -> bool {
        matches!(self, Self::Literal(text) if text == "--")
    }

    fn takes(&self, word: &Word, home: Option<&str>) -> bool {
        let is_flag = word.text.starts_with('-');
        match (self, word.certainty) {
            (Self::Literal(text), Certainty::Exact) => text.as_str() == word.text,
            (Self::Glob { glob, is_flag: flag }, Certainty::Exact) => {
                *flag == is_flag && glob.matches(&word.text)
            }
            (Self::BelowHome(glob), Certainty::Exact) if home.is_some() => {
                strip_home(&word.text, home).is_some_and(|rest| glob.matches(rest))
            }
            (Self::Any { takes_flags }, Certainty::Exact | Certainty::Shape) => {
                *takes_flags || !is_flag
            }
            (Self::Rest, Certainty::Exact | Certainty::Shape) => !is_flag,
            (Self::Rest, Certainty::Glob) => !is_flag && !word.prefix().is_empty(),
            _ => false,
        }
    }
}

fn is_spelled_flag_with_value(prefix: &str) -> bool {
    prefix.split_once('=').is_some_and(|(name, _)| !name.trim_start_matches('-').is_empty())
}

/// An entry of `flags`.
#[derive(Debug)]
enum Flag {
    Plain(Element),
    /// `-[lah]`
    Cluster(String),
    /// `-#` and `-A#`: this text, then digits.
    Numbered(String),
}

#[derive(Debug)]
struct OptionalFlag {
    flag: Flag,
    value: Option<Flag>,
}

impl Flag {
    fn new(text: &str) -> Result<Self, String> {
        if let Some(letters) = text.strip_prefix("-[").and_then(|rest| rest.strip_suffix(']')) {
            let is_list =
                !letters.is_empty() && letters.bytes().all(|byte| byte.is_ascii_alphanumeric());
            return is_list
                .then(|| Self::Cluster(letters.into()))
                .ok_or("list the letters of a cluster one by one, as in -[lah]".into());
        }
        if let Some(start) = text
            .strip_suffix('#')
            .filter(|start| !start.contains(['*', '?', '[', '#']) && *start != "--")
        {
            return Ok(Self::Numbered(start.into()));
        }
        match syntax::words(&format!("x {text}"))?.as_slice() {
            [_, word] if !is_any_words(word) => Element::new(word, false).map(Self::Plain),
            _ => Err("write one flag, with at most one value, as in \"-n *\"".into()),
        }
    }

    fn takes(&self, word: &Word, home: Option<&str>) -> bool {
        let all_after = |start: &str, test: &dyn Fn(char) -> bool| {
            let rest = word.exact().and_then(|text| text.strip_prefix(start));
            rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(test))
        };
        match self {
            Self::Plain(element) => element.takes(word, home),
            Self::Cluster(letters) => all_after("-", &|c| letters.contains(c)),
            Self::Numbered(start) => all_after(start, &|c| c.is_ascii_digit()),
        }
    }
}

impl OptionalFlag {
    fn new(text: &str) -> Result<Self, String> {
        let (flag, value) =
            text.split_once(' ').map_or((text, None), |(flag, value)| (flag, Some(value.trim())));
        if !flag.starts_with('-') || (flag == "--" && value.is_some()) {
            return Err("a flag starts with -; put other words in the pattern itself".into());
        }
        Ok(Self { flag: Flag::new(flag)?, value: value.map(Flag::new).transpose()? })
    }
}

#[derive(Debug)]
pub struct Narrow {
    program: Element,
    elements: Box<[Element]>,
    flags: Box<[OptionalFlag]>,
    env: Box<[String]>,
}

/// Where in the pattern a match can stand: bit `i` is "before element `i`". A pattern's length
/// limit keeps it within the bits.
#[derive(Debug, Clone, Copy, Default)]
struct Positions {
    free: u128,
    /// Just after one of the pattern's own flags, whose next word must follow.
    after_flag: u128,
    /// After an optional `--`, where nothing is a flag any more.
    after_dashes: u128,
}

impl Narrow {
    pub fn new(pattern: &str, flags: &[String], env: &[String]) -> Result<Self, Fault> {
        let words = syntax::words(pattern).map_err(|why| Fault::of(pattern, why))?;
        let mut elements: Vec<Element> = Vec::new();
        for word in &words {
            let after_dashes = elements.iter().any(Element::is_dashes);
            elements.push(Element::new(word, after_dashes).map_err(|why| Fault::of(pattern, why))?);
        }
        if words.first().is_none_or(|program| glob::is_open(&program.text) || is_any_words(program))
        {
            let why = "an allow names its program literally; to allow every command, write a rule on the tool run_command";
            return Err(Fault::of(pattern, why));
        }
        let flag = |text: &String| {
            OptionalFlag::new(text).map_err(|why| Fault::of(text, why).under("flags"))
        };
        let is_name = |name: &&String| {
            !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        if let Some(name) = env.iter().find(|name| !is_name(name)) {
            return Err(Fault::of(name, "write a variable's name alone, such as CI").under("env"));
        }
        let program = elements.remove(0);
        Ok(Self {
            program,
            elements: elements.into(),
            flags: flags.iter().map(flag).collect::<Result<_, _>>()?,
            env: env.into(),
        })
    }

    pub fn keys(&self, index: &mut Index) -> Keys {
        let key = |element: &Element| match element {
            Element::Literal(text) => Some(Key::word(text)),
            Element::Glob { glob, .. } => index.glob(glob),
            _ => None,
        };
        [&self.program].into_iter().chain(&self.elements).filter_map(key).collect()
    }

    pub fn covers(&self, command: &Command) -> bool {
        let home = command.place.home();
        let is_allowed = |assignment: &Word| {
            let name = assignment.text.split_once('=').map(|(name, _)| name);
            assignment.certainty <= Certainty::Shape
                && self.env.iter().any(|allowed| Some(allowed.as_str()) == name)
        };
        command.assignments.iter().all(is_allowed) && self.covers_words(&command.words, home)
    }

    pub fn covers_words(&self, words: &[Word], home: Option<&str>) -> bool {
        let split = words.split_first();
        split.is_some_and(|(program, rest)| {
            self.program.takes(program, home) && self.covers_arguments(rest, home)
        })
    }

    /// A bit for each element that passes.
    fn mask(&self, test: impl Fn(&Element) -> bool) -> u128 {
        self.elements.iter().rev().fold(0, |bits, element| bits << 1 | u128::from(test(element)))
    }

    fn covers_arguments(&self, arguments: &[Word], home: Option<&str>) -> bool {
        let rests = self.mask(|element| matches!(element, Element::Rest));
        let (own_flags, end) = (self.mask(Element::is_flag), 1 << self.elements.len());
        let leading = (self.mask(|element| matches!(element, Element::Literal(_))) & !own_flags)
            .trailing_ones();
        let dashes = self.mask(Element::is_dashes).trailing_zeros().min(127);
        let flag_places = (u128::MAX << leading) & (u128::MAX >> (127 - dashes));
        // `...` may take no words.
        let skip_rests = |mut bits: u128| {
            while bits | (bits & rests) << 1 != bits {
                bits |= (bits & rests) << 1;
            }
            bits
        };

        let mut now = Positions { free: skip_rests(1), ..Positions::default() };
        let mut after_value = 0;
        for (at, word) in arguments.iter().enumerate() {
            let taking = self.mask(|element| element.takes(word, home));
            let advance = |bits: u128| (bits & taking & rests) | (bits & taking & !rests) << 1;
            let open = now.free | now.after_flag;
            let after_flag = advance(open & own_flags);
            let mut next = Positions {
                free: advance(open & !own_flags)
                    | (after_flag & end)
                    | std::mem::take(&mut after_value),
                after_flag,
                after_dashes: if word.text.starts_with('-') {
                    0
                } else {
                    advance(now.after_dashes)
                },
            };
            let here = now.free & flag_places;
            for OptionalFlag { flag, value } in
                self.flags.iter().filter(|option| here != 0 && option.flag.takes(word, home))
            {
                match (flag, value) {
                    (Flag::Plain(element), _) if element.is_dashes() => next.after_dashes |= here,
                    (_, None) => next.free |= here,
                    (_, Some(value))
                        if arguments.get(at + 1).is_some_and(|word| value.takes(word, home)) =>
                    {
                        after_value |= here
                    }
                    _ => {}
                }
            }
            now = Positions {
                free: skip_rests(next.free),
                after_flag: skip_rests(next.after_flag),
                after_dashes: skip_rests(next.after_dashes),
            };
            if now.free | now.after_flag | now.after_dashes | after_value == 0 {
                return false;
            }
        }
        (now.free | now.after_flag | now.after_dashes) & end != 0
    }
}
