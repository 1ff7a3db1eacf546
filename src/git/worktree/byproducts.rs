//! What set-ups, checks and hooks leave in a worktree. Such a file is nobody's work until somebody changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::untracked::{Caches, Stamp};
use crate::error::Result;
use crate::git::status::Status;
use crate::git::{Repo, disk};

const BYPRODUCTS: &str = "byproducts";
/// A larger file is told by its size and time.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    SetUp,
    /// Or a hook.
    Check,
}

#[derive(Debug, PartialEq, Eq, Clone, Serialize, Deserialize)]
enum Content {
    Absent,
    Hashed { sha256: String, is_executable: bool },
    Stamped(Stamp),
}

impl Content {
    fn of(path: &Path) -> Self {
        let Ok(found) = path.symlink_metadata() else {
            return Self::Absent;
        };
        let bytes = match fs::read_link(path) {
            Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
            Err(_) if found.is_file() && found.len() <= MAX_HASHED_BYTES => fs::read(path).ok(),
            Err(_) => None,
        };
        match bytes {
            Some(bytes) => Self::Hashed {
                sha256: hex::encode(Sha256::digest(bytes)),
                is_executable: disk::is_executable(&found),
            },
            None => Self::Stamped(Stamp::of(&found)),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Byproduct {
    maker: Maker,
    content: Content,
    is_tracked: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::git) struct Byproducts(BTreeMap<String, Byproduct>);

impl Byproducts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the file is still as it was left.
    pub fn holds(&self, root: &Path, path: &str) -> bool {
        self.0
            .get(path)
            .is_some_and(|left| left.content == Content::of(&root.join(path)))
    }

    pub fn holds_untracked(&self, root: &Path, path: &str) -> bool {
        self.0.get(path).is_some_and(|left| !left.is_tracked) && self.holds(root, path)
    }
}

/// The files that differ from HEAD at one moment, with the ignored ones that lie outside caches and large folders.
pub struct Snapshot(BTreeMap<String, Seen>);

struct Seen {
    content: Content,
    is_tracked: bool,
    is_work: bool,
}

/// Paths, each with whether HEAD has it.
#[derive(Default)]
pub struct Files(BTreeMap<String, bool>);

impl Files {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Those that pass the test, and the rest.
    pub fn partition(self, test: impl Fn(&String) -> bool) -> (Self, Self) {
        let (passing, rest) = self.0.into_iter().partition(|(path, _)| test(path));
        (Self(passing), Self(rest))
    }
}

/// What a command did to a worktree.
#[derive(Default)]
pub struct Effects {
    /// Untracked or ignored files.
    pub made: Files,
    /// Tracked files that held no uncommitted work.
    pub rewritten: Files,
    /// It changed a file that held uncommitted work, which stays that.
    pub touched_work: bool,
}

impl Snapshot {
    pub(in crate::git) fn once_committed(mut self) -> Self {
        self.0.values_mut().for_each(|seen| seen.is_work = false);
        self
    }

    pub fn since(&self, before: &Self) -> Effects {
        let mut effects = Effects::default();
        for (path, now) in &self.0 {
            match before.0.get(path) {
                Some(then) if then.content == now.content => {}
                Some(then) if then.is_work => effects.touched_work = true,
                _ if now.is_tracked => drop(effects.rewritten.0.insert(path.clone(), true)),
                _ => drop(effects.made.0.insert(path.clone(), false)),
            }
        }
        effects
    }
}

impl Repo {
    pub fn snapshot(&self, cache: &[String]) -> Result<Snapshot> {
        let status = self.status()?;
        let ignored = self.small_ignored_files(&status, &Caches::new(cache));
        Ok(self.snapshot_of(&status, &ignored))
    }

    pub(in crate::git) fn snapshot_of(&self, status: &Status, ignored: &[String]) -> Snapshot {
        let (byproducts, copies) = (self.byproducts(), self.copied_files());
        let work = status
            .work
            .iter()
            .map(|change| (&change.path, !change.is_new(), true));
        let left_out = status
            .left_out
            .iter()
            .map(|change| (&change.path, !change.is_new(), false));
        let ignored = ignored.iter().map(|path| {
            (
                path,
                false,
                !copies.contains(path) && !byproducts.holds(&self.root, path),
            )
        });
        let seen = work
            .chain(left_out)
            .chain(ignored)
            .map(|(path, is_tracked, is_work)| {
                (
                    path.clone(),
                    Seen {
                        content: Content::of(&self.root.join(path)),
                        is_tracked,
                        is_work,
                    },
                )
            });
        Snapshot(seen.collect())
    }

    /// From now on these are left out of commits, for as long as they stay as they are.
    pub fn record_byproducts(&self, maker: Maker, files: &Files) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut byproducts = self.byproducts();
        for (path, &is_tracked) in &files.0 {
            let content = Content::of(&self.root.join(path));
            byproducts.0.insert(
                path.clone(),
                Byproduct {
                    maker,
                    content,
                    is_tracked,
                },
            );
        }
        self.write_note(BYPRODUCTS, &byproducts)
    }

    pub(in crate::git) fn byproducts(&self) -> Byproducts {
        self.read_note(BYPRODUCTS)
    }

    pub(in crate::git) fn forget_byproducts(&self, paths: &[String]) -> Result<()> {
        let paths = BTreeSet::from_iter(paths);
        self.retain_byproducts(|path, _| !paths.contains(path))
    }

    pub(super) fn retain_byproducts(&self, keep: impl Fn(&String, Maker) -> bool) -> Result<()> {
        let mut byproducts = self.byproducts();
        let count = byproducts.0.len();
        byproducts.0.retain(|path, left| keep(path, left.maker));
        if byproducts.0.len() == count {
            Ok(())
        } else {
            self.write_note(BYPRODUCTS, &byproducts)
        }
    }

    /// Their absence is recorded first, so that after a crash it does not pass for somebody's deletion.
    pub(in crate::git) fn delete_byproducts(&self, paths: &[String]) -> Result<()> {
        let mut byproducts = self.byproducts();
        for path in paths {
            let gone = Byproduct {
                maker: Maker::Check,
                content: Content::Absent,
                is_tracked: true,
            };
            if byproducts
                .0
                .insert(path.clone(), gone)
                .is_some_and(|left| left.maker == Maker::SetUp)
            {
                self.forget_set_ups()?;
            }
        }
        self.write_note(BYPRODUCTS, &byproducts)?;
        paths
            .iter()
            .try_for_each(|path| disk::remove_file(&self.root.join(path)))
    }
}
