//! Writes a document as a policy file.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;
use toolgate_domain::{
    PolicyDocument, Rule, ScopeKind, SettingKey, Settings, Surface, Target, visible,
};

const WIDTH: usize = 120;

/// On one line, with whatever a terminal would hide or obey written as an escape.
fn string(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if visible(c.encode_utf8(&mut [0; 4])).starts_with('\\') => {
            format!("\\U{:08X}", u32::from(c))
        }
        _ => c.into(),
    };
    let is_plain =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte));
    format!(
        "\"{}\"",
        if is_plain { text.into() } else { text.chars().map(escaped).collect::<String>() }
    )
}

fn strings(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    texts.into_iter().map(|text| string(text.as_ref())).collect()
}

fn list(key: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    match strings(texts) {
        entries if entries.is_empty() => String::new(),
        entries
            if entries.iter().map(|entry| entry.len() + 2).sum::<usize>() + key.len() < WIDTH =>
        {
            format!("{key} = [{}]\n", entries.join(", "))
        }
        entries => format!("{key} = [\n  {},\n]\n", entries.join(",\n  ")),
    }
}

fn settings(settings: &Settings) -> String {
    let values = serde_json::json!(settings);
    let line = |key: &SettingKey| match (key, values.get(key.as_str())?) {
        (SettingKey::AutoModeGroups, _) => Some(format!(
            "{key} = [{}]\n",
            strings(settings.auto_mode_groups?.iter().map(|group| group.as_str())).join(", ")
        )),
        (SettingKey::ToolApprovalLocked | SettingKey::AutoModeLocked, value) if *value == false => {
            None
        }
        (_, value) => {
            Some(format!("{key} = {}\n", Value::try_from(value).ok().filter(|_| !value.is_null())?))
        }
    };
    SettingKey::ALL.iter().filter_map(line).collect()
}

/// The target's key and text, and the rest of the table.
fn rule(rule: &Rule) -> (&'static str, &str, String) {
    let (key, text, mut rest) = match &rule.target {
        Target::Pattern(pattern) => {
            let spec = pattern.spec();
            let lists = [
                ("flags", &spec.flags),
                ("env", &spec.env),
                ("except", &spec.except),
                ("except_commands", &spec.except_commands),
            ];
            (
                spec.kind.as_str(),
                spec.text.as_str(),
                lists.map(|(key, entries)| list(key, entries)).concat(),
            )
        }
        Target::Arguments { tool, pattern } => {
            let members: Vec<_> = pattern
                .values()
                .iter()
                .map(|(pointer, globs)| {
                    format!("{} = [{}]", string(pointer), strings(globs).join(", "))
                })
                .collect();
            (
                "tool",
                tool.as_str(),
                format!(
                    "argument = {{ {} }}\n{}",
                    members.join(", "),
                    list("except", pattern.except())
                ),
            )
        }
        target => (target.to_parts().0, target.to_parts().1, String::new()),
    };
    match rule.access.uniform() {
        Some(all) => rest += &format!("access = \"{all}\"\n"),
        None => rest.extend(Surface::ALL.iter().filter_map(|surface| {
            Some(format!("{surface} = \"{}\"\n", rule.access.written(*surface)?))
        })),
    }
    rest.extend(rule.reason.as_deref().map(|reason| format!("reason = {}\n", string(reason))));
    rest.extend(rule.audit_only.then_some("audit_only = true\n"));
    rest.extend(rule.expires_at.map(|end| {
        format!("expires_at = {}\n", end.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true))
    }));
    (key, text, rest)
}

/// The same document always gives the same text. Rules that differ only in their target share a table.
pub fn write(document: &PolicyDocument) -> String {
    let mut text = format!("scope = {}\n", string(document.scope.as_str()));
    text.extend((document.kind == ScopeKind::Project).then_some("kind = \"project\"\n"));
    text += &list("mcp_tools", document.mcp_tools.iter().map(|name| name.as_str()));
    if document.settings != Settings::default() {
        text += &format!("\n[settings]\n{}", settings(&document.settings));
    }
    let mut tables: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (key, target, rest) in document.rules.iter().map(|(_, it)| rule(it)) {
        tables.entry((key, rest)).or_default().insert(target);
    }
    for ((key, rest), targets) in tables {
        let head = match targets.first().filter(|_| targets.len() == 1) {
            Some(only) => format!("{key} = {}\n", string(only)),
            None => list(key, targets),
        };
        text += &format!("\n[[rule]]\n{head}{rest}");
    }
    text
}
