//! Notes from the hook to whatever sees the same call next, so that a person is asked only once.
//!
//! A hook never learns what the person answered. So a note counts only under the agent process
//! that ran the hook, whose every call passes the hook and its prompt first, and only for a proxy
//! that was running before the note was left.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use toolgate_domain::Call;

use crate::{Config, Result, files};

/// Long enough to read a prompt and answer it.
const LIFE: Duration = Duration::from_secs(600);

pub struct Passes {
    folder: PathBuf,
    started: SystemTime,
    agent: OnceLock<Option<String>>,
}

/// The id of the nearest process above this one that is not a shell.
fn agent_process() -> Option<String> {
    #[cfg(unix)]
    let mut id = std::os::unix::process::parent_id().to_string();
    #[cfg(not(unix))]
    let mut id: String = None?;
    loop {
        let listed =
            Command::new("/bin/ps").args(["-o", "ppid=", "-o", "comm=", "-p", &id]).output();
        let listed = String::from_utf8(listed.ok()?.stdout).ok()?;
        let (parent, program) = listed.trim().split_once(' ')?;
        if !["sh", "bash", "dash", "zsh"]
            .contains(&Path::new(program.trim()).file_name()?.to_str()?)
        {
            return Some(id);
        }
        id = parent.into();
    }
}

impl Passes {
    pub fn new(config: &Config) -> Self {
        Self {
            folder: config.state().join("passes"),
            started: SystemTime::now(),
            agent: OnceLock::new(),
        }
    }

    /// With none, the person is asked again.
    fn file(&self, call: &Call) -> Option<PathBuf> {
        files::remove_older(&self.folder, LIFE);
        // Agents replace the punctuation in a tool's name.
        let tool =
            call.tool.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        Some(self.folder.join(files::name_for(&[
            self.agent.get_or_init(agent_process).as_deref()?,
            call.workspace.as_deref().unwrap_or_default(),
            &tool,
            &call.digest().to_string(),
        ])))
    }

    /// Says that the call goes on only if a person approves it, or has.
    pub fn leave(&self, call: &Call) -> Result<()> {
        self.file(call).map_or(Ok(()), |file| {
            files::write_whole(&file, serde_json::json!(SystemTime::now()).to_string())
        })
    }

    /// Where no hook has ever left one, the agent's process is not looked for.
    fn left_for(&self, call: &Call) -> Option<PathBuf> {
        self.folder.exists().then(|| self.file(call))?.filter(|file| file.exists())
    }

    pub fn has(&self, call: &Call) -> bool {
        self.left_for(call).is_some()
    }

    /// True for only one taker.
    pub fn take(&self, call: &Call) -> bool {
        let left_at =
            |file: &Path| serde_json::from_slice::<SystemTime>(&fs::read(file).ok()?).ok();
        self.left_for(call).is_some_and(|file| {
            left_at(&file) >= Some(self.started) && fs::remove_file(file).is_ok()
        })
    }
}
