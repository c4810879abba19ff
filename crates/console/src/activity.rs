//! Verdicts over time, and what is most often held up.

use maud::{Markup, html};
use toolgate_domain::{Activity, Outcome, Timestamp, day_of};

use crate::params::link;
use crate::visit::{Page, Visit};
use crate::widgets::{count, empty, outcome_name, with_code};

const PERIODS: [i64; 3] = [7, 30, 90];
const TOPS: [(Outcome, &str); 3] = [
    (Outcome::Ask, "Most frequent asks"),
    (Outcome::Deny, "Most frequent denies"),
    (Outcome::AutoMode, "What auto mode ran"),
];

fn date(day: i64) -> String {
    Timestamp::from_timestamp(day * 24 * 60 * 60, 0)
        .unwrap_or_default()
        .format("%b %-d")
        .to_string()
}

fn chart(activity: &Activity, first_day: i64, days: i64) -> Markup {
    let of_day = |day: i64| activity.days.iter().filter(move |(on, ..)| *on == day);
    let total = |day| of_day(day).map(|(.., calls)| calls).sum::<i64>();
    let highest = (first_day..first_day + days).map(total).max().unwrap_or(0).max(1);
    html! {
        .chart {
            .scale { span { (count(highest)) } span { "0" } }
            svg viewBox={ "0 0 " (days * 10) " " (highest) } preserveAspectRatio="none" role="img" aria-label="Calls each day, by verdict" {
                @for day in first_day..first_day + days {
                    @let tops = of_day(day).scan(highest, |top, (.., calls)| { *top -= calls; Some(*top) });
                    @for ((_, outcome, calls), top) in of_day(day).zip(tops) {
                        rect class=(outcome) x=((day - first_day) * 10 + 1) width="8" y=(top) height=(calls) {
                            title { (date(day)) ", " (outcome_name(*outcome)) ": " (count(*calls)) }
                        }
                    }
                }
            }
            .dates { span { (date(first_day)) } span { (date(first_day + days / 2)) } span { "Today (UTC)" } }
        }
    }
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let days = visit.query.parsed("days")?.filter(|days| PERIODS.contains(days)).unwrap_or(30);
    let activity = visit.service.activity(&visit.view, &scope, days).await?;
    let total = |wanted: Outcome| {
        activity
            .days
            .iter()
            .filter(|(_, outcome, _)| *outcome == wanted)
            .map(|(.., calls)| calls)
            .sum()
    };
    let receipts = |outcome| {
        let filter = if outcome == Outcome::AutoMode { "basis" } else { "verdict" };
        link("/receipts", &[("scope", scope.as_str()), (filter, Outcome::as_str(outcome))])
    };
    let body = html! {
        nav.tabs aria-label="Period" {
            @for period in PERIODS { a href=(visit.here(&[("days", &period.to_string())])) aria-current=[(period == days).then_some("true")] { (period) " days" } }
        }
        .totals { @for outcome in Outcome::ALL { a.card href=(receipts(*outcome)) { span class={ "key " (outcome) } { (outcome_name(*outcome)) } strong { (count(total(*outcome))) } } } }
        @if activity.days.is_empty() {
            p.empty { "No calls in this period. On a developer's machine, run " code { "toolgate login" } " and " code { "toolgate install claude" } "." }
        } @else {
            .card { h2 { "Calls each day" } (chart(&activity, day_of(visit.view.now) + 1 - days, days)) }
            .columns {
                @for (outcome, title) in TOPS {
                    @let top: Vec<_> = activity.top.iter().filter(|(of, ..)| *of == outcome).collect();
                    section.card {
                        h2 { (title) }
                        @if top.is_empty() { (empty("None.")) }
                        ol.top { @for (_, subject, calls) in top { li { span { (with_code(subject)) } strong { (count(*calls)) } } } }
                    }
                }
            }
        }
    };
    visit.page(
        "Activity",
        "The calls that agents made here and in everything below.",
        Some(&scope),
        body,
    )
}
