//! A namespace is one project. Every other record belongs to a namespace, and the namespace's
//! metadata says which git repository the project uses.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Metadata, NamespaceId, Timestamp};

/// The name of the default directory for worktrees. It is created next to the repository.
pub const WORKTREES_DIR: &str = ".agentflow-worktrees";

/// The stored record of a project. The associated constants are keys of its `metadata`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Namespace {
    pub id: NamespaceId,
    pub name: String,
    pub metadata: Metadata,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Namespace {
    /// The project's working directory.
    pub const WORKDIR: &str = "workdir";
    pub const MAIN_BRANCH: &str = "git_main_branch";
    /// The directory for the project's worktrees, if it is not the default.
    pub const WORKTREE_ROOT: &str = "worktree_root";
    /// In a monorepo, the package directory in which `project_init` found an `agentflow.toml`.
    pub const PACKAGE_DIR: &str = "package_dir";
    /// Written by `project_init`: `true` if it created the repository, or else `already_a_repo`.
    pub const GIT_INITIALIZED: &str = "git.initialized";
    /// Whether the repository had a commit when this key was written.
    pub const HAS_HEAD: &str = "git.has_head";

    /// Returns the metadata value for `key`, unless it is missing or blank.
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

    /// Returns the directory that contains the worktrees of the repository at `repo_root`.
    pub fn worktree_root(&self, repo_root: &Path) -> PathBuf {
        match self.setting(Self::WORKTREE_ROOT) {
            Some(root) => repo_root.join(root),
            None => Self::default_worktree_root(repo_root),
        }
    }

    /// Returns `.agentflow-worktrees/<repository name>` next to the repository. It is outside the
    /// repository so that tools that run there, such as test runners, do not find the worktrees.
    pub fn default_worktree_root(repo_root: &Path) -> PathBuf {
        let parent = repo_root.parent().unwrap_or(repo_root);
        parent
            .join(WORKTREES_DIR)
            .join(repo_root.file_name().unwrap_or_default())
    }

    /// Returns the path of the shape file, which describes what the finished project should be.
    pub fn shape_file(&self) -> Option<PathBuf> {
        Some(
            self.workdir()?
                .join(".claude")
                .join("PROJECT_FINAL_SHAPE.md"),
        )
    }
}
