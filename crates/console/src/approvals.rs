//! The inbox, and the page behind an approval link.

use axum::extract::Path;
use maud::{Markup, html};
use serde_json::Value;
use toolgate_domain::{Answer, Approvals, Approved, Call, Refusal, Verdict};
use toolgate_service::PendingCall;

use crate::visit::{Page, Posted, Visit, go_to};
use crate::widgets::{empty, field, shown, time, with_code};

fn gist(call: &Call) -> String {
    let main = ["command", "file_path", "file_paths", "url"]
        .iter()
        .find_map(|key| call.arguments.get(key))
        .unwrap_or(&call.arguments);
    main.as_str().map_or_else(|| main.to_string(), Into::into).chars().take(160).collect()
}

fn origin(PendingCall { request, agent, .. }: &PendingCall) -> Markup {
    html! { (shown(agent.as_deref().unwrap_or("Your agent"))) " in " (request.scope) ", " (time(request.created_at)) }
}

pub async fn inbox(visit: Visit) -> Page {
    let pending = visit.service.pending_calls(&visit.view, None).await?;
    let body = html! {
        @if pending.is_empty() { (empty("Nothing is waiting for you.")) }
        @for waiting in &pending {
            a.card.request href={ "/approvals/" (waiting.request.id) } {
                strong { (shown(&waiting.call.tool)) }
                code { (shown(&gist(&waiting.call))) }
                small { (origin(waiting)) }
            }
        }
    };
    visit.page(
        "Approvals",
        "Calls that your agents cannot make until you answer. Nobody else can answer for you.",
        None,
        body,
    )
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Page {
    let found = visit
        .service
        .pending_calls(&visit.view, Some(id.parse().map_err(|_| Approvals::NO_REQUEST)?))
        .await?
        .pop();
    let Some(waiting) = found else {
        let body = empty("It has been answered, has expired, or is someone else's.");
        let page = visit.page("This request is not waiting", "", None, body)?;
        return Ok(axum::response::IntoResponse::into_response((
            axum::http::StatusCode::NOT_FOUND,
            page,
        )));
    };
    let PendingCall { call, decision, request, .. } = &waiting;
    let whole = [("arguments".into(), call.arguments.clone())].into_iter().collect();
    let text = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), Into::into);
    let answer = |value: &str, label: &str, class: &str| html! { button class=(class) name="answer" value=(value) { (label) } };
    let body = html! {
        .card.call {
            h2 { code { (shown(&call.tool)) } }
            @for (name, value) in call.arguments.as_object().unwrap_or(&whole) { h3 { (shown(name)) } pre { (shown(&text(value))) } }
            @if let Some(cwd) = &call.cwd { h3 { "Working directory" } pre { (shown(cwd)) } }
            p.notice.warn { (with_code(&decision.reason)) }
            small { (origin(&waiting)) ". It expires at " (time(request.expires_at)) "." }
        }
        (visit.form("buttons answers", html! {
            @if decision.verdict != Verdict::Deny { (answer("once", "Approve once", "primary")) (answer("session", "Approve for this session", "")) }
            (answer("refuse", "Refuse", "danger"))
        }))
        @if decision.verdict != Verdict::Deny && Approved::pattern(&call.tool, "a").is_ok() {
            (visit.form("filters card", html! {
                .grow { (field("Or approve a pattern for this session", html! { input.mono name="pattern" required autocapitalize="off" spellcheck="false"; })) }
                (answer("pattern", "Approve pattern", ""))
            }))
        }
    };
    visit.page(
        "Approve this call?",
        "This is exactly what will run. Hidden characters are marked.",
        None,
        body,
    )
}

pub async fn answer(Path(id): Path<String>, Posted(visit, form): Posted) -> Page {
    let answer = match form.text("answer") {
        "once" => Answer::Once,
        "session" => Answer::Session,
        "pattern" => Answer::Pattern(form.text("pattern").into()),
        "refuse" => Answer::Refuse,
        _ => return Err(Refusal::Value("choose an answer".into()).into()),
    };
    visit
        .service
        .answer_request(&visit.caller, id.parse().map_err(|_| Approvals::NO_REQUEST)?, &answer)
        .await?;
    go_to(if answer == Answer::Refuse {
        "/approvals?done=refused"
    } else {
        "/approvals?done=approved"
    })
}
