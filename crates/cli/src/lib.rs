//! The commands of `toolgate` that are not the server.

mod approvals;
mod audit;
mod check;
mod claude;
mod doctor;
mod history;
mod hook_settings;
mod install;
mod login;
mod managed;
mod mcp;
mod offline;
mod person;
mod plan;
mod preset;
mod remote;
mod replay;
mod style;
mod test;
mod tools;

use std::process::ExitCode;

/// Prints a line, in colour only on a terminal, and passes on a failure to write.
macro_rules! say {
    ($($format:tt)*) => {
        std::io::Write::write_fmt(&mut anstream::stdout(), format_args!("{}\n", format_args!($($format)*)))?
    };
}
pub(crate) use say;

fn print_file(file: &toolgate_policy_file::FileText, as_json: bool) -> anyhow::Result<ExitCode> {
    say!("{}", if as_json { serde_json::to_string(file)? } else { file.text.trim_end().into() });
    Ok(ExitCode::SUCCESS)
}

fn status(is_good: bool) -> ExitCode {
    if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Check),
    Test(test::Test),
    Plan(plan::Plan),
    Apply(plan::Apply),
    Export(history::Export),
    History(history::History),
    Rollback(history::Rollback),
    Replay(replay::Replay),
    Report(replay::Report),
    Erase(replay::Erase),
    Audit(audit::Audit),
    Import(claude::Import),
    Backstop(claude::Backstop),
    Preset(preset::Preset),
    Schema(preset::Schema),
    Login(login::Login),
    Logout(login::Logout),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Approvals(approvals::Approvals),
    Doctor(doctor::Doctor),
    Mcp(mcp::Mcp),
    Tools(tools::Tools),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = match self {
            Self::Check(command) => command.run(),
            Self::Test(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Apply(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Rollback(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Erase(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Backstop(command) => command.run(),
            Self::Preset(command) => command.run(),
            Self::Schema(command) => command.run(),
            Self::Login(command) => command.run(),
            Self::Logout(command) => command.run(),
            Self::Install(command) => command.run(),
            Self::Uninstall(command) => command.run(),
            Self::Approvals(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Mcp(command) => command.run(),
            Self::Tools(command) => command.run(),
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
