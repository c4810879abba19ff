//! Symbolic links, resolved where the files are.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use toolgate_domain::matcher::LinkResolver;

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

/// Resolves links for a call, and remembers them so that the server can judge it the same way.
#[derive(Default)]
pub struct Links(Rc<RefCell<BTreeMap<String, String>>>);

impl Links {
    pub fn resolver(&self) -> LinkResolver {
        let found = self.0.clone();
        LinkResolver::new(move |path| {
            let real = real_path(path.as_ref())
                .filter(|real| real != Path::new(path))?
                .to_string_lossy()
                .into_owned();
            found.borrow_mut().insert(path.into(), real.clone());
            Some(real)
        })
    }

    pub fn found(&self) -> BTreeMap<String, String> {
        self.0.borrow().clone()
    }
}
