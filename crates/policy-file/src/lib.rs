//! Reads policy files: TOML, one scope a file. Every fault is reported, with its line.

mod case;
mod error;
mod fields;
mod read;

use std::io::Read;
use std::path::Path;

use toolgate_domain::{PolicyDocument, limits};

pub use case::TestCase;
pub use error::{Error, Fault};

#[derive(Debug, Clone)]
pub struct PolicyFile {
    /// The file's path, for messages.
    pub name: String,
    pub document: PolicyDocument,
    pub tests: Vec<TestCase>,
}

impl PolicyFile {
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        read::file(name, text).map_err(Error)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let fail = |message| Error(vec![Fault { file: name.clone(), line: None, message }]);
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| {
                file.take(limits::POLICY_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)
            })
            .map_err(|error| fail(format!("cannot read the file: {error}")))?;
        if bytes.len() > limits::POLICY_FILE_BYTES {
            return Err(fail(format!("the file is over {} MiB", limits::POLICY_FILE_BYTES >> 20)));
        }
        let text = str::from_utf8(&bytes)
            .map_err(|error| fail(format!("save the file as UTF-8: {error}")))?;
        Self::parse(&name, text)
    }

    /// Reads several files, reporting the faults of all, and puts ancestors before descendants.
    pub fn read_all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, Error> {
        let (mut files, mut faults) = (Vec::new(), Vec::new());
        for path in paths {
            match Self::read(path.as_ref()) {
                Ok(file) => files.push(file),
                Err(Error(found)) => faults.extend(found),
            }
        }
        files.sort_by(|a, b| a.document.scope.cmp(&b.document.scope));
        for [first, second] in files.array_windows() {
            if first.document.scope == second.document.scope {
                let scope = &first.document.scope;
                let message =
                    format!("{} is also for {scope}; keep one file for each scope", first.name);
                faults.push(Fault { file: second.name.clone(), line: None, message });
            }
        }
        if faults.is_empty() { Ok(files) } else { Err(Error(faults)) }
    }
}
