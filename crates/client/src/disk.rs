//! Symbolic links and globs, resolved where the files are.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toolgate_domain::matcher::Files;

/// The system gives up after as many.
const MOST_LINKS: usize = 40;

/// This machine's files at one moment. It remembers what it found, so that the server can be told.
#[derive(Debug, Default)]
pub struct Disk {
    pub links: RefCell<BTreeMap<String, String>>,
    pub has_listed: Cell<bool>,
    /// A call's paths share most of their folders.
    targets: RefCell<BTreeMap<OsString, Option<PathBuf>>>,
}

impl Disk {
    /// Where an absolute path leads. Unlike `canonicalize`, it takes a path whose end does not
    /// exist, and follows a dangling link as a write would.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut real, mut pending, mut followed) = (PathBuf::new(), steps(path), 0);
        while let Some(step) = pending.pop() {
            if step == ".." {
                real.pop();
            } else if step != "." {
                real.push(step);
                let mut targets = self.targets.borrow_mut();
                let target =
                    targets.entry(real.clone().into()).or_insert_with(|| real.read_link().ok());
                if let Some(target) = target.as_ref().filter(|_| followed < MOST_LINKS) {
                    real.pop();
                    pending.extend(steps(target));
                    followed += 1;
                }
            }
        }
        real
    }

    /// The folders, among those on the way to any path so far, that hold something of this name.
    pub fn folders_with(&self, name: &str) -> Vec<PathBuf> {
        let targets = self.targets.borrow();
        let folders: BTreeSet<_> =
            targets.keys().filter_map(|path| Path::new(path).parent()).collect();
        folders.into_iter().filter(|folder| folder.join(name).exists()).map(Into::into).collect()
    }
}

impl Files for Disk {
    fn real_path(&self, path: &str) -> Option<String> {
        let real = Some(self.resolve(path.as_ref()))
            .filter(|real| real != Path::new(path))?
            .to_string_lossy()
            .into_owned();
        self.links.borrow_mut().insert(path.into(), real.clone());
        Some(real)
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        self.has_listed.set(true);
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into())
            .collect()
    }
}
