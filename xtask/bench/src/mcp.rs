//! A request to an MCP server, directly and through the proxy.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use toolgate_domain::{Access, Holder, RuleDraft};

use crate::client::{load, post};
use crate::hook::client;
use crate::server::{Running, Server, executable, folder_on_disk};
use toolgate_workload::measure::{heading, in_turns, micros_since, row};
use toolgate_workload::organisation::Organisation;

/// Of a whole answer.
const END: &str = "x\"}]}}";

fn request(method: &str, id: usize) -> Value {
    let params =
        json!({ "name": "search", "arguments": { "repo": "acme/api", "query": "is:open" } });
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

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

    fn time(&mut self, method: &str, calls: usize) -> Result<f64> {
        let (started, mut answer) = (Instant::now(), String::new());
        for id in 0..calls {
            let call = request(method, id);
            self.process
                .0
                .stdin
                .as_mut()
                .context("no input")?
                .write_all(format!("{call}\n").as_bytes())?;
            answer.clear();
            self.output.read_line(&mut answer)?;
            ensure!(answer.trim_end().ends_with(END), "{answer:.2000}");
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
    let hide = RuleDraft {
        tool: one("mcp__echo__t0".into()),
        access: Some(Access::Deny),
        ..RuleDraft::default()
    };
    for draft in (0..1000).map(deny).chain([allow, hide]) {
        organisation
            .plan
            .set_rules(&Holder::Scope("acme".parse()?), &draft, None)
            .map_err(|refusal| anyhow!(refusal))?;
    }
    let (server, home) = (Server::start(&organisation.finish()?.0).await?, folder_on_disk()?);

    heading("Direct", "Through the proxy");
    let mut peaks = Vec::new();
    let (echo, toolgate) = (executable("toolgate-mcp-echo")?, executable("toolgate")?);
    let proxy = |target: &[&OsStr]| {
        Peer::start(
            client(&toolgate, home.path(), &server, "acme")
                .args(["mcp", "--server", "echo"])
                .args(target),
        )
    };
    for (work, method, size, calls) in [
        ("A small call", "tools/call", "100", 1000),
        ("A 1 MB result", "tools/call", "1000000", 20),
        ("A 10 MB result", "tools/call", "10000000", 5),
        ("A list of 100 tools, one denied", "tools/list", "100", 50),
        ("A list of 1,000", "tools/list", "1000", 5),
    ] {
        let sides = [
            Peer::start(Command::new(&echo).arg(size))?,
            proxy(&["--".as_ref(), echo.as_ref(), size.as_ref()])?,
        ];
        row(work, in_turns(&sides, async |peer| peer.borrow_mut().time(method, calls)).await?);
        let [direct, proxied] = sides.map(RefCell::into_inner);
        peaks.push(proxied.process.memory("VmHWM"));
        for mut peer in [direct, proxied] {
            peer.process.0.wait()?;
        }
    }
    for (work, size, calls) in
        [("A small call over HTTP", "100", 500), ("A 1 MB result over HTTP", "1000000", 20)]
    {
        let (_echo, address) = Running::listening(Command::new(&echo).args([size, "http"]))?;
        let proxied = proxy(&["--url".as_ref(), format!("http://{address}").as_ref()])?;
        let direct: Vec<_> =
            (0..calls).map(|id| post("/", "", request("tools/call", id), END)).collect();
        let time = async |is_direct: &bool| match is_direct {
            true => Ok(load(&address, 1, &direct).await?.micros),
            false => proxied.borrow_mut().time("tools/call", calls),
        };
        row(work, in_turns(&[true, false], time).await?);
        let mut process = proxied.into_inner().process;
        peaks.push(process.memory("VmHWM"));
        process.0.wait()?;
    }
    println!("\nThe proxy's peak memory: {}", peaks.join(", then "));
    Ok(())
}
