//! Many patterns, indexed so that unrelated ones cost nothing.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;
use smallvec::SmallVec;

use crate::argument::{self, ArgumentPattern, Found};
use crate::command::CommandIndex;
use crate::index::{Index, Keys, Numbers};
use crate::part::Subject;
use crate::path::{PathIndex, PlainPaths};
use crate::pattern::{Cover, Net};
use crate::{Kind, Match, Part, Pattern};

/// A part that is being looked up, which keeps the work that is the same for each set.
pub struct Lookup<'p> {
    pub part: &'p Part,
    allowing: OnceCell<Keys>,
    /// For a command that no allow covers, and for one that one does.
    restricting: [OnceCell<Keys>; 2],
    paths: OnceCell<Keys>,
    plain_operands: OnceCell<Option<PlainPaths<'p>>>,
}

impl<'p> Lookup<'p> {
    #[inline]
    pub fn new(part: &'p Part) -> Self {
        Self {
            part,
            allowing: OnceCell::new(),
            restricting: [OnceCell::new(), OnceCell::new()],
            paths: OnceCell::new(),
            plain_operands: OnceCell::new(),
        }
    }
}

/// The patterns worth trying on a part.
#[derive(Default)]
pub(crate) struct Candidates<'s> {
    /// Those whose literal words the part holds. Only these can give a yes.
    pub named: Numbers,
    /// Long lists of which any might match; the first that does is enough.
    open: SmallVec<[&'s [u32]; 4]>,
}

impl<'s> Candidates<'s> {
    #[inline]
    pub fn may_be(&mut self, list: &'s [u32]) {
        if !list.is_empty() && !self.open.iter().any(|known| std::ptr::eq(*known, list)) {
            self.open.push(list);
        }
    }

    fn is_empty(&self) -> bool {
        self.named.is_empty() && self.open.is_empty()
    }

    /// Every sure or possible match among the named, and one more that might if there is none.
    #[inline(never)]
    fn settle<T>(
        &mut self,
        test: impl Fn(u32) -> Option<(T, Match)>,
        mut take: impl FnMut(T, Match),
    ) {
        if self.named.len() > 1 {
            self.named.sort_unstable();
            self.named.dedup();
        }
        let test = |number: &u32| test(*number).filter(|(_, answer)| *answer > Match::No);
        let mut might = false;
        for (value, answer) in self.named.iter().filter_map(test) {
            might |= answer == Match::Might;
            take(value, answer);
        }
        if !might && !self.open.is_empty() {
            let mut others = self
                .open
                .iter()
                .copied()
                .flatten()
                .filter(|number| self.named.binary_search(number).is_err());
            others.find_map(test).into_iter().for_each(|(value, answer)| take(value, answer));
        }
    }
}

/// The patterns on one argument of one tool.
#[derive(Debug, Default)]
struct OnArgument {
    index: Index,
    all: Vec<u32>,
    /// Those with a lone `*`, which also bear on a missing argument.
    wildcards: Vec<u32>,
}

/// Patterns, each with a value of the caller's such as the rule that it belongs to.
#[derive(Debug)]
pub struct PatternSet<T> {
    patterns: Vec<(Arc<Pattern>, T)>,
    allowed_commands: Index,
    allowed_paths: Index,
    /// For allowing and restricting alike.
    urls: Index,
    commands: CommandIndex,
    reads: PathIndex,
    writes: PathIndex,
    /// Restricting patterns that are tried on every part.
    unindexed: Vec<u32>,
    /// Restricting patterns of each kind.
    restricting: [Vec<u32>; 4],
    /// Whether each pattern is for allowing, and for restricting.
    uses: Vec<(bool, bool)>,
    argument_patterns: Vec<(Arc<ArgumentPattern>, T)>,
    /// By lower-case tool name, then by pointer.
    arguments: HashMap<String, BTreeMap<String, OnArgument>>,
}

impl<T> Default for PatternSet<T> {
    fn default() -> Self {
        let (allowed_commands, allowed_paths, urls, commands, reads, writes) = Default::default();
        let (patterns, unindexed, restricting, uses, argument_patterns, arguments) =
            Default::default();
        Self {
            patterns,
            allowed_commands,
            allowed_paths,
            urls,
            commands,
            reads,
            writes,
            unindexed,
            restricting,
            uses,
            argument_patterns,
            arguments,
        }
    }
}

impl<T> PatternSet<T> {
    /// Adds a pattern for allowing, for restricting, or for both.
    pub fn insert(&mut self, pattern: Arc<Pattern>, allows: bool, restricts: bool, value: T) {
        let (number, kind) = (self.patterns.len() as u32, pattern.spec().kind);
        match allows.then(|| pattern.allowing().ok()).flatten().map(|allowing| &allowing.cover) {
            Some(Cover::Command(narrow)) => {
                let keys = narrow.keys(&mut self.allowed_commands);
                self.allowed_commands.insert(&keys, number);
            }
            Some(Cover::Path(path)) => {
                let keys = path.keys(&mut self.allowed_paths);
                self.allowed_paths.insert(&keys, number);
            }
            Some(Cover::Url(url)) => self.urls.insert(&url.keys(), number),
            None => {}
        }
        if restricts {
            self.restricting
                .get_mut(kind as usize)
                .into_iter()
                .for_each(|of_kind| of_kind.push(number));
            match pattern.restricting().map(|restricting| &restricting.net) {
                Ok(Net::Command(broad)) => self.commands.insert(broad, number),
                Ok(Net::Path(path)) if kind == Kind::Read => self.reads.insert(path, number),
                Ok(Net::Path(path)) => self.writes.insert(path, number),
                Ok(Net::Url(url)) => self.urls.insert(&url.keys(), number),
                Ok(Net::Everything) | Err(_) => self.unindexed.push(number),
            }
        }
        self.uses.push((allows, restricts));
        self.patterns.push((pattern, value));
    }

    pub fn insert_on_arguments(&mut self, tool: &str, pattern: Arc<ArgumentPattern>, value: T) {
        let number = self.argument_patterns.len() as u32;
        if let Some((pointer, globs)) = pattern.first() {
            let on_argument = self
                .arguments
                .entry(tool.to_ascii_lowercase())
                .or_default()
                .entry(pointer.into())
                .or_default();
            on_argument.all.push(number);
            for glob in globs {
                let key = on_argument.index.glob(&glob);
                on_argument.wildcards.extend(key.is_none().then_some(number));
                on_argument.index.insert(key.as_slice(), number);
            }
        }
        self.argument_patterns.push((pattern.clone(), value));
    }

    /// The value of the first `wanted` pattern that allows the part.
    #[inline]
    pub fn allowing(&self, lookup: &Lookup, wanted: impl Fn(&T) -> bool) -> Option<&T> {
        let (Lookup { part, allowing: known, .. }, mut numbers) = (lookup, Numbers::new());
        match &part.subject {
            Subject::Command(command) => {
                let words = |visit: &mut dyn FnMut(&str)| {
                    command.words.iter().for_each(|word| visit(&word.text))
                };
                self.allowed_commands.find_words(words, known, &[], &mut numbers);
            }
            Subject::File { path, .. } => {
                let segments = |visit: &mut dyn FnMut(&str)| {
                    path.spellings
                        .iter()
                        .take(1)
                        .flat_map(|it| it.written.segments())
                        .for_each(visit)
                };
                self.allowed_paths.find_words(segments, known, &[], &mut numbers);
            }
            Subject::Url(address) => self.urls.find(address.keys(), &mut numbers),
            Subject::Opaque(_) | Subject::Unreadable(..) => {}
        }
        if numbers.is_empty() {
            return None;
        }
        numbers.sort_unstable();
        numbers.iter().find_map(|number| {
            let ((pattern, value), (allows, _)) =
                self.patterns.get(*number as usize).zip(self.uses.get(*number as usize))?;
            (*allows && wanted(value) && pattern.allows(part)).then_some(value)
        })
    }

    /// Hands `take` the values of the `wanted` patterns that restrict the part, and if any might,
    /// of at least one that might. See [`Pattern::restricts`].
    #[inline]
    pub fn restricting<'s>(
        &'s self,
        lookup: &Lookup,
        covered: bool,
        wanted: impl Fn(&T) -> bool,
        take: impl FnMut(&'s T, Match),
    ) {
        let (Lookup { part, restricting: [uncovered_keys, covered_keys], .. }, mut found) =
            (lookup, Candidates::default());
        self.unindexed.iter().for_each(|number| found.named.push(*number));
        let of_kind =
            |kind: Kind| self.restricting.get(kind as usize).map_or(&[][..], Vec::as_slice);
        match &part.subject {
            Subject::Command(command) | Subject::Opaque(command) => {
                let is_data = covered || part.is_transparent;
                self.commands.find(
                    command,
                    is_data,
                    if is_data { covered_keys } else { uncovered_keys },
                    &mut found,
                );
                let mut find_in = |index: &'s PathIndex| match lookup
                    .plain_operands
                    .get_or_init(|| command.plain_operands())
                {
                    Some(paths) => index.find_plain(paths, &lookup.paths, &mut found),
                    None => index.find(
                        command.operands().iter().map(|operand| &operand.path),
                        &lookup.paths,
                        &mut found,
                    ),
                };
                if !self.reads.is_empty() {
                    find_in(&self.reads);
                }
                if !covered && !self.writes.is_empty() {
                    find_in(&self.writes);
                }
            }
            Subject::File { kind: Kind::Read, path, .. } => {
                self.reads.find_opened(path, &lookup.paths, &mut found)
            }
            Subject::File { path, .. } => self.writes.find_opened(path, &lookup.paths, &mut found),
            Subject::Url(address) => {
                self.urls.find(address.keys(), &mut found.named);
                found.may_be(if address.is_unclear() { of_kind(Kind::Url) } else { &[] });
            }
            Subject::Unreadable(..) => {
                Kind::ALL.into_iter().for_each(|kind| found.may_be(of_kind(kind)))
            }
        }
        let test = |number: u32| {
            let ((pattern, value), (_, restricts)) =
                self.patterns.get(number as usize).zip(self.uses.get(number as usize))?;
            (*restricts && wanted(value)).then(|| (value, pattern.restricts(part, covered)))
        };
        if !found.is_empty() {
            found.settle(test, take);
        }
    }

    pub fn has_argument_patterns(&self) -> bool {
        !self.argument_patterns.is_empty()
    }

    /// Tries the patterns on a tool's named arguments that could match. `test` says how, and
    /// gives [`Match::No`] for one that is not wanted.
    pub fn on_arguments<'s>(
        &'s self,
        lower_case_tool: &str,
        arguments: &Value,
        test: impl Fn(&ArgumentPattern, &T) -> Match,
        take: impl FnMut(&'s T, Match),
    ) {
        let Some(pointers) = self.arguments.get(lower_case_tool) else { return };
        let mut found = Candidates::default();
        for (pointer, on_argument) in pointers {
            match argument::find(arguments, pointer) {
                Found::Texts(texts) => {
                    let folded = |visit: &mut dyn FnMut(&str)| {
                        texts.iter().for_each(|text| visit(&argument::fold(text)))
                    };
                    on_argument.index.find_words(folded, &OnceCell::new(), &[], &mut found.named);
                    found.may_be(if texts.iter().any(|text| text.contains("..")) {
                        &on_argument.all
                    } else {
                        &[]
                    });
                }
                Found::Missing => found.may_be(&on_argument.wildcards),
                Found::Unclear => found.may_be(&on_argument.all),
            }
        }
        let test = |number: u32| {
            self.argument_patterns
                .get(number as usize)
                .map(|(pattern, value)| (value, test(pattern, value)))
        };
        found.settle(test, take);
    }
}
