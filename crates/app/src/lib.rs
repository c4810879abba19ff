//! The `toolgate` executable: reads configuration, picks adapters, starts and stops.

mod admin_token;
mod data_dir;
mod logging;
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
    #[command(flatten)]
    Client(toolgate_cli::Command),
}

pub fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Serve(serve) => block_on(serve.run()),
        Command::AdminToken(admin_token) => block_on(admin_token.run()),
        Command::Client(command) => command.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(if error.is::<toolgate_policy_file::Error>() { 2 } else { 1 })
    })
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(work)?;
    Ok(ExitCode::SUCCESS)
}
