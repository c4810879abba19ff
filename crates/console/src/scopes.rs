use maud::html;
use toolgate_domain::{Refusal, ScopeKind, ScopePath};

use crate::params::link;
use crate::visit::{Page, Posted, Visit};
use crate::widgets::{count, field, select, table};

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let kind = visit.view.scope(&scope)?.kind;
    let may_change = visit.view.may_change(&scope);
    let is_wanted = |path: &ScopePath| match visit.query.given("search") {
        Some(_) => *path != scope && visit.finds(|| path.to_string()),
        None => path.depth() == scope.depth() + 1,
    };
    let (below, pager) = visit.paged(visit.view.scopes(&scope).filter(|(path, _)| is_wanted(path)));
    let rows = html! {
        @for (path, kind) in below {
            @let layer = &visit.view.scope(path)?.layer;
            @let question = format!("Delete {path}, with its rules and members and everything below it?");
            tr {
                td { a href=(link(if kind == ScopeKind::Group { "/scopes" } else { "/rules" }, &[("scope", path.as_str())])) { (path) } }
                td { span.tag { (kind) } }
                td data-label="Own rules" { (count(layer.rules.len() as i64)) }
                td.actions { @if may_change { (visit.action("Delete", &[("remove", path.as_str()), ("kind", kind.as_str())], Some(&question))) } }
            }
        }
    };
    let kinds = [("group", "Group"), ("project", "Project")]
        .into_iter()
        .take(if scope.is_instance() { 1 } else { 2 });
    let body = html! {
        .toolbar {
            (visit.search())
            @if may_change && kind != ScopeKind::Project {
                (visit.form("filters", html! { (field("Name", html! { input name="name" required; })) (field("Kind", select("kind", "", kinds))) button.primary { "Create" } }))
            }
        }
        (table(&["Path", "Kind", "Own rules", ""], rows, "Nothing is below this scope."))
        (pager)
    };
    visit.page(
        "Groups and projects",
        "Name a project as its git remote does, and agents that work in it get its policy.",
        Some(&scope),
        body,
    )
}

pub async fn save(Posted(visit, form): Posted) -> Page {
    let (scope, kind) = (visit.scope()?, form.required("kind")?);
    if kind == ScopeKind::Instance {
        return Err(Refusal::Value("choose a group or a project".into()).into());
    } else if let Some(path) = form.parsed::<ScopePath>("remove")? {
        visit.edit(|plan| plan.delete_scope(&path, kind)).await?;
        return visit.done("deleted");
    }
    let path = format!("{}/{}", scope.as_str().trim_matches('/'), form.text("name"));
    visit.edit(|plan| plan.create_scope(&path.parse()?, kind)).await?;
    visit.done("saved")
}
