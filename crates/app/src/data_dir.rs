//! The folder that holds the server's secrets and, by default, its database.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use tempfile::NamedTempFile;

#[derive(clap::Args)]
pub struct DataDirArgument {
    /// Folder for the keys, the admin token and the default database [default: ~/.local/share/toolgate]
    #[arg(long, env = "TOOLGATE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DataDirArgument {
    pub fn is_chosen(&self) -> bool {
        self.data_dir.is_some()
    }

    pub fn open(&self) -> anyhow::Result<DataDir> {
        DataDir::open(self.data_dir.as_deref())
    }
}

#[derive(Clone)]
pub struct DataDir(PathBuf);

impl DataDir {
    fn open(chosen: Option<&Path>) -> anyhow::Result<Self> {
        let path = match chosen {
            Some(path) => path.to_owned(),
            None => {
                let folders = etcetera::choose_base_strategy();
                folders
                    .context("there is no home folder; give --data-dir")?
                    .data_dir()
                    .join("toolgate")
            }
        };
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path).with_context(|| {
            format!(
                "cannot make the data folder {}; choose another with --data-dir",
                path.display()
            )
        })?;
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn names(&self) -> anyhow::Result<std::collections::BTreeSet<String>> {
        let names = fs::read_dir(&self.0).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
        });
        names.with_context(|| format!("cannot list {}", self.0.display()))
    }

    /// A new file that only its owner can read, to be put in place once it is whole.
    pub fn draft(&self) -> anyhow::Result<Draft> {
        let folder = self.0.display();
        NamedTempFile::new_in(&self.0)
            .map(Draft)
            .with_context(|| format!("cannot write in {folder}"))
    }

    /// Reads a secret, making it first if it is missing. Replicas that race get the same one.
    pub fn secret(
        &self,
        name: &str,
        make: impl FnOnce() -> anyhow::Result<String>,
    ) -> anyhow::Result<Vec<u8>> {
        let path = self.file(name);
        if !path.try_exists()? {
            match self.draft()?.fill(&make()?)?.persist_noclobber(&path) {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failure.into());
                }
                _ => sync_folder_of(&path)?,
            }
        }
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

pub struct Draft(NamedTempFile);

impl Draft {
    fn fill(mut self, text: &str) -> std::io::Result<NamedTempFile> {
        self.0.write_all(text.as_bytes())?;
        self.0.as_file().sync_all()?;
        Ok(self.0)
    }

    pub fn replace(self, path: &Path, text: &str) -> anyhow::Result<()> {
        self.fill(text)?
            .persist(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(sync_folder_of(path)?)
    }
}

/// Makes a new name survive a power cut.
pub fn sync_folder_of(path: &Path) -> std::io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
