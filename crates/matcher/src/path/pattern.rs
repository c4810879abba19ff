use super::place::Anchor;
use super::{FilePath, Location, Place, Root, Spelling};
use crate::glob::{self, EXPANSION, Glob, Overlap};
use crate::index::{Index, Keys};
use crate::pattern::Fault;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    /// A name with no slash, at any depth.
    Anywhere,
    /// So many folders above the workspace.
    Workspace(usize),
    Home,
    Root,
}

/// How near a path comes to what a deny or ask pattern covers, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    None,
    /// Only a bare wildcard could make it so.
    Wildcard,
    /// It holds, or its bare wildcard could take in, a restricted path outside the workspace.
    Parent,
    /// Its literal text could spell a restricted path.
    Spelled,
    Inside,
}

#[derive(Debug)]
pub struct PathPattern {
    pub start: Start,
    pub segments: Box<[Glob]>,
    /// Written with a final slash.
    is_folder: bool,
}

impl PathPattern {
    /// For deny and ask, give the pattern in lower case.
    pub fn new(text: &str) -> Result<Self, Fault> {
        let why = if text.starts_with('~') && text != "~" && !text.starts_with("~/")
            || text.starts_with('$')
        {
            "write ~/ for the home directory, and any other in full"
        } else if text.contains('\\') {
            "separate folders with /"
        } else if text
            .split('{')
            .skip(1)
            .any(|rest| rest.split_once('}').is_some_and(|(inside, _)| inside.contains(',')))
        {
            "write a pattern for each choice in the braces"
        } else if text.starts_with('!') {
            "put exceptions in `except`; for a name that starts with !, write ./!"
        } else {
            return Ok(Self::read(text));
        };
        Err(Fault::of(text, why))
    }

    fn read(text: &str) -> Self {
        let is_folder = text.ends_with('/') || ["~", ".", ".."].contains(&text);
        let (mut start, rest) = match text.strip_prefix('~') {
            Some(rest) => (Start::Home, rest),
            None if text.starts_with('/') => (Start::Root, text),
            None if is_folder || text.contains('/') => (Start::Workspace(0), text),
            None => (Start::Anywhere, text),
        };
        let mut segments = Vec::new();
        for segment in rest.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
            if segment != ".." {
                segments.push(Glob::new(&glob::mark_wildcards(segment)));
            } else if let (None, Start::Workspace(above)) = (segments.pop(), &mut start) {
                *above += 1;
            }
        }
        Self { start, segments: segments.into(), is_folder }
    }

    pub fn keys(&self, index: &mut Index) -> Keys {
        self.segments.iter().filter_map(|segment| index.glob(segment)).collect()
    }

    pub fn starts_at_home(&self) -> bool {
        self.start == Start::Home
    }

    /// The folders that the pattern starts from.
    fn origins<'p>(
        &self,
        place: &'p Place,
        spelling: fn(&Anchor) -> &[Location],
    ) -> std::borrow::Cow<'p, [Location]> {
        match self.start {
            Start::Anywhere | Start::Workspace(0) => spelling(place.workspace_anchor()).into(),
            Start::Workspace(above) => spelling(place.workspace_anchor())
                .iter()
                .map(|origin| origin.join(&"../".repeat(above)).0)
                .collect(),
            Start::Home => spelling(place.home_anchor()).into(),
            Start::Root => vec![Location::TOP].into(),
        }
    }

    /// As an allow pattern.
    pub fn covers(&self, location: &Location, place: &Place) -> bool {
        // A glob that starts with a dot can match `..`.
        let may_escape = location.path.contains(EXPANSION) || location.path.contains("/.\0");
        let is =
            |pattern: &Glob, segment: &str| !glob::is_open(segment) && pattern.matches(segment);
        let covers_below = |rest: &str| {
            let mut segments = rest.split('/').skip(1);
            match (self.start, self.segments.first()) {
                (Start::Anywhere, Some(name)) => segments.last().is_some_and(|last| is(name, last)),
                _ => {
                    self.segments
                        .iter()
                        .all(|pattern| segments.next().is_some_and(|segment| is(pattern, segment)))
                        && (self.is_folder || segments.next().is_none())
                }
            }
        };
        let origins = self.origins(place, |anchor| &anchor.written);
        !may_escape && origins.iter().filter_map(|origin| location.below(origin)).any(covers_below)
    }

    /// As a deny or ask pattern.
    pub fn reach(&self, spelling: &Spelling, path: &FilePath) -> Reach {
        let (location, place) = (spelling.folded(), &path.place);
        let segments: smallvec::SmallVec<[&str; 12]> = location.segments().collect();
        let line_up = |patterns: &[Glob], at: usize| {
            line_up(patterns, &segments, at, spelling.inherited, place)
        };
        let anywhere = || {
            (0..segments.len()).map(|at| line_up(&self.segments, at)).max().unwrap_or(Reach::None)
        };
        if self.start == Start::Anywhere {
            return anywhere();
        }
        let origins = self.origins(place, Anchor::folded);
        let placed = origins
            .iter()
            .filter(|origin| origin.root == location.root && origin.root != Root::Unknown);
        let from_origin = |origin: &Location| {
            let depth = origin.segments().count();
            if !could_hold(&segments, origin, place) {
                return Reach::None;
            }
            let mut shared = self.segments.iter().zip(segments.iter().skip(depth));
            let is_parent = shared
                .all(|(pattern, segment)| fit(pattern, segment, place) > Reach::None)
                && !place.holds(location);
            let inside =
                if segments.len() < depth { Reach::None } else { line_up(&self.segments, depth) };
            let inside =
                if location.below(origin).is_some() { inside } else { inside.min(Reach::Spelled) };
            inside.max(if is_parent && !self.lies_in_workspace(origin, place) {
                Reach::Parent
            } else {
                Reach::None
            })
        };
        placed.map(from_origin).max().unwrap_or_else(|| {
            // One of the two has no known start, so only their own segments can be compared.
            let tails = (1..self.segments.len()).filter(|_| location.root != Root::Absolute);
            let tails = tails.filter_map(|from| self.segments.get(from..));
            let spelled = tails
                .filter(|tail| tail.iter().any(Glob::has_literal_text))
                .map(|tail| line_up(tail, 0));
            let whole = if self.segments.is_empty() { Reach::Spelled } else { anywhere() };
            spelled.fold(whole, Reach::max).min(Reach::Spelled)
        })
    }

    fn lies_in_workspace(&self, origin: &Location, place: &Place) -> bool {
        let literal = self.segments.iter().map_while(Glob::literal);
        let path = literal.fold(origin.path.clone(), |path, segment| path + "/" + segment);
        place.holds(&Location { root: origin.root, path })
    }
}

/// Whether a path's segments agree with a folder's, as far as both go.
pub fn could_hold(segments: &[&str], folder: &Location, place: &Place) -> bool {
    let fits = |(own, theirs): (&str, &&str)| {
        own == *theirs
            || (glob::is_open(theirs) && fit(&Glob::new(own), theirs, place) > Reach::None)
    };
    folder.segments().zip(segments).all(fits)
}

/// How one segment of a path fits one of a pattern.
fn fit(pattern: &Glob, segment: &str, place: &Place) -> Reach {
    if !glob::is_open(segment) {
        return if pattern.matches(segment) { Reach::Inside } else { Reach::None };
    }
    let hides_dotfiles = segment.starts_with(glob::MARK)
        && !segment.starts_with(EXPANSION)
        && !place.globs_match_dots();
    if hides_dotfiles && pattern.ends().0.starts_with('.') {
        return Reach::None;
    }
    // No name is this long, but a glob for one can be; do not spend time on it.
    if segment.len() > 1024 {
        return if segment.contains([' ', '\n']) { Reach::Wildcard } else { Reach::Spelled };
    }
    match pattern.overlap(&Glob::new(segment)) {
        Overlap::None => Reach::None,
        Overlap::Possible => Reach::Wildcard,
        Overlap::Spelled => Reach::Spelled,
    }
}

/// Lays the patterns over the segments from `at` on. The first `inherited` were not written in the call.
fn line_up(
    patterns: &[Glob],
    segments: &[&str],
    at: usize,
    inherited: usize,
    place: &Place,
) -> Reach {
    let Some(segments) = segments.get(at..at + patterns.len()) else { return Reach::None };
    let (mut weakest, mut is_spelled) = (Reach::Inside, false);
    for (position, (pattern, segment)) in (at..).zip(patterns.iter().zip(segments)) {
        let fit = fit(pattern, segment, place);
        if fit == Reach::None {
            return fit;
        }
        weakest = weakest.min(fit);
        is_spelled |= fit >= Reach::Spelled && position >= inherited && pattern.has_literal_text();
    }
    if is_spelled { weakest.max(Reach::Spelled) } else { weakest }
}
