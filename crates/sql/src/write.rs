//! Commits a planned change.

use toolgate_domain::{Change, Credential, Planned, ScopePath, Settings, ToolApproval};
use toolgate_ports::Commit;

use crate::connection::{Connection, Value, group_names, to_json, values};
use crate::{Result, activity, log, rules};

/// How far a replica can fall behind, in commits, and still catch up without a reload.
const RECENT_COMMITS: i64 = 10_000;
/// Past this many changes, a reload costs a replica no more than replaying them.
const LARGEST_RECENT_COMMIT: usize = 20_000;

pub async fn commit(mut db: Connection, planned: &Planned) -> Result<Commit> {
    let revision = planned.world.revision;
    // This row's lock puts writers in a line.
    let sql = "UPDATE instance SET revision = ? WHERE revision = ? RETURNING revision";
    if db.all(sql, values![revision, revision - 1], |_| Ok(())).await?.is_empty() {
        return db.commit().await.map(|()| Commit::Conflict);
    }

    let mut new_rules = Vec::new();
    for change in &planned.changes {
        if let Change::PutRule { holder, rule } = change {
            new_rules.push((holder, &**rule));
        } else {
            rules::put(&mut db, std::mem::take(&mut new_rules)).await?;
            apply(&mut db, change).await?;
        }
    }
    rules::put(&mut db, new_rules).await?;
    log::append_events(&mut db, &planned.events.iter().collect::<Vec<_>>()).await?;

    if planned.changes.len() <= LARGEST_RECENT_COMMIT {
        let sql = "INSERT INTO recent_changes (revision, changes) VALUES (?, ?)";
        db.execute(sql, values![revision, to_json(&planned.changes)?]).await?;
    }
    if revision % 100 == 0 {
        let sql = "DELETE FROM recent_changes WHERE revision <= ?";
        db.execute(sql, values![revision - RECENT_COMMITS]).await?;
    }
    db.commit().await?;
    Ok(Commit::Done)
}

async fn apply(db: &mut Connection, change: &Change) -> Result<()> {
    let (sql, values) = match change {
        Change::PutRule { holder, rule } => return rules::put(db, vec![(holder, rule)]).await,
        Change::DeleteRule { holder, id } => return rules::delete(db, holder, *id).await,
        Change::CreateScope { path, kind, created_in } => {
            // Counts that were on their way when a scope of this name was deleted.
            activity::forget(db, path).await?;
            let sql = "INSERT INTO scopes (parent_id, path, kind, created_in)
                VALUES ((SELECT id FROM scopes WHERE path = ?), ?, ?, ?)";
            let parent = path.parent().map(|parent| parent.to_string());
            (sql, values![parent, path.as_str(), kind.as_str(), *created_in])
        }
        Change::DeleteScope { path } => {
            activity::forget(db, path).await?;
            ("DELETE FROM scopes WHERE path = ?", values![path.as_str()])
        }
        Change::SetSettings { path, settings } => set_settings(path, settings),
        Change::EraseArguments { path, since, until, username } => {
            let reach = toolgate_domain::AuditReach { scope: path.clone(), since: *since };
            return crate::erasures::begin(db, &reach, *until, username.as_ref()).await;
        }
        Change::MarkApplied { path, digest } => (
            "UPDATE scopes SET applied_digest = ? WHERE path = ?",
            values![digest.to_string(), path.as_str()],
        ),
        Change::SetMcpTool { path, name, registration: Some(it) } => (
            "INSERT INTO mcp_tools (scope_id, name, action_type, pin, definition)
             VALUES ((SELECT id FROM scopes WHERE path = ?), ?, ?, ?, ?)
             ON CONFLICT (scope_id, name) DO UPDATE SET action_type = excluded.action_type,
                 pin = excluded.pin, definition = excluded.definition",
            values![
                path.as_str(),
                name.as_str(),
                it.action_type.as_str(),
                it.pin.map(|pin| pin.to_string()),
                it.definition.as_deref()
            ],
        ),
        Change::SetMcpTool { path, name, registration: None } => (
            "DELETE FROM mcp_tools WHERE scope_id = (SELECT id FROM scopes WHERE path = ?) AND name = ?",
            values![path.as_str(), name.as_str()],
        ),
        Change::PutUser { user } => (
            "INSERT INTO users (username, admin, disabled, subject) VALUES (?, ?, ?, ?)
             ON CONFLICT (username) DO UPDATE SET admin = excluded.admin,
                 disabled = excluded.disabled, subject = excluded.subject",
            values![user.username.as_str(), user.admin, user.disabled, user.subject.clone()],
        ),
        Change::SetMember { path, username, role: Some(role) } => (
            "INSERT INTO members (scope_id, username, role)
             VALUES ((SELECT id FROM scopes WHERE path = ?), ?, ?)
             ON CONFLICT (scope_id, username) DO UPDATE SET role = excluded.role",
            values![path.as_str(), username.as_str(), role.as_str()],
        ),
        Change::SetMember { path, username, role: None } => (
            "DELETE FROM members
             WHERE scope_id = (SELECT id FROM scopes WHERE path = ?) AND username = ?",
            values![path.as_str(), username.as_str()],
        ),
        Change::PutCredential { credential } => put_credential(credential),
        Change::DeleteCredential { credential } => {
            ("DELETE FROM tokens WHERE id = ?", values![credential.id.to_string()])
        }
    };
    db.execute(sql, values).await
}

fn set_settings(path: &ScopePath, settings: &Settings) -> (&'static str, Vec<Value>) {
    let sql = "UPDATE scopes SET tool_approval = ?, tool_approval_locked = ?, auto_mode = ?,
                   auto_mode_locked = ?, auto_mode_groups = ?, auto_mode_unattended = ?,
                   record_arguments = ?, subgroups_may_loosen = ?
               WHERE path = ?";
    let values = values![
        settings.tool_approval.map(ToolApproval::as_str),
        settings.tool_approval_locked,
        settings.auto_mode,
        settings.auto_mode_locked,
        settings.auto_mode_groups.map(group_names),
        settings.auto_mode_unattended,
        settings.record_arguments,
        settings.subgroups_may_loosen,
        path.as_str(),
    ];
    (sql, values)
}

fn put_credential(credential: &Credential) -> (&'static str, Vec<Value>) {
    let sql = "INSERT INTO tokens
                   (id, username, name, surface, scope, secret_hash, created_at, expires_at, revoked_at)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (id) DO UPDATE SET revoked_at = excluded.revoked_at";
    let agent = credential.agent.as_ref();
    let values = values![
        credential.id.to_string(),
        credential.username.as_str(),
        credential.name.as_str(),
        agent.map(|grant| grant.surface.as_str()),
        agent.and_then(|grant| grant.scope.as_ref()).map(ScopePath::as_str),
        credential.secret_hash.to_string(),
        credential.created_at,
        credential.expires_at,
        credential.revoked_at,
    ];
    (sql, values)
}
