//! Typed access to a TOML table that notes each fault and carries on.

use std::cell::RefCell;
use std::fmt::Display;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toolgate_domain::Timestamp;

/// Messages, each with the byte offset that it is about.
#[derive(Default)]
pub struct Faults(pub RefCell<Vec<(usize, String)>>);

impl Faults {
    pub fn add(&self, offset: usize, message: impl ToString) {
        self.0.borrow_mut().push((offset, message.to_string()));
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }
}

type Value<'t> = Spanned<DeValue<'t>>;

fn texts(value: &Value) -> Option<Vec<String>> {
    let text = |value: &Value| value.get_ref().as_str().map(str::to_owned);
    match value.get_ref().as_array() {
        Some(list) => list.iter().map(text).collect(),
        None => text(value).map(|text| vec![text]),
    }
}

fn json(value: &Value) -> Option<serde_json::Value> {
    serde::Deserialize::deserialize(toml::de::ValueDeserializer::from(value.clone())).ok()
}

pub struct Fields<'t> {
    table: &'t DeTable<'t>,
    pub offset: usize,
    pub faults: &'t Faults,
    known: Vec<&'static str>,
}

impl<'t> Fields<'t> {
    pub fn new(table: &'t DeTable<'t>, offset: usize, faults: &'t Faults) -> Self {
        Self { table, offset, faults, known: Vec::new() }
    }

    /// How many values the key has: a list's length, else one or none.
    pub fn count(&self, key: &str) -> usize {
        self.table
            .get(key)
            .map_or(0, |value| value.get_ref().as_array().map_or(1, |list| list.len()))
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// Notes a fault at a key's value, or with no key at the table's start.
    pub fn fault(&self, key: Option<&str>, message: impl ToString) {
        let value = key.and_then(|key| self.table.get(key));
        self.faults.add(value.map_or(self.offset, |value| value.span().start), message);
    }

    /// Notes a fault at one entry of a key's list.
    pub fn fault_in_list(&self, key: &str, entry: usize, message: impl ToString) {
        self.faults.add(self.offset_in_list(key, entry), message);
    }

    pub fn offset_in_list(&self, key: &str, entry: usize) -> usize {
        let value = self.table.get(key);
        let entry = value.and_then(|value| value.get_ref().as_array()?.get(entry));
        entry.or(value).map_or(self.offset, |value| value.span().start)
    }

    pub fn typed<T>(
        &mut self,
        key: &'static str,
        wanted: &str,
        read: impl FnOnce(&'t Value<'t>) -> Option<T>,
    ) -> Option<T> {
        self.known.push(key);
        let typed = read(self.table.get(key)?);
        if typed.is_none() {
            self.fault(Some(key), format!("`{key}` must be {wanted}"));
        }
        typed
    }

    pub fn flag(&mut self, key: &'static str) -> Option<bool> {
        self.typed(key, "true or false, without quotes", |value| value.get_ref().as_bool())
    }

    pub fn text(&mut self, key: &'static str) -> Option<&'t str> {
        self.typed(key, "a string in quotes", |value| value.get_ref().as_str())
    }

    pub fn parsed<T: FromStr<Err: Display>>(&mut self, key: &'static str) -> Option<T> {
        self.text(key)?
            .parse()
            .map_err(|error| self.fault(Some(key), format!("{key}: {error}")))
            .ok()
    }

    /// A string, or a list of them.
    pub fn texts(&mut self, key: &'static str) -> Option<Vec<String>> {
        self.typed(key, "a string or a list of strings", texts)
    }

    /// A table of what [`Fields::texts`] reads.
    pub fn named_texts(&mut self, key: &'static str) -> Option<Vec<(String, Vec<String>)>> {
        self.typed(key, "a table of globs in quotes, as in { \"/repo\" = \"acme/*\" }", |value| {
            let members = value.get_ref().as_table()?.iter();
            members.map(|(name, value)| Some((name.get_ref().to_string(), texts(value)?))).collect()
        })
    }

    pub fn json(&mut self, key: &'static str) -> Option<serde_json::Value> {
        self.typed(key, "a table, as in { file_path = \".env\" }", |value| {
            json(value).filter(|json| json.is_object())
        })
    }

    pub fn parsed_list<T: FromStr<Err: Display>>(&mut self, key: &'static str) -> Option<Vec<T>> {
        let texts = self.texts(key)?;
        let parse = |(entry, text): (usize, &String)| {
            text.parse()
                .map_err(|error| self.fault_in_list(key, entry, format!("{key}: {error}")))
                .ok()
        };
        Some(texts.iter().enumerate().filter_map(parse).collect())
    }

    pub fn time(&mut self, key: &'static str) -> Option<Timestamp> {
        let wanted = "a date and time with its zone, such as 2027-03-01T00:00:00Z";
        self.typed(key, wanted, |value| match value.get_ref() {
            DeValue::Datetime(time) => time.to_string().parse().ok(),
            other => other.as_str()?.trim().parse().ok(),
        })
    }

    pub fn table(&mut self, key: &'static str) -> Option<Self> {
        let faults = self.faults;
        self.typed(key, &format!("a table: write [{key}]"), |value| Self::of(value, faults))
    }

    pub fn tables(&mut self, key: &'static str) -> Vec<Self> {
        let faults = self.faults;
        let read = |value: &'t Value| {
            value.get_ref().as_array()?.iter().map(|item| Self::of(item, faults)).collect()
        };
        self.typed(key, &format!("a list of tables: write [[{key}]]"), read).unwrap_or_default()
    }

    fn of(value: &'t Value<'t>, faults: &'t Faults) -> Option<Self> {
        Some(Self::new(value.get_ref().as_table()?, value.span().start, faults))
    }

    /// Notes every key that was not asked for.
    pub fn refuse_the_rest(&self) {
        for key in self.table.keys().filter(|key| !self.known.contains(&key.get_ref().as_ref())) {
            let written: String = key.get_ref().chars().take(100).collect();
            let likeness = |known: &str| strsim::jaro_winkler(&written.to_lowercase(), known);
            let nearest = self.known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let hint = match nearest.filter(|nearest| likeness(nearest) > 0.85) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("the keys here are {}", self.known.join(", ")),
            };
            self.faults.add(key.span().start, format!("unknown key {written:?}; {hint}"));
        }
    }
}
