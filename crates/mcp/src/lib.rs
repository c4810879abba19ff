//! A proxy that an MCP client starts in place of a server. It relays messages as they were written,
//! and looks only at those that it governs.

mod asking;
mod calls;
mod gate;
mod http;
mod listing;
mod proxy;
mod stdio;
mod wire;

use std::ffi::OsString;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::Value;

use gate::Gate;
use proxy::Proxy;

const TICK: Duration = Duration::from_millis(100);
/// How long answers that are under way get at the end of input.
const DRAIN_TIME: Duration = Duration::from_secs(3);

pub struct Options {
    /// The `<server>` of `mcp__<server>__<tool>`.
    pub server: String,
    pub target: Target,
    /// How long the server may leave a request with no answer and no progress.
    pub timeout: Duration,
}

pub enum Target {
    Command(Vec<OsString>),
    Url { url: String, headers: Vec<(String, String)> },
}

/// The way to the server. What it hears goes to [`Proxy::hear_server`].
trait Upstream: Send + Sync {
    /// `line` is `message` as it will be sent.
    fn send(&self, proxy: &Arc<Proxy>, message: &Value, line: &[u8]);

    /// Whether a call needs its tool's definition in order to be sent.
    fn needs_definition(&self, _message: &Value) -> bool {
        false
    }

    /// Why the server can no longer be used, if it cannot.
    fn fault(&self, _timeout: Duration) -> Option<String> {
        None
    }

    /// Says that nothing more will be sent.
    fn close_input(&self) {}

    fn stop(&self);
}

/// Serves one client on standard input and output, until its input ends or the server fails.
pub fn run(Options { server, target, timeout }: Options) -> Result<()> {
    toolgate_domain::parse_server(&server)?;
    let gate = Gate::open(&server)?;
    let (end, ended) = mpsc::channel();
    let new = |upstream| Arc::new(Proxy::new(gate, upstream, timeout, end));
    let proxy = match target {
        Target::Command(command) => {
            let (upstream, output) = stdio::Child::start(&command)?;
            let proxy = new(Box::new(upstream));
            proxy.spawn(|proxy| stdio::listen(proxy, output));
            proxy
        }
        Target::Url { url, headers } => new(Box::new(http::Endpoint::new(url, headers, timeout)?)),
    };
    proxy.spawn(Proxy::serve_client);
    proxy.spawn(Proxy::follow_policy);
    proxy.spawn(|proxy| proxy.gate.keep_uploading());

    let fault = loop {
        if let Ok(fault) = ended.recv_timeout(TICK) {
            break fault;
        }
        proxy.expire_requests();
        if let Some(fault) = proxy.upstream.fault(timeout) {
            // What it wrote before it ended is still to be relayed.
            let _ = ended.recv_timeout(TICK * 5);
            break Some(fault);
        }
    };
    if fault.is_none() {
        wait_until(DRAIN_TIME, || !proxy.is_deciding());
        proxy.upstream.close_input();
        wait_until(DRAIN_TIME, || !proxy.awaits_server());
    }
    let fault = fault.map(|fault| proxy.upstream.fault(timeout).unwrap_or(fault));
    proxy.fail_all(fault.as_deref().unwrap_or("did not answer before the end of input"));
    proxy.upstream.stop();
    wait_until(Duration::from_secs(1), || proxy.gate.is_idle());
    fault.map_or(Ok(()), |fault| Err(anyhow!("the MCP server {server} {fault}")))
}

fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// A thread that panicked leaves nothing half-done that matters more than carrying on.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
