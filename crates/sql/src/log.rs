//! The record: appending to it and paging through it.

use toolgate_domain::{AuditEvent, AuditReach};
use toolgate_ports::{AuditQuery, Numbered, Page};

use crate::Result;
use crate::connection::{Connection, Required, Row, Value, values};

pub const EVENT_COLUMNS: &str =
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
    let mut search = Search::new(reach, query.page)
        .and("actor = ?", query.actor.as_deref())
        .and("action = ?", query.action.as_deref());
    if let Some(scope) = &query.policy_of {
        search = Search { subtree: None, ..search.and("scope = ?", Some(scope.as_str())) };
        search.conditions.push("action IN (?, ?, ?, ?, ?, ?)");
        let [a, b, c, d, e, f] = AuditEvent::ON_POLICY;
        search.values.extend(values![a, b, c, d, e, f]);
    }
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
    /// The bounds of the scope's subtree, unless it is the instance.
    subtree: Option<Vec<Value>>,
}

/// With more rows than this in a subtree, its newest are found sooner by walking back through the table.
const SORTED_ROWS: i64 = 20_000;
pub const IN_SUBTREE: &str = "(scope = ? OR (scope > ? AND scope < ?))";
/// The same, in a form for which no planner uses the index.
const SCANNED_SUBTREE: &str = "(scope || '' = ? OR (scope || '' > ? AND scope || '' < ?))";

impl Search {
    pub fn new(reach: &AuditReach, page: Page) -> Self {
        let (conditions, values) = (vec!["revision >= ?"], values![reach.since]);
        let (low, high) = reach.scope.descendant_bounds();
        let subtree =
            (!reach.scope.is_instance()).then(|| values![reach.scope.as_str(), low, high]);
        Self { conditions, values, limit: page.limit as i64, subtree }
            .and("id >= ?", page.floor)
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

    /// Adds a condition that takes no value.
    pub fn only(mut self, condition: &'static str) -> Self {
        self.conditions.push(condition);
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
        let mut within = String::new();
        if let Some(bounds) = self.subtree {
            let ids = format!("SELECT id FROM {table} WHERE {IN_SUBTREE}");
            let count = format!("SELECT COUNT(*) FROM ({ids} LIMIT {SORTED_ROWS}) AS found");
            let is_large =
                db.all(&count, bounds.clone(), |row| row.integer()).await? == [Some(SORTED_ROWS)];
            within = if is_large {
                format!("AND {SCANNED_SUBTREE}")
            } else {
                format!("AND id IN ({ids})")
            };
            self.values.extend(bounds);
        }
        let conditions = format!("{} {within}", self.conditions.join(" AND "));
        let sql = format!(
            "SELECT id, {columns} FROM {table} WHERE {conditions} ORDER BY id DESC LIMIT ?"
        );
        self.values.push(self.limit.into());
        let numbered =
            |row: &mut Row| Ok(Numbered { number: row.integer().required()?, item: read(row)? });
        db.all(&sql, self.values, numbered).await
    }
}
