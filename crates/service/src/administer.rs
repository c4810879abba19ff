//! Reading and changing policy, people and tokens.

use std::sync::Arc;
use std::time::Duration;

use toolgate_domain::{
    Actor, AuditEvent, AuditReach, Credential, Digest, Plan, Planned, Receipt, Refusal, ScopePath,
    Timestamp, TokenRequest, Username, World, limits,
};
use toolgate_ports::{AuditQuery, Commit, Numbered, ReceiptQuery};
use uuid::Uuid;

use crate::auth::new_secret;
use crate::error::within;
use crate::{Caller, Error, Service, View};

pub(crate) const READ_DEADLINE: Duration = Duration::from_secs(30);
const EDIT_DEADLINE: Duration = Duration::from_secs(120);

/// The only time that a token's secret is known.
#[derive(Debug, Clone)]
pub struct NewToken {
    pub credential: Arc<Credential>,
    pub secret: String,
}

impl NewToken {
    /// Adds a token with a new secret to the plan.
    pub fn plan(plan: &mut Plan, request: &TokenRequest) -> Result<Self, Refusal> {
        let secret = new_secret(request.agent.is_some());
        let credential = plan.create_token(request, Uuid::now_v7(), Digest::of(&secret))?;
        Ok(Self { credential, secret })
    }
}

impl Service {
    /// Brings this replica up to date and checks that the caller's token still stands. A
    /// transport calls it once for each request, before [`Service::view`].
    pub async fn refresh(&self, caller: &Caller) -> Result<(), Error> {
        caller.credential(&*self.worlds.fresh().await?, self.clock.now()).map(drop)
    }

    pub fn view(&self, caller: &Caller) -> Result<View, Error> {
        let (world, now) = (self.worlds.last_known()?, self.clock.now());
        Ok(View { actor: actor_of(caller, &world, now)?, world, now })
    }

    /// Plans an edit and commits it with its audit events, whole or not at all. `edit` runs again
    /// if another replica commits first. Also gives the world as the edit left it.
    pub async fn edit<T>(
        &self,
        caller: &Caller,
        edit: impl Fn(&mut Plan) -> Result<T, Refusal>,
    ) -> Result<(T, View), Error> {
        self.edit_as(|world, now| actor_of(caller, world, now), edit).await
    }

    /// Like [`Service::edit`], for someone on the server's host.
    pub async fn edit_as_operator<T>(
        &self,
        edit: impl Fn(&mut Plan) -> Result<T, Refusal>,
    ) -> Result<T, Error> {
        Ok(self.edit_as(|_, _| Ok(Actor::Operator), edit).await?.0)
    }

    pub(crate) async fn edit_as<T>(
        &self,
        actor_in: impl Fn(&World, Timestamp) -> Result<Actor, Error>,
        edit: impl Fn(&mut Plan) -> Result<T, Refusal>,
    ) -> Result<(T, View), Error> {
        within(EDIT_DEADLINE, async {
            let _turn = self.editing.lock().await;
            let mut world = self.worlds.last_known()?;
            loop {
                let now = self.clock.now();
                let actor = actor_in(&world, now)?;
                let mut plan = Plan::new(&world, actor.clone(), now);
                let result = edit(&mut plan)?;
                let Some(planned) = plan.finish() else {
                    return Ok((result, View { world, actor, now }));
                };
                if self.store.commit(&planned).await? == Commit::Done {
                    log(&planned);
                    let world = self.worlds.advance(planned.world);
                    return Ok((result, View { world, actor, now }));
                }
                world = self.worlds.refresh_patiently().await?;
            }
        })
        .await
    }

    /// Makes the first admin and a token for them, unless there is an admin already.
    pub async fn make_first_admin(&self, username: &Username) -> Result<Option<NewToken>, Error> {
        self.edit_as_operator(|plan| {
            let has_admin = plan.world().accounts().any(|account| account.user.admin);
            (!has_admin).then(|| admin_token(plan, username)).transpose()
        })
        .await
    }

    /// Makes a new token for an admin, creating or appointing them if need be.
    pub async fn make_admin_token(
        &self,
        username: &Username,
        revoke_others: bool,
    ) -> Result<NewToken, Error> {
        self.edit_as_operator(|plan| {
            let account = plan.world().account(username).filter(|_| revoke_others);
            let held = account.into_iter().flat_map(|account| account.credentials.values());
            let personal: Vec<_> = held.filter(|c| c.agent.is_none()).map(|c| c.id).collect();
            personal.into_iter().try_for_each(|id| plan.revoke_token(id))?;
            admin_token(plan, username)
        })
        .await
    }

    /// With `own`, the viewer's own receipts, which take no role.
    pub async fn receipts(
        &self,
        view: &View,
        path: &ScopePath,
        own: bool,
        mut query: ReceiptQuery,
    ) -> Result<Vec<Numbered<Receipt>>, Error> {
        let reach = if own {
            query.username = Some(view.account(None)?.user.username.clone());
            AuditReach { scope: path.clone(), since: 0 }
        } else {
            view.world.audit_reach(&view.actor, path)?
        };
        Ok(within(READ_DEADLINE, self.store.receipts(&reach, &query)).await?)
    }

    /// The number of a recent receipt, from which to search backwards.
    pub async fn recent_receipt_number(&self) -> Result<i64, Error> {
        Ok(within(READ_DEADLINE, self.store.activity(&ScopePath::instance(), i64::MAX))
            .await?
            .latest)
    }

    pub async fn audit_events(
        &self,
        view: &View,
        path: &ScopePath,
        query: &AuditQuery,
    ) -> Result<Vec<Numbered<AuditEvent>>, Error> {
        let reach = view.world.audit_reach(&view.actor, path)?;
        Ok(within(READ_DEADLINE, self.store.audit_events(&reach, query)).await?)
    }
}

fn actor_of(caller: &Caller, world: &World, now: Timestamp) -> Result<Actor, Error> {
    Ok(Actor::administering_with(caller.credential(world, now)?)?)
}

fn admin_token(plan: &mut Plan, username: &Username) -> Result<NewToken, Refusal> {
    match plan.world().account(username) {
        Some(_) => {
            plan.set_admin(username, true).and_then(|()| plan.set_disabled(username, false))?
        }
        None => drop(plan.create_user(username.as_str(), true)?),
    }
    let expires_at = Some(plan.now() + limits::TOKEN_LIFE);
    let name = "made on the server's host".into();
    NewToken::plan(
        plan,
        &TokenRequest { username: username.clone(), name, agent: None, expires_at },
    )
}

fn log(planned: &Planned) {
    if let Some(AuditEvent { revision, actor, action, scope, .. }) = planned.events.last() {
        let changes = planned.events.len();
        tracing::info!(
            revision,
            actor,
            action,
            scope = scope.as_str(),
            changes,
            "change committed"
        );
    }
}
