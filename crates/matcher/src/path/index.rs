//! Finds the deny and ask patterns that bear on a path.

use super::{FilePath, PathPattern, Root};
use crate::glob;
use crate::index::{Index, Keys};
use crate::set::Candidates;

#[derive(Debug, Default)]
pub struct PathIndex {
    index: Index,
    all: Vec<u32>,
    /// Those that a parent folder, or a call with no home, can reach without naming them.
    outside: Vec<u32>,
}

impl PathIndex {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn insert(&mut self, pattern: &PathPattern, number: u32) {
        let keys = pattern.keys(&mut self.index);
        self.index.insert(&keys, number);
        self.all.push(number);
        self.outside.extend(pattern.can_lie_outside().then_some(number));
    }

    pub fn find<'s>(&'s self, path: &FilePath, found: &mut Candidates<'s>) {
        found.may_be(if path.is_wholly_unknown() { &self.all } else { &[] });
        for location in path.spellings.iter().map(|spelling| &spelling.folded) {
            let mut keys = Keys::new();
            location.segments().for_each(|segment| self.index.add_keys(segment, &mut keys));
            self.index.find(keys, &mut found.named);

            let is_in_workspace = location.root == Root::Absolute && path.place.holds(location);
            if glob::is_open(&location.path) || location.root == Root::Unknown {
                found.may_be(&self.all);
            } else if !is_in_workspace || path.place.home().is_none() {
                found.may_be(&self.outside);
            }
        }
    }
}
