//! Creates and copies database files, and restricts their permissions.
//!
//! A database that is in use must only be opened through SQLite, never with `std::fs`. On Unix,
//! closing any handle to a file releases all of the process's locks on that file, including
//! SQLite's.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::format::Format;
use crate::error::{Code, Error, Result};
use crate::store::new_file::NewFile;

/// How long a connection waits for another connection's lock before it fails with `busy`.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(25);

/// Opens a database file. Fails, rather than creating the file, if it does not exist.
pub fn open_existing(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Creates the database file at `path`, and its folder if needed.
///
/// The new file is a copy of `go_database` if that file exists and belongs to the current user.
/// Otherwise it is empty.
pub fn create(path: &Path, go_database: Option<&Path>) -> Result<()> {
    if let Some(folder) = path.parent() {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(|cause| {
            Error::io(
                format_args!("create {}, the database's folder", folder.display()),
                &cause,
            )
        })?;
    }
    let copy = match go_database {
        Some(source) if is_own_file(source) => copy_go_database(source, path)?,
        _ => None,
    };
    let file = match copy {
        Some(copy) => Ok(copy),
        None => NewFile::at(path),
    };
    match file.and_then(NewFile::publish) {
        // Another process created the database first.
        Err(error) if error.code == Code::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

/// Copies the Go release's database into a file that is ready to be published at `path`. Returns
/// `None` if `source` is not a database that this build can read.
fn copy_go_database(source: &Path, path: &Path) -> Result<Option<NewFile>> {
    let copy = open_existing(source).and_then(|connection| {
        if Format::of(&connection)?.migrations_applied().is_err() {
            tracing::warn!(
                "{} is not a database that this version of agentflow can read, so it was not \
                 imported.",
                source.display()
            );
            return Ok(None);
        }
        tracing::info!("Copying {} to {}.", source.display(), path.display());
        snapshot(&connection, path).map(Some)
    });
    copy.map_err(|error| Error {
        message: format!(
            "The Go release's database {} could not be imported. To start with an empty database \
             instead, move that file to another folder. {}",
            source.display(),
            error.message
        ),
        ..error
    })
}

/// Returns whether `path` is a regular file that belongs to the current user.
///
/// The Go release kept its database in the temp directory, where any user can put a file or a
/// symlink. Another user's database is unsafe, because it names the repositories in which agentflow
/// runs git.
fn is_own_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&file) != rustix::process::geteuid().as_raw() {
            return false;
        }
        file.is_file()
    })
}

/// Writes a consistent copy of the database into a file that is ready to be published at `target`.
///
/// This uses `VACUUM INTO`, because a plain file copy would miss the changes that are still in the
/// write-ahead log.
pub fn snapshot(connection: &Connection, target: &Path) -> Result<NewFile> {
    let copy = NewFile::at(target)?;
    connection.execute(
        "VACUUM INTO CAST(? AS TEXT)",
        [copy.temp_path().as_os_str().as_encoded_bytes()],
    )?;
    Ok(copy)
}

/// Backs up a Go database before it is converted, and returns the backup's path:
/// `<path>.go-backup`, or `<path>.go-backup-N` if that name is taken.
///
/// The caller must have the write lock, and must not have written anything yet.
pub fn back_up_go_database(path: &Path) -> Result<PathBuf> {
    let mut name = with_suffix(path, ".go-backup");
    let copy = snapshot(&open_existing(path)?, &name)?;
    for number in 2.. {
        if name.symlink_metadata().is_err() {
            break;
        }
        // An interrupted upgrade may already have made an identical backup. Reuse it.
        if fs::read(&name)
            .is_ok_and(|earlier| fs::read(copy.temp_path()).is_ok_and(|new| new == earlier))
        {
            return Ok(name);
        }
        name = with_suffix(path, &format!(".go-backup-{number}"));
    }
    copy.publish_as(&name).map(|()| name)
}

/// Returns `path` with `suffix` appended to its file name.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Removes all permissions on the database file except its owner's. SQLite gives its journal files
/// the same permissions.
#[cfg(unix)]
pub fn make_private(path: &Path) {
    use std::os::unix::fs::PermissionsExt;
    let owner_only =
        |file: fs::Metadata| fs::Permissions::from_mode(file.permissions().mode() & 0o700);
    if let Err(cause) = path
        .metadata()
        .and_then(|file| fs::set_permissions(path, owner_only(file)))
    {
        tracing::warn!(
            "Could not make {} readable by its owner only: {cause}.",
            path.display()
        );
    }
}

/// Does nothing. On these systems a file inherits the permissions of its folder.
#[cfg(not(unix))]
pub fn make_private(_path: &Path) {}
