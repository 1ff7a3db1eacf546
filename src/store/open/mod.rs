//! Opening a connection: creating the file, recognising what it holds, and bringing its schema up to date.

mod files;
mod format;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(super) use self::files::snapshot;
use self::files::{BUSY_TIMEOUT, open_existing};
use self::format::{APPLICATION_ID, Format, MIGRATIONS};
use super::column::only;
use super::{Db, Tx, legacy};
use crate::error::{Code, Error, Result};

pub enum Location {
    Memory,
    /// `inherits` is the Go release's default file, copied in if `path` does not exist yet.
    File {
        path: PathBuf,
        inherits: Option<PathBuf>,
    },
}

impl Location {
    /// Whether the database can be used as it is. This creates, copies and upgrades nothing.
    pub fn is_ready(&self) -> Result<bool> {
        match self {
            Self::Memory => Ok(true),
            Self::File { path, .. } if !path.exists() => Ok(false),
            Self::File { path, .. } => {
                let applied = open_existing(path)
                    .and_then(|connection| migrations_applied(&connection, Some(path)));
                Ok(applied.map_err(|error| unopened(path, error))? == MIGRATIONS.len())
            }
        }
    }
}

impl Db<'_> {
    /// What SQLite finds wrong with the file; empty if it is sound.
    pub fn damage(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT * FROM pragma_quick_check WHERE quick_check != 'ok'",
            [],
            only,
        )
    }
}

pub(super) fn connect(location: &Location) -> Result<Connection> {
    match location {
        // The memdb file system lets the connections of one process share a database.
        Location::Memory => prepare(Connection::open("file:/agentflow?vfs=memdb")?, None),
        Location::File { path, inherits } => {
            if !path.exists() {
                files::create(path, inherits.as_deref())?;
            }
            let connection = Connection::open(path).map_err(Error::from);
            connection
                .and_then(|connection| prepare(connection, Some(path)))
                .map_err(|error| unopened(path, error))
        }
    }
}

fn unopened(path: &Path, error: Error) -> Error {
    Error {
        message: format!("{} cannot be opened. {}", path.display(), error.message),
        ..error
    }
}

fn prepare(connection: Connection, path: Option<&Path>) -> Result<Connection> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    let applied = migrations_applied(&connection, path)?;
    // On macOS a plain fsync stops at the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    if applied < MIGRATIONS.len() {
        // After a full disk, SQLite puts off undoing the half-written upgrade until the next read.
        migrate(&connection, path).inspect_err(|_| drop(Format::of(&connection)))?;
    }
    // On every open, since a restored backup has the right schema and the wrong journal.
    use_wal(&connection)?;
    connection.execute_batch("PRAGMA foreign_keys = ON")?;
    Ok(connection)
}

fn migrations_applied(connection: &Connection, path: Option<&Path>) -> Result<usize> {
    Format::of(connection)?
        .migrations_applied()
        .inspect_err(|_| {
            // Closing would fold the refused file's write-ahead log into it.
            if path.is_some_and(|path| {
                files::beside(path, "-wal")
                    .metadata()
                    .is_ok_and(|log| log.len() > 0)
            }) {
                let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
            }
        })
}

/// One transaction, so a crash or a failure leaves the database as it was.
fn migrate(connection: &Connection, path: Option<&Path>) -> Result<()> {
    // Renaming and dropping tables must not cascade.
    connection.execute_batch("PRAGMA foreign_keys = OFF")?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Read again under the lock: another process may have been first.
    let format = Format::of(connection)?;
    let due = &MIGRATIONS[format.migrations_applied()?..];
    if due.is_empty() {
        return Ok(());
    }
    let apply = || {
        Ok(due
            .iter()
            .try_for_each(|migration| connection.execute_batch(migration))?)
    };
    match path.filter(|_| format == Format::Go) {
        None => apply()?,
        Some(path) => {
            let backup = files::keep_original(path)?;
            legacy::take_over(
                &Tx(Db {
                    connection,
                    names: &Default::default(),
                }),
                apply,
            )?;
            tracing::info!(
                "Upgrading a database of the Go release; the original is kept as {}.",
                backup.display()
            );
        }
    }
    if matches!(format, Format::Ours(..=4)) {
        legacy::format4::upgrade_tasks(&Tx(Db {
            connection,
            names: &Default::default(),
        }))?;
        Tx(Db {
            connection,
            names: &Default::default(),
        })
        .reindex_docs()?;
    }
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    if let Some(path) = path {
        files::make_private(path);
    }
    Ok(transaction.commit()?)
}

/// Switching the journal mode ignores the busy time-out, so it is retried here.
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
