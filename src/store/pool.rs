//! The database's connections, which calls take turns with.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

use super::open::{self, Location};
use super::{Db, Tx};
use crate::error::Result;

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

    /// Writes a snapshot of the whole database to a new file, while others go on writing.
    pub fn back_up(&self, target: &Path) -> Result<()> {
        let connection = self.take()?;
        let outcome = open::snapshot(&connection, target).and_then(|copy| copy.publish());
        self.give_back(connection);
        outcome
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
