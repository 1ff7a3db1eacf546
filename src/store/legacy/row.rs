//! Rows read by column name. Whatever is missing or does not parse is empty.

use std::str::FromStr;

use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::model::{Metadata, NamespaceId, Timestamp};
use crate::store::column::{Row, only};
use crate::store::{Db, Tx};

/// A table's row, or an object in one of its JSON lists.
pub struct OldRow(Map<String, Value>);

/// Visits a table's rows in the order they were written. A missing table has none.
pub fn each(
    db: &Db,
    table: &str,
    ns: Option<&NamespaceId>,
    mut visit: impl FnMut(&OldRow) -> Result<()>,
) -> Result<()> {
    let columns: Vec<String> = db.all("SELECT name FROM pragma_table_info(?)", [table], only)?;
    let filter = match ns {
        _ if columns.is_empty() => return Ok(()),
        Some(_) if !columns.iter().any(|name| name == "namespace_id") => return Ok(()),
        Some(_) => "WHERE +namespace_id = ?",
        None => "",
    };
    let read = |row: &Row| {
        let cells = columns
            .iter()
            .map(|name| Ok((name.clone(), cell(row.cell(name)?))));
        cells.collect::<rusqlite::Result<_>>().map(OldRow)
    };
    let sql = format!("SELECT * FROM {table} {filter} ORDER BY rowid");
    db.each(&sql, params_from_iter(ns), read, |row| {
        visit(&row).map(|()| true)
    })
}

fn cell(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        // A Go string need not be UTF-8.
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl OldRow {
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

    /// `None` for Go's zero time too.
    pub fn time(&self, name: &str) -> Option<Timestamp> {
        Timestamp::parse(&self.text(name))
    }

    /// `created_at` and `updated_at`; each stands in for the other.
    pub fn times(&self) -> (Timestamp, Timestamp) {
        let (created, updated) = (self.time("created_at"), self.time("updated_at"));
        (
            created.or(updated).unwrap_or_default(),
            updated.or(created).unwrap_or_default(),
        )
    }

    /// One of a fixed set of words. Any other is kept in `metadata`, as `go.NAME`.
    pub fn word<T: FromStr>(&self, name: &str, metadata: &mut Metadata) -> Option<T> {
        let text = self.text(name);
        let word = text.trim().parse().ok();
        if word.is_none() && !text.is_empty() {
            metadata.insert(format!("go.{name}"), text);
        }
        word
    }

    pub fn list<T: From<String>>(&self, name: &str) -> Vec<T> {
        self.json(name)
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| text_of(item).into())
            .collect()
    }

    pub fn map(&self, name: &str) -> Metadata {
        self.json(name)
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), text_of(value)))
            .collect()
    }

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

    fn json(&self, name: &str) -> Value {
        match self.0.get(name) {
            Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
            nested => nested.cloned().unwrap_or_default(),
        }
    }
}

/// One namespace's rows in the Go tables.
pub struct Source<'a> {
    pub tx: &'a Tx<'a>,
    pub ns: &'a NamespaceId,
}

impl Source<'_> {
    pub fn each(&self, table: &str, visit: impl FnMut(&OldRow) -> Result<()>) -> Result<()> {
        each(self.tx, &format!("go_{table}"), Some(self.ns), visit)
    }
}
