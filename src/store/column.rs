//! How the model's types are written to columns and read back.

use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{DagId, DagPriority, NamespaceId, Stage, State, TaskId, Timestamp, Transition, WorkerId};

/// A parameter stored as JSON text.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.to_sql(assign)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}

/// Reads a JSON column.
pub(super) fn json<T: DeserializeOwned>(row: &Row, index: usize) -> rusqlite::Result<T> {
    row.get(index).map(|Json(value)| value)
}

/// Reads a column that counts something.
pub(super) fn count(row: &Row, index: usize) -> rusqlite::Result<usize> {
    row.get::<_, u32>(index).map(|count| count as usize)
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

id_columns!(NamespaceId, DagId, TaskId, WorkerId);
enum_columns!(State, Transition, DagPriority);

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
