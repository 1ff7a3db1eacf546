//! The list of migrations, and the detection of a database file's format. Detection only reads, so
//! a file that belongs to another program is never changed.

use rusqlite::{Connection, ErrorCode};

use crate::error::{Code, Error, Fault, Result};

/// The schema migrations, in order. A database's `user_version` is the number of migrations that
/// have been applied to it. Never edit a migration that has been released.
pub const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_core.sql"),
    include_str!("../migrations/0002_memory.sql"),
    include_str!("../migrations/0003_workflows.sql"),
    include_str!("../migrations/0004_attempts.sql"),
    include_str!("../migrations/0005_journal.sql"),
    include_str!("../migrations/0006_runner.sql"),
    include_str!("../migrations/0007_checks.sql"),
    include_str!("../migrations/0008_plans.sql"),
    include_str!("../migrations/0009_comments.sql"),
    include_str!("../migrations/0010_unchanged_tasks.sql"),
    include_str!("../migrations/0011_stored_forms.sql"),
    include_str!("../migrations/0012_actions.sql"),
    include_str!("../migrations/0013_usage.sql"),
    include_str!("../migrations/0014_amendments.sql"),
    include_str!("../migrations/0015_verification.sql"),
    include_str!("../migrations/0016_pull_requests.sql"),
    include_str!("../migrations/0017_timed_checks.sql"),
];

/// The SQLite `application_id` that marks a file as an agentflow database: "AgFl" in ASCII.
/// `user_version` alone is not enough, because other programs set it too.
pub const APPLICATION_ID: i32 = 0x4167_466C;

/// The kind of content that a database file has.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// A new database with no tables.
    Empty,
    /// A database of the Go release.
    Go,
    /// An agentflow database with this many migrations applied.
    Agentflow(usize),
    /// A database from a newer agentflow, with its `user_version`.
    Newer(usize),
    /// Another program's database, or a file that is not a database.
    Foreign,
}

impl Format {
    /// Detects the format of the database that `connection` has open.
    pub fn of(connection: &Connection) -> Result<Self> {
        match Self::read(connection) {
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
                Ok(Self::Foreign)
            }
            outcome => Ok(outcome?),
        }
    }

    fn read(connection: &Connection) -> rusqlite::Result<Self> {
        // A single statement reads all four values from the same snapshot. The Go release set
        // neither pragma, so it is recognized by the columns of its `namespaces` table.
        let sql = "SELECT user_version, application_id, NOT EXISTS (SELECT 1 FROM sqlite_schema),
                       (SELECT count(*) = 3 FROM pragma_table_info('namespaces')
                        WHERE name IN ('id', 'name', 'created_at') AND type = 'TEXT')
                   FROM pragma_user_version, pragma_application_id";
        connection.query_row(sql, [], |row| {
            let version = usize::try_from(row.get::<_, i32>(0)?);
            let application_id = row.get(1)?;
            let is_empty: bool = row.get(2)?;
            let has_go_tables: bool = row.get(3)?;
            Ok(match (version, application_id) {
                (Ok(0), 0) if is_empty => Self::Empty,
                (Ok(0), 0) if has_go_tables => Self::Go,
                (Ok(version), 0 | APPLICATION_ID) if version > MIGRATIONS.len() => {
                    Self::Newer(version)
                }
                (Ok(version @ 1..), APPLICATION_ID) => Self::Agentflow(version),
                _ => Self::Foreign,
            })
        })
    }

    /// Returns the number of migrations that have been applied, or an error if this build must not
    /// use the file.
    pub fn migrations_applied(self) -> Result<usize> {
        let refuse = |message: String, hint| {
            Err(
                Error::new(Code::Storage, message + " The file was not changed.", hint)
                    .with_fault(Fault::NeedsPerson),
            )
        };
        match self {
            Self::Empty | Self::Go => Ok(0),
            Self::Agentflow(applied) => Ok(applied),
            Self::Newer(version) => refuse(
                format!(
                    "It was written by a newer agentflow in format {version}, and this version \
                     only reads formats up to {}.",
                    MIGRATIONS.len()
                ),
                "Upgrade agentflow, or set AGENTFLOW_DB_PATH to another file.",
            ),
            Self::Foreign => refuse(
                "It is not an agentflow database.".into(),
                "Set AGENTFLOW_DB_PATH to another file, or move this file to another folder.",
            ),
        }
    }
}
