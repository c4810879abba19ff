//! Reads the world, whole or as recent changes.

use std::collections::HashMap;
use std::sync::Arc;

use toolgate_domain::{
    AgentGrant, Change, Credential, Registration, Revision, Rule, RuleId, ScopePath, Settings,
    User, World,
};
use toolgate_ports::Delta;

use crate::connection::{Connection, Required, Row, corrupt, values};
use crate::{Result, rules};

type Reader = fn(&mut Row) -> Result<Change>;

/// In an order where each row names only what is already loaded.
const TABLES: [(&str, Reader); 8] = [
    ("SELECT username, admin, disabled, subject FROM users", user),
    (
        "SELECT id, username, name, surface, scope, secret_hash, created_at, expires_at, revoked_at
         FROM tokens",
        credential,
    ),
    ("SELECT path, kind, created_in FROM scopes WHERE parent_id IS NOT NULL ORDER BY path", scope),
    (
        "SELECT path, tool_approval, tool_approval_locked, auto_mode, auto_mode_locked,
                auto_mode_groups, auto_mode_unattended, record_arguments, subgroups_may_loosen
         FROM scopes",
        settings,
    ),
    ("SELECT path, applied_digest FROM scopes WHERE applied_digest IS NOT NULL", applied),
    ("SELECT path, username, role FROM members JOIN scopes ON scopes.id = scope_id", member),
    (
        "SELECT path, name, action_type, pin, definition FROM mcp_tools JOIN scopes ON scopes.id = scope_id",
        mcp_tool,
    ),
    (rules::SELECT, rules::read),
];

pub async fn revision(db: &mut Connection) -> Result<Revision> {
    db.integer("SELECT revision FROM instance").await
}

pub async fn world(db: &mut Connection) -> Result<World> {
    let mut world = World::default();
    world.revision = revision(db).await?;
    let mut seen = HashMap::new();
    for (sql, read) in TABLES {
        db.each(sql, values![], |row| world.apply(&shared(read(row)?, &mut seen)).map_err(corrupt))
            .await?;
    }
    Ok(world)
}

/// Many projects say the same thing, and one copy of it will do.
fn shared(mut change: Change, seen: &mut HashMap<RuleId, Vec<Arc<Rule>>>) -> Change {
    const VARIANTS: usize = 8;
    if let Change::PutRule { rule, .. } = &mut change {
        let variants = seen.entry(rule.id()).or_insert_with(|| Vec::with_capacity(1));
        match variants.iter().find(|known| *known == rule) {
            Some(known) => *rule = known.clone(),
            None => variants.extend((variants.len() < VARIANTS).then(|| rule.clone())),
        }
    }
    change
}

pub async fn changes_since(db: &mut Connection, since: Revision) -> Result<Option<Delta>> {
    let revision = revision(db).await?;
    let sql = "SELECT changes FROM recent_changes WHERE revision > ? ORDER BY revision";
    // The log is only a shortcut: if another version wrote an entry, a full load takes over.
    let commits = db.all(sql, values![since], |row| Ok(row.json::<Vec<Change>>().ok().flatten()));
    let commits: Vec<_> = commits.await?.into_iter().flatten().collect();
    let complete = since + commits.len() as i64 == revision;
    Ok(complete.then(|| Delta { revision, changes: commits.into_iter().flatten().collect() }))
}

fn path(row: &mut Row) -> Result<ScopePath> {
    row.parsed().required()
}

fn user(row: &mut Row) -> Result<Change> {
    let user = User {
        username: row.parsed().required()?,
        admin: row.flag().required()?,
        disabled: row.flag().required()?,
        subject: row.parsed()?,
    };
    Ok(Change::PutUser { user })
}

fn credential(row: &mut Row) -> Result<Change> {
    let credential = Credential {
        id: row.parsed().required()?,
        username: row.parsed().required()?,
        name: row.parsed().required()?,
        agent: {
            let (surface, scope) = (row.parsed()?, row.parsed()?);
            surface.map(|surface| AgentGrant { surface, scope })
        },
        secret_hash: row.parsed().required()?,
        created_at: row.time().required()?,
        expires_at: row.time().required()?,
        revoked_at: row.time()?,
    };
    Ok(Change::PutCredential { credential: Arc::new(credential) })
}

fn scope(row: &mut Row) -> Result<Change> {
    let (path, kind) = (path(row)?, row.parsed().required()?);
    Ok(Change::CreateScope { path, kind, created_in: row.integer().required()? })
}

fn settings(row: &mut Row) -> Result<Change> {
    let path = path(row)?;
    let settings = Settings {
        tool_approval: row.parsed()?,
        tool_approval_locked: row.flag().required()?,
        auto_mode: row.flag()?,
        auto_mode_locked: row.flag().required()?,
        auto_mode_groups: row.groups()?,
        auto_mode_unattended: row.flag()?,
        record_arguments: row.flag()?,
        subgroups_may_loosen: row.flag()?,
    };
    Ok(Change::SetSettings { path, settings })
}

fn applied(row: &mut Row) -> Result<Change> {
    Ok(Change::MarkApplied { path: path(row)?, digest: row.parsed().required()? })
}

fn member(row: &mut Row) -> Result<Change> {
    Ok(Change::SetMember {
        path: path(row)?,
        username: row.parsed().required()?,
        role: row.parsed()?,
    })
}

fn mcp_tool(row: &mut Row) -> Result<Change> {
    let (path, name) = (path(row)?, row.parsed().required()?);
    let (action_type, pin, definition) =
        (row.parsed().required()?, row.parsed()?, row.text()?.map(Into::into));
    Ok(Change::SetMcpTool {
        path,
        name,
        registration: Some(Registration { action_type, pin, definition }),
    })
}
