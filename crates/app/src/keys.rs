//! The signing keys: which one signs, which are published, and which are only remembered.
//!
//! A rotation is a file in the data folder, named for the time at which its key takes over. So
//! replicas agree with no word between them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use serde_json::{Value, json};
use toolgate_domain::{Checkpoint, Grant, limits};
use toolgate_enforcer::{Verifier, read_unverified_checkpoint};
use toolgate_jwt::TokenSigner;
use toolgate_ports::{Clock, Notary, SignError, Signer, SystemClock};

use crate::data_dir::DataDir;

pub const READ_EVERY: Duration = Duration::from_secs(1);
/// Present while the server runs with `--signing-key`, and so would not follow a rotation.
pub const SUPPLIED_MARK: &str = "keys-are-supplied";
const FIRST: &str = "signing-key.pem";
const PUBLIC_PREFIX: &str = "public-key-";

/// When a key takes over, in seconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rotation {
    pub from: i64,
    /// From then on no earlier key is published.
    pub withdraws_others: bool,
}

impl Rotation {
    pub fn file_name(self) -> String {
        format!(
            "signing-key-{}{}.pem",
            self.from,
            if self.withdraws_others { "-alone" } else { "" }
        )
    }

    pub fn named(file_name: &str) -> Option<Self> {
        let stem = file_name.strip_prefix("signing-key-")?.strip_suffix(".pem")?;
        let alone = stem.strip_suffix("-alone");
        Some(Self { from: alone.unwrap_or(stem).parse().ok()?, withdraws_others: alone.is_some() })
    }
}

/// When each key of a schedule stops being published: once every token that it signed has ended.
fn published_until(schedule: &[Rotation]) -> impl Iterator<Item = i64> {
    (1..=schedule.len()).map(|next| {
        let end = |it: &Rotation| {
            it.from.saturating_add(if it.withdraws_others {
                0
            } else {
                limits::POLICY_TOKEN_LIFE.as_secs() as i64
            })
        };
        schedule.iter().skip(next).map(end).min().unwrap_or(i64::MAX)
    })
}

struct Key {
    signer: TokenSigner,
    from: i64,
    until: i64,
}

#[derive(Default)]
struct Ring {
    /// The files that it was read from.
    names: BTreeSet<String>,
    /// In the order in which they take over.
    keys: Vec<Key>,
    /// A JWK set of these and of all earlier keys.
    remembered: String,
}

pub struct Keys {
    folder: DataDir,
    /// The operator's own, the one that signs first. With any, the folder's private keys are not used.
    supplied: Vec<PathBuf>,
    issuer: String,
    audience: String,
    ring: ArcSwap<Ring>,
}

fn keys_of(set: &str) -> Result<Vec<Value>> {
    Ok(serde_json::from_value(
        set.parse::<Value>()?.get_mut("keys").map(Value::take).unwrap_or_default(),
    )?)
}

fn now() -> i64 {
    SystemClock.now().timestamp()
}

impl Keys {
    pub fn open(
        folder: &DataDir,
        supplied: &[PathBuf],
        issuer: &str,
        audience: &str,
    ) -> Result<Arc<Self>> {
        if supplied.is_empty()
            && !folder.names()?.iter().any(|name| Rotation::named(name).is_some())
        {
            folder.secret(FIRST, || Ok(toolgate_jwt::generate_key()?))?;
        }
        let keys = Self {
            folder: folder.clone(),
            supplied: supplied.into(),
            issuer: issuer.into(),
            audience: audience.into(),
            ring: ArcSwap::default(),
        };
        keys.ring.store(keys.read_ring()?.into());
        if supplied.is_empty() {
            // Usually there is none.
            let _ = std::fs::remove_file(folder.file(SUPPLIED_MARK));
        } else {
            folder.secret(SUPPLIED_MARK, || Ok(String::new()))?;
        }
        Ok(Arc::new(keys))
    }

    /// For a command that signs nothing.
    pub fn none(folder: &DataDir) -> Arc<Self> {
        let (supplied, issuer, audience, ring) = Default::default();
        Arc::new(Self { folder: folder.clone(), supplied, issuer, audience, ring })
    }

    fn read_key(&self, file: &Path) -> Result<TokenSigner> {
        let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        TokenSigner::new(&pem, &self.issuer, &self.audience)
            .with_context(|| file.display().to_string())
    }

    fn names(&self) -> Result<BTreeSet<String>> {
        let mut names = self.folder.names()?;
        names.retain(|name| name.starts_with("signing-key") || name.starts_with(PUBLIC_PREFIX));
        Ok(names)
    }

    fn read_ring(&self) -> Result<Ring> {
        let names = self.names()?;
        let files: Vec<(PathBuf, i64, i64)> = if self.supplied.is_empty() {
            let rotation = |name: &String| {
                if name == FIRST { Some(Rotation::default()) } else { Rotation::named(name) }
            };
            let found: BTreeSet<_> =
                names.iter().filter_map(|name| Some((rotation(name)?, name))).collect();
            let schedule: Vec<_> = found.iter().map(|(rotation, _)| *rotation).collect();
            found
                .iter()
                .zip(published_until(&schedule))
                .map(|((it, name), until)| (self.folder.file(name), it.from, until))
                .collect()
        } else {
            self.supplied.iter().rev().map(|file| (file.clone(), 0, i64::MAX)).collect()
        };
        anyhow::ensure!(!files.is_empty(), "the data folder holds no signing key");
        let mut keys = Vec::new();
        for (file, from, until) in files {
            let signer = self.read_key(&file)?;
            // Its checkpoints must verify long after the private key is gone.
            self.folder.secret(&format!("{PUBLIC_PREFIX}{}.json", signer.key_id()), || {
                Ok(signer.public_keys())
            })?;
            keys.push(Key { signer, from, until });
        }
        let mut remembered = Vec::new();
        for name in self
            .names()?
            .iter()
            .filter(|name| name.starts_with(PUBLIC_PREFIX) && name.ends_with(".json"))
        {
            let set = keys_of(&std::fs::read_to_string(self.folder.file(name))?);
            remembered.extend(
                set.with_context(|| format!("{name} in the data folder is not a JWK set"))?,
            );
        }
        Ok(Ring { names, keys, remembered: json!({ "keys": remembered }).to_string() })
    }

    fn refresh(&self) -> Result<()> {
        if self.names()? != self.ring.load().names {
            self.ring.store(self.read_ring()?.into());
        }
        Ok(())
    }

    /// Takes up rotations for as long as the keys are in use.
    pub async fn follow(keys: Weak<Self>) {
        let mut was_failing = false;
        while let Some(keys) = keys.upgrade() {
            let outcome = toolgate_service::off_thread(move || keys.refresh()).await;
            if let (false, Err(error)) =
                (std::mem::replace(&mut was_failing, outcome.is_err()), outcome)
            {
                tracing::error!(
                    error = format!("{error:#}"),
                    "cannot read the signing keys; keeping the earlier ones"
                );
            }
            tokio::time::sleep(READ_EVERY).await;
        }
    }

    fn with_current(
        &self,
        sign: impl FnOnce(&TokenSigner) -> Result<String, SignError>,
    ) -> Result<String, SignError> {
        let (ring, now) = (self.ring.load(), now());
        let key = ring.keys.iter().rfind(|key| key.from <= now).or(ring.keys.first());
        sign(&key.ok_or_else(|| SignError("there is no key".into()))?.signer)
    }
}

impl Signer for Keys {
    fn sign(&self, grant: &Grant) -> Result<String, SignError> {
        self.with_current(|signer| signer.sign(grant))
    }

    fn public_keys(&self) -> String {
        let (ring, now) = (self.ring.load(), now());
        let published = ring.keys.iter().rev().filter(|key| now < key.until);
        json!({ "keys": published.flat_map(|key| keys_of(&key.signer.public_keys())).flatten().collect::<Vec<_>>() }).to_string()
    }
}

impl Notary for Keys {
    fn sign(&self, checkpoint: &Checkpoint) -> Result<String, SignError> {
        self.with_current(|signer| signer.sign_checkpoint(checkpoint))
    }

    fn read(&self, signed: &str) -> Option<(Checkpoint, bool)> {
        let is_ours = || {
            Verifier::new(&self.ring.load().remembered)
                .is_ok_and(|keys| keys.verify_checkpoint(signed).is_ok())
        };
        // Another replica may have a key that this one has yet to read.
        Some((
            read_unverified_checkpoint(signed)?,
            is_ours() || (self.refresh().is_ok() && is_ours()),
        ))
    }

    fn keys(&self) -> String {
        self.ring.load().remembered.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_published_until_its_tokens_have_ended_or_it_is_withdrawn() {
        let schedule = [(0, false), (100, false), (200_000, false), (200_100, true)]
            .map(|(from, withdraws_others)| Rotation { from, withdraws_others });
        assert_eq!(
            published_until(&schedule).collect::<Vec<_>>(),
            [86_500, 200_100, 200_100, i64::MAX]
        );
        assert_eq!(schedule.map(|it| Rotation::named(&it.file_name())), schedule.map(Some));
    }
}
