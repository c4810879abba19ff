//! Writes or edits one rule.

use axum::response::{Html, IntoResponse};
use chrono::NaiveDateTime;
use maud::{Markup, html};
use toolgate_domain::{
    Access, Accesses, Holder, Plan, Refusal, Rule, RuleDraft, RuleId, ScopePath, Surface, Target,
};

use crate::layout::sentence;
use crate::params::{Params, link};
use crate::rules::surface_name;
use crate::visit::{Page, Posted, Visit, fingerprint, go_to, stale};
use crate::widgets::{access_name, field, select};

const KINDS: [(&str, &str); 7] = [
    ("command", "Commands"),
    ("read", "Paths that are read"),
    ("write", "Paths that are written"),
    ("url", "URLs"),
    ("tool", "Tools, or their named arguments"),
    ("server", "MCP servers"),
    ("group", "Privilege groups"),
];
/// Each list: its name, label and example, and the kinds of rule that have it.
const LISTS: [[&str; 4]; 5] = [
    ["argument", "Named arguments", "/repo = acme/*", "tool"],
    ["flags", "Optional flags", "--oneline\n-n *", "command read write"],
    ["env", "Variables that may be set", "CI", "command"],
    ["except", "Except", "", "command read write url tool"],
    ["except_commands", "Except in these commands", "test -f *", "read write"],
];
const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

pub fn require_unchanged(
    plan: &Plan,
    scope: &ScopePath,
    id: RuleId,
    was: &str,
) -> Result<(), Refusal> {
    let now = plan.world().writable(plan.actor(), scope)?.layer.rules.get(id).map(fingerprint);
    if now.as_deref() == Some(was) { Ok(()) } else { Err(stale("this rule")) }
}

/// A rule's kind, its text, and its lists in the order of `LISTS`.
fn as_written(rule: &Rule) -> (&str, String, [Vec<String>; 5]) {
    match &rule.target {
        Target::Pattern(pattern) => {
            let spec = pattern.spec().clone();
            (
                spec.kind.as_str(),
                spec.text,
                [Vec::new(), spec.flags, spec.env, spec.except, spec.except_commands],
            )
        }
        Target::Arguments { tool, pattern } => {
            let lines = pattern.values().iter().flat_map(|(pointer, globs)| {
                globs.iter().map(move |glob| format!("{pointer} = {glob}"))
            });
            (
                "tool",
                tool.to_string(),
                [lines.collect(), Vec::new(), Vec::new(), pattern.except().into(), Vec::new()],
            )
        }
        target => (target.to_parts().0, target.to_parts().1.into(), Default::default()),
    }
}

fn draft(form: &Params) -> Result<RuleDraft, Refusal> {
    let kind = form.text("kind");
    let [command, read, write, url, tool, server, group] =
        KINDS.map(|(name, _)| (name == kind).then(|| form.lines("texts")));
    // The script hides the lists that the kind does not have, but they are still sent.
    let [argument, flags, env, except, except_commands] = LISTS.map(|[name, _, _, kinds]| {
        if kinds.split(' ').any(|it| it == kind) { form.lines(name) } else { Vec::new() }
    });
    let condition = |line: &String| {
        line.split_once('=').map(|(pointer, glob)| (pointer.into(), vec![glob.into()]))
    };
    let argument: Option<Vec<_>> = argument.iter().map(condition).collect();
    let argument = argument
        .ok_or_else(|| Refusal::Value("write each named argument as /name = glob".into()))?;
    let time = |text| {
        NaiveDateTime::parse_from_str(text, TIME_FORMAT)
            .or_else(|_| NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M"))
    };
    let expires_at = form
        .given("expires_at")
        .map(time)
        .transpose()
        .map_err(|error| Refusal::Value(format!("the end time: {error}")))?;
    Ok(RuleDraft {
        tool,
        group,
        server,
        command,
        read,
        write,
        url,
        argument: Some(argument).filter(|conditions| !conditions.is_empty()),
        flags,
        env,
        except,
        except_commands,
        access: form.parsed("access")?,
        surfaces: Accesses {
            web: form.parsed("web")?,
            local: form.parsed("local")?,
            background: form.parsed("background")?,
        },
        reason: form.given("reason").map(Into::into),
        audit_only: form.given("audit_only").is_some(),
        expires_at: expires_at.map(|time| time.and_utc()),
    })
}

fn access_select(name: &str, chosen: Option<Access>, otherwise: &str) -> Markup {
    let options = Access::ALL.iter().map(|access| (access.as_str(), access_name(*access)));
    select(name, chosen.map_or("", Access::as_str), [("", otherwise)].into_iter().chain(options))
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let rules = &visit
        .view
        .scope(&scope)
        .ok()
        .filter(|_| visit.view.may_change(&scope))
        .ok_or(Refusal::NotFound("scope"))?
        .layer
        .rules;
    let rule = visit
        .query
        .parsed("id")?
        .map(|id| rules.get(id).ok_or(Refusal::NotFound("rule")))
        .transpose()?;
    let (kind, text, lists) =
        rule.map_or(("command", String::new(), Default::default()), |rule| as_written(rule));
    let access = rule.map_or(Accesses::everywhere(Access::Deny), |rule| rule.access);
    let common = access.uniform();
    let fields = html! {
        input type="hidden" name="was" value=(rule.map(fingerprint).unwrap_or_default());
        .columns {
            (field("Applies to", select("kind", kind, KINDS)))
            (field("Access", access_select("access", common, "Only as set below")))
        }
        (field("Patterns or names, one a line", html! { textarea.mono name="texts" rows="3" required spellcheck="false" placeholder="git push --force" { (text) } }))
        #faults aria-live="polite" {}
        .columns {
            @for ([name, label, example, kinds], list) in LISTS.into_iter().zip(lists) {
                div data-kinds=(kinds) { (field(label, html! { textarea.mono name=(name) rows="3" spellcheck="false" placeholder=(example) { (list.join("\n")) } })) }
            }
        }
        (field("Reason, shown to the developer and the model", html! { input name="reason" value=[rule.and_then(|rule| rule.reason.as_ref())] placeholder="Say what to do instead"; }))
        .columns {
            @for surface in Surface::ALL {
                (field(surface_name(*surface), access_select(surface.as_str(), access.written(*surface).filter(|_| common.is_none()), "As above")))
            }
            (field("Ends at (UTC)", html! { input type="datetime-local" step="1" name="expires_at" value=[rule.and_then(|rule| rule.expires_at).map(|end| end.format(TIME_FORMAT))]; }))
        }
        label.pick { input type="checkbox" name="audit_only" checked[rule.is_some_and(|rule| rule.audit_only)]; "Only observe: change no verdict, and record what this rule would have done" }
        .buttons { button.primary { "Save rule" } a.button href=(link("/patterns", &[("scope", scope.as_str())])) { "Cancel" } }
    };
    let body = html! { div data-live="faults" data-action=(visit.query.link("/patterns/check", &[])) { (visit.form("card stack", fields)) } };
    let lead = "In a command, * is one word that is not a flag and ... is any number of them. A folder ends in a slash.";
    visit.page(if rule.is_some() { "Edit rule" } else { "New rule" }, lead, Some(&scope), body)
}

/// A piece of a page: what is wrong with the rule so far.
pub async fn check(Posted(_, form): Posted) -> Page {
    let faults = match draft(&form).map(|draft| draft.build()) {
        _ if form.given("texts").is_none() => Vec::new(),
        Ok(built) => built.err().into_iter().flatten().map(|fault| fault.message).collect(),
        Err(refusal) => vec![refusal.to_string()],
    };
    Ok(Html(
        html! { @for fault in faults.iter().take(10) { p.notice.bad { (sentence(fault)) } } }
            .into_string(),
    )
    .into_response())
}

pub async fn save(Posted(visit, form): Posted) -> Page {
    let (scope, draft, edited) =
        (visit.scope()?, draft(&form)?, visit.query.parsed::<RuleId>("id")?);
    let save = |plan: &mut Plan| {
        edited.map_or(Ok(()), |id| require_unchanged(plan, &scope, id, form.text("was")))?;
        let before = plan.world().writable(plan.actor(), &scope)?.layer.clone();
        let saved = plan.set_rules(&Holder::Scope(scope.clone()), &draft, edited)?;
        match saved.iter().find(|rule| {
            Some(rule.id()) != edited && before.rules.get(rule.id()).is_some_and(|old| old != *rule)
        }) {
            Some(rule) => Err(Refusal::Value(format!(
                "there is already a rule on {}; edit that one",
                rule.target
            ))),
            None => Ok(()),
        }
    };
    visit.edit(save).await?;
    go_to(&link("/patterns", &[("scope", scope.as_str()), ("done", "saved")]))
}
