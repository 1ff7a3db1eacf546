//! One transaction, and the few ways in which queries run on it.

use std::ops::Deref;

use rusqlite::{Connection, Params};

use super::column::{ColumnNames, Row, only};
use crate::error::{Code, Error, Result};
use crate::model::near_matches;

pub struct Db<'a> {
    pub(super) connection: &'a Connection,
    pub(super) names: &'a ColumnNames,
}

pub struct Tx<'a>(pub(super) Db<'a>);

impl<'a> Deref for Tx<'a> {
    type Target = Db<'a>;
    fn deref(&self) -> &Db<'a> {
        &self.0
    }
}

impl Db<'_> {
    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.each(sql, params, read, |item| {
            first = Some(item);
            Ok(false)
        })?;
        Ok(first)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each(sql, params, read, |item| {
            items.push(item);
            Ok(true)
        })?;
        Ok(items)
    }

    /// The number that a query of one value gives.
    pub(super) fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.one(sql, params, only::<u32>)?.unwrap_or(0) as usize)
    }

    /// Hands rows to `visit`, one at a time, for as long as it answers true.
    pub(super) fn each<T>(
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
            if !visit(read(&Row {
                cells,
                names: &names,
            })?)? {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// The refusal for an unknown id, offering the closest of the ids that `ids_sql` selects.
    pub(super) fn not_found(
        &self,
        kind: &str,
        id: &str,
        ids_sql: &str,
        params: impl Params,
        list_tool: &str,
    ) -> Error {
        let known: Vec<String> = self.all(ids_sql, params, only).unwrap_or_default();
        let near: Vec<String> = near_matches(id, &known)
            .iter()
            .map(|id| format!("{id:?}"))
            .collect();
        let offer = if near.is_empty() {
            String::new()
        } else {
            format!(" Did you mean {}?", near.join(" or "))
        };
        let message = format!(
            "There is no {kind} {:?}.{offer}",
            crate::model::text::clip(id, 512)
        );
        Error::new(
            Code::NotFound,
            message,
            format!("{list_tool} shows the ones there are."),
        )
        .for_person("`agentflow status` and `agentflow log` show what the project has.")
    }
}

impl Tx<'_> {
    /// The number of rows changed.
    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }
}
