//! Locates the git directory of a checkout by reading files, without git or libgit2.

use std::path::{Path, PathBuf};

use super::disk;
use crate::error::{Action, Code, Error, Fault, Hint};

/// Returns the hint for a checkout that is not where agentflow recorded it.
pub(super) fn relocate_hint() -> Hint {
    Action::Repeat
        .after("If the repository has moved, run `agentflow relocate` in its new location")
}

/// Returns the git directory of the checkout at `root`: either the `.git` folder itself, or the
/// path that a `.git` file points to. That path may not exist.
pub(super) fn linked_git_dir(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(root.join(disk::read_line(&dot_git).strip_prefix("gitdir: ")?))
}

/// Returns whether `folder` has the basic contents of a git directory.
pub(super) fn is_git_dir(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

/// Builds the error that explains why `root` cannot be opened as a checkout.
pub(super) fn not_a_checkout_error(root: &Path) -> Error {
    let state = match linked_git_dir(root) {
        Some(target) if root.join(".git").is_file() => {
            format!(
                "belongs to the git directory {}, which no longer exists",
                target.display()
            )
        }
        _ if root.exists() => "is not a git repository".to_owned(),
        _ => "does not exist".to_owned(),
    };
    Error::new(
        Code::Git,
        format!("The folder {} {state}.", root.display()),
        relocate_hint(),
    )
    .with_fault(Fault::NeedsPerson)
}
