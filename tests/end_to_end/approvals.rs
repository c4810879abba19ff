use serde_json::{Value, json};

use crate::server::{Home, Server, column, outcome, shell};

/// The operations that take a session's own user, which `only_the_sessions_user_in_person_approves` tries.
pub const ON_A_SESSION: [&str; 4] =
    ["duoWorkflowWorkflows", APPROVE, "revokeApproval", "answerApprovalRequest"];
const APPROVE: &str = "updateDuoWorkflowToolCallApprovals";

struct Desk {
    server: Server,
    personal: String,
    agent: String,
    session: Value,
}

impl Desk {
    fn new() -> Self {
        Self::at(Server::with_acme(&[]))
    }

    fn at(server: Server) -> Self {
        let (personal, agent) = server.user("dev", "MEMBER", "acme");
        let session = server.open(&agent, json!({ "scope": "acme" }));
        Self { server, personal, agent, session }
    }

    fn outcome(&self, line: &str) -> String {
        outcome(&self.server.decide(&self.agent, &self.session, shell(line)))
    }

    fn approve(&self, what: &str) -> Value {
        let input =
            format!(r#"workflowId: {}, toolName: "run_command", {what}"#, self.session["id"]);
        self.server.mutate(&self.personal, APPROVE, &input, "workflow { approvals { id } }")
    }

    fn request(&self, line: &str) -> Value {
        let mut call = shell(line);
        call["request_approval"] = true.into();
        self.server.decide(&self.agent, &self.session, call)["approval"].take()
    }

    fn answer(&self, request: &Value, answer: &str) -> Value {
        let input = format!("id: {}, answer: {answer}", request["id"]);
        self.server.mutate(&self.personal, "answerApprovalRequest", &input, "")["errors"].take()
    }
}

#[test]
fn an_exact_approval_answers_any_ask_until_revoked_or_denied() {
    let desk = Desk::new();
    desk.server.set_rule(r#"command: "git push", access: DENY"#);
    assert_eq!(desk.outcome("git $X"), "ask/uncertain");
    let id =
        desk.approve(r#"toolCallArgs: "{ \"command\" : \"git $X\" }""#)["workflow"]["approvals"][0]
            ["id"]
            .take();
    desk.approve(r#"toolCallArgs: { command: "make" }"#);
    assert_eq!(
        ["git $X", "git $Y", "make"].map(|line| desk.outcome(line)),
        ["allow/approval", "ask/uncertain", "allow/approval"]
    );

    let other = desk.server.open(&desk.agent, json!({ "scope": "acme" }));
    assert_eq!(outcome(&desk.server.decide(&desk.agent, &other, shell("make"))), "ask/default");
    desk.server.mutate(
        &desk.personal,
        "revokeApproval",
        &format!("workflowId: {}, id: {id}", desk.session["id"]),
        "",
    );
    desk.server.set_rule(r#"command: "make", access: DENY"#);
    assert_eq!(["git $X", "make"].map(|line| desk.outcome(line)), ["ask/uncertain", "deny/rule"]);
    let events =
        desk.server.query(r#"auditEvents(fullPath: "acme", actor: "dev") { nodes { action } }"#);
    assert_eq!(
        column(&events, "action"),
        json!(["approval.revoked", "approval.created", "approval.created"])
    );
}

#[test]
fn a_pattern_is_narrow_and_answers_no_argument_rule() {
    let desk = Desk::new();
    desk.server.set_rule(r#"tool: "run_command", access: ASK"#);
    desk.server.set_rule(r#"command: "wc -l", access: ALLOW"#);
    desk.server.set_rule(r#"command: "git push", access: ASK"#);
    desk.approve(r#"pattern: "git ...""#);
    for (line, expected) in [
        ("git log main | wc -l", "allow/approval"),
        ("timeout 5 git fetch", "allow/approval"),
        ("git log --output=x", "ask/rule"),
        ("git log; make", "ask/rule"),
        ("git push", "ask/rule"),
        ("git p*", "ask/uncertain"),
    ] {
        assert_eq!(desk.outcome(line), expected, "{line}");
    }
    for bad in [
        r#"pattern: "git **""#,
        r#"pattern: "*""#,
        r#"pattern: "ls", toolCallArgs: {}"#,
        "once: true",
    ] {
        assert_eq!(desk.approve(bad)["errors"].as_array().unwrap().len(), 1, "{bad}");
    }
    let approved = |line| {
        format!(
            r#"toolCallApproved(toolName: "run_command", toolCallArgs: {{ command: "{line}" }})"#
        )
    };
    let (id, yes, no) = (&desk.session["id"], approved("git log"), approved("git push"));
    let query = format!(
        "{{ duoWorkflowWorkflows(workflowId: {id}) {{ nodes {{ yes: {yes} no: {no} toolCallApprovals }} }} }}"
    );
    let approvals = json!({ "run_command": { "call_args": [], "patterns": ["git ..."] } });
    for token in [&desk.personal, &desk.agent] {
        assert_eq!(
            desk.server.result(token, &query)["nodes"],
            json!([{ "yes": true, "no": false, "toolCallApprovals": approvals }])
        );
    }
}

#[test]
fn a_request_waits_for_one_answer() {
    let desk = Desk::new();
    let request = desk.request("make deploy");
    assert_eq!(
        request["url"],
        format!("{}/approvals/{}", desk.server.url, request["id"].as_str().unwrap())
    );
    assert_eq!(desk.request("make deploy"), request);
    assert!(
        desk.answer(&request, r#"SESSION, pattern: "make test""#)[0]
            .as_str()
            .unwrap()
            .contains("does not answer")
    );
    assert_eq!(desk.answer(&request, "REFUSE"), json!([]));
    assert_eq!(desk.server.result(&desk.personal, "{ approvalRequests { id } }"), json!([]));
    assert_eq!(desk.request("make deploy")["status"], "refused");

    let request = desk.request("make deploy");
    assert_eq!(desk.answer(&request, r#"SESSION, pattern: "make *""#), json!([]));
    let [session, id] = [&desk.session, &request].map(|it| it["id"].as_str().unwrap());
    let url = format!("{}/v1/sessions/{session}/approval-requests/{id}", desk.server.url);
    let status: Value =
        desk.server.http.get(url).bearer_auth(&desk.agent).send().unwrap().json().unwrap();
    assert_eq!(status["status"], "approved");
    assert_eq!(desk.outcome("make other"), "allow/approval");

    let opened = (0..25).filter(|n| desk.request(&format!("touch {n}")).is_object()).count();
    assert_eq!(opened, 20);
}

#[test]
fn a_one_time_approval_is_spent_once_across_racing_replicas() {
    let home = Home::new();
    let server = home.serve(&[]);
    server.create_acme();
    let (desk, replica) = (Desk::at(server), home.serve(&[]));
    for _ in 0..5 {
        assert_eq!(desk.answer(&desk.request("make"), "ONCE"), json!([]));
        let allowed = std::thread::scope(|scope| {
            let (agent, session) = (&desk.agent, &desk.session);
            let race =
                |server| scope.spawn(move || Server::decide(server, agent, session, shell("make")));
            let racers: Vec<_> =
                [&desk.server, &replica].into_iter().cycle().take(12).map(race).collect();
            racers
                .into_iter()
                .map(|racer| racer.join().unwrap())
                .filter(|decision| decision["verdict"] == "allow")
                .count()
        });
        assert_eq!(allowed, 1);
    }
}

#[test]
fn only_the_sessions_user_in_person_approves() {
    let desk = Desk::new();
    let (owner, owners_agent) = desk.server.user("owner", "OWNER", "acme");
    let approval = desk.approve(r#"pattern: "ls""#)["workflow"]["approvals"][0]["id"].take();
    let (session, request) = (&desk.session["id"], desk.request("make")["id"].take());
    let inputs = [
        format!(r#"workflowId: {session}, toolName: "run_command", pattern: "make""#),
        format!("workflowId: {session}, id: {approval}"),
        format!("id: {request}, answer: ONCE"),
    ];
    let refused = |token: &str, query: &str| {
        let code = desk.server.graphql(token, query)["errors"][0]["extensions"]["code"].take();
        assert!(code == "NOT_FOUND" || code == "FORBIDDEN", "{query} gave {code}");
    };
    for token in [&desk.agent, &owner, &owners_agent, &desk.server.admin] {
        for (name, input) in ON_A_SESSION[1..].iter().zip(&inputs) {
            refused(token, &format!("mutation {{ {name}(input: {{ {input} }}) {{ errors }} }}"));
        }
        if *token != desk.agent {
            refused(
                token,
                &format!("{{ {}(workflowId: {session}) {{ nodes {{ id }} }} }}", ON_A_SESSION[0]),
            );
        }
    }
    assert_eq!(desk.server.result(&owner, "{ approvalRequests { id } }"), json!([]));
    assert_eq!(["ls", "make"].map(|line| desk.outcome(line)), ["allow/approval", "ask/default"]);
}
