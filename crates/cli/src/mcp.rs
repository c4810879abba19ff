use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use toolgate_mcp::{Options, Target};

/// Govern an MCP server: start this in its place
///
/// Hides denied tools, decides every call and reports the server's tools for review.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  toolgate mcp --server git -- mcp-server-git
  toolgate mcp --server tracker --url https://mcp.example.com/mcp --header 'Authorization: Bearer ${TRACKER_TOKEN}'"#)]
pub struct Mcp {
    /// The name that rules know the server by; use the same in the agent's settings
    #[arg(long, value_name = "NAME")]
    server: String,

    /// A streamable HTTP server, in place of a command
    #[arg(long, conflicts_with = "command", required_unless_present = "command")]
    url: Option<String>,

    /// A header for --url; ${NAME} is read from the environment
    #[arg(long, value_name = "NAME: VALUE", requires = "url", value_parser = header)]
    header: Vec<(String, String)>,

    /// Seconds that the server may leave a request with no answer and no progress
    #[arg(long, default_value_t = 300, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,

    /// The server's command
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn header(text: &str) -> Result<(String, String)> {
    let (name, mut rest) = text.split_once(':').context("write it as 'Name: value'")?;
    let mut value = String::new();
    while let Some((before, (variable, after))) =
        rest.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        ensure!(
            !variable.starts_with("TOOLGATE_"),
            "Toolgate's own credentials never go to another server"
        );
        value.extend([
            before,
            &std::env::var(variable).with_context(|| format!("{variable} is not set"))?,
        ]);
        rest = after;
    }
    Ok((name.trim().into(), (value + rest).trim().into()))
}

impl Mcp {
    pub fn run(self) -> Result<ExitCode> {
        let target = self
            .url
            .map_or(Target::Command(self.command), |url| Target::Url { url, headers: self.header });
        toolgate_mcp::run(Options {
            server: self.server.trim().into(),
            target,
            timeout: Duration::from_secs(self.timeout),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
