use jsonwebtoken::jwk::{AlgorithmParameters, JwkSet};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toolgate_domain::{Checkpoint, Claims, ListStatus, Timestamp, ToolLists};

use crate::Error;

/// Whose tokens to trust.
#[derive(Debug, Clone)]
pub struct Verifier {
    keys: JwkSet,
    issuer: String,
    audience: String,
}

/// Claims whose signature has been checked.
#[derive(Debug, Clone)]
pub struct PolicyToken {
    claims: Claims,
    pub(crate) status: ListStatus,
}

fn invalid(error: impl ToString) -> Error {
    Error::Token(error.to_string())
}

impl Verifier {
    /// From the text of `/.well-known/jwks.json`, expecting the server's default issuer and audience.
    pub fn new(jwks: &str) -> Result<Self, Error> {
        let keys = serde_json::from_str(jwks).map_err(|error| Error::Keys(error.to_string()))?;
        Ok(Self {
            keys,
            issuer: Claims::DEFAULT_ISSUER.into(),
            audience: Claims::DEFAULT_AUDIENCE.into(),
        })
    }

    pub fn expecting(self, issuer: &str, audience: &str) -> Self {
        Self { issuer: issuer.into(), audience: audience.into(), ..self }
    }

    /// Checks the algorithm, type, signature, issuer, audience and expiry.
    pub fn verify(&self, token: &str, now: Timestamp) -> Result<PolicyToken, Error> {
        let token = self.verify_last_known(token)?;
        if token.has_expired(now) { Err(Error::Expired) } else { Ok(token) }
    }

    /// The same, but for expiry. An expired token still gives its denies, and allows nothing.
    pub fn verify_last_known(&self, token: &str) -> Result<PolicyToken, Error> {
        // `Claims` has no optional field, so each is required.
        let (claims, _) = self.decode(token, Claims::TYPE, &self.audience)?;
        let ToolLists::<IgnoredAny> { status, .. } = lists(&claims)?;
        Ok(PolicyToken { claims, status })
    }

    /// A checkpoint of the audit log, and the id of the key that signed it.
    pub fn verify_checkpoint(&self, signed: &str) -> Result<(Checkpoint, String), Error> {
        self.decode(signed, Checkpoint::TYPE, Checkpoint::AUDIENCE)
    }

    fn decode<T: DeserializeOwned>(
        &self,
        token: &str,
        kind: &str,
        audience: &str,
    ) -> Result<(T, String), Error> {
        let header = jsonwebtoken::decode_header(token).map_err(invalid)?;
        if header.typ.as_deref() != Some(kind) {
            return Err(invalid(format!("its type is not {kind}")));
        }
        let id = header.kid.ok_or(Error::UnknownKey)?;
        let key = self.keys.find(&id).ok_or(Error::UnknownKey)?;
        // The key chooses the algorithm; the token has no say.
        let mut validation = Validation::new(match key.algorithm {
            AlgorithmParameters::EllipticCurve(_) => Algorithm::ES256,
            AlgorithmParameters::RSA(_) => Algorithm::RS256,
            _ => return Err(Error::UnknownKey),
        });
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[audience]);
        validation.required_spec_claims.clear();
        validation.validate_exp = false;
        let key = DecodingKey::from_jwk(key).map_err(invalid)?;
        Ok((jsonwebtoken::decode(token, &key, &validation).map_err(invalid)?.claims, id))
    }
}

/// What a checkpoint says, whoever signed it.
pub fn read_unverified_checkpoint(signed: &str) -> Option<Checkpoint> {
    jsonwebtoken::dangerous::insecure_decode_claims(signed).ok()
}

fn lists<'c, S: Deserialize<'c>>(claims: &'c Claims) -> Result<ToolLists<S>, Error> {
    serde_json::from_str(&claims.tool_access_policies).map_err(invalid)
}

impl PolicyToken {
    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        now.timestamp() >= self.claims.exp
    }

    /// The same token, for use where it may not be the whole truth: it then only denies and asks.
    pub fn degraded(self) -> Self {
        Self { status: ListStatus::Degraded, ..self }
    }
}
