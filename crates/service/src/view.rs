use std::sync::Arc;

use toolgate_domain::{
    Account, Actor, Holder, Layer, Policy, Refusal, Role, Scope, ScopeKind, ScopePath, Timestamp,
    Username, World,
};

/// The world as one person may see it.
#[derive(Debug, Clone)]
pub struct View {
    pub(crate) world: Arc<World>,
    pub(crate) actor: Actor,
    pub now: Timestamp,
}

impl View {
    /// The scope that GitLab's pair of arguments names: the project if one is given, which must
    /// lie in the group.
    pub fn locate(
        &self,
        group: &ScopePath,
        project: Option<&ScopePath>,
    ) -> Result<ScopePath, Refusal> {
        let scope = self.scope(project.unwrap_or(group))?;
        let fits =
            project.is_none() || (scope.kind == ScopeKind::Project && group.contains(&scope.path));
        fits.then(|| scope.path.clone()).ok_or(Refusal::NotFound("scope"))
    }

    /// A scope with its own rules, settings and members.
    pub fn scope(&self, path: &ScopePath) -> Result<&Scope, Refusal> {
        self.world.readable(&self.actor, path)
    }

    pub fn is_admin(&self) -> bool {
        self.world.is_admin(&self.actor)
    }

    pub fn may_change(&self, path: &ScopePath) -> bool {
        self.world.writable(&self.actor, path).is_ok()
    }

    /// The highest scopes whose policy the viewer may read.
    pub fn readable_tops(&self) -> Vec<&ScopePath> {
        self.world.tops(&self.actor, |path| self.scope(path).is_ok())
    }

    pub fn policy(&self, path: &ScopePath) -> Result<Policy, Refusal> {
        self.scope(path).map(|_| self.world.policy(path, None))
    }

    pub fn layer(&self, holder: &Holder) -> Result<&Layer, Refusal> {
        match holder {
            Holder::Scope(path) => self.scope(path).map(|scope| &*scope.layer),
            Holder::User(name) => self.account(Some(name)).map(|account| &*account.personal),
            Holder::Enforcer => Err(Refusal::NotFound("scope")),
        }
    }

    /// The scopes at or below `path` in which the viewer has a role.
    pub fn scopes(&self, path: &ScopePath) -> impl Iterator<Item = (&ScopePath, ScopeKind)> {
        self.scopes_within(path, usize::MAX)
    }

    /// The same, down to `levels` below it.
    pub fn scopes_within(
        &self,
        path: &ScopePath,
        levels: usize,
    ) -> impl Iterator<Item = (&ScopePath, ScopeKind)> {
        self.world.visible(&self.actor, path, levels).map(|scope| (&scope.path, scope.kind))
    }

    /// Everyone with a role in the scope, and where each has it from.
    pub fn members(&self, path: &ScopePath) -> Result<Vec<(&Username, Role, &ScopePath)>, Refusal> {
        self.scope(path)?;
        let members = self.world.chain(path).flat_map(|scope| {
            scope.members.iter().map(|(username, role)| (username, *role, &scope.path))
        });
        Ok(members.collect())
    }

    /// The named account, or the viewer's own.
    pub fn account(&self, username: Option<&Username>) -> Result<&Account, Refusal> {
        match (username, &self.actor) {
            (Some(name), _) | (None, Actor::User(name)) => {
                self.world.own_account(&self.actor, name)
            }
            (None, _) => Err(Refusal::NotFound("user")),
        }
    }

    pub fn accounts(&self) -> Result<impl Iterator<Item = &Account>, Refusal> {
        self.world.require_admin(&self.actor, "list users")?;
        Ok(self.world.accounts())
    }
}
