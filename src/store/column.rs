//! Converts the model's types to and from SQLite values, and reads a row's columns by name.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::Statement;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{
    AgentId, BranchName, CommitId, DagId, DagPriority, NamespaceId, Role, Stage, State, TaskId,
    Timestamp, Transition, TreeId, WorkerId,
};

/// A wrapper that stores a value in a column as JSON text, and reads it back.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?
            .to_sql(assign)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Json)
            .map_err(FromSqlError::other)
    }
}

/// A cache of the column names of each query that a connection has run, keyed by the SQL text.
///
/// Asking SQLite for the names every time would take about a tenth of the time of a small tool
/// call.
#[derive(Default)]
pub(super) struct ColumnNames(RefCell<HashMap<String, Arc<[String]>>>);

impl ColumnNames {
    /// Returns the column names of `statement`, which was prepared from `sql`.
    pub fn of(&self, sql: &str, statement: &Statement) -> Arc<[String]> {
        let mut known = self.0.borrow_mut();
        known.get(sql).cloned().unwrap_or_else(|| {
            let names = statement.column_names().map(String::from).collect();
            known.entry(sql.to_owned()).or_insert(names).clone()
        })
    }
}

/// A result row whose columns are read by name, using the cached [`ColumnNames`].
///
/// rusqlite's own lookup by name is slower, because it asks SQLite for every column name each time
/// it reads a value.
pub(super) struct Row<'a> {
    pub cells: &'a rusqlite::Row<'a>,
    pub names: &'a [String],
}

impl Row<'_> {
    /// Returns a column's raw value.
    pub fn cell(&self, name: &str) -> rusqlite::Result<ValueRef<'_>> {
        self.cells.get_ref(self.position(name)?)
    }

    pub fn get<T: FromSql>(&self, name: &str) -> rusqlite::Result<T> {
        self.cells.get(self.position(name)?)
    }

    /// Borrows a text column without copying it.
    pub fn text(&self, name: &str) -> rusqlite::Result<&str> {
        Ok(self.cell(name)?.as_str()?)
    }

    /// Parses a column that contains JSON text.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> rusqlite::Result<T> {
        self.get(name).map(|Json(value)| value)
    }

    /// Reads an integer column as a `usize`.
    pub fn count(&self, name: &str) -> rusqlite::Result<usize> {
        self.get::<u32>(name).map(|count| count as usize)
    }

    fn position(&self, name: &str) -> rusqlite::Result<usize> {
        let index = self.names.iter().position(|known| known == name);
        index.ok_or_else(|| rusqlite::Error::InvalidColumnName(name.into()))
    }
}

/// Reads the first column of a row. Use it for queries that select a single value.
pub(super) fn first_column<T: FromSql>(row: &Row) -> rusqlite::Result<T> {
    row.cells.get(0)
}

/// Converts a row count into a parameter for a `LIMIT` clause.
pub(super) fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}

/// Implements `ToSql` and `FromSql` for id types, which are stored as text.
macro_rules! id_columns {
    ($($id:ty),*) => {$(
        impl ToSql for $id {
            fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
                str::to_sql(self, assign)
            }
        }

        impl FromSql for $id {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str().map(Self::from)
            }
        }
    )*};
}

/// Implements `ToSql` and `FromSql` for enums that are stored by variant name. Each enum must
/// derive strum's `IntoStaticStr` and `EnumString`.
macro_rules! enum_columns {
    ($($name:ty),*) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, assign: rusqlite::types::Assign) -> rusqlite::Result<()> {
                rusqlite::ToSql::to_sql(<&str>::from(self), assign)
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(
                value: rusqlite::types::ValueRef<'_>,
            ) -> rusqlite::types::FromSqlResult<Self> {
                value.as_str()?.parse().map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )*};
}
pub(super) use enum_columns;

id_columns!(
    NamespaceId,
    DagId,
    TaskId,
    WorkerId,
    AgentId,
    BranchName,
    CommitId,
    TreeId
);
enum_columns!(State, Transition, DagPriority, Role);

impl ToSql for Timestamp {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(assign)
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

// A stage is stored as its number. Queries and indexes use these numbers directly: 0 is ready,
// 1 parked, 2 blocked, 3 running and 4 finished.
impl ToSql for Stage {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        (*self as u8).to_sql(assign)
    }
}

impl FromSql for Stage {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let number = u8::column_result(value)?;
        Self::from_repr(number).ok_or(FromSqlError::OutOfRange(number.into()))
    }
}
