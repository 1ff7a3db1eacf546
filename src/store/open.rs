//! Opening a connection and bringing the schema up to date.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};

use crate::error::{Code, Error, Result};

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_core.sql"),
    include_str!("migrations/0002_memory.sql"),
    include_str!("migrations/0003_workflows.sql"),
    include_str!("migrations/0004_attempts.sql"),
];

const BUSY_TIMEOUT: Duration = Duration::from_secs(25);

pub enum Location {
    Memory,
    /// `inherits` is the Go release's default file, copied in if `path` does not exist yet.
    File {
        path: PathBuf,
        inherits: Option<PathBuf>,
    },
}

pub(super) fn connect(location: &Location) -> Result<Connection> {
    let mut connection = match location {
        // The memdb file system lets the connections of one process share a database.
        Location::Memory => Connection::open("file:/agentflow?vfs=memdb")?,
        Location::File { path, .. } => {
            if let Some(folder) = path.parent() {
                std::fs::create_dir_all(folder)
                    .map_err(|cause| Error::io(format!("create {}", folder.display()), &cause))?;
            }
            Connection::open(path)?
        }
    };
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
    if version(&connection)? != MIGRATIONS.len() {
        use_wal(&connection)?;
        migrate(&mut connection)?;
    }
    Ok(connection)
}

fn version(connection: &Connection) -> Result<usize> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        return Err(Error::new(Code::Storage, "The database was written by a newer agentflow.", "Upgrade agentflow."));
    }
    Ok(version as usize)
}

/// Switching the journal mode ignores the busy time-out, so it is retried here.
fn use_wal(connection: &Connection) -> Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL").map_err(Error::from) {
            Err(error) if error.code == Code::Busy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock: another process may have been first.
    for migration in &MIGRATIONS[version(&transaction)?..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}
