//! The user's hooks: where they are, whether any would run, and their turns.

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
    /// Whether a commit here runs programs of the user's, which may take long.
    pub fn has_commit_hooks(&self) -> bool {
        self.has_hook(&COMMIT_HOOKS).unwrap_or(true)
    }

    /// The same for making a worktree, merging in one, or moving a branch that is checked out.
    pub fn has_checkout_hooks(&self) -> bool {
        self.has_hook(&CHECKOUT_HOOKS).unwrap_or(true)
    }

    /// Whether a commit can be refused for its message.
    pub fn has_message_hook(&self) -> bool {
        self.has_hook(&["prepare-commit-msg", "commit-msg"])
            .unwrap_or(true)
    }

    pub(super) fn has_hook(&self, names: &[&str]) -> Result<bool> {
        // Recent versions of git also take hooks from the configuration.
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

    /// `core.hooksPath`, if each checkout looks for it in itself.
    pub(super) fn relative_hooks_path(&self) -> Result<Option<&Path>> {
        let path = self
            .config()?
            .get("core.hookspath")
            .filter(|path| !path.starts_with(['~', '%', ':']));
        Ok(path.map(Path::new).filter(|path| path.is_relative()))
    }

    /// A relative folder that this worktree lacks is looked for in the checkout that the worktree was made from.
    pub(super) fn hooks_folder(&self) -> Result<PathBuf> {
        if let Some(relative) = self.relative_hooks_path()? {
            let own = self.root.join(relative);
            let borrowed = self.source.as_ref().filter(|_| !own.is_dir());
            return Ok(borrowed.map_or(own, |source| source.join(relative)));
        }
        match self.config()?.get("core.hookspath") {
            Some(path) if Path::new(path).is_absolute() => Ok(path.into()),
            Some(_) => Ok(self
                .root
                .join(self.git(&["rev-parse", "--git-path", "hooks"]).line()?)),
            None => Ok(self.common_dir.join("hooks")),
        }
    }

    /// Readies `git` to run the user's hooks, for as long as the watcher lets it.
    pub(super) fn with_hooks(&self, git: Git) -> Result<Git> {
        let git = git.for_hooks(self.watcher.clone());
        let Some(relative) = self.relative_hooks_path()? else {
            return Ok(git);
        };
        let folder = self.hooks_folder()?;
        if folder == self.root.join(relative) {
            return Ok(git);
        }
        Ok(git.set(format!("core.hooksPath={}", folder.display())))
    }

    /// Hooks such as lint-staged use the stash, which all worktrees share. `None` if no hook would run.
    pub(super) fn take_turn_to_commit(&self) -> Result<Option<Lock>> {
        if !self.has_commit_hooks() && !self.has_hook(&["pre-merge-commit"])? {
            return Ok(None);
        }
        self.lock("commit hooks", || {
            self.watcher.allows("waiting for another commit's hooks")
        })
        .map(Some)
    }
}
