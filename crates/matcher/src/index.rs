//! Finds the patterns whose literal words a call holds, without looking at any other.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smallvec::SmallVec;

use crate::glob::Glob;

/// Something that a call must hold for a pattern to match it. It is the same in every index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

pub type Keys = SmallVec<[Key; 12]>;

/// Patterns, by their place in a set.
pub type Numbers = SmallVec<[u32; 8]>;

#[derive(Debug, Clone, Copy)]
enum Portion {
    Whole,
    Start,
    End,
}

impl Key {
    #[inline(always)]
    fn new(portion: Portion, text: &[u8]) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let mut hasher = HASHER.build_hasher();
        hasher.write(text);
        Self(hasher.finish() ^ portion as u64)
    }

    #[inline]
    pub fn word(text: &str) -> Self {
        Self::new(Portion::Whole, text.as_bytes())
    }

    /// The name of the node that it leads to from `node`.
    fn below(self, node: u64) -> u64 {
        node.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) ^ self.0
    }
}

const NODES_PER_WORD: usize = 4;

/// A node's word in a filter, whose length is a power of two, and its bits there.
fn place_in(filter: &[u64], name: u64) -> (usize, u64) {
    ((name >> 12) as usize & filter.len().wrapping_sub(1), 1 << (name & 63) | 1 << (name >> 6 & 63))
}

fn note(filter: &mut [u64], name: u64) {
    let (at, bits) = place_in(filter, name);
    filter.get_mut(at).into_iter().for_each(|word| *word |= bits);
}

/// Gathers keys, each once.
#[derive(Default)]
struct Distinct {
    keys: Keys,
    /// A bit for each key so far, which shows most new ones to be new.
    seen: u64,
}

impl Distinct {
    #[inline]
    fn add(&mut self, key: Key) {
        let bit = 1 << (key.0 >> 58);
        if self.seen & bit == 0 || self.keys.spilled() || !self.keys.contains(&key) {
            self.keys.push(key);
        }
        self.seen |= bit;
    }

    fn finish(mut self) -> Keys {
        if self.keys.spilled() {
            self.keys.sort_unstable();
            self.keys.dedup();
        }
        self.keys
    }
}

/// Some words of a call, which it hands to a visitor.
pub trait Words: Fn(&mut dyn FnMut(&str)) {}
impl<F: Fn(&mut dyn FnMut(&str))> Words for F {}

#[derive(Debug, Default, Clone, Copy)]
struct Node {
    /// The first pattern that ends here, if `has_pattern`.
    pattern: u32,
    has_pattern: bool,
    has_more_patterns: bool,
    has_children: bool,
}

/// A trie over sets of keys. Nodes are named by a hash of their path, so a collision only adds
/// a candidate; it never loses one.
#[derive(Debug, Default)]
pub struct Index {
    root: Node,
    /// Two bits for each node, in one word. Most lookups miss, and this says so sooner than the table.
    filter: Vec<u64>,
    nodes: HashMap<u64, Node>,
    more_patterns: HashMap<u64, Vec<u32>>,
    /// The lengths of the literal starts and ends that globs are filed under.
    starts: BTreeSet<usize>,
    ends: BTreeSet<usize>,
}

impl Index {
    pub fn is_empty(&self) -> bool {
        !self.root.has_pattern && !self.root.has_children
    }

    /// The key to file a glob under, if it has literal text at either end.
    pub fn glob(&mut self, glob: &Glob) -> Option<Key> {
        if let Some(text) = glob.literal() {
            return Some(Key::word(text));
        }
        let (start, end) = glob.ends();
        if end.len() > start.len() {
            self.ends.insert(end.len());
            Some(Key::new(Portion::End, end.as_bytes()))
        } else if !start.is_empty() {
            self.starts.insert(start.len());
            Some(Key::new(Portion::Start, start.as_bytes()))
        } else {
            None
        }
    }

    fn node(&mut self, name: u64) -> &mut Node {
        if name == 0 {
            return &mut self.root;
        }
        if self.nodes.len() >= self.filter.len() * NODES_PER_WORD {
            self.filter = vec![0; (self.filter.len() * 2).max(4)];
            self.nodes.keys().for_each(|name| note(&mut self.filter, *name));
        }
        note(&mut self.filter, name);
        self.nodes.entry(name).or_default()
    }

    pub fn insert(&mut self, keys: &[Key], pattern: u32) {
        let (mut name, mut seen) = (0, Keys::new());
        for key in keys {
            if !seen.contains(key) {
                seen.push(*key);
                self.node(name).has_children = true;
                name = key.below(name);
            }
        }
        let node = self.node(name);
        if std::mem::replace(&mut node.has_pattern, true) {
            node.has_more_patterns = true;
            self.more_patterns.entry(name).or_default().push(pattern);
        } else {
            node.pattern = pattern;
        }
    }

    /// Adds the patterns all of whose keys are among those of `words` and `also`. `known` keeps the
    /// words' own keys for the next index.
    #[inline]
    pub fn find_words(
        &self,
        words: impl Words,
        known: &OnceCell<Keys>,
        also: &[Key],
        found: &mut Numbers,
    ) {
        if self.is_empty() {
            return;
        }
        let whole = known.get_or_init(|| {
            let mut keys = Distinct::default();
            words(&mut |text| keys.add(Key::word(text)));
            keys.finish()
        });
        if also.is_empty() && self.starts.is_empty() && self.ends.is_empty() {
            self.walk(whole, found);
        } else {
            self.find_with_affixes(&words, whole.iter().chain(also).copied().collect(), found);
        }
    }

    fn find_with_affixes(&self, words: &dyn Words, mut keys: Keys, found: &mut Numbers) {
        words(&mut |text| {
            let text = text.as_bytes();
            let starts = self.starts.iter().map_while(|length| text.get(..*length));
            let ends =
                self.ends.iter().map_while(|length| text.get(text.len().checked_sub(*length)?..));
            keys.extend(
                starts
                    .map(|start| Key::new(Portion::Start, start))
                    .chain(ends.map(|end| Key::new(Portion::End, end))),
            );
        });
        self.find(keys, found);
    }

    /// Adds the patterns all of whose keys are among `keys`.
    pub fn find(&self, keys: Keys, found: &mut Numbers) {
        let mut distinct = Distinct::default();
        keys.into_iter().for_each(|key| distinct.add(key));
        self.walk(&distinct.finish(), found);
    }

    #[inline]
    fn walk(&self, keys: &[Key], found: &mut Numbers) {
        self.visit(0, self.root, keys, found);
    }

    #[inline(always)]
    fn visit(&self, name: u64, node: Node, keys: &[Key], found: &mut Numbers) {
        if node.has_pattern {
            found.push(node.pattern);
            if node.has_more_patterns {
                self.add_more_patterns(name, found);
            }
        }
        if node.has_children {
            let filter = self.filter.as_slice();
            for child in keys.iter().map(|key| key.below(name)) {
                let (at, bits) = place_in(filter, child);
                if filter.get(at).is_some_and(|word| word & bits == bits) {
                    self.visit_if_there(child, keys, found);
                }
            }
        }
    }

    /// Apart, so that the loop over the keys stays small. It goes no deeper than a pattern has words.
    #[inline(never)]
    fn visit_if_there(&self, name: u64, keys: &[Key], found: &mut Numbers) {
        if let Some(node) = self.nodes.get(&name) {
            self.visit(name, *node, keys, found);
        }
    }

    #[cold]
    fn add_more_patterns(&self, name: u64, found: &mut Numbers) {
        found.extend(self.more_patterns.get(&name).into_iter().flatten().copied());
    }
}
