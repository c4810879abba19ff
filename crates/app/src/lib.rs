//! The `toolgate` executable: reads configuration, picks adapters, starts and stops.

mod admin_token;
mod backup;
mod data_dir;
mod keys;
mod logging;
mod rotate_key;
mod serve;
mod sign_on;
mod storage;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Policy server for AI agents' tool calls.
#[derive(Parser)]
#[command(name = "toolgate", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Serve>),
    AdminToken(admin_token::AdminToken),
    RotateKey(rotate_key::RotateKey),
    Backup(backup::Backup),
    Restore(backup::Restore),
    #[command(flatten)]
    Client(toolgate_cli::Command),
    /// Print a script that completes these commands in a shell
    #[command(
        after_help = "Example:\n  toolgate completions bash > ~/.local/share/bash-completion/completions/toolgate"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Serve(serve) => block_on(serve.run()),
        Command::AdminToken(admin_token) => block_on(admin_token.run()),
        Command::RotateKey(rotate_key) => rotate_key.run(),
        Command::Backup(backup) => block_on(backup.run()),
        Command::Restore(restore) => block_on(restore.run()),
        Command::Client(command) => command.run(),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(if error.is::<toolgate_policy_file::Error>() { 2 } else { 1 })
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut <Arguments as clap::CommandFactory>::command(),
        "toolgate",
        &mut script,
    );
    std::io::Write::write_all(&mut std::io::stdout(), &script)?;
    Ok(ExitCode::SUCCESS)
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(work)?;
    Ok(ExitCode::SUCCESS)
}
