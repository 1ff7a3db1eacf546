//! Named locks that work across threads and processes.
//!
//! Each lock is an operating system lock on a file, so it is released automatically when its owner
//! dies. These are agentflow's own locks. Git's `.lock` files are handled in the `recovery` module.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Repo, disk, safe_name};
use crate::error::{Action, Code, Error, Fault, Result};

/// How often a waiting caller is asked whether it wants to keep waiting.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// An exclusive lock, which is released when this value is dropped.
#[derive(Debug)]
#[must_use]
pub struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Takes the lock `name`, whose file is stored in `folder`. Returns `None` if it is already
    /// taken.
    pub fn try_acquire(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(safe_name(name, &[]));
        disk::create_parent(&path)?;
        acquire(&path, false).map_err(disk::io_error("lock", &path))
    }

    /// Waits for the lock `name`, whose file is stored in `folder`.
    ///
    /// Calls `keep_waiting` about five times a second, and fails with `busy` if it returns `false`.
    pub fn acquire(
        folder: &Path,
        name: &str,
        mut keep_waiting: impl FnMut() -> bool,
    ) -> Result<Self> {
        if let Some(lock) = Self::try_acquire(folder, name)? {
            return Ok(lock);
        }
        let path = folder.join(safe_name(name, &[]));
        let (sender, receiver) = mpsc::channel();
        // A blocking wait cannot be cancelled, so it runs on its own thread, which wakes as soon as
        // the lock is free. If the caller has given up by then, sending fails and the lock is
        // released again.
        std::thread::spawn(move || {
            sender
                .send(acquire(&path, true).map_err(disk::io_error("lock", &path)))
                .ok()
        });
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(Ok(Some(lock))) => return Ok(lock),
                Ok(Err(error)) => return Err(error),
                Err(RecvTimeoutError::Timeout) if keep_waiting() => {}
                _ => {
                    let message =
                        format!("Another agentflow call is still using the lock {name:?}.");
                    return Err(Error::new(Code::Busy, message, Action::Repeat)
                        .with_fault(Fault::Environment));
                }
            }
        }
    }

    /// Writes a description of the lock's owner into the lock file, for [`Self::owner_label`] to
    /// read.
    pub fn label(&self, text: &str) {
        self.file
            .set_len(0)
            .and_then(|()| (&self.file).write_all(text.as_bytes()))
            .ok();
    }

    /// Returns the label of the lock if it is currently taken, and `None` if it is free.
    ///
    /// This writes nothing. It tests with a shared lock, so two concurrent callers do not mistake
    /// each other for an owner.
    pub fn owner_label(folder: &Path, name: &str) -> Option<String> {
        let file = File::open(folder.join(safe_name(name, &[]))).ok()?;
        if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Some(io::read_to_string(file).unwrap_or_default());
        }
        file.unlock().ok();
        None
    }
}

impl Repo {
    /// Calls [`Lock::try_acquire`] for a lock that all checkouts of this repository share.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        Lock::try_acquire(&self.locks_dir(), name)
    }

    /// Calls [`Lock::acquire`] for a lock that all checkouts of this repository share.
    pub fn lock(&self, name: &str, keep_waiting: impl FnMut() -> bool) -> Result<Lock> {
        Lock::acquire(&self.locks_dir(), name, keep_waiting)
    }

    /// Calls [`Lock::owner_label`] for a lock of this repository.
    pub fn lock_owner_label(&self, name: &str) -> Option<String> {
        Lock::owner_label(&self.locks_dir(), name)
    }

    /// Removes the lock files that killed processes left behind. Taking and releasing a lock
    /// removes its file.
    pub(super) fn remove_unused_lock_files(&self) {
        for path in disk::children(&self.locks_dir()) {
            drop(acquire(&path, false));
        }
    }

    fn locks_dir(&self) -> PathBuf {
        self.state_dir().join("locks")
    }
}

/// Opens and locks the file at `path`. Returns `None` if the lock is taken and `wait` is false.
fn acquire(path: &Path, wait: bool) -> io::Result<Option<Lock>> {
    loop {
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(path)?;
        let locked = if wait {
            file.lock().map_err(TryLockError::Error)
        } else {
            file.try_lock()
        };
        match locked {
            Ok(()) if is_same_file(&file, path)? => {
                return Ok(Some(Lock {
                    file,
                    path: path.to_owned(),
                }));
            }
            // The previous owner removed the file after we opened it. A lock on a removed file
            // excludes nobody, so start again.
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}

/// Returns whether `path` still refers to the open `file`.
#[cfg(unix)]
fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let inode = file.metadata()?.ino();
    Ok(fs::metadata(path).is_ok_and(|found| found.ino() == inode))
}

#[cfg(not(unix))]
fn is_same_file(_file: &File, _path: &Path) -> io::Result<bool> {
    Ok(true)
}

impl Drop for Lock {
    fn drop(&mut self) {
        if cfg!(unix) {
            fs::remove_file(&self.path).ok();
        }
        // Closing the file is not enough. If another thread is starting a child process, that child
        // shares the file descriptor until it calls `exec`.
        self.file.unlock().ok();
    }
}
