//! Wildcards, both in patterns and in the words of a command.
//!
//! Text that may hold wildcards is *marked*: a NUL, which no accepted input holds, stands before
//! each character that is special. Marked text can be cut and joined like any other.

use crate::holds::Holds;

pub const MARK: char = '\0';
/// Any text that a glob could match.
pub const STAR: &str = "\0*";
/// The result of an expansion: any text at all.
pub const EXPANSION: &str = "\0$";

pub fn is_open(marked: &str) -> bool {
    Holds::of(marked).any(Holds::MARK)
}

/// The text before the first wildcard.
pub fn literal_prefix(marked: &str) -> &str {
    marked.split(MARK).next().unwrap_or_default()
}

/// Marks every `*` and `?`.
pub fn mark_wildcards(text: &str) -> String {
    text.replace('*', STAR).replace('?', "\0?")
}

#[derive(Debug, Clone, PartialEq)]
enum Piece {
    Char(char),
    One,
    Class { negated: bool, ranges: Box<[(char, char)]> },
    Star,
}

impl Piece {
    fn takes(&self, c: char) -> bool {
        match self {
            Self::Char(own) => *own == c,
            Self::One | Self::Star => true,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated
            }
        }
    }

    fn is_spelled(&self) -> bool {
        matches!(self, Self::Char(_) | Self::Class { negated: false, .. })
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Char(c), piece) | (piece, Self::Char(c)) => piece.takes(*c),
            _ => true,
        }
    }
}

/// Whether two globs can match the same text, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    None,
    /// Only where a wildcard of one stands for all the literal text of the other.
    Possible,
    /// With some literal text in common.
    Spelled,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Glob(Form);

/// Most are literal, and as pieces would take twenty times the memory.
#[derive(Debug, Clone, PartialEq)]
enum Form {
    Literal(Box<str>),
    Open(Box<[Piece]>),
}

impl Glob {
    fn pieces(&self) -> std::borrow::Cow<'_, [Piece]> {
        match &self.0 {
            Form::Literal(text) => text.chars().map(Piece::Char).collect(),
            Form::Open(pieces) => (&**pieces).into(),
        }
    }

    pub fn new(marked: &str) -> Self {
        if !is_open(marked) {
            return Self(Form::Literal(marked.into()));
        }
        let mut pieces = Vec::new();
        let mut chars = marked.chars();
        while let Some(c) = chars.next() {
            let piece = match if c == MARK { chars.next() } else { None } {
                None => Piece::Char(c),
                Some('?') => Piece::One,
                Some('[') => {
                    let (class, rest) = class(chars.as_str());
                    chars = rest.chars();
                    class
                }
                Some(_) => Piece::Star,
            };
            if piece != Piece::Star || pieces.last() != Some(&Piece::Star) {
                pieces.push(piece);
            }
        }
        Self(Form::Open(pieces.into()))
    }

    pub fn matches(&self, text: &str) -> bool {
        let (mut pieces, mut chars) = match &self.0 {
            Form::Literal(own) => return **own == *text,
            Form::Open(pieces) => (pieces.iter(), text.chars()),
        };
        // Where to resume if the last star has to take one more character.
        let mut retry = None;
        loop {
            let matched = match pieces.next() {
                Some(Piece::Star) if pieces.as_slice().is_empty() => return true,
                Some(Piece::Star) => {
                    retry = Some((pieces.clone(), chars.clone()));
                    true
                }
                Some(piece) => chars.next().is_some_and(|c| piece.takes(c)),
                None if chars.as_str().is_empty() => return true,
                None => false,
            };
            if !matched {
                let Some((after_star, taken)) = &mut retry else { return false };
                if taken.next().is_none() {
                    return false;
                }
                (pieces, chars) = (after_star.clone(), taken.clone());
            }
        }
    }

    pub fn overlap(&self, other: &Self) -> Overlap {
        let (ours, theirs) = (self.pieces(), other.pieces());
        // `reached[j]`: how the pieces of `other` so far can line up with our first j.
        let mut reached = vec![Overlap::None; ours.len() + 1];
        let mut next = reached.clone();
        raise(&mut reached, 0, Overlap::Possible);
        let mut theirs = theirs.iter();
        loop {
            let their = theirs.next();
            for j in 0..reached.len() {
                let (so_far, our) = (reached.get(j).copied().unwrap_or(Overlap::None), ours.get(j));
                if our == Some(&Piece::Star) || their == Some(&Piece::Star) {
                    raise(&mut reached, j + 1, so_far);
                    raise(&mut next, j, so_far);
                } else if let Some((our, their)) = our.zip(their)
                    && so_far > Overlap::None
                    && our.overlaps(their)
                {
                    let spelled = our.is_spelled() && their.is_spelled();
                    raise(&mut next, j + 1, if spelled { Overlap::Spelled } else { so_far });
                }
            }
            if their.is_none() {
                return reached.last().copied().unwrap_or(Overlap::None);
            }
            std::mem::swap(&mut reached, &mut next);
            next.fill(Overlap::None);
        }
    }

    pub fn has_literal_text(&self) -> bool {
        match &self.0 {
            Form::Literal(text) => !text.is_empty(),
            Form::Open(pieces) => pieces.iter().any(Piece::is_spelled),
        }
    }

    /// Its text, if it has no wildcard.
    pub fn literal(&self) -> Option<&str> {
        if let Form::Literal(text) = &self.0 { Some(text) } else { None }
    }

    pub fn is_literal(&self) -> bool {
        self.literal().is_some()
    }

    /// The literal text at each end.
    pub fn ends(&self) -> (String, String) {
        let pieces = match &self.0 {
            Form::Literal(text) => return (text.to_string(), text.to_string()),
            Form::Open(pieces) => pieces,
        };
        let literal = |piece: &Piece| if let Piece::Char(c) = piece { Some(*c) } else { None };
        let suffix: Vec<char> = pieces.iter().rev().map_while(literal).collect();
        (pieces.iter().map_while(literal).collect(), suffix.into_iter().rev().collect())
    }
}

fn raise(row: &mut [Overlap], at: usize, to: Overlap) {
    if let Some(cell) = row.get_mut(at) {
        *cell = to.max(*cell);
    }
}

/// Reads a class from just after its `[`. One that is not a plain list stands for any text.
fn class(text: &str) -> (Piece, &str) {
    let Some((body, rest)) = text.split_once(']') else { return (Piece::Star, "") };
    let members = body.strip_prefix(['!', '^']).unwrap_or(body);
    if members.is_empty() || members.contains([MARK, '[']) {
        return (Piece::Star, text.rsplit_once(']').map_or(rest, |(_, rest)| rest));
    }
    let chars: Vec<char> = members.chars().collect();
    let (mut unread, mut ranges) = (chars.as_slice(), Vec::new());
    while let [low, '-', high, rest @ ..] | [low @ high, rest @ ..] = unread {
        ranges.push((*low, *high));
        unread = rest;
    }
    (Piece::Class { negated: members.len() < body.len(), ranges: ranges.into() }, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn glob(text: &str) -> Glob {
        Glob::new(&mark_wildcards(text).replace('[', "\0["))
    }

    #[test]
    fn matches() {
        for (pattern, yes, no) in [
            ("a*b*c", "abxbc", "abxbcd"),
            ("v?.0", "vé.0", "v.0"),
            ("[a-c_]*", "_x", "d"),
            ("[!a]", "b", "a"),
        ] {
            assert!(glob(pattern).matches(yes) && !glob(pattern).matches(no), "{pattern}");
        }
    }

    #[test]
    fn overlaps() {
        for (a, b, expected) in [
            (".env*", ".en*", Overlap::Spelled),
            ("*.pem", "key.p?m", Overlap::Spelled),
            ("id_rsa*", "*.rs", Overlap::Possible),
            ("secret", "*", Overlap::Possible),
            ("*.pem", "*.rs", Overlap::None),
            ("abc", "??", Overlap::None),
        ] {
            assert_eq!(
                [glob(a).overlap(&glob(b)), glob(b).overlap(&glob(a))],
                [expected; 2],
                "{a} {b}"
            );
        }
    }
}
