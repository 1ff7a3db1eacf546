//! Finds the user's git hooks, and prepares git commands to run them.

use std::path::{Path, PathBuf};

use super::command::Git;
use super::{Lock, Repo};
use crate::error::Result;

const COMMIT_HOOKS: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];
const CHECKOUT_HOOKS: [&str; 3] = ["post-checkout", "post-merge", "pre-merge-commit"];

impl Repo {
    /// Returns whether a commit in this checkout runs hooks, which may take a long time. Returns
    /// `true` if that cannot be determined.
    pub fn has_commit_hooks(&self) -> bool {
        self.has_hook(&COMMIT_HOOKS).unwrap_or(true)
    }

    /// Like [`Self::has_commit_hooks`], for the hooks that run when a worktree is created, when a
    /// merge runs in one, or when a checked-out branch moves.
    pub fn has_checkout_hooks(&self) -> bool {
        self.has_hook(&CHECKOUT_HOOKS).unwrap_or(true)
    }

    /// Returns whether a hook could reject a commit because of its message.
    pub fn has_message_hook(&self) -> bool {
        self.has_hook(&["prepare-commit-msg", "commit-msg"])
            .unwrap_or(true)
    }

    /// Returns whether any of the named hooks exists.
    pub(super) fn has_hook(&self, names: &[&str]) -> Result<bool> {
        // Recent versions of git also allow hooks to be defined in the configuration.
        if self
            .config()?
            .hook_events()
            .any(|event| names.contains(&event))
        {
            return Ok(true);
        }
        let folder = self.hooks_folder()?;
        Ok(names.iter().any(|name| folder.join(name).is_file()))
    }

    /// Returns `core.hooksPath` if it is a relative path, which git resolves inside each checkout.
    pub(super) fn relative_hooks_path(&self) -> Result<Option<&Path>> {
        let path = self
            .config()?
            .get("core.hookspath")
            .filter(|path| !path.starts_with(['~', '%', ':']));
        Ok(path.map(Path::new).filter(|path| path.is_relative()))
    }

    /// Returns the folder that contains the hooks for this checkout.
    ///
    /// If `core.hooksPath` is relative and this worktree does not have that folder, the folder in
    /// the source checkout is used instead.
    pub(super) fn hooks_folder(&self) -> Result<PathBuf> {
        if let Some(relative) = self.relative_hooks_path()? {
            let local = self.root.join(relative);
            let fallback = self.source.as_ref().filter(|_| !local.is_dir());
            return Ok(fallback.map_or(local, |source| source.join(relative)));
        }
        match self.config()?.get("core.hookspath") {
            Some(path) if Path::new(path).is_absolute() => Ok(path.into()),
            Some(_) => Ok(self
                .root
                .join(self.git(&["rev-parse", "--git-path", "hooks"]).line()?)),
            None => Ok(self.common_dir.join("hooks")),
        }
    }

    /// Prepares `git` to run the user's hooks. This checkout's watcher can cancel them.
    pub(super) fn with_hooks(&self, git: Git) -> Result<Git> {
        let git = git.for_hooks(self.watcher.clone());
        let Some(relative) = self.relative_hooks_path()? else {
            return Ok(git);
        };
        let folder = self.hooks_folder()?;
        if folder == self.root.join(relative) {
            return Ok(git);
        }
        Ok(git.with_config(format!("core.hooksPath={}", folder.display())))
    }

    /// Waits for the lock that lets only one commit in the repository run hooks at a time. Returns
    /// `None` if there are no such hooks.
    ///
    /// Hooks such as lint-staged use the stash, which all worktrees share.
    pub(super) fn lock_commit_hooks(&self) -> Result<Option<Lock>> {
        if !self.has_commit_hooks() && !self.has_hook(&["pre-merge-commit"])? {
            return Ok(None);
        }
        self.lock("commit hooks", || {
            self.watcher.allows("waiting for another commit's hooks")
        })
        .map(Some)
    }
}
