use std::ops::Bound;
use std::sync::Arc;

use imbl::{HashMap, OrdMap};
use uuid::Uuid;

use crate::{
    Actor, Change, Credential, Digest, Holder, Invalid, Layer, Policy, Revision, Role, RuleSet,
    ScopeKind, ScopePath, User, Username,
};

#[derive(Debug, Clone)]
pub struct Scope {
    pub path: ScopePath,
    pub kind: ScopeKind,
    pub created_in: Revision,
    pub layer: Arc<Layer>,
    pub members: OrdMap<Username, Role>,
    /// The digest of the policy file last applied here.
    pub applied: Option<Digest>,
}

#[derive(Debug, Clone)]
pub struct Account {
    pub user: User,
    pub personal: Arc<Layer>,
    pub credentials: OrdMap<Uuid, Arc<Credential>>,
}

/// Everything that a verdict or a permission depends on. Copies share structure, so an edit
/// costs the same however large the instance is.
#[derive(Debug, Clone)]
pub struct World {
    pub revision: Revision,
    scopes: OrdMap<ScopePath, Arc<Scope>>,
    accounts: OrdMap<Username, Arc<Account>>,
    credentials: HashMap<Digest, Arc<Credential>>,
    rules_by_tenant: HashMap<String, usize>,
}

impl Default for World {
    /// An instance with nothing in it.
    fn default() -> Self {
        let (scopes, accounts, credentials, rules_by_tenant) = Default::default();
        let mut world = Self { revision: 0, scopes, accounts, credentials, rules_by_tenant };
        world.insert_scope(ScopePath::instance(), ScopeKind::Instance, 0);
        world
    }
}

impl World {
    pub fn scope(&self, path: &str) -> Option<&Scope> {
        self.scopes.get(path).map(Arc::as_ref)
    }

    /// The scopes that exist on the way from the instance down to `path`.
    pub fn chain<'w>(&'w self, path: &ScopePath) -> impl Iterator<Item = &'w Scope> {
        path.lineage().map_while(|path| self.scope(path))
    }

    /// `path` and every scope below it, in path order.
    pub fn subtree<'w>(&'w self, path: &ScopePath) -> impl Iterator<Item = &'w Scope> + use<'w> {
        let (low, high) = path.descendant_bounds();
        let bounds = (Bound::Excluded(low.as_str()), Bound::Excluded(high.as_str()));
        let below: Vec<_> = self.scopes.range::<_, str>(bounds).map(|(_, s)| &**s).collect();
        self.scope(path.as_str()).into_iter().chain(below)
    }

    /// The scopes that pass `test`, which asks about the actor's role, and lie below no other that does.
    pub fn tops(&self, actor: &Actor, test: impl Fn(&ScopePath) -> bool) -> Vec<&ScopePath> {
        if let Some(instance) = self.scope("/").filter(|it| test(&it.path)) {
            return vec![&instance.path];
        }
        // Below a top-level group, a role starts only where it was given.
        let may_start = |scope: &&Arc<Scope>| {
            !scope.path.as_str().contains('/')
                || matches!(actor, Actor::User(name) if scope.members.contains_key(name))
        };
        let mut tops: Vec<&ScopePath> = Vec::new();
        for path in self.scopes.values().filter(may_start).map(|scope| &scope.path) {
            if test(path) && !path.parent().is_some_and(|parent| test(&parent)) {
                tops.push(path);
            }
        }
        tops
    }

    /// The rules that bind `path`, and with a user their personal ones too.
    pub fn policy(&self, path: &ScopePath, user: Option<&Username>) -> Policy {
        let personal = user.and_then(|name| self.account(name)).map(|account| &account.personal);
        let mut layers = Vec::with_capacity(path.depth() + 2);
        layers.extend(self.chain(path).map(|scope| &scope.layer).chain(personal).cloned());
        Policy::new(layers)
    }

    pub fn layer(&self, holder: &Holder) -> Option<&Layer> {
        match holder {
            Holder::Scope(path) => self.scope(path.as_str()).map(|scope| &*scope.layer),
            Holder::User(name) => self.account(name).map(|account| &*account.personal),
            Holder::Enforcer => None,
        }
    }

    pub fn account(&self, username: &Username) -> Option<&Account> {
        self.accounts.get(username).map(Arc::as_ref)
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.accounts.values().map(Arc::as_ref)
    }

    pub fn credential(&self, secret_hash: &Digest) -> Option<&Arc<Credential>> {
        self.credentials.get(secret_hash)
    }

    pub fn credentials(&self) -> impl Iterator<Item = &Arc<Credential>> {
        self.credentials.values()
    }

    /// Fails if the change names something that is not there; the world is then unchanged.
    pub fn apply(&mut self, change: &Change) -> Result<(), Invalid> {
        match change.clone() {
            Change::CreateScope { path, kind, created_in } => {
                self.scope_mut(&path.parent().unwrap_or_else(ScopePath::instance))?;
                self.insert_scope(path, kind, created_in);
            }
            Change::DeleteScope { path } => {
                let doomed: Vec<_> = self.subtree(&path).map(|scope| scope.path.clone()).collect();
                for path in doomed {
                    let rules =
                        self.scopes.remove(&path).map_or(0, |scope| scope.layer.rules.len());
                    self.recount(&path, rules, 0);
                }
            }
            Change::SetSettings { path, settings } => {
                self.layer_mut(&Holder::Scope(path))?.settings = settings;
            }
            Change::MarkApplied { path, digest } => self.scope_mut(&path)?.applied = Some(digest),
            Change::EraseArguments { .. } => {}
            Change::PutRule { holder, rule } => {
                self.edit_rules(&holder, |rules| rules.insert(rule))?
            }
            Change::DeleteRule { holder, id } => {
                self.edit_rules(&holder, |rules| rules.remove(id))?
            }
            Change::SetMcpTool { path, name, registration } => {
                set(&mut self.layer_mut(&Holder::Scope(path))?.mcp_tools, name, registration);
            }
            Change::PutUser { user } => self.put_user(user),
            Change::DeleteCredential { credential } => {
                self.account_mut(&credential.username)?.credentials.remove(&credential.id);
                self.credentials.remove(&credential.secret_hash);
            }
            Change::SetMember { path, username, role } => {
                self.account_mut(&username)?;
                set(&mut self.scope_mut(&path)?.members, username, role);
            }
            Change::PutCredential { credential } => {
                let account = self.account_mut(&credential.username)?;
                account.credentials.insert(credential.id, credential.clone());
                self.credentials.insert(credential.secret_hash, credential);
            }
        }
        Ok(())
    }

    /// The changes that build this world from an empty one.
    pub fn contents(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for account in self.accounts() {
            changes.push(Change::PutUser { user: account.user.clone() });
            let credentials = account.credentials.values().cloned();
            changes.extend(credentials.map(|credential| Change::PutCredential { credential }));
            changes.extend(rule_changes(&account.personal));
        }
        for scope in self.scopes.values() {
            let path = || scope.path.clone();
            if !scope.path.is_instance() {
                let Scope { kind, created_in, .. } = **scope;
                changes.push(Change::CreateScope { path: path(), kind, created_in });
            }
            changes.push(Change::SetSettings { path: path(), settings: scope.layer.settings });
            changes
                .extend(scope.applied.map(|digest| Change::MarkApplied { path: path(), digest }));
            changes.extend(scope.members.iter().map(|(username, role)| Change::SetMember {
                path: path(),
                username: username.clone(),
                role: Some(*role),
            }));
            changes.extend(scope.layer.mcp_tools.iter().map(|(name, registration)| {
                Change::SetMcpTool {
                    path: path(),
                    name: name.clone(),
                    registration: Some(registration.clone()),
                }
            }));
            changes.extend(rule_changes(&scope.layer));
        }
        changes
    }

    pub fn rules_in_tenant(&self, path: &ScopePath) -> usize {
        self.rules_by_tenant.get(path.tenant()).copied().unwrap_or(0)
    }

    fn edit_rules(
        &mut self,
        holder: &Holder,
        edit: impl FnOnce(&mut RuleSet),
    ) -> Result<(), Invalid> {
        let rules = &mut self.layer_mut(holder)?.rules;
        let before = rules.len();
        edit(rules);
        let after = rules.len();
        holder.scope().into_iter().for_each(|path| self.recount(path, before, after));
        Ok(())
    }

    fn recount(&mut self, path: &ScopePath, before: usize, after: usize) {
        let count = self.rules_by_tenant.entry(path.tenant().into()).or_default();
        *count = *count + after - before;
    }

    fn insert_scope(&mut self, path: ScopePath, kind: ScopeKind, created_in: Revision) {
        let layer = Arc::new(Layer::new(Holder::Scope(path.clone())));
        let members = OrdMap::new();
        let scope = Scope { path: path.clone(), kind, created_in, layer, members, applied: None };
        self.scopes.insert(path, Arc::new(scope));
    }

    fn put_user(&mut self, user: User) {
        let username = user.username.clone();
        if let Ok(account) = self.account_mut(&username) {
            account.user = user;
        } else {
            let personal = Arc::new(Layer::new(Holder::User(username.clone())));
            let account = Account { user, personal, credentials: OrdMap::new() };
            self.accounts.insert(username, Arc::new(account));
        }
    }

    fn scope_mut(&mut self, path: &ScopePath) -> Result<&mut Scope, Invalid> {
        let scope = self.scopes.get_mut(path).map(Arc::make_mut);
        scope.ok_or_else(|| Invalid(format!("there is no scope {path}")))
    }

    fn account_mut(&mut self, username: &Username) -> Result<&mut Account, Invalid> {
        let account = self.accounts.get_mut(username).map(Arc::make_mut);
        account.ok_or_else(|| Invalid(format!("there is no user {username}")))
    }

    fn layer_mut(&mut self, holder: &Holder) -> Result<&mut Layer, Invalid> {
        Ok(Arc::make_mut(match holder {
            Holder::Scope(path) => &mut self.scope_mut(path)?.layer,
            Holder::User(name) => &mut self.account_mut(name)?.personal,
            Holder::Enforcer => return Err(Invalid(format!("{holder} cannot be changed"))),
        }))
    }
}

fn set<K: Ord + Clone, V: Clone>(map: &mut OrdMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}

fn rule_changes(layer: &Layer) -> impl Iterator<Item = Change> {
    let put = |rule| Change::PutRule { holder: layer.holder.clone(), rule };
    layer.rules.iter().map(|(_, rule)| rule.clone()).map(put)
}
