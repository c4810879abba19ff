//! What is around every page.

use axum::response::{Html, IntoResponse};
use maud::{DOCTYPE, Markup, html};
use toolgate_domain::ScopePath;

use crate::params::link;
use crate::visit::{Page, Visit};

const OF_A_SCOPE: [(&str, &[(&str, &str)]); 3] = [
    (
        "Policy",
        &[
            ("/rules", "Tool rules"),
            ("/patterns", "Argument rules"),
            ("/settings", "Settings"),
            ("/mcp", "MCP tools"),
            ("/presets", "Presets"),
            ("/history", "History"),
        ],
    ),
    ("Record", &[("/activity", "Activity"), ("/receipts", "Receipts"), ("/audit", "Audit events")]),
    ("Organisation", &[("/scopes", "Groups and projects"), ("/members", "Members")]),
];

/// A link can name a notice, but cannot supply its words.
const NOTICES: [(&str, &str); 6] = [
    ("saved", "Saved."),
    ("unchanged", "Nothing was changed."),
    ("deleted", "Deleted."),
    ("revoked", "Revoked."),
    ("approved", "Approved. Tell the agent to try again."),
    ("refused", "Refused. The agent will be told."),
];

pub fn sentence(text: &str) -> String {
    let mut chars = text.chars();
    let first = chars.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(chars).chain((!text.ends_with('.')).then_some('.')).collect()
}

fn document(title: &str, class: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Toolgate" }
                link rel="icon" href="/assets/logo.svg";
                link rel="stylesheet" href="/assets/console.css";
                script type="module" src="/assets/console.js" {}
            }
            body class=(class) { (body) }
        }
    };
    Html(page.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src="/assets/logo.svg" alt="" width="26" height="26"; "Toolgate" } }
}

/// A page with no navigation.
pub fn alone(title: &str, body: Markup) -> Html<String> {
    document(title, "alone", html! { main { (brand()) .card { h1 { (title) } (body) } } })
}

impl Visit {
    /// `about` is the scope that the page is for, if it is for one.
    pub fn page(&self, title: &str, lead: &str, about: Option<&ScopePath>, body: Markup) -> Page {
        let notice = NOTICES.iter().find(|(name, _)| *name == self.query.text("done"));
        let page = html! {
            a.skip href="#main" { "Skip to the page" }
            header.side {
                (brand())
                details.menu open { summary { "Menu" } (self.navigation(about)) }
            }
            main #main tabindex="-1" {
                @if let Some(scope) = about { (self.scope_bar(scope)) }
                h1 { (title) }
                p.lead { (lead) }
                @if let Some((_, words)) = notice { p.notice.good role="status" { (words) } }
                (body)
            }
        };
        Ok(document(title, "console", page).into_response())
    }

    fn navigation(&self, about: Option<&ScopePath>) -> Markup {
        let scope =
            about.cloned().or(self.scope().ok()).filter(|scope| self.view.scope(scope).is_ok());
        let scope_text = scope.as_ref().map_or("", ScopePath::as_str);
        let is_own_record = self.query.given("mine").is_some();
        let item = |path: &str, name: &str, is_own: bool| {
            let is_here = self.path.starts_with(path) && is_own == is_own_record;
            let target =
                link(path, &[("scope", scope_text), ("mine", if is_own { "1" } else { "" })]);
            html! { a href=(target) aria-current=[is_here.then_some("page")] { (name) } }
        };
        html! {
            nav aria-label="Pages" {
                @for (heading, pages) in OF_A_SCOPE.iter().filter(|_| scope.is_some()) {
                    h2 { (heading) }
                    @for (path, name) in *pages { (item(path, name, false)) }
                }
                @if self.view.is_admin() { (item("/users", "Users", false)) }
                h2 { "You" }
                (item("/approvals", "Approvals", false))
                (item("/receipts", "Your receipts", true))
                (item("/tokens", "Tokens", false))
                form.who method="post" action="/sign-out" { (self.token_field()) span { (self.username) } button.plain { "Sign out" } }
            }
        }
    }

    fn scope_bar(&self, scope: &ScopePath) -> Markup {
        let section = self.path.trim_end_matches("/edit").trim_end_matches("/review");
        let tops = self.view.readable_tops();
        let nearby = self.view.scopes_within(scope, 2).map(|(path, _)| path).take(200);
        html! {
            .scope-bar {
                nav.crumbs aria-label="Scope" {
                    @for step in scope.lineage().filter_map(|step| step.parse::<ScopePath>().ok()) {
                        @let name = if step.is_instance() { "Instance" } else { step.as_str().rsplit('/').next().unwrap_or_default() };
                        @if step == *scope { strong { (name) } }
                        @else if self.view.scope(&step).is_ok() { a href=(link(section, &[("scope", step.as_str())])) { (name) } }
                        @else if !step.is_instance() { span { (name) } }
                    }
                    @if !self.view.may_change(scope) { small.tag { "Read only" } }
                }
                form action=(section) {
                    input name="scope" list="scopes" placeholder="Go to a group or project" aria-label="Go to a group or project" autocomplete="off" required;
                    datalist #scopes { @for path in tops.into_iter().take(100).filter(|top| *top != scope).chain(nearby) { option value=(path) {} } }
                    button { "Go" }
                }
            }
        }
    }

    pub fn token_field(&self) -> Markup {
        html! { input type="hidden" name="form_token" value=(self.form_token); }
    }

    /// A form that posts to this page. The script shows a refusal in place, so that nothing typed is lost.
    pub fn form(&self, class: &str, fields: Markup) -> Markup {
        html! { form class=(class) method="post" action=(self.here(&[])) data-in-place { (self.token_field()) (fields) } }
    }

    /// A button that posts some fixed fields to this page, after a question if there is one.
    pub fn action(&self, label: &str, fields: &[(&str, &str)], question: Option<&str>) -> Markup {
        let fields = html! {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button.small.danger[question.is_some()] data-confirm=[question] { (label) }
        };
        self.form("action", fields)
    }
}
