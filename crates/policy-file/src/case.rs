//! The `[[test]]` tables of a policy file.

use serde_json::json;
use toolgate_domain::{Basis, Call, Mode, Surface, Verdict};

use crate::fields::Fields;

/// Calls and the verdict that each should get.
#[derive(Debug, Clone, PartialEq)]
pub struct TestCase {
    pub line: usize,
    pub calls: Vec<Call>,
    pub mode: Mode,
    pub surface: Surface,
    pub expect: Verdict,
    pub basis: Option<Basis>,
}

/// Keys that stand for a call, each with its tool and argument.
const SHORTHANDS: [(&str, &str, &str); 4] = [
    ("command", "run_command", "command"),
    ("read", "read_file", "file_path"),
    ("write", "edit_file", "file_path"),
    ("url", "fetch_url", "url"),
];

pub(crate) fn read(mut fields: Fields, line_at: impl Fn(usize) -> usize) -> Option<TestCase> {
    let mut calls = Vec::new();
    for (key, tool, argument) in SHORTHANDS {
        let texts = fields.texts(key).into_iter().flatten();
        calls.extend(texts.map(|text| Call::new(tool, json!({ argument: text }))));
    }
    let (tool, arguments) = (fields.text("tool"), fields.json("arguments"));
    if tool.is_none() && arguments.is_some() {
        fields.fault(Some("arguments"), "`arguments` needs `tool`");
    }
    calls.extend(tool.map(|tool| Call::new(tool.trim(), arguments.unwrap_or(json!({})))));
    if calls.is_empty() {
        fields.fault(
            None,
            "a test needs a call: one of command, read, write, url, or tool with arguments",
        );
    }
    let sample = Call::default().in_sample_checkout();
    let cwd = fields.text("cwd").or(sample.cwd.as_deref());
    let (workspace, home) =
        (fields.text("workspace"), fields.text("home").or(sample.home.as_deref()));
    for call in &mut calls {
        [call.cwd, call.workspace, call.home] =
            [cwd, workspace, home].map(|text| text.map(Into::into));
    }
    let (mode, surface) = (
        fields.parsed("mode").unwrap_or_default(),
        fields.parsed("surface").unwrap_or(Surface::Local),
    );
    let (expect, basis) = (fields.parsed("expect"), fields.parsed("basis"));
    if !fields.has("expect") {
        fields.fault(None, "`expect` is missing; write allow, ask or deny");
    }
    fields.refuse_the_rest();
    Some(TestCase { line: line_at(fields.offset), calls, mode, surface, expect: expect?, basis })
}
