use maud::html;
use toolgate_domain::{AgentGrant, TokenRequest, Username};
use toolgate_service::NewToken;

use crate::visit::{Page, Posted, Visit};
use crate::widgets::{field, select, shown, table, time};

/// The visitor's own, unless an admin names another user.
fn owner(visit: &Visit) -> Result<Username, toolgate_domain::Refusal> {
    Ok(visit.query.parsed("user")?.unwrap_or(visit.username.clone()))
}

pub async fn page(visit: Visit) -> Page {
    let account = visit.view.account(Some(&owner(&visit)?))?;
    let (live, pager) = visit
        .paged(account.credentials.values().rev().filter(|token| token.is_live(visit.view.now)));
    let rows = html! {
        @for token in live {
            tr {
                td { (shown(&token.name)) }
                td { span.tag { @match &token.agent { Some(grant) => { (grant.surface) " agent" }, None => "personal" } } @if let Some(scope) = token.agent.as_ref().and_then(|grant| grant.scope.as_ref()) { small { "Only in " (scope) } } }
                td.muted data-label="Made" { (time(token.created_at)) }
                td.muted data-label="Ends" { (time(token.expires_at)) }
                td.actions { (visit.action("Revoke", &[("revoke", &token.id.to_string())], Some("Revoke this token? Whatever uses it stops working."))) }
            }
        }
    };
    let kinds = [
        ("", "Personal"),
        ("local", "Local agent"),
        ("web", "Web agent"),
        ("background", "Background agent"),
    ];
    let body = html! {
        // Not sent in place, since its answer is a page that is shown only once.
        form.filters.card method="post" action=(visit.here(&[])) {
            (visit.token_field())
            (field("Name", html! { input name="name" required; }))
            (field("Kind", select("surface", "", kinds.into_iter().take(if visit.view.is_admin() { 4 } else { 2 }))))
            (field("Bind an agent to a scope", html! { input name="bound" placeholder="Optional"; }))
            button.primary { "Create token" }
        }
        (table(&["Name", "Kind", "Made", "Ends", ""], rows, "No live tokens."))
        (pager)
    };
    let lead = "A personal token approves and administers. An agent token only runs sessions; toolgate login makes one for you.";
    visit.page(&format!("Tokens of {}", account.user.username), lead, None, body)
}

pub async fn save(Posted(visit, form): Posted) -> Page {
    if let Some(id) = form.parsed("revoke")? {
        visit.edit(|plan| plan.revoke_token(id)).await?;
        return visit.done("revoked");
    }
    let (surface, scope) = (form.parsed("surface")?, form.parsed("bound")?);
    if surface.is_none() && scope.is_some() {
        return Err(toolgate_domain::Refusal::Value(
            "only an agent token can be bound to a scope".into(),
        )
        .into());
    }
    let agent = surface.map(|surface| AgentGrant { surface, scope });
    let request = TokenRequest {
        username: owner(&visit)?,
        name: form.text("name").into(),
        agent,
        expires_at: None,
    };
    let token = visit.edit(|plan| NewToken::plan(plan, &request)).await?;
    let body = html! { .card { pre.secret { (token.secret) } } a.button href=(visit.here(&[])) { "Done" } };
    visit.page(
        "Your new token",
        "Copy it now. The server keeps only its hash, and cannot show it again.",
        None,
        body,
    )
}
