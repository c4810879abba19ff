//! The format as a JSON Schema, for editors.

use std::fmt::Display;

use serde_json::{Value, json};
use toolgate_domain::{
    Access, Basis, Mode, PrivilegeGroup, ScopeKind, Surface, ToolApproval, Verdict, limits,
};

fn one_of(choices: &[impl Display]) -> Value {
    json!({ "enum": choices.iter().map(ToString::to_string).collect::<Vec<_>>() })
}

fn some(entry: Value) -> Value {
    json!({ "anyOf": [entry, { "type": "array", "items": entry }] })
}

fn table(
    keys: impl IntoIterator<Item = (&'static str, Value, &'static str)>,
    rest: Value,
) -> Value {
    let with = |mut object: Value, more: Value| {
        object
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.extend(more.as_object().cloned().unwrap_or_default()));
        object
    };
    let properties: Value = keys
        .into_iter()
        .map(|(key, shape, words)| (key, with(shape, json!({ "description": words }))))
        .collect();
    with(rest, json!({ "type": "object", "additionalProperties": false, "properties": properties }))
}

fn needs(keys: &[&str]) -> Value {
    keys.iter().map(|key| json!({ "required": [key] })).collect()
}

pub fn schema() -> Value {
    let (text, flag) = (|| json!({ "type": "string" }), || json!({ "type": "boolean" }));
    let (texts, access) = (|| some(text()), || one_of(Access::ALL));
    let settings = table(
        [
            (
                "tool_approval",
                one_of(ToolApproval::ALL),
                "What a tool gets when no rule speaks: default_on asks.",
            ),
            ("tool_approval_locked", flag(), "Scopes below cannot change tool_approval."),
            ("auto_mode", flag(), "Developers may use auto mode."),
            ("auto_mode_locked", flag(), "Scopes below cannot change the auto-mode settings."),
            (
                "auto_mode_groups",
                some(one_of(PrivilegeGroup::ALL)),
                "The privilege groups that auto mode covers.",
            ),
            ("auto_mode_unattended", flag(), "Background agents use auto mode too."),
            ("record_arguments", flag(), "Receipts keep the call, for replay."),
            ("subgroups_may_loosen", flag(), "Owners of subgroups may loosen policy."),
        ],
        json!({}),
    );
    let rule = table(
        [
            ("tool", texts(), "Tool names."),
            ("group", some(one_of(PrivilegeGroup::ALL)), "Privilege groups."),
            ("server", texts(), "MCP servers."),
            (
                "command",
                texts(),
                "Command patterns: * is one word that is not a flag, and ... any number.",
            ),
            ("read", texts(), "Paths that are read. A folder ends in a slash."),
            ("write", texts(), "Paths that are written. A folder ends in a slash."),
            ("url", texts(), "Hosts, with an optional scheme, port and path prefix."),
            (
                "argument",
                json!({ "type": "object", "additionalProperties": texts() }),
                "With tool: globs, by JSON pointer.",
            ),
            ("flags", texts(), "Optional flags of an allowed command."),
            ("env", texts(), "Variables that may be set in front of an allowed command."),
            ("except", texts(), "Patterns that this rule leaves alone."),
            (
                "except_commands",
                texts(),
                "Commands whose operands a restriction on paths leaves alone.",
            ),
            ("access", access(), "For every surface."),
            ("web", access(), "On the web, in place of access."),
            ("local", access(), "On developers' machines, in place of access."),
            ("background", access(), "In unattended jobs, in place of access."),
            (
                "reason",
                json!({ "type": "string", "maxLength": limits::REASON_CHARS }),
                "Shown with the verdict. Say what to do instead.",
            ),
            ("audit_only", flag(), "Change no verdict, and record what the rule would have done."),
            ("expires_at", json!({}), "When the rule ends, with a zone: 2027-03-01T00:00:00Z."),
        ],
        json!({ "oneOf": needs(&["tool", "group", "server", "command", "read", "write", "url"]), "anyOf": needs(&["access", "web", "local", "background"]) }),
    );
    let test = table(
        [
            ("command", texts(), "Shell lines."),
            ("read", texts(), "Files to read."),
            ("write", texts(), "Files to write."),
            ("url", texts(), "URLs to fetch."),
            ("tool", text(), "Any other tool."),
            ("arguments", json!({ "type": "object" }), "That tool's arguments."),
            ("cwd", text(), "By default /home/dev/project."),
            ("workspace", text(), "By default cwd."),
            ("home", text(), "By default /home/dev."),
            ("mode", one_of(Mode::ALL), "By default build."),
            ("surface", one_of(Surface::ALL), "By default local."),
            ("expect", one_of(Verdict::ALL), "The verdict that each call should get."),
            ("basis", one_of(Basis::ALL), "What should decide it."),
        ],
        json!({ "required": ["expect"], "anyOf": needs(&["command", "read", "write", "url", "tool"]) }),
    );
    table(
        [
            ("scope", text(), "The path of a group or project, or / for the instance."),
            ("kind", one_of(ScopeKind::ALL), "By default group."),
            ("mcp_tools", texts(), "MCP tools to register, as mcp__<server>__<tool>."),
            ("settings", settings, "One that is left out is inherited."),
            ("rule", json!({ "type": "array", "items": rule }), "Order never matters."),
            ("test", json!({ "type": "array", "items": test }), "Cases for toolgate test."),
        ],
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "Toolgate policy file", "required": ["scope"] }),
    )
}
