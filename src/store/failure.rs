//! SQLite's failures, as refusals with a way out.

use rusqlite::ErrorCode;

use crate::error::{Code, Error};

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let (code, hint) = match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => (
                Code::Busy,
                "Another process is holding it. Nothing changed; repeat the call.",
            ),
            Some(ErrorCode::DiskFull) => (
                Code::Storage,
                "The disk is full. Nothing was lost; free some space, then repeat the call.",
            ),
            Some(ErrorCode::SystemIoFailure) => (
                Code::Storage,
                "Check that the database's disk is local and has free space, then repeat the call.",
            ),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => (
                Code::Storage,
                "The database file and its folder must be writable. Mend that, or set AGENTFLOW_DB_PATH to another file.",
            ),
            _ => (Code::Storage, "Ask the user to run `agentflow doctor`."),
        };
        Error::new(
            code,
            format!("The database could not be used: {cause}."),
            hint,
        )
    }
}
