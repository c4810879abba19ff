use maud::{Markup, html};
use toolgate_domain::{
    Holder, PrivilegeGroup, Refusal, ScopePath, Settings, Sourced, ToolApproval,
};

use crate::params::Params;
use crate::visit::{Page, Posted, Visit, fingerprint, invalid, stale};
use crate::widgets::{field, select};

const DEFAULTS: [(ToolApproval, &str); 3] = [
    (ToolApproval::DefaultOn, "Ask, except for reading GitLab"),
    (ToolApproval::DefaultOff, "Allow"),
    (ToolApproval::NeverOn, "Allow, and lock that below"),
];

fn origin<T>(now: &Sourced<T>, words: &str, scope: &ScopePath) -> Markup {
    html! {
        small { "Now: " strong { (words) } ", "
            @match &now.set_by {
                Some(source) if source == scope => "set here",
                Some(source) => { "from " (Holder::Scope(source.clone())) }
                None => "as shipped",
            }
        }
    }
}

fn switch(
    label: &str,
    name: &str,
    own: Option<bool>,
    now: &Sourced<bool>,
    scope: &ScopePath,
) -> Markup {
    let chosen = own.map(|on| on.to_string()).unwrap_or_default();
    html! { .setting { (field(label, select(name, &chosen, [("", "Inherit"), ("true", "On"), ("false", "Off")]))) (origin(now, if now.value { "on" } else { "off" }, scope)) } }
}

fn tick(name: &str, value: &str, is_on: bool, label: &str) -> Markup {
    html! { label.pick { input type="checkbox" name=(name) value=(value) checked[is_on]; (label) } }
}

pub async fn page(visit: Visit) -> Page {
    let scope = visit.scope()?;
    let (own, policy, may_change) = (
        visit.view.scope(&scope)?.layer.settings,
        visit.view.policy(&scope)?,
        visit.view.may_change(&scope),
    );
    let now = policy.settings();
    // A disabled section sends nothing, not even its name, so it is left as it is.
    let section = |name: &str, title: &str, locked_by: &Option<ScopePath>, body: Markup| {
        let locker = locked_by.clone().filter(|locker| *locker != scope).map(Holder::Scope);
        html! {
            fieldset.card.stack disabled[!may_change || locker.is_some()] {
                h2 { (title) @if let Some(locker) = locker { " " span.badge.ask.locked { "Locked by " (locker) } } }
                input type="hidden" name="section" value=(name);
                (body)
            }
        }
    };
    let default_words = DEFAULTS
        .iter()
        .find(|(value, _)| *value == now.tool_approval.value)
        .map_or("", |(_, words)| words);
    let defaults = html! {
        p { "What a catalogued tool gets when no rule speaks. Rules apply whatever you choose." }
        .setting {
            (field("Default", select("tool_approval", own.tool_approval.map_or("", ToolApproval::as_str), [("", "Inherit")].into_iter().chain(DEFAULTS.map(|(value, words)| (value.as_str(), words))))))
            (origin(&now.tool_approval, default_words, &scope))
        }
        (tick("tool_approval_locked", "on", own.tool_approval_locked, "Lock this for the scopes below"))
    };
    let groups = own.auto_mode_groups.unwrap_or(now.auto_mode_groups.value);
    let auto_mode = html! {
        ul {
            li { "Leave a tool unconfigured, and auto mode may run it without asking." }
            li { "Write “ask” on a tool, and it always asks." }
            li { "Auto mode never lifts a deny, never runs MCP tools, and never applies on the web." }
        }
        .columns {
            (switch("Developers may use auto mode", "auto_mode", own.auto_mode, &now.auto_mode, &scope))
            (switch("Background agents use it too", "auto_mode_unattended", own.auto_mode_unattended, &now.auto_mode_unattended, &scope))
            .setting {
                (field("Privilege groups that it covers", select("groups", if own.auto_mode_groups.is_some() { "ticked" } else { "" }, [("", "Inherit"), ("ticked", "Those ticked below")])))
                (origin(&now.auto_mode_groups, &format!("{} of {}", now.auto_mode_groups.value.iter().count(), PrivilegeGroup::ALL.len()), &scope))
            }
        }
        .ticks data-sets="groups" { @for group in PrivilegeGroup::ALL { (tick("group", group.as_str(), groups.contains(*group), &group.as_str().replace('_', " "))) } }
        (tick("auto_mode_locked", "on", own.auto_mode_locked, "Lock these for the scopes below"))
    };
    let oversight = html! {
        .columns {
            (switch("Keep calls' arguments in receipts", "record_arguments", own.record_arguments, &now.record_arguments, &scope))
            (switch("Owners of subgroups may loosen policy", "subgroups_may_loosen", own.subgroups_may_loosen, &now.subgroups_may_loosen, &scope))
        }
        p.hint { "Arguments can hold personal data. File contents are never kept." }
    };
    let form = html! {
        input type="hidden" name="was" value=(fingerprint(&own));
        (section("default", "Default", &now.tool_approval_locked_by, defaults))
        (section("auto_mode", "Auto mode", &now.auto_mode_locked_by, auto_mode))
        (section("oversight", "Oversight", &None, oversight))
        @if may_change { .buttons { button.primary { "Save settings" } } }
    };
    visit.page(
        "Settings",
        "The nearest scope's value applies, unless a scope above has locked its own.",
        Some(&scope),
        visit.form("", form),
    )
}

fn edited(mut settings: Settings, form: &Params) -> Result<Settings, Refusal> {
    for section in form.all("section") {
        match section {
            "default" => {
                (settings.tool_approval, settings.tool_approval_locked) =
                    (form.parsed("tool_approval")?, form.given("tool_approval_locked").is_some())
            }
            "auto_mode" => {
                let groups: Vec<PrivilegeGroup> =
                    form.all("group").map(str::parse).collect::<Result<_, _>>().map_err(invalid)?;
                (settings.auto_mode, settings.auto_mode_unattended) =
                    (form.parsed("auto_mode")?, form.parsed("auto_mode_unattended")?);
                settings.auto_mode_groups = form.given("groups").map(|_| groups.into());
                settings.auto_mode_locked = form.given("auto_mode_locked").is_some();
            }
            _ => {
                (settings.record_arguments, settings.subgroups_may_loosen) =
                    (form.parsed("record_arguments")?, form.parsed("subgroups_may_loosen")?)
            }
        }
    }
    Ok(settings)
}

pub async fn save(Posted(visit, form): Posted) -> Page {
    let scope = visit.scope()?;
    visit
        .edit(|plan| match plan.own_settings(&scope)? {
            own if fingerprint(&own) == form.text("was") => {
                plan.set_settings(&scope, edited(own, &form)?)
            }
            _ => Err(stale("these settings")),
        })
        .await?;
    visit.done("saved")
}
