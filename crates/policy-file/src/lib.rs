#![doc = include_str!("../README.md")]

mod case;
mod error;
mod fields;
mod preset;
mod read;
mod schema;
mod size;
mod text;
mod write;

use std::path::Path;

use toolgate_domain::{PolicyDocument, visible};

pub use case::TestCase;
pub use error::{Error, Fault};
pub use preset::Preset;
pub use schema::schema;
pub use text::FileText;
pub use write::write;

#[derive(Debug, Clone)]
pub struct PolicyFile {
    /// The file's path, for messages.
    pub name: String,
    pub document: PolicyDocument,
    pub tests: Vec<TestCase>,
}

impl PolicyFile {
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        size::check([(name, text)])?;
        read::file(&visible(name), text).map_err(Error)
    }

    /// Reads files and folders, as [`PolicyFile::parse_all`] does texts.
    pub fn read_all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, Error> {
        Self::parse_all(&FileText::read_all(paths)?)
    }

    /// Reports the faults of all, and puts ancestors before descendants.
    pub fn parse_all(texts: &[FileText]) -> Result<Vec<Self>, Error> {
        size::check(texts.iter().map(|file| (file.name.as_str(), file.text.as_str())))?;
        let mut files = Error::gather(
            texts.iter().map(|file| read::file(&visible(&file.name), &file.text).map_err(Error)),
        )?;
        let mut faults = Vec::new();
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
