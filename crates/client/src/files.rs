//! Private files that are whole or absent, however a process ends.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use toolgate_domain::Digest;

use crate::{Error, Result};

/// A file name that stands for some texts.
pub fn name_for(texts: &[&str]) -> String {
    Digest::of(texts.join("\0")).to_string().chars().take(32).collect()
}

pub fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(Error::in_file(file)),
    }
}

fn make_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().unwrap_or(file);
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map(|()| folder)
}

/// Replaces the file in one step. It keeps its permissions; a new one is its owner's alone.
pub fn write_whole(file: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(make_folder_of(file)?)?;
        draft.write_all(bytes.as_ref())?;
        if let Ok(old) = fs::metadata(file) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.persist(file).map(drop).map_err(io::Error::from)
    };
    write().map_err(Error::in_file(file))
}

pub fn open_to_append(file: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true);
    options
        .open(file)
        .or_else(|_| make_folder_of(file).and_then(|_| options.open(file)))
        .map_err(Error::in_file(file))
}

/// Waits for a lock, which ends with the returned file or with the process.
pub fn lock(file: &Path, take: fn(&File) -> io::Result<()>) -> Result<File> {
    let opened = open_to_append(file)?;
    take(&opened).map(|()| opened).map_err(Error::in_file(file))
}

/// Removes a folder's files that have not changed for `age`.
pub fn remove_older(folder: &Path, age: std::time::Duration) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|metadata| metadata.modified());
        if changed.is_ok_and(|changed| changed.elapsed().is_ok_and(|since| since > age)) {
            // Whatever stays is tried again next time.
            let _ = fs::remove_file(entry.path());
        }
    }
}
