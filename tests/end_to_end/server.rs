//! A real server process on a loopback port, and a client for it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use reqwest::blocking::{Client, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn toolgate() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_toolgate-under-test"));
    command.env_clear();
    command
}

pub fn example(name: &str) -> String {
    format!("{}/../examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn shell(line: &str) -> Value {
    json!({ "tool": "run_command", "arguments": { "command": line }, "cwd": "/srv/app" })
}

/// A decision as `verdict/basis`.
pub fn outcome(decision: &Value) -> String {
    format!("{}/{}", decision["verdict"].as_str().unwrap(), decision["basis"].as_str().unwrap())
}

pub struct Finished {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// Runs a command to its end, with `input` on its standard input.
pub fn finish(command: &mut Command, input: &str) -> Finished {
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = process.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || std::io::Write::write_all(&mut stdin, input.as_bytes()));
        process.wait_with_output().unwrap()
    });
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished { code: output.status.code().unwrap(), out, err }
}

pub fn has(list: &Value, item: &str) -> bool {
    list.as_array().unwrap().contains(&json!(item))
}

/// One field of each node of a connection.
pub fn column(connection: &Value, field: &str) -> Value {
    connection["nodes"].as_array().unwrap().iter().map(|node| node[field].clone()).collect()
}

pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        std::fs::write(self.file(name), text).unwrap();
        self.file(name).display().to_string()
    }

    pub fn toolgate(&self, subcommand: &str) -> Command {
        let mut command = toolgate();
        command
            .arg(subcommand)
            .env("TOOLGATE_DATA_DIR", self.0.path())
            .env("TOOLGATE_LISTEN", "127.0.0.1:0");
        command
    }

    /// The exit code and message of a start that must fail.
    pub fn refused_start(&self, arguments: &[&str]) -> (i32, String) {
        let Err(refusal) = self.try_serve(arguments) else { panic!("the server started") };
        refusal
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        self.try_serve(arguments)
            .unwrap_or_else(|(_, log)| panic!("the server did not start: {log}"))
    }

    fn try_serve(&self, arguments: &[&str]) -> Result<Server, (i32, String)> {
        let log = std::fs::File::create(self.file("log")).unwrap();
        let mut process = self
            .toolgate("serve")
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut banner = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut banner).unwrap();
        let Some(url) = banner.trim().strip_prefix("Toolgate is listening on ") else {
            return Err((process.wait().unwrap().code().unwrap(), self.log()));
        };
        let admin =
            std::fs::read_to_string(self.file("admin-token")).unwrap_or_default().trim().into();
        let http = Client::builder().no_proxy().build().unwrap();
        Ok(Server { process, url: url.into(), admin, http, home: None })
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.file("log")).unwrap()
    }
}

/// Killed with SIGKILL when dropped.
pub struct Server {
    pub process: Child,
    pub url: String,
    pub admin: String,
    pub http: Client,
    home: Option<Home>,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Server {
    /// A server on the memory store, with the group `acme/team` and the project `acme/team/api`.
    pub fn with_acme(arguments: &[&str]) -> Self {
        let home = Home::new();
        let mut server = home.serve(&[&["--database", "memory:"], arguments].concat());
        server.home = Some(home);
        server.create_acme();
        server
    }

    pub fn create_acme(&self) {
        self.must("createGroup", r#"fullPath: "acme""#);
        self.must("createGroup", r#"fullPath: "acme/team""#);
        self.must("createProject", r#"fullPath: "acme/team/api""#);
    }

    pub fn get(&self, route: &str) -> Response {
        self.http.get(format!("{}{route}", self.url)).send().unwrap()
    }

    pub fn send(&self, token: &str, route: &str, body: String) -> Response {
        let request = self.http.post(format!("{}{route}", self.url)).body(body);
        if token.is_empty() { request } else { request.bearer_auth(token) }.send().unwrap()
    }

    pub fn post(&self, token: &str, route: &str, body: Value) -> (u16, Value) {
        let response = self.send(token, route, body.to_string());
        (response.status().as_u16(), response.json().unwrap())
    }

    pub fn graphql(&self, token: &str, query: &str) -> Value {
        self.post(token, "/graphql", json!({ "query": query })).1
    }

    /// The result of one operation that must give no top-level error.
    #[track_caller]
    pub fn result(&self, token: &str, query: &str) -> Value {
        let reply = self.graphql(token, query);
        assert_eq!(reply["errors"], Value::Null, "{query}");
        reply["data"].as_object().unwrap().values().next().unwrap().clone()
    }

    #[track_caller]
    pub fn query(&self, field: &str) -> Value {
        self.result(&self.admin, &format!("{{ {field} }}"))
    }

    #[track_caller]
    pub fn mutate(&self, token: &str, name: &str, input: &str, fields: &str) -> Value {
        self.result(
            token,
            &format!("mutation {{ {name}(input: {{ {input} }}) {{ errors {fields} }} }}"),
        )
    }

    /// A mutation by the admin that must succeed.
    #[track_caller]
    pub fn must(&self, name: &str, input: &str) {
        assert_eq!(
            self.mutate(&self.admin, name, input, "")["errors"],
            json!([]),
            "{name} {input}"
        );
    }

    pub fn token(&self, username: &str, kind: &str) -> String {
        let input = format!(r#"username: "{username}", name: "test", kind: {kind}"#);
        self.mutate(&self.admin, "createToken", &input, "token")["token"].as_str().unwrap().into()
    }

    /// A new user's personal and local agent tokens.
    pub fn user(&self, username: &str, role: &str, scope: &str) -> (String, String) {
        self.must("createUser", &format!(r#"username: "{username}""#));
        self.must(
            "setMember",
            &format!(r#"fullPath: "{scope}", username: "{username}", role: {role}"#),
        );
        (self.token(username, "PERSONAL"), self.token(username, "AGENT, surface: LOCAL"))
    }

    #[track_caller]
    pub fn open(&self, agent: &str, body: Value) -> Value {
        let (status, session) = self.post(agent, "/v1/sessions", body);
        assert_eq!(status, 201, "{session}");
        session
    }

    pub fn set_rule(&self, rule: &str) {
        self.must("setRule", &format!(r#"fullPath: "acme", rule: {{ {rule} }}"#));
    }

    #[track_caller]
    pub fn decide(&self, agent: &str, session: &Value, call: Value) -> Value {
        let route = format!("/v1/sessions/{}/decisions", session["id"].as_str().unwrap());
        let (status, decision) = self.post(agent, &route, call);
        assert_eq!(status, 200, "{decision}");
        decision
    }

    /// A policy token's claims, verified with the published keys alone.
    pub fn verify(&self, token: &Value) -> Value {
        let token = token.as_str().unwrap();
        let keys: JwkSet = self.get("/.well-known/jwks.json").json().unwrap();
        let key = keys.find(&jsonwebtoken::decode_header(token).unwrap().kid.unwrap()).unwrap();
        let mut validation = Validation::new(Algorithm::ES256);
        validation.set_issuer(&["toolgate"]);
        validation.set_audience(&["toolgate-agent"]);
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        jsonwebtoken::decode(token, &DecodingKey::from_jwk(key).unwrap(), &validation)
            .unwrap()
            .claims
    }
}
