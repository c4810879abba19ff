//! Commands that approve or administer act as a person, whose token is never saved.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, ensure};
use toolgate_client::{Api, Config};

const DEADLINE: Duration = Duration::from_secs(150);

/// Asks on the terminal, or takes one line of piped input.
pub fn read_token(prompt: &str) -> Result<String> {
    let token = if std::io::stdin().is_terminal() {
        rpassword::prompt_password(prompt)?
    } else {
        std::io::stdin().lines().next().transpose()?.unwrap_or_default()
    };
    let token = token.trim_start_matches('\u{feff}').trim();
    let is_token = token.starts_with("tg") && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(
        is_token,
        "this takes a Toolgate token; set TOOLGATE_TOKEN, or give one on standard input"
    );
    Ok(token.into())
}

/// Asks before a change, unless `--yes` was given.
pub fn confirm(question: &str, yes: bool) -> Result<()> {
    if !yes {
        ensure!(
            std::io::stdin().is_terminal(),
            "nothing was changed; there is no terminal to confirm on, so give --yes"
        );
        eprint!("{question} [y/N] ");
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
            "nothing was changed"
        );
    }
    Ok(())
}

pub fn api(config: &Config) -> Result<Api> {
    let token =
        config.personal_token.clone().map_or_else(|| read_token("Your personal token: "), Ok)?;
    Ok(Api::new(&config.url, &token, DEADLINE))
}
