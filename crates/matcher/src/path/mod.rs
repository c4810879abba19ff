//! Paths in a call, and the patterns on them.

mod index;
mod pattern;
mod place;
mod plain;

pub use index::PathIndex;
pub use pattern::{PathPattern, Reach, Start};
pub use place::{Bases, Files, Place};
pub use plain::PlainPaths;

use crate::glob::{self, EXPANSION};
use crate::holds::Holds;
use crate::limits;
use crate::shell::{Certainty, Word};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Absolute,
    /// The workspace of a call that does not say where that is.
    Workspace,
    Unknown,
}

/// A normalised path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub root: Root,
    /// Marked text with a `/` before each segment; empty for the root itself.
    pub path: String,
}

/// Like `split('/')`, which is slow to start on texts as short as these.
fn between_slashes(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == b'/').unwrap_or(text.len());
        rest = text.get(end + 1..);
        text.get(..end)
    })
}

/// Of text with a `/` before each.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    between_slashes(path).skip(1)
}

/// True only if no segment of a relative path is empty, `.` or `..`.
fn is_normal(text: &str) -> bool {
    let mut before = b'/';
    let is_odd =
        |byte: u8| std::mem::replace(&mut before, byte) == b'/' && matches!(byte, b'.' | b'/');
    !text.bytes().any(is_odd) && before != b'/'
}

impl Location {
    pub const ANYWHERE: Self = Self { root: Root::Unknown, path: String::new() };
    const TOP: Self = Self { root: Root::Absolute, path: String::new() };

    pub fn segments(&self) -> impl Iterator<Item = &str> {
        segments(&self.path)
    }

    /// Also gives how many leading segments are still those of `self`.
    fn join(&self, text: &str) -> (Self, usize) {
        let (root, start) = if text.starts_with('/') {
            (Root::Absolute, "")
        } else {
            (self.root, self.path.as_str())
        };
        let mut joined =
            Self { root, path: String::with_capacity(start.len() + 1 + text.len()) + start };
        let mut depth = start.bytes().filter(|byte| *byte == b'/').count();
        let (mut kept, mut rest) = (depth, text.strip_prefix('/').unwrap_or(text));
        if is_normal(rest) {
            joined.path.extend(["/", std::mem::take(&mut rest)]);
        }
        for segment in between_slashes(rest).filter(|segment| !matches!(*segment, "" | ".")) {
            if segment != ".." {
                joined.path.push('/');
                joined.path.push_str(segment);
                depth += 1;
            } else if let Some(end) = joined.path.rfind('/') {
                joined.path.truncate(end);
                depth -= 1;
                kept = kept.min(depth);
            } else if joined.root == Root::Workspace {
                joined.root = Root::Unknown;
            }
        }
        (joined, kept)
    }

    fn folded(&self) -> Self {
        Self { root: self.root, path: self.path.to_lowercase() }
    }

    /// What follows `folder`, if this is it or lies beneath it.
    fn below(&self, folder: &Self) -> Option<&str> {
        let rest = self
            .path
            .strip_prefix(&folder.path)
            .filter(|_| self.root == folder.root && self.root != Root::Unknown);
        rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// Whether a segment is all wildcards.
fn is_blank(segment: &str) -> bool {
    glob::is_open(segment) && !glob::Glob::new(segment).has_literal_text()
}

/// One thing that a path in a call could mean.
#[derive(Debug, Clone)]
pub struct Spelling {
    pub written: Location,
    /// Absent if that is the same.
    lower_case: Option<Location>,
    /// It lies in the workspace, and all of it is known.
    pub is_plainly_inside: bool,
    /// How many leading segments come from the working directory.
    pub inherited: usize,
}

impl Spelling {
    /// In lower case, as deny and ask patterns compare it.
    pub fn folded(&self) -> &Location {
        self.lower_case.as_ref().unwrap_or(&self.written)
    }
}

#[derive(Debug)]
pub struct FilePath {
    /// An allow needs all of them; a deny, any.
    pub spellings: smallvec::SmallVec<[Spelling; 1]>,
    /// Nothing in it is unknown.
    pub is_exact: bool,
    /// It is a folder whose files will be read.
    pub is_searched: bool,
    pub place: Place,
}

/// A word of a command, or the end of one, taken as a path.
#[derive(Debug)]
pub struct Operand {
    pub path: FilePath,
    pub is_whole_word: bool,
}

impl FilePath {
    fn empty(is_exact: bool, place: &Place) -> Self {
        Self { spellings: Default::default(), is_exact, is_searched: false, place: place.clone() }
    }

    /// A path given to a file tool, which may or may not expand a leading `~`.
    pub fn of_argument(text: &str, place: &Place) -> Self {
        Self { is_exact: true, ..Self::of_attached_text(text, &place.bases(), place) }
    }

    pub fn of_attached_text(text: &str, bases: &Bases, place: &Place) -> Self {
        let mut path = Self::empty(false, place);
        path.add(text, bases);
        if let Some(rest) =
            text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            path.add(&format!(".{rest}"), &place.home_base());
        }
        path
    }

    pub fn of_word(word: &Word, bases: &Bases, place: &Place) -> Self {
        let mut path = Self::empty(word.certainty <= Certainty::Shape, place);
        if word.alternatives.is_empty() {
            match word.text.strip_prefix('~').filter(|_| word.certainty != Certainty::Exact) {
                Some(rest) => path.add(&format!(".{rest}"), &place.home_base()),
                None => path.add(&word.text, bases),
            }
        }
        for alternative in &word.alternatives {
            path.spellings.extend(Self::of_attached_text(alternative, bases, place).spellings);
        }
        path
    }

    /// Whether its last segment has no literal text, so that it could be any file.
    pub fn is_wholly_unknown(&self) -> bool {
        self.spellings.is_empty()
            || self
                .spellings
                .iter()
                .any(|spelling| spelling.written.segments().last().is_some_and(is_blank))
    }

    fn add(&mut self, text: &str, bases: &Bases) {
        if glob::is_open(text) {
            // An expansion can hold slashes, so what follows it could be anywhere.
            let splits =
                [EXPANSION, "\0*\0*"].iter().filter_map(|unknown| text.rsplit_once(unknown));
            let after_unknown = splits.map(|(_, rest)| rest).min_by_key(|rest| rest.len());
            if let Some((_, rest)) = after_unknown.and_then(|rest| rest.split_once('/')) {
                self.push(Location::ANYWHERE.join(&format!("./{rest}")));
            }
            if text.starts_with(EXPANSION) {
                return self.push(Location::ANYWHERE.join(text));
            }
        } else if text.len() > limits::PATH_BYTES {
            return;
        }
        for base in bases.iter().take(if text.starts_with('/') { 1 } else { usize::MAX }) {
            let (location, inherited) = base.join(text);
            if !self.place.has_files() {
                self.push((location, inherited));
                continue;
            }
            // Some tools take `..` out before they open a path, and some leave it to the system.
            let tidied =
                text.contains("..").then(|| self.place.real_path(&location, ".")).flatten();
            let reals = [self.place.real_path(base, text), tidied]
                .map(|real| real.filter(|real| *real != location));
            for file in self.place.expand(&location) {
                let real = self.place.real_path(&Location::TOP, &file.path);
                [file].into_iter().chain(real).for_each(|file| self.push((file, 0)));
            }
            self.push((location, inherited));
            reals.into_iter().flatten().for_each(|real| self.push((real, 0)));
        }
    }

    fn push(&mut self, (written, inherited): (Location, usize)) {
        let holds = Holds::of(&written.path);
        let lower_case = holds.any(Holds::CAPITAL).then(|| written.folded());
        let folded = lower_case.as_ref().unwrap_or(&written);
        let is_plainly_inside =
            folded.root == Root::Absolute && !holds.any(Holds::MARK) && self.place.holds(folded);
        self.spellings.push(Spelling { written, lower_case, is_plainly_inside, inherited });
    }
}
