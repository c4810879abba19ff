use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use toolgate_client::{Api, Config, Folders, LocalSession, Saved, write_whole};
use toolgate_domain::ScopePath;

use crate::person::{self, Wanted};
use crate::say;

/// Enrol this machine with a server
///
/// Signs you in through the browser, unless TOOLGATE_TOKEN is set. Only an agent token is saved:
/// given a personal token, it makes one.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolgate login --url https://toolgate.example.com --scope acme"
)]
pub struct Login {
    /// The server [default: TOOLGATE_URL, else the last login's]
    #[arg(long)]
    url: Option<String>,

    /// The group whose policy applies where the git remote names no scope [default: your only one]
    #[arg(long, value_name = "GROUP")]
    scope: Option<ScopePath>,

    /// Read a personal or agent token from a prompt or standard input
    #[arg(long)]
    with_token: bool,

    /// Accept plain HTTP beyond loopback
    #[arg(long)]
    allow_http: bool,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Login {
    pub fn run(self) -> Result<ExitCode> {
        let mut given = Saved::from_environment()?;
        (given.url, given.allow_http) =
            (self.url.or(given.url), self.allow_http.then_some(true).or(given.allow_http));
        let config = Config::load_with(given.clone())?;
        let token = match given.token.clone() {
            _ if self.with_token => person::read_token()?,
            Some(token) => token,
            None => person::through_browser(&config, Wanted::Agent)?,
        };
        let api = person::api_with(&config, &token);
        let scope = self
            .scope
            .or(given.scope.clone())
            .or(config.fallback_scope.clone())
            .map_or_else(|| only_scope(&api), Ok)?;
        let token = if token.starts_with("tgp_") { agent_token(&api)? } else { token };

        // This proves the token and the scope, and leaves a policy to fall back on while the server is away.
        let trial = Config {
            agent_token: Some(token.clone()),
            forced_scope: Some(scope.clone()),
            ..config.clone()
        };
        let current =
            LocalSession::new(trial, "login", scope.as_str(), &config.folders.home)?.renewed()?;
        let (user, file) = (&current.token.claims().sub, config.folders.login());
        let saved = Saved {
            url: Some(config.url.clone()),
            token: Some(token),
            scope: Some(scope.clone()),
            ..given
        };
        write_whole(&file, serde_json::to_string_pretty(&saved)? + "\n")?;
        if self.json {
            say!("{}", json!({ "url": config.url, "username": user, "scope": scope }));
        } else {
            say!("Logged in to {} as {user}, with the policy of {scope} by default.", config.url);
            say!(
                "An agent token is saved in {}.\nNext: toolgate install claude (or codex, gemini, copilot)",
                file.display()
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn only_scope(api: &Api) -> Result<ScopePath> {
    #[derive(serde::Deserialize)]
    struct Identity {
        scopes: Vec<ScopePath>,
    }
    let tops = api.get::<Identity>("/v1/identity")?.scopes;
    match tops.as_slice() {
        [only] => Ok(only.clone()),
        [] => bail!("you are in no group; ask an Owner to add you"),
        _ => bail!(
            "choose your default group with --scope: {}",
            tops.iter().take(20).map(ScopePath::as_str).collect::<Vec<_>>().join(", ")
        ),
    }
}

fn agent_token(api: &Api) -> Result<String> {
    let query = r#"mutation { createToken(input: { name: "toolgate login", kind: AGENT }) { token errors } }"#;
    let made: Value = api.graphql(query, json!({}))?;
    made.get("token").and_then(Value::as_str).map(Into::into).context("the server made no token")
}

/// Forget the saved login
///
/// Installed hooks then refuse every call. The token stays valid until it is revoked or expires.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate logout")]
pub struct Logout {
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Logout {
    pub fn run(self) -> Result<ExitCode> {
        let file = Folders::find()?.login();
        if file.exists() {
            std::fs::remove_file(&file)
                .with_context(|| format!("cannot remove {}", file.display()))?;
        }
        let words = "No login is saved. Installed hooks refuse every call until you log in or uninstall them.";
        say!("{}", if self.json { r#"{"logged_in":false}"# } else { words });
        Ok(ExitCode::SUCCESS)
    }
}
