//! Tracks byproducts: the files that setups, checks and hooks write in a worktree.
//!
//! A caller takes a [`Snapshot`] before and after a command, compares the two, and records the
//! changed files as byproducts. A byproduct is excluded from commits and does not make the worktree
//! dirty. Once someone changes the file, it counts as work again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::untracked::{Caches, FileStamp};
use crate::error::Result;
use crate::git::status::Status;
use crate::git::{Repo, disk};
use crate::model::TreeId;

/// The metadata file that stores [`Byproducts`].
const BYPRODUCTS_FILE: &str = "byproducts";
/// The size up to which a file is identified by a hash. A larger file is identified by its size and
/// modification time.
const MAX_HASHED_BYTES: u64 = 1 << 20;

/// The kind of command that wrote a byproduct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Producer {
    /// A setup command, which prepares a worktree, for example by installing dependencies.
    #[serde(rename = "SetUp")]
    Setup,
    /// A check or a git hook.
    Check,
}

/// A fingerprint of a file, used to detect whether it has changed.
#[derive(Debug, PartialEq, Eq, Clone, Serialize, Deserialize)]
enum Content {
    /// The file does not exist.
    Absent,
    /// The hash of a small file's content, or of a symbolic link's target.
    Hashed { sha256: String, is_executable: bool },
    /// The metadata of anything else, such as a large file.
    Stamped(FileStamp),
}

impl Content {
    fn of(path: &Path) -> Self {
        let Ok(metadata) = path.symlink_metadata() else {
            return Self::Absent;
        };
        let bytes = match fs::read_link(path) {
            Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
            Err(_) if metadata.is_file() && metadata.len() <= MAX_HASHED_BYTES => {
                fs::read(path).ok()
            }
            Err(_) => None,
        };
        match bytes {
            Some(bytes) => Self::Hashed {
                sha256: hex::encode(Sha256::digest(bytes)),
                is_executable: disk::is_executable(&metadata),
            },
            None => Self::Stamped(FileStamp::of(&metadata)),
        }
    }
}

/// One byproduct, as it was when it was recorded.
#[derive(Serialize, Deserialize)]
struct Byproduct {
    #[serde(rename = "maker")]
    producer: Producer,
    content: Content,
    is_tracked: bool,
}

/// The recorded byproducts of a worktree, by path.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::git) struct Byproducts(BTreeMap<String, Byproduct>);

impl Byproducts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether `path` is a recorded byproduct that has not changed since.
    pub fn is_unchanged(&self, root: &Path, path: &str) -> bool {
        self.0
            .get(path)
            .is_some_and(|recorded| recorded.content == Content::of(&root.join(path)))
    }

    /// Like [`Self::is_unchanged`], but only for a file that git does not track.
    pub fn is_unchanged_untracked(&self, root: &Path, path: &str) -> bool {
        self.0
            .get(path)
            .is_some_and(|recorded| !recorded.is_tracked)
            && self.is_unchanged(root, path)
    }
}

/// The files that differ from HEAD at one moment. It may also include ignored files that are
/// outside caches and large folders.
pub struct Snapshot(BTreeMap<String, FileState>);

/// The state of one file in a [`Snapshot`].
struct FileState {
    content: Content,
    is_tracked: bool,
    /// Whether the file has changes that an agent or a person made.
    is_work: bool,
}

/// A set of paths. The value for each path says whether the file exists in HEAD.
#[derive(Default)]
pub struct FileSet(BTreeMap<String, bool>);

impl FileSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Splits the set into the paths that satisfy `predicate` and the rest.
    pub fn partition(self, predicate: impl Fn(&String) -> bool) -> (Self, Self) {
        let (matching, rest) = self.0.into_iter().partition(|(path, _)| predicate(path));
        (Self(matching), Self(rest))
    }
}

/// The changes that a command made to a worktree.
#[derive(Default)]
pub struct CommandEffects {
    /// The untracked or ignored files that the command created or changed.
    pub created: FileSet,
    /// The tracked files that the command changed and that had no uncommitted work before.
    pub rewritten: FileSet,
    /// Whether the command changed a file that had uncommitted work. Such a file still counts as
    /// work.
    pub touched_work: bool,
}

impl Snapshot {
    /// Returns this snapshot with no file marked as work, as is the case after a commit.
    pub(in crate::git) fn after_commit(mut self) -> Self {
        self.0.values_mut().for_each(|state| state.is_work = false);
        self
    }

    /// Returns the changes between the snapshot `before` and this one.
    pub fn since(&self, before: &Self) -> CommandEffects {
        let mut effects = CommandEffects::default();
        for (path, now) in &self.0 {
            match before.0.get(path) {
                Some(earlier) if earlier.content == now.content => {}
                Some(earlier) if earlier.is_work => effects.touched_work = true,
                _ if now.is_tracked => drop(effects.rewritten.0.insert(path.clone(), true)),
                _ => drop(effects.created.0.insert(path.clone(), false)),
            }
        }
        effects
    }
}

impl Repo {
    /// Takes a snapshot that includes ignored files. `cache` lists the patterns of the caches to
    /// skip.
    pub fn snapshot(&self, cache: &[String]) -> Result<Snapshot> {
        let status = self.status()?;
        let ignored = self.small_ignored_files(&status, &Caches::new(cache));
        Ok(self.snapshot_of(&status, &ignored))
    }

    /// Takes a snapshot of the files in `status` and the given `ignored` files.
    pub(in crate::git) fn snapshot_of(&self, status: &Status, ignored: &[String]) -> Snapshot {
        let byproducts = self.byproducts();
        let copies = self.copied_files();
        let mut files = BTreeMap::new();
        let mut add = |path: &String, is_tracked, is_work| {
            let state = FileState {
                content: Content::of(&self.root.join(path)),
                is_tracked,
                is_work,
            };
            files.insert(path.clone(), state);
        };
        for change in &status.work {
            add(&change.path, !change.is_new(), true);
        }
        for change in &status.excluded {
            add(&change.path, !change.is_new(), false);
        }
        for path in ignored {
            let is_work = !copies.contains(path) && !byproducts.is_unchanged(&self.root, path);
            add(path, false, is_work);
        }
        Snapshot(files)
    }

    /// Records `files` as byproducts. They are excluded from commits until someone changes them.
    pub fn record_byproducts(&self, producer: Producer, files: &FileSet) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut byproducts = self.byproducts();
        for (path, &is_tracked) in &files.0 {
            let content = Content::of(&self.root.join(path));
            byproducts.0.insert(
                path.clone(),
                Byproduct {
                    producer,
                    content,
                    is_tracked,
                },
            );
        }
        self.write_metadata(BYPRODUCTS_FILE, &byproducts)
    }

    /// Undoes a command's changes to `paths`, by restoring their versions in `tree`.
    pub fn restore_files(&self, tree: &TreeId, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let pathspecs: String = paths
            .iter()
            .map(|path| format!(":(literal){path}\0"))
            .collect();
        self.git(&["restore", "--quiet", "--staged", "--worktree", "--source"])
            .args([tree, "--pathspec-from-file=-", "--pathspec-file-nul"])
            .stdin(pathspecs)
            .run()
            .map(drop)
    }

    pub(in crate::git) fn byproducts(&self) -> Byproducts {
        self.read_metadata(BYPRODUCTS_FILE)
    }

    /// Removes `paths` from the record. The files themselves are not changed.
    pub(in crate::git) fn forget_byproducts(&self, paths: &[String]) -> Result<()> {
        let paths = BTreeSet::from_iter(paths);
        self.retain_byproducts(|path, _| !paths.contains(path))
    }

    /// Removes from the record every byproduct for which `keep` returns `false`.
    pub(super) fn retain_byproducts(&self, keep: impl Fn(&String, Producer) -> bool) -> Result<()> {
        let mut byproducts = self.byproducts();
        let count = byproducts.0.len();
        byproducts
            .0
            .retain(|path, recorded| keep(path, recorded.producer));
        if byproducts.0.len() == count {
            Ok(())
        } else {
            self.write_metadata(BYPRODUCTS_FILE, &byproducts)
        }
    }

    /// Deletes the files at `paths`. If a setup wrote one of them, all setups have to run again.
    ///
    /// The files are recorded as absent first. After a crash, their deletion would otherwise be
    /// mistaken for work.
    pub(in crate::git) fn delete_byproducts(&self, paths: &[String]) -> Result<()> {
        let mut byproducts = self.byproducts();
        for path in paths {
            let deleted = Byproduct {
                producer: Producer::Check,
                content: Content::Absent,
                is_tracked: true,
            };
            if byproducts
                .0
                .insert(path.clone(), deleted)
                .is_some_and(|recorded| recorded.producer == Producer::Setup)
            {
                self.invalidate_setups()?;
            }
        }
        self.write_metadata(BYPRODUCTS_FILE, &byproducts)?;
        paths
            .iter()
            .try_for_each(|path| disk::remove_file(&self.root.join(path)))
    }
}
