use std::io::IsTerminal;

use anyhow::Context;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Logging {
    /// What to log: error, warn, info, or debug for every request
    #[arg(long, env = "TOOLGATE_LOG", default_value = "info", value_name = "LEVEL")]
    log: tracing::Level,
    /// [default: text on a terminal, else json]
    #[arg(long, env = "TOOLGATE_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    /// Logs go to standard error.
    pub fn start(&self) -> anyhow::Result<()> {
        // Libraries' own debug output can hold request text, so it stays off.
        let filter =
            EnvFilter::try_new(format!("warn,toolgate={}", self.log)).context("bad --log")?;
        let on_terminal = std::io::stderr().is_terminal();
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        // Reporting a failed write would panic when the log's own disk is full.
        let logs = logs.log_internal_errors(false);
        match self.log_format.unwrap_or(if on_terminal { Format::Text } else { Format::Json }) {
            Format::Text => logs.with_ansi(on_terminal).with_target(false).init(),
            Format::Json => logs.json().flatten_event(true).init(),
        }
        Ok(())
    }
}
