//! A whole database as JSON lines that either engine can load: a heading, each table's columns
//! and then its rows, and a hash of all that. The heading names the schema version, so a restore
//! loads the rows as they were and lets the migrations bring them up to date.

use std::io::{BufRead, Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use toolgate_domain::{Digest, Link, limits};
use toolgate_ports::StoreError;

use crate::connection::{Connection, Intent, Required, Row, Value, repeated, to_json, values};
use crate::{Result, SqlStore, load};

const FORMAT: u32 = 1;
const ROWS_AT_ONCE: usize = 256;

/// Each after those that it refers to. `recent_changes` is only a shortcut, and is left out.
pub const TABLES: [&str; 16] = [
    "instance",
    "scopes",
    "users",
    "members",
    "tokens",
    "mcp_tools",
    "ai_tool_rules",
    "audit_events",
    "sessions",
    "receipts",
    "receipt_counts",
    "counted",
    "erasures",
    "checkpoints",
    "approval_requests",
    "mcp_sightings",
];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Integer,
    Flag,
    Text,
    Time,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Row(Vec<Json>),
    Heading { toolgate_backup: u32, schema: i64 },
    Table { table: String, columns: Vec<(String, Kind)> },
    End { hash: Digest },
}

fn refused(why: impl ToString) -> StoreError {
    StoreError::Unavailable(why.to_string())
}

async fn schema_version(db: &mut Connection) -> Result<i64> {
    db.integer("SELECT MAX(version) FROM _sqlx_migrations").await
}

async fn columns(db: &mut Connection, table: &str) -> Result<Vec<(String, Kind)>> {
    let read = |row: &mut Row| {
        let name: String = row.parsed().required()?;
        let kind = match row.text().required()?.to_lowercase().as_str() {
            "boolean" => Kind::Flag,
            "integer" | "bigint" | "smallint" => Kind::Integer,
            // SQLite keeps times as text.
            _ if name.ends_with("_at") => Kind::Time,
            _ => Kind::Text,
        };
        Ok((name, kind))
    };
    db.all(db.dialect.columns, values![table], read).await
}

impl Kind {
    fn read(self, row: &mut Row) -> Result<Json> {
        Ok(match self {
            Self::Integer => json!(row.integer()?),
            Self::Flag => json!(row.flag()?),
            Self::Text => json!(row.text()?),
            Self::Time => json!(row.time()?),
        })
    }

    fn value(self, json: &Json) -> serde_json::Result<Value> {
        match self {
            Self::Integer => Deserialize::deserialize(json).map(Value::Integer),
            Self::Flag => Deserialize::deserialize(json).map(Value::Flag),
            Self::Text => Deserialize::deserialize(json).map(Value::Text),
            Self::Time => Deserialize::deserialize(json).map(Value::Time),
        }
    }
}

/// The rows of one table that are waiting to be inserted.
#[derive(Default)]
struct Loading {
    head: String,
    kinds: Vec<Kind>,
    rows: Vec<Vec<Value>>,
}

impl Loading {
    /// Names go into the statement only if the schema has them.
    async fn start(db: &mut Connection, table: &str, given: Vec<(String, Kind)>) -> Result<Self> {
        let own = if TABLES.contains(&table) { columns(db, table).await? } else { Vec::new() };
        if given.is_empty() || !given.iter().all(|column| own.contains(column)) {
            return Err(refused(format!(
                "the backup's table {table:?} does not fit its schema version"
            )));
        }
        let (names, kinds): (Vec<_>, Vec<_>) = given.into_iter().unzip();
        Ok(Self {
            head: format!("INSERT INTO {table} ({}) VALUES", names.join(", ")),
            kinds,
            rows: Vec::new(),
        })
    }

    async fn flush(&mut self, db: &mut Connection) -> Result<()> {
        let marks = format!("({})", repeated("?", self.kinds.len()));
        db.insert([&self.head, &marks, ""], &std::mem::take(&mut self.rows), |row| Ok(row.clone()))
            .await
    }
}

/// Reads a backup's lines, and hashes them.
struct Lines<R> {
    input: R,
    link: Link,
}

impl<R: BufRead> Lines<R> {
    fn damaged(&self, why: impl std::fmt::Display) -> StoreError {
        refused(format!(
            "the backup is damaged at line {}: {why}; nothing was restored",
            self.link.count
        ))
    }

    fn read(&mut self) -> Result<Line> {
        let (mut text, so_far) = (String::new(), self.link.hash);
        let read = self.input.by_ref().take(limits::AUDIT_LINE_BYTES as u64).read_line(&mut text);
        let text = text.trim_start_matches('\u{feff}').trim();
        self.link.add(text);
        if read.map_err(|error| self.damaged(error))? == 0 {
            return Err(self.damaged("it is cut short"));
        }
        let line = if text.starts_with('[') {
            serde_json::from_str(text).map(Line::Row)
        } else {
            serde_json::from_str(text)
        };
        match line.map_err(|_| self.damaged("it is not a line that `toolgate backup` writes"))? {
            Line::End { hash } if hash != so_far => {
                Err(self.damaged("the lines before do not match their hash"))
            }
            line => Ok(line),
        }
    }
}

impl SqlStore {
    /// Writes everything as of one moment, while servers go on. Gives the number of rows.
    pub async fn back_up(&self, output: &mut (dyn Write + Send)) -> Result<u64> {
        let mut db = self.open(Intent::Snapshot).await?;
        if columns(&mut db, "instance").await?.is_empty() {
            return Err(refused("it holds no Toolgate data"));
        }
        let (schema, mut link, mut rows) = (schema_version(&mut db).await?, Link::default(), 0);
        self.0.require_known(schema)?;
        let mut write = |line: Line| {
            let text = to_json(&line)?;
            link.add(&text);
            writeln!(output, "{text}").map(|()| link.hash).map_err(refused)
        };
        let mut hash = write(Line::Heading { toolgate_backup: FORMAT, schema })?;
        for table in TABLES {
            let columns = columns(&mut db, table).await?;
            if columns.is_empty() {
                continue;
            }
            hash = write(Line::Table { table: table.into(), columns: columns.clone() })?;
            let selected = columns.iter().map(|(name, kind)| match kind {
                Kind::Integer => format!("CAST({name} AS BIGINT)"),
                _ => name.clone(),
            });
            // A scope's parent has a lower id, and must be loaded first.
            let order = if table == "scopes" { "ORDER BY id" } else { "" };
            let sql =
                format!("SELECT {} FROM {table} {order}", selected.collect::<Vec<_>>().join(", "));
            db.each(&sql, values![], |row| {
                hash = write(Line::Row(
                    columns.iter().map(|(_, kind)| kind.read(row)).collect::<Result<_>>()?,
                ))?;
                rows += 1;
                Ok(())
            })
            .await?;
        }
        write(Line::End { hash })?;
        db.commit().await.map(|()| rows)
    }

    /// Loads a backup into a database that has not been used, whole or not at all. Gives the number of rows.
    pub async fn restore(&self, input: impl BufRead + Send) -> Result<u64> {
        let mut lines = Lines { input, link: Link::default() };
        let schema = match lines.read()? {
            Line::Heading { toolgate_backup: FORMAT, schema }
                if self.0.require_known(schema).is_ok() =>
            {
                schema
            }
            Line::Heading { .. } => {
                return Err(refused("the backup is from a newer Toolgate; upgrade this one"));
            }
            _ => return Err(lines.damaged("it has no heading")),
        };
        self.0.migrate(Some(schema)).await?;
        let mut db = self.open(Intent::Write).await?;
        if load::revision(&mut db).await? != 0 || schema_version(&mut db).await? != schema {
            return Err(refused(
                "the database is already in use; restore into a new one, before any server starts on it",
            ));
        }
        let seeded = ["DELETE FROM instance", "DELETE FROM scopes"];
        for sql in db.dialect.before_restore.iter().chain(&seeded) {
            db.execute(sql, values![]).await?;
        }
        let (mut loading, mut rows) = (Loading::default(), 0);
        loop {
            let line = lines.read()?;
            if !matches!(line, Line::Row(_)) || loading.rows.len() == ROWS_AT_ONCE {
                loading.flush(&mut db).await?;
            }
            match line {
                Line::Row(cells) if !cells.is_empty() && cells.len() == loading.kinds.len() => {
                    let row = loading.kinds.iter().zip(&cells).map(|(kind, json)| kind.value(json));
                    let row = row
                        .collect::<Result<_, _>>()
                        .map_err(|_| lines.damaged("a value is of the wrong type"))?;
                    loading.rows.push(row);
                    rows += 1;
                }
                Line::Table { table, columns } => {
                    loading = Loading::start(&mut db, &table, columns).await?
                }
                Line::End { .. } => break,
                _ => return Err(lines.damaged("it does not fit its table")),
            }
        }
        for sql in db.dialect.resume_numbers {
            db.execute(sql, values![]).await?;
        }
        db.commit().await?;
        self.0.migrate(None).await.map(|()| rows)
    }
}
