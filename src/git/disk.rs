//! File system helpers for the `git` module: atomic writes, flushing to disk, and operations that
//! differ between platforms.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
pub(super) use crate::paths::children;
pub use crate::paths::resolve;

/// Returns a closure for `map_err` that builds the error "Could not ACTION PATH: CAUSE."
pub(super) fn io_error<'a>(
    action: &'a str,
    path: &'a Path,
) -> impl FnOnce(io::Error) -> Error + 'a {
    move |cause| Error::io(format_args!("{action} {}", path.display()), &cause)
}

/// Creates the parent folder of `path` if necessary, and returns that folder.
pub(super) fn create_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(io_error("create", parent))?;
    Ok(parent)
}

/// Writes a file atomically, by renaming a temporary file. Creates the parent folder if necessary.
pub(super) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let parent = create_parent(path)?;
    let create = |temporary: &Path| File::create_new(temporary);
    let attempt = || {
        let mut temporary = tempfile::Builder::new().make_in(parent, create)?;
        temporary.write_all(content.as_ref())?;
        temporary.persist(path)?;
        Ok(())
    };
    attempt().map_err(io_error("write", path))
}

/// Flushes files and folders to disk. Flushing a folder makes its list of names durable.
///
/// A path is skipped if it does not exist or if the system cannot flush it.
pub(super) fn flush(paths: &[impl AsRef<Path>]) -> Result<()> {
    use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
    let flush_one = |path: &Path, flush_file: fn(&File) -> io::Result<()>| match File::open(path)
        .and_then(|file| flush_file(&file))
    {
        Err(cause)
            if matches!(
                cause.kind(),
                NotFound | PermissionDenied | InvalidInput | Unsupported
            ) =>
        {
            Ok(false)
        }
        result => result.map(|()| true).map_err(io_error("flush", path)),
    };
    let mut last_flushed = None;
    for path in paths.iter().map(AsRef::as_ref) {
        if flush_one(path, fsync)? {
            last_flushed = Some(path);
        }
    }
    // On macOS only `sync_all` flushes the drive's own cache. That is slow, but one call covers all
    // files.
    match last_flushed.filter(|_| cfg!(target_vendor = "apple")) {
        Some(path) => flush_one(path, File::sync_all).map(drop),
        None => Ok(()),
    }
}

#[cfg(unix)]
fn fsync(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fsync(file)?)
}

#[cfg(not(unix))]
fn fsync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Returns whether the file system that contains `folder` has almost no free space.
#[cfg(unix)]
pub(super) fn is_full(folder: &Path) -> bool {
    /// The free space below which the disk counts as full. It is not zero, because a failing git
    /// deletes its temporary files and so frees a little space.
    const SLACK_BYTES: u64 = 256 << 10;
    rustix::fs::statvfs(folder)
        .is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < SLACK_BYTES)
}

#[cfg(not(unix))]
pub(super) fn is_full(_folder: &Path) -> bool {
    false
}

/// Removes a file. Succeeds if the file does not exist.
pub(super) fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.map_err(io_error("remove", path)),
    }
}

/// Returns the text of a small file such as `HEAD`, without trailing newlines. Returns an empty
/// string if the file cannot be read.
pub(super) fn read_line(path: &Path) -> String {
    fs::read_to_string(path)
        .unwrap_or_default()
        .trim_end_matches(['\r', '\n'])
        .to_owned()
}

/// Returns whether anything exists at `path`. Unlike `Path::exists`, this is also true for a
/// dangling symbolic link.
pub(super) fn entry_exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Formats a relative path with forward slashes, as git does on every platform.
pub(super) fn to_slash_path(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// Copies a file and keeps its modification time. Build tools compare these times, so a copy must
/// not look newer than its original.
pub(super) fn copy_with_time(source: &Path, target: &Path) -> io::Result<()> {
    let modified = source.metadata()?.modified()?;
    fs::copy(source, target)?;
    set_modified(target, modified)
}

pub(super) fn set_modified(path: &Path, time: std::time::SystemTime) -> io::Result<()> {
    // Windows requires write access to set the time. Other systems do not, and would refuse to open
    // a read-only file for writing.
    File::options()
        .read(true)
        .write(cfg!(windows))
        .open(path)?
        .set_modified(time)
}

#[cfg(unix)]
pub(super) fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Always fails, because creating a symbolic link on Windows needs a privilege that few users have.
#[cfg(not(unix))]
pub(super) fn symlink(_original: &Path, _link: &Path) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::PermissionDenied,
        "it is a symbolic link",
    ))
}

#[cfg(unix)]
pub(super) fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
pub(super) fn is_executable(_file: &fs::Metadata) -> bool {
    false
}

#[cfg(unix)]
pub(super) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
pub(super) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
