//! A tool call, as an agent states it.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::digest::canonical_json;
use crate::{Digest, Invalid, limits};

/// Unknown keys are refused: a misspelt `cwd` would otherwise change the verdict unnoticed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    #[serde(deserialize_with = "tool_name")]
    pub tool: String,
    #[serde(default = "no_arguments", deserialize_with = "arguments")]
    pub arguments: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// Absolute paths of the call that lead elsewhere through symbolic links, and where.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    /// If the verdict is ask, the server should open an approval request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub request_approval: bool,
    /// The client has its own reason to ask, so nothing but an exact approval may allow the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_approval: bool,
}

impl Call {
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self { tool: tool.into(), arguments, ..Self::default() }
    }

    pub fn shell(line: &str) -> Self {
        Self::new("run_command", json!({ "command": line }))
    }

    /// The same call, made in the invented checkout where rules are tried.
    pub fn in_sample_checkout(self) -> Self {
        Self { cwd: Some("/home/dev/project".into()), home: Some("/home/dev".into()), ..self }
    }

    /// Any name can be judged, but one that is recorded must be fit for a log.
    pub fn check_tool_name(name: &str) -> Result<(), Invalid> {
        let fits = (1..=limits::NAME_CHARS).contains(&name.len());
        if fits && name.trim() == name && !name.contains(char::is_control) {
            return Ok(());
        }
        let most = limits::NAME_CHARS;
        Err(Invalid(format!(
            "a tool's name is 1 to {most} bytes, with no control character or outer space"
        )))
    }

    /// The SHA-256 of the arguments as canonical JSON (RFC 8785).
    pub fn digest(&self) -> Digest {
        let exact =
            has_large_integer(&self.arguments).then(|| with_exact_integers(&self.arguments));
        Digest::of(canonical_json(exact.as_ref().unwrap_or(&self.arguments)))
    }
}

/// RFC 8785 rounds these, which would let one approval cover neighbouring ids.
fn is_large_integer(value: &Value) -> bool {
    let size = value.as_u64().or(value.as_i64().map(i64::unsigned_abs));
    size.is_some_and(|size| size > 1 << 53)
}

fn has_large_integer(value: &Value) -> bool {
    match value {
        Value::Array(entries) => entries.iter().any(has_large_integer),
        Value::Object(members) => members.values().any(has_large_integer),
        _ => is_large_integer(value),
    }
}

fn with_exact_integers(value: &Value) -> Value {
    match value {
        Value::Array(entries) => entries.iter().map(with_exact_integers).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name, with_exact_integers(value))).collect()
        }
        _ if is_large_integer(value) => json!({ "$integer": value.to_string() }),
        _ => value.clone(),
    }
}

fn no_arguments() -> Value {
    Value::Object(Map::new())
}

fn arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    let StrictJson(value) = StrictJson::deserialize(deserializer)?;
    Ok(if value.is_null() { no_arguments() } else { value })
}

fn tool_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    Call::check_tool_name(&name).map(|()| name).map_err(de::Error::custom)
}

/// JSON in which no object repeats a key, since readers differ on which of the two counts.
#[derive(Debug, Clone)]
pub struct StrictJson(pub Value);

impl<'de> Deserialize<'de> for StrictJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Strict).map(Self)
    }
}

struct Strict;

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(StrictJson(entry)) = source.next_element()? {
            entries.push(entry);
        }
        Ok(entries.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((name, StrictJson(value))) = source.next_entry::<String, _>()? {
            if members.insert(name, value).is_some() {
                return Err(de::Error::custom("an object repeats a key; give it once"));
            }
        }
        Ok(members.into())
    }
}
