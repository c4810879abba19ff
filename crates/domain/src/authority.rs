//! Who may do what.

use crate::{
    Account, AuditReach, Credential, Refusal, Role, Scope, ScopePath, Surface, Username, World,
};

/// Who is acting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    User(Username),
    /// Someone on the server's host, who holds the database and so may do everything.
    Operator,
    /// The server, acting on what the identity provider or a sign-in link has proved.
    SignIn,
}

impl Actor {
    /// The actor behind a personal token. An agent token never administers.
    pub fn administering_with(credential: &Credential) -> Result<Self, Refusal> {
        if credential.agent.is_some() {
            let fix = "an agent token only opens and uses sessions; use a personal token";
            return Err(Refusal::Forbidden(fix.into()));
        }
        Ok(Self::User(credential.username.clone()))
    }

    /// The name in the audit log. No username can look like the operator's.
    pub fn name(&self) -> &str {
        match self {
            Self::User(name) => name.as_str(),
            Self::Operator => "(operator)",
            Self::SignIn => "(sign-in)",
        }
    }
}

pub(crate) const NO_SCOPE: Refusal = Refusal::NotFound("scope");
const READERS: &[Role] = &[Role::Owner, Role::Auditor];

impl World {
    pub fn is_admin(&self, actor: &Actor) -> bool {
        match actor {
            Actor::User(name) => self.account(name).is_some_and(|account| account.user.admin),
            Actor::Operator | Actor::SignIn => true,
        }
    }

    pub fn require_admin(&self, actor: &Actor, action: &str) -> Result<(), Refusal> {
        let refusal = || Refusal::Forbidden(format!("only an instance admin may {action}"));
        self.is_admin(actor).then_some(()).ok_or_else(refusal)
    }

    /// The highest scope at or above `path` where the actor holds one of `roles`.
    fn source_of_role(&self, actor: &Actor, path: &ScopePath, roles: &[Role]) -> Option<&Scope> {
        let holds = |scope: &&Scope| match actor {
            Actor::User(name) => scope.members.get(name).is_some_and(|role| roles.contains(role)),
            Actor::Operator | Actor::SignIn => false,
        };
        if self.is_admin(actor) { self.chain(path).next() } else { self.chain(path).find(holds) }
    }

    fn scope_for(
        &self,
        actor: &Actor,
        path: &ScopePath,
        roles: &[Role],
    ) -> Result<&Scope, Refusal> {
        self.source_of_role(actor, path, roles).and(self.scope(path.as_str())).ok_or(NO_SCOPE)
    }

    /// The scope, if the actor may read its rules, settings and members.
    pub fn readable(&self, actor: &Actor, path: &ScopePath) -> Result<&Scope, Refusal> {
        self.scope_for(actor, path, READERS)
    }

    /// The scope, if the actor may change it.
    pub fn writable(&self, actor: &Actor, path: &ScopePath) -> Result<&Scope, Refusal> {
        self.scope_for(actor, path, &[Role::Owner])
    }

    /// The scope, if the actor's agents may work in it.
    pub fn usable(&self, actor: &Actor, path: &ScopePath) -> Result<&Scope, Refusal> {
        self.scope_for(actor, path, &[Role::Owner, Role::Member])
    }

    /// The scopes at `path` and down to `levels` below it in which the actor has any role.
    pub fn visible(
        &self,
        actor: &Actor,
        path: &ScopePath,
        levels: usize,
    ) -> impl Iterator<Item = &Scope> {
        let deepest = path.depth().saturating_add(levels);
        let has_role =
            |scope: &&Scope| self.source_of_role(actor, &scope.path, Role::ALL).is_some();
        self.subtree(path).filter(move |scope| scope.path.depth() <= deepest).filter(has_role)
    }

    /// An account, for its own user or an admin.
    pub fn own_account(&self, actor: &Actor, username: &Username) -> Result<&Account, Refusal> {
        let allowed =
            self.is_admin(actor) || matches!(actor, Actor::User(name) if name == username);
        self.account(username).filter(|_| allowed).ok_or(Refusal::NotFound("user"))
    }

    /// What the actor may read of the record at `path`, which may have been deleted since.
    pub fn audit_reach(&self, actor: &Actor, path: &ScopePath) -> Result<AuditReach, Refusal> {
        let source = self.source_of_role(actor, path, READERS).ok_or(NO_SCOPE)?;
        // A path can be reused; a role in the new scope does not open the old one's history.
        Ok(AuditReach { scope: path.clone(), since: source.created_in })
    }

    /// Loosening is the top's to give.
    pub(crate) fn may_loosen(&self, actor: &Actor, path: &ScopePath) -> bool {
        self.source_of_role(actor, path, &[Role::Owner]).is_some_and(|source| {
            source.path.depth() <= 1
                || self.policy(path, None).settings().subgroups_may_loosen.value
        })
    }

    /// The surface on which this credential may run a session in `path`.
    pub fn admit(&self, credential: &Credential, path: &ScopePath) -> Result<Surface, Refusal> {
        let grant = credential.agent_grant()?;
        if grant.scope.as_ref().is_some_and(|bound| !bound.contains(path)) {
            return Err(NO_SCOPE);
        }
        self.usable(&Actor::User(credential.username.clone()), path)?;
        Ok(grant.surface)
    }
}

impl Credential {
    pub fn agent_grant(&self) -> Result<&crate::AgentGrant, Refusal> {
        let fix = "sessions take an agent token; make one with createToken(kind: AGENT)";
        self.agent.as_ref().ok_or_else(|| Refusal::Forbidden(fix.into()))
    }
}
