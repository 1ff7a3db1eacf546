//! Deletes folders atomically.
//!
//! A folder is first renamed into a temporary trash folder, and its contents are deleted
//! afterwards. A crash therefore never leaves half a folder at the original path, and the caller
//! does not wait for a large deletion.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use crate::error::Result;
use crate::git::{Repo, disk};
use crate::process;

/// The maximum number of entries that are deleted immediately. Deleting this many takes no longer
/// than starting a background process.
const MAX_INLINE_ENTRIES: usize = 100;
const TRASH_PREFIX: &str = ".agentflow-trash-";
/// The age after which we assume that no process is still deleting a trash folder.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

impl Repo {
    /// Deletes `folder` without following symbolic links. Succeeds if it does not exist. Abandoned
    /// trash folders are deleted too.
    pub(super) fn delete_folder(&self, folder: &Path) -> Result<()> {
        if !disk::entry_exists(folder) {
            return Ok(());
        }
        let parent = folder.parent().unwrap_or(folder);
        // Prefer agentflow's state folder for the trash. A rename fails across file systems, so
        // fall back to the folder's own parent.
        let mut location = self.state_dir();
        let trash = move_to_trash(folder, &location).or_else(|_| {
            location = parent.to_owned();
            move_to_trash(folder, parent)
        });
        let trash = match trash {
            Ok(trash) => trash,
            // The disk is too full to create a trash folder, so delete the folder in place.
            Err(cause) if cause.kind() == io::ErrorKind::StorageFull => return delete(folder),
            Err(cause) => return Err(disk::io_error("remove", folder)(cause)),
        };
        let is_abandoned = |trash: &PathBuf| {
            trash
                .metadata()
                .and_then(|trash| trash.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
        };
        trash_folders_in(&location)
            .filter(is_abandoned)
            .chain([trash])
            .for_each(delete_trash);
        Ok(())
    }

    /// Deletes what interrupted calls left behind: incomplete worktrees, unused lock files, and
    /// trash folders in the repository and in `worktree_root`.
    pub fn clean_up_leftovers(&self, worktree_root: &Path) -> Result<()> {
        self.discard_abandoned()?;
        self.remove_unused_lock_files();
        trash_folders_in(&self.state_dir())
            .chain(trash_folders_in(worktree_root))
            .try_for_each(|trash| delete(&trash))
    }
}

/// Moves `folder` into a new trash folder inside `location`, and returns the trash folder.
fn move_to_trash(folder: &Path, location: &Path) -> io::Result<PathBuf> {
    let trash = tempfile::Builder::new()
        .prefix(TRASH_PREFIX)
        .tempdir_in(location)?;
    fs::rename(folder, trash.path().join("content"))?;
    Ok(trash.keep())
}

fn trash_folders_in(location: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    disk::children(location).filter(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(TRASH_PREFIX))
    })
}

/// Deletes a trash folder. A large one is deleted by a background process, which continues even if
/// agentflow exits.
fn delete_trash(trash: PathBuf) {
    if walk(&trash).nth(MAX_INLINE_ENTRIES).is_none() {
        delete(&trash).ok();
        return;
    }
    let remover = process::spawn(&process::Command {
        argv: vec![
            "rm".into(),
            "-rf".into(),
            "--".into(),
            trash.to_string_lossy().into_owned(),
        ],
        dir: trash.parent().unwrap_or(&trash).to_owned(),
        env: Vec::new(),
        stdin: Vec::new(),
        timeout: Duration::MAX,
        log: None,
        secrets: Default::default(),
        confinement: crate::sandbox::Confinement::Helper,
    });
    thread::spawn(move || {
        remover
            .inspect(process::Child::lower_priority)
            .map(|remover| remover.wait(|| true))
            .ok();
        delete(&trash).ok();
    });
}

/// Deletes `folder` in place, even if it contains read-only folders.
fn delete(folder: &Path) -> Result<()> {
    if fs::remove_dir_all(folder).is_ok() {
        return Ok(());
    }
    // Some build tools make their folders read-only.
    #[cfg(unix)]
    for (path, _) in walk(folder).filter(|(_, metadata)| metadata.is_dir()) {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).ok();
    }
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.map_err(disk::io_error("delete", folder)),
    }
}

/// Returns the total size of the files in `folder`, without following symbolic links.
pub fn folder_bytes(folder: &Path) -> u64 {
    walk(folder)
        .filter(|(_, metadata)| metadata.is_file())
        .map(|(_, file)| file.len())
        .sum()
}

/// Yields `top` and everything below it, without following symbolic links.
fn walk(top: &Path) -> impl Iterator<Item = (PathBuf, fs::Metadata)> + use<> {
    let mut stack = vec![top.to_owned()];
    std::iter::from_fn(move || {
        loop {
            let path = stack.pop()?;
            let Ok(metadata) = path.symlink_metadata() else {
                continue;
            };
            if metadata.is_dir() {
                stack.extend(disk::children(&path));
            }
            return Some((path, metadata));
        }
    })
}
