//! The fields of a query or a form, and links that carry them.

use std::fmt::Display;
use std::str::FromStr;

use toolgate_domain::Refusal;

#[derive(Debug, Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn read(bytes: &[u8]) -> Self {
        Self(form_urlencoded::parse(bytes).into_owned().collect())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.trim()))
    }

    pub fn all<'p>(&'p self, wanted: &'p str) -> impl Iterator<Item = &'p str> {
        self.pairs().filter(move |(name, _)| *name == wanted).map(|(_, value)| value)
    }

    /// Empty if it is missing.
    pub fn text(&self, wanted: &str) -> &str {
        self.pairs().find(|(name, _)| *name == wanted).map_or("", |(_, value)| value)
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.text(name)
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(Into::into)
            .collect()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Refusal> {
        self.given(name)
            .map(str::parse)
            .transpose()
            .map_err(|error| Refusal::Value(format!("{name}: {error}")))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Refusal> {
        self.parsed(name)?.ok_or_else(|| Refusal::Value(format!("{name} is missing")))
    }

    /// A link to `path` with these fields, some of them changed.
    pub fn link(&self, path: &str, changed: &[(&str, &str)]) -> String {
        let kept = self
            .pairs()
            .filter(|(name, _)| *name != "done" && changed.iter().all(|(other, _)| other != name));
        link(path, &kept.chain(changed.iter().copied()).collect::<Vec<_>>())
    }
}

pub fn link(path: &str, fields: &[(&str, &str)]) -> String {
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish()
        .replace("%2F", "/");
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}
