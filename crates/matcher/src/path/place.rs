use std::cell::Cell;
use std::rc::Rc;

use super::{FilePath, Location, Root};
use crate::glob;
use crate::holds::Holds;
use crate::limits;
use crate::shell::Word;

/// What an enforcement point knows of the files that a call names.
pub trait Files: std::fmt::Debug {
    /// Where an absolute path leads, if symbolic links take it elsewhere. It need not exist in full.
    fn real_path(&self, path: &str) -> Option<String>;

    /// The names in a folder, for a glob to match.
    fn names_in(&self, _folder: &str) -> Vec<String> {
        Vec::new()
    }
}

/// Paths, each with where it leads.
impl Files for std::collections::BTreeMap<String, String> {
    fn real_path(&self, path: &str) -> Option<String> {
        self.get(path).cloned()
    }
}

/// Where a call is made. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Place(Rc<Details>);

#[derive(Debug)]
struct Details {
    cwd: Bases,
    workspace: Anchor,
    home: Anchor,
    files: Option<Rc<dyn Files>>,
    globs_match_dots: Cell<bool>,
}

/// A folder that patterns start from, in each of its spellings; none if it is not known.
#[derive(Debug, Default)]
pub struct Anchor {
    pub written: Spellings,
    /// Empty if they are the same.
    lower_case: Spellings,
}

type Spellings = smallvec::SmallVec<[Location; 1]>;

impl Anchor {
    pub fn folded(&self) -> &[Location] {
        if self.lower_case.is_empty() { &self.written } else { &self.lower_case }
    }
    fn new(location: Option<Location>, files: Option<&Rc<dyn Files>>) -> Self {
        let mut anchor = Self::default();
        let Some(location) = location else { return anchor };
        let real = real_path(files, &location, ".").filter(|real| *real != location);
        anchor.written.push(location);
        if let Some(real) = real {
            anchor.written.push(real);
        }
        if anchor.written.iter().any(|it| Holds::of(&it.path).any(Holds::CAPITAL)) {
            anchor.lower_case = anchor.written.iter().map(Location::folded).collect();
        }
        anchor
    }
}

fn absolute(text: &str) -> Option<Location> {
    let usable = text.starts_with('/') && !glob::is_open(text) && text.len() <= limits::PATH_BYTES;
    usable.then(|| Location::TOP.join(text).0)
}

/// The text is not normalised first, since `link/..` is not where it seems to be.
fn real_path(files: Option<&Rc<dyn Files>>, base: &Location, text: &str) -> Option<Location> {
    let files = files.filter(|_| !glob::is_open(text) && !glob::is_open(&base.path))?;
    match base.root {
        _ if text.starts_with('/') => absolute(&files.real_path(text)?),
        Root::Absolute => absolute(&files.real_path(&format!("{}/{text}", base.path))?),
        _ => None,
    }
}

impl Place {
    /// Each folder is an absolute POSIX path; any other counts as not known. The workspace is
    /// `cwd` unless it is given.
    pub fn new(cwd: Option<&str>, workspace: Option<&str>, home: Option<&str>) -> Self {
        Self::among(cwd, workspace, home, None)
    }

    /// A place where a path is also judged by where it really leads, and a glob by what it matches.
    pub fn among(
        cwd: Option<&str>,
        workspace: Option<&str>,
        home: Option<&str>,
        files: Option<Rc<dyn Files>>,
    ) -> Self {
        let unnamed = Location { root: Root::Workspace, path: String::new() };
        let cwd = if cwd.or(workspace).is_some() { cwd.and_then(absolute) } else { Some(unnamed) };
        let workspace = workspace.map_or_else(|| cwd.clone(), absolute);
        Self(Rc::new(Details {
            cwd: Bases::one(cwd),
            workspace: Anchor::new(workspace, files.as_ref()),
            home: Anchor::new(home.and_then(absolute), files.as_ref()),
            files,
            globs_match_dots: Cell::new(false),
        }))
    }

    pub(crate) fn home(&self) -> Option<&str> {
        self.0.home.written.first().map(|home| if home.path.is_empty() { "/" } else { &home.path })
    }

    pub(crate) fn bases(&self) -> Bases {
        self.0.cwd.clone()
    }

    pub(crate) fn home_base(&self) -> Bases {
        Bases::one(self.0.home.written.first().cloned())
    }

    pub(crate) fn workspace_anchor(&self) -> &Anchor {
        &self.0.workspace
    }

    /// Whether a location in lower case lies in the workspace.
    pub(crate) fn holds(&self, folded: &Location) -> bool {
        self.0.workspace.folded().iter().any(|workspace| folded.below(workspace).is_some())
    }

    pub(crate) fn home_anchor(&self) -> &Anchor {
        &self.0.home
    }

    pub(crate) fn has_files(&self) -> bool {
        self.0.files.is_some()
    }

    pub(crate) fn real_path(&self, base: &Location, text: &str) -> Option<Location> {
        real_path(self.0.files.as_ref(), base, text)
    }

    /// The files that a glob matches now.
    pub(crate) fn expand(&self, glob: &Location) -> Vec<Location> {
        let is_glob = glob.root == Root::Absolute
            && glob::is_open(&glob.path)
            && !glob.path.contains(glob::EXPANSION);
        let Some(files) = self.0.files.as_ref().filter(|_| is_glob) else { return Vec::new() };
        let mut paths = vec![String::new()];
        for segment in glob.segments() {
            let pattern = glob::Glob::new(segment);
            let fits = |name: &String| {
                pattern.matches(name) && (segment.starts_with('.') || !name.starts_with('.'))
            };
            let names = |folder: &str| match glob::is_open(segment) {
                true => files.names_in(&format!("{folder}/")).into_iter().filter(fits).collect(),
                false => vec![segment.to_owned()],
            };
            let longer = paths.iter().flat_map(|folder| {
                names(folder).into_iter().map(move |name| format!("{folder}/{name}"))
            });
            paths = longer.take(limits::GLOB_MATCHES).collect();
        }
        paths.into_iter().map(|path| Location { root: Root::Absolute, path }).collect()
    }

    pub(crate) fn let_globs_match_dots(&self) {
        self.0.globs_match_dots.set(true);
    }

    pub(crate) fn globs_match_dots(&self) -> bool {
        self.0.globs_match_dots.get()
    }
}

/// The working directories that a command may run in.
#[derive(Debug, Clone, PartialEq)]
pub struct Bases(Rc<[Location]>);

impl Bases {
    /// Past this many, the rest count as one that is not known.
    const MOST: usize = 8;

    fn one(location: Option<Location>) -> Self {
        Self(Rc::new([location.unwrap_or(Location::ANYWHERE)]))
    }

    fn of(locations: impl Iterator<Item = Location>) -> Self {
        let mut distinct = Vec::new();
        for location in locations {
            let fits = distinct.len() < Self::MOST && location.path.len() <= limits::PATH_BYTES;
            if !distinct.contains(&location) && (fits || !distinct.contains(&Location::ANYWHERE)) {
                distinct.push(if fits { location } else { Location::ANYWHERE });
            }
        }
        if distinct.is_empty() { Self::one(None) } else { Self(distinct.into()) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Location> {
        self.0.iter()
    }

    pub fn only(&self) -> Option<&Location> {
        if let [only] = &*self.0 { Some(only) } else { None }
    }

    pub fn union(&self, other: &Self) -> Self {
        if Rc::ptr_eq(&self.0, &other.0) {
            self.clone()
        } else {
            Self::of(self.iter().chain(other.iter()).cloned())
        }
    }

    pub fn or_anywhere(&self) -> Self {
        self.union(&Self::one(None))
    }

    pub fn moved_to(&self, target: &Word, place: &Place) -> Self {
        let FilePath { spellings, is_exact, .. } = FilePath::of_word(target, self, place);
        let moved = Self::of(spellings.into_iter().map(|spelling| spelling.written));
        if is_exact { moved } else { moved.or_anywhere() }
    }
}
