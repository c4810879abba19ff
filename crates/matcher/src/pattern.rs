use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::command::{Broad, Command, Narrow};
use crate::part::Subject;
use crate::path::{FilePath, PathPattern, Reach};
use crate::web::UrlPattern;
use crate::{Match, Part, limits};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Command,
    Read,
    Write,
    Url,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Command, Self::Read, Self::Write, Self::Url];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Read => "read",
            Self::Write => "write",
            Self::Url => "url",
        }
    }

    pub fn is_path(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

/// A pattern as its author wrote it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatternSpec {
    pub kind: Kind,
    pub text: String,
    /// Optional flags of an allowed command, or of a restricted command's exceptions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// Variables that may be set in front of the same commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// Patterns of the same kind that this one leaves alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    /// Commands whose operands a restricted path leaves alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except_commands: Vec<String>,
}

impl PatternSpec {
    /// Each of its lists, by name.
    pub fn options(&self) -> [(&'static str, &[String]); 4] {
        let Self { kind: _, text: _, flags, env, except, except_commands } = self;
        [("flags", flags), ("env", env), ("except", except), ("except_commands", except_commands)]
    }
}

/// Why a pattern is refused, and what to write.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct PatternError {
    /// The option at fault; absent if it is the pattern's own text.
    pub key: Option<&'static str>,
    pub message: String,
}

pub(crate) type Fault = PatternError;

impl PatternError {
    pub(crate) fn of(text: &str, why: impl AsRef<str>) -> Self {
        let start: String = text.chars().take(limits::PATTERN_CHARS).collect();
        Self { key: None, message: format!("{start:?} is refused: {}", why.as_ref()) }
    }

    pub(crate) fn under(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }
}

/// What holds for every pattern, wherever it is written.
pub(crate) fn check_text(text: &str) -> Result<(), Fault> {
    let why = if text.contains("**") {
        "** is not a wildcard here. Write * for one word or name, ... for any number of words, \
         docs/ for a folder and all beneath it, or a bare name such as *.pem for any depth"
    } else if text.chars().count() > limits::PATTERN_CHARS {
        "a pattern is at most 256 characters"
    } else if text.is_empty() {
        "it is empty"
    } else if text.chars().any(|c| {
        (c.is_control() && c != '\t')
            || (c.is_whitespace() && !c.is_ascii())
            || INVISIBLE.contains(&c)
    }) {
        "it holds a line break, an unusual space or an invisible character; retype it"
    } else if text.contains(['“', '”', '‘', '’'])
        || text.split(' ').any(|word| word.starts_with(['–', '—']))
    {
        "it holds a typographic quote or dash; retype it with ' \" or -"
    } else {
        return Ok(());
    };
    Err(Fault::of(text, why))
}

const INVISIBLE: [char; 5] = ['\u{ad}', '\u{200b}', '\u{200e}', '\u{2060}', '\u{feff}'];

/// One pattern text, read for allowing.
#[derive(Debug)]
pub(crate) enum Cover {
    Command(Narrow),
    Path(PathPattern),
    Url(Box<UrlPattern>),
}

/// One pattern text, read for restricting.
#[derive(Debug)]
pub(crate) enum Net {
    /// A lone `*`.
    Everything,
    Command(Broad),
    Path(PathPattern),
    Url(Box<UrlPattern>),
}

#[derive(Debug)]
pub(crate) struct Allowing {
    pub cover: Cover,
    /// An exception to an allow is a restriction, so it is read broadly.
    except: Box<[Net]>,
}

#[derive(Debug)]
pub(crate) struct Restricting {
    pub net: Net,
    except: Box<[Cover]>,
    except_commands: Box<[Narrow]>,
}

/// A pattern, compiled for allowing or for restricting when that is first needed.
///
/// Check it for the use that you have for it. One that fails the check allows nothing and might
/// restrict anything.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    spec: PatternSpec,
    #[serde(skip)]
    allowing: OnceLock<Result<Box<Allowing>, Box<Fault>>>,
    #[serde(skip)]
    restricting: OnceLock<Result<Box<Restricting>, Box<Fault>>>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

impl Eq for Pattern {}

impl From<PatternSpec> for Pattern {
    /// Drops outer spaces and orders the lists, so that equal patterns compare equal.
    fn from(mut spec: PatternSpec) -> Self {
        spec.text = spec.text.trim().into();
        for list in [&mut spec.flags, &mut spec.env, &mut spec.except, &mut spec.except_commands] {
            list.iter_mut().for_each(|entry| *entry = entry.trim().into());
            list.sort();
            list.dedup();
            list.shrink_to_fit();
        }
        Self { spec, allowing: OnceLock::new(), restricting: OnceLock::new() }
    }
}

impl Pattern {
    pub fn new(kind: Kind, text: &str) -> Self {
        let [flags, env, except, except_commands] = Default::default();
        PatternSpec { kind, text: text.into(), flags, env, except, except_commands }.into()
    }

    pub fn spec(&self) -> &PatternSpec {
        &self.spec
    }

    pub fn check_allowing(&self) -> Result<(), PatternError> {
        self.allowing().map(drop).map_err(Fault::clone)
    }

    pub fn check_restricting(&self) -> Result<(), PatternError> {
        self.restricting().map(drop).map_err(Fault::clone)
    }

    pub(crate) fn allowing(&self) -> Result<&Allowing, &Fault> {
        let compile = || {
            self.check_shape()?;
            let except = each(&self.spec.except, "except", |text| self.net(text))?;
            Ok(Box::new(Allowing { cover: self.cover(&self.spec.text)?, except }))
        };
        self.allowing.get_or_init(|| compile().map_err(Box::new)).as_deref().map_err(Box::as_ref)
    }

    pub(crate) fn restricting(&self) -> Result<&Restricting, &Fault> {
        let compile = || {
            self.check_shape()?;
            let spec = &self.spec;
            Ok(Box::new(Restricting {
                net: self.net(&spec.text)?,
                except: each(&spec.except, "except", |text| self.cover(text))?,
                except_commands: each(&spec.except_commands, "except_commands", |text| {
                    Narrow::new(text, &spec.flags, &spec.env)
                })?,
            }))
        };
        self.restricting.get_or_init(|| compile().map_err(Box::new)).as_deref().map_err(Box::as_ref)
    }

    /// The pattern's own text as it was compiled for restricting, if it has been.
    pub(crate) fn compiled_net(&self) -> Option<&Net> {
        Some(&self.restricting.get()?.as_ref().ok()?.net)
    }

    fn check_shape(&self) -> Result<(), Fault> {
        let PatternSpec { kind, text, except_commands, .. } = &self.spec;
        check_text(text)?;
        for (key, list) in self.spec.options() {
            let fits = match key {
                "except" => true,
                "except_commands" => kind.is_path(),
                _ => *kind == Kind::Command || !except_commands.is_empty(),
            };
            let fail = |message| Err(Fault { key: Some(key), message });
            if !list.is_empty() && !fits {
                return fail(format!(
                    "`{key}` does not apply to a `{}` rule; remove it",
                    kind.as_str()
                ));
            } else if list.len() > limits::PATTERN_OPTIONS {
                return fail(format!(
                    "`{key}` has over {} entries; split the rule",
                    limits::PATTERN_OPTIONS
                ));
            }
            each(list, key, check_text)?;
        }
        Ok(())
    }

    fn cover(&self, text: &str) -> Result<Cover, Fault> {
        match self.spec.kind {
            Kind::Command => {
                Narrow::new(text, &self.spec.flags, &self.spec.env).map(Cover::Command)
            }
            Kind::Read | Kind::Write => PathPattern::new(text).map(Cover::Path),
            Kind::Url => UrlPattern::new(text).map(|url| Cover::Url(url.into())),
        }
    }

    pub(crate) fn net(&self, text: &str) -> Result<Net, Fault> {
        match self.spec.kind {
            Kind::Command if text == "*" => Ok(Net::Everything),
            Kind::Command => Broad::new(text).map(Net::Command),
            Kind::Read | Kind::Write => PathPattern::new(text)
                .and_then(|_| PathPattern::new(&text.to_lowercase()))
                .map(Net::Path),
            Kind::Url => UrlPattern::new(text).map(|url| Net::Url(url.into())),
        }
    }

    /// Whether the pattern covers the part itself. What the part runs is in its `inner`.
    pub fn allows(&self, part: &Part) -> bool {
        let Ok(Allowing { cover, except }) = self.allowing() else { return false };
        let covered = match (cover, &part.subject) {
            (Cover::Command(narrow), Subject::Command(command)) => narrow.covers(command),
            (Cover::Path(pattern), Subject::File { kind, path, .. }) => {
                let covers_all = path
                    .spellings
                    .iter()
                    .all(|spelling| pattern.covers(&spelling.written, &path.place));
                *kind == self.spec.kind && path.is_exact && !path.spellings.is_empty() && covers_all
            }
            (Cover::Url(pattern), Subject::Url(address)) => pattern.covers(address),
            _ => false,
        };
        covered
            && except.iter().all(|net| catches(self.spec.kind, net, &[], part, true) == Match::No)
    }

    /// Whether the pattern restricts the part itself. `covered` says that an allow pattern covers
    /// the part, in which case its arguments are taken to be data and not commands.
    pub fn restricts(&self, part: &Part, covered: bool) -> Match {
        let Ok(Restricting { net, except, except_commands }) = self.restricting() else {
            return Match::Might;
        };
        let kind = self.spec.kind;
        part.capped(match (net, &part.subject) {
            (Net::Path(pattern), Subject::Command(command) | Subject::Opaque(command)) => {
                // A transparent wrapper's operands are judged in its inner parts.
                if part.is_transparent
                    || except_commands.iter().any(|narrow| narrow.covers(command))
                {
                    return Match::No;
                }
                binds_operands(kind, pattern, except, command, covered)
            }
            _ => catches(kind, net, except, part, covered),
        })
    }
}

fn each<T>(
    texts: &[String],
    key: &'static str,
    read: impl Fn(&str) -> Result<T, Fault>,
) -> Result<Box<[T]>, Fault> {
    texts
        .iter()
        .map(|text| read(text).map_err(|fault| Fault { key: fault.key.or(Some(key)), ..fault }))
        .collect()
}

/// Matches a part of the pattern's own kind.
fn catches(kind: Kind, net: &Net, except: &[Cover], part: &Part, covered: bool) -> Match {
    let exceptions = || {
        except.iter().filter_map(|cover| {
            if let Cover::Command(narrow) = cover { Some(narrow) } else { None }
        })
    };
    let spares = |command| exceptions().any(|narrow| narrow.covers(command));
    match (net, &part.subject) {
        (_, Subject::Unreadable(of, _)) => {
            Match::might_if(of.map_or(kind != Kind::Url, |of| of == kind))
        }
        (Net::Everything, Subject::Command(command) | Subject::Opaque(command)) => {
            Match::yes_if(!part.is_transparent && !spares(command))
        }
        (Net::Command(broad), Subject::Command(command) | Subject::Opaque(command)) => {
            let spares_words = |words: &[_]| {
                exceptions().any(|narrow| narrow.covers_words(words, command.place.home()))
            };
            // A transparent wrapper's arguments are judged as its inner parts.
            let is_data = covered || part.is_transparent;
            if spares(command) { Match::No } else { broad.matches(command, is_data, &spares_words) }
        }
        (Net::Path(pattern), Subject::File { kind: of, path, .. }) if *of == kind => {
            match reach(pattern, except, path) {
                Reach::Inside => Match::Yes,
                Reach::Spelled => Match::Might,
                Reach::Parent => Match::might_if((path.is_searched && !covered) || !path.is_exact),
                Reach::Wildcard | Reach::None => Match::No,
            }
            .max(Match::might_if(
                path.is_wholly_unknown()
                    || (pattern.starts_at_home() && path.place.home().is_none()),
            ))
        }
        (Net::Url(pattern), Subject::Url(address)) => {
            let spared = except
                .iter()
                .any(|cover| matches!(cover, Cover::Url(pattern) if pattern.covers(address)));
            if spared { Match::No } else { pattern.matches(address) }
        }
        _ => Match::No,
    }
}

fn reach(pattern: &PathPattern, except: &[Cover], path: &FilePath) -> Reach {
    let reaches = path.spellings.iter().map(|spelling| {
        let spares = |cover: &Cover| matches!(cover, Cover::Path(spared) if spared.covers(&spelling.written, &path.place));
        Some(pattern.reach(spelling, path)).filter(|reach| *reach > Reach::None && !except.iter().any(spares))
    });
    reaches.flatten().max().unwrap_or(Reach::None)
}

/// Nothing says whether a command reads or writes an operand, so reads are taken to be certain and
/// writes to be possible.
fn binds_operands(
    kind: Kind,
    pattern: &PathPattern,
    except: &[Cover],
    command: &Command,
    covered: bool,
) -> Match {
    if kind == Kind::Write && covered {
        return Match::No;
    }
    let only_moves = matches!(command.program.as_deref(), Some("cd" | "pushd"));
    Match::any(command.operands().iter().map(|operand| {
        match reach(pattern, except, &operand.path) {
            Reach::Inside if operand.is_whole_word && kind == Kind::Read => Match::Yes,
            Reach::Inside | Reach::Spelled => Match::Might,
            Reach::Parent => Match::might_if(!covered && !only_moves && operand.is_whole_word),
            Reach::Wildcard | Reach::None => Match::No,
        }
    }))
}
