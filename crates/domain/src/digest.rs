use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::Invalid;

/// A SHA-256 hash, written as hexadecimal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Digest(#[serde(deserialize_with = "hex::deserialize")] pub [u8; 32]);

impl Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Enough of it for a person to compare on two screens.
    pub fn short_code(&self) -> String {
        let [a, b, c, d, ..] = self.0;
        format!("{a:02X}{b:02X}-{c:02X}{d:02X}")
    }

    /// Hashes one of our own types, whose JSON form has a fixed order.
    pub(crate) fn of_json(value: &impl Serialize) -> Self {
        Self::of(to_json(value))
    }
}

/// Serialises one of our own types. They have only string keys, so this cannot fail.
#[expect(clippy::expect_used)]
pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("model types serialise")
}

pub(crate) fn from_json<'t, T: Deserialize<'t>>(text: &'t str) -> Result<T, Invalid> {
    serde_json::from_str(text).map_err(|error| Invalid(error.to_string()))
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [0; 64];
        hex::encode_to_slice(self.0, &mut text).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Digest {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bytes = hex::FromHex::from_hex(text);
        bytes.map(Self).map_err(|_| Invalid("a digest is 64 hexadecimal digits".into()))
    }
}

/// RFC 8785.
#[expect(clippy::expect_used, reason = "a `Value` has only string keys and finite numbers")]
pub(crate) fn canonical_json(value: &serde_json::Value) -> String {
    serde_json_canonicalizer::to_string(value).expect("JSON serialises")
}
