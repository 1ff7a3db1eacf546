//! Commits the uncommitted work in a checkout.
//!
//! "Work" means the changes that an agent or a person made. Files that agentflow copied in, and
//! byproducts of setups, checks and hooks, are excluded (see [`Status`]). The `git` program makes
//! these commits, because libgit2 would skip hooks and filters.

use std::collections::BTreeSet;
use std::fs;

use super::command::Git;
use super::history::commit_message;
use super::recovery::{LockScope, TERMINABLE_MARKER, terminate_orphans};
use super::refs::branch_ref;
use super::signing::PLAIN_COMMIT;
use super::status::{Status, StatusLine};
use super::worktree::Producer;
use super::{Repo, disk};
use crate::error::{Error, Result};
use crate::model::TreeId;

/// The result of [`Repo::commit_work`].
pub enum CommitOutcome {
    /// The work was committed, or there was nothing to commit.
    Done,
    /// A hook rejected the commit. The index is unchanged.
    Refused(Error),
}

impl Repo {
    /// Commits all uncommitted work. Unlike [`Self::commit_work`], this returns a hook's rejection
    /// as an ordinary error.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        match self.commit_work(&self.uncommitted()?, message)? {
            CommitOutcome::Done => Ok(()),
            CommitOutcome::Refused(refusal) => Err(refusal),
        }
    }

    /// Returns the changes that a commit would include now.
    ///
    /// If an earlier agentflow process was killed during a commit, this first terminates the git
    /// that it left running.
    pub fn uncommitted(&self) -> Result<Uncommitted> {
        if self.index_backup().exists() {
            terminate_orphans(&self.root);
            disk::remove_file(&self.index_backup())?;
        }
        self.status().map(Uncommitted)
    }

    /// Commits the uncommitted work and runs the user's hooks. This also concludes a merge that is
    /// in progress.
    ///
    /// If there are commit hooks, the steps are:
    ///
    /// 1. Take the repository's lock for commit hooks.
    /// 2. Attempt the commit.
    /// 3. Record the untracked files that the hooks created as byproducts.
    /// 4. If the hooks changed tracked files or the work itself, as a formatter does, commit once
    ///    more to include those changes.
    pub fn commit_work(&self, uncommitted: &Uncommitted, message: &str) -> Result<CommitOutcome> {
        self.require_approved_settings()?;
        let status = &uncommitted.0;
        if uncommitted.is_empty() && !self.is_merging() {
            return Ok(CommitOutcome::Done);
        }
        let Some(_lock) = self.lock_commit_hooks()? else {
            return self.commit_once(status, message);
        };
        let before = self.snapshot_of(status, &[]);
        let first_outcome = self.commit_once(status, message)?;
        let status = self.status()?;
        let effects = self.snapshot_of(&status, &[]).since(&before);
        self.record_byproducts(Producer::Check, &effects.created)?;
        let hooks_changed_files = !effects.rewritten.is_empty() || effects.touched_work;
        if hooks_changed_files {
            self.commit_hook_changes(message)
        } else {
            Ok(first_outcome)
        }
    }

    /// Makes the second commit attempt, which includes the changes that hooks made during the
    /// first.
    ///
    /// Anything that the hooks write again now, such as a log or a timestamp, is not a reaction to
    /// the worker's changes. It is recorded as a byproduct.
    fn commit_hook_changes(&self, message: &str) -> Result<CommitOutcome> {
        let status = self.status()?;
        let before = self.snapshot_of(&status, &[]);
        let outcome = self.commit_once(&status, message)?;
        let after = self.snapshot_of(&self.status()?, &[]);
        if let CommitOutcome::Refused(_) = outcome {
            self.record_byproducts(Producer::Check, &after.since(&before).created)?;
            return Ok(outcome);
        }
        let effects = after.since(&before.after_commit());
        self.record_byproducts(Producer::Check, &effects.created)?;
        self.record_byproducts(Producer::Check, &effects.rewritten)?;
        Ok(outcome)
    }

    /// Stages the work and commits it. If the commit fails, the previous index is restored.
    fn commit_once(&self, status: &Status, message: &str) -> Result<CommitOutcome> {
        self.wait_for_checkout_locks()?;
        let index = self.git_dir.join("index");
        let backup = self.index_backup();
        // Git replaces the index file instead of writing to it, so a hard link works as a backup.
        fs::hard_link(&index, &backup).ok();
        let head_before = self.ref_tip("HEAD")?;
        let outcome = self
            .stage_work(status, |git| git)
            .and_then(|()| self.commit_staged(message));
        if self.ref_tip("HEAD")? != head_before {
            self.forget_byproducts(&status.work_paths())?;
        } else if !matches!(outcome, Ok(CommitOutcome::Done))
            && !self.git_dir.join("index.lock").exists()
        {
            fs::rename(&backup, &index).ok();
        }
        disk::remove_file(&backup)?;
        outcome
    }

    /// Commits the index, unless nothing is staged and no merge is in progress.
    fn commit_staged(&self, message: &str) -> Result<CommitOutcome> {
        let diff = self.git(&[
            "diff",
            "--cached",
            "--quiet",
            "--no-ext-diff",
            "--ignore-submodules=none",
        ]);
        // `git diff --quiet` exits with status 0 if there is no difference.
        if !self.is_merging() && diff.optional_line()?.is_some() {
            return Ok(CommitOutcome::Done);
        }
        if self.signs_outside_sandbox()? {
            let rejection = self.commit_signed(message, &PLAIN_COMMIT)?;
            return Ok(rejection.map_or(CommitOutcome::Done, CommitOutcome::Refused));
        }
        let commit = self
            .git(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"])
            .with_config(TERMINABLE_MARKER);
        let output = self
            .with_hooks(self.with_identity(commit)?)?
            .stdin(commit_message(message))
            .output()?;
        if output.succeeded() {
            return Ok(CommitOutcome::Done);
        }
        match output.hook_rejection() {
            Some(rejection) if self.has_commit_hooks() => Ok(CommitOutcome::Refused(rejection)),
            _ => Err(output.error()),
        }
    }

    /// Stages all work, and unstages the excluded files.
    ///
    /// `configure` is applied to each git command, so that the caller can select another index
    /// file.
    pub(super) fn stage_work(&self, status: &Status, configure: impl Fn(Git) -> Git) -> Result<()> {
        let from_stdin = |args| {
            configure(self.git(args)).args(["--pathspec-from-file=-", "--pathspec-file-nul"])
        };
        let staged = status.excluded.iter().filter(|change| change.is_staged());
        let staged: BTreeSet<&str> = staged.map(|change| &*change.path).collect();
        let mut excluded: BTreeSet<&str> =
            status.excluded.iter().map(|change| &*change.path).collect();
        if !staged.is_empty() {
            let pathspecs: String = staged
                .iter()
                .map(|path| format!(":(literal){path}\0"))
                .collect();
            from_stdin(&["reset", "--quiet"]).stdin(pathspecs).run()?;
            // `git add` fails if a pathspec names an ignored file, even in an exclusion.
            let candidates: String = staged.iter().map(|path| format!("./{path}\0")).collect();
            let ignored = configure(self.git(&["check-ignore", "-z", "--stdin"]))
                .stdin(candidates)
                .optional_line()?
                .unwrap_or_default();
            for path in ignored.split_terminator('\0') {
                excluded.remove(path.trim_start_matches("./"));
            }
        }
        let exclusions: String = excluded
            .iter()
            .map(|path| format!(":(exclude,literal){path}\0"))
            .collect();
        from_stdin(&["add", "--all", "--sparse"])
            .stdin(format!(".\0{exclusions}"))
            .run()
            .map(drop)
    }

    /// Returns the tree that a commit of the work would have. The index and the files are not
    /// changed.
    pub fn tree_of_work(&self) -> Result<TreeId> {
        let status = self.status()?;
        let folder = tempfile::tempdir()
            .map_err(disk::io_error("create a folder in", &std::env::temp_dir()))?;
        let index = folder.path().join("index");
        disk::copy_with_time(&self.git_dir.join("index"), &index)
            .map_err(disk::io_error("write", &index))?;
        let use_temporary_index = |git: Git| {
            git.env("GIT_INDEX_FILE", &index)
                .with_config("core.splitIndex=false")
        };
        self.stage_work(&status, use_temporary_index)?;
        use_temporary_index(self.git(&["write-tree"]))
            .line()
            .map(Into::into)
    }

    /// Waits until git's lock files for this checkout and its current branch are gone.
    pub(super) fn wait_for_checkout_locks(&self) -> Result<()> {
        let mut locks = self.checkout_locks();
        locks.extend(
            self.head()?
                .branch
                .map(|branch| self.ref_lock(&branch_ref(&branch))),
        );
        self.wait_for_locks(&locks, self.lock_scope())
    }

    /// Returns whether the lock files of this checkout belong to agentflow or to the user.
    pub(super) fn lock_scope(&self) -> LockScope {
        if self.was_created_by_agentflow() {
            LockScope::Agentflow
        } else {
            LockScope::User
        }
    }

    /// Returns the path of the index backup, which exists only during a commit or after a crash.
    fn index_backup(&self) -> std::path::PathBuf {
        self.git_dir.join("index.agentflow")
    }
}

/// The status of a worktree at one moment. The guards before a commit and the commit itself share
/// this value, so the status is read only once.
pub struct Uncommitted(pub(super) Status);

impl Uncommitted {
    /// Returns whether there is no work to commit and no excluded file to unstage.
    pub fn is_empty(&self) -> bool {
        self.0.work.is_empty() && !self.0.excluded.iter().any(StatusLine::is_staged)
    }

    /// Returns the new folders that are git repositories themselves.
    pub fn new_repositories(&self, checkout: &Repo) -> Vec<String> {
        let new = self
            .0
            .work
            .iter()
            .filter(|change| change.is_new())
            .map(|change| change.path.trim_end_matches('/'));
        let is_repository = |path: &&str| {
            let folder = checkout.root.join(path);
            !folder.is_symlink() && folder.join(".git").exists()
        };
        new.filter(is_repository).map(str::to_owned).collect()
    }

    /// Returns the paths of the files with uncommitted work.
    pub fn files(&self) -> Vec<String> {
        self.0.work_paths()
    }
}
