//! What is kept on disk for one agent session, and how it is renewed.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_domain::{Digest, ScopePath, Timestamp};
use toolgate_enforcer::{Enforcer, PolicyToken, Verifier};
use uuid::Uuid;

use crate::{Api, Config, Error, Result};

pub const FRESH_FOR: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lease {
    /// Fixed at the session's first call, as is `wanted`.
    pub workspace: String,
    pub wanted: Vec<ScopePath>,
    pub held: Option<Held>,
    pub renew_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Held {
    pub token: String,
    pub keys: String,
    pub has_approvals: bool,
    pub standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Own,
    /// An earlier session's for the same scopes, while the server is away.
    Borrowed,
    /// A group's, which lacks any rules of the scopes below it and so must allow nothing.
    StandIn,
}

#[derive(Deserialize)]
pub struct SessionReply {
    pub id: Uuid,
    token: String,
    #[serde(default)]
    has_approvals: bool,
    bundle: Option<String>,
}

impl Held {
    pub fn verify(&self, config: &Config) -> Result<PolicyToken, toolgate_enforcer::Error> {
        let verifier = Verifier::new(config.pinned_keys.as_ref().unwrap_or(&self.keys))?;
        let token =
            verifier.expecting(&config.issuer, &config.audience).verify_last_known(&self.token)?;
        Ok(if self.standing == Standing::StandIn { token.degraded() } else { token })
    }
}

/// Opens a session in the first of the scopes that exists and is the user's.
pub fn open(api: &Api, wanted: &[ScopePath], agent: &str, bundle: &Value) -> Result<SessionReply> {
    for scope in wanted {
        // Auto mode only takes effect where an admin has consented.
        match api.post(
            "/v1/sessions",
            &json!({ "scope": scope, "mode": "auto", "agent": agent, "bundle": bundle }),
        ) {
            Err(error) if error.is_not_found() => {}
            outcome => return outcome,
        }
    }
    let fix = "choose a group with `toolgate login --scope GROUP`, or set TOOLGATE_SCOPE";
    let tried: Vec<_> = wanted.iter().map(ScopePath::as_str).collect();
    Err(match tried.as_slice() {
        [] => Error::Config(format!("this folder's git remote names no scope; {fix}")),
        _ => Error::Refused {
            status: 404,
            detail: format!("you are not a member of {}; {fix}", tried.join(" or ")),
        },
    })
}

impl Lease {
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        // The second test fails if the clock was set back.
        now < self.renew_at && self.renew_at <= now + FRESH_FOR
    }

    /// Takes a new token, and gives any bundle that came with it. `held` is the current token, and
    /// `has_bundle` says whether its bundle is at hand.
    pub fn renew(
        &mut self,
        api: &Api,
        config: &Config,
        agent: &str,
        held: Option<&PolicyToken>,
        has_bundle: bool,
    ) -> Result<Option<(Digest, String)>> {
        let now = chrono::Utc::now();
        let bundle =
            held.filter(|_| has_bundle).map_or(json!(true), |token| json!(token.claims().bundle));
        let own =
            held.filter(|_| self.held.as_ref().is_some_and(|held| held.standing == Standing::Own));
        let turn = own.map(|token| {
            api.post(
                &format!("/v1/sessions/{}/turns", token.claims().session),
                &json!({ "bundle": bundle }),
            )
        });
        let reply = match turn {
            Some(outcome) if !outcome.as_ref().is_err_and(Error::is_not_found) => outcome?,
            _ => open(api, &self.wanted, agent, &bundle)?,
        };
        let keys = self.held.as_ref().map(|held| held.keys.clone()).unwrap_or_default();
        let mut fresh = Held {
            token: reply.token,
            keys,
            has_approvals: reply.has_approvals,
            standing: Standing::Own,
        };
        if config.pinned_keys.is_none() && fresh.verify(config).is_err() {
            fresh.keys = api.get::<Value>("/.well-known/jwks.json")?.to_string();
        }
        let token = fresh.verify(config)?;
        let claims = token.claims().clone();
        if !self.wanted.contains(&claims.scope) {
            return Err(toolgate_enforcer::Error::Token("it is for another scope".into()).into());
        }
        if let Some(bundle) = &reply.bundle {
            Enforcer::only_for(token, bundle, &Default::default())?;
        }
        self.renew_at =
            (now + FRESH_FOR).min(Timestamp::from_timestamp(claims.exp, 0).unwrap_or(now));
        (self.held, self.wanted) = (Some(fresh), vec![claims.scope]);
        Ok(reply.bundle.map(|bundle| (claims.bundle, bundle)))
    }
}
