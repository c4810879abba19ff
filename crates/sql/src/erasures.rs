//! Erasures of recorded calls. One is committed whole, and then carried out in short transactions.

use toolgate_domain::{AuditReach, Timestamp, Username};
use toolgate_ports::Page;

use crate::connection::{Connection, Intent, Required, Row, values};
use crate::log::Search;
use crate::{Result, SqlStore};

const ERASED_AT_ONCE: usize = 2000;
const SEARCHED_AT_ONCE: i64 = 200_000;

pub async fn begin(
    db: &mut Connection,
    reach: &AuditReach,
    until: Timestamp,
    username: Option<&Username>,
) -> Result<()> {
    let sql = "INSERT INTO erasures (scope, since, until_at, username, below)
        VALUES (?, ?, ?, ?, (SELECT COALESCE(MAX(id), 0) + 1 FROM receipts))";
    db.execute(
        sql,
        values![reach.scope.as_str(), reach.since, until, username.map(Username::as_str)],
    )
    .await
}

/// False if there was nothing to do.
pub async fn go_on(store: &SqlStore) -> Result<bool> {
    let sql = "SELECT id, scope, since, until_at, username, below, (SELECT MIN(id) FROM receipts)
        FROM erasures ORDER BY id LIMIT 1";
    let read = |row: &mut Row| {
        let id = row.integer().required()?;
        let reach =
            AuditReach { scope: row.parsed().required()?, since: row.integer().required()? };
        let (until, username, below) =
            (row.time()?, row.parsed::<String>()?, row.integer().required()?);
        let floor = below - SEARCHED_AT_ONCE;
        let page = Page {
            limit: ERASED_AT_ONCE,
            below: Some(below),
            floor: Some(floor),
            from: None,
            until,
        };
        let search = Search::new(&reach, page)
            .and("username = ?", username)
            .only("recorded_call IS NOT NULL");
        Ok((id, search, floor, row.integer()?))
    };
    let mut db = store.open(Intent::Read).await?;
    let Some((id, search, floor, oldest)) = db.all(sql, values![], read).await?.pop() else {
        return Ok(false);
    };
    let found = search.run(&mut db, "receipts", "1", |_| Ok(())).await?;
    drop(db);

    let below = found.get(ERASED_AT_ONCE - 1).map_or(floor, |last| last.number);
    let mut db = store.open(Intent::Write).await?;
    // First, since this row's lock puts replicas in a line.
    if oldest.is_some_and(|oldest| oldest < below) {
        db.execute(
            "UPDATE erasures SET below = ? WHERE id = ? AND below > ?",
            values![below, id, below],
        )
        .await?;
    } else {
        db.execute("DELETE FROM erasures WHERE id = ?", values![id]).await?;
    }
    let statement = ["UPDATE receipts SET recorded_call = NULL WHERE id IN (", "?", ")"];
    db.insert(statement, &found, |row| Ok(values![row.number])).await?;
    db.commit().await.map(|()| true)
}
