//! Moves a branch forward by compare-and-swap, and updates the checkout that is on it.
//!
//! Every landing moves its target branch through [`Repo::move_branch`].

use std::path::{Path, PathBuf};

use super::command::{Output, Watcher, object_id};
use super::recovery::LockScope;
use super::refs::{Expected, branch_ref};
use super::{Repo, disk};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::{BranchName, CommitId};

/// The phrases with which git refuses a fast-forward because it would destroy local changes.
const LOCAL_CHANGES_PHRASES: [&str; 6] = [
    "would be overwritten",
    "would be removed",
    "would lose",
    "not concluded",
    "unmerged files",
    "not uptodate",
];

/// A checkout that has a branch checked out, or is rebasing or bisecting it.
pub(super) struct BranchCheckout {
    pub root: PathBuf,
    /// "rebased" or "bisected", or `None` if the branch is just checked out.
    operation: Option<&'static str>,
}

impl Repo {
    /// Moves `branch` forward from `from` to `to`, and flushes the change to disk. Returns `false`
    /// if the branch is no longer at `from`.
    ///
    /// 1. Flush the new objects, so that the ref can never point to objects that a crash has lost.
    /// 2. Fail if the branch is being rebased or bisected, or is checked out more than once.
    /// 3. If the branch is not checked out, update the ref. Otherwise run `git merge --ff-only` in
    ///    its checkout, which updates the files too. If that is cut short, its changes are undone;
    ///    see [`super::interrupted_update`].
    pub fn move_branch(&self, branch: &BranchName, from: &CommitId, to: &CommitId) -> Result<bool> {
        if from == to {
            return Ok(self.branch_tip(branch)?.as_ref() == Some(from));
        }
        self.require_approved_settings()?;
        self.flush_objects(from, to)?;
        let mut checkouts = self.checkouts_using(branch)?;
        checkouts.retain(|checkout| checkout.root.join(".git").exists());
        if let Some((root, operation)) = checkouts
            .iter()
            .find_map(|checkout| Some((checkout.root.display(), checkout.operation?)))
        {
            let hint = Action::Repeat.after_person("finish or abort that git operation");
            return Err(Error::new(
                Code::WorktreeDirty,
                format!("Branch {branch} is being {operation} in {root}."),
                hint,
            )
            .with_fault(Fault::NeedsPerson));
        }
        match checkouts.as_slice() {
            [] => self.write_ref(&branch_ref(branch), Expected::At(from), Some(to)),
            [checkout] => self
                .open_worktree(&checkout.root)?
                .fast_forward(branch, from, to),
            [first, second, ..] => {
                let first = first.root.display();
                let second = second.root.display();
                let message =
                    format!("Branch {branch} is checked out in both {first} and {second}.");
                let hint = Action::Repeat
                    .after_person("run `git switch --detach` in one of the two checkouts");
                Err(Error::new(Code::WorktreeDirty, message, hint).with_fault(Fault::NeedsPerson))
            }
        }
    }

    /// Fast-forwards this checkout and its branch. Returns `false` if the checkout is no longer on
    /// `branch` at `from`.
    fn fast_forward(&self, branch: &BranchName, from: &CommitId, to: &CommitId) -> Result<bool> {
        // Wait for lock files first. Git updates the files before it notices that the ref is
        // locked.
        let name = branch_ref(branch);
        let (checkout_scope, ref_scope) = if self.interrupted_update().is_some() {
            // The git that left the lock files was started by agentflow.
            (LockScope::Agentflow, LockScope::Agentflow)
        } else if self.is_same_branch(branch, &self.default_branch()?) {
            (self.lock_scope(), LockScope::User)
        } else {
            (self.lock_scope(), LockScope::Agentflow)
        };
        self.wait_for_locks(&self.checkout_locks(), checkout_scope)?;
        self.wait_for_locks(&[self.ref_lock(&name)], ref_scope)?;
        let merge = self.git(&[
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
        ]);
        let merge = merge
            .args(["--no-verify-signatures", object_id(to)?])
            .with_config(format!("branch.{branch}.mergeOptions="));
        let merge = self
            .with_hooks(self.with_local_lfs(merge)?)?
            .watched_by(self.watcher_after_move(from));
        let head = self.head()?;
        if !head
            .branch
            .is_some_and(|current| self.is_same_branch(&current, branch))
            || head.commit.as_ref() != Some(from)
        {
            return Ok(false);
        }
        self.undo_interrupted_update()?;
        self.begin_update(from, to)?;
        let output = merge.output()?;
        let tip = self.branch_tip(branch)?;
        if tip.as_ref() == Some(from) {
            // If this fails too, as it may on a full disk, the next call does it.
            self.undo_interrupted_update().ok();
            return Err(self.fast_forward_error(branch, &output));
        }
        self.end_update()?;
        match tip {
            // The move succeeded even if a hook then failed or added another commit.
            Some(tip) if self.is_ancestor(to, &tip)? => self.flush_ref(&name).map(|()| true),
            _ => Ok(false),
        }
    }

    /// Returns a watcher that can cancel only after HEAD has left `from`.
    ///
    /// It can therefore stop the `post-merge` hook but never the fast-forward itself, which would
    /// leave the files half updated.
    fn watcher_after_move(&self, from: &CommitId) -> Watcher {
        let watcher = self.watcher.clone();
        let root = self.root.clone();
        let from = from.to_owned();
        let is_moving = move || {
            Self::open(&root)
                .and_then(|repo| repo.ref_tip("HEAD"))
                .ok()
                .flatten()
                == Some(from.clone())
        };
        Watcher::new(move |activity| watcher.allows(activity) || is_moving())
    }

    /// Builds the error for a failed fast-forward, with a specific message if local changes blocked
    /// it.
    fn fast_forward_error(&self, branch: &str, output: &Output) -> Error {
        if !LOCAL_CHANGES_PHRASES
            .iter()
            .any(|phrase| output.stderr.contains(phrase))
        {
            return output.error();
        }
        let root = self.root.display();
        let message = format!(
            "Branch {branch} is checked out in {root}, and local changes there block the update:"
        );
        let hint = Action::Repeat.after_person("commit, stash or move those files");
        Error::new(Code::WorktreeDirty, message, hint)
            .with_output(output.error_text())
            .with_fault(Fault::NeedsPerson)
    }

    /// Returns the paths of the worktrees that agentflow created and that use `branch`.
    pub fn agentflow_worktrees_on(&self, branch: &BranchName) -> Result<Vec<PathBuf>> {
        let roots = self
            .checkouts_using(branch)?
            .into_iter()
            .map(|checkout| checkout.root);
        Ok(roots
            .filter(|root| {
                Self::open(root).is_ok_and(|checkout| checkout.was_created_by_agentflow())
            })
            .collect())
    }

    /// Returns the checkouts that have `branch` checked out, or are rebasing or bisecting it.
    ///
    /// Like git, this reads a few small files of each checkout. Opening them all would be much
    /// slower.
    pub(super) fn checkouts_using(&self, branch: &str) -> Result<Vec<BranchCheckout>> {
        let name = branch_ref(branch);
        // With reftable, the `HEAD` files do not name the branch, so git has to be asked.
        let in_reftable = self.common_dir.join("reftable").is_dir();
        let listed = if in_reftable {
            self.list_checkouts_on(&name)?
        } else {
            Vec::new()
        };
        let mut checkouts: Vec<BranchCheckout> = listed
            .into_iter()
            .map(|root| BranchCheckout {
                root,
                operation: None,
            })
            .collect();
        for git_dir in
            disk::children(&self.common_dir.join("worktrees")).chain([self.common_dir.clone()])
        {
            let operation = operation_in_progress(&git_dir, branch);
            let head = disk::read_line(&git_dir.join("HEAD"));
            let is_on_branch = head
                .strip_prefix("ref: refs/heads/")
                .is_some_and(|current| self.is_same_branch(current, branch));
            if operation.is_some() || is_on_branch {
                checkouts.extend(
                    self.root_of(&git_dir)?
                        .map(|root| BranchCheckout { root, operation }),
                );
            }
        }
        Ok(checkouts)
    }

    /// Returns the checkouts that `git worktree list` shows on the ref `full_name`.
    fn list_checkouts_on(&self, full_name: &str) -> Result<Vec<PathBuf>> {
        let fields = self
            .git(&["worktree", "list", "--porcelain", "-z"])
            .run()?
            .fields();
        let on_branch = fields
            .split(String::is_empty)
            .filter(|entry| entry.contains(&format!("branch {full_name}")));
        Ok(on_branch
            .filter_map(|entry| entry.first()?.strip_prefix("worktree "))
            .map(PathBuf::from)
            .collect())
    }

    /// Returns the top folder of the checkout that uses `git_dir`, or `None` if there is none, as
    /// in a bare repository.
    fn root_of(&self, git_dir: &Path) -> Result<Option<PathBuf>> {
        if git_dir == self.git_dir {
            return Ok(Some(self.root.clone()));
        }
        if git_dir != self.common_dir {
            return Ok(super::worktree::worktree_path_of(git_dir));
        }
        let main = self
            .git(&["config", "--file"])
            .arg(git_dir.join("config"))
            .arg("core.worktree")
            .optional_line()?;
        Ok(match main {
            Some(folder) => Some(git_dir.join(folder)),
            None if git_dir.ends_with(".git") && !self.config()?.is_enabled("core.bare") => {
                git_dir.parent().map(Into::into)
            }
            None => None,
        })
    }
}

/// Returns "rebased" or "bisected" if the checkout of `git_dir` is doing that to `branch`.
///
/// Such a checkout has a detached HEAD, but it will update or return to the branch when the
/// operation ends.
fn operation_in_progress(git_dir: &Path, branch: &str) -> Option<&'static str> {
    let name = branch_ref(branch);
    let names_branch = |file| {
        disk::read_line(&git_dir.join(file))
            .lines()
            .any(|line| line == name || line == branch)
    };
    let rebase_files = [
        "rebase-merge/head-name",
        "rebase-merge/update-refs",
        "rebase-apply/head-name",
    ];
    if rebase_files.into_iter().any(names_branch) {
        return Some("rebased");
    }
    names_branch("BISECT_START").then_some("bisected")
}
