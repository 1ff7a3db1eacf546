//! Records which setups have run in a worktree, and which files each one wrote.
//!
//! A setup is a project command that prepares a worktree, for example by installing dependencies.
//! The records let cleaning keep exactly the setups' files, so that a reused worktree does not have
//! to be set up again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::byproducts::{FileSet, Producer};
use super::untracked::{Caches, FileStamp};
use crate::error::Result;
use crate::git::{Repo, disk, safe_name};

/// The metadata file that stores [`CompletedSetups`].
const COMPLETED_SETUPS_FILE: &str = "set-ups";
/// The metadata file that stores [`SetupFiles`].
const SETUP_FILES_FILE: &str = "installed";
/// The metadata file that stores [`Rewrites`].
const REWRITES_FILE: &str = "rewrites";

/// Maps the name of each completed setup to a digest of its command and inputs.
pub type CompletedSetups = BTreeMap<String, String>;

/// Maps each untracked file or folder that a setup created to the name of that setup, and to the
/// file's stamp after the last setup that wrote it.
pub(super) type SetupFiles = BTreeMap<String, (String, FileStamp)>;

/// The tracked files that setups modified. A backup of each modified version is stored too.
#[derive(Default, Serialize, Deserialize)]
struct Rewrites {
    /// The commit that was checked out when the files were modified.
    commit: String,
    /// Maps each path to the name of the setup that modified it.
    paths: BTreeMap<String, String>,
}

/// The untracked files of a worktree at one moment. It is taken before and after a setup runs.
pub struct Inventory(BTreeMap<String, FileStamp>);

impl Repo {
    /// Returns the setups that have completed in this worktree.
    pub fn completed_setups(&self) -> CompletedSetups {
        self.read_metadata(COMPLETED_SETUPS_FILE)
    }

    pub fn save_completed_setups(&self, setups: &CompletedSetups) -> Result<()> {
        self.write_metadata(COMPLETED_SETUPS_FILE, setups)
    }

    /// Returns whether any setup has ever been started in this worktree.
    pub fn has_been_set_up(&self) -> bool {
        self.metadata_file(SETUP_FILES_FILE).exists()
    }

    /// Clears the list of completed setups, so that all of them run again.
    pub fn invalidate_setups(&self) -> Result<()> {
        disk::remove_file(&self.metadata_file(COMPLETED_SETUPS_FILE))
    }

    /// Lists the untracked and ignored files, without looking inside the caches that `cache` names.
    pub fn inventory(&self, cache: &[String]) -> Result<Inventory> {
        self.untracked_stamps(&Caches::new(cache)).map(Inventory)
    }

    /// Records the files that the setup `name` created or changed between `before` and `after`.
    /// Returns the names of other setups whose files it removed.
    pub fn record_setup_files(
        &self,
        name: &str,
        before: &Inventory,
        after: &Inventory,
    ) -> Result<Vec<String>> {
        let mut setup_files = self.setup_files();
        let mut undone = BTreeSet::new();
        for removed in before.0.keys().filter(|path| !after.0.contains_key(*path)) {
            undone.extend(
                setup_files
                    .remove(removed)
                    .map(|(setup, _)| setup)
                    .filter(|setup| setup != name),
            );
        }
        for (path, stamp) in after
            .0
            .iter()
            .filter(|(path, stamp)| before.0.get(*path) != Some(stamp))
        {
            let (_, recorded_stamp) = setup_files
                .entry(path.clone())
                .or_insert_with(|| (name.to_owned(), *stamp));
            *recorded_stamp = *stamp;
        }
        self.save_setup_files(&setup_files)
            .map(|()| undone.into_iter().collect())
    }

    pub(super) fn setup_files(&self) -> SetupFiles {
        self.read_metadata(SETUP_FILES_FILE)
    }

    pub(super) fn save_setup_files(&self, setup_files: &SetupFiles) -> Result<()> {
        self.write_metadata(SETUP_FILES_FILE, setup_files)
    }

    /// Records that the setup `name` modified these tracked files, which makes them byproducts.
    /// Also saves a backup of each, so that the changes can be restored after a forced checkout.
    pub fn record_setup_rewrites(&self, name: &str, files: &FileSet) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.record_byproducts(Producer::Setup, files)?;
        let mut rewrites: Rewrites = self.read_metadata(REWRITES_FILE);
        rewrites.commit = self.head_commit()?.to_string();
        for path in files.paths() {
            replace(&self.root.join(&path), &self.rewrite_backup(&path))?;
            rewrites.paths.insert(path, name.to_owned());
        }
        self.write_metadata(REWRITES_FILE, &rewrites)
    }

    /// Restores the setups' changes to tracked files after a forced checkout.
    ///
    /// If the new commit has a different version of any of those files, the backups are out of
    /// date. All setups then have to run again instead.
    pub(in crate::git) fn restore_setup_rewrites(&self) -> Result<()> {
        let Rewrites { commit, paths } = self.read_metadata(REWRITES_FILE);
        if paths.is_empty() {
            return Ok(());
        }
        let differing = self.differing_paths(&commit, &self.head_commit()?);
        if differing.is_ok_and(|differing| !differing.iter().any(|path| paths.contains_key(path))) {
            return paths
                .keys()
                .try_for_each(|path| replace(&self.rewrite_backup(path), &self.root.join(path)));
        }
        self.invalidate_setups()?;
        self.forget_byproducts(&Vec::from_iter(paths.into_keys()))?;
        disk::remove_file(&self.metadata_file(REWRITES_FILE))
    }

    /// Returns the tracked files that [`Self::record_setup_rewrites`] has recorded in this
    /// worktree.
    pub fn setup_rewrites(&self) -> Vec<String> {
        self.read_metadata::<Rewrites>(REWRITES_FILE)
            .paths
            .into_keys()
            .collect()
    }

    /// Reverts the tracked files that were modified by the setups that `should_undo` selects. A
    /// file that someone has changed since is left alone.
    pub fn revert_setup_rewrites(&self, should_undo: impl Fn(&String) -> bool) -> Result<()> {
        let mut rewrites: Rewrites = self.read_metadata(REWRITES_FILE);
        let byproducts = self.byproducts();
        let selected = rewrites.paths.iter().filter(|(path, setup)| {
            should_undo(setup) && byproducts.is_unchanged(&self.root, path)
        });
        let selected: Vec<String> = selected.map(|(path, _)| path.clone()).collect();
        if selected.is_empty() {
            return Ok(());
        }
        self.git(&[
            "checkout-index",
            "--quiet",
            "--force",
            "-u",
            "-z",
            "--stdin",
        ])
        .stdin(selected.join("\0"))
        .run()?;
        rewrites.paths.retain(|path, _| !selected.contains(path));
        self.write_metadata(REWRITES_FILE, &rewrites)?;
        self.forget_byproducts(&selected)
    }

    /// Returns where the backup of a file that a setup modified is stored.
    fn rewrite_backup(&self, path: &str) -> PathBuf {
        self.metadata_file("rewritten").join(safe_name(path, &[]))
    }

    /// Returns a hash of the names and contents of the files that `inputs` select. Each input is a
    /// file, a folder or a glob pattern.
    pub fn digest_of(&self, inputs: &[String]) -> Result<String> {
        let (files, patterns): (Vec<_>, Vec<_>) = inputs
            .iter()
            .partition(|input| self.root.join(input).is_file());
        let mut files: BTreeSet<PathBuf> = files.into_iter().map(PathBuf::from).collect();
        if !patterns.is_empty() {
            let list = self.git(&[
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
                "--",
            ]);
            let pathspecs = patterns
                .iter()
                .flat_map(|input| [format!(":(glob){input}"), format!(":(literal){input}")]);
            files.extend(list.args(pathspecs).run()?.paths());
        }
        let mut digest = Sha256::new();
        for file in files.iter().filter(|file| self.root.join(file).is_file()) {
            digest.update(disk::to_slash_path(file));
            digest.update(hash_file(&self.root.join(file)).map_err(disk::io_error("read", file))?);
        }
        Ok(hex::encode(digest.finalize()))
    }
}

fn hash_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(digest.finalize().to_vec()),
            read => digest.update(&buffer[..read]),
        }
    }
}

/// Makes `target` a copy of `source`, which is a file or a symbolic link. If `source` does not
/// exist, `target` is removed. A folder at `target` is left alone.
fn replace(source: &Path, target: &Path) -> Result<()> {
    if target.is_dir() && !target.is_symlink() {
        return Ok(());
    }
    disk::create_parent(target)?;
    disk::remove_file(target)?;
    let copied = match fs::read_link(source) {
        Ok(original) => disk::symlink(&original, target),
        Err(_) if source.is_file() => disk::copy_with_time(source, target),
        Err(_) => Ok(()),
    };
    copied.map_err(disk::io_error("write", target))
}
