//! Each tool, by surface.

use std::collections::BTreeMap;

use maud::{Markup, html};
use toolgate_domain::{
    Access, AccessEdit, Accesses, ActionType, Cause, Holder, Plan, Policy, PrivilegeGroup, Refusal,
    ScopePath, Surface, SurfaceOverview, ToolFilter, ToolOverview, ToolSource,
};

use crate::params::Params;
use crate::visit::{Page, Posted, Visit, invalid, stale};
use crate::widgets::{access_name, badge, field, select, table};

const LEAD: &str = "What each tool may do here and in everything below. A scope can tighten what it inherits, and never loosen it.";
/// In the bulk editor, where no value means no change.
const UNSET: &str = "unset";

pub fn surface_name(surface: Surface) -> &'static str {
    match surface {
        Surface::Web => "Web",
        Surface::Local => "Local",
        Surface::Background => "Background",
    }
}

fn value(access: Option<Access>) -> &'static str {
    access.map_or("", Access::as_str)
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let (policy, may_change) = (visit.view.policy(&scope)?, visit.view.may_change(&scope));
    let query = &visit.query;
    let filter = ToolFilter {
        search: query.given("search").map(Into::into),
        action_type: query.parsed("action")?,
        source: query.parsed("source")?,
        category: None,
    };
    let (group, not): (Option<PrivilegeGroup>, _) = (query.parsed("group")?, ToolFilter::default());
    let tools =
        filter.select(&not, &policy).filter(|tool| group.is_none_or(|group| group == tool.group));
    let mut tools: Vec<_> = tools.map(|tool| policy.overview(tool, visit.view.now)).collect();
    tools.retain(|tool| {
        query.given("set").is_none_or(|set| (set == "set_here") != tool.configured().is_empty())
    });
    // Agents' own tools come before GitLab's many.
    tools.sort_by_key(|it| {
        matches!(it.tool.group, PrivilegeGroup::ReadOnlyGitlab | PrivilegeGroup::ReadWriteGitlab)
    });
    let (tools, pager) = visit.paged(tools.into_iter());

    let rows = html! {
        @for tool in &tools {
            tr {
                td { label.pick {
                    @if may_change { input type="checkbox" name="picked" value=(tool.tool.name); }
                    span { strong { (tool.tool.display_name) } small { code { (tool.tool.name) } " · " (tool.tool.group.as_str().replace('_', " ")) } }
                } }
                @for surface in Surface::ALL { td data-label=(surface_name(*surface)) { (cell(tool, *surface, &scope, may_change)) } }
                td data-label="Auto mode" { (auto_mode(tool, &policy)) }
            }
        }
    };
    let accesses = Access::ALL.iter().map(|access| (access.as_str(), access_name(*access)));
    let editor = html! {
        .tools { (table(&["Tool", "Web", "Local", "Background", "Auto mode"], rows, "No tool fits these filters.")) }
        (pager)
        @if may_change && !tools.is_empty() {
            .save-bar {
                label.pick { input type="checkbox" data-pick-all; "All" }
                (field("Set ticked tools to", select("bulk", "", [("", "No change"), (UNSET, "Unset")].into_iter().chain(accesses))))
                (field("On", select("bulk_surface", "", [("", "Every surface")].into_iter().chain(Surface::ALL.iter().map(|it| (it.as_str(), surface_name(*it)))))))
                button.primary { "Save changes" }
            }
        }
    };
    let body = html! {
        (visit.filters(html! {
            (visit.text_filter("Search", "search", "search"))
            (visit.choice_filter("Group", "group", PrivilegeGroup::ALL.iter().map(|it| it.as_str())))
            (visit.choice_filter("Action", "action", ActionType::ALL.iter().map(|it| it.as_str())))
            (visit.choice_filter("Source", "source", ToolSource::ALL.iter().map(|it| it.as_str())))
            (visit.choice_filter("Rule", "set", ["set_here", "not_set_here"]))
        }))
        (visit.form("", editor))
    };
    visit.page("Tool rules", LEAD, Some(&scope), body)
}

fn auto_mode(tool: &ToolOverview, policy: &Policy) -> Markup {
    let local = tool.on(Surface::Local);
    let why_not = match local.access {
        _ if local.promotable => return badge("auto_mode", "May run"),
        Access::Allow => "Not needed",
        _ if tool.tool.source == ToolSource::Mcp => "Never: MCP tool",
        Access::Deny => "Never: denied",
        Access::Ask if local.ruling.cause == Cause::Rule => "Never: always asks",
        _ if policy.settings().auto_mode.value => "Off for its group",
        _ => "Off",
    };
    html! { span.muted { (why_not) } }
}

/// What applies when this scope has no value of its own.
fn without_own(
    tool: &ToolOverview,
    surface: Surface,
    seen: &SurfaceOverview,
    scope: &ScopePath,
) -> String {
    let words = |access| access_name(access).to_lowercase();
    match (tool.configured().written(surface), seen.ruling.rule, seen.locked_by) {
        (Some(_), _, Some(above)) => format!("Unset (inherits {})", words(above.access)),
        (Some(_), ..) => "Unset".into(),
        (None, Some(rule), _) if rule.holder.scope() != Some(scope) => {
            format!("{}, from {}", access_name(seen.access), rule.holder)
        }
        (None, Some(rule), _) if rule.rule.target.tool().is_none() => {
            format!("By {}: {}", rule.rule.target, words(seen.access))
        }
        (None, Some(rule), _) if rule.rule.expires_at.is_some() => {
            format!("For now: {}", words(seen.access))
        }
        (None, Some(_), _) => format!("As on web: {}", words(seen.access)),
        (None, None, _) => format!("Default: {}", words(tool.default_on(surface))),
    }
}

fn cell(tool: &ToolOverview, surface: Surface, scope: &ScopePath, may_change: bool) -> Markup {
    let (seen, own, name) = (tool.on(surface), tool.configured().written(surface), tool.tool.name);
    let floor = seen.locked_by.map_or(Access::Allow, |rule| rule.access);
    let blocker = seen
        .locked_by
        .filter(|rule| rule.access == Access::Deny)
        .map(|rule| format!("Blocked by {}", rule.holder));
    // Nobody can answer in the background.
    let is_offered = |access: &&Access| {
        surface != Surface::Background
            || matches!(access, Access::Allow | Access::Deny)
            || own == Some(**access)
    };
    html! {
        @if let (Some(blocker), None) = (&blocker, own) { span.badge.deny.locked { (blocker) } } @else {
            input type="hidden" name={ "was " (surface) " " (name) } value=(value(own));
            select.access name={ "set " (surface) " " (name) } aria-label={ (name) " on " (surface) } data-value=(value(own)) disabled[!may_change] {
                option value="" { (blocker.clone().unwrap_or_else(|| without_own(tool, surface, &seen, scope))) }
                @for access in Access::ALL.iter().filter(is_offered) {
                    option value=(access) selected[own == Some(*access)] disabled[*access < floor && own != Some(*access)] { (access_name(*access)) }
                }
            }
            @if let Some(above) = seen.locked_by.filter(|above| own.is_some_and(|own| own < above.access)) {
                small { (blocker.unwrap_or(format!("Overridden by {}: {}", above.holder, above.access))) }
            }
        }
    }
}

/// The value that was shown, and the one that is wanted.
type Edits<'f> = BTreeMap<(&'f str, Surface), [Option<Access>; 2]>;

/// Only what differs from what was shown, so that a default is never saved as a rule.
fn edits(form: &Params) -> Result<Edits<'_>, Refusal> {
    let access = |text: &str| {
        (!text.is_empty() && text != UNSET).then(|| text.parse().map_err(invalid)).transpose()
    };
    let mut cells = Edits::new();
    for (name, value) in form.pairs() {
        if let [kind @ ("was" | "set"), surface, tool] =
            name.splitn(3, ' ').collect::<Vec<_>>().as_slice()
        {
            let (access, cell) = (
                access(value)?,
                cells.entry((tool, surface.parse().map_err(invalid)?)).or_default(),
            );
            *cell = if *kind == "was" { [access; 2] } else { [cell[0], access] };
        }
    }
    if let Some(bulk) = form.given("bulk") {
        let (picked, only): (Vec<_>, Option<Surface>) =
            (form.all("picked").collect(), form.parsed("bulk_surface")?);
        for (_, [_, wanted]) in cells.iter_mut().filter(|((tool, surface), _)| {
            picked.contains(tool) && only.is_none_or(|only| only == *surface)
        }) {
            *wanted = access(bulk)?;
        }
    }
    cells.retain(|_, [was, wanted]| was != wanted);
    Ok(cells)
}

fn apply(plan: &mut Plan, scope: &ScopePath, edits: &Edits) -> Result<(), Refusal> {
    plan.world().writable(plan.actor(), scope)?;
    let policy = plan.world().policy(scope, None);
    for (&(tool, surface), &[was, wanted]) in edits {
        if policy.overview_of(&tool.parse()?, plan.now()).configured().written(surface) != was {
            return Err(stale(&format!("the rule on {tool} in {}", Holder::Scope(scope.clone()))));
        }
        let set = Accesses::from_fn(|other| wanted.filter(|_| other == surface));
        plan.edit_tool_rule(
            scope,
            tool,
            &AccessEdit { set, unset: wanted.is_none().then_some(surface).into_iter().collect() },
        )?;
    }
    Ok(())
}

pub async fn save(Posted(visit, form): Posted) -> Page {
    let (scope, edits) = (visit.scope()?, edits(&form)?);
    visit.edit(|plan| apply(plan, &scope, &edits)).await?;
    visit.done(if edits.is_empty() { "unchanged" } else { "saved" })
}
