//! Paths that an index can look up from their text alone.

use super::{Bases, Place, Root, between_slashes, is_normal, segments};
use crate::holds::Holds;

/// Paths that are each a folder of the workspace, a slash and a text, with nothing to resolve or fold.
pub struct PlainPaths<'p> {
    folder: &'p str,
    texts: smallvec::SmallVec<[&'p str; 6]>,
}

impl<'p> PlainPaths<'p> {
    fn is_plain(text: &str) -> bool {
        let holds = Holds::of(text);
        !holds.any(Holds::MARK) && !holds.any(Holds::CAPITAL)
    }

    pub fn below(bases: &'p Bases, place: &Place) -> Option<Self> {
        let base = bases.only().filter(|base| base.root == Root::Absolute && !place.has_files())?;
        (Self::is_plain(&base.path) && place.holds(base))
            .then(|| Self { folder: &base.path, texts: Default::default() })
    }

    /// False if the text is not of that kind.
    pub fn add(&mut self, text: &'p str) -> bool {
        self.texts.push(text);
        is_normal(text) && !text.starts_with('~') && Self::is_plain(text)
    }

    pub fn each_segment(&self, visit: &mut dyn FnMut(&str)) {
        if !self.texts.is_empty() {
            segments(self.folder).for_each(&mut *visit);
            self.texts.iter().for_each(|text| between_slashes(text).for_each(&mut *visit));
        }
    }
}
