//! Sessions, and the group commit of what their requests leave behind.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use toolgate_domain::{Approvals, ClientRequest, GroupSet, Revision, Session};
use toolgate_ports::{Entry, admit_entries};
use uuid::Uuid;

use crate::connection::{Connection, Required, Row, group_names, repeated, to_json, values};
use crate::{Result, log, receipts, requests};

const COLUMNS: &str = "id, username, scope, surface, mode, privileges, unprompted, agent, \
                       created_at, expires_at, approvals, version";

pub async fn record(mut db: Connection, entries: &[Entry]) -> Result<Vec<bool>> {
    let (revision, versions) = current_state(&mut db, entries).await?;
    let admitted = admit_entries(entries, revision, versions);
    let entries = entries.iter().zip(&admitted).filter_map(|(entry, keep)| keep.then_some(entry));
    let entries: Vec<&Entry> = entries.collect();

    let written = entries.iter().filter(|entry| entry.writes_session());
    let latest: BTreeMap<_, _> = written.map(|entry| (entry.session.id, &*entry.session)).collect();
    put(&mut db, &latest.into_values().collect::<Vec<_>>()).await?;
    receipts::append(
        &mut db,
        &entries.iter().flat_map(|entry| &entry.receipts).collect::<Vec<_>>(),
    )
    .await?;
    log::append_events(
        &mut db,
        &entries.iter().flat_map(|entry| &entry.events).collect::<Vec<_>>(),
    )
    .await?;
    requests::open_and_close(&mut db, &entries).await?;
    db.commit().await?;
    Ok(admitted)
}

async fn current_state(
    db: &mut Connection,
    entries: &[Entry],
) -> Result<(Revision, HashMap<Uuid, i64>)> {
    let ids: BTreeSet<Uuid> = entries.iter().map(|entry| entry.session.id).collect();
    let updates = entries.iter().any(|entry| entry.read_version > 0 && entry.writes_session());
    let lock = if updates { db.dialect.lock_rows } else { "" };
    // Lists are padded so that few distinct statements are prepared. Rows are locked in id order
    // so that replicas cannot deadlock.
    let width = ids.len().next_power_of_two();
    let sql = format!(
        "SELECT revision, held.id, version FROM instance
         LEFT JOIN (SELECT id, version FROM sessions WHERE id IN ({}) ORDER BY id {lock}) AS held ON TRUE",
        repeated("?", width)
    );
    let values = ids.iter().cycle().take(width).map(|id| id.to_string().into()).collect();
    let (mut revision, mut versions) = (None, HashMap::new());
    db.each(&sql, values, |row| {
        revision = row.integer()?;
        versions.extend(row.parsed::<Uuid>()?.zip(row.integer()?));
        Ok(())
    })
    .await?;
    Ok((Ok(revision).required()?, versions))
}

async fn put(db: &mut Connection, sessions: &[&Session]) -> Result<()> {
    let statement = [
        &format!("INSERT INTO sessions ({COLUMNS}) VALUES"),
        "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "ON CONFLICT (id) DO UPDATE SET
             mode = excluded.mode, expires_at = excluded.expires_at,
         approvals = excluded.approvals, version = excluded.version",
    ];
    let narrowed = |groups: GroupSet| (groups != GroupSet::ALL).then(|| group_names(groups));
    db.insert(statement, sessions, |session| {
        Ok(values![
            session.id.to_string(),
            session.username.as_str(),
            session.scope.as_str(),
            session.surface.as_str(),
            session.request.mode.as_str(),
            narrowed(session.request.privileges),
            narrowed(session.request.unprompted),
            session.agent.clone(),
            session.created_at,
            session.expires_at,
            (session.approvals != Approvals::default())
                .then(|| to_json(&session.approvals))
                .transpose()?,
            session.version,
        ])
    })
    .await
}

pub async fn find(db: &mut Connection, id: Uuid) -> Result<Option<Session>> {
    let sql = format!("SELECT {COLUMNS} FROM sessions WHERE id = ?");
    Ok(db.all(&sql, values![id.to_string()], read).await?.pop())
}

fn read(row: &mut Row) -> Result<Session> {
    Ok(Session {
        id: row.parsed().required()?,
        username: row.parsed().required()?,
        scope: row.parsed().required()?,
        surface: row.parsed().required()?,
        request: ClientRequest {
            mode: row.parsed().required()?,
            privileges: row.groups()?.unwrap_or(GroupSet::ALL),
            unprompted: row.groups()?.unwrap_or(GroupSet::ALL),
        },
        agent: row.parsed()?,
        created_at: row.time().required()?,
        expires_at: row.time().required()?,
        approvals: row.json()?.unwrap_or_default(),
        version: row.integer().required()?,
    })
}
