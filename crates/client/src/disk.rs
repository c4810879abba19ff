//! Symbolic links and globs, resolved where the files are.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolgate_domain::matcher::Files;

/// Where a path leads. Its end need not exist, and a dangling link is followed as a write would follow it.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    // The system gives up after as many.
    for _ in 0..40 {
        let (real, missing) = path
            .ancestors()
            .find_map(|start| start.canonicalize().ok().zip(path.strip_prefix(start).ok()))?;
        let mut rest = missing.components();
        match rest.next().and_then(|next| real.join(next).read_link().ok()) {
            Some(target) => path = real.join(target).components().chain(rest).collect(),
            None => return Some(real.components().chain(missing.components()).collect()),
        }
    }
    None
}

/// This machine's files. It remembers what it found, so that the server can be told.
#[derive(Debug, Default)]
pub struct Disk {
    pub links: RefCell<BTreeMap<String, String>>,
    pub has_listed: Cell<bool>,
}

impl Files for Disk {
    fn real_path(&self, path: &str) -> Option<String> {
        let real = real_path(path.as_ref())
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
