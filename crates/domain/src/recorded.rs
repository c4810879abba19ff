//! What is kept of a call where an Owner has turned on `record_arguments`.

use serde_json::Value;
use toolgate_matcher::{Kind, without_here_documents};

use crate::digest::to_json;
use crate::secrets::{MASK, masked, names_a_secret};
use crate::split::{Reading, WRITE_KEYS};
use crate::{Call, Policy, limits};

const OMITTED: &str = "[omitted]";
/// Words in the names under which tools take a file's contents.
const CONTENT_WORDS: [&str; 8] =
    ["content", "patch", "diff", "text", "old_str", "new_str", "source", "data"];

impl Policy {
    /// The call as JSON text, without file contents or secrets, if this policy records arguments.
    pub fn record_of(&self, call: &Call) -> Option<String> {
        if !self.settings().record_arguments.value {
            return None;
        }
        let reading = Reading::of(&call.tool);
        let kept = |(name, value): (&String, &Value)| {
            let value = match (reading, value) {
                (Some(Reading::Files(Kind::Write)), _) if !WRITE_KEYS.contains(&name.as_str()) => {
                    OMITTED.into()
                }
                (Some(Reading::Shell), Value::String(line)) if name == "command" => {
                    masked(&without_here_documents(line)?).into()
                }
                _ => without_contents(name, value),
            };
            Some((name.clone(), value))
        };
        let arguments = call.arguments.as_object()?.iter().map(kept).collect::<Option<Value>>()?;
        let Call { tool, cwd, workspace, home, links, .. } = call;
        let (cwd, workspace, home, links) =
            (cwd.clone(), workspace.clone(), home.clone(), links.clone());
        let text = to_json(&Call { cwd, workspace, home, links, ..Call::new(tool, arguments) });
        (text.len() <= limits::RECORDED_CALL_BYTES).then_some(text)
    }
}

/// No name is sure to give contents away, so text of several lines is left out too.
fn without_contents(name: &str, value: &Value) -> Value {
    let name = name.to_ascii_lowercase();
    match value {
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name, without_contents(name, value))).collect()
        }
        Value::Array(entries) => {
            // In a list of words, a flag names the value after it.
            let flags = entries.iter().map(|entry| {
                entry.as_str().filter(|it| it.starts_with("--") && names_a_secret(it))
            });
            entries
                .iter()
                .zip([None].into_iter().chain(flags))
                .map(|(entry, flag)| without_contents(flag.unwrap_or(&name), entry))
                .collect()
        }
        Value::String(text)
            if text.contains('\n') || CONTENT_WORDS.iter().any(|word| name.contains(word)) =>
        {
            OMITTED.into()
        }
        Value::String(_) | Value::Number(_) if names_a_secret(&name) => MASK.into(),
        Value::String(text) => masked(text).into(),
        _ => value.clone(),
    }
}
