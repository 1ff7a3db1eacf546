//! Creates a file atomically. Backups, exports and new databases are written this way.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Code, Error, Result};

/// A file that is written under a temporary name, and gets its real name once it is complete.
///
/// It never replaces an existing file, and only its owner can read it. Dropping a `NewFile` before
/// [`publish`](Self::publish) deletes the temporary file.
pub struct NewFile {
    temp_path: TempPath,
    target: PathBuf,
}

impl NewFile {
    /// Creates an empty temporary file in the folder of `target`, which must be an absolute path.
    pub fn at(target: &Path) -> Result<Self> {
        let temp_file = tempfile::Builder::new()
            .prefix(".agentflow-draft-")
            .tempfile_in(folder(target));
        // Keep only the kind of error. The full error names the temporary file, which would confuse
        // the user.
        let temp_file = temp_file.map_err(|cause| write_error(target, &cause.kind().into()))?;
        Ok(Self {
            temp_path: temp_file.into_temp_path(),
            target: target.to_owned(),
        })
    }

    /// Returns an error if `target` exists. `publish` checks this too, but only after all the work
    /// of writing the file.
    pub fn ensure_absent(target: &Path) -> Result<()> {
        match target.symlink_metadata() {
            Ok(_) => Err(write_error(target, &ErrorKind::AlreadyExists.into())),
            Err(_) => Ok(()),
        }
    }

    /// Returns the path of the temporary file.
    pub fn temp_path(&self) -> &Path {
        &self.temp_path
    }

    /// Opens the temporary file for writing.
    pub fn open(&self) -> Result<File> {
        File::options()
            .write(true)
            .open(&self.temp_path)
            .map_err(|cause| write_error(&self.target, &cause))
    }

    /// Flushes the file to disk and gives it its real name. Fails if that name is taken.
    pub fn publish(self) -> Result<()> {
        let target = self.target.clone();
        self.publish_as(&target)
    }

    /// Like [`publish`](Self::publish), but with another name in the same folder.
    pub fn publish_as(self, target: &Path) -> Result<()> {
        self.open()?
            .sync_all()
            .map_err(|cause| write_error(target, &cause))?;
        self.temp_path
            .persist_noclobber(target)
            .map_err(|cause| write_error(target, &cause.error))?;
        // Syncing the folder makes the new name survive a crash. Errors are ignored, because some
        // systems cannot sync a folder.
        let _ = File::open(folder(target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Converts an I/O error into an error about `target`, with a hint.
fn write_error(target: &Path, cause: &io::Error) -> Error {
    let name = target.display();
    match cause.kind() {
        ErrorKind::AlreadyExists => Error::new(
            Code::AlreadyExists,
            format!("{name} already exists, and agentflow will not overwrite it."),
            "Give the name of a new file.",
        ),
        ErrorKind::NotFound => Error::new(
            Code::NotFound,
            format!("There is no folder {}.", folder(target).display()),
            "Create the folder, or give another path.",
        ),
        _ => Error::io(format_args!("write {name}"), cause),
    }
}
