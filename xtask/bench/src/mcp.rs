//! A call to a stdio server, directly and through the proxy.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use toolgate_domain::{Access, Holder, RuleDraft};

use crate::hook::client;
use crate::server::{Running, Server, executable, folder_on_disk};
use toolgate_workload::measure::{heading, in_turns, micros_since, row};
use toolgate_workload::organisation::Organisation;

struct Peer {
    process: Running,
    output: BufReader<ChildStdout>,
}

impl Peer {
    fn start(command: &mut Command) -> Result<RefCell<Self>> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::with_capacity(1 << 16, process.stdout.take().context("no output")?);
        Ok(RefCell::new(Self { process: Running(process), output }))
    }

    fn time(&mut self, calls: usize) -> Result<f64> {
        let (started, mut answer) = (Instant::now(), String::new());
        for id in 0..calls {
            let params = json!({ "name": "search", "arguments": { "repo": "acme/api", "query": "is:open" } });
            let call =
                json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
            self.process
                .0
                .stdin
                .as_mut()
                .context("no input")?
                .write_all(format!("{call}\n").as_bytes())?;
            answer.clear();
            self.output.read_line(&mut answer)?;
            ensure!(answer.ends_with("x\"}]}}\n"), "{answer}");
        }
        Ok(micros_since(started) / calls as f64)
    }
}

pub async fn run() -> Result<()> {
    let mut organisation = Organisation::new(1)?;
    let one = |text: String| Some(vec![text]);
    let deny = |n| RuleDraft {
        tool: one("mcp__echo__search".into()),
        argument: Some(vec![("repo".into(), vec![format!("vault{n}/*")])]),
        access: Some(Access::Deny),
        ..RuleDraft::default()
    };
    let allow = RuleDraft {
        server: one("echo".into()),
        access: Some(Access::Allow),
        ..RuleDraft::default()
    };
    for draft in (0..1000).map(deny).chain([allow]) {
        organisation
            .plan
            .set_rules(&Holder::Scope("acme".parse()?), &draft, None)
            .map_err(|refusal| anyhow!(refusal))?;
    }
    let (server, home) = (Server::start(&organisation.finish()?.0).await?, folder_on_disk()?);

    heading("Direct", "Through the proxy");
    let mut peaks = Vec::new();
    for (work, bytes, calls) in [
        ("A small call", 100, 1000),
        ("A 1 MB result", 1_000_000, 20),
        ("A 10 MB result", 10_000_000, 5),
    ] {
        let (echo, size) = (executable("toolgate-mcp-echo")?, bytes.to_string());
        let mut proxy = client(&executable("toolgate")?, home.path(), &server, "acme");
        let sides = [
            Peer::start(Command::new(&echo).arg(&size))?,
            Peer::start(proxy.args(["mcp", "--server", "echo", "--"]).arg(&echo).arg(&size))?,
        ];
        row(work, in_turns(&sides, async |peer| peer.borrow_mut().time(calls)).await?);
        let [direct, proxied] = sides.map(RefCell::into_inner);
        peaks.push(proxied.process.memory("VmHWM"));
        for mut peer in [direct, proxied] {
            peer.process.0.wait()?;
        }
    }
    println!("\nThe proxy's peak memory: {}", peaks.join(", then "));
    Ok(())
}
