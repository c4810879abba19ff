//! A server that runs as our child.

use std::ffi::OsString;
use std::io::{BufReader, Write};
use std::process::{self, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::proxy::Proxy;
use crate::{Upstream, locked, wait_until, wire};

/// It leads the server's process group and ends it when its input closes, which happens however the
/// proxy ends, even by SIGKILL.
#[cfg(unix)]
const REAPER: &str = r#"trap '' TERM; read -r how; [ "$how" = now ] || { kill -s TERM 0; sleep 1; }; kill -s KILL 0"#;
/// How long a server gets to end by itself once its input is closed.
const EXIT_TIME: Duration = Duration::from_secs(1);

pub struct Child {
    process: Mutex<process::Child>,
    input: Mutex<Option<ChildStdin>>,
    writing_since: Mutex<Option<Instant>>,
    reaper: Mutex<Option<process::Child>>,
}

#[cfg(unix)]
fn under_reaper(server: &mut Command) -> Result<Option<process::Child>> {
    use std::os::unix::process::CommandExt;
    let mut reaper = Command::new("/bin/sh");
    reaper.args(["-c", REAPER]).env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
    let reaper =
        reaper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    server.process_group(reaper.id().try_into()?);
    Ok(Some(reaper))
}

#[cfg(not(unix))]
fn under_reaper(_: &mut Command) -> Result<Option<process::Child>> {
    Ok(None)
}

impl Child {
    pub fn start(words: &[OsString]) -> Result<(Self, ChildStdout)> {
        let (program, arguments) =
            words.split_first().context("give the server's command after --")?;
        let mut command = Command::new(program);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TOOLGATE_"))
        {
            command.env_remove(name);
        }
        let reaper = under_reaper(&mut command)?.into();
        let started = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = started.with_context(|| format!("cannot start {}", program.display()))?;
        let (input, output) = (
            process.stdin.take().into(),
            process.stdout.take().context("the server has no output")?,
        );
        Ok((
            Self { process: process.into(), input, writing_since: Mutex::default(), reaper },
            output,
        ))
    }

    fn status(&self) -> Option<process::ExitStatus> {
        locked(&self.process).try_wait().ok()?
    }
}

pub fn listen(proxy: &Arc<Proxy>, output: ChildStdout) {
    let (mut output, mut line) = (BufReader::with_capacity(64 << 10, output), Vec::new());
    let fault = loop {
        let heard = match wire::read_line(&mut output, &mut line) {
            Ok(true) => proxy.hear_server(&mut line),
            Ok(false) => {
                // Its status says more, and follows at once if it has ended.
                wait_until(crate::TICK, || proxy.upstream.fault(Duration::MAX).is_some());
                Err("closed its output".into())
            }
            Err(error) => Err(error.to_string()),
        };
        if let Err(fault) = heard {
            break fault;
        }
    };
    proxy.fail_all(
        &proxy.upstream.fault(Duration::MAX).filter(|_| line.is_empty()).unwrap_or(fault.clone()),
    );
    proxy.end(Some(fault));
}

impl Upstream for Child {
    fn send(&self, proxy: &Arc<Proxy>, _: &Value, line: &[u8]) {
        let mut input = locked(&self.input);
        *locked(&self.writing_since) = Some(Instant::now());
        if input.as_mut().is_some_and(|input| input.write_all(line).is_err()) {
            proxy.end(Some("closed its input".into()));
        }
        *locked(&self.writing_since) = None;
    }

    fn fault(&self, timeout: Duration) -> Option<String> {
        let is_stuck = locked(&self.writing_since).is_some_and(|since| since.elapsed() > timeout);
        self.status()
            .map(|status| format!("stopped ({status})"))
            .or(is_stuck.then(|| "has stopped reading its input".into()))
    }

    fn close_input(&self) {
        // A writer that is stuck holds it until the server is killed.
        if let Ok(mut input) = self.input.try_lock() {
            input.take();
        }
    }

    fn stop(&self) {
        self.close_input();
        let has_ended = wait_until(EXIT_TIME, || self.status().is_some());
        // Each of these fails only if the process has already gone.
        if let Some(mut reaper) = locked(&self.reaper).take() {
            let _ = reaper
                .stdin
                .take()
                .map(|mut input| input.write_all(if has_ended { b"now\n" } else { b"\n" }));
            let _ = reaper.wait();
        }
        let mut process = locked(&self.process);
        let _ = (process.kill(), process.wait());
    }
}
