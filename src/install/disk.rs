//! Reading and replacing files that belong to the user.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};

/// `.claude.json` grows with its history, to tens of megabytes.
const MAX_BYTES: u64 = 256 << 20;
const MAX_LINKS: usize = 40;

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let failed = |cause| Error::io(format_args!("read {}", path.display()), &cause);
    match fs::metadata(path) {
        Ok(found) if found.is_file() && found.len() <= MAX_BYTES => {
            fs::read(path).map(Some).map_err(failed)
        }
        Ok(_) => {
            let message = format!(
                "{} is not a plain file of at most {} MiB.",
                path.display(),
                MAX_BYTES >> 20
            );
            Err(Error::new(
                Code::ConfigInvalid,
                message,
                "Move it out of the way, then try again.",
            ))
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failed(cause)),
    }
}

/// Where the file really is or would be, so that writing it leaves a dotfile manager's links standing.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = dunce::canonicalize(path) {
        return real;
    }
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let end = std::iter::successors(Some(path.to_owned()), follow)
        .take(MAX_LINKS)
        .last();
    let end = end
        .filter(|end| !end.starts_with(path))
        .unwrap_or_else(|| path.to_owned());
    match (end.parent(), end.file_name()) {
        (Some(folder), Some(name)) if folder.is_dir() || end == path => resolve(folder).join(name),
        _ => end,
    }
}

/// The folders above `path` that writing it would create.
pub fn missing_folders(path: &Path) -> impl Iterator<Item = PathBuf> {
    path.ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .map(Path::to_owned)
}

pub fn check_writable(path: &Path) -> Result<()> {
    if fs::metadata(path).is_ok_and(|found| found.permissions().readonly()) {
        let hint = "Make it writable, then try again.";
        return Err(Error::new(
            Code::Storage,
            format!("{} is read-only.", path.display()),
            hint,
        ));
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    Anyone,
}

/// Replaces the file in one step and keeps its mode. `readers` applies to a new file.
pub fn write(path: &Path, bytes: &[u8], readers: Readers) -> Result<()> {
    replace(&resolve(path), bytes, readers)
        .map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            Err(Error::io(format_args!("remove {}", path.display()), &cause))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let existing = fs::metadata(path).ok();
    let mut fresh = temporary_file(
        folder,
        if existing.is_some() {
            Readers::Owner
        } else {
            readers
        },
    )?;
    fresh.write_all(bytes)?;
    fresh.as_file().sync_all()?;
    if let Some(existing) = existing {
        if !can_stand_in(&fresh.as_file().metadata()?, &existing) {
            return fs::write(path, bytes);
        }
        fresh.as_file().set_permissions(existing.permissions())?;
    }
    match fresh.persist(path) {
        // A file mounted into a container cannot be renamed over.
        Err(refused) if refused.error.kind() == ErrorKind::ResourceBusy => fs::write(path, bytes),
        outcome => outcome.map(drop).map_err(|refused| refused.error),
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

/// Whether a rename keeps the file's owner and its other names.
#[cfg(unix)]
fn can_stand_in(fresh: &fs::Metadata, existing: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    existing.nlink() == 1 && (fresh.uid(), fresh.gid()) == (existing.uid(), existing.gid())
}

#[cfg(not(unix))]
fn can_stand_in(_: &fs::Metadata, _: &fs::Metadata) -> bool {
    true
}
