//! Deletes folders. Each vanishes by one rename, so no crash leaves half of it in place and no caller waits long.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use crate::error::Result;
use crate::git::{Repo, disk};
use crate::process;

/// Deleting this many files takes no longer than handing the job over.
const AT_ONCE: usize = 100;
const BIN_PREFIX: &str = ".agentflow-trash-";
/// A bin this old has lost whoever was emptying it.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

impl Repo {
    /// Follows no link, and accepts a folder that is already gone.
    pub(super) fn throw_away(&self, folder: &Path) -> Result<()> {
        if !disk::is_taken(folder) {
            return Ok(());
        }
        let beside = folder.parent().unwrap_or(folder);
        // A rename cannot cross file systems.
        let mut place = self.state_dir();
        let bin = move_to_bin(folder, &place).or_else(|_| {
            place = beside.to_owned();
            move_to_bin(folder, beside)
        });
        let bin = match bin {
            Ok(bin) => bin,
            // Only deleting can make room for a bin.
            Err(cause) if cause.kind() == io::ErrorKind::StorageFull => return delete(folder),
            Err(cause) => return Err(disk::cannot("remove", folder)(cause)),
        };
        let is_abandoned = |bin: &PathBuf| {
            bin.metadata()
                .and_then(|bin| bin.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
        };
        bins_in(&place)
            .filter(is_abandoned)
            .chain([bin])
            .for_each(empty_soon);
        Ok(())
    }

    /// Deletes what interrupted calls left behind, here and in the folder of worktrees `worktree_root`.
    pub fn sweep(&self, worktree_root: &Path) -> Result<()> {
        self.discard_abandoned()?;
        self.sweep_locks();
        bins_in(&self.state_dir())
            .chain(bins_in(worktree_root))
            .try_for_each(|bin| delete(&bin))
    }
}

fn move_to_bin(folder: &Path, place: &Path) -> io::Result<PathBuf> {
    let bin = tempfile::Builder::new()
        .prefix(BIN_PREFIX)
        .tempdir_in(place)?;
    fs::rename(folder, bin.path().join("content"))?;
    Ok(bin.keep())
}

fn bins_in(place: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    disk::children(place).filter(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(BIN_PREFIX))
    })
}

/// A big one goes to a process of its own, which finishes the job even if ours ends first.
fn empty_soon(bin: PathBuf) {
    if walk(&bin).nth(AT_ONCE).is_none() {
        delete(&bin).ok();
        return;
    }
    let remover = process::spawn(&process::Command {
        argv: vec![
            "rm".into(),
            "-rf".into(),
            "--".into(),
            bin.to_string_lossy().into_owned(),
        ],
        dir: bin.parent().unwrap_or(&bin).to_owned(),
        env: Vec::new(),
        stdin: Vec::new(),
        timeout: Duration::MAX,
        log: None,
    });
    thread::spawn(move || {
        remover
            .inspect(process::Child::give_way)
            .map(|remover| remover.wait(|| true))
            .ok();
        delete(&bin).ok();
    });
}

fn delete(folder: &Path) -> Result<()> {
    if fs::remove_dir_all(folder).is_ok() {
        return Ok(());
    }
    // Some build tools make their folders read-only.
    #[cfg(unix)]
    for (path, _) in walk(folder).filter(|(_, found)| found.is_dir()) {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).ok();
    }
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        done => done.map_err(disk::cannot("delete", folder)),
    }
}

/// The size of the files in `folder`, following no link.
pub fn folder_bytes(folder: &Path) -> u64 {
    walk(folder)
        .filter(|(_, found)| found.is_file())
        .map(|(_, file)| file.len())
        .sum()
}

fn walk(top: &Path) -> impl Iterator<Item = (PathBuf, fs::Metadata)> + use<> {
    let mut waiting = vec![top.to_owned()];
    std::iter::from_fn(move || {
        loop {
            let path = waiting.pop()?;
            let Ok(found) = path.symlink_metadata() else {
                continue;
            };
            if found.is_dir() {
                waiting.extend(disk::children(&path));
            }
            return Some((path, found));
        }
    })
}
