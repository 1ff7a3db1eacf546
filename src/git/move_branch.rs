//! The one way a branch moves: by compare-and-swap, together with a checkout that is on it.

use std::path::{Path, PathBuf};

use super::command::{Output, Watcher, object_id};
use super::refs::{Expect, branch_ref};
use super::stale_lock::Whose;
use super::{Repo, disk};
use crate::error::{Code, Error, Result};
use crate::model::{BranchName, CommitId};

/// How git says that a fast-forward would cost the user something.
const LOCAL_WORK: [&str; 6] = [
    "would be overwritten",
    "would be removed",
    "would lose",
    "not concluded",
    "unmerged files",
    "not uptodate",
];

/// A checkout that depends on a branch.
pub(super) struct User {
    root: PathBuf,
    /// "rebased" or "bisected"; `None` if the branch is simply checked out.
    being: Option<&'static str>,
}

impl Repo {
    /// Moves `branch` forward, durably. `false` if it is no longer at `from`.
    pub fn move_branch(&self, branch: &BranchName, from: &CommitId, to: &CommitId) -> Result<bool> {
        if from == to {
            return Ok(self.branch_tip(branch)?.as_ref() == Some(from));
        }
        self.sync_objects(from, to)?;
        let mut users = self.users_of(branch)?;
        users.retain(|user| user.root.join(".git").exists());
        if let Some((root, being)) = users
            .iter()
            .find_map(|user| Some((user.root.display(), user.being?)))
        {
            let hint = "Ask the user to finish or abort that, then repeat the call.";
            return Err(Error::new(
                Code::WorktreeDirty,
                format!("Branch {branch} is being {being} in {root}."),
                hint,
            ));
        }
        match users.as_slice() {
            [] => self.write_ref(&branch_ref(branch), Expect::At(from), Some(to)),
            [user] => self
                .open_worktree(&user.root)?
                .fast_forward(branch, from, to),
            [first, second, ..] => {
                let (first, second) = (first.root.display(), second.root.display());
                let message =
                    format!("Branch {branch} is checked out in both {first} and {second}.");
                let hint = "Ask the user to run `git switch --detach` in one of them, then repeat the call.";
                Err(Error::new(Code::WorktreeDirty, message, hint))
            }
        }
    }

    fn fast_forward(&self, branch: &BranchName, from: &CommitId, to: &CommitId) -> Result<bool> {
        // Git changes the files before it finds a ref locked, so look first.
        let name = branch_ref(branch);
        let whose = if self.is_same_branch(branch, &self.default_branch()?) {
            Whose::Users
        } else {
            Whose::Ours
        };
        self.await_locks(&self.checkout_locks(), self.whose())?;
        self.await_locks(&[self.ref_lock(&name)], whose)?;
        let merge = self.git(&[
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
        ]);
        let merge = merge
            .args(["--no-verify-signatures", object_id(to)?])
            .set(format!("branch.{branch}.mergeOptions="));
        let merge = self
            .with_hooks(self.with_local_lfs(merge)?)?
            .watched_by(self.watcher_after_move(from));
        let head = self.head()?;
        if !head
            .branch
            .is_some_and(|own| self.is_same_branch(&own, branch))
            || head.commit.as_ref() != Some(from)
        {
            return Ok(false);
        }
        let output = merge.output()?;
        match self.branch_tip(branch)? {
            // A hook may have added a commit, or failed, after the branch moved.
            Some(tip) if self.is_ancestor(to, &tip)? => self.sync_ref(&name).map(|()| true),
            Some(tip) if tip == *from => Err(self.refusal(branch, &output)),
            _ => Ok(false),
        }
    }

    /// Lets the hook be ended that runs after the move, but never the move itself, which would leave files half changed.
    fn watcher_after_move(&self, from: &CommitId) -> Watcher {
        let (watcher, root, from) = (self.watcher.clone(), self.root.clone(), from.to_owned());
        let is_moving = move || {
            Self::open(&root)
                .and_then(|repo| repo.ref_tip("HEAD"))
                .ok()
                .flatten()
                == Some(from.clone())
        };
        Watcher::new(move |what| watcher.allows(what) || is_moving())
    }

    fn refusal(&self, branch: &str, output: &Output) -> Error {
        if !LOCAL_WORK.iter().any(|words| output.stderr.contains(words)) {
            return output.error();
        }
        let (root, complaint) = (self.root.display(), output.complaint());
        let message = format!(
            "Branch {branch} is checked out in {root}, where local work is in the way: {complaint}"
        );
        let hint = "Ask the user to commit, stash or move those files, then repeat the call.";
        Error::new(Code::WorktreeDirty, message, hint)
    }

    /// The worktrees made by agentflow that have `branch` checked out.
    pub fn own_worktrees_on(&self, branch: &BranchName) -> Result<Vec<PathBuf>> {
        let roots = self.users_of(branch)?.into_iter().map(|user| user.root);
        Ok(roots
            .filter(|root| Self::open(root).is_ok_and(|checkout| checkout.is_ours()))
            .collect())
    }

    /// Reads a few small files of each checkout, as git does; opening them all would take far longer.
    pub(super) fn users_of(&self, branch: &str) -> Result<Vec<User>> {
        let name = branch_ref(branch);
        let in_reftable = self.common_dir.join("reftable").is_dir();
        let listed = if in_reftable {
            self.listed_on(&name)?
        } else {
            Vec::new()
        };
        let mut users: Vec<User> = listed
            .into_iter()
            .map(|root| User { root, being: None })
            .collect();
        for git_dir in
            disk::children(&self.common_dir.join("worktrees")).chain([self.common_dir.clone()])
        {
            let being = in_progress(&git_dir, branch);
            let head = disk::read_line(&git_dir.join("HEAD"));
            let is_on_it = head
                .strip_prefix("ref: refs/heads/")
                .is_some_and(|own| self.is_same_branch(own, branch));
            if being.is_some() || is_on_it {
                users.extend(self.root_of(&git_dir)?.map(|root| User { root, being }));
            }
        }
        Ok(users)
    }

    fn listed_on(&self, full_name: &str) -> Result<Vec<PathBuf>> {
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

    fn root_of(&self, git_dir: &Path) -> Result<Option<PathBuf>> {
        if git_dir == self.git_dir {
            return Ok(Some(self.root.clone()));
        }
        if git_dir != self.common_dir {
            return Ok(super::worktree::folder_of(git_dir));
        }
        let main = self
            .git(&["config", "--file"])
            .arg(git_dir.join("config"))
            .arg("core.worktree")
            .answer()?;
        Ok(match main {
            Some(folder) => Some(git_dir.join(folder)),
            None if git_dir.ends_with(".git") && !self.config()?.is_on("core.bare") => {
                git_dir.parent().map(Into::into)
            }
            None => None,
        })
    }
}

/// A checkout in the middle of these is detached, yet will write the branch when it ends.
fn in_progress(git_dir: &Path, branch: &str) -> Option<&'static str> {
    let name = branch_ref(branch);
    let names_it = |file| {
        disk::read_line(&git_dir.join(file))
            .lines()
            .any(|line| line == name || line == branch)
    };
    if [
        "rebase-merge/head-name",
        "rebase-merge/update-refs",
        "rebase-apply/head-name",
    ]
    .into_iter()
    .any(names_it)
    {
        return Some("rebased");
    }
    names_it("BISECT_START").then_some("bisected")
}
