//! Which set-ups have run in a worktree, and what each made there, so that cleaning keeps that and nothing more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::byproducts::{Files, Maker};
use super::untracked::{Caches, Stamp};
use crate::error::Result;
use crate::git::{Repo, disk, safe_name};

const SET_UPS: &str = "set-ups";
const INSTALLED: &str = "installed";
const REWRITES: &str = "rewrites";

/// For each set-up that has run to its end, a digest of what it ran with.
pub type SetUps = BTreeMap<String, String>;

/// Each file and folder that a set-up made: which one, and how the last set-up to write it left it.
pub(super) type Installed = BTreeMap<String, (String, Stamp)>;

/// Tracked files that set-ups rewrote, of which we keep copies, and the commit that they did it to.
#[derive(Default, Serialize, Deserialize)]
struct Rewrites {
    commit: String,
    /// Each with the set-up that did it.
    paths: BTreeMap<String, String>,
}

/// A worktree's untracked files before a set-up runs.
pub struct Inventory(BTreeMap<String, Stamp>);

impl Repo {
    pub fn set_ups(&self) -> SetUps {
        self.read_note(SET_UPS)
    }

    pub fn save_set_ups(&self, set_ups: &SetUps) -> Result<()> {
        self.write_note(SET_UPS, set_ups)
    }

    /// Whether any set-up has ever been started here.
    pub fn has_been_set_up(&self) -> bool {
        self.note(INSTALLED).exists()
    }

    /// Each is then due again.
    pub fn forget_set_ups(&self) -> Result<()> {
        disk::remove_file(&self.note(SET_UPS))
    }

    pub fn inventory(&self, cache: &[String]) -> Result<Inventory> {
        self.untracked_stamps(&Caches::new(cache)).map(Inventory)
    }

    /// Records what the set-up `name` has made since `before`. Returns the other set-ups whose files it removed.
    pub fn record_installed(
        &self,
        name: &str,
        before: &Inventory,
        after: &Inventory,
    ) -> Result<Vec<String>> {
        let (mut installed, mut undone) = (self.installed(), BTreeSet::new());
        for gone in before.0.keys().filter(|path| !after.0.contains_key(*path)) {
            undone.extend(
                installed
                    .remove(gone)
                    .map(|(owner, _)| owner)
                    .filter(|owner| owner != name),
            );
        }
        for (path, stamp) in after
            .0
            .iter()
            .filter(|(path, stamp)| before.0.get(*path) != Some(stamp))
        {
            installed
                .entry(path.clone())
                .or_insert_with(|| (name.to_owned(), *stamp))
                .1 = *stamp;
        }
        self.save_installed(&installed)
            .map(|()| undone.into_iter().collect())
    }

    pub(super) fn installed(&self) -> Installed {
        self.read_note(INSTALLED)
    }

    pub(super) fn save_installed(&self, installed: &Installed) -> Result<()> {
        self.write_note(INSTALLED, installed)
    }

    /// Takes these tracked files for the set-up's, and keeps them so that a forced checkout need not undo it.
    pub fn keep_set_up_rewrites(&self, name: &str, files: &Files) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.record_byproducts(Maker::SetUp, files)?;
        let mut rewrites: Rewrites = self.read_note(REWRITES);
        rewrites.commit = self.head_commit()?.to_string();
        for path in files.paths() {
            replace(&self.root.join(&path), &self.kept_rewrite(&path))?;
            rewrites.paths.insert(path, name.to_owned());
        }
        self.write_note(REWRITES, &rewrites)
    }

    /// After a forced checkout. If the commit has other versions of those files, the set-ups are due again instead.
    pub(in crate::git) fn restore_set_up_rewrites(&self) -> Result<()> {
        let Rewrites { commit, paths } = self.read_note(REWRITES);
        if paths.is_empty() {
            return Ok(());
        }
        let differing = self.differing_paths(&commit, &self.head_commit()?);
        if differing.is_ok_and(|differing| !differing.iter().any(|path| paths.contains_key(path))) {
            return paths
                .keys()
                .try_for_each(|path| replace(&self.kept_rewrite(path), &self.root.join(path)));
        }
        self.forget_set_ups()?;
        self.forget_byproducts(&Vec::from_iter(paths.into_keys()))?;
        disk::remove_file(&self.note(REWRITES))
    }

    /// The tracked files that a set-up has rewritten here of its own accord.
    pub fn set_up_rewrites(&self) -> Vec<String> {
        self.read_note::<Rewrites>(REWRITES)
            .paths
            .into_keys()
            .collect()
    }

    /// Puts back the tracked files that the set-ups picked by `undo` rewrote, unless somebody has changed them since.
    pub fn revert_set_up_rewrites(&self, undo: impl Fn(&String) -> bool) -> Result<()> {
        let (mut rewrites, byproducts): (Rewrites, _) =
            (self.read_note(REWRITES), self.byproducts());
        let picked = rewrites
            .paths
            .iter()
            .filter(|(path, owner)| undo(owner) && byproducts.holds(&self.root, path));
        let picked: Vec<String> = picked.map(|(path, _)| path.clone()).collect();
        if picked.is_empty() {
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
        .stdin(picked.join("\0"))
        .run()?;
        rewrites.paths.retain(|path, _| !picked.contains(path));
        self.write_note(REWRITES, &rewrites)?;
        self.forget_byproducts(&picked)
    }

    fn kept_rewrite(&self, path: &str) -> PathBuf {
        self.note("rewritten").join(safe_name(path, &[]))
    }

    /// Changes with the names and content of the files that `inputs` name: files, folders or globs.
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
            let both_ways = patterns
                .iter()
                .flat_map(|input| [format!(":(glob){input}"), format!(":(literal){input}")]);
            files.extend(list.args(both_ways).run()?.paths());
        }
        let mut digest = Sha256::new();
        for file in files.iter().filter(|file| self.root.join(file).is_file()) {
            digest.update(disk::slashed(file));
            digest.update(hash_file(&self.root.join(file)).map_err(disk::cannot("read", file))?);
        }
        Ok(hex::encode(digest.finalize()))
    }
}

fn hash_file(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut digest, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(digest.finalize().to_vec()),
            read => digest.update(&buffer[..read]),
        }
    }
}

/// Makes `target` what `source` is: a file, a link, or nothing.
fn replace(source: &Path, target: &Path) -> Result<()> {
    if target.is_dir() && !target.is_symlink() {
        return Ok(());
    }
    disk::make_parent(target)?;
    disk::remove_file(target)?;
    let copied = match fs::read_link(source) {
        Ok(original) => disk::link(&original, target),
        Err(_) if source.is_file() => disk::copy_with_time(source, target),
        Err(_) => Ok(()),
    };
    copied.map_err(disk::cannot("write", target))
}
