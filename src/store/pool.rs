//! The database's connections, which calls take turns with.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

use super::column::ColumnNames;
use super::open::{self, Location};
use super::{Db, Tx};
use crate::error::Result;

/// Connections kept between calls. More are opened while calls overlap.
const IDLE_CONNECTIONS: usize = 4;

/// The database. It is opened on first use, so that a fault reaches the caller as a refusal with a hint.
#[derive(Clone)]
pub struct Store {
    location: Arc<Location>,
    idle: Arc<Mutex<Vec<Pooled>>>,
}

struct Pooled {
    connection: Connection,
    names: ColumnNames,
}

impl Store {
    pub fn new(location: Location) -> Self {
        Self {
            location: Arc::new(location),
            idle: Arc::default(),
        }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Runs `body` on one snapshot.
    pub fn read<T>(&self, body: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN", |db| body(&db))
    }

    /// Runs `body` under the write lock and keeps its changes only if it succeeds. No git or command runs inside.
    pub fn write<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN IMMEDIATE", |db| body(&Tx(db)))
    }

    /// Starts noticing writes, by this process or any other.
    pub fn watch(&self) -> Result<Watch> {
        let mut watch = Watch {
            store: self.clone(),
            pooled: Some(self.take()?),
            version: 0,
        };
        watch.changed()?;
        Ok(watch)
    }

    /// Writes a snapshot of the whole database to a new file, while others go on writing.
    pub fn back_up(&self, target: &Path) -> Result<()> {
        let pooled = self.take()?;
        let outcome = open::snapshot(&pooled.connection, target).and_then(|copy| copy.publish());
        self.give_back(pooled);
        outcome
    }

    fn transaction<T>(&self, begin: &str, body: impl FnOnce(Db) -> Result<T>) -> Result<T> {
        // Every caller gets a copy of this function, so the work is done by two that are compiled once.
        let pooled = self.begin(begin)?;
        let result = body(Db {
            connection: &pooled.connection,
            names: &pooled.names,
        });
        self.end(pooled, result.is_ok())?;
        result
    }

    fn begin(&self, sql: &str) -> Result<Pooled> {
        let pooled = self.take()?;
        pooled.connection.prepare_cached(sql)?.execute([])?;
        Ok(pooled)
    }

    fn end(&self, pooled: Pooled, commit: bool) -> Result<()> {
        let run = |sql: &str| {
            Ok(pooled
                .connection
                .prepare_cached(sql)?
                .execute([])
                .map(drop)?)
        };
        let result = if commit { run("COMMIT") } else { Ok(()) };
        // A connection that cannot roll back is dropped, which does.
        if pooled.connection.is_autocommit() || run("ROLLBACK").is_ok() {
            self.give_back(pooled);
        }
        result
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Pooled>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Result<Pooled> {
        let kept = self.idle().pop();
        kept.map_or_else(
            || {
                Ok(Pooled {
                    connection: open::connect(&self.location)?,
                    names: ColumnNames::default(),
                })
            },
            Ok,
        )
    }

    fn give_back(&self, pooled: Pooled) {
        let mut idle = self.idle();
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(pooled);
        }
    }
}

pub struct Watch {
    store: Store,
    pooled: Option<Pooled>,
    version: i64,
}

impl Watch {
    /// Whether anything was written since the last time this was asked. It takes microseconds.
    pub fn changed(&mut self) -> Result<bool> {
        let Some(Pooled { connection, .. }) = &self.pooled else {
            return Ok(false);
        };
        let version = connection
            .prepare_cached("PRAGMA data_version")?
            .query_row([], |row| row.get(0))?;
        Ok(std::mem::replace(&mut self.version, version) != version)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(pooled) = self.pooled.take() {
            self.store.give_back(pooled);
        }
    }
}
