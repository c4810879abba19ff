//! Finds the patterns whose literal words a call holds, without looking at any other.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smallvec::SmallVec;

use crate::glob::Glob;

/// Something that a call must hold for a pattern to match it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

pub type Keys = SmallVec<[Key; 16]>;

#[derive(Debug, Clone, Copy)]
enum Portion {
    Whole,
    Start,
    End,
}

#[derive(Debug, Default)]
struct Node {
    patterns: SmallVec<[u32; 2]>,
    has_children: bool,
}

/// A trie over sets of keys. Nodes are named by a hash of their path, so a collision only adds
/// a candidate; it never loses one.
#[derive(Debug, Default)]
pub struct Index {
    hasher: RandomState,
    nodes: HashMap<u64, Node>,
    /// The lengths of the literal starts and ends that globs are filed under.
    starts: BTreeSet<usize>,
    ends: BTreeSet<usize>,
}

impl Index {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn key(&self, portion: Portion, text: &[u8]) -> Key {
        let mut hasher = self.hasher.build_hasher();
        hasher.write_u8(portion as u8);
        hasher.write(text);
        Key(hasher.finish())
    }

    pub fn word(&self, text: &str) -> Key {
        self.key(Portion::Whole, text.as_bytes())
    }

    /// The key to file a glob under, if it has literal text at either end.
    pub fn glob(&mut self, glob: &Glob) -> Option<Key> {
        let (start, end) = glob.ends();
        if glob.is_literal() {
            Some(self.word(&start))
        } else if end.len() > start.len() {
            self.ends.insert(end.len());
            Some(self.key(Portion::End, end.as_bytes()))
        } else if !start.is_empty() {
            self.starts.insert(start.len());
            Some(self.key(Portion::Start, start.as_bytes()))
        } else {
            None
        }
    }

    pub fn insert(&mut self, keys: &[Key], pattern: u32) {
        let mut node = 0;
        let mut seen = Keys::new();
        for key in keys {
            if !seen.contains(key) {
                seen.push(*key);
                self.nodes.entry(node).or_default().has_children = true;
                node = self.child(node, *key);
            }
        }
        self.nodes.entry(node).or_default().patterns.push(pattern);
    }

    fn child(&self, node: u64, key: Key) -> u64 {
        self.hasher.hash_one((node, key))
    }

    /// Adds every key that a word of a call answers to.
    pub fn add_keys(&self, text: &str, keys: &mut Keys) {
        keys.push(self.word(text));
        let text = text.as_bytes();
        for start in self.starts.iter().map_while(|length| text.get(..*length)) {
            keys.push(self.key(Portion::Start, start));
        }
        for end in self.ends.iter().map_while(|length| text.get(text.len().checked_sub(*length)?..))
        {
            keys.push(self.key(Portion::End, end));
        }
    }

    /// Adds the patterns all of whose keys are among `keys`.
    pub fn find(&self, mut keys: Keys, found: &mut impl Extend<u32>) {
        keys.sort_unstable();
        keys.dedup();
        let mut pending: SmallVec<[u64; 16]> = SmallVec::new();
        let mut visit = |name: u64, pending: &mut SmallVec<_>| {
            if let Some(node) = self.nodes.get(&name) {
                found.extend(node.patterns.iter().copied());
                pending.extend(node.has_children.then_some(name));
            }
        };
        visit(0, &mut pending);
        while let Some(node) = pending.pop() {
            keys.iter().for_each(|key| visit(self.child(node, *key), &mut pending));
        }
    }
}
