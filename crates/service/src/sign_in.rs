//! The ways in which a person comes to hold a credential.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use toolgate_domain::{
    Actor, AgentGrant, Digest, Plan, Refusal, RoleMapping, ScopePath, Surface, Timestamp,
    TokenRequest, Username, limits,
};
use toolgate_ports::IdentityProvider;
use uuid::Uuid;

use crate::auth::{LINK_PREFIX, secret_with};
use crate::{Caller, Error, NewToken, Service};

const KEPT_LABEL: &[u8] = b"sign-on";

#[derive(Clone)]
pub struct SingleSignOn {
    pub provider: Arc<dyn IdentityProvider>,
    pub mappings: Vec<RoleMapping>,
}

fn personal(username: &Username, name: &str, expires_at: Timestamp) -> TokenRequest {
    TokenRequest {
        username: username.clone(),
        name: name.into(),
        agent: None,
        expires_at: Some(expires_at),
    }
}

/// It ends no later than what it was got with.
fn browser_token(
    plan: &mut Plan,
    username: &Username,
    latest: Timestamp,
) -> Result<NewToken, Refusal> {
    NewToken::plan(
        plan,
        &personal(
            username,
            "browser sign-in",
            latest.min(plan.now() + limits::BROWSER_SIGN_IN_LIFE),
        ),
    )
}

fn refused(why: impl Into<String>) -> Refusal {
    Refusal::Forbidden(why.into())
}

impl Service {
    pub fn public_url(&self) -> &str {
        &self.config.public_url
    }

    pub fn has_single_sign_on(&self) -> bool {
        self.config.single_sign_on.is_some()
    }

    /// The caller's name, and the highest scopes in which their agents may work.
    pub async fn identity(&self, caller: &Caller) -> Result<(Username, Vec<ScopePath>), Error> {
        let world = self.worlds.fresh().await?;
        let username = caller.credential(&world, self.clock.now())?.username.clone();
        let actor = Actor::User(username.clone());
        let scopes =
            world.tops(&actor, |path| !path.is_instance() && world.usable(&actor, path).is_ok());
        Ok((username, scopes.into_iter().cloned().collect()))
    }

    /// For someone on the server's host.
    pub async fn make_sign_in_link(&self, username: &Username) -> Result<String, Error> {
        let secret = secret_with(LINK_PREFIX);
        let request =
            personal(username, "sign-in link", self.clock.now() + limits::SHORT_SIGN_IN_LIFE);
        self.edit_as_operator(|plan| {
            plan.create_token(&request, Uuid::now_v7(), Digest::of(&secret))
        })
        .await?;
        Ok(format!("{}/sign-in?link={secret}", self.config.public_url))
    }

    /// Trades a personal token, or a link's secret, which it uses up, for a browser's own credential.
    pub async fn sign_in(&self, secret: &str, from: IpAddr) -> Result<NewToken, Error> {
        self.world_for(&Digest::of(secret), from).await?;
        self.check_ready().await?;
        let sign_in = |plan: &mut Plan| {
            let held = plan
                .world()
                .credential(&Digest::of(secret))
                .filter(|held| held.is_live(plan.now()) && held.agent.is_none());
            let held = held.cloned().ok_or_else(|| {
                refused(
                    "that is not a live personal token, or the link has been used or has expired",
                )
            })?;
            if !secret.starts_with(LINK_PREFIX) {
                return browser_token(plan, &held.username, held.expires_at);
            }
            plan.revoke_token(held.id)?;
            browser_token(plan, &held.username, Timestamp::MAX_UTC)
        };
        Ok(self.edit_as(|_, _| Ok(Actor::SignIn), sign_in).await?.0)
    }

    pub async fn sign_out(&self, caller: &Caller) -> Result<(), Error> {
        let id = caller.credential(&*self.worlds.last_known()?, self.clock.now())?.id;
        self.edit(caller, |plan| plan.revoke_token(id)).await.map(drop)
    }

    /// Accepts the secret with this hash, which a command on the caller's machine holds: as a local
    /// agent token, or as a personal one for a few minutes.
    pub async fn authorize(
        &self,
        caller: &Caller,
        hash: Digest,
        as_agent: bool,
    ) -> Result<(), Error> {
        let own = caller.credential(&*self.worlds.last_known()?, self.clock.now())?.clone();
        let life: Duration =
            if as_agent { limits::DEFAULT_TOKEN_LIFE } else { limits::SHORT_SIGN_IN_LIFE };
        let request = TokenRequest {
            agent: as_agent.then_some(AgentGrant { surface: Surface::Local, scope: None }),
            ..personal(
                &own.username,
                if as_agent { "toolgate login" } else { "one command" },
                self.clock.now() + life,
            )
        };
        self.edit(caller, |plan| plan.create_token(&request, Uuid::now_v7(), hash)).await.map(drop)
    }

    fn single_sign_on(&self) -> Result<(&SingleSignOn, String), Refusal> {
        let configured = self
            .config
            .single_sign_on
            .as_ref()
            .ok_or_else(|| refused("single sign-on is not set up"))?;
        Ok((configured, format!("{}/sign-in/callback", self.config.public_url)))
    }

    /// Where to send the browser, and what it must keep and bring back, sealed. `next` comes back too.
    pub async fn begin_sign_on(&self, next: &str) -> Result<(String, String), Error> {
        let (sign_on, callback) = self.single_sign_on()?;
        let (url, kept) = sign_on.provider.begin(&callback).await.map_err(refused)?;
        let kept = serde_json::json!([kept, next]).to_string();
        Ok((
            url,
            self.sealer
                .seal(KEPT_LABEL, kept.as_bytes())
                .ok_or_else(|| refused("the sign-in could not be started"))?,
        ))
    }

    pub async fn finish_sign_on(
        &self,
        sealed: &str,
        state: &str,
        code: &str,
        from: IpAddr,
    ) -> Result<(NewToken, String), Error> {
        self.count_stranger(from)?;
        self.check_ready().await?;
        let (sign_on, callback) = self.single_sign_on()?;
        let opened = self
            .sealer
            .open(KEPT_LABEL, sealed)
            .and_then(|plain| serde_json::from_slice::<(String, String)>(&plain).ok());
        let (kept, next) = opened.ok_or_else(|| {
            refused("this sign-in did not start in this browser, or took too long; start again")
        })?;
        let identity =
            sign_on.provider.finish(&callback, &kept, state, code).await.map_err(refused)?;
        let admit = |plan: &mut Plan| {
            plan.sign_on(&identity, &sign_on.mappings)?;
            browser_token(plan, &identity.username, Timestamp::MAX_UTC)
        };
        Ok((self.edit_as(|_, _| Ok(Actor::SignIn), admit).await?.0, next))
    }
}
