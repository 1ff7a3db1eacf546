//! File operations that must survive a crash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// For `map_err`; `doing` completes "Could not … PATH".
pub(super) fn cannot<'a>(doing: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |cause| Error::io(format_args!("{doing} {}", path.display()), &cause)
}

pub(super) fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(cannot("create", parent))?;
    Ok(parent)
}

/// Writes all of `content` or nothing.
pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let parent = make_parent(path)?;
    let create = |draft: &Path| File::create_new(draft);
    let attempt = || {
        let mut draft = tempfile::Builder::new().make_in(parent, create)?;
        draft.write_all(content.as_ref())?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().map_err(cannot("write", path))
}

/// Flushes a file, or a folder's list of names. One that is gone, or that the system cannot flush, is passed over.
pub(super) fn sync(path: &Path) -> Result<()> {
    use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(cause) if matches!(cause.kind(), NotFound | PermissionDenied | InvalidInput | Unsupported) => Ok(()),
        done => done.map_err(cannot("flush", path)),
    }
}

#[cfg(unix)]
pub(super) fn is_full(folder: &Path) -> bool {
    /// A git that fails gives a little space back as it cleans up.
    const SLACK_BYTES: u64 = 256 << 10;
    rustix::fs::statvfs(folder).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < SLACK_BYTES)
}

#[cfg(not(unix))]
pub(super) fn is_full(_folder: &Path) -> bool {
    false
}

pub(super) fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        done => done.map_err(cannot("remove", path)),
    }
}

/// The one line of a file such as `HEAD`; empty if there is no such file.
pub(super) fn read_line(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default().trim_end_matches(['\r', '\n']).to_owned()
}

pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Unlike `Path::exists`, true of a dangling link too.
pub(super) fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Resolves links and `..` in as much of `path` as exists.
pub fn resolve(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => resolve(parent).join(name),
        None => path.to_owned(),
    })
}
