//! [`Store`], the entry point to the database. It keeps a pool of connections and runs transactions
//! on them.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

use super::column::ColumnNames;
use super::open::{self, Location};
use super::{Db, Tx};
use crate::error::Result;

/// The maximum number of unused connections that stay open. More are opened when calls overlap.
const MAX_IDLE_CONNECTIONS: usize = 4;

/// A handle to the database. Clones share one pool of connections.
///
/// The database is opened on first use rather than at startup, so that a failure to open it reaches
/// the caller as a normal error with a hint.
#[derive(Clone)]
pub struct Store {
    location: Arc<Location>,
    idle: Arc<Mutex<Vec<PooledConnection>>>,
}

/// A connection and its cache of column names.
struct PooledConnection {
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

    /// Runs `body` in a read transaction, so that all of its queries see the same snapshot.
    pub fn read<T>(&self, body: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN", |db| body(&db))
    }

    /// Runs `body` in a write transaction, which is committed only if `body` succeeds.
    ///
    /// `body` must not call git or run a command, because all other writers wait until it returns.
    pub fn write<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN IMMEDIATE", |db| body(&Tx(db)))
    }

    /// Returns a [`Watch`] that detects all later writes, by this process or any other.
    pub fn watch(&self) -> Result<Watch> {
        let mut watch = Watch {
            store: self.clone(),
            pooled: Some(self.take()?),
            version: 0,
        };
        watch.changed()?;
        Ok(watch)
    }

    /// Writes a snapshot of the whole database to a new file. Other connections can continue to
    /// write meanwhile.
    pub fn back_up(&self, target: &Path) -> Result<()> {
        let pooled = self.take()?;
        let outcome = open::snapshot(&pooled.connection, target).and_then(|copy| copy.publish());
        self.give_back(pooled);
        outcome
    }

    fn transaction<T>(&self, begin: &str, body: impl FnOnce(Db) -> Result<T>) -> Result<T> {
        // This generic function is compiled once for each caller. To keep the binary small, the
        // real work is in `begin` and `end`, which are not generic.
        let pooled = self.begin(begin)?;
        let result = body(Db {
            connection: &pooled.connection,
            names: &pooled.names,
        });
        self.end(pooled, result.is_ok())?;
        result
    }

    fn begin(&self, sql: &str) -> Result<PooledConnection> {
        let pooled = self.take()?;
        pooled.connection.prepare_cached(sql)?.execute([])?;
        Ok(pooled)
    }

    /// Commits or rolls back the transaction, and returns the connection to the pool.
    fn end(&self, pooled: PooledConnection, commit: bool) -> Result<()> {
        let execute = |sql: &str| {
            Ok(pooled
                .connection
                .prepare_cached(sql)?
                .execute([])
                .map(drop)?)
        };
        let result = if commit { execute("COMMIT") } else { Ok(()) };
        // If the rollback fails, the connection is dropped instead. Closing it rolls back too.
        if pooled.connection.is_autocommit() || execute("ROLLBACK").is_ok() {
            self.give_back(pooled);
        }
        result
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PooledConnection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a connection from the pool, or opens a new one if the pool is empty.
    fn take(&self) -> Result<PooledConnection> {
        let reused = self.idle().pop();
        match reused {
            Some(pooled) => Ok(pooled),
            None => Ok(PooledConnection {
                connection: open::connect(&self.location)?,
                names: ColumnNames::default(),
            }),
        }
    }

    /// Returns a connection to the pool, or closes it if the pool is full.
    fn give_back(&self, pooled: PooledConnection) {
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(pooled);
        }
    }
}

/// Detects writes to the database by polling SQLite's `data_version` on a connection of its own.
pub struct Watch {
    store: Store,
    /// Always `Some`, except while the watch is being dropped.
    pooled: Option<PooledConnection>,
    version: i64,
}

impl Watch {
    /// Returns whether anything was written since the previous call. This takes only microseconds.
    pub fn changed(&mut self) -> Result<bool> {
        let Some(PooledConnection { connection, .. }) = &self.pooled else {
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
