//! Encrypts short-lived secrets with AES-256-GCM.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use toolgate_ports::Sealer;

#[derive(Debug, thiserror::Error)]
#[error("the key must be 64 hexadecimal digits; delete the file to have a new one made")]
pub struct KeyError;

/// A new key, as text.
pub fn generate_key() -> Result<String, aws_lc_rs::error::Unspecified> {
    let mut key = [0; 32];
    aws_lc_rs::rand::fill(&mut key)?;
    Ok(hex::encode(key) + "\n")
}

pub struct KeySealer(RandomizedNonceKey);

impl KeySealer {
    pub fn new(key: &str) -> Result<Self, KeyError> {
        let key = hex::decode(key.trim()).map_err(|_| KeyError)?;
        RandomizedNonceKey::new(&AES_256_GCM, &key).map(Self).map_err(|_| KeyError)
    }
}

impl Sealer for KeySealer {
    fn seal(&self, label: &[u8], plain: &[u8]) -> Option<String> {
        let mut bytes = plain.to_vec();
        let nonce = self.0.seal_in_place_append_tag(Aad::from(label), &mut bytes).ok()?;
        bytes.extend(nonce.as_ref());
        Some(BASE64.encode(bytes))
    }

    fn open(&self, label: &[u8], sealed: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64.decode(sealed).ok()?;
        let (body, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
        Some(self.0.open_in_place(Nonce::from(&*nonce), Aad::from(label), body).ok()?.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_label_open_it() {
        let [ours, theirs] = [(); 2].map(|()| KeySealer::new(&generate_key().unwrap()).unwrap());
        let sealed = ours.seal(b"one", b"git push").unwrap();
        assert_eq!(ours.open(b"one", &sealed).unwrap(), b"git push");
        assert_eq!(
            [ours.open(b"two", &sealed), theirs.open(b"one", &sealed), ours.open(b"one", "")],
            [None, None, None]
        );
        assert_ne!(ours.seal(b"one", b"git push").unwrap(), sealed);
    }
}
