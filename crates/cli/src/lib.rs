//! The commands of `toolgate` that are not the server.

mod check;
mod offline;
mod style;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Check),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = match self {
            Self::Check(check) => check.run(),
        };
        match outcome {
            // Whoever was reading, such as `head`, has seen enough.
            Err(error) if is_closed_pipe(&error) => Ok(ExitCode::FAILURE),
            outcome => outcome,
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
