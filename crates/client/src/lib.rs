#![doc = include_str!("../README.md")]

mod api;
mod config;
mod disk;
mod files;
mod lease;
mod pass;
mod remote;
mod session;
pub mod spool;

use std::path::{Path, PathBuf};

pub use api::{Api, ApprovalLink, OnlineDecision};
pub use config::{Config, Folders, Saved};
pub use disk::Disk;
pub use files::write_whole;
pub use pass::Passes;
pub use session::{Current, LocalSession};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    /// No definite answer came.
    #[error("cannot reach the Toolgate server ({0})")]
    Away(String),
    #[error("the Toolgate server refused: {detail}")]
    Refused { status: u16, detail: String },
    #[error(transparent)]
    Untrusted(#[from] toolgate_enforcer::Error),
    #[error("{} was damaged ({cause}) and has been removed; try again", file.display())]
    Corrupt { file: PathBuf, cause: String },
    #[error("cannot use {}: {cause}", file.display())]
    File { file: PathBuf, cause: std::io::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn in_file(file: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::File { file: file.into(), cause }
    }

    /// Removes the file, so that the next try starts clean.
    fn corrupt(file: &Path, cause: impl ToString) -> Self {
        std::fs::remove_file(file).map_or_else(Self::in_file(file), |()| Self::Corrupt {
            file: file.into(),
            cause: cause.to_string(),
        })
    }

    fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }
}
