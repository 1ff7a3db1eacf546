//! Database files on disk: creating, copying and keeping them private.
//!
//! Only SQLite opens a live database here. On Unix, closing any handle to a file drops all the process's locks on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::format::Format;
use crate::error::{Code, Error, Result};
use crate::store::archive::NewFile;

pub const BUSY_TIMEOUT: Duration = Duration::from_secs(25);

pub fn open_existing(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Puts a database at `path`: a copy of `inherits` if that is this user's, else an empty one.
pub fn create(path: &Path, inherits: Option<&Path>) -> Result<()> {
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
    let inherited = inherits
        .filter(|old| is_own_file(old))
        .map(|old| inherit(old, path))
        .transpose()?
        .flatten();
    match inherited
        .map_or_else(|| NewFile::at(path), Ok)
        .and_then(NewFile::publish)
    {
        // Another process was first.
        Err(error) if error.code == Code::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

fn inherit(old: &Path, path: &Path) -> Result<Option<NewFile>> {
    let copy = open_existing(old).and_then(|connection| {
        if Format::of(&connection)?.migrations_applied().is_err() {
            tracing::warn!(
                "{} is not a database that this agentflow reads, so it is not copied in.",
                old.display()
            );
            return Ok(None);
        }
        tracing::info!("Copying {} to {}.", old.display(), path.display());
        snapshot(&connection, path).map(Some)
    });
    copy.map_err(|error| Error {
        message: format!(
            "The Go release's database {} could not be copied in. {}",
            old.display(),
            error.message
        ),
        hint: format!("{} To start without it, move that file away.", error.hint),
        ..error
    })
}

/// Anyone can put a file or a link in the temp directory, and a database names repositories to run git in.
fn is_own_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&file) != rustix::process::geteuid().as_raw() {
            return false;
        }
        file.is_file()
    })
}

/// Copying the file would miss what is still in the write-ahead log.
pub fn snapshot(connection: &Connection, target: &Path) -> Result<NewFile> {
    let copy = NewFile::at(target)?;
    connection.execute(
        "VACUUM INTO CAST(? AS TEXT)",
        [copy.draft().as_os_str().as_encoded_bytes()],
    )?;
    Ok(copy)
}

/// Copies a Go database to a free name beside it. The caller holds the write lock, and has written nothing.
pub fn keep_original(path: &Path) -> Result<PathBuf> {
    let mut name = beside(path, ".go-backup");
    let copy = snapshot(&open_existing(path)?, &name)?;
    for number in 2.. {
        if name.symlink_metadata().is_err() {
            break;
        }
        // An upgrade that was cut short has made this very copy already.
        if fs::read(&name)
            .is_ok_and(|earlier| fs::read(copy.draft()).is_ok_and(|new| new == earlier))
        {
            return Ok(name);
        }
        name = beside(path, &format!(".go-backup-{number}"));
    }
    copy.publish_as(&name).map(|()| name)
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// SQLite gives its journals the same mode.
#[cfg(unix)]
pub fn make_private(path: &Path) {
    use std::os::unix::fs::PermissionsExt;
    let owners_part =
        |file: fs::Metadata| fs::Permissions::from_mode(file.permissions().mode() & 0o700);
    if let Err(cause) = path
        .metadata()
        .and_then(|file| fs::set_permissions(path, owners_part(file)))
    {
        tracing::warn!(
            "Could not make {} readable by its owner only: {cause}.",
            path.display()
        );
    }
}

/// A file takes the permissions of its folder.
#[cfg(not(unix))]
pub fn make_private(_path: &Path) {}
