//! Reads rows from the Go release's tables by column name.
//!
//! Reading a value never fails. A column that is missing, or whose value does not parse, reads as
//! an empty or default value.

use std::str::FromStr;

use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::model::{Metadata, NamespaceId, Timestamp};
use crate::store::column::{Row, first_column};
use crate::store::{Db, Tx};

/// A row of a Go table, or an object in one of its JSON list columns.
pub struct GoRow(Map<String, Value>);

/// Calls `visit` with each row of `table`, in insertion order. If `ns` is given, only that
/// namespace's rows are visited. A table that does not exist is treated as empty.
pub fn for_each_row(
    db: &Db,
    table: &str,
    ns: Option<&NamespaceId>,
    mut visit: impl FnMut(&GoRow) -> Result<()>,
) -> Result<()> {
    let columns: Vec<String> = db.query_all(
        "SELECT name FROM pragma_table_info(?)",
        [table],
        first_column,
    )?;
    let filter = match ns {
        _ if columns.is_empty() => return Ok(()),
        Some(_) if !columns.iter().any(|name| name == "namespace_id") => return Ok(()),
        // The unary `+` stops SQLite from using an index, so it scans the table in rowid order.
        Some(_) => "WHERE +namespace_id = ?",
        None => "",
    };
    let read = |row: &Row| {
        let cells = columns
            .iter()
            .map(|name| Ok((name.clone(), to_json(row.cell(name)?))));
        cells.collect::<rusqlite::Result<_>>().map(GoRow)
    };
    let sql = format!("SELECT * FROM {table} {filter} ORDER BY rowid");
    db.query_each(&sql, params_from_iter(ns), read, |row| {
        visit(&row).map(|()| true)
    })
}

/// Converts a SQLite value to JSON.
fn to_json(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        // A Go string can contain bytes that are not valid UTF-8.
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

/// Returns a JSON value as text. Null becomes the empty string.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl GoRow {
    pub fn text(&self, name: &str) -> String {
        self.0.get(name).map(text_of).unwrap_or_default()
    }

    pub fn id<T: From<String>>(&self, name: &str) -> T {
        self.text(name).into()
    }

    pub fn integer(&self, name: &str) -> i64 {
        self.0.get(name).and_then(Value::as_i64).unwrap_or(0)
    }

    pub fn real(&self, name: &str) -> f64 {
        self.0.get(name).and_then(Value::as_f64).unwrap_or(0.0)
    }

    /// Returns a timestamp column, or `None` if it is missing, invalid or Go's zero time.
    pub fn time(&self, name: &str) -> Option<Timestamp> {
        Timestamp::parse(&self.text(name))
    }

    /// Returns `created_at` and `updated_at`. If one of them is missing, the other is used for
    /// both.
    pub fn times(&self) -> (Timestamp, Timestamp) {
        let created = self.time("created_at");
        let updated = self.time("updated_at");
        (
            created.or(updated).unwrap_or_default(),
            updated.or(created).unwrap_or_default(),
        )
    }

    /// Parses a column as an enum variant. An unknown value returns `None`, and is saved in
    /// `metadata` under the key `go.NAME` so that it is not lost.
    pub fn variant<T: FromStr>(&self, name: &str, metadata: &mut Metadata) -> Option<T> {
        let text = self.text(name);
        let variant = text.trim().parse().ok();
        if variant.is_none() && !text.is_empty() {
            metadata.insert(format!("go.{name}"), text);
        }
        variant
    }

    /// Returns a column that contains a JSON list of strings.
    pub fn list<T: From<String>>(&self, name: &str) -> Vec<T> {
        self.json(name)
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| text_of(item).into())
            .collect()
    }

    /// Returns a column that contains a JSON object, with each value as text.
    pub fn map(&self, name: &str) -> Metadata {
        self.json(name)
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), text_of(value)))
            .collect()
    }

    /// Returns a column that contains a JSON list of objects, each converted by `convert`.
    pub fn objects<T>(&self, name: &str, convert: impl Fn(&Self) -> T) -> Vec<T> {
        let list = self.json(name);
        let objects = list
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object);
        objects
            .map(|fields| convert(&Self(fields.clone())))
            .collect()
    }

    /// Returns a column as JSON, parsing it first if it is stored as text.
    fn json(&self, name: &str) -> Value {
        match self.0.get(name) {
            Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
            nested => nested.cloned().unwrap_or_default(),
        }
    }
}

/// One namespace's rows in the Go tables.
pub struct GoTables<'a> {
    pub tx: &'a Tx<'a>,
    pub ns: &'a NamespaceId,
}

impl GoTables<'_> {
    /// Calls `visit` with each of the namespace's rows in `table`, which is named without its `go_`
    /// prefix.
    pub fn each(&self, table: &str, visit: impl FnMut(&GoRow) -> Result<()>) -> Result<()> {
        for_each_row(self.tx, &format!("go_{table}"), Some(self.ns), visit)
    }
}
