#![doc = include_str!("../README.md")]

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use jsonwebtoken::jwk::{Jwk, JwkSet, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use toolgate_domain::{Checkpoint, Claims, Grant};
use toolgate_ports::{SignError, Signer};
use uuid::Uuid;

#[derive(Debug, thiserror::Error)]
#[error(
    "not a usable signing key ({0}); it must be an unencrypted PEM private key: \
     P-256 in PKCS #8 form, or RSA of at least 2048 bits"
)]
pub struct KeyError(String);

/// A new P-256 private key, as PEM.
pub fn generate_key() -> Result<String, SignError> {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
    let der = pair.and_then(|pair| pair.to_pkcs8v1()).map_err(|e| SignError(e.to_string()))?;
    Ok(pem::encode(&pem::Pem::new("PRIVATE KEY", der.as_ref())))
}

/// Read once. `jsonwebtoken::encode` reads the key again for each token, which doubles the cost.
enum Key {
    Ec(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl Key {
    fn sign(
        &self,
        header: &Header,
        claims: &impl serde::Serialize,
    ) -> Result<String, Box<dyn std::error::Error>> {
        let mut token = BASE64.encode(serde_json::to_vec(header)?) + ".";
        BASE64.encode_string(serde_json::to_vec(claims)?, &mut token);
        let signature = match self {
            Self::Ec(pair) => BASE64.encode(pair.sign(&SystemRandom::new(), token.as_bytes())?),
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(
                    &RSA_PKCS1_SHA256,
                    &SystemRandom::new(),
                    token.as_bytes(),
                    &mut signature,
                )?;
                BASE64.encode(signature)
            }
        };
        Ok(token + "." + &signature)
    }
}

pub struct TokenSigner {
    key: Key,
    header: Header,
    key_id: String,
    public_keys: String,
    issuer: String,
    audience: String,
}

impl TokenSigner {
    pub fn new(pem: &[u8], issuer: &str, audience: &str) -> Result<Self, KeyError> {
        Self::try_new(pem, issuer, audience).map_err(|error| KeyError(error.to_string()))
    }

    fn try_new(
        pem: &[u8],
        issuer: &str,
        audience: &str,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let (key, algorithm) = match EncodingKey::from_rsa_pem(pem) {
            Ok(key) => (key, Algorithm::RS256),
            Err(_) => (EncodingKey::from_ec_pem(pem)?, Algorithm::ES256),
        };
        let mut public = Jwk::from_encoding_key(&key, algorithm)?;
        let key_id = public.thumbprint(ThumbprintHash::SHA256)?;
        let kid = Some(key_id.clone());
        public.common.key_id = kid.clone();
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Ok(Self {
            key: match algorithm {
                Algorithm::RS256 => Key::Rsa(RsaKeyPair::from_der(key.as_bytes())?),
                _ => Key::Ec(EcdsaKeyPair::from_pkcs8(
                    &ECDSA_P256_SHA256_FIXED_SIGNING,
                    key.as_bytes(),
                )?),
            },
            header: Header { typ: Some(Claims::TYPE.into()), kid, ..Header::new(algorithm) },
            public_keys: serde_json::to_string(&JwkSet { keys: vec![public] })?,
            key_id,
            issuer: issuer.into(),
            audience: audience.into(),
        })
    }

    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    pub fn sign_checkpoint(&self, checkpoint: &Checkpoint) -> Result<String, SignError> {
        #[derive(serde::Serialize)]
        struct Addressed<'c> {
            aud: &'c str,
            #[serde(flatten)]
            checkpoint: &'c Checkpoint,
        }
        let header = Header { typ: Some(Checkpoint::TYPE.into()), ..self.header.clone() };
        let claims = Addressed { aud: Checkpoint::AUDIENCE, checkpoint };
        self.key.sign(&header, &claims).map_err(|e| SignError(e.to_string()))
    }
}

impl Signer for TokenSigner {
    fn sign(&self, grant: &Grant) -> Result<String, SignError> {
        let claims = Claims::new(grant, &self.issuer, &self.audience, Uuid::now_v7());
        self.key.sign(&self.header, &claims).map_err(|e| SignError(e.to_string()))
    }

    fn public_keys(&self) -> String {
        self.public_keys.clone()
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::rsa::{KeyPair, KeySize};
    use aws_lc_rs::signature::ECDSA_P384_SHA384_FIXED_SIGNING;

    use super::*;

    fn published(pem: &str) -> Result<serde_json::Value, KeyError> {
        let keys = TokenSigner::new(pem.as_bytes(), "iss", "aud")?.public_keys();
        Ok(serde_json::from_str::<serde_json::Value>(&keys).unwrap()["keys"][0].take())
    }

    fn as_pem(der: &[u8]) -> String {
        pem::encode(&pem::Pem::new("PRIVATE KEY", der))
    }

    #[test]
    fn the_key_chooses_the_algorithm_and_stays_private() {
        let rsa = as_pem(KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap().as_ref());
        for (pem, algorithm) in [(generate_key().unwrap(), "ES256"), (rsa, "RS256")] {
            let key = published(&pem).unwrap();
            assert_eq!(key["alg"], algorithm);
            assert_eq!(key["kid"], published(&pem.replace("\r\n", "\n")).unwrap()["kid"]);
            assert_eq!(key.get("d"), None);
            let signed = TokenSigner::new(pem.as_bytes(), "iss", "aud")
                .unwrap()
                .sign_checkpoint(&Checkpoint::default())
                .unwrap();
            let (message, signature) = signed.rsplit_once('.').unwrap();
            let public =
                jsonwebtoken::DecodingKey::from_jwk(&serde_json::from_value(key).unwrap()).unwrap();
            assert!(
                jsonwebtoken::crypto::verify(
                    signature,
                    message.as_bytes(),
                    &public,
                    algorithm.parse().unwrap()
                )
                .unwrap()
            );
        }
    }

    #[test]
    fn other_keys_are_refused_at_once() {
        let p384 = EcdsaKeyPair::generate(&ECDSA_P384_SHA384_FIXED_SIGNING).unwrap();
        for pem in ["", "text", &as_pem(b"junk"), &as_pem(p384.to_pkcs8v1().unwrap().as_ref())] {
            assert!(published(pem).unwrap_err().to_string().contains("P-256"));
        }
    }
}
