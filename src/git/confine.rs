//! Decides which git commands run in the sandbox.
//!
//! Git starts hooks, filters, merge drivers and diff programs, and any of them may be a script that
//! an agent wrote. So if a repository has one of these, git itself is confined, and with it
//! everything that it starts. Only signing needs more, which `signing` deals with.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::guard::{ConfinedGit, Guard, UnapprovedChange};
use super::sandbox_state::{SandboxSettings, SharedSandbox};
use super::settings::hooks_in;
use super::{Repo, disk};
use crate::error::{Error, Result};
use crate::sandbox::{Access, Confinement, Places, Sandbox, Status};

/// The subcommands that start no hook, filter or driver. `commit-tree` starts the user's signing
/// program, which must see the keys.
const STARTS_NOTHING: [&str; 13] = [
    "cat-file",
    "check-ignore",
    "check-ref-format",
    "commit-tree",
    "config",
    "diff-tree",
    "for-each-ref",
    "log",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "show-ref",
];

impl Repo {
    /// Gives this checkout, and every worktree that is opened from it, a project's sandbox.
    pub fn with_sandbox(
        mut self,
        read_settings: impl Fn() -> Result<SandboxSettings> + Send + Sync + 'static,
    ) -> Self {
        let shared = SharedSandbox {
            read_settings: Box::new(read_settings),
            checkout: self.root.clone(),
            common_dir: self.common_dir.clone(),
            sandbox: OnceLock::new(),
        };
        self.sandbox.shared = Some(Arc::new(shared));
        self
    }

    /// Returns the project's sandbox, which [`Self::with_sandbox`] must have provided.
    pub fn sandbox(&self) -> Result<&Sandbox> {
        let Some(shared) = &self.sandbox.shared else {
            return Err(Error::internal("The repository has no sandbox."));
        };
        if let Some(sandbox) = shared.sandbox.get() {
            return Ok(sandbox);
        }
        let settings = (shared.read_settings)()?;
        let config = self.config()?;
        let mut private = settings.data;
        if config.get("gpg.format") == Some("ssh")
            && let Some(key) = config.get("user.signingkey")
        {
            // The setting may name the public half of the key.
            let key = key.strip_suffix(".pub").unwrap_or(key);
            private.push(match key.starts_with('~') {
                true => key.into(),
                false => shared.checkout.join(key),
            });
        }
        let lfs_dir = shared
            .common_dir
            .join(config.get("lfs.storage").unwrap_or("lfs"));
        let places = Places {
            checkout: shared.checkout.clone(),
            git_dir: shared.common_dir.clone(),
            lfs_dir: disk::entry_exists(&lfs_dir).then_some(lfs_dir),
            worktrees: settings.worktrees,
            private,
            git_signs: config.is_enabled("commit.gpgsign") || config.is_enabled("tag.gpgsign"),
        };
        let sandbox = Sandbox::new(&settings.config, places)?;
        Ok(shared.sandbox.get_or_init(|| sandbox))
    }

    /// Returns how to confine `git SUBCOMMAND`, or `None` if it needs no confinement. It may write
    /// the git folder, and either `folder` or else this checkout.
    pub(super) fn confine(
        &self,
        subcommand: &str,
        folder: Option<&Path>,
    ) -> Result<Option<ConfinedGit>> {
        let state = &self.sandbox;
        if state.shared.is_none() || STARTS_NOTHING.contains(&subcommand) || !self.has_programs()? {
            return Ok(None);
        }
        let sandbox = self.sandbox()?;
        if *sandbox.status() == Status::Off {
            return Ok(None);
        }
        let writing = |dir| Confinement::Policy(sandbox.policy(dir, Access::WorktreeAndGit, &[]));
        let own_folder = state.outer_checkout.as_deref().unwrap_or(&self.root);
        let confinement = match folder {
            Some(folder) => writing(folder),
            None => {
                Confinement::clone(state.confinement.get_or_init(|| writing(own_folder).into()))
            }
        };
        Ok(Some(ConfinedGit {
            confinement,
            guard: self.guard(),
        }))
    }

    fn guard(&self) -> Guard {
        Guard {
            checkout: self.root.clone(),
            git_dir: self.git_dir.clone(),
            common_dir: self.common_dir.clone(),
            state_dir: self.state_dir(),
        }
    }

    /// Calls `run`, which runs the setup `name` in this worktree. Fails if the setup `is_confined`
    /// and has changed which programs git starts.
    pub fn guard_setup<T>(
        &self,
        name: &str,
        is_confined: bool,
        run: impl FnOnce() -> T,
    ) -> Result<T> {
        self.require_approved_settings()?;
        self.guard()
            .run(&format!("the setup {name}"), is_confined, run)
    }

    /// Fails while a change that a setup or a hook made to git's settings waits for a person.
    pub fn require_approved_settings(&self) -> Result<()> {
        self.guard().require_approval()
    }

    pub fn unapproved_changes(&self) -> Vec<UnapprovedChange> {
        self.guard().unapproved()
    }

    /// Records that a person has accepted `change`.
    pub fn approve_change(&self, change: &UnapprovedChange) -> Result<()> {
        self.guard().approve(change)
    }

    /// Returns whether git may start a hook, a filter or another program in this checkout.
    fn has_programs(&self) -> Result<bool> {
        let config = self.config()?;
        // An agent can replace a submodule with a repository that has any configuration.
        let mut checkouts = [&self.root].into_iter().chain(&self.source);
        let has_submodules = checkouts.any(|root| root.join(".gitmodules").exists())
            || self.git_dir.join("modules").exists();
        Ok(has_submodules
            || self.sandbox.outer_checkout.is_some()
            || config.names_a_program()
            || config.may_predate(&self.common_dir.join("config"))
            || hooks_in(&self.common_dir.join("hooks")).next().is_some())
    }
}
