//! Commands that approve or administer act as a person, whose token is never saved.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use toolgate_client::{Api, Config, Error};
use toolgate_domain::Digest;

const BROWSER_TIME: Duration = Duration::from_secs(300);
const DEADLINE: Duration = Duration::from_secs(150);

/// Asks on the terminal, or takes one line of piped input.
pub fn read_token() -> Result<String> {
    let token = if std::io::stdin().is_terminal() {
        rpassword::prompt_password("A personal or agent token: ")?
    } else {
        std::io::stdin().lines().next().transpose()?.unwrap_or_default()
    };
    let token = token.trim_start_matches('\u{feff}').trim();
    let is_token = token.starts_with("tg") && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_token, "that is not a Toolgate token; one starts with tgp_ or tga_");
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

pub enum Wanted {
    Agent,
    /// A personal credential for this one command.
    Command,
}

/// Makes a secret, and waits until the person has told the server in their browser to accept its hash.
pub fn through_browser(config: &Config, wanted: Wanted) -> Result<String> {
    let (prefix, kind) = match wanted {
        Wanted::Agent => ("tga_", "agent"),
        Wanted::Command => ("tgp_", "command"),
    };
    let secret = format!("{prefix}{}", Digest(rand::random()));
    let (hash, api, started) = (Digest::of(&secret), api_with(config, &secret), Instant::now());
    api.get::<serde_json::Value>("/healthz")?;
    let link = format!("{}/authorize?kind={kind}&hash={hash}", config.url);
    eprintln!("Confirm in your browser that it shows the code {}:\n  {link}", hash.short_code());
    if std::io::stderr().is_terminal() {
        // The link above serves if no browser opens.
        let _ = open::that_detached(&link);
    }
    loop {
        match api.get::<serde_json::Value>("/v1/identity") {
            Ok(_) => return Ok(secret),
            Err(Error::Refused { status: 401, .. } | Error::Away(_)) => {
                std::thread::sleep(Duration::from_millis(500))
            }
            Err(other) => return Err(other.into()),
        }
        ensure!(
            started.elapsed() < BROWSER_TIME,
            "nobody confirmed in the browser; try again, or set TOOLGATE_TOKEN"
        );
    }
}

pub fn api_with(config: &Config, token: &str) -> Api {
    Api::new(&config.url, token, DEADLINE)
}

pub fn api(config: &Config) -> Result<Api> {
    if let Some(token) = &config.personal_token {
        return Ok(api_with(config, token));
    }
    let has_agent_token =
        std::env::var("TOOLGATE_TOKEN").is_ok_and(|token| !token.trim().is_empty());
    ensure!(
        !has_agent_token,
        "TOOLGATE_TOKEN is not a personal token; give one, or unset it to sign in through the browser"
    );
    Ok(api_with(config, &through_browser(config, Wanted::Command)?))
}
