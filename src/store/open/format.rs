//! Telling whose database a file is, by reading alone.

use rusqlite::{Connection, ErrorCode};

use crate::error::{Code, Error, Result};

/// `user_version` counts how many of these a database has had. A released one is never edited.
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
];

/// "AgFl". Other programs count in `user_version` too.
pub const APPLICATION_ID: i32 = 0x4167_466C;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Empty,
    Go,
    /// With this many migrations applied.
    Ours(usize),
    /// With a higher `user_version` than this build writes.
    Newer(usize),
    Foreign,
}

impl Format {
    pub fn of(connection: &Connection) -> Result<Self> {
        match Self::read(connection) {
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
                Ok(Self::Foreign)
            }
            outcome => Ok(outcome?),
        }
    }

    fn read(connection: &Connection) -> rusqlite::Result<Self> {
        // One statement, so that all four come from the same moment. The Go release left no mark but its tables.
        let sql = "SELECT user_version, application_id, NOT EXISTS (SELECT 1 FROM sqlite_schema),
                       (SELECT count(*) = 3 FROM pragma_table_info('namespaces')
                        WHERE name IN ('id', 'name', 'created_at') AND type = 'TEXT')
                   FROM pragma_user_version, pragma_application_id";
        connection.query_row(sql, [], |row| {
            let (version, owner) = (usize::try_from(row.get::<_, i32>(0)?), row.get(1)?);
            Ok(match (version, owner) {
                (Ok(0), 0) if row.get(2)? => Self::Empty,
                (Ok(0), 0) if row.get(3)? => Self::Go,
                (Ok(version), 0 | APPLICATION_ID) if version > MIGRATIONS.len() => {
                    Self::Newer(version)
                }
                (Ok(version @ 1..), APPLICATION_ID) => Self::Ours(version),
                _ => Self::Foreign,
            })
        })
    }

    /// Refuses a file that this build must not touch.
    pub fn migrations_applied(self) -> Result<usize> {
        let refuse = |message: String, hint| {
            Err(Error::new(
                Code::Storage,
                message + " It was left untouched.",
                hint,
            ))
        };
        match self {
            Self::Empty | Self::Go => Ok(0),
            Self::Ours(applied) => Ok(applied),
            Self::Newer(version) => refuse(
                format!(
                    "It has format {version}, from a newer agentflow; this one reads up to {}.",
                    MIGRATIONS.len()
                ),
                "Upgrade agentflow, or set AGENTFLOW_DB_PATH to another file.",
            ),
            Self::Foreign => refuse(
                "It is not an agentflow database.".into(),
                "Set AGENTFLOW_DB_PATH to another file, or move this one away.",
            ),
        }
    }
}
