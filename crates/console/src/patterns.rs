//! The rules that the table of tools does not hold, and a box to try them in.

use axum::response::{Html, IntoResponse};
use maud::{Markup, html};
use toolgate_domain::{
    Accesses, Approvals, Call, Context, Holder, JudgedPart, Mode, Policy, Rule, RuleId, Surface,
    Target, Timestamp,
};

use crate::params::link;
use crate::pattern_form::require_unchanged;
use crate::rules::surface_name;
use crate::visit::{Page, Posted, Visit, fingerprint};
use crate::widgets::{access_name, badge, field, select, shown, table, time, verdict, with_code};

const LEAD: &str = "Rules on commands, paths, URLs and named arguments, and on whole groups of tools. Allows are narrow; asks and denies are broad.";

fn is_listed(rule: &Rule, policy: &Policy) -> bool {
    let is_in_tool_table =
        matches!(&rule.target, Target::Tool(name) if policy.tool(name.as_str()).is_some());
    !is_in_tool_table || rule.audit_only || rule.expires_at.is_some()
}

fn accesses(access: &Accesses) -> Markup {
    html! {
        @if let Some(all) = access.uniform() { (badge(all.as_str(), access_name(all))) } @else {
            @for (surface, access) in Surface::ALL.iter().filter_map(|surface| Some(surface).zip(access.written(*surface))) {
                (badge(access.as_str(), &format!("{}: {}", surface_name(*surface), access_name(access)))) " "
            }
        }
    }
}

fn description(rule: &Rule, now: Timestamp) -> Markup {
    let options = match &rule.target {
        Target::Pattern(pattern) => {
            let lists = pattern.spec().options().map(|(_, list)| list);
            ["Flags", "Variables", "Except", "Except in"].into_iter().zip(lists).collect()
        }
        Target::Arguments { pattern, .. } => vec![("Except", pattern.except())],
        _ => Vec::new(),
    };
    html! {
        (with_code(&rule.target.to_string()))
        @if rule.audit_only { " " span.tag.warn { "Observing only: protects nothing yet" } }
        @if let Some(end) = rule.expires_at { " " span.tag { @if end <= now { "Ended " } @else { "Until " } (time(end)) } }
        @for (name, list) in options.into_iter().filter(|(_, list)| !list.is_empty()) {
            small { (name) ": " @for entry in list.iter().take(6) { code { (shown(entry)) } " " } @if list.len() > 6 { "and " (list.len() - 6) " more" } }
        }
    }
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let (policy, may_change) = (visit.view.policy(&scope)?, visit.view.may_change(&scope));
    let of_layers = policy.layers().iter().rev().flat_map(|layer| {
        let rules = layer.rules.iter().filter(|(_, rule)| {
            is_listed(rule, &policy) && visit.finds(|| rule.target.to_string())
        });
        let mut rules: Vec<_> = rules.map(|(id, rule)| (&layer.holder, id, rule)).collect();
        rules.sort_by_cached_key(|&(_, _, rule)| {
            let text = if let Target::Pattern(pattern) = &rule.target {
                Some((pattern.spec().kind, pattern.spec().text.as_str()))
            } else {
                None
            };
            (std::cmp::Reverse(rule.access.local.max(rule.access.web)), text)
        });
        rules
    });
    let (rules, pager) = visit.paged(of_layers);
    let edit_link = |id: &str| link("/patterns/edit", &[("scope", scope.as_str()), ("id", id)]);
    let rows = html! {
        @for (holder, id, rule) in rules {
            tr {
                td { (description(rule, visit.view.now)) }
                td { (accesses(&rule.access)) }
                td.muted { (shown(rule.reason.as_deref().unwrap_or_default())) }
                td.actions {
                    @if holder.scope() != Some(&scope) { span.tag { "From " (holder) } } @else if may_change {
                        a.button.small href=(edit_link(&id.to_string())) { "Edit" }
                        (visit.action("Delete", &[("id", &id.to_string()), ("was", &fingerprint(rule))], Some("Delete this rule?")))
                    }
                }
            }
        }
    };
    let body = html! {
        form.card method="post" action=(link("/patterns/try", &[("scope", scope.as_str())])) data-live="tried" {
            (visit.token_field())
            .filters {
                .grow { (field("Try a command", html! { input.mono name="line" placeholder="git status && git push -f" autocomplete="off" spellcheck="false"; })) }
                (field("Surface", select("surface", "local", Surface::ALL.iter().map(|it| (it.as_str(), surface_name(*it))))))
                (field("Mode", select("mode", "build", Mode::ALL.iter().map(|it| (it.as_str(), it.as_str())))))
                button { "Try" }
            }
            #tried aria-live="polite" {}
        }
        .toolbar { (visit.search()) @if may_change { a.button.primary href=(edit_link("")) { "New rule" } } }
        (table(&["Rule", "Access", "Reason", ""], rows, "No such rule applies here yet."))
        (pager)
    };
    visit.page("Argument rules", LEAD, Some(&scope), body)
}

pub async fn delete(Posted(visit, form): Posted) -> Page {
    let (scope, id): (_, RuleId) = (visit.scope()?, form.required("id")?);
    visit
        .edit(|plan| {
            require_unchanged(plan, &scope, id, form.text("was"))?;
            plan.delete_rule(&Holder::Scope(scope.clone()), id)
        })
        .await?;
    visit.done("deleted")
}

/// A piece of a page: each part of the line, with its verdict and rule.
pub async fn try_line(Posted(visit, form): Posted) -> Page {
    let policy = visit.view.policy(&visit.scope()?)?;
    let context = Context::new(
        form.parsed("surface")?.unwrap_or(Surface::Local),
        form.parsed("mode")?.unwrap_or_default(),
        visit.view.now,
    );
    let call = Call::shell(form.text("line")).in_sample_checkout();
    let split = call.split();
    let judgement = policy.judge(&split, &context, &Approvals::default());
    let decision = judgement.decision();
    let tried = html! {
        @if form.given("line").is_some() {
            p.outcome { (verdict(decision.verdict)) " " span { (with_code(&decision.reason)) } }
            ul.parts {
                @for JudgedPart { part, depth, ruling } in judgement.parts.iter().take(100) {
                    li.inner[*depth > 0] {
                        span { @if let Some(ruling) = ruling { (verdict(ruling.verdict)) } }
                        span { code { (shown(&part.text)) } @if let Some(ruling) = ruling { " " span.muted { (with_code(&ruling.explain(Some(part)))) } } }
                    }
                }
            }
        }
    };
    Ok(Html(tried.into_string()).into_response())
}
