//! What the commands that send policy to the server share.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolgate_client::{Api, Config, Error};
use toolgate_domain::ScopePath;
use toolgate_policy_file::{FileText, PolicyFile};

use crate::person;

pub struct Remote {
    api: Api,
    config: Config,
}

impl Remote {
    pub fn connect() -> Result<Self> {
        let config = Config::load()?;
        Ok(Self { api: person::api(&config)?, config })
    }

    /// The scope that was given, else the group chosen at login.
    pub fn scope(&self, given: Option<ScopePath>) -> Result<ScopePath> {
        given.or(self.config.default_scope()).context("name the group or project, such as acme")
    }

    /// A refused value is a fault of the policy, like one that was found here.
    pub fn post<T: DeserializeOwned>(&self, action: &str, body: &impl Serialize) -> Result<T> {
        self.api.post(&format!("/v1/policy/{action}"), body).map_err(|error| match error {
            Error::Refused { status: 400, detail } => {
                toolgate_policy_file::Error::located(detail).into()
            }
            other => other.into(),
        })
    }
}

/// The files, and their scopes. They are checked here first, so that a fault shows before any sign-in.
pub fn checked(paths: &[PathBuf]) -> Result<(Vec<FileText>, Vec<ScopePath>)> {
    let texts = FileText::read_all(paths)?;
    let scopes =
        PolicyFile::parse_all(&texts)?.into_iter().map(|file| file.document.scope).collect();
    Ok((texts, scopes))
}

/// A line on the terminal that the next one replaces. An empty one clears it.
pub fn progress(words: &str) {
    if std::io::stderr().is_terminal() {
        anstream::eprint!("\r{words:60}\r");
    }
}
