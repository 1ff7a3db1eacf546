//! Lets a run cope with a full disk.
//!
//! When the disk fills up, a run must still record the work that its agents have finished, and tell
//! the user why it stopped. It therefore reserves a little space, which only those writes may use.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::context::Context;
use super::locks;
use crate::error::Result;

const RESERVED_BYTES: usize = 1 << 20;
/// A disk that cannot take a file of this size counts as full.
const PROBE_BYTES: usize = 64 << 10;

/// A file next to the database that only takes up space. Dropping this value deletes it.
pub struct Reserve(PathBuf);

impl Reserve {
    /// Reserves the space, if there is any.
    pub fn new(cx: &Context) -> Self {
        let path = reserve_path(cx);
        reserve(&path);
        Self(path)
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        std::fs::remove_file(&self.0).ok();
    }
}

fn reserve_path(cx: &Context) -> PathBuf {
    locks::folder(cx).join("reserved-space")
}

/// Fills the file, as far as there is space.
fn reserve(path: &Path) {
    std::fs::write(path, vec![0; RESERVED_BYTES]).ok();
}

/// Calls `write`. If that fails on a full disk, calls it again with the reserved space freed.
pub fn using_reserve<T>(cx: &Context, write: impl Fn() -> Result<T>) -> Result<T> {
    let result = write();
    let path = reserve_path(cx);
    if result.is_ok() || !is_full(&locks::folder(cx)) || std::fs::remove_file(&path).is_err() {
        return result;
    }
    let result = write();
    reserve(&path);
    result
}

/// Returns whether the disk that contains `dir` is full.
pub fn is_full(dir: &Path) -> bool {
    let probe = tempfile::tempfile_in(dir).and_then(|mut file| file.write_all(&[0; PROBE_BYTES]));
    probe.is_err_and(|cause| {
        matches!(
            cause.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
    })
}
