use std::sync::Arc;

use chrono::SubsecRound;
use uuid::Uuid;

use super::Plan;
use crate::authority::NO_SCOPE;
use crate::{
    Account, Actor, AgentGrant, Change, Credential, Digest, Refusal, Role, ScopeKind, ScopePath,
    Surface, Timestamp, User, Username, check_text, limits,
};

#[derive(Debug, Clone)]
pub struct TokenRequest {
    pub username: Username,
    pub name: String,
    /// Absent for a personal token.
    pub agent: Option<AgentGrant>,
    pub expires_at: Option<Timestamp>,
}

impl Plan {
    pub fn create_user(&mut self, username: &str, admin: bool) -> Result<Username, Refusal> {
        self.world.require_admin(&self.actor, "create users")?;
        let username: Username = username.parse()?;
        if self.world.account(&username).is_some() {
            return Err(Refusal::Value(format!("the user {username} already exists")));
        }
        self.push(Change::PutUser {
            user: User { username: username.clone(), admin, disabled: false, subject: None },
        })?;
        Ok(username)
    }

    pub fn set_admin(&mut self, username: &Username, admin: bool) -> Result<(), Refusal> {
        self.world.require_admin(&self.actor, "appoint admins")?;
        let user = User { admin, ..self.world.own_account(&self.actor, username)?.user.clone() };
        self.put_user(user)
    }

    /// Disabling a user revokes all their credentials, and enabling them again brings none back.
    pub fn set_disabled(&mut self, username: &Username, disabled: bool) -> Result<(), Refusal> {
        self.world.require_admin(&self.actor, "disable users")?;
        let account = self.world.own_account(&self.actor, username)?.clone();
        for credential in account.credentials.values().filter(|_| disabled) {
            if credential.is_live(self.now) {
                self.revoke(credential)?;
            }
        }
        self.put_user(User { disabled, ..account.user })
    }

    pub(super) fn put_user(&mut self, user: User) -> Result<(), Refusal> {
        let is_active_admin = |user: &User| user.admin && !user.disabled;
        let was_one = self
            .world
            .account(&user.username)
            .is_some_and(|account| is_active_admin(&account.user));
        let mut others =
            self.world.accounts().filter(|account| account.user.username != user.username);
        if was_one
            && !is_active_admin(&user)
            && !others.any(|account| is_active_admin(&account.user))
        {
            return Err(Refusal::Value(format!(
                "{} is the only admin; appoint another first",
                user.username
            )));
        }
        drop(others);
        self.push(Change::PutUser { user })
    }

    /// Gives a user a role in a scope, or with no role removes them from it.
    pub fn set_member(
        &mut self,
        path: &ScopePath,
        username: &str,
        role: Option<Role>,
    ) -> Result<(), Refusal> {
        let kind = self.world.writable(&self.actor, path)?.kind;
        let username: Username = username.parse()?;
        let fault = match (kind, role) {
            _ if self.world.account(&username).is_none() => {
                format!("there is no user {username}; an admin can make one with createUser")
            }
            (ScopeKind::Project, Some(Role::Owner | Role::Auditor)) => {
                format!("a project has only members; give that role on a group above {path}")
            }
            (ScopeKind::Instance, Some(Role::Owner)) => {
                "the instance has admins, not Owners; use updateUser".into()
            }
            _ => return self.push(Change::SetMember { path: path.clone(), username, role }),
        };
        Err(Refusal::Value(fault))
    }

    pub fn create_token(
        &mut self,
        request: &TokenRequest,
        id: Uuid,
        secret_hash: Digest,
    ) -> Result<Arc<Credential>, Refusal> {
        let TokenRequest { username, agent, .. } = request.clone();
        if self.actor != Actor::User(username.clone()) {
            self.world.require_admin(&self.actor, "make a token for another user")?;
        }
        if let Some(AgentGrant { surface, scope }) = &agent {
            if *surface != Surface::Local {
                self.world.require_admin(&self.actor, &format!("make a {surface} agent token"))?;
            }
            // A member of one project may bind a token to a group above it.
            if scope.as_ref().is_some_and(|path| {
                self.world.visible(&self.actor, path, usize::MAX).next().is_none()
            }) {
                return Err(NO_SCOPE);
            }
        }
        let Account { user, credentials: held, .. } =
            self.world.own_account(&self.actor, &username)?.clone();
        if user.disabled {
            return Err(Refusal::Value(format!(
                "{username} is disabled; an admin can enable them"
            )));
        } else if self.world.credential(&secret_hash).is_some() {
            return Err(Refusal::Value("this sign-in has been used; start it again".into()));
        }
        for credential in held.values().cloned() {
            if credential.revoked_at.unwrap_or(credential.expires_at) + limits::ENDED_TOKEN_KEPT
                < self.now
            {
                self.push(Change::DeleteCredential { credential })?;
            }
        }
        if held.values().filter(|held| held.is_live(self.now)).count()
            >= limits::LIVE_TOKENS_PER_USER
        {
            let most = limits::LIVE_TOKENS_PER_USER;
            return Err(Refusal::Value(format!(
                "{username} has {most} live tokens; revoke some first"
            )));
        }
        let expires_at = request.expires_at.unwrap_or(self.now + limits::DEFAULT_TOKEN_LIFE);
        if expires_at <= self.now || expires_at > self.now + limits::TOKEN_LIFE {
            return Err(Refusal::Value("a token must expire in the future, within a year".into()));
        }
        let credential = Arc::new(Credential {
            id,
            username,
            name: check_text("the token's name", &request.name, limits::NAME_CHARS)?,
            agent,
            secret_hash,
            created_at: self.now,
            expires_at: expires_at.trunc_subsecs(3),
            revoked_at: None,
        });
        self.push(Change::PutCredential { credential: credential.clone() })?;
        Ok(credential)
    }

    /// Revokes one of the actor's own tokens; an admin may revoke any.
    pub fn revoke_token(&mut self, id: Uuid) -> Result<(), Refusal> {
        let credential = self.world.credentials().find(|credential| credential.id == id);
        let credential =
            credential.filter(|c| self.world.own_account(&self.actor, &c.username).is_ok());
        let credential = credential.cloned().ok_or(Refusal::NotFound("token"))?;
        self.revoke(&credential)
    }

    pub(super) fn revoke(&mut self, credential: &Credential) -> Result<(), Refusal> {
        let revoked_at = credential.revoked_at.or(Some(self.now));
        let credential = Arc::new(Credential { revoked_at, ..credential.clone() });
        self.push(Change::PutCredential { credential })
    }
}
