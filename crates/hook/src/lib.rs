//! `toolgate-hook AGENT`: judges one tool call of a coding agent from cached signed policy.

mod agent;
mod answer;
mod event;
mod gate;
mod patch;
mod safeguards;
mod tools;

use std::io::{Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use toolgate_client::Config;
use toolgate_client::spool::Spool;
use toolgate_domain::{limits, visible};

pub use agent::Agent;
use event::Event;

/// Well under the timeout that `toolgate install` sets, after which some agents run the call.
const DEADLINE: Duration = Duration::from_secs(8);
/// Every agent blocks the call on this status, and shows standard error.
const BLOCK: i32 = 2;
const USAGE: &str = "\
usage: toolgate-hook claude|codex|gemini|copilot [--ask-by-link]

An agent runs this before each tool call, with the call on standard input. Set it up with
`toolgate install AGENT`. With --ask-by-link, an ask is refused with an approval link, for runs
in which nobody can answer a prompt.";

pub fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| refuse(&format!("it failed: {panic}"))));
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["-h" | "--help"] => print(USAGE),
        ["-V" | "--version"] => print(concat!("toolgate-hook ", env!("CARGO_PKG_VERSION"))),
        [gate::UPLOAD, user] => upload(user),
        [agent] => run(agent, false),
        [agent, "--ask-by-link"] => run(agent, true),
        _ => Err(anyhow::anyhow!("name an agent; see toolgate-hook --help")),
    };
    outcome.map_or_else(|error| refuse(&format!("{error:#}")), |()| ExitCode::SUCCESS)
}

fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Most agents run the call when a hook merely fails.
fn refuse(why: &str) -> ! {
    let _ = writeln!(
        std::io::stderr(),
        "Toolgate refused this call because it could not judge it: {}",
        visible(why)
    );
    std::process::exit(BLOCK)
}

fn upload(user: &str) -> Result<()> {
    let config = Config::load()?;
    Ok(Spool::new(&config, &user.parse()?).keep_uploading(&config)?)
}

fn run(agent: &str, ask_by_link: bool) -> Result<()> {
    std::thread::Builder::new().stack_size(64 << 10).spawn(|| {
        std::thread::sleep(DEADLINE);
        refuse(&format!("there was no verdict within {DEADLINE:?}"))
    })?;
    let mut input = Vec::with_capacity(4096);
    std::io::stdin().take(limits::CALL_BYTES as u64 + 1).read_to_end(&mut input)?;
    ensure!(input.len() <= limits::CALL_BYTES, "the call is over {} MiB", limits::CALL_BYTES >> 20);
    let mut event = Event::read(agent.parse()?, &input)
        .context("its input is not that agent's hook payload")?;
    event.can_ask &= !ask_by_link;
    match gate::judge(&event)?.in_words_of(&event) {
        Some(reply) => print(&reply.to_string()),
        None => Ok(()),
    }
}
