//! The record as its hash chains read it, their checkpoints, and the deletion of what has expired.

use std::collections::BTreeSet;

use toolgate_domain::{Chain, Expired, LogRow, Timestamp, limits};
use toolgate_ports::{LogEnd, SignedCheckpoint};

use crate::connection::{Connection, Required, Row, Value, values};
use crate::{Result, log, receipts};

/// Few enough that deleting them holds up no decision.
const DELETED_AT_ONCE: usize = 1000;

pub async fn end(db: &mut Connection) -> Result<LogEnd> {
    let sql = "SELECT (SELECT COALESCE(MAX(id), 0) FROM audit_events), (SELECT COALESCE(MAX(id), 0) FROM receipts)";
    let read = |row: &mut Row| {
        Ok(LogEnd { changes: row.integer().required()?, receipts: row.integer().required()? })
    };
    let end = db.all(sql, values![], read).await.map(|mut rows| rows.pop()).required()?;
    // Numbers are drawn before their transactions commit, so a lower one may still be on its way.
    if let Some(appenders) = db.dialect.appenders {
        let mut awaited = None;
        while awaited.as_ref().is_none_or(|left: &BTreeSet<String>| !left.is_empty()) {
            if awaited.is_some() {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
            let open =
                db.all(appenders, values![], |row| row.parsed().required()).await?.into_iter();
            awaited = Some(
                open.filter(|it| awaited.as_ref().is_none_or(|left| left.contains(it))).collect(),
            );
        }
    }
    Ok(end)
}

fn texts<'r, const N: usize>(row: &mut Row<'r>) -> Result<[&'r str; N]> {
    let mut texts = [""; N];
    for text in &mut texts {
        *text = row.text().required()?;
    }
    Ok(texts)
}

pub async fn rows(
    db: &mut Connection,
    chain: Chain,
    after: i64,
    through: i64,
    most: usize,
) -> Result<Vec<LogRow>> {
    let (columns, table) = match chain {
        Chain::Change => (log::EVENT_COLUMNS, "audit_events"),
        Chain::Receipt => (receipts::FETCHED, "receipts"),
    };
    let sql =
        format!("SELECT id, {columns} FROM {table} WHERE id > ? AND id <= ? ORDER BY id LIMIT ?");
    let read = |row: &mut Row| {
        let (number, at, revision) =
            (row.integer().required()?, row.time().required()?, row.integer().required()?);
        Ok(match chain {
            Chain::Change => {
                LogRow::of_change(number, at, revision, texts(row)?, [row.text()?, row.text()?])
            }
            Chain::Receipt => {
                let [texts @ .., details] = receipts::unjoined(row)?;
                LogRow::of_receipt(number, at, revision, texts, details, row.text()?)
            }
        })
    };
    db.all(&sql, values![after, through, most as i64], read).await
}

async fn select(
    db: &mut Connection,
    rest: &str,
    values: Vec<Value>,
) -> Result<Vec<SignedCheckpoint>> {
    let read = |row: &mut Row| {
        Ok(SignedCheckpoint {
            number: row.integer().required()?,
            at: row.time().required()?,
            last_receipt: row.integer().required()?,
            signed: row.parsed().required()?,
        })
    };
    db.all(
        &format!("SELECT number, created_at, last_receipt, signed FROM checkpoints {rest}"),
        values,
        read,
    )
    .await
}

pub async fn checkpoints(
    db: &mut Connection,
    from: i64,
    most: usize,
) -> Result<Vec<SignedCheckpoint>> {
    select(db, "WHERE number >= ? ORDER BY number LIMIT ?", values![from, most as i64]).await
}

pub async fn latest(
    db: &mut Connection,
    until: Option<Timestamp>,
) -> Result<Option<SignedCheckpoint>> {
    let (rest, values) = match until {
        Some(time) => {
            ("WHERE created_at <= ? ORDER BY created_at DESC, number DESC LIMIT 1", values![time])
        }
        None => ("ORDER BY number DESC LIMIT 1", values![]),
    };
    Ok(select(db, rest, values).await?.pop())
}

pub async fn add(db: &mut Connection, checkpoint: &SignedCheckpoint) -> Result<bool> {
    let SignedCheckpoint { number, at, last_receipt, signed } = checkpoint.clone();
    let sql =
        "INSERT INTO checkpoints (number, created_at, last_receipt, signed) VALUES (?, ?, ?, ?)
        ON CONFLICT (number) DO NOTHING";
    Ok(db.change(sql, values![number, at, last_receipt, signed]).await? > 0)
}

pub async fn sweep(mut db: Connection, now: Timestamp, expired: &Expired) -> Result<bool> {
    // A session's id starts with its time of birth, so the young need no look and no index.
    let born = (now - limits::SESSION_IDLE).timestamp_millis().unsigned_abs();
    let youngest = uuid::Builder::from_unix_timestamp_millis(born, &[0xff; 10]).into_uuid();
    let mut has_more = false;
    for (table, key, condition, values) in [
        ("approval_requests", "id", "expires_at <= ?", values![now]),
        ("sessions", "id", "id <= ? AND expires_at <= ?", values![youngest.to_string(), now]),
        ("receipts", "id", "id <= ?", values![expired.receipts.row]),
        ("checkpoints", "number", "number < ?", values![expired.checkpoint]),
    ] {
        let some = format!(
            "SELECT {key} FROM {table} WHERE {condition} ORDER BY {key} LIMIT {DELETED_AT_ONCE}"
        );
        let sql = format!("DELETE FROM {table} WHERE {key} IN ({some}) RETURNING 1");
        has_more |= db.all(&sql, values, |_| Ok(())).await?.len() == DELETED_AT_ONCE;
    }
    db.commit().await.map(|()| has_more)
}
