//! Where a checkout keeps git's files, told from the disk alone.

use std::path::{Path, PathBuf};

use super::disk;
use crate::error::{Code, Error};

pub(super) const RELOCATE: &str =
    "If the repository has moved, run `agentflow relocate` in its new place, then repeat the call.";

/// Where `root/.git` is or points, whether or not anything is there.
pub(super) fn linked_git_dir(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(root.join(disk::read_line(&dot_git).strip_prefix("gitdir: ")?))
}

pub(super) fn is_git_dir(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

pub(super) fn not_a_checkout(root: &Path) -> Error {
    let state = match linked_git_dir(root) {
        Some(target) if root.join(".git").is_file() => {
            format!("belongs to {}, which is gone", target.display())
        }
        _ if root.exists() => "is not a git repository".to_owned(),
        _ => "does not exist".to_owned(),
    };
    Error::new(
        Code::Git,
        format!("The folder {} {state}.", root.display()),
        RELOCATE,
    )
}
