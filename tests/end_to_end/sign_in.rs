use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::browser::{Browser, load};
use crate::server::{Home, Server, finish, toolgate};

#[test]
fn the_cookie_is_guarded_and_forms_from_elsewhere_are_refused() {
    let server = Server::with_acme(&["--public-url", "https://toolgate.example"]);
    let nobody = Browser::signed_out(&server);
    for (next, location) in [
        ("/rules?scope=acme", "/rules?scope=acme"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
    ] {
        let reply = load(nobody.form("/sign-in", &[("token", &server.admin), ("next", next)]));
        let cookie = reply.header("set-cookie");
        assert!(
            cookie.starts_with("__Host-")
                && cookie.ends_with("HttpOnly; SameSite=Lax; Secure")
                && !cookie.contains(&server.admin),
            "{cookie}"
        );
        assert_eq!(reply.header("location"), location);
    }
    let agent = server.token("admin", "AGENT, surface: LOCAL");
    let as_agent = load(nobody.form("/sign-in", &[("token", &agent)]));
    assert!(as_agent.status >= 400 && as_agent.header("set-cookie").is_empty());

    let browser = Browser::signed_in(&server, &server.admin);
    let (page, others) =
        (browser.get("/users"), Browser::signed_in(&server, &server.admin).get("/users"));
    let form = |token| browser.form("/users", &[("username", "new"), ("form_token", token)]);
    let own = page.field("form_token");
    for forged in [
        form(""),
        form(others.field("form_token")),
        form(own).header("sec-fetch-site", "same-site"),
        form(own).header("origin", "https://elsewhere.example"),
        nobody.form("/sign-in", &[("token", &server.admin)]).header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(load(forged).status, 403);
    }
    assert_eq!(load(form(own)).status, 303);
    browser.submit("/sign-out", &[]);
    assert_eq!(browser.get("/users").status, 303);
}

#[test]
fn the_hosts_link_signs_in_once() {
    let home = Home::new();
    let server = home.serve(&[]);
    let made = finish(home.toolgate("admin-token").args(["--link", &server.url]), "");
    let link = made
        .out
        .trim()
        .strip_prefix(&server.url)
        .unwrap_or_else(|| panic!("{}{}", made.out, made.err));
    let nobody = Browser::signed_out(&server);
    let page = nobody.get(link);
    assert_eq!(Browser::signed_in(&server, page.field("token")).get("/users").status, 200);
    assert_eq!(load(nobody.form("/sign-in", &[("token", page.field("token"))])).status, 403);
}

#[test]
fn a_laptop_enrols_through_the_browser_until_its_user_is_disabled() {
    let (server, home) = (Server::with_acme(&[]), Home::new());
    let (personal, _) = server.user("dev", "MEMBER", "acme");
    let browser = Browser::signed_in(&server, &personal);
    let confirmed = |arguments: &[&str]| {
        let mut command = toolgate()
            .env("HOME", home.file(""))
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(command.stderr.take().unwrap()).lines().map(Result::unwrap);
        let (prompt, link) = (lines.next().unwrap(), lines.next().unwrap());
        let path = link.trim().strip_prefix(&server.url).unwrap();
        assert!(
            browser
                .get(path)
                .text
                .contains(prompt.trim_end_matches(':').rsplit(' ').next().unwrap())
        );
        assert_eq!(browser.submit(path, &[]).status, 303);
        assert!(command.wait().unwrap().success(), "{:?}", lines.collect::<Vec<_>>());
    };
    confirmed(&["login", "--url", &server.url, "--scope", "acme"]);
    confirmed(&["approvals"]);
    let saved = std::fs::read_to_string(home.file(".config/toolgate/login.json")).unwrap();
    let agent = saved.split('"').find(|text| text.starts_with("tga_")).unwrap();
    assert!(!saved.contains("tgp_"));
    let opens = || server.post(agent, "/v1/sessions", json!({ "scope": "acme" })).0;
    assert_eq!(opens(), 201);

    for disabled in [true, false] {
        server.must("updateUser", &format!(r#"username: "dev", disabled: {disabled}"#));
        assert_eq!(
            [
                opens(),
                browser.get("/tokens").status,
                server.post(&personal, "/graphql", json!({})).0
            ],
            [401, 303, 401]
        );
    }
}
