//! Finds the deny and ask patterns that bear on a path.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Bound;

use super::pattern::{Start, could_hold};
use super::{FilePath, Location, PathPattern, PlainPaths, Spelling, is_blank};
use crate::glob::{self, Glob};
use crate::index::{Index, Keys};
use crate::set::Candidates;

#[derive(Debug, Default)]
pub struct PathIndex {
    /// By all their segments, for a path that is known in full.
    whole: Index,
    /// By each segment alone, for a path that shows only some of a match.
    segments: Index,
    /// The same for a glob to look up: by a segment's literal start, and by its end, reversed.
    starts: Affixes,
    ends: Affixes,
    all: Vec<u32>,
    from_root: Vec<u32>,
    from_home: Vec<u32>,
    from_above_workspace: Vec<u32>,
}

#[derive(Debug, Default)]
struct Affixes(BTreeMap<String, smallvec::SmallVec<[u32; 2]>>);

impl Affixes {
    /// The patterns whose text starts with `text`, or is the start of it.
    fn agreeing_with<'s>(&'s self, text: &'s str) -> impl Iterator<Item = u32> {
        let from = self.0.range::<str, _>((Bound::Included(text), Bound::Unbounded));
        let longer =
            from.take_while(move |(own, _)| own.starts_with(text)).map(|(_, patterns)| patterns);
        let starts = text
            .char_indices()
            .take(crate::limits::PATTERN_CHARS + 1)
            .filter_map(|(end, _)| text.get(..end));
        longer.chain(starts.filter_map(|start| self.0.get(start))).flatten().copied()
    }
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

impl PathIndex {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn insert(&mut self, pattern: &PathPattern, number: u32) {
        let keys = pattern.keys(&mut self.whole);
        self.whole.insert(&keys, number);
        for segment in &pattern.segments {
            let key = self.segments.glob(segment);
            self.segments.insert(key.as_slice(), number);
            let (start, end) = segment.ends();
            self.starts.0.entry(start).or_default().push(number);
            self.ends.0.entry(reversed(&end)).or_default().push(number);
        }
        self.all.push(number);
        match pattern.start {
            Start::Root => self.from_root.push(number),
            Start::Home => self.from_home.push(number),
            Start::Workspace(1..) => self.from_above_workspace.push(number),
            Start::Workspace(0) | Start::Anywhere => {}
        }
    }

    /// For a path that a tool or a redirection is sure to open.
    pub fn find_opened<'s>(
        &'s self,
        path: &FilePath,
        known: &OnceCell<Keys>,
        found: &mut Candidates<'s>,
    ) {
        found.may_be(if path.is_wholly_unknown() { &self.all } else { &[] });
        found.may_be(if path.place.home().is_none() { &self.from_home } else { &[] });
        self.find(std::iter::once(path), known, found);
    }

    #[inline]
    pub fn find_plain(&self, paths: &PlainPaths, known: &OnceCell<Keys>, found: &mut Candidates) {
        let segments = |visit: &mut dyn FnMut(&str)| paths.each_segment(visit);
        self.whole.find_words(segments, known, &[], &mut found.named);
    }

    pub fn find<'s, 'p>(
        &'s self,
        paths: impl Iterator<Item = &'p FilePath> + Clone,
        known: &OnceCell<Keys>,
        found: &mut Candidates<'s>,
    ) {
        // Looked up together, since they share most of their folders.
        let segments = |visit: &mut dyn FnMut(&str)| {
            let mut before = "";
            for location in paths.clone().flat_map(|path| &path.spellings).map(Spelling::folded) {
                let (folder, name) = location
                    .path
                    .split_at(location.path.bytes().rposition(|byte| byte == b'/').unwrap_or(0));
                let new = if std::mem::replace(&mut before, folder) == folder {
                    name
                } else {
                    &location.path
                };
                super::segments(new).for_each(&mut *visit);
            }
        };
        self.whole.find_words(segments, known, &[], &mut found.named);
        let is_unplain =
            |path: &&FilePath| !path.spellings.iter().all(|spelling| spelling.is_plainly_inside);
        paths.filter(is_unplain).for_each(|path| self.find_near(path, found));
    }

    /// The patterns that a path could match or hold without showing all their segments.
    fn find_near<'s>(&'s self, path: &FilePath, found: &mut Candidates<'s>) {
        for spelling in path.spellings.iter().filter(|spelling| !spelling.is_plainly_inside) {
            let (location, inherited) = (spelling.folded(), &spelling.inherited);
            let is_inside = path.place.holds(location);
            // From its first bare wildcard on, a path could be anything in the folder before that.
            let depth = location.segments().take_while(|segment| !is_blank(segment)).count();
            for (at, segment) in
                location.segments().enumerate().filter(|(_, segment)| !is_blank(segment))
            {
                if at >= *inherited || glob::is_open(segment) || (at + 1 == depth && !is_inside) {
                    self.find_by_segment(segment, found);
                }
            }
            if !is_inside {
                self.find_beneath(location, depth, path, found);
            }
        }
    }

    fn find_by_segment<'s>(&'s self, segment: &str, found: &mut Candidates<'s>) {
        if !glob::is_open(segment) {
            return self.segments.find_words(
                |visit: &mut dyn FnMut(&str)| visit(segment),
                &OnceCell::new(),
                &[],
                &mut found.named,
            );
        }
        match Glob::new(segment).ends() {
            (start, end) if end.len() > start.len() => {
                found.named.extend(self.ends.agreeing_with(&reversed(&end)))
            }
            (start, _) if !start.is_empty() => {
                found.named.extend(self.starts.agreeing_with(&start))
            }
            _ => found.may_be(&self.all),
        }
    }

    /// The patterns that start from a folder which the location's first `depth` segments hold.
    fn find_beneath<'s>(
        &'s self,
        location: &Location,
        depth: usize,
        path: &FilePath,
        found: &mut Candidates<'s>,
    ) {
        let segments: Vec<&str> = location.segments().take(depth).collect();
        let place = &path.place;
        for (origins, patterns) in [
            (&[Location::TOP][..], &self.from_root),
            (place.home_anchor().folded(), &self.from_home),
            (place.workspace_anchor().folded(), &self.from_above_workspace),
        ] {
            let holds = |origin: &Location| {
                origin.root == location.root
                    && depth <= origin.segments().count()
                    && could_hold(&segments, origin, place)
            };
            found.may_be(if !patterns.is_empty() && origins.iter().any(holds) {
                patterns
            } else {
                &[]
            });
        }
    }
}
