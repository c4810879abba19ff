//! Receipts as rows.

use toolgate_domain::{AuditReach, Basis, Receipt, Timestamp, Username, Verdict};
use toolgate_ports::{Numbered, ReceiptQuery};

use crate::Result;
use crate::connection::{Connection, Required, Row, to_json, values};
use crate::log::{IN_SUBTREE, Search};

const COLUMNS: &str = "receipt_id, created_at, revision, session_id, username, scope, tool, \
                       verdict, basis, details, recorded_call";

pub async fn append(db: &mut Connection, receipts: &[&Receipt]) -> Result<()> {
    let head = format!("INSERT INTO receipts ({COLUMNS}) VALUES");
    db.insert(
        [&head, "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "ON CONFLICT (receipt_id) DO NOTHING"],
        receipts,
        |receipt| {
            Ok(values![
                receipt.id.to_string(),
                receipt.at,
                receipt.revision,
                receipt.session.to_string(),
                receipt.username.as_str(),
                receipt.scope.as_str(),
                receipt.tool.as_str(),
                receipt.verdict.as_str(),
                receipt.basis.as_str(),
                to_json(&receipt.details)?,
                receipt.call.clone(),
            ])
        },
    )
    .await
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
        .run(db, "receipts", COLUMNS, read)
        .await
}

pub async fn erase_arguments(
    db: &mut Connection,
    reach: &AuditReach,
    until: Timestamp,
    username: Option<&Username>,
) -> Result<()> {
    let mut sql = "UPDATE receipts SET recorded_call = NULL WHERE recorded_call IS NOT NULL \
                   AND revision >= ? AND created_at < ? AND username = COALESCE(?, username)"
        .to_owned();
    let mut values = values![reach.since, until, username.map(Username::to_string)];
    if !reach.scope.is_instance() {
        let (low, high) = reach.scope.descendant_bounds();
        sql += &format!(" AND {IN_SUBTREE}");
        values.extend(values![reach.scope.as_str(), low, high]);
    }
    db.execute(&sql, values).await
}

fn read(row: &mut Row) -> Result<Receipt> {
    Ok(Receipt {
        id: row.parsed().required()?,
        at: row.time().required()?,
        revision: row.integer().required()?,
        session: row.parsed().required()?,
        username: row.parsed().required()?,
        scope: row.parsed().required()?,
        tool: row.parsed().required()?,
        verdict: row.parsed().required()?,
        basis: row.parsed().required()?,
        details: row.json().required()?,
        call: row.parsed()?,
    })
}
