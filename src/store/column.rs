//! How the model's types are written to columns and read back.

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

/// A parameter stored as JSON text.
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

/// The column names of each query that a connection has run. Asking SQLite for them is a tenth of a small call.
#[derive(Default)]
pub(super) struct ColumnNames(RefCell<HashMap<String, Arc<[String]>>>);

impl ColumnNames {
    pub fn of(&self, sql: &str, statement: &Statement) -> Arc<[String]> {
        let mut known = self.0.borrow_mut();
        known.get(sql).cloned().unwrap_or_else(|| {
            let names = statement.column_names().map(String::from).collect();
            known.entry(sql.to_owned()).or_insert(names).clone()
        })
    }
}

/// A row whose columns are read by name. rusqlite's own look-up asks SQLite for every name anew, for every value.
pub(super) struct Row<'a> {
    pub cells: &'a rusqlite::Row<'a>,
    pub names: &'a [String],
}

impl Row<'_> {
    pub fn cell(&self, name: &str) -> rusqlite::Result<ValueRef<'_>> {
        self.cells.get_ref(self.position(name)?)
    }

    pub fn get<T: FromSql>(&self, name: &str) -> rusqlite::Result<T> {
        self.cells.get(self.position(name)?)
    }

    pub fn text(&self, name: &str) -> rusqlite::Result<&str> {
        Ok(self.cell(name)?.as_str()?)
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> rusqlite::Result<T> {
        self.get(name).map(|Json(value)| value)
    }

    pub fn count(&self, name: &str) -> rusqlite::Result<usize> {
        self.get::<u32>(name).map(|count| count as usize)
    }

    fn position(&self, name: &str) -> rusqlite::Result<usize> {
        let at = self.names.iter().position(|known| known == name);
        at.ok_or_else(|| rusqlite::Error::InvalidColumnName(name.into()))
    }
}

/// Reads the row of a query that selects one value.
pub(super) fn only<T: FromSql>(row: &Row) -> rusqlite::Result<T> {
    row.cells.get(0)
}

/// `most` as the value of a `LIMIT`.
pub(super) fn limit(most: usize) -> i64 {
    i64::try_from(most).unwrap_or(i64::MAX)
}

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

/// Stores enums that derive strum's `IntoStaticStr` and `EnumString` by name.
macro_rules! enum_columns {
    ($($name:ty),*) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, assign: rusqlite::types::Assign) -> rusqlite::Result<()> {
                rusqlite::ToSql::to_sql(<&str>::from(self), assign)
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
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
