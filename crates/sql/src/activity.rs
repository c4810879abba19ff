//! Counts of receipts, kept off the path of requests.

use toolgate_domain::{Activity, CountKey, ScopePath};

use crate::Result;
use crate::connection::{Connection, Required, Row, values};
use crate::log::IN_SUBTREE;

pub async fn counted(db: &mut Connection) -> Result<i64> {
    db.integer("SELECT COALESCE(MAX(last_receipt), 0) FROM counted").await
}

pub async fn add(
    mut db: Connection,
    after: i64,
    through: i64,
    counts: &[(CountKey, i64)],
) -> Result<bool> {
    let sql = "INSERT INTO counted (id, last_receipt) VALUES (1, ?)
        ON CONFLICT (id) DO UPDATE SET last_receipt = excluded.last_receipt WHERE counted.last_receipt = ?";
    if db.change(sql, values![through, after]).await? == 0 {
        return db.commit().await.map(|()| false);
    }
    let statement = [
        "INSERT INTO receipt_counts (scope, is_total, day, outcome, subject, calls) VALUES",
        "(?, ?, ?, ?, ?, ?)",
        "ON CONFLICT (scope, is_total, day, outcome, subject) DO UPDATE SET calls = receipt_counts.calls + excluded.calls",
    ];
    db.insert(statement, counts, |(CountKey { scope, day, outcome, subject }, calls)| {
        Ok(values![
            scope.as_str(),
            subject.is_empty(),
            *day,
            outcome.as_str(),
            subject.as_str(),
            *calls
        ])
    })
    .await?;
    db.commit().await.map(|()| true)
}

pub async fn read(db: &mut Connection, scope: &ScopePath, from_day: i64) -> Result<Activity> {
    const ROWS: &str = "FROM receipt_counts WHERE scope = ? AND is_total = ? AND day >= ?";
    let day = |row: &mut Row| {
        Ok((row.integer().required()?, row.parsed().required()?, row.integer().required()?))
    };
    let mut days = db
        .all(
            &format!("SELECT day, outcome, calls {ROWS}"),
            values![scope.as_str(), true, from_day],
            day,
        )
        .await?;
    days.sort_unstable();
    let sql = format!(
        "SELECT outcome, subject, total FROM (
             SELECT outcome, subject, CAST(SUM(calls) AS BIGINT) AS total,
                    ROW_NUMBER() OVER (PARTITION BY outcome ORDER BY SUM(calls) DESC, subject) AS place
             {ROWS} GROUP BY outcome, subject
         ) AS ranked WHERE place <= ? ORDER BY place"
    );
    let subject = |row: &mut Row| {
        Ok((row.parsed().required()?, row.parsed().required()?, row.integer().required()?))
    };
    let mut top = db
        .all(&sql, values![scope.as_str(), false, from_day, Activity::TOP as i64], subject)
        .await?;
    top.sort_by_key(|(outcome, ..)| *outcome);
    Ok(Activity {
        days,
        top,
        latest: db.integer("SELECT COALESCE(MAX(id), 0) FROM receipts").await?,
    })
}

/// A later scope of the same name starts from nothing.
pub async fn forget(db: &mut Connection, scope: &ScopePath) -> Result<()> {
    let (low, high) = scope.descendant_bounds();
    db.execute(
        &format!("DELETE FROM receipt_counts WHERE {IN_SUBTREE}"),
        values![scope.as_str(), low, high],
    )
    .await
}
