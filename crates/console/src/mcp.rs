//! The review of MCP tools.

use maud::{Markup, html};
use toolgate_domain::{Definition, ReviewStatus, ScopeKind, ToolReview};

use crate::visit::{Page, Posted, Visit};
use crate::widgets::{badge, field, shown, table, time};

const LEAD: &str = "Registering a tool pins its definition. If its server then changes it, the proxy withholds the tool until it is reviewed again.";

/// The definition, with what differs from the pinned one marked.
fn definition(review: &ToolReview) -> Markup {
    let new = Definition::pretty(&review.seen.definition.text);
    let old = review.pinned.as_ref().map_or(new.clone(), |(_, text)| Definition::pretty(text));
    html! {
        pre {
            @for change in similar::TextDiff::from_lines(&old, &new).iter_all_changes() {
                @match change.tag() {
                    similar::ChangeTag::Insert => ins { (shown(change.value())) },
                    similar::ChangeTag::Delete => del { (shown(change.value())) },
                    similar::ChangeTag::Equal => (shown(change.value())),
                }
            }
        }
    }
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let reviews = visit.service.tool_reviews(&visit.view, &scope).await?;
    let own = visit.view.scope(&scope)?;
    let may_change = visit.view.may_change(&scope) && own.kind != ScopeKind::Project;
    let waiting = reviews.iter().filter(|review| {
        review.status != ReviewStatus::Pinned && visit.finds(|| review.seen.tool.to_string())
    });
    let waiting = html! {
        @for review in waiting.take(100) {
            @let (seen, digest) = (&review.seen, review.seen.definition.digest.to_string());
            tr {
                td { details open[review.pinned.is_some()] { summary { code { (seen.tool) } } (definition(review)) } }
                td { @if let Some((pinner, _)) = &review.pinned { (badge("deny", "Changed")) small { "Withheld by " (pinner) } } @else { (badge("ask", "New")) } }
                td.muted { (time(seen.last_seen)) small { "by " (seen.reporters) @if seen.reporters == 1 { " user" } @else { " users" } } }
                td.actions { @if may_change { (visit.action("Register and pin", &[("tool", seen.tool.as_str()), ("digest", &digest)], None)) } }
            }
        }
    };
    let (registered, pager) = visit
        .paged(own.layer.mcp_tools.iter().filter(|(name, _)| visit.finds(|| name.to_string())));
    let registered = html! {
        @for (name, registration) in registered {
            tr {
                td { code { (name) } }
                td { @if let Some(pin) = registration.pin { (badge("allow", "Pinned")) " " code { (pin.short_code()) } } @else { span.muted { "Not pinned" } } }
                td.actions { @if may_change { (visit.action("Unregister", &[("remove", name.as_str())], Some("Unregister this tool? Allows on it will lapse."))) } }
            }
        }
    };
    let body = html! {
        (visit.search())
        h2 { "To review" }
        (table(&["Tool", "Status", "Last seen", ""], waiting, "Nothing to review. Tools appear here when toolgate mcp sees them."))
        h2 { "Registered here" }
        (table(&["Tool", "Definition", ""], registered, "No MCP tool is registered here."))
        (pager)
        @if may_change {
            (visit.form("filters", html! { (field("Register by name, with no pin", html! { input.mono name="tool" required placeholder="mcp__server__tool"; })) button { "Register" } }))
        }
    };
    visit.page("MCP tools", LEAD, Some(&scope), body)
}

pub async fn save(Posted(visit, form): Posted) -> Page {
    let scope = visit.scope()?;
    match form.given("remove") {
        Some(tool) => visit.edit(|plan| plan.unregister_mcp_tool(&scope, tool)).await?,
        None => {
            visit
                .service
                .register_mcp_tool(
                    &visit.caller,
                    &scope,
                    form.text("tool"),
                    None,
                    form.given("digest"),
                )
                .await?
        }
    }
    visit.done("saved")
}
