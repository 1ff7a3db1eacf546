use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Metadata, NamespaceId, Timestamp};

/// The folder beside a repository that holds its worktrees, unless the project chose another.
pub const WORKTREES: &str = ".agentflow-worktrees";

/// A project. Its metadata binds it to a repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Namespace {
    pub id: NamespaceId,
    pub name: String,
    pub metadata: Metadata,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Namespace {
    pub const WORKDIR: &str = "workdir";
    pub const MAIN_BRANCH: &str = "git_main_branch";
    pub const WORKTREE_ROOT: &str = "worktree_root";
    /// The folder of a monorepo's package in which `project_init` found an `agentflow.toml`.
    pub const PACKAGE_DIR: &str = "package_dir";
    pub const GIT_INITIALIZED: &str = "git.initialized";
    pub const HAS_HEAD: &str = "git.has_head";

    fn setting(&self, key: &str) -> Option<&str> {
        self.metadata
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.trim().is_empty())
    }

    pub fn workdir(&self) -> Option<&Path> {
        self.setting(Self::WORKDIR).map(Path::new)
    }

    pub fn package_dir(&self) -> Option<&Path> {
        self.setting(Self::PACKAGE_DIR).map(Path::new)
    }

    pub fn main_branch(&self) -> Option<&str> {
        self.setting(Self::MAIN_BRANCH)
    }

    pub fn made_by_project_init(&self) -> bool {
        self.setting(Self::GIT_INITIALIZED).is_some()
    }

    /// Where the worktrees of the repository at `repo_root` go.
    pub fn worktree_root(&self, repo_root: &Path) -> PathBuf {
        match self.setting(Self::WORKTREE_ROOT) {
            Some(root) => repo_root.join(root),
            None => Self::default_worktree_root(repo_root),
        }
    }

    /// Beside the repository, so that no tool run inside it meets the worktrees.
    pub fn default_worktree_root(repo_root: &Path) -> PathBuf {
        let parent = repo_root.parent().unwrap_or(repo_root);
        parent
            .join(WORKTREES)
            .join(repo_root.file_name().unwrap_or_default())
    }

    pub fn shape_file(&self) -> Option<PathBuf> {
        Some(
            self.workdir()?
                .join(".claude")
                .join("PROJECT_FINAL_SHAPE.md"),
        )
    }
}
