use serde_json::json;

use crate::browser::Browser;
use crate::server::{Server, outcome, shell};

const OF_A_SCOPE: [&str; 14] = [
    "/history",
    "/presets",
    "/presets/review",
    "/activity",
    "/rules",
    "/patterns",
    "/settings",
    "/mcp",
    "/receipts",
    "/receipts.csv",
    "/audit",
    "/audit.csv",
    "/scopes",
    "/members",
];

#[test]
fn each_role_sees_and_changes_only_what_is_its_own() {
    let server = Server::with_acme(&[]);
    server.must("createGroup", r#"fullPath: "other""#);
    // May read, may change, is an admin.
    let people = [
        (server.user("stranger", "OWNER", "other").0, [false, false, false]),
        (server.user("member", "MEMBER", "acme").0, [false, false, false]),
        (server.user("below", "OWNER", "acme/team").0, [false, false, false]),
        (server.user("auditor", "AUDITOR", "acme").0, [true, false, false]),
        (server.user("owner", "OWNER", "acme").0, [true, true, false]),
        (server.admin.clone(), [true, true, true]),
    ];
    for (n, (token, [reads, changes, is_admin])) in people.into_iter().enumerate() {
        let browser = Browser::signed_in(&server, &token);
        let opens = |path: &str| match browser.get(path).status {
            200 => true,
            403 | 404 => false,
            other => panic!("{n} {path}: {other}"),
        };
        for page in OF_A_SCOPE {
            assert_eq!(opens(&format!("{page}?scope=acme&preset=starter")), reads, "{n} {page}");
            // An admin may read the record of a scope that has been deleted.
            assert!(
                is_admin || !opens(&format!("{page}?scope=nowhere&preset=starter")),
                "{n} {page}"
            );
        }
        assert_eq!(opens("/patterns/edit?scope=acme"), changes, "{n}");
        assert_eq!([opens("/users"), opens("/tokens?user=admin")], [is_admin; 2], "{n}");
        assert!(["/approvals", "/tokens", "/receipts?mine=1"].into_iter().all(opens), "{n}");
        assert_eq!(
            browser.submit("/patterns/try?scope=acme", &[("line", "ls")]).status == 200,
            reads,
            "{n}"
        );

        let settings = Browser::signed_in(&server, &server.admin).get("/settings?scope=acme");
        let name = format!("new{n}");
        for (page, fields) in [
            ("/rules", &[("was local read_file", ""), ("set local read_file", "")][..]),
            ("/patterns/edit", &[("kind", "command"), ("texts", &name), ("access", "deny")]),
            ("/settings", &[("was", settings.field("was")), ("section", "oversight")]),
            ("/mcp", &[("tool", "mcp__a__b")]),
            ("/scopes", &[("name", &name), ("kind", "project")]),
            ("/members", &[("username", "member"), ("role", "member")]),
        ] {
            assert_eq!(
                browser.submit(&format!("{page}?scope=acme"), fields).status == 303,
                changes,
                "{n} {page}"
            );
        }
        assert_eq!(browser.submit("/users", &[("username", &name)]).status == 303, is_admin, "{n}");
        assert_eq!(
            browser.submit("/tokens?user=admin", &[("name", "x")]).status == 200,
            is_admin,
            "{n}"
        );
    }
    let nobody = Browser::signed_out(&server);
    for page in OF_A_SCOPE.iter().chain(&[
        "/",
        "/users",
        "/tokens",
        "/approvals",
        "/authorize",
        "/patterns/edit",
    ]) {
        assert!(nobody.get(page).header("location").starts_with("/sign-in?next="), "{page}");
    }
}

#[test]
fn markup_stays_text_and_hidden_characters_show() {
    let server = Server::with_acme(&[]);
    let (markup, browser) = ("<b/x='y'>", Browser::signed_in(&server, &server.admin));
    let quoted = format!("\"{markup}\"");
    server.must("updateGovernanceSettings", r#"fullPath: "acme", recordArguments: true"#);
    server.set_rule(&format!(
        "command: {}, access: ASK, reason: {quoted}",
        json!(format!("echo {quoted}"))
    ));
    browser.submit("/tokens", &[("name", markup)]);
    let agent = server.token("admin", "AGENT, surface: LOCAL");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    server.decide(
        &agent,
        &session,
        json!({ "tool": format!("={markup}"), "arguments": { markup: markup } }),
    );
    let mut call = shell(&format!("echo {quoted} # \u{202e}"));
    call["request_approval"] = true.into();
    let request = format!(
        "/approvals/{}",
        server.decide(&agent, &session, call)["approval"]["id"].as_str().unwrap()
    );

    let search = "/rules?scope=acme&search=%3Cb/x%3D";
    let pages = [
        "/patterns?scope=acme",
        "/receipts?scope=acme",
        "/audit?scope=acme",
        "/activity?scope=acme",
        "/history?scope=acme",
        "/tokens",
        "/approvals",
        &request,
        search,
    ];
    let tried = browser.submit("/patterns/try?scope=acme", &[("line", &quoted)]);
    for (n, shown) in pages.map(|page| browser.get(page)).into_iter().chain([tried]).enumerate() {
        assert!(
            shown.text.contains("&lt;b/x=") && !shown.text.contains("<b/x"),
            "{n} {}",
            shown.text
        );
        assert!(!shown.text.contains('\u{202e}'), "{n}");
        assert!(shown.header("content-security-policy").starts_with("default-src 'none'"));
    }
    assert!(browser.get(&request).text.to_lowercase().contains("202e"));
    let csv = browser.get("/receipts.csv?scope=acme").text;
    assert!(csv.lines().count() == 3 && csv.contains(",'=<b"), "{csv}");
}

#[test]
fn a_stale_form_changes_nothing() {
    let server = Server::with_acme(&[]);
    let browser = Browser::signed_in(&server, &server.admin);
    let (_, agent) = server.user("dev", "MEMBER", "acme");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    let set = |was, wanted| {
        browser.submit(
            "/rules?scope=acme",
            &[("was local run_command", was), ("set local run_command", wanted)],
        )
    };
    let verdict = || outcome(&server.decide(&agent, &session, shell("make")));
    assert_eq!(set("", "deny").status, 303);
    assert!(set("", "allow").text.contains("Someone else changed"));
    assert_eq!(verdict(), "deny/rule");
    assert_eq!(set("deny", "").status, 303);
    assert_eq!(verdict(), "ask/default");

    let page = browser.get("/settings?scope=acme");
    let save = |on| {
        browser.submit(
            "/settings?scope=acme",
            &[("was", page.field("was")), ("section", "auto_mode"), ("auto_mode", on)],
        )
    };
    assert_eq!(save("false").status, 303);
    assert!(save("true").text.contains("Someone else changed"));

    let write = |access| {
        browser.submit(
            "/patterns/edit?scope=acme",
            &[("kind", "command"), ("texts", "make"), ("access", access)],
        )
    };
    assert_eq!(write("deny").status, 303);
    assert!(write("allow").text.contains("already a rule"));
    assert_eq!(verdict(), "deny/rule");
}

#[test]
fn only_the_sessions_user_sees_or_answers_a_request() {
    let server = Server::with_acme(&[]);
    let (personal, agent) = server.user("dev", "MEMBER", "acme");
    let session = server.open(&agent, json!({ "scope": "acme" }));
    let mut call = shell("make");
    call["request_approval"] = true.into();
    let page = format!(
        "/approvals/{}",
        server.decide(&agent, &session, call)["approval"]["id"].as_str().unwrap()
    );
    for (token, statuses, verdict) in
        [(&server.admin, [404, 404], "ask/default"), (&personal, [200, 303], "allow/approval")]
    {
        let browser = Browser::signed_in(&server, token);
        assert_eq!(
            [browser.get(&page).status, browser.submit(&page, &[("answer", "session")]).status],
            statuses
        );
        assert_eq!(outcome(&server.decide(&agent, &session, shell("make"))), verdict);
    }
}
