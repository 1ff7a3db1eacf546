//! Reads and safely replaces the user's files, preserving their permissions, owners and links.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};

/// The size of the largest file that is read. The limit is high because `.claude.json` includes
/// Claude Code's history and can grow to tens of megabytes.
const MAX_BYTES: u64 = 256 << 20;
/// The maximum number of symbolic links to follow, in case they form a loop.
const MAX_LINKS: usize = 40;

/// Returns the content of a file, or `None` if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let read_error = |cause| Error::io(format_args!("read {}", path.display()), &cause);
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.len() <= MAX_BYTES => {
            fs::read(path).map(Some).map_err(read_error)
        }
        Ok(_) => {
            let message = format!(
                "{} is not a regular file, or is larger than {} MiB.",
                path.display(),
                MAX_BYTES >> 20
            );
            Err(Error::new(
                Code::ConfigInvalid,
                message,
                "Move or rename it, then try again.",
            ))
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(read_error(cause)),
    }
}

/// Returns `path` with its symbolic links resolved, even if the file does not exist yet. Writing to
/// the resolved path preserves the links that a dotfile manager created.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = dunce::canonicalize(path) {
        return real;
    }
    // The file does not exist. Follow any dangling links, then resolve the parent folder.
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let target = std::iter::successors(Some(path.to_owned()), follow)
        .take(MAX_LINKS)
        .last();
    let target = target
        .filter(|target| !target.starts_with(path))
        .unwrap_or_else(|| path.to_owned());
    match (target.parent(), target.file_name()) {
        (Some(folder), Some(name)) if folder.is_dir() || target == path => {
            resolve(folder).join(name)
        }
        _ => target,
    }
}

/// Returns the ancestors of `path` that do not exist yet, which writing the file would create.
pub fn missing_folders(path: &Path) -> impl Iterator<Item = PathBuf> {
    path.ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .map(Path::to_owned)
}

/// Returns an error if the file exists and is read-only. Replacing a file by a rename would
/// otherwise ignore its permissions.
pub fn check_writable(path: &Path) -> Result<()> {
    if fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly()) {
        let hint = "Make it writable, then try again.";
        return Err(Error::new(
            Code::Storage,
            format!("{} is read-only.", path.display()),
            hint,
        ));
    }
    Ok(())
}

/// Who may read a newly created file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    Anyone,
}

/// Writes a file, atomically where possible. An existing file keeps its permissions, and a new file
/// gets them from `readers`.
pub fn write(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    replace(&resolve(path), bytes, readers)
        .map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))
}

/// Removes a file. A missing file is not an error.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            Err(Error::io(format_args!("remove {}", path.display()), &cause))
        }
        _ => Ok(()),
    }
}

/// Replaces the content of `path`:
///
/// 1. Write a temporary file in the same folder, and sync it to disk.
/// 2. Give it the permissions of the existing file.
/// 3. Rename it over the existing file.
///
/// The file is overwritten in place if a rename is impossible, or would change its owner or break a
/// hard link.
fn replace(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let existing = fs::metadata(path).ok();
    // The existing file may be private, so its replacement starts as private too.
    let readers = if existing.is_some() {
        Readers::Owner
    } else {
        readers
    };
    let mut temporary = temporary_file(folder, readers)?;
    temporary.write_all(bytes)?;
    temporary.as_file().sync_all()?;
    if let Some(existing) = existing {
        if !can_replace_by_rename(&temporary.as_file().metadata()?, &existing) {
            return fs::write(path, bytes);
        }
        temporary
            .as_file()
            .set_permissions(existing.permissions())?;
    }
    match temporary.persist(path) {
        // A file mounted into a container cannot be renamed over.
        Err(failure) if failure.error.kind() == ErrorKind::ResourceBusy => fs::write(path, bytes),
        outcome => outcome.map(drop).map_err(|failure| failure.error),
    }
}

#[cfg(unix)]
fn temporary_file(folder: &Path, readers: Readers) -> io::Result<tempfile::NamedTempFile> {
    use std::os::unix::fs::PermissionsExt;
    let mode = match readers {
        Readers::Owner => 0o600,
        Readers::Anyone => 0o666,
    };
    tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(mode))
        .tempfile_in(folder)
}

#[cfg(not(unix))]
fn temporary_file(folder: &Path, _: Readers) -> io::Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new_in(folder)
}

/// Returns whether `temporary` can be renamed over `existing` without changing the file's owner or
/// breaking a hard link.
#[cfg(unix)]
fn can_replace_by_rename(temporary: &fs::Metadata, existing: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    existing.nlink() == 1 && (temporary.uid(), temporary.gid()) == (existing.uid(), existing.gid())
}

#[cfg(not(unix))]
fn can_replace_by_rename(_: &fs::Metadata, _: &fs::Metadata) -> bool {
    true
}
