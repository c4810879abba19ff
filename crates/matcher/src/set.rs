//! Many patterns, indexed so that unrelated ones cost nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;
use smallvec::SmallVec;

use crate::argument::{self, ArgumentPattern, Found};
use crate::command::CommandIndex;
use crate::index::{Index, Keys};
use crate::part::Subject;
use crate::path::PathIndex;
use crate::pattern::{Cover, Net};
use crate::{Kind, Match, Part, Pattern};

type Numbers = SmallVec<[u32; 8]>;

/// The patterns worth trying on a part.
#[derive(Default)]
pub(crate) struct Candidates<'s> {
    /// Those whose literal words the part holds. Only these can give a yes.
    pub named: Numbers,
    /// Long lists of which any might match; the first that does is enough.
    open: SmallVec<[&'s [u32]; 4]>,
}

impl<'s> Candidates<'s> {
    pub fn may_be(&mut self, list: &'s [u32]) {
        if !list.is_empty() && !self.open.iter().any(|known| std::ptr::eq(*known, list)) {
            self.open.push(list);
        }
    }

    /// Every sure or possible match among the named, and one more that might if there is none.
    fn settle<T>(mut self, test: impl Fn(u32) -> Option<(T, Match)>) -> SmallVec<[(T, Match); 2]> {
        self.named.sort_unstable();
        self.named.dedup();
        let test = |number: &u32| test(*number).filter(|(_, answer)| *answer > Match::No);
        let mut found: SmallVec<_> = self.named.iter().filter_map(test).collect();
        if !found.iter().any(|(_, answer)| *answer == Match::Might) {
            let mut others = self
                .open
                .iter()
                .copied()
                .flatten()
                .filter(|number| self.named.binary_search(number).is_err());
            found.extend(others.find_map(test));
        }
        found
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
            Some(Cover::Url(url)) => self.urls.insert(&url.keys(&self.urls), number),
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
                Ok(Net::Url(url)) => self.urls.insert(&url.keys(&self.urls), number),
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

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.argument_patterns.is_empty()
    }

    /// The values of the `wanted` patterns that allow the part.
    pub fn allowing(&self, part: &Part, wanted: impl Fn(&T) -> bool) -> impl Iterator<Item = &T> {
        let (mut keys, mut numbers) = (Keys::new(), Numbers::new());
        let index = match &part.subject {
            Subject::Command(command) if !self.allowed_commands.is_empty() => {
                command
                    .words
                    .iter()
                    .for_each(|word| self.allowed_commands.add_keys(&word.text, &mut keys));
                Some(&self.allowed_commands)
            }
            Subject::File { path, .. } => {
                let segments =
                    path.spellings.iter().take(1).flat_map(|spelling| spelling.written.segments());
                segments.for_each(|segment| self.allowed_paths.add_keys(segment, &mut keys));
                Some(&self.allowed_paths)
            }
            Subject::Url(address) => {
                keys = address.keys(&self.urls);
                Some(&self.urls)
            }
            _ => None,
        };
        index.into_iter().for_each(|index| index.find(std::mem::take(&mut keys), &mut numbers));
        numbers.sort_unstable();
        numbers.into_iter().filter_map(move |number| {
            let ((pattern, value), (allows, _)) =
                self.patterns.get(number as usize).zip(self.uses.get(number as usize))?;
            (*allows && wanted(value) && pattern.allows(part)).then_some(value)
        })
    }

    /// The values of the `wanted` patterns that restrict the part, and if any might, of at least
    /// one that might. See [`Pattern::restricts`].
    pub fn restricting(
        &self,
        part: &Part,
        covered: bool,
        wanted: impl Fn(&T) -> bool,
    ) -> impl Iterator<Item = (&T, Match)> {
        let mut found =
            Candidates { named: self.unindexed.as_slice().into(), ..Candidates::default() };
        let of_kind =
            |kind: Kind| self.restricting.get(kind as usize).map_or(&[][..], Vec::as_slice);
        match &part.subject {
            Subject::Command(command) | Subject::Opaque(command) => {
                self.commands.find(command, covered || part.is_transparent, &mut found);
                let paths = [Some(&self.reads), (!covered).then_some(&self.writes)];
                for paths in paths.into_iter().flatten().filter(|paths| !paths.is_empty()) {
                    command
                        .operands()
                        .iter()
                        .for_each(|operand| paths.find(&operand.path, &mut found));
                }
            }
            Subject::File { kind: Kind::Read, path, .. } => {
                self.reads.find_opened(path, &mut found)
            }
            Subject::File { path, .. } => self.writes.find_opened(path, &mut found),
            Subject::Url(address) => {
                self.urls.find(address.keys(&self.urls), &mut found.named);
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
        found.settle(test).into_iter()
    }

    /// Tries the patterns on a tool's named arguments that could match. `test` says how, and
    /// gives [`Match::No`] for one that is not wanted.
    pub fn on_arguments(
        &self,
        lower_case_tool: &str,
        arguments: &Value,
        test: impl Fn(&ArgumentPattern, &T) -> Match,
    ) -> impl Iterator<Item = (&T, Match)> {
        let mut found = Candidates::default();
        for (pointer, on_argument) in self.arguments.get(lower_case_tool).into_iter().flatten() {
            match argument::find(arguments, pointer) {
                Found::Texts(texts) => {
                    let mut keys = Keys::new();
                    texts.iter().for_each(|text| {
                        on_argument.index.add_keys(&argument::fold(text), &mut keys)
                    });
                    on_argument.index.find(keys, &mut found.named);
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
        found.settle(test).into_iter()
    }
}
