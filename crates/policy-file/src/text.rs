//! Policy files as they are on disk.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolgate_domain::{limits, visible};
use walkdir::WalkDir;

use crate::{Error, Fault};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileText {
    /// For messages.
    pub name: String,
    pub text: String,
}

fn fault(path: &Path, message: impl Into<String>) -> Error {
    Error(vec![Fault {
        file: visible(&path.to_string_lossy()),
        line: None,
        message: message.into(),
    }])
}

impl FileText {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| {
                file.take(limits::POLICY_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)
            })
            .map_err(|error| fault(path, format!("cannot read the file: {error}")))?;
        if bytes.len() > limits::POLICY_FILE_BYTES {
            return Err(fault(
                path,
                format!("the file is over {} MiB", limits::POLICY_FILE_BYTES >> 20),
            ));
        }
        let text = String::from_utf8(bytes)
            .map_err(|error| fault(path, format!("save the file as UTF-8: {error}")))?;
        Ok(Self { name: visible(&path.to_string_lossy()), text })
    }

    /// A folder stands for the `.toml` files in and below it, less hidden ones.
    pub fn read_all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, Error> {
        Error::gather(paths.iter().flat_map(|path| Self::found_at(path.as_ref())))
    }

    fn found_at(path: &Path) -> Vec<Result<Self, Error>> {
        if !path.is_dir() {
            return vec![Self::read(path)];
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let shown = walk.filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        });
        let read = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
            Ok(entry)
                if entry.file_type().is_file()
                    && entry.path().extension()?.eq_ignore_ascii_case("toml") =>
            {
                Some(Self::read(entry.path()))
            }
            Ok(_) => None,
            Err(error) => Some(Err(fault(path, visible(&error.to_string())))),
        };
        let found: Vec<_> = shown.filter_map(read).collect();
        if found.is_empty() {
            vec![Err(fault(path, "there is no .toml file in this folder"))]
        } else {
            found
        }
    }
}
