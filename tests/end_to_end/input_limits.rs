use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::server::Server;

#[test]
fn bad_requests_get_problem_documents() {
    let server = Server::with_acme(&[]);
    let agent = server.token("admin", "AGENT");
    for (route, body, status, cause) in [
        ("/v1/sessions", "{", 400, "EOF"),
        ("/v1/sessions", "{}", 400, "scope"),
        ("/v1/sessions", r#"{"scope": "acme", "mode": "yolo"}"#, 400, "`plan`, `build`, `auto`"),
        ("/v1/sessions", r#"{"scope": "acme", "privileges": [9]}"#, 400, "read_write_files"),
        ("/v1/sessions", r#"{"scope": "acme", "scope": "acme/team"}"#, 400, "duplicate"),
        ("/v1/sessions", r#"{"scope": "acme", "agent": "\u001b[2J"}"#, 400, "control character"),
        ("/v1/sessions/1/turns", "{}", 404, "session"),
        ("/v2", "{}", 404, "route"),
        ("/healthz", "{}", 405, "method"),
    ] {
        let response = server.send(&agent, route, body.into());
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let problem: Value = response.json().unwrap();
        assert!(
            problem["status"] == status && problem["detail"].to_string().contains(cause),
            "{problem}"
        );
    }
    assert_eq!(server.get("/graphql").status(), 405);
}

#[test]
fn an_oversized_body_is_refused_before_it_is_sent() {
    let server = Server::with_acme(&[]);
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let headers = format!("Authorization: Bearer {}\r\nContent-Length: 2000000", server.admin);
    write!(stream, "POST /api/graphql HTTP/1.1\r\nHost: x\r\n{headers}\r\n\r\n").unwrap();
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
}

#[test]
fn deep_and_costly_queries_are_refused() {
    let server = Server::with_acme(&[]);
    let doubling: String =
        (0..40).map(|n| format!("fragment F{n} on Query {{ ...F{0} ...F{0} }} ", n + 1)).collect();
    let aliases: String = (0..200)
        .map(|n| format!(r#"a{n}: aiToolRules(fullPath: "/") {{ nodes {{ id }} }} "#))
        .collect();
    let nested_type = format!("{}name{}", "ofType { ".repeat(25), " }".repeat(25));
    for (query, cause) in [
        (format!("{{ scopes(first: {}) }}", "[".repeat(200_000)), "too deep"),
        ("{ a ".repeat(100_000), "too deep"),
        (format!("{{ __schema {{ types {{ {nested_type} }} }} }}"), "too deep"),
        ("{ ...A } fragment A on Query { ...A }".into(), "cycle"),
        (format!("{{ ...F0 }} {doubling} fragment F40 on Query {{ __typename }}"), "too complex"),
        (format!("{{ {aliases} }}"), "too complex"),
    ] {
        let errors = server.graphql(&server.admin, &query)["errors"].to_string();
        assert!(errors.contains(cause), "{errors}");
    }
    assert_eq!(server.get("/readyz").status(), 200);
}

#[test]
fn the_rate_limit_is_for_each_token() {
    let server = Server::with_acme(&["--rate-limit", "10"]);
    let [busy, quiet] = [(); 2].map(|()| server.token("admin", "AGENT"));
    let open =
        |token: &str| server.send(token, "/v1/sessions", json!({ "scope": "acme" }).to_string());
    let limited = (0..500).map(|_| open(&busy)).find(|response| response.status() != 201).unwrap();
    assert_eq!(
        (limited.status().as_u16(), limited.headers().contains_key("retry-after")),
        (429, true)
    );
    assert_eq!(open(&quiet).status(), 201);
}
