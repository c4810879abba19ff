//! Patterns on a tool's named arguments, by JSON pointer and glob.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::glob::{Glob, mark_wildcards};
use crate::pattern::{Fault, check_text};
use crate::{Match, PatternError, limits};

/// Conditions that must all hold: for each argument, globs of which one must match.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArgumentPattern {
    values: BTreeMap<String, Vec<String>>,
    /// Values of the one argument that the pattern leaves alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    except: Vec<String>,
}

fn glob(text: &str) -> Glob {
    Glob::new(&mark_wildcards(text))
}

/// What a call holds at a pointer.
pub(crate) enum Found<'v> {
    /// A plain value, or each entry of a list of them.
    Texts(Vec<Cow<'v, str>>),
    Missing,
    /// A shape that no glob speaks to, or a name that a lenient server would read as another.
    Unclear,
}

pub(crate) fn find<'v>(arguments: &'v Value, pointer: &str) -> Found<'v> {
    let mut value = arguments;
    for step in pointer.split('/').skip(1) {
        let name = step.replace("~1", "/").replace("~0", "~");
        // Go's decoder, for one, ignores the letter case of names.
        let folded = name.to_uppercase().to_lowercase();
        let is_twin =
            |other: &String| *other != name && other.to_uppercase().to_lowercase() == folded;
        let next = match (value, name.parse::<usize>()) {
            (Value::Object(members), _) if !members.keys().any(is_twin) => members.get(&name),
            (Value::Array(entries), Ok(at)) => entries.get(at),
            _ => return Found::Unclear,
        };
        let Some(next) = next else { return Found::Missing };
        value = next;
    }
    texts(value).map_or(Found::Unclear, Found::Texts)
}

fn texts(value: &Value) -> Option<Vec<Cow<'_, str>>> {
    fn scalar(value: &Value) -> Option<Cow<'_, str>> {
        match value {
            Value::String(text) => Some(text.into()),
            // 1.0 and 1 are the same number.
            Value::Number(number) if number.is_f64() => {
                number.as_f64().map(|number| number.to_string().into())
            }
            Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
            _ => None,
        }
    }
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(scalar).collect()
}

pub(crate) fn fold(text: &str) -> String {
    text.trim().to_lowercase()
}

fn climbs(text: &str) -> bool {
    text.split(['/', '\\']).any(|segment| segment == "..")
}

/// A wildcard never takes a `..` segment, with which a value could leave the prefix it names.
fn is_covered(globs: &[String], text: &str) -> bool {
    globs.iter().any(|pattern| pattern == text || (!climbs(text) && glob(pattern).matches(text)))
}

fn is_matched(globs: &[String], text: &str) -> bool {
    let text = fold(text);
    globs.iter().any(|pattern| glob(&fold(pattern)).matches(&text))
}

impl ArgumentPattern {
    /// A name without a leading `/` is a top-level argument.
    pub fn new(
        values: impl IntoIterator<Item = (String, Vec<String>)>,
        except: Vec<String>,
    ) -> Result<Self, PatternError> {
        let mut pattern = Self { values: BTreeMap::new(), except };
        for (name, globs) in values {
            let name = name.trim();
            let pointer = if name.starts_with('/') { name.into() } else { format!("/{name}") };
            pattern.values.entry(pointer).or_default().extend(globs);
        }
        for globs in pattern.values.values_mut().chain([&mut pattern.except]) {
            globs.iter_mut().for_each(|glob| *glob = glob.trim().into());
            globs.sort();
            globs.dedup();
        }
        pattern.check()?;
        Ok(pattern)
    }

    pub fn check(&self) -> Result<(), PatternError> {
        let fail =
            |key, message: &str| Err(PatternError { key: Some(key), message: message.into() });
        let globs = self.values.values().flatten();
        if self.values.is_empty() || self.values.values().any(Vec::is_empty) {
            return fail(
                "argument",
                "name at least one argument and its glob, as in { \"/repo\" = \"acme/*\" }",
            );
        } else if globs.clone().count() + self.except.len() > limits::PATTERN_OPTIONS {
            return fail("argument", "there are too many globs; split the rule");
        } else if !self.except.is_empty() && self.values.len() > 1 {
            return fail(
                "except",
                "`except` lists values of the rule's one argument, and this rule has several",
            );
        }
        self.values
            .keys()
            .chain(globs)
            .try_for_each(|text| check_text(text).map_err(|fault| fault.under("argument")))?;
        self.except
            .iter()
            .try_for_each(|text| check_text(text).map_err(|fault: Fault| fault.under("except")))
    }

    /// Each argument's pointer and globs.
    pub fn values(&self) -> &BTreeMap<String, Vec<String>> {
        &self.values
    }

    pub fn except(&self) -> &[String] {
        &self.except
    }

    /// The first argument, with the globs that it can be filed under.
    pub(crate) fn first(&self) -> Option<(&str, impl Iterator<Item = Glob>)> {
        self.values
            .first_key_value()
            .map(|(pointer, globs)| (pointer.as_str(), globs.iter().map(|text| glob(&fold(text)))))
    }

    /// As an allow pattern: every entry of a list must be covered.
    pub fn allows(&self, arguments: &Value) -> bool {
        self.values.iter().all(|(pointer, globs)| {
            let Found::Texts(texts) = find(arguments, pointer) else { return false };
            let is_allowed =
                |text: &Cow<str>| is_covered(globs, text) && !is_matched(&self.except, text);
            !texts.is_empty() && texts.iter().all(is_allowed)
        })
    }

    /// As a deny or ask pattern: any entry of a list is enough, in any letter case.
    pub fn restricts(&self, arguments: &Value) -> Match {
        let condition = |(pointer, globs): (&String, &Vec<String>)| match find(arguments, pointer) {
            Found::Texts(texts) => {
                let is_restricted =
                    |text: &Cow<str>| is_matched(globs, text) && !is_covered(&self.except, text);
                let may_leave = texts.iter().any(|text| climbs(text));
                Match::yes_if(texts.iter().any(is_restricted)).max(Match::might_if(may_leave))
            }
            Found::Unclear => Match::Might,
            // Left out, it takes the tool's own default, which an allow-list cannot vouch for.
            Found::Missing => Match::might_if(globs.iter().any(|glob| glob == "*")),
        };
        self.values.iter().map(condition).min().unwrap_or(Match::No)
    }
}

impl std::fmt::Display for ArgumentPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let conditions = self
            .values
            .iter()
            .map(|(pointer, globs)| format!("{pointer} = {}", globs.join(" or ")));
        f.write_str(&conditions.collect::<Vec<_>>().join(" and "))
    }
}
