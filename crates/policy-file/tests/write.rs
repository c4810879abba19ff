#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use toolgate_policy_file::{PolicyFile, Preset, schema, write};

const AWKWARD: &str = r#"
scope = "acme/api"
kind = "project"
[settings]
tool_approval = "never_on"
auto_mode = false
auto_mode_locked = true
auto_mode_groups = []
[[rule]]
tool = ["mcp__a__b", "mcp__a__c"]
argument = { "/o\"wner" = ["a\\b", "\u202e"], repo = "*" }
web = "ask"
background = "deny"
reason = "It's \"quoted\", ünï 🦀"
[[rule]]
command = "echo 'a b' ..."
env = "CI"
access = "allow"
audit_only = true
expires_at = 2099-03-01T00:00:00.25+01:00
[[rule]]
server = "prod-db"
local = "ask_unless_auto"
"#;

#[test]
fn what_is_written_reads_back_the_same() {
    let presets = Preset::ALL.map(|preset| preset.text(&"acme".parse().unwrap()));
    for text in presets.iter().map(String::as_str).chain([AWKWARD, "scope = '/'"]) {
        let document = PolicyFile::parse("a", text).unwrap().document;
        let written = write(&document);
        assert_eq!(PolicyFile::parse("b", &written).unwrap().document, document, "{written}");
        assert!(!written.contains('\u{202e}'));
    }
}

#[test]
fn the_schema_is_published_and_has_the_readers_keys() {
    let (schema, file) =
        (schema(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/policy.schema.json"));
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(file, format!("{schema:#}\n")).unwrap();
    }
    assert_eq!(
        std::fs::read_to_string(file).unwrap(),
        format!("{schema:#}\n"),
        "run with UPDATE_SCHEMA=1"
    );

    let top = &schema["properties"];
    for (table, shape) in [
        ("", &schema),
        ("[settings]", &top["settings"]),
        ("[[rule]]", &top["rule"]["items"]),
        ("[[test]]", &top["test"]["items"]),
    ] {
        let faults = PolicyFile::parse("a", &format!("scope = 'a'\n{table}\nzzz = 1"))
            .unwrap_err()
            .to_string();
        let mut read: Vec<_> =
            faults.split_once("the keys here are ").unwrap().1.split(", ").collect();
        let mut published: Vec<_> = shape["properties"].as_object().unwrap().keys().collect();
        read.sort();
        published.sort();
        assert_eq!(read, published);
    }
}
