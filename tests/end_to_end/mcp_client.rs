//! A raw MCP client in front of the proxy, with the test playing the server through two named pipes.
#![cfg(unix)]

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::laptop::Laptop;

pub struct Lines(Receiver<String>);

impl Lines {
    fn of(source: impl Read + Send + 'static) -> Self {
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(source)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self(lines)
    }

    #[track_caller]
    pub fn text(&self) -> String {
        self.0.recv_timeout(Duration::from_secs(40)).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.text().parse().unwrap()
    }
}

pub struct Client {
    pub process: Child,
    pub hears: Lines,
}

impl Client {
    /// The proxy for the server `db`, which is a shell script.
    pub fn start(laptop: &Laptop, options: &[&str], script: &str) -> Self {
        let mut command = laptop.toolgate();
        command
            .env("PATH", "/usr/bin:/bin")
            .env("TOOLGATE_TOKEN", &laptop.personal)
            .args(["mcp", "--server", "db"])
            .args(options);
        let mut process = command
            .args(["--", "sh", "-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { hears: Lines::of(process.stdout.take().unwrap()), process }
    }

    pub fn say(&self, message: impl std::fmt::Display) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

pub struct Upstream {
    pub hears: Lines,
    output: File,
}

impl Upstream {
    pub fn say(&self, message: impl std::fmt::Display) {
        writeln!(&self.output, "{message}").unwrap();
    }
}

pub fn connect(laptop: &Laptop) -> (Client, Upstream) {
    let pipes = tempfile::tempdir().unwrap();
    let [to, from] = ["to", "from"].map(|name| pipes.path().join(name));
    assert!(Command::new("mkfifo").args([&to, &from]).status().unwrap().success());
    let client = Client::start(laptop, &[], &format!("cat {from:?} & exec cat 3>&1 > {to:?}"));
    let upstream =
        Upstream { hears: Lines::of(File::open(to).unwrap()), output: File::create(from).unwrap() };
    (client, upstream)
}

pub fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn call(id: u32, name: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({ "name": name, "arguments": arguments }))
}

pub fn result(to: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": to["id"], "result": result })
}

/// The text of a result that is an error.
#[track_caller]
pub fn refusal(reply: &Value) -> &str {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    reply["result"]["content"][0]["text"].as_str().unwrap()
}

/// Shows that the server has been sent nothing since it was last heard from.
#[track_caller]
pub fn assert_nothing_was_sent(client: &Client, upstream: &Upstream) {
    client.say(json!({ "jsonrpc": "2.0", "method": "notifications/marker" }));
    assert_eq!(upstream.hears.json()["method"], "notifications/marker");
}
