//! Builds the release executables and the peers, and runs the benchmarks.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cargo, postgres, run};

const USUAL: [&str; 7] = ["peers", "opa", "graphql", "hook", "lines", "mcp", "growth"];

pub fn bench(chosen: &[String]) -> Result<()> {
    let names = if chosen.is_empty() {
        USUAL.to_vec()
    } else {
        chosen.iter().map(String::as_str).collect()
    };
    ensure!(
        names.iter().all(|name| USUAL.contains(name) || *name == "soak"),
        "choose from {}, soak",
        USUAL.join(", ")
    );
    let metadata = cargo_metadata::MetadataCommand::new().no_deps().exec()?;
    let (root, target) = (metadata.workspace_root, metadata.target_directory);
    for name in names {
        if name == "peers" {
            run(cargo()
                .args(["run", "--quiet", "--release", "--target-dir"])
                .arg(target.join("peers"))
                .current_dir(root.join("xtask/peers")))?;
            continue;
        }
        run(cargo().args([
            "build",
            "--quiet",
            "--release",
            "--workspace",
            "--exclude",
            "xtask",
            "--exclude",
            "toolgate-tests",
        ]))?;
        let mut bench = Command::new(target.join("release/toolgate-bench"));
        let database = (name == "opa").then(postgres::direct).transpose()?;
        if let Some(database) = &database {
            bench.env("TEST_DATABASE_URL", &database.url).env("OPA", opa(target.as_ref())?);
        }
        run(bench.arg(name))?;
    }
    Ok(())
}

/// The one that `OPA` names, else conda-forge's.
fn opa(target: &Path) -> Result<PathBuf> {
    let folder = target.join("opa");
    let program = std::env::var_os("OPA").map_or(folder.join("bin/opa"), PathBuf::from);
    if !program.exists() {
        run(Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "opa", "--prefix"])
            .arg(folder))
        .context("set OPA to the path of an opa executable, or install micromamba")?;
    }
    Ok(std::path::absolute(program)?)
}
