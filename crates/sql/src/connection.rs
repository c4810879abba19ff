//! Statements, values and rows, free of any engine's types.

use std::fmt::{Display, Write};
use std::str::FromStr;

use async_trait::async_trait;
use toolgate_domain::{GroupSet, Timestamp};
use toolgate_ports::StoreError;

use crate::{Dialect, Result};

/// The most rows in one statement.
pub const ROWS_AT_ONCE: usize = 64;

#[derive(Debug, Clone, Copy)]
pub enum Intent {
    /// One statement.
    Read,
    /// Several statements that see one moment.
    Snapshot,
    Write,
    /// One statement that writes, and so needs no transaction around it.
    WriteOnce,
}

#[derive(Debug, Clone)]
pub enum Value {
    Integer(Option<i64>),
    Flag(Option<bool>),
    Text(Option<String>),
    Time(Option<Timestamp>),
}

macro_rules! values_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )*};
}
values_from!(i64 => Integer, bool => Flag, String => Text, &str => Text, Timestamp => Time);

macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::connection::Value::from($value)),*] };
}
pub(crate) use values;

/// Group names with spaces between, as [`Row::groups`] reads them.
pub fn group_names(groups: GroupSet) -> String {
    groups.iter().map(|group| group.as_str()).collect::<Vec<_>>().join(" ")
}

pub fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(corrupt)
}

pub fn corrupt(error: impl Display) -> StoreError {
    StoreError::Corrupt(error.to_string())
}

pub trait Cells {
    fn integer(&self, column: usize) -> sqlx::Result<Option<i64>>;
    fn flag(&self, column: usize) -> sqlx::Result<Option<bool>>;
    fn text(&self, column: usize) -> sqlx::Result<Option<&str>>;
    fn time(&self, column: usize) -> sqlx::Result<Option<Timestamp>>;
}

pub type Visitor<'v> = &'v mut (dyn for<'r> FnMut(&'r (dyn Cells + 'r)) -> Result<()> + Send);

#[async_trait]
pub trait Link: Send {
    async fn run(&mut self, sql: String, values: Vec<Value>, visit: Visitor<'_>) -> Result<()>;
    /// Gives the number of rows that the statement changed.
    async fn change(&mut self, sql: String, values: Vec<Value>) -> Result<u64>;
    async fn commit(self: Box<Self>) -> Result<()>;
}

/// Reads a row's columns from left to right.
pub struct Row<'r> {
    cells: &'r dyn Cells,
    column: usize,
}

impl<'r> Row<'r> {
    fn next<T>(&mut self, read: impl FnOnce(&'r dyn Cells, usize) -> sqlx::Result<T>) -> Result<T> {
        self.column += 1;
        read(self.cells, self.column - 1).map_err(corrupt)
    }

    pub fn integer(&mut self) -> Result<Option<i64>> {
        self.next(Cells::integer)
    }

    pub fn flag(&mut self) -> Result<Option<bool>> {
        self.next(Cells::flag)
    }

    pub fn text(&mut self) -> Result<Option<&'r str>> {
        self.next(Cells::text)
    }

    pub fn time(&mut self) -> Result<Option<Timestamp>> {
        self.next(Cells::time)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&mut self) -> Result<Option<T>> {
        self.text()?.map(str::parse).transpose().map_err(corrupt)
    }

    pub fn json<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.text()?.map(serde_json::from_str).transpose().map_err(corrupt)
    }

    pub fn groups(&mut self) -> Result<Option<GroupSet>> {
        let read =
            |text: &str| text.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>();
        Ok(self.text()?.map(read).transpose().map_err(corrupt)?.map(GroupSet::from))
    }
}

pub trait Required<T> {
    /// The value of a column that is never null.
    fn required(self) -> Result<T>;
}

impl<T> Required<T> for Result<Option<T>> {
    fn required(self) -> Result<T> {
        self?.ok_or_else(|| corrupt("a required column is null"))
    }
}

/// An open connection or transaction. Statements mark their parameters with `?`.
pub struct Connection {
    link: Box<dyn Link>,
    pub dialect: Dialect,
}

impl Connection {
    pub fn new(link: Box<dyn Link>, dialect: Dialect) -> Self {
        Self { link, dialect }
    }

    fn in_dialect(&self, sql: &str) -> String {
        if self.dialect.numbered_parameters { numbered(sql) } else { sql.to_owned() }
    }

    pub async fn change(&mut self, sql: &str, values: Vec<Value>) -> Result<u64> {
        self.link.change(self.in_dialect(sql), values).await
    }

    pub async fn each(
        &mut self,
        sql: &str,
        values: Vec<Value>,
        mut visit: impl FnMut(&mut Row) -> Result<()> + Send,
    ) -> Result<()> {
        let sql = self.in_dialect(sql);
        self.link.run(sql, values, &mut |cells| visit(&mut Row { cells, column: 0 })).await
    }

    pub async fn all<T: Send>(
        &mut self,
        sql: &str,
        values: Vec<Value>,
        read: impl Fn(&mut Row) -> Result<T> + Send + Sync,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each(sql, values, |row| read(row).map(|item| items.push(item))).await?;
        Ok(items)
    }

    /// The one value that the statement gives.
    pub async fn integer(&mut self, sql: &str) -> Result<i64> {
        self.all(sql, values![], |row| row.integer().required())
            .await
            .map(|mut rows| rows.pop())
            .required()
    }

    pub async fn execute(&mut self, sql: &str, values: Vec<Value>) -> Result<()> {
        self.each(sql, values, |_| Ok(())).await
    }

    /// Runs `head row, row, … tail` over all the items, many to a statement.
    pub async fn insert<T: Sync>(
        &mut self,
        [head, row, tail]: [&str; 3],
        items: &[T],
        values_of: impl Fn(&T) -> Result<Vec<Value>> + Send + Sync,
    ) -> Result<()> {
        let mut rest = items;
        while !rest.is_empty() {
            // Few sizes, since each keeps a large prepared statement: up to 8, else a multiple of 8.
            let size =
                if rest.len() < 8 { rest.len() } else { rest.len().min(ROWS_AT_ONCE) / 8 * 8 };
            let chunk;
            (chunk, rest) = rest.split_at(size);
            let mut values = Vec::new();
            for item in chunk {
                values.extend(values_of(item)?);
            }
            self.execute(&format!("{head} {} {tail}", repeated(row, chunk.len())), values).await?;
        }
        Ok(())
    }

    /// Ends a transaction, even one that only read. Without this its connection is closed.
    pub async fn commit(self) -> Result<()> {
        self.link.commit().await
    }
}

pub fn repeated(sql: &str, times: usize) -> String {
    vec![sql; times].join(",")
}

fn numbered(sql: &str) -> String {
    let mut text = String::with_capacity(sql.len() * 2);
    for (number, piece) in sql.split('?').enumerate() {
        if number > 0 {
            // Writing to a string cannot fail.
            let _ = write!(text, "${number}");
        }
        text.push_str(piece);
    }
    text
}
