//! Users and roles from an identity provider.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::Plan;
use crate::error::quoted;
use crate::{Invalid, Refusal, Role, ScopePath, User, Username};

/// Someone whom the provider has vouched for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// The provider's lasting name for them, which a username is bound to at first use.
    pub subject: String,
    pub username: Username,
    pub groups: Vec<String>,
}

/// `GROUP=ROLE:SCOPE` or `GROUP=admin`. The group `*` is everyone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RoleMapping {
    group: String,
    /// Absent for an instance admin.
    gives: Option<(Role, ScopePath)>,
}

impl FromStr for RoleMapping {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed = || {
            Invalid(format!(
                "{} is not a role mapping: write GROUP=ROLE:SCOPE, or GROUP=admin",
                quoted(text)
            ))
        };
        let (group, gives) = text.rsplit_once('=').ok_or_else(malformed)?;
        let gives = match gives.split_once(':') {
            Some((role, scope)) => Some((role.parse()?, scope.parse()?)),
            None if gives.trim().eq_ignore_ascii_case("admin") => None,
            None => return Err(malformed()),
        };
        Ok(Self { group: group.trim().into(), gives })
    }
}

impl Plan {
    /// Makes or finds the user, and gives them exactly the mapped role in each scope that a mapping names.
    pub fn sign_on(
        &mut self,
        Identity { subject, username, groups }: &Identity,
        mappings: &[RoleMapping],
    ) -> Result<(), Refusal> {
        let applies =
            |mapping: &RoleMapping| mapping.group == "*" || groups.contains(&mapping.group);
        let refuse =
            |why: &str| Err(Refusal::Forbidden(format!("{username} cannot sign in: {why}")));
        match self.world.account(username).map(|account| &account.user) {
            None if !mappings.iter().any(applies) => {
                return refuse("none of your groups has a role here; ask an admin");
            }
            None => drop(self.create_user(username.as_str(), false)?),
            Some(user) if user.disabled => return refuse("the account is disabled"),
            Some(User { subject: Some(bound), .. }) if bound != subject => {
                return refuse("the name belongs to someone else");
            }
            // Users can often choose a plain name such as `admin`, but not an address.
            Some(User { subject: None, admin: true, .. }) if !username.as_str().contains('@') => {
                return refuse("it is a local admin's name");
            }
            Some(_) => {}
        }
        let mut user = self.world.own_account(&self.actor, username)?.user.clone();
        let mut for_admins = mappings.iter().filter(|mapping| mapping.gives.is_none()).peekable();
        if for_admins.peek().is_some() {
            user.admin = for_admins.any(applies);
        }
        self.put_user(User { subject: Some(subject.clone()), ..user })?;

        let mut roles: BTreeMap<&ScopePath, Option<Role>> = BTreeMap::new();
        for (mapping, (role, scope)) in
            mappings.iter().filter_map(|mapping| Some(mapping).zip(mapping.gives.as_ref()))
        {
            let best = roles.entry(scope).or_default();
            *best = (*best).max(applies(mapping).then_some(*role));
        }
        roles.retain(|scope, _| self.world.scope(scope.as_str()).is_some());
        roles
            .into_iter()
            .try_for_each(|(scope, role)| self.set_member(scope, username.as_str(), role))
    }
}
