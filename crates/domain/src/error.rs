use strum::VariantArray;

/// A value that cannot be used. The text names the cause and the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Why a request was turned down. Nothing was changed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// One answer for a missing thing and a forbidden one, so that neither can be probed.
    #[error("the {0} does not exist, or you do not have permission for this action on it")]
    NotFound(&'static str),
    /// The caller may never do this, whatever exists.
    #[error("{0}")]
    Forbidden(String),
    /// A tool that no rule may name.
    #[error("{0}")]
    UnknownTool(String),
    /// The caller may make such a change, but not with this value.
    #[error("{0}")]
    Value(String),
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self::Value(invalid.0)
    }
}

/// The start of someone's text, quoted and escaped so that it is safe in a message.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN: usize = 120;
    match text.char_indices().nth(SHOWN).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start:?}…"),
        None => format!("{text:?}"),
    }
}

/// Text with its control, invisible and direction-changing characters written as escapes.
pub fn visible(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_blank = matches!(c, '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}');
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            _ if is_blank => shown.extend(c.escape_unicode()),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// Reads one of a fixed set of words, ignoring letter case and outer spaces.
pub fn parse_choice<T>(text: &str) -> Result<T, Invalid>
where
    T: VariantArray + Copy + Into<&'static str>,
{
    let name = |choice: &T| (*choice).into();
    let found = T::VARIANTS.iter().find(|choice| name(choice).eq_ignore_ascii_case(text.trim()));
    found.copied().ok_or_else(|| {
        let choices: Vec<&str> = T::VARIANTS.iter().map(name).collect();
        Invalid(format!("{} is not one of: {}", quoted(text), choices.join(", ")))
    })
}

/// Declares an enum that is written as snake-case words in files, JSON and messages.
macro_rules! choice {
    ($(#[$meta:meta])* pub enum $name:ident $body:tt) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $(#[$meta])*
        pub enum $name $body

        impl $name {
            pub const ALL: &'static [Self] = <Self as strum::VariantArray>::VARIANTS;

            pub fn as_str(self) -> &'static str {
                self.into()
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::parse_choice(text)
            }
        }
    };
}
pub(crate) use choice;

/// Gives a validated string type its conversions; its `FromStr` is the only way in.
macro_rules! checked_text {
    ($name:ident) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Invalid;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    };
}
pub(crate) use checked_text;
