//! Members of a scope, and the instance's users.

use maud::html;
use toolgate_domain::{Account, Holder, Role, ScopeKind, Username};

use crate::params::link;
use crate::visit::{Page, Posted, Visit};
use crate::widgets::{badge, field, select, table};

pub async fn members(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let (may_change, kind) = (visit.view.may_change(&scope), visit.view.scope(&scope)?.kind);
    let (members, pager) = visit.paged(
        visit
            .view
            .members(&scope)?
            .into_iter()
            .filter(|(name, ..)| visit.finds(|| name.to_string())),
    );
    let rows = html! {
        @for (username, role, from) in members {
            tr {
                td { (username) }
                td { span.tag { (role) } }
                td.actions {
                    @if *from != scope { span.muted { "From " (Holder::Scope(from.clone())) } }
                    @else if may_change { (visit.action("Remove", &[("username", username.as_str())], Some(&format!("Remove {username} from {scope}?")))) }
                }
            }
        }
    };
    let offered = match kind {
        ScopeKind::Project => 1,
        ScopeKind::Instance => 2,
        ScopeKind::Group => 3,
    };
    let roles = Role::ALL.iter().take(offered).map(|role| (role.as_str(), role.as_str()));
    let add = html! { (field("Username", html! { input name="username" required; })) (field("Role", select("role", "", roles))) button.primary { "Add or change" } };
    let body = html! {
        .toolbar { (visit.search()) @if may_change { (visit.form("filters", add)) } }
        (table(&["User", "Role", ""], rows, "Nobody has a role here yet."))
        (pager)
    };
    visit.page("Members", "Members run agents here, Auditors read, and Owners change policy. A role holds in everything below.", Some(&scope), body)
}

pub async fn save_member(Posted(visit, form): Posted) -> Page {
    let (scope, role) = (visit.scope()?, form.parsed("role")?);
    visit.edit(|plan| plan.set_member(&scope, form.text("username"), role)).await?;
    visit.done("saved")
}

pub async fn users(visit: Visit) -> Page {
    let (accounts, pager) = visit.paged(
        visit.view.accounts()?.filter(|account| visit.finds(|| account.user.username.to_string())),
    );
    let rows = html! {
        @for Account { user, credentials, .. } in accounts {
            @let name = user.username.as_str();
            @let change = |label, key, value: bool, question: Option<String>| visit.action(label, &[("username", name), (key, &value.to_string())], question.as_deref());
            tr {
                td { (name) @if user.subject.is_some() { small { "Single sign-on" } } }
                td { @if user.admin { span.tag { "admin" } " " } @if user.disabled { (badge("deny", "Disabled")) } }
                td { a href=(link("/tokens", &[("user", name)])) { (credentials.values().filter(|it| it.is_live(visit.view.now)).count()) " live" } }
                td.actions {
                    (change(if user.admin { "Remove admin" } else { "Make admin" }, "admin", !user.admin, Some(format!("Change whether {name} may do everything?"))))
                    (change(if user.disabled { "Enable" } else { "Disable" }, "disabled", !user.disabled, (!user.disabled).then(|| format!("Disable {name}, and end all their credentials?"))))
                }
            }
        }
    };
    let body = html! {
        .toolbar { (visit.search()) (visit.form("filters", html! { (field("Username", html! { input name="username" required; })) button.primary { "Create" } })) }
        (table(&["User", "Status", "Tokens", ""], rows, "No user fits."))
        (pager)
    };
    visit.page(
        "Users",
        "Single sign-on makes users by itself. Disabling one ends all their credentials at once.",
        None,
        body,
    )
}

pub async fn save_user(Posted(visit, form): Posted) -> Page {
    let (username, admin, disabled): (Username, _, _) =
        (form.required("username")?, form.parsed("admin")?, form.parsed("disabled")?);
    visit
        .edit(|plan| match (admin, disabled) {
            (Some(admin), _) => plan.set_admin(&username, admin),
            (_, Some(disabled)) => plan.set_disabled(&username, disabled),
            _ => plan.create_user(username.as_str(), false).map(drop),
        })
        .await?;
    visit.done("saved")
}
