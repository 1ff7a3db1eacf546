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

/// Flushes files, and folders' lists of names. One that is gone, or that the system cannot flush, is passed over.
pub(super) fn sync(paths: &[impl AsRef<Path>]) -> Result<()> {
    use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
    let flush = |path: &Path, how: fn(&File) -> io::Result<()>| match File::open(path)
        .and_then(|file| how(&file))
    {
        Err(cause)
            if matches!(
                cause.kind(),
                NotFound | PermissionDenied | InvalidInput | Unsupported
            ) =>
        {
            Ok(false)
        }
        done => done.map(|()| true).map_err(cannot("flush", path)),
    };
    let mut last = None;
    for path in paths.iter().map(AsRef::as_ref) {
        if flush(path, fsync)? {
            last = Some(path);
        }
    }
    // On macOS only `sync_all` empties the drive's own cache. It is slow, and once does it for every file.
    match last.filter(|_| cfg!(target_vendor = "apple")) {
        Some(path) => flush(path, File::sync_all).map(drop),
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

#[cfg(unix)]
pub(super) fn is_full(folder: &Path) -> bool {
    /// A git that fails gives a little space back as it cleans up.
    const SLACK_BYTES: u64 = 256 << 10;
    rustix::fs::statvfs(folder)
        .is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < SLACK_BYTES)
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
    fs::read_to_string(path)
        .unwrap_or_default()
        .trim_end_matches(['\r', '\n'])
        .to_owned()
}

pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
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

/// A relative path as git writes it.
pub(super) fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// Builds go by modification times, so a copy must not look newer than its original.
pub(super) fn copy_with_time(source: &Path, target: &Path) -> io::Result<()> {
    let modified = source.metadata()?.modified()?;
    fs::copy(source, target)?;
    set_modified(target, modified)
}

pub(super) fn set_modified(path: &Path, time: std::time::SystemTime) -> io::Result<()> {
    // Windows wants leave to write for this, which a read-only file on other systems would not give.
    File::options()
        .read(true)
        .write(cfg!(windows))
        .open(path)?
        .set_modified(time)
}

#[cfg(unix)]
pub(super) fn link(original: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

/// Making a link takes a privilege that few have here.
#[cfg(not(unix))]
pub(super) fn link(_original: &Path, _link: &Path) -> io::Result<()> {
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
