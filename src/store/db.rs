//! The transaction handles [`Db`] and [`Tx`], the helpers that run queries on them, and the
//! conversion of SQLite's errors into agentflow's.

use std::ops::Deref;

use rusqlite::{Connection, ErrorCode, Params};

use super::column::{ColumnNames, Row, first_column};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::near_matches;

/// An open transaction that can only read. All of its queries see the same snapshot.
pub struct Db<'a> {
    pub(super) connection: &'a Connection,
    pub(super) names: &'a ColumnNames,
}

/// An open write transaction. It dereferences to [`Db`], so it can also read.
pub struct Tx<'a>(pub(super) Db<'a>);

impl<'a> Deref for Tx<'a> {
    type Target = Db<'a>;
    fn deref(&self) -> &Db<'a> {
        &self.0
    }
}

impl Db<'_> {
    /// Runs a query and returns its first row, converted by `read`.
    pub(super) fn query_one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.query_each(sql, params, read, |item| {
            first = Some(item);
            Ok(false)
        })?;
        Ok(first)
    }

    /// Runs a query and returns all of its rows, converted by `read`.
    pub(super) fn query_all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.query_each(sql, params, read, |item| {
            items.push(item);
            Ok(true)
        })?;
        Ok(items)
    }

    /// Runs a query that selects one number, and returns that number.
    pub(super) fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self
            .query_one(sql, params, first_column::<u32>)?
            .unwrap_or(0) as usize)
    }

    /// Runs a query and calls `visit` with each converted row, until `visit` returns false.
    pub(super) fn query_each<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
        mut visit: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let names = self.names.of(sql, &statement);
        let mut rows = statement.query(params)?;
        while let Some(cells) = rows.next()? {
            let item = read(&Row {
                cells,
                names: &names,
            })?;
            if !visit(item)? {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether a query selects at least one row.
    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// Builds the `not_found` error for an unknown id. The message suggests the most similar ids
    /// among those that `ids_sql` selects.
    pub(super) fn not_found(
        &self,
        kind: &str,
        id: &str,
        ids_sql: &str,
        params: impl Params,
        hint: &str,
    ) -> Error {
        let known: Vec<String> = self
            .query_all(ids_sql, params, first_column)
            .unwrap_or_default();
        let similar: Vec<String> = near_matches(id, &known)
            .iter()
            .map(|id| format!("{id:?}"))
            .collect();
        let suggestion = if similar.is_empty() {
            String::new()
        } else {
            format!(" Did you mean {}?", similar.join(" or "))
        };
        let message = format!(
            "There is no {kind} {:?}.{suggestion}",
            crate::model::text::clip(id, 512)
        );
        Error::new(Code::NotFound, message, hint).with_person_hint(
            "Run `agentflow status` or `agentflow log` to see what the project contains.",
        )
    }
}

impl Tx<'_> {
    /// Runs a statement and returns the number of rows that it changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }
}

/// Gives each kind of SQLite error a code, a class, and a hint that says how to fix it.
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let message = format!("The database could not be used: {cause}.");
        let hint = match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                let hint = Action::Repeat.introduced_by(
                    "Another process has locked the database. Nothing was changed, so",
                );
                return Error::new(Code::Busy, message, hint).with_fault(Fault::Environment);
            }
            Some(ErrorCode::DiskFull) => {
                Action::Repeat.after("The disk is full. Nothing was lost. Free some space")
            }
            Some(ErrorCode::SystemIoFailure) => {
                Action::Repeat.after("Check that the database's disk is local and has free space")
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                "The database file and its folder must be writable. Fix their permissions, or set \
                 AGENTFLOW_DB_PATH to another file."
                    .into()
            }
            _ => Action::Repeat.after_person("run `agentflow doctor`"),
        };
        Error::new(Code::Storage, message, hint).with_fault(Fault::NeedsPerson)
    }
}
