//! Pending approval requests as rows.

use toolgate_domain::ApprovalRequest;
use toolgate_ports::{Entry, RequestQuery};

use crate::Result;
use crate::connection::{Connection, Required, Row, values};

const COLUMNS: &str = "id, session_id, username, scope, created_at, expires_at, sealed_call";

pub async fn open_and_close(db: &mut Connection, entries: &[&Entry]) -> Result<()> {
    let opened: Vec<_> = entries.iter().filter_map(|entry| entry.opens.as_ref()).collect();
    let head = format!("INSERT INTO approval_requests ({COLUMNS}) VALUES");
    db.insert([&head, "(?, ?, ?, ?, ?, ?, ?)", ""], &opened, |request| {
        let ApprovalRequest { id, session, username, scope, created_at, expires_at, sealed } =
            request;
        Ok(values![
            id.to_string(),
            session.to_string(),
            username.as_str(),
            scope.as_str(),
            *created_at,
            *expires_at,
            sealed.as_str()
        ])
    })
    .await?;
    for entry in entries {
        if let Some(id) = entry.closes {
            db.execute("DELETE FROM approval_requests WHERE id = ?", values![id.to_string()])
                .await?;
        }
    }
    Ok(())
}

pub async fn pending(db: &mut Connection, query: &RequestQuery) -> Result<Vec<ApprovalRequest>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM approval_requests
         WHERE username = ? AND id = COALESCE(?, id) AND expires_at > ? ORDER BY id DESC LIMIT ?"
    );
    let id = query.id.map(|id| id.to_string());
    db.all(&sql, values![query.username.as_str(), id, query.now, query.limit as i64], read).await
}

fn read(row: &mut Row) -> Result<ApprovalRequest> {
    Ok(ApprovalRequest {
        id: row.parsed().required()?,
        session: row.parsed().required()?,
        username: row.parsed().required()?,
        scope: row.parsed().required()?,
        created_at: row.time().required()?,
        expires_at: row.time().required()?,
        sealed: row.parsed().required()?,
    })
}
