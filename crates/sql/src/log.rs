//! The record: appending to it and paging through it.

use toolgate_domain::{AuditEvent, AuditReach};
use toolgate_ports::{AuditQuery, Numbered, Page};

use crate::Result;
use crate::connection::{Connection, Required, Row, Value, values};

const EVENT_COLUMNS: &str =
    "created_at, revision, actor, action, scope, subject, before_value, after_value";

pub async fn append_events(db: &mut Connection, events: &[&AuditEvent]) -> Result<()> {
    let head = format!("INSERT INTO audit_events ({EVENT_COLUMNS}) VALUES");
    db.insert([&head, "(?, ?, ?, ?, ?, ?, ?, ?)", ""], events, |event| {
        let AuditEvent { at, revision, actor, action, scope, subject, before, after } =
            AuditEvent::clone(event);
        Ok(values![at, revision, actor, action, scope.as_str(), subject, before, after])
    })
    .await
}

pub async fn audit_events(
    db: &mut Connection,
    reach: &AuditReach,
    query: &AuditQuery,
) -> Result<Vec<Numbered<AuditEvent>>> {
    let search = Search::new(reach, query.page)
        .and("actor = ?", query.actor.as_deref())
        .and("action = ?", query.action.as_deref());
    let read = |row: &mut Row| {
        Ok(AuditEvent {
            at: row.time().required()?,
            revision: row.integer().required()?,
            actor: row.parsed().required()?,
            action: row.parsed().required()?,
            scope: row.parsed().required()?,
            subject: row.parsed().required()?,
            before: row.parsed()?,
            after: row.parsed()?,
        })
    };
    search.run(db, "audit_events", EVENT_COLUMNS, read).await
}

/// A query for one page of a table with `id`, `created_at`, `revision` and `scope`.
pub struct Search {
    conditions: Vec<&'static str>,
    values: Vec<Value>,
    limit: i64,
}

impl Search {
    pub fn new(reach: &AuditReach, page: Page) -> Self {
        let (conditions, values) = (vec!["revision >= ?"], values![reach.since]);
        let mut search = Self { conditions, values, limit: page.limit as i64 };
        if !reach.scope.is_instance() {
            let (low, high) = reach.scope.descendant_bounds();
            search.conditions.push("(scope = ? OR (scope > ? AND scope < ?))");
            search.values.extend(values![reach.scope.as_str(), low, high]);
        }
        search
            .and("id < ?", page.below)
            .and("created_at >= ?", page.from)
            .and("created_at < ?", page.until)
    }

    /// Adds the condition if it has a value.
    pub fn and(mut self, condition: &'static str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.conditions.push(condition);
            self.values.push(value.into());
        }
        self
    }

    pub async fn run<T: Send>(
        mut self,
        db: &mut Connection,
        table: &str,
        columns: &str,
        read: impl Fn(&mut Row) -> Result<T> + Send + Sync,
    ) -> Result<Vec<Numbered<T>>> {
        // PostgreSQL refuses NUL in text, and nothing stored holds one.
        if self.values.iter().any(|v| matches!(v, Value::Text(Some(text)) if text.contains('\0'))) {
            return Ok(Vec::new());
        }
        let conditions = self.conditions.join(" AND ");
        let sql = format!(
            "SELECT id, {columns} FROM {table} WHERE {conditions} ORDER BY id DESC LIMIT ?"
        );
        self.values.push(self.limit.into());
        let numbered =
            |row: &mut Row| Ok(Numbered { number: row.integer().required()?, item: read(row)? });
        db.all(&sql, self.values, numbered).await
    }
}
