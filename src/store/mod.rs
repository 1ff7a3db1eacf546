//! All SQL. Reads go through `Db`, writes through `Tx`; each closure is one transaction.

mod approval;
pub mod archive;
pub mod attempt;
mod check;
mod child;
mod chore;
mod column;
mod comment;
mod dag;
mod diff;

mod failure;
pub mod goal;
mod journal;
mod legacy;
pub mod memory;
mod namespace;
mod open;
pub mod overview;
mod plan;
mod task;
mod trouble;
mod trust;
mod worker;
pub mod workflow;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, Params};

pub use check::CheckKey;
pub use child::ChildRow;
pub use chore::ChoreRow;
pub use diff::StoredDiff;
pub use journal::{FeedArgs, Logged};
pub use legacy::format4::upgrade_task;
pub use open::Location;
pub use task::{ClaimScope, QueuePosition, TaskFilter};
pub use trust::TrustRecord;

use self::column::{Row, only};
use crate::error::{Code, Error, Result};
use crate::model::near_matches;

/// Connections kept between calls. More are opened while calls overlap.
const IDLE_CONNECTIONS: usize = 4;

/// The database. It is opened on first use, so that a fault reaches the caller as a refusal with a hint.
#[derive(Clone)]
pub struct Store {
    location: Arc<Location>,
    idle: Arc<Mutex<Vec<Connection>>>,
}

impl Store {
    pub fn new(location: Location) -> Self {
        Self { location: Arc::new(location), idle: Arc::default() }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Runs `body` on one snapshot.
    pub fn read<T>(&self, body: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN", |connection| body(&Db { connection }))
    }

    /// Runs `body` under the write lock and keeps its changes only if it succeeds. No git or command runs inside.
    pub fn write<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN IMMEDIATE", |connection| body(&Tx(Db { connection })))
    }

    /// Starts noticing writes, by this process or any other.
    pub fn watch(&self) -> Result<Watch> {
        let mut watch = Watch { store: self.clone(), connection: Some(self.take()?), version: 0 };
        watch.changed()?;
        Ok(watch)
    }

    fn transaction<T>(&self, begin: &str, body: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        // Every caller gets a copy of this function, so the work is done by two that are compiled once.
        let connection = self.begin(begin)?;
        let result = body(&connection);
        self.end(connection, result.is_ok())?;
        result
    }

    fn begin(&self, sql: &str) -> Result<Connection> {
        let connection = self.take()?;
        connection.prepare_cached(sql)?.execute([])?;
        Ok(connection)
    }

    fn end(&self, connection: Connection, commit: bool) -> Result<()> {
        let run = |sql: &str| Ok(connection.prepare_cached(sql)?.execute([]).map(drop)?);
        let result = if commit { run("COMMIT") } else { Ok(()) };
        // A connection that cannot roll back is dropped, which does.
        if connection.is_autocommit() || run("ROLLBACK").is_ok() {
            self.give_back(connection);
        }
        result
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Result<Connection> {
        let kept = self.idle().pop();
        kept.map_or_else(|| open::connect(&self.location), Ok)
    }

    fn give_back(&self, connection: Connection) {
        let mut idle = self.idle();
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
    }
}

pub struct Watch {
    store: Store,
    connection: Option<Connection>,
    version: i64,
}

impl Watch {
    /// Whether anything was written since the last time this was asked. It takes microseconds.
    pub fn changed(&mut self) -> Result<bool> {
        let Some(connection) = &self.connection else { return Ok(false) };
        let version = connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        Ok(std::mem::replace(&mut self.version, version) != version)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.store.give_back(connection);
        }
    }
}

pub struct Db<'a> {
    connection: &'a Connection,
}

pub struct Tx<'a>(Db<'a>);

impl<'a> Deref for Tx<'a> {
    type Target = Db<'a>;
    fn deref(&self) -> &Db<'a> {
        &self.0
    }
}

impl Db<'_> {
    fn one<T>(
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

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each(sql, params, read, |item| {
            items.push(item);
            Ok(true)
        })?;
        Ok(items)
    }

    /// The number that a query of one value gives.
    fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.one(sql, params, only::<u32>)?.unwrap_or(0) as usize)
    }

    /// Hands rows to `visit`, one at a time, for as long as it answers true.
    fn each<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
        mut visit: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut rows, mut names) = (statement.query(params)?, Vec::new());
        while let Some(cells) = rows.next()? {
            if names.is_empty() {
                names.extend(cells.as_ref().column_names().map(String::from));
            }
            if !visit(read(&Row { cells, names: &names })?)? {
                break;
            }
        }
        Ok(())
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// The refusal for an unknown id, offering the closest of the ids that `ids_sql` selects.
    fn not_found(&self, kind: &str, id: &str, ids_sql: &str, params: impl Params, list_tool: &str) -> Error {
        let known: Vec<String> = self.all(ids_sql, params, only).unwrap_or_default();
        let near: Vec<String> = near_matches(id, &known).iter().map(|id| format!("{id:?}")).collect();
        let offer = if near.is_empty() { String::new() } else { format!(" Did you mean {}?", near.join(" or ")) };
        let message = format!("There is no {kind} {:?}.{offer}", crate::model::text::clip(id, 512));
        Error::new(Code::NotFound, message, format!("{list_tool} shows the ones there are."))
            .for_person("`agentflow status` and `agentflow log` show what the project has.")
    }
}

impl Tx<'_> {
    /// The number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }
}
