//! Receipts and audit events, newest first.

use std::time::Duration;

use chrono::{NaiveDate, NaiveTime};
use maud::{Markup, html};
use toolgate_domain::{Basis, Receipt, Refusal, ScopePath, Verdict};
use toolgate_service::{AuditQuery, Numbered, Page as Stretch, ReceiptQuery};

use crate::params::Params;
use crate::visit::{Page, Visit};
use crate::widgets::{badge, outcome_name, shown, table, time, with_code};

const ROWS: usize = 50;
/// Receipts that one page looks through for those that fit a filter.
const SEARCHED: i64 = 200_000;

fn stretch(query: &Params) -> Result<Stretch, Refusal> {
    let midnight = |name| {
        Ok::<_, Refusal>(
            query.parsed::<NaiveDate>(name)?.map(|day| day.and_time(NaiveTime::MIN).and_utc()),
        )
    };
    let until = midnight("until")?.and_then(|start| {
        start.checked_add_signed(chrono::TimeDelta::from_std(Duration::from_secs(86_400)).ok()?)
    });
    Ok(Stretch {
        limit: ROWS,
        below: query.parsed("below")?,
        floor: None,
        from: midnight("from")?,
        until,
    })
}

/// The scope, whether only the visitor's own are wanted, and the filters.
pub fn receipt_query(visit: &Visit) -> Result<(ScopePath, bool, ReceiptQuery), Refusal> {
    let (query, is_own) = (&visit.query, visit.query.given("mine").is_some());
    let filters = ReceiptQuery {
        page: stretch(query)?,
        id: None,
        session: query.parsed("session")?,
        username: query.parsed("user")?,
        tool: query.given("tool").map(Into::into),
        verdict: query.parsed("verdict")?,
        basis: query.parsed("basis")?,
    };
    Ok((if is_own { ScopePath::instance() } else { visit.scope()? }, is_own, filters))
}

pub fn event_query(query: &Params) -> Result<AuditQuery, Refusal> {
    let [actor, action] = ["actor", "action"].map(|name| query.given(name).map(str::to_lowercase));
    Ok(AuditQuery { page: stretch(query)?, actor, action, policy_of: None })
}

/// The filters, the table, and the way on from `next`.
fn listing(visit: &Visit, filters: Markup, rows: Markup, next: Option<i64>) -> Markup {
    html! {
        .toolbar {
            (visit.filters(html! { (filters) (visit.text_filter("From", "from", "date")) (visit.text_filter("To", "until", "date")) }))
            a.button href=(visit.query.link(&format!("{}.csv", visit.path), &[("below", "")])) download { "Export CSV" }
        }
        (rows)
        p.pager {
            @if visit.query.given("below").is_some() { a.button href=(visit.here(&[("below", "")])) { "Newest" } }
            @if let Some(next) = next { a.button href=(visit.here(&[("below", &next.to_string())])) { "Older" } }
        }
    }
}

fn after<T>(rows: &[Numbered<T>]) -> Option<i64> {
    rows.last().filter(|_| rows.len() == ROWS).map(|row| row.number)
}

fn receipt_row(visit: &Visit, receipt: &Receipt) -> Markup {
    let details = &receipt.details;
    html! {
        tr {
            td { (time(receipt.at)) small { a href=(visit.here(&[("session", &receipt.session.to_string()), ("below", "")])) { "Its session" } } }
            td { (receipt.username) small { (receipt.scope) } }
            td {
                code { (shown(&receipt.tool)) }
                small { (shown(&details.programs.join(", "))) }
                @if let Some(call) = &receipt.call { details { summary { "Arguments" } pre { (shown(call)) } } }
            }
            td { (badge(receipt.outcome().as_str(), outcome_name(receipt.outcome()))) }
            td {
                @if let Some(rule) = &details.rule {
                    @if receipt.basis == Basis::Uncertain { "Might match " }
                    (with_code(&rule.target)) @if let Some(scope) = &rule.scope { span.muted { " in " (scope) } }
                } @else { (receipt.basis.as_str().replace('_', " ")) }
                @for seen in &details.observed { small { "Would be " (seen.verdict) " under " (with_code(&seen.rule.target)) } }
                @if let Some(report) = &details.report {
                    small { "Reported by " (shown(&report.agent)) @if report.left_to_agent { ", and left to its own mode" } @if let Some(mode) = &report.agent_mode { " (" (shown(mode)) ")" } }
                }
            }
        }
    }
}

pub async fn receipts(visit: Visit) -> Page {
    let (scope, is_own, mut query) = receipt_query(&visit)?;
    if is_own
        || visit
            .query
            .pairs()
            .any(|(name, value)| !value.is_empty() && !["scope", "below"].contains(&name))
    {
        let top = match query.page.below {
            Some(below) => below,
            None => visit.service.recent_receipt_number().await?,
        };
        query.page.floor = Some(top.saturating_sub(SEARCHED)).filter(|floor| *floor > 1);
    }
    let floor = query.page.floor;
    let found = visit.service.receipts(&visit.view, &scope, is_own, query).await?;
    let filters = html! {
        @if !is_own { (visit.text_filter("User", "user", "text")) }
        (visit.text_filter("Tool", "tool", "text"))
        (visit.choice_filter("Verdict", "verdict", Verdict::ALL.iter().map(|it| it.as_str())))
        (visit.choice_filter("Basis", "basis", Basis::ALL.iter().map(|it| it.as_str())))
        @if visit.query.given("session").is_some() { (visit.text_filter("Session", "session", "text")) }
    };
    let rows = html! { @for row in &found { (receipt_row(&visit, &row.item)) } };
    let none = if floor.is_some() {
        "None in this stretch of the record. Choose Older to search further back."
    } else {
        "No receipts."
    };
    let body = listing(
        &visit,
        filters,
        table(&["When", "Who", "Call", "Verdict", "Why"], rows, none),
        after(&found).or(floor),
    );
    let lead =
        "One for each decision. A receipt holds no arguments unless an Owner has turned that on.";
    visit.page(
        if is_own { "Your receipts" } else { "Receipts" },
        lead,
        Some(&scope).filter(|_| !is_own),
        body,
    )
}

pub async fn events(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let found =
        visit.service.audit_events(&visit.view, &scope, &event_query(&visit.query)?).await?;
    let rows = html! {
        @for Numbered { item: event, .. } in &found {
            tr {
                td { (time(event.at)) small { "Revision " (event.revision) } }
                td { (event.actor) }
                td { code { (event.action) } small { (event.scope) } }
                td { details {
                    summary { (with_code(&event.subject)) }
                    pre { @if let Some(before) = &event.before { del { (shown(before)) } } @if let Some(after) = &event.after { ins { (shown(after)) } } }
                } }
            }
        }
    };
    let filters = html! { (visit.text_filter("Who", "actor", "text")) (visit.text_filter("Action", "action", "text")) };
    let body = listing(
        &visit,
        filters,
        table(&["When", "Who", "Action", "Change"], rows, "No events."),
        after(&found),
    );
    visit.page(
        "Audit events",
        "Every change to policy, people and approvals, with what was there before.",
        Some(&scope),
        body,
    )
}
