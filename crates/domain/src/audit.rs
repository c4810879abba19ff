use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::digest::to_json;
use crate::{Actor, Change, Credential, Holder, Revision, ScopePath, Timestamp, World};

/// Who changed what, and from what to what.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEvent {
    pub at: Timestamp,
    pub revision: Revision,
    pub actor: String,
    /// Such as `rule.updated`.
    pub action: String,
    /// Users, tokens and personal rules are logged at the instance.
    pub scope: ScopePath,
    pub subject: String,
    /// JSON text; absent when the thing did not exist.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The part of the record that someone may read: a subtree, from a revision on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditReach {
    pub scope: ScopePath,
    pub since: Revision,
}

impl AuditReach {
    pub fn covers(&self, scope: &ScopePath, revision: Revision) -> bool {
        self.scope.contains(scope) && revision >= self.since
    }
}

impl AuditEvent {
    /// Describes `change`, which is about to be applied to `world`.
    pub(crate) fn of(change: &Change, world: &World, actor: &Actor, at: Timestamp) -> Self {
        let instance = &ScopePath::instance();
        let scope_at = |path: &ScopePath| world.scope(path.as_str());
        let (noun, scope, subject, before, after) = match change {
            Change::CreateScope { path, kind, .. } => {
                (kind.as_str(), path, path.to_string(), None, json(Some(json!({ "kind": kind }))))
            }
            Change::DeleteScope { path } => {
                let noun = scope_at(path).map_or("scope", |scope| scope.kind.as_str());
                let rules: usize = world.subtree(path).map(|scope| scope.layer.rules.len()).sum();
                let held = json!({ "scopes": world.subtree(path).count(), "rules": rules });
                (noun, path, path.to_string(), json(Some(held)), None)
            }
            Change::SetSettings { path, settings } => {
                let before = scope_at(path).map(|scope| scope.layer.settings);
                ("settings", path, path.to_string(), json(before), json(Some(settings)))
            }
            Change::MarkApplied { path, digest } => {
                let before = scope_at(path).and_then(|scope| scope.applied);
                ("policy_file", path, path.to_string(), json(before), json(Some(digest)))
            }
            Change::EraseArguments { path, until, username, .. } => (
                "arguments",
                path,
                path.to_string(),
                None,
                json(Some(json!({ "until": until, "username": username }))),
            ),
            Change::PutRule { holder, rule } => {
                let before = world.layer(holder).and_then(|layer| layer.rules.get(rule.id()));
                let (scope, subject) =
                    (holder.scope().unwrap_or(instance), about(holder, &rule.target));
                ("rule", scope, subject, json(before), json(Some(rule)))
            }
            Change::DeleteRule { holder, id } => {
                let before = world.layer(holder).and_then(|layer| layer.rules.get(*id));
                let subject = before.map_or(id.to_string(), |rule| about(holder, &rule.target));
                ("rule", holder.scope().unwrap_or(instance), subject, json(before), None)
            }
            Change::SetMcpTool { path, name, registration } => {
                let before = scope_at(path).and_then(|scope| scope.layer.mcp_tools.get(name));
                ("mcp_tool", path, name.to_string(), json(before), json(registration.as_ref()))
            }
            Change::PutUser { user } => {
                let before = world.account(&user.username).map(|account| &account.user);
                ("user", instance, user.username.to_string(), json(before), json(Some(user)))
            }
            Change::SetMember { path, username, role } => {
                let before = scope_at(path).and_then(|scope| scope.members.get(username));
                ("member", path, username.to_string(), json(before), json(*role))
            }
            Change::DeleteCredential { credential } => (
                "token",
                instance,
                credential.id.to_string(),
                json(Some(without_hash(credential))),
                None,
            ),
            Change::PutCredential { credential } => {
                let before = world.credential(&credential.secret_hash).map(|old| without_hash(old));
                let after = Some(without_hash(credential));
                ("token", instance, credential.id.to_string(), json(before), json(after))
            }
        };
        let verb = match (change, &before, &after) {
            (Change::MarkApplied { .. }, ..) => "applied",
            (Change::EraseArguments { .. }, ..) => "erased",
            (Change::PutCredential { .. }, Some(_), _) => "revoked",
            (_, None, _) => "created",
            (_, _, None) => "deleted",
            _ => "updated",
        };
        Self {
            at,
            revision: world.revision,
            actor: actor.name().into(),
            action: format!("{noun}.{verb}"),
            scope: scope.clone(),
            subject,
            before,
            after,
        }
    }
}

fn json(value: Option<impl Serialize>) -> Option<String> {
    value.map(|value| to_json(&value))
}

fn about(holder: &Holder, target: &crate::Target) -> String {
    match holder {
        Holder::Scope(_) => target.to_string(),
        _ => format!("{target} in {holder}"),
    }
}

fn without_hash(credential: &Credential) -> serde_json::Value {
    json!({
        "username": credential.username,
        "name": credential.name,
        "agent": credential.agent,
        "expires_at": credential.expires_at,
        "revoked_at": credential.revoked_at,
    })
}
