//! A scope's revisions, the presets, and the review before either is applied.

use maud::{Markup, html};
use toolgate_domain::{Edit, PolicyDocument, Preview, Refusal, ScopePath, limits};
use toolgate_policy_file::{PolicyFile, Preset};
use toolgate_service::Error;

use crate::params::link;
use crate::visit::{Page, Posted, Visit, go_to, invalid, stale};
use crate::widgets::{count, shown, table, time, verdict, with_code};

/// Rows of a plan that one page shows.
const ROWS: usize = 500;

fn edit(Edit { action, subject, before, after, .. }: &Edit) -> Markup {
    html! { div { span.tag { (action.replace('.', " ")) } " " (with_code(subject)) small {
        @if !before.is_empty() { del { (before.join(", ")) } }
        @if !after.is_empty() { ins { (after.join(", ")) } }
    } } }
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let list = visit
        .service
        .history(&visit.view, &scope, visit.query.parsed("before")?, limits::REVISIONS_PER_PAGE)
        .await?;
    let rows = html! {
        @for it in &list {
            tr {
                td { a href=(link("/history/review", &[("scope", scope.as_str()), ("revision", &it.revision.to_string())])) { "Revision " (it.revision) } small { (time(it.at)) } }
                td { (it.actor) }
                td { @for one in &it.edits { (edit(one)) } @if it.edit_count > it.edits.len() { small { "and " (count((it.edit_count - it.edits.len()) as i64)) " more" } } }
            }
        }
    };
    let body = html! {
        (table(&["Revision", "Who", "Changes"], rows, "No revisions."))
        @if let Some(last) = list.get(limits::REVISIONS_PER_PAGE - 1) { p.pager { a.button href=(visit.here(&[("before", &last.revision.to_string())])) { "Older" } } }
    };
    visit.page("History", "Each change to this scope's own rules and settings. Open one to see it whole, or to roll back to it.", Some(&scope), body)
}

pub async fn presets(visit: Visit) -> Page {
    let scope = visit.scope()?;
    visit.view.scope(&scope)?;
    let body = html! {
        @for preset in Preset::ALL {
            a.card.request href=(link("/presets/review", &[("scope", scope.as_str()), ("preset", preset.name)])) { strong { (preset.name) } span.muted { (preset.summary) } }
        }
    };
    visit.page("Presets", "Starting points to add to this scope and then edit. They are ordinary rules, and certify nothing.", Some(&scope), body)
}

/// The title, the text to show, and what the scope would hold.
async fn proposal(
    visit: &Visit,
    scope: &ScopePath,
) -> Result<(String, String, PolicyDocument), Error> {
    let revision = visit.query.parsed("revision")?;
    let mut document = visit.service.document(&visit.view, scope, revision).await?;
    if let Some(revision) = revision {
        return Ok((
            format!("Revision {revision}"),
            toolgate_policy_file::write(&document),
            document,
        ));
    }
    let preset = Preset::named(visit.query.text("preset")).map_err(invalid)?;
    let text = preset.text(scope);
    document.absorb(
        &PolicyFile::parse(preset.name, &text)
            .map_err(|faults| Refusal::Value(faults.to_string()))?
            .document,
    );
    Ok((format!("The {} preset", preset.name), text, document))
}

fn plan(visit: &Visit, preview: &Preview) -> Markup {
    let shifts = html! {
        @for shift in preview.verdicts.iter().take(ROWS) {
            tr { td { (with_code(&shift.subject)) } td { (verdict(shift.before)) " → " (verdict(shift.after)) } td.muted { (shift.on.join(", ")) } td.muted { (shift.places()) } }
        }
    };
    let label = if visit.query.given("revision").is_some() {
        "Roll back to this revision"
    } else {
        "Add to this scope"
    };
    html! {
        @for warning in preview.warnings.iter().take(20) { p.notice.warn { (with_code(&crate::layout::sentence(&warning.message))) } }
        @if preview.changes.is_empty() { p.notice.good { "The scope already holds this." } } @else {
            details.card { summary { "Changes to rules and settings: " (preview.changes.len()) } @for one in preview.changes.iter().take(ROWS) { (edit(one)) } }
            details.card open[preview.verdicts.len() < 20] {
                summary { "Verdicts that change: " (preview.verdicts.len()) }
                (table(&["Call", "Verdict", "On", "In"], shifts, "None."))
            }
            @if preview.changes.len().max(preview.verdicts.len()) > ROWS || preview.calls_left_out > 0 { p.notice.warn { "This plan is too large to show whole." } }
            (visit.form("buttons", html! { input type="hidden" name="was" value=(preview.fingerprint); button.primary { (label) } }))
        }
    }
}

pub async fn review(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let (title, text, document) = proposal(&visit, &scope).await?;
    let preview = if visit.view.may_change(&scope) {
        Some(visit.view.preview(vec![document]).await)
    } else {
        None
    };
    let body = html! {
        @match &preview {
            Some(Ok(preview)) => (plan(&visit, preview)),
            Some(Err(refusal)) => p.notice.bad { "This cannot be applied here: " (shown(&refusal.to_string())) },
            None => {}
        }
        h2 { "As a policy file" }
        .card { pre { (shown(&text)) } }
    };
    visit.page(&title, "Nothing changes until an Owner applies it.", Some(&scope), body)
}

pub async fn apply(Posted(visit, form): Posted) -> Page {
    let scope = visit.scope()?;
    let (.., document) = proposal(&visit, &scope).await?;
    visit
        .service
        .apply(&visit.caller, &[document], form.required("was")?)
        .await?
        .ok_or_else(|| stale("the policy"))?;
    go_to(&link("/history", &[("scope", scope.as_str()), ("done", "saved")]))
}
