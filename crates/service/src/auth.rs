use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use governor::clock::Clock as _;
use toolgate_domain::{Credential, Digest, Timestamp, World};

use crate::{Error, Service};

const PERSONAL_PREFIX: &str = "tgp_";
/// A link's secret only signs a browser in, once.
pub(crate) const LINK_PREFIX: &str = "tgl_";
const AGENT_PREFIX: &str = "tga_";

/// Someone who showed a token. Each use case checks it again against the world that it acts on.
#[derive(Debug, Clone, Copy)]
pub struct Caller {
    secret_hash: Digest,
}

impl Caller {
    pub(crate) fn credential<'w>(
        &self,
        world: &'w World,
        now: Timestamp,
    ) -> Result<&'w Arc<Credential>, Error> {
        let credential = world.credential(&self.secret_hash);
        credential.filter(|credential| credential.is_live(now)).ok_or(Error::Unauthenticated)
    }
}

impl Service {
    /// Knows the token and counts the request against its rate limit.
    pub async fn authenticate(&self, secret: &str, from: IpAddr) -> Result<Caller, Error> {
        self.serving.get().ok_or(Error::Starting)?;
        if ![PERSONAL_PREFIX, AGENT_PREFIX].iter().any(|prefix| secret.starts_with(prefix)) {
            return Err(Error::Unauthenticated);
        }
        let caller = Caller { secret_hash: Digest::of(secret) };
        let world = self.world_for(&caller.secret_hash, from).await?;
        let credential = caller.credential(&world, self.clock.now())?;
        if let Some(limiter) = &self.limiter {
            limiter.check_key(&credential.id).map_err(|refusal| Error::RateLimited {
                retry_after: refusal.wait_time_from(limiter.clock().now()),
            })?;
        }
        Ok(caller)
    }

    /// A world that has the secret if any replica has. Only a stranger's is counted, so that
    /// nobody can lock out those who share their address.
    pub(crate) async fn world_for(
        &self,
        secret_hash: &Digest,
        from: IpAddr,
    ) -> Result<Arc<World>, Error> {
        let world = self.worlds.last_known()?;
        if world.credential(secret_hash).is_some() {
            return Ok(world);
        }
        self.count_stranger(from)?;
        // Another replica may just have made it.
        self.worlds.fresh().await
    }

    pub(crate) fn count_stranger(&self, from: IpAddr) -> Result<(), Error> {
        self.failures.check_key(&from).map_err(|_| Error::TooManyFailures)
    }
}

/// 256 random bits, so that a plain hash is enough to store it by.
pub(crate) fn new_secret(for_agent: bool) -> String {
    let prefix = if for_agent { AGENT_PREFIX } else { PERSONAL_PREFIX };
    secret_with(prefix)
}

pub(crate) fn secret_with(prefix: &str) -> String {
    format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}
