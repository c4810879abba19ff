//! The repository's own commands: `cargo xtask test`, `check` and `bench`.

mod arrows;
mod bench;
mod postgres;

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "\
usage: cargo xtask test [FILTER]    run every test
       cargo xtask check            check which crate depends on which
       cargo xtask bench [NAME]...  run the benchmarks on a release build";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("test", filters)) => test(filters),
        Some(("check", [])) => arrows::check(),
        Some(("bench", names)) => bench::bench(names),
        _ => bail!(USAGE),
    }
}

fn test(filters: &[String]) -> Result<()> {
    arrows::check()?;
    let mut tests = cargo();
    tests.args(["test", "--workspace", "--no-fail-fast", "--"]).args(filters);
    let Some(database) = postgres::find()? else {
        ensure!(
            std::env::var_os("CI").is_none(),
            "CI must run the PostgreSQL tests. {}",
            postgres::HOW_TO_GET
        );
        run(&mut tests)?;
        eprintln!(
            "\nThe PostgreSQL tests were NOT RUN (listed above as ignored). {}",
            postgres::HOW_TO_GET
        );
        return Ok(());
    };
    run(tests.arg("--include-ignored").env("TEST_DATABASE_URL", &database.url))?;
    eprintln!("\nThe PostgreSQL tests ran against {}.", database.origin);
    Ok(())
}

fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` sets these for xtask itself; build scripts that watch them would rerun.
    let own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(own)) {
        cargo.env_remove(name);
    }
    cargo
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
