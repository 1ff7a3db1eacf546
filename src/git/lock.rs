//! Named locks across threads and processes, which the system releases when their holder dies.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Repo, disk, safe_name};
use crate::error::{Code, Error, Result};

const ASK_EVERY: Duration = Duration::from_millis(200);

/// Held until dropped.
#[derive(Debug)]
#[must_use]
pub struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Takes the lock `name` among those kept in `folder`, unless someone holds it.
    pub fn try_acquire(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(safe_name(name, &[]));
        disk::make_parent(&path)?;
        acquire(&path, false).map_err(disk::cannot("lock", &path))
    }

    /// Asks `waiting` about five times a second; `false` gives up with `busy`.
    pub fn acquire(folder: &Path, name: &str, mut waiting: impl FnMut() -> bool) -> Result<Self> {
        if let Some(lock) = Self::try_acquire(folder, name)? {
            return Ok(lock);
        }
        let path = folder.join(safe_name(name, &[]));
        let (sender, receiver) = mpsc::channel();
        // The system wakes this thread the moment the lock is free. If we have given up by then, it lets go again.
        std::thread::spawn(move || {
            sender
                .send(acquire(&path, true).map_err(disk::cannot("lock", &path)))
                .ok()
        });
        loop {
            match receiver.recv_timeout(ASK_EVERY) {
                Ok(Ok(Some(lock))) => return Ok(lock),
                Ok(Err(error)) => return Err(error),
                Err(RecvTimeoutError::Timeout) if waiting() => {}
                _ => {
                    let message = format!("Another agentflow call still holds the lock {name:?}.");
                    return Err(Error::new(Code::Busy, message, "Repeat the call."));
                }
            }
        }
    }

    /// Says who holds it, for `holder` to read.
    pub fn label(&self, words: &str) {
        self.file
            .set_len(0)
            .and_then(|()| (&self.file).write_all(words.as_bytes()))
            .ok();
    }

    /// If someone holds that lock, its label. This writes nothing, and two who ask do not see each other.
    pub fn holder(folder: &Path, name: &str) -> Option<String> {
        let file = File::open(folder.join(safe_name(name, &[]))).ok()?;
        if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Some(io::read_to_string(file).unwrap_or_default());
        }
        file.unlock().ok();
        None
    }
}

impl Repo {
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        Lock::try_acquire(&self.locks_dir(), name)
    }

    pub fn lock(&self, name: &str, waiting: impl FnMut() -> bool) -> Result<Lock> {
        Lock::acquire(&self.locks_dir(), name, waiting)
    }

    pub fn lock_holder(&self, name: &str) -> Option<String> {
        Lock::holder(&self.locks_dir(), name)
    }

    /// Removes the files of locks whose holders were killed.
    pub(super) fn sweep_locks(&self) {
        for path in disk::children(&self.locks_dir()) {
            drop(acquire(&path, false));
        }
    }

    fn locks_dir(&self) -> PathBuf {
        self.state_dir().join("locks")
    }
}

fn acquire(path: &Path, wait: bool) -> io::Result<Option<Lock>> {
    loop {
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(path)?;
        match if wait {
            file.lock().map_err(TryLockError::Error)
        } else {
            file.try_lock()
        } {
            Ok(()) if is_at(&file, path)? => {
                return Ok(Some(Lock {
                    file,
                    path: path.to_owned(),
                }));
            }
            // The last holder removed this file, so a lock on it keeps nobody out.
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let inode = file.metadata()?.ino();
    Ok(fs::metadata(path).is_ok_and(|found| found.ino() == inode))
}

#[cfg(not(unix))]
fn is_at(_file: &File, _path: &Path) -> io::Result<bool> {
    Ok(true)
}

impl Drop for Lock {
    fn drop(&mut self) {
        if cfg!(unix) {
            fs::remove_file(&self.path).ok();
        }
        // Closing is not enough: a child that another thread is starting shares the descriptor for a moment.
        self.file.unlock().ok();
    }
}
