//! Receipts as rows.

use toolgate_domain::{AuditReach, Basis, Receipt, Username, Verdict};
use toolgate_ports::{Entry, Numbered, ReceiptQuery};

use crate::connection::{
    Connection, Intent, ROWS_AT_ONCE, Required, Row, Value, corrupt, repeated, to_json, values,
};
use crate::log::Search;
use crate::{Result, SqlStore};

const COLUMNS: &str = "receipt_id, created_at, revision, session_id, username, scope, tool, \
                       verdict, basis, details, recorded_call";

/// Each column that is fetched costs more than its bytes, and none that is joined here holds a line break.
pub const FETCHED: &str = "created_at, revision, \
    receipt_id || '\n' || session_id || '\n' || username || '\n' || scope || '\n' || tool || '\n' || \
    verdict || '\n' || basis || '\n' || details, recorded_call";
const MARKS: &str = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
const ONCE: &str = "ON CONFLICT (receipt_id) DO NOTHING";

fn row(receipt: &Receipt) -> Result<Vec<Value>> {
    Ok(values![
        id_text(receipt.id),
        receipt.at,
        receipt.revision,
        id_text(receipt.session),
        receipt.username.as_str(),
        receipt.scope.as_str(),
        receipt.tool.as_str(),
        receipt.verdict.as_str(),
        receipt.basis.as_str(),
        to_json(&receipt.details)?,
        receipt.call.clone(),
    ])
}

fn id_text(id: uuid::Uuid) -> String {
    id.as_hyphenated().encode_lower(&mut [0; 36]).to_owned()
}

pub async fn append(db: &mut Connection, receipts: &[&Receipt]) -> Result<()> {
    db.insert(
        [&format!("INSERT INTO receipts ({COLUMNS}) VALUES"), MARKS, ONCE],
        receipts,
        |receipt| row(receipt),
    )
    .await
}

/// The usual group is one receipt from each of some decisions, all of them fresh. This writes such
/// a group in one round trip in place of four, and writes nothing of any other.
pub async fn append_if_all_fresh(store: &SqlStore, entries: &[Entry]) -> Result<bool> {
    let Some(revision) = entries.first().and_then(|entry| entry.revision) else { return Ok(false) };
    let mut versions = std::collections::BTreeMap::new();
    let is_usual = |entry: &Entry| {
        entry.is_one_receipt()
            && entry.revision == Some(revision)
            && *versions.entry(entry.session.id).or_insert(entry.read_version) == entry.read_version
    };
    if entries.len() > ROWS_AT_ONCE || !entries.iter().all(is_usual) {
        return Ok(false);
    }
    let mut values = Vec::with_capacity(entries.len() * 12 + 3);
    for receipt in entries.iter().flat_map(|entry| &entry.receipts) {
        values.extend(row(receipt)?);
    }
    // Versions only rise, so if as many sessions have the same sum, each has the same version.
    values.extend(values![revision, versions.len() as i64, versions.values().sum::<i64>()]);
    values.extend(entries.iter().map(|entry| id_text(entry.session.id).into()));
    let sql = format!(
        "INSERT INTO receipts ({COLUMNS}) SELECT * FROM (VALUES {}) AS new
        WHERE (SELECT revision FROM instance) = ?
        AND (SELECT COUNT(*) = ? AND SUM(version) = ? FROM sessions WHERE id IN ({})) {ONCE}",
        repeated(MARKS, entries.len()),
        repeated("?", entries.len())
    );
    Ok(store.open(Intent::WriteOnce).await?.change(&sql, values).await? > 0)
}

pub async fn search(
    db: &mut Connection,
    reach: &AuditReach,
    query: &ReceiptQuery,
) -> Result<Vec<Numbered<Receipt>>> {
    Search::new(reach, query.page)
        .and("receipt_id = ?", query.id.map(|id| id.to_string()))
        .and("session_id = ?", query.session.map(|id| id.to_string()))
        .and("username = ?", query.username.as_ref().map(Username::as_str))
        .and("tool = ?", query.tool.as_deref())
        .and("verdict = ?", query.verdict.map(Verdict::as_str))
        .and("basis = ?", query.basis.map(Basis::as_str))
        .run(db, "receipts", FETCHED, read)
        .await
}

/// The texts that [`FETCHED`] joins.
pub fn unjoined<'r>(row: &mut Row<'r>) -> Result<[&'r str; 8]> {
    let mut joined = row.text().required()?.splitn(8, '\n');
    Ok([(); 8].map(|()| joined.next().unwrap_or_default()))
}

fn read(row: &mut Row) -> Result<Receipt> {
    let (at, revision) = (row.time().required()?, row.integer().required()?);
    let [id, session, username, scope, tool, verdict, basis, details] = unjoined(row)?;
    Ok(Receipt {
        id: id.parse().map_err(corrupt)?,
        at,
        revision,
        session: session.parse().map_err(corrupt)?,
        username: username.parse().map_err(corrupt)?,
        scope: scope.parse().map_err(corrupt)?,
        tool: tool.into(),
        verdict: verdict.parse().map_err(corrupt)?,
        basis: basis.parse().map_err(corrupt)?,
        details: serde_json::from_str(details).map_err(corrupt)?,
        call: row.text()?.map(Into::into),
    })
}
