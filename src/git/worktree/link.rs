//! Restores the `.git` file that links a worktree to its git folder.
//!
//! That file is in the worktree, so an agent can change it. Git's own record of the worktree is in
//! the git folder, which an agent cannot write, so the record decides.

use std::path::Path;

use super::metadata::{CREATED_BY_AGENTFLOW_FILE, METADATA_DIR};
use super::registry::worktree_path_of;
use crate::error::Result;
use crate::git::layout::linked_git_dir;
use crate::git::{Repo, disk};

impl Repo {
    /// Makes the worktree at `path` point to its recorded git folder again, if agentflow created
    /// it. A repository that an agent has created in place of the link is rescued.
    pub fn restore_link(&self, path: &Path) -> Result<()> {
        let Some(recorded) = self.admin_dir_for(path) else {
            return Ok(());
        };
        let linked = linked_git_dir(path).map(|git_dir| disk::resolve(&git_dir));
        let marker = recorded.join(METADATA_DIR).join(CREATED_BY_AGENTFLOW_FILE);
        if linked == Some(disk::resolve(&recorded)) || !marker.exists() {
            return Ok(());
        }
        // The repository has moved, or it is a copy and the worktree belongs to the original.
        let belongs_elsewhere = linked.is_some_and(|git_dir| match git_dir.exists() {
            true => worktree_path_of(&git_dir) == Some(disk::resolve(path)),
            false => git_dir.file_name() == recorded.file_name(),
        });
        let dot_git = path.join(".git");
        if belongs_elsewhere || !(dot_git.is_file() || is_older(path, &marker)) {
            return Ok(());
        }
        if dot_git.is_dir() {
            self.rescue_folder(&dot_git, "git")?;
        }
        disk::write(&dot_git, format!("gitdir: {}\n", recorded.display()))
    }
}

/// Returns whether `folder` is known to have existed when `marker` was written. If not, someone may
/// have put another folder in the worktree's place.
fn is_older(folder: &Path, marker: &Path) -> bool {
    let created = folder.metadata().and_then(|folder| folder.created());
    let written = marker.metadata().and_then(|file| file.modified());
    matches!((created, written), (Ok(created), Ok(written)) if created <= written)
}
