//! The policy for one command, as plain data.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::credentials::with_link_targets;
use super::environment::Environment;
use super::variables::VariableRules;
use crate::paths::resolve;

/// What one command may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The rules for files, or `None` if files are not confined.
    pub files: Option<FileRules>,
    pub variables: VariableRules,
}

impl Policy {
    /// Lets the command also use `path` and everything in it, even if it is hidden.
    pub fn reveal(&mut self, path: &Path, permission: Permission) {
        if let Some(files) = &mut self.files {
            files.reveal(path, permission);
        }
    }

    /// Like [`Self::reveal`], for the first path that one of `templates` gives. A template starts
    /// with `~/` or with `$VARIABLE`.
    pub fn reveal_first(&mut self, templates: &[&str], permission: Permission) {
        let environment = Environment::inherited();
        if let Some(path) = templates.iter().flat_map(|it| environment.paths(it)).next() {
            self.reveal(&path, permission);
        }
    }
}

/// What a command may do with a file, or with everything in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    /// The content of files cannot be read. Their names may still be visible.
    Hidden,
    Read,
    /// Reading and writing.
    Write,
}

/// A permission for each of some paths. The longest path that contains a file applies to it, and a
/// file that no path contains may be read.
///
/// Landlock cannot take back a right inside a folder. So a hidden path inside a writable folder
/// cannot be read, but on Linux it can be overwritten.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileRules(BTreeMap<PathBuf, Permission>);

impl FileRules {
    /// Returns the rules, each folder before the paths in it. No path contains a symbolic link.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Permission)> {
        self.0.iter().map(|(path, rule)| (path.as_path(), *rule))
    }

    /// Returns the paths that have this permission.
    pub fn paths(&self, permission: Permission) -> impl Iterator<Item = &Path> {
        self.iter()
            .filter(move |(_, rule)| *rule == permission)
            .map(|(path, _)| path)
    }

    /// Returns what a command may do with `path`.
    pub fn permission(&self, path: &Path) -> Permission {
        resolve(path)
            .ancestors()
            .find_map(|folder| self.0.get(folder).copied())
            .unwrap_or(Permission::Read)
    }

    /// Returns whether a program outside the sandbox may use `path`, and everything in it, for a
    /// confined one. This is stricter than [`Self::permission`] wherever the path could mean
    /// something else to that program.
    pub fn permits_unconfined(&self, path: &Path, needed: Permission) -> bool {
        let path = resolve(path);
        let is_unresolved = path.components().any(|part| part == Component::ParentDir)
            || path.ancestors().any(Path::is_symlink);
        // The program would find its own variables there.
        let is_about_a_process = path.starts_with("/proc") || path.starts_with("/dev/fd");
        let mut hidden = self.paths(Permission::Hidden);
        !is_unresolved
            && !is_about_a_process
            && self.permission(&path) >= needed
            && !hidden.any(|hidden| hidden.starts_with(&path) && hidden.exists())
    }

    /// Gives `path` at least this permission. A missing path to write is created as a folder,
    /// because the command could not write its parent.
    pub(super) fn reveal(&mut self, path: &Path, permission: Permission) {
        // The targets of the links in a hidden folder were hidden together with it.
        if self.permission(path) == Permission::Hidden {
            for target in with_link_targets(path) {
                if self.permission(&target) == Permission::Hidden {
                    self.set(&target, Permission::Read);
                }
            }
        }
        if permission == Permission::Write {
            fs::create_dir_all(path).ok();
            self.set(path, permission);
        }
    }

    pub(super) fn set(&mut self, path: &Path, permission: Permission) {
        self.0.insert(resolve(path), permission);
    }

    /// Makes `folder` writable, and removes every rule for a path in it.
    pub(super) fn open_entirely(&mut self, folder: &Path) {
        let folder = resolve(folder);
        self.0.retain(|path, _| !path.starts_with(&folder));
        self.0.insert(folder, Permission::Write);
    }
}

/// Returns the fewest paths that together contain all of `root` except the `excluded` paths in it.
///
/// Symbolic links are left out, because access is decided where a link leads. If a folder cannot be
/// listed, as `/home` on some servers, only its entries on the way to a `known` path are found.
pub(super) fn cover(root: &Path, excluded: &[&Path], known: &[&Path]) -> Vec<PathBuf> {
    let inside = excluded.iter().filter(|path| path.starts_with(root));
    let inside: Vec<&Path> = inside.copied().collect();
    if inside.is_empty() {
        return vec![root.to_owned()];
    }
    if inside.contains(&root) {
        return Vec::new();
    }
    let entries: Vec<PathBuf> = match fs::read_dir(root) {
        Ok(entries) => entries
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .map(|entry| entry.path())
            .collect(),
        Err(_) => {
            let towards =
                |path: &&Path| Some(root.join(path.strip_prefix(root).ok()?.iter().next()?));
            let mut entries: Vec<_> = inside.iter().chain(known).filter_map(towards).collect();
            entries.sort();
            entries.dedup();
            entries
        }
    };
    entries
        .iter()
        .flat_map(|entry| cover(entry, &inside, known))
        .collect()
}
