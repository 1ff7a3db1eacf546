use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Code, Error, Result};

/// A file that appears under its name whole or not at all, replaces nothing, and is readable by its owner only.
pub struct NewFile {
    draft: TempPath,
    target: PathBuf,
}

impl NewFile {
    /// Starts an empty draft in the folder of `target`, which is an absolute path.
    pub fn at(target: &Path) -> Result<Self> {
        let draft = tempfile::Builder::new()
            .prefix(".agentflow-draft-")
            .tempfile_in(folder(target));
        // The cause would name the draft, which the user never asked for.
        let draft = draft.map_err(|cause| failure(target, &cause.kind().into()))?;
        Ok(Self {
            draft: draft.into_temp_path(),
            target: target.to_owned(),
        })
    }

    /// Refuses early what `publish` would refuse after the work is done.
    pub fn check_free(target: &Path) -> Result<()> {
        match target.symlink_metadata() {
            Ok(_) => Err(failure(target, &ErrorKind::AlreadyExists.into())),
            Err(_) => Ok(()),
        }
    }

    pub fn draft(&self) -> &Path {
        &self.draft
    }

    pub fn open(&self) -> Result<File> {
        File::options()
            .write(true)
            .open(&self.draft)
            .map_err(|cause| failure(&self.target, &cause))
    }

    pub fn publish(self) -> Result<()> {
        let target = self.target.clone();
        self.publish_as(&target)
    }

    /// `target` is in the same folder.
    pub fn publish_as(self, target: &Path) -> Result<()> {
        self.open()?
            .sync_all()
            .map_err(|cause| failure(target, &cause))?;
        self.draft
            .persist_noclobber(target)
            .map_err(|refusal| failure(target, &refusal.error))?;
        // Not every system can sync a folder.
        let _ = File::open(folder(target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn failure(target: &Path, cause: &io::Error) -> Error {
    let name = target.display();
    match cause.kind() {
        ErrorKind::AlreadyExists => Error::new(
            Code::AlreadyExists,
            format!("{name} exists already, and is never overwritten."),
            "Give the name of a new file.",
        ),
        ErrorKind::NotFound => Error::new(
            Code::NotFound,
            format!("There is no folder {}.", folder(target).display()),
            "Create it, or give another path.",
        ),
        _ => Error::io(format_args!("write {name}"), cause),
    }
}
