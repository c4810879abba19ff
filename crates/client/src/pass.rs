//! Notes from the hook to whatever sees the same call next, so that a person is asked only once.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use toolgate_domain::Call;

use crate::{Config, Result, files};

/// Long enough to read a prompt and answer it.
const LIFE: Duration = Duration::from_secs(600);

pub struct Passes(PathBuf);

impl Passes {
    pub fn new(config: &Config) -> Self {
        Self(config.state().join("passes"))
    }

    fn file(&self, call: &Call) -> PathBuf {
        files::remove_older(&self.0, LIFE);
        // Agents replace the punctuation in a tool's name.
        let tool =
            call.tool.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        self.0.join(files::name_for(&[
            call.workspace.as_deref().unwrap_or_default(),
            &tool,
            &call.digest().to_string(),
        ]))
    }

    /// Says that the call goes on only if a person approves it, or has.
    pub fn leave(&self, call: &Call) -> Result<()> {
        files::write_whole(&self.file(call), "")
    }

    pub fn has(&self, call: &Call) -> bool {
        self.file(call).exists()
    }

    /// True for only one taker.
    pub fn take(&self, call: &Call) -> bool {
        fs::remove_file(self.file(call)).is_ok()
    }
}
