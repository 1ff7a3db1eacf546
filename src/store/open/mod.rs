//! Opens database connections. This creates the file if needed, detects its format and migrates its
//! schema.

mod files;
mod format;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(super) use self::files::snapshot;
use self::files::{BUSY_TIMEOUT, open_existing};
use self::format::{APPLICATION_ID, Format, MIGRATIONS};
use super::column::{ColumnNames, first_column};
use super::{Db, Tx, legacy};
use crate::error::{Code, Error, Result};

/// Where the database is stored.
pub enum Location {
    /// In memory. The data is lost when the process exits.
    Memory,
    /// In the file at `path`.
    File {
        path: PathBuf,
        /// The Go release's default database file. If `path` does not exist yet, it is created as a
        /// copy of this file.
        go_database: Option<PathBuf>,
    },
}

impl Location {
    /// Returns whether the database exists and has the current schema. This does not create, copy
    /// or migrate anything.
    pub fn is_ready(&self) -> Result<bool> {
        match self {
            Self::Memory => Ok(true),
            Self::File { path, .. } if !path.exists() => Ok(false),
            Self::File { path, .. } => {
                let applied = open_existing(path)
                    .and_then(|connection| migrations_applied(&connection, Some(path)));
                Ok(applied.map_err(|error| open_error(path, error))? == MIGRATIONS.len())
            }
        }
    }
}

impl Db<'_> {
    /// Runs SQLite's `quick_check` and returns the problems that it finds. The list is empty for a
    /// healthy database.
    pub fn integrity_errors(&self) -> Result<Vec<String>> {
        self.query_all(
            "SELECT * FROM pragma_quick_check WHERE quick_check != 'ok'",
            [],
            first_column,
        )
    }
}

/// Opens a connection that is ready to use, creating and migrating the database if needed.
pub(super) fn connect(location: &Location) -> Result<Connection> {
    match location {
        // SQLite's memdb VFS lets all connections of one process share an in-memory database.
        Location::Memory => prepare(Connection::open("file:/agentflow?vfs=memdb")?, None),
        Location::File {
            path,
            go_database: inherits,
        } => {
            if !path.exists() {
                files::create(path, inherits.as_deref())?;
            }
            let connection = Connection::open(path).map_err(Error::from);
            connection
                .and_then(|connection| prepare(connection, Some(path)))
                .map_err(|error| open_error(path, error))
        }
    }
}

/// Adds the database's path to an error that occurred while opening it.
fn open_error(path: &Path, error: Error) -> Error {
    Error {
        message: format!("{} cannot be opened. {}", path.display(), error.message),
        ..error
    }
}

/// Configures a new connection and applies any pending migrations. `path` is `None` for an
/// in-memory database.
fn prepare(connection: Connection, path: Option<&Path>) -> Result<Connection> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    let applied = migrations_applied(&connection, path)?;
    // `fullfsync` is for macOS, where a plain fsync does not flush the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    if applied < MIGRATIONS.len() {
        // If the disk fills up, SQLite delays the rollback of the partial migration until the next
        // read. Read once after a failure, so that the rollback happens now.
        migrate(&connection, path).inspect_err(|_| drop(Format::of(&connection)))?;
    }
    // Set WAL mode on every open. A restored backup needs no migration, but is not in WAL mode.
    use_wal(&connection)?;
    connection.execute_batch("PRAGMA foreign_keys = ON")?;
    Ok(connection)
}

/// Returns the number of migrations that have been applied, or an error if this build must not use
/// the file.
fn migrations_applied(connection: &Connection, path: Option<&Path>) -> Result<usize> {
    Format::of(connection)?
        .migrations_applied()
        .inspect_err(|_| {
            // A refused file must not change, but closing the connection would normally
            // checkpoint the write-ahead log into it.
            let has_log = path.is_some_and(|path| {
                let log = files::with_suffix(path, "-wal");
                log.metadata().is_ok_and(|log| log.len() > 0)
            });
            if has_log {
                let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
            }
        })
}

/// Brings the schema up to date in one transaction, so that a crash or an error leaves the database
/// unchanged:
///
/// 1. Take the write lock and detect the format again, because another process may have migrated
///    the database in the meantime.
/// 2. Apply the pending migrations. A Go database is backed up first, and its rows are converted.
/// 3. Convert the records of release 0.3 that SQL alone cannot, and update their search index.
/// 4. Record the new format, make the file private, and commit.
fn migrate(connection: &Connection, path: Option<&Path>) -> Result<()> {
    // Turn foreign keys off, so that renaming or dropping a table does not affect other tables.
    connection.execute_batch("PRAGMA foreign_keys = OFF")?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let format = Format::of(connection)?;
    let pending = &MIGRATIONS[format.migrations_applied()?..];
    if pending.is_empty() {
        return Ok(());
    }
    let apply = || {
        Ok(pending
            .iter()
            .try_for_each(|migration| connection.execute_batch(migration))?)
    };
    let names = ColumnNames::default();
    let tx = Tx(Db {
        connection,
        names: &names,
    });
    match path.filter(|_| format == Format::Go) {
        None => apply()?,
        Some(path) => {
            let backup = files::back_up_go_database(path)?;
            legacy::convert_go_database(&tx, apply)?;
            tracing::info!(
                "Upgrading a database of the Go release. A backup of the original is at {}.",
                backup.display()
            );
        }
    }
    if matches!(format, Format::Agentflow(..=4)) {
        legacy::format4::upgrade_tasks(&tx)?;
    }
    if matches!(format, Format::Agentflow(..=9)) {
        tx.reindex_docs()?;
        // Release 0.4 kept the process records of 0.3 as they were.
        legacy::format4::upgrade_children(&tx)?;
    }
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    if let Some(path) = path {
        files::make_private(path);
    }
    Ok(transaction.commit()?)
}

/// Switches the database to write-ahead logging. SQLite ignores the busy timeout for this change,
/// so this function retries it until the timeout has passed.
fn use_wal(connection: &Connection) -> Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection
            .pragma_update(None, "journal_mode", "WAL")
            .map_err(Error::from)
        {
            Err(error) if error.code == Code::Busy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
