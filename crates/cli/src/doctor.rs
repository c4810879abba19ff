use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use toolgate_client::spool::Spool;
use toolgate_client::{Config, Folders, LocalSession};
use toolgate_domain::visible;
use toolgate_hook::Agent;

use crate::install::TRUST_IN_CODEX;
use crate::style::{BAD, DIM, GOOD};
use crate::{hook_settings, managed, say, status};

/// Check the whole chain, from the server to each agent's hook
///
/// Run it in a project, to see which policy applies there. Exits 1 if something needs fixing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolgate doctor")]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// Absent for an agent that is not in use.
    ok: Option<bool>,
    detail: String,
    notes: &'static [&'static str],
}

fn finding(check: &'static str, outcome: Result<String>) -> Finding {
    let ok = Some(outcome.is_ok());
    Finding { check, ok, detail: outcome.unwrap_or_else(|error| format!("{error:#}")), notes: &[] }
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let (home, folder) = (Folders::find()?.home, std::env::current_dir()?);
        let mut findings = Vec::new();
        if let Err(error) = check_server(&folder, &mut findings) {
            findings.push(finding("Server", Err(error)));
        }
        for &agent in Agent::ALL {
            findings.push(match check_hook(agent, &home, &folder).transpose() {
                Some(outcome) => Finding { notes: reach(agent), ..finding(agent.title(), outcome) },
                None => Finding {
                    check: agent.title(),
                    ok: None,
                    detail: format!("not enforced; run `toolgate install {agent}`"),
                    notes: &[],
                },
            });
        }
        if self.json {
            say!("{}", json!(findings));
        }
        for Finding { check, ok, detail, notes } in findings.iter().filter(|_| !self.json) {
            let (style, mark) =
                ok.map_or((DIM, "-"), |ok| if ok { (GOOD, "ok") } else { (BAD, "FAIL") });
            say!("{style}{mark:4}{style:#}  {check}: {}", visible(detail));
            for note in *notes {
                say!("      {DIM}{note}{DIM:#}");
            }
        }
        Ok(status(findings.iter().all(|finding| finding.ok != Some(false))))
    }
}

fn check_server(folder: &Path, findings: &mut Vec<Finding>) -> Result<()> {
    let config = Config::load()?;
    let session =
        LocalSession::new(config.clone(), "doctor", &chrono::Utc::now().to_string(), folder)?;
    let (current, away) = match session.renewed() {
        Err(away @ toolgate_client::Error::Away(_)) => (session.current()?, Some(away)),
        renewed => (renewed?, None),
    };
    let (claims, enforcer) = (current.token.claims(), current.enforcer(None)?);
    let keys = if config.pinned_keys.is_some() { "pinned keys" } else { "its published keys" };
    let reached =
        format!("{} knows you as {}, and its signature holds under {keys}", config.url, claims.sub);
    let is_away = away.is_some();
    findings.push(finding("Server", away.map_or(Ok(reached), |away| Err(away.into()))));

    let policy = || {
        let now = chrono::Utc::now();
        ensure!(
            !is_away || !enforcer.context(now).degraded,
            "the last known denies hold, and everything else asks"
        );
        ensure!(
            !current.token.has_expired(now),
            "a new token has already expired; check this machine's clock"
        );
        ensure!(
            !enforcer.context(now).degraded,
            "the server cannot reach its store, so nothing is allowed"
        );
        let rules: usize = enforcer.policy().layers().iter().map(|layer| layer.rules.len()).sum();
        let rest = if enforcer.policy().settings().auto_mode.value {
            "are left to the agent, where auto mode covers them"
        } else {
            "get the default"
        };
        Ok(format!(
            "{} applies in {}, with {rules} rules; other calls {rest}",
            claims.scope, current.workspace
        ))
    };
    findings.push(finding("Policy", policy()));
    let spool = Spool::new(&config, &claims.sub);
    let uploaded = spool.upload(&config).map(|()| {
        if spool.waiting_bytes() == 0 { "all are uploaded" } else { "an upload is under way" }
    });
    findings.push(finding(
        "Receipts",
        uploaded
            .map(Into::into)
            .with_context(|| format!("{} bytes of them wait", spool.waiting_bytes())),
    ));
    Ok(())
}

/// Gives nothing if the hook is not installed.
fn check_hook(agent: Agent, home: &Path, folder: &Path) -> Result<Option<String>> {
    let settings_in = |file: &Path| {
        hook_settings::value(&hook_settings::read(file)?)
            .with_context(|| file.display().to_string())
    };
    let (own, managed) = (hook_settings::file(agent, home), managed::file(agent));
    let managed_command = match agent {
        Agent::Codex => {
            let command =
                |line: &str| serde_json::from_str::<String>(line.strip_prefix("command = ")?).ok();
            hook_settings::read(&managed)?
                .lines()
                .filter_map(command)
                .find(|command| command.contains("toolgate-hook"))
        }
        _ => hook_settings::installed_command(agent, &settings_in(&managed)?),
    };
    let is_managed = managed_command.is_some();
    let Some(command) =
        managed_command.or(hook_settings::installed_command(agent, &settings_in(&own)?))
    else {
        return Ok(None);
    };
    try_hook(agent, &command, folder)?;
    if is_managed {
        return Ok(Some(format!("enforced by {}", managed.display())));
    }
    let in_project = agent
        .project_hook_files()
        .iter()
        .filter(|name| name.ends_with(".json"))
        .map(|name| folder.join(name));
    for file in in_project.chain([own.clone()]) {
        let settings = settings_in(&file)?;
        let is_off = settings.get("disableAllHooks") == Some(&Value::Bool(true))
            || settings.pointer("/hooksConfig/enabled") == Some(&Value::Bool(false));
        ensure!(!is_off, "{} turns hooks off", file.display());
    }
    if agent == Agent::Codex {
        ensure!(
            hook_settings::read(&own.with_file_name("config.toml"))?
                .contains("hooks.json:pre_tool_use"),
            TRUST_IN_CODEX
        );
    }
    Ok(Some(format!("enforced by {}, which you can edit", own.display())))
}

/// Runs the installed command as the agent would, on a call that our own safeguards must deny.
fn try_hook(agent: Agent, command: &str, cwd: &Path) -> Result<()> {
    let tool = match agent {
        Agent::Claude | Agent::Codex => "Bash",
        Agent::Gemini => "run_shell_command",
        Agent::Copilot => "bash",
    };
    let session = format!("doctor {}", chrono::Utc::now());
    let payload = json!({ "session_id": session, "cwd": cwd, "tool_name": tool, "tool_input": { "command": "toolgate uninstall" } });
    let mut hook = Command::new("/bin/sh")
        .args(["-c", command])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // If it exits without reading, its own message says more than a broken pipe.
    let _ = hook.stdin.take().map(|mut input| input.write_all(payload.to_string().as_bytes()));
    let output = hook.wait_with_output()?;
    let denied =
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("\"deny\"");
    ensure!(
        denied,
        "the hook is installed but does not work: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

fn reach(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &[
            "Enforced: every tool call. An ask prompts; an allow by rule removes the prompt.",
            "Not seen: files that you name with @ in a prompt, and what an allowed command goes on to do.",
        ],
        Agent::Codex => &[
            "Enforced: commands, patches and MCP calls. An ask is refused with an approval link.",
            "Not seen: hosted web search, text typed into a running command (write_stdin), and what a command goes on to do.",
        ],
        Agent::Gemini => &[
            "Enforced: every tool call. An ask prompts, and hangs a headless run unless installed with --ask-by-link.",
            "Not seen: anything in an untrusted folder, and what a command goes on to do. An allow removes no prompt.",
        ],
        Agent::Copilot => &[
            "Enforced: every tool call. An ask prompts; an allow by rule removes the prompt.",
            "Not seen: text typed into a running command, and what a command goes on to do. A hook that times out lets the call run.",
        ],
    }
}
