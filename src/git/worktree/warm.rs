//! Warm worktrees: one whose work has landed is cleaned, and waits at its path for another branch.
//!
//! Both changes of hands happen under the note for an unfinished worktree, so one that a crash cut short is discarded.

use std::path::{Path, PathBuf};

use super::add::NewWorktree;
use super::clean::KeepList;
use super::notes::NOTES;
use super::probe::Probe;
use super::registry::folder_of;
use crate::error::Result;
use crate::git::{Repo, disk};
use crate::process::table;

/// The note with the branch that a worktree was given to. Those of release 0.3.0 have none.
const HOLDER: &str = "holder";
/// No branch can be called this.
const IDLE: &str = "no branch";
/// The note with the HEAD that an idle worktree was left at.
const IDLE_AT: &str = "idle-at";

impl Repo {
    pub(super) fn give_to(&self, branch: &str) -> Result<()> {
        disk::write(&self.note(HOLDER), branch)
    }

    /// Where the worktree that was given to `branch` is, if there is one.
    pub fn worktree_given_to(&self, branch: &str) -> Option<PathBuf> {
        self.held_by(branch).next()
    }

    /// The warm worktrees in the folder `root` that wait for a branch.
    pub fn idle_worktrees(&self, root: &Path) -> Vec<PathBuf> {
        let root = disk::resolve(root);
        self.held_by(IDLE)
            .filter(|path| path.parent() == Some(&root) && !self.is_pending(path))
            .collect()
    }

    fn held_by(&self, holder: &str) -> impl Iterator<Item = PathBuf> {
        let entries = self
            .entries()
            .filter(move |entry| disk::read_line(&entry.join(NOTES).join(HOLDER)) == holder);
        entries
            .filter_map(|entry| folder_of(&entry))
            .filter(|path| path.is_dir())
    }

    /// The caller holds the worktree's lock, and has found no work in it. Returns warnings.
    pub(super) fn make_idle(&self, checkout: &Repo, cache: &[String]) -> Result<Vec<String>> {
        self.begin(&checkout.root)?;
        checkout.detach()?;
        let cleaned = checkout.clean(cache, |_| false)?;
        checkout.forget_merges()?;
        checkout.clear_marks()?;
        // It tells which commits were made here, and those are no longer this worktree's business.
        disk::remove_file(&checkout.git_dir.join("logs/HEAD"))?;
        checkout.give_to(IDLE)?;
        self.finish(&checkout.root).map(|()| cleaned.warnings)
    }

    /// Checks `branch` out in one of the idle worktrees in `root`. `None` if none is fit for it.
    pub fn take_idle_worktree(
        &self,
        root: &Path,
        branch: &str,
        with: KeepList,
    ) -> Result<Option<NewWorktree>> {
        for path in self.idle_worktrees(root) {
            let Some(_turn) = self.try_lock_worktree(&path)? else {
                continue;
            };
            let Probe::Present(checkout) = self.probe_worktree(&path)? else {
                continue;
            };
            if !checkout.is_idle() || checkout.reason_to_keep_idle()?.is_some() {
                continue;
            }
            self.begin(&path)?;
            match self.hand_over(&checkout, branch, with) {
                Ok(warnings) => {
                    return self
                        .finish(&path)
                        .map(|()| Some(NewWorktree { checkout, warnings }));
                }
                Err(failure) => {
                    tracing::debug!("{} could not be reused: {failure}", path.display());
                    self.discard_pending(&path)?;
                }
            }
        }
        Ok(None)
    }

    fn hand_over(&self, checkout: &Repo, branch: &str, with: KeepList) -> Result<Vec<String>> {
        checkout.give_to(branch)?;
        checkout.force_checkout(&["--no-guess", branch])?;
        let mut warnings = checkout.fill_submodules(&self.root)?;
        // Again, since the new commit may no longer track a folder, or have come to track a file of the set-up's.
        let cleaned = checkout.clean(with.cache, |_| false)?;
        warnings.extend(self.copy_into(checkout, with.copy, Some(&cleaned))?);
        Ok(warnings)
    }

    /// Removes an idle worktree, or says why not. `dry_run` only asks.
    pub fn remove_idle_worktree(&self, path: &Path, dry_run: bool) -> Result<Option<String>> {
        let _turn = self.lock_worktree(path)?;
        let reason = match self.probe_worktree(path)? {
            Probe::Present(checkout) if checkout.is_idle() => checkout.reason_to_keep_idle()?,
            _ => Some("a task has just taken it".into()),
        };
        if reason.is_none() && !dry_run {
            self.take_out(path)?;
        }
        Ok(reason)
    }

    fn is_idle(&self) -> bool {
        disk::read_line(&self.note(HOLDER)) == IDLE
    }

    /// Somebody may have gone on working here after the task ended.
    fn reason_to_keep_idle(&self) -> Result<Option<String>> {
        if self.head()? != self.read_note(IDLE_AT) {
            return Ok(Some("somebody has moved its HEAD".into()));
        } else if self.git_dir.join("locked").exists() {
            return Ok(Some("it is locked with `git worktree lock`".into()));
        } else if table::any_works_in(&self.root) {
            return Ok(Some("a process is working in it".into()));
        }
        Ok(self.visible_work(&self.status()?))
    }

    /// Takes HEAD off its branch, and touches no file.
    fn detach(&self) -> Result<()> {
        let commit = self.head_commit()?;
        let by_lib = self
            .lib
            .as_ref()
            .and_then(|lib| lib.set_head_detached(commit.parse().ok()?).ok());
        if by_lib.is_none() {
            self.git(&["update-ref", "--no-deref", "HEAD", &commit])
                .run()?;
        }
        self.write_note(IDLE_AT, &self.head()?)
    }
}

pub(super) fn has_passed_from(entry: &Path, branch: &str) -> bool {
    let holder = disk::read_line(&entry.join(NOTES).join(HOLDER));
    !holder.is_empty() && holder != branch
}
