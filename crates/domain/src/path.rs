use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{checked_text, choice, quoted};
use crate::{Invalid, limits};

const INSTANCE: &str = "/";

choice! {
    pub enum ScopeKind { Instance, Group, Project }
}

/// The name of a scope: `/`, or lower-case segments such as `acme/platform/api`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ScopePath(Arc<str>);
checked_text!(ScopePath);

impl ScopePath {
    pub fn instance() -> Self {
        Self(INSTANCE.into())
    }

    pub fn is_instance(&self) -> bool {
        self.as_str() == INSTANCE
    }

    /// The instance is at depth 0 and a top-level group at depth 1.
    pub fn depth(&self) -> usize {
        if self.is_instance() { 0 } else { 1 + self.0.bytes().filter(|byte| *byte == b'/').count() }
    }

    pub fn parent(&self) -> Option<Self> {
        match self.0.rsplit_once('/') {
            _ if self.is_instance() => None,
            Some((parent, _)) => Some(Self(parent.into())),
            None => Some(Self::instance()),
        }
    }

    /// Every path from the instance down to this one.
    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        let path = if self.is_instance() { "" } else { self.as_str() };
        let slashes = path.bytes().enumerate().filter(|(_, byte)| *byte == b'/');
        let ends = slashes.map(|(end, _)| end).chain([path.len()]);
        let prefixes = ends.filter_map(|end| path.get(..end)).filter(|prefix| !prefix.is_empty());
        [INSTANCE].into_iter().chain(prefixes)
    }

    /// The top-level group that it lies in; the instance is its own.
    pub fn tenant(&self) -> &str {
        self.lineage().nth(1).unwrap_or(INSTANCE)
    }

    /// Whether `other` is this scope or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        let rest = other.0.strip_prefix(self.as_str());
        self.is_instance() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// In byte order, the paths below this one lie strictly between these two.
    pub fn descendant_bounds(&self) -> (String, String) {
        if self.is_instance() {
            (INSTANCE.into(), "~".into())
        } else {
            // '0' is the character after '/'.
            (format!("{self}/"), format!("{self}0"))
        }
    }
}

impl FromStr for ScopePath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text == INSTANCE {
            return Ok(Self::instance());
        }
        let path = text.strip_prefix('/').unwrap_or(text);
        let path = path.strip_suffix('/').unwrap_or(path);
        let fault = if path.len() > limits::PATH_CHARS {
            format!("it is longer than {} characters", limits::PATH_CHARS)
        } else if path.split('/').count() > limits::GROUP_DEPTH + 1 {
            format!("groups nest at most {} deep", limits::GROUP_DEPTH)
        } else if !path.split('/').all(is_segment) {
            format!(
                "write names such as acme/platform/api, each of 1 to {} letters, digits, \
                 '_', '-' or '.', not starting with '-' or '.' and not ending with '.'",
                limits::NAME_CHARS
            )
        } else {
            return Ok(Self(path.to_ascii_lowercase().into()));
        };
        Err(Invalid(format!("{} is not a scope path: {fault}", quoted(text))))
    }
}

fn is_segment(segment: &str) -> bool {
    segment.len() <= limits::NAME_CHARS
        && segment.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && !segment.ends_with('.')
        && segment.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> ScopePath {
        text.parse().unwrap()
    }

    #[test]
    fn spelling_does_not_matter() {
        assert_eq!(path(" /Acme/API/ "), path("acme/api"));
    }

    #[test]
    fn lineage_runs_from_the_instance_down() {
        assert_eq!(path("a/b/c").lineage().collect::<Vec<_>>(), ["/", "a", "a/b", "a/b/c"]);
        assert_eq!(path("/").lineage().collect::<Vec<_>>(), ["/"]);
    }

    #[test]
    fn a_longer_name_is_not_a_descendant() {
        assert!(path("acme").contains(&path("acme/api")));
        assert!(!path("acme").contains(&path("acme-labs")));
        assert!(!path("acme").contains(&path("/")));
    }

    #[test]
    fn malformed_paths_are_refused() {
        let too_deep = vec!["a"; 22].join("/");
        for text in ["", "//", "a//b", "a/../b", "a b", "a.", "a/%", "ä", "a\0", &too_deep] {
            assert!(text.parse::<ScopePath>().is_err(), "{text:?}");
        }
    }
}
