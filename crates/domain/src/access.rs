use serde::{Deserialize, Serialize};

use crate::error::choice;

choice! {
    /// Where an agent runs. Fixed on its credential.
    pub enum Surface { Web, Local, Background }
}

choice! {
    /// What a rule says, loosest first.
    pub enum Access { Allow, AskUnlessAuto, Ask, Deny }
}

choice! {
    /// What a call gets, loosest first.
    pub enum Verdict { Allow, Ask, Deny }
}

choice! {
    /// The kind of thing that decided a verdict.
    pub enum Basis { Rule, Default, AutoMode, Approval, Uncertain, NotOffered, Degraded }
}

/// A rule's value for each surface.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accesses {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web: Option<Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<Access>,
}

impl Accesses {
    pub fn everywhere(access: Access) -> Self {
        Self::from_fn(|_| Some(access))
    }

    /// The one value, if every surface is given the same.
    pub fn uniform(&self) -> Option<Access> {
        self.web.filter(|all| *self == Self::everywhere(*all))
    }

    pub fn from_fn(mut value: impl FnMut(Surface) -> Option<Access>) -> Self {
        Self {
            web: value(Surface::Web),
            local: value(Surface::Local),
            background: value(Surface::Background),
        }
    }

    /// The value as its author wrote it.
    pub fn written(&self, surface: Surface) -> Option<Access> {
        match surface {
            Surface::Web => self.web,
            Surface::Local => self.local,
            Surface::Background => self.background,
        }
    }

    /// The value that applies: `background` falls back to `web`.
    pub fn on(&self, surface: Surface) -> Option<Access> {
        match surface {
            Surface::Background => self.background.or(self.web),
            _ => self.written(surface),
        }
    }

    /// Whether some surface has a value that passes `test`.
    pub fn any(&self, test: impl Fn(Access) -> bool) -> bool {
        [self.web, self.local, self.background].into_iter().flatten().any(test)
    }

    pub fn is_empty(&self) -> bool {
        !self.any(|_| true)
    }

    /// One value that says what the two say together.
    pub fn strictest(&self, other: &Self) -> Self {
        let mut merged = Self::from_fn(|surface| self.on(surface).max(other.on(surface)));
        if self.background.is_none() && other.background.is_none() {
            merged.background = None;
        }
        merged
    }
}
