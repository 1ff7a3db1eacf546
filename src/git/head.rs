//! Puts a worktree back on its branch, and reads the reflogs to see what was done in it.
//!
//! An agent can run any git command in its worktree, so it may switch branches, commit in the wrong
//! place or use the stash.

use std::collections::BTreeSet;

use super::Repo;
use super::command::object_id;
use crate::error::Result;
use crate::model::{BranchName, CommitId};

/// The reflog actions that create a commit. The ones in parentheses are steps of a rebase.
const COMMIT_ACTIONS: [&str; 9] = [
    "commit",
    "cherry-pick",
    "revert",
    "am",
    "(pick)",
    "(reword)",
    "(squash)",
    "(fixup)",
    "(continue)",
];

impl Repo {
    /// Switches this worktree back to `branch`, but only if that loses no commit and no edit.
    ///
    /// If HEAD is ahead of `branch`, the branch is moved forward to HEAD. Nothing happens if the
    /// two have diverged, or during a rebase or bisect. The branch that the worktree was on is not
    /// deleted.
    pub fn return_to_branch(&self, branch: &BranchName) -> Result<()> {
        let head = self.head()?;
        let tip = self.branch_tip(branch)?;
        let Some((current, tip)) = head.commit.zip(tip) else {
            return Ok(());
        };
        let is_rebasing_or_bisecting = ["rebase-merge", "rebase-apply", "BISECT_LOG"]
            .iter()
            .any(|name| self.git_dir.join(name).exists());
        if head.branch.as_ref() == Some(branch) || is_rebasing_or_bisecting {
            return Ok(());
        }
        let switch = if self.is_ancestor(&tip, &current)? {
            self.git(&[
                "checkout",
                "--quiet",
                "-B",
                branch,
                object_id(&current)?,
                "--",
            ])
        } else if self.is_ancestor(&current, &tip)? {
            // Git refuses this checkout if it would overwrite an uncommitted edit.
            self.git(&["checkout", "--quiet", "--no-overwrite-ignore", branch, "--"])
        } else {
            return Ok(());
        };
        self.with_hooks(self.with_local_lfs(switch)?)?
            .run()
            .map(drop)
    }

    /// Resets this worktree to `commit` on `branch`, after saving its current state under the ref
    /// `backup_ref`. Returns `false` if the worktree was already in that state.
    ///
    /// The saved commit contains the uncommitted work. Its parents are HEAD, the tip of `branch`
    /// and the previous value of `backup_ref`, so no commit becomes unreachable.
    pub fn save_and_reset(
        &self,
        branch: &BranchName,
        commit: &CommitId,
        backup_ref: &str,
    ) -> Result<bool> {
        let head = self.head()?;
        let status = self.status()?;
        if head.branch.as_ref() == Some(branch)
            && head.commit.as_ref() == Some(commit)
            && status.work.is_empty()
        {
            return Ok(false);
        }
        self.wait_for_checkout_locks()?;
        self.stage_work(&status, |git| git)?;
        let tips = [
            head.commit,
            self.branch_tip(branch)?,
            self.ref_tip(backup_ref)?,
        ];
        let parents = Vec::from_iter(tips.iter().flatten().collect::<BTreeSet<_>>());
        let saved = self.unsigned_commit(
            &self.git(&["write-tree"]).line()?.into(),
            &parents,
            "Set aside by agentflow",
        )?;
        self.flush_objects(commit, &saved)?;
        self.set_ref(backup_ref, &saved)?;
        let checkout = self.git(&[
            "checkout",
            "--quiet",
            "--force",
            "-B",
            branch,
            object_id(commit)?,
        ]);
        self.with_local_lfs(checkout)?.run()?;
        self.restore_setup_rewrites().map(|()| true)
    }

    /// Returns the commit that HEAD was at before the latest series of `git commit` calls in this
    /// worktree. Returns `None` if the last move of HEAD was not a commit.
    pub fn head_before_latest_commits(&self) -> Result<Option<CommitId>> {
        let log = self.reflog()?;
        let entries = log.lines().filter_map(|line| line.split_once(' '));
        for (newer_commits, (id, message)) in entries.enumerate() {
            if !message.starts_with("commit") {
                return Ok((newer_commits > 0).then(|| id.into()));
            }
        }
        Ok(None)
    }

    /// Returns the commits that were created in this worktree according to its reflog, oldest
    /// first.
    pub fn commits_made_here(&self) -> Result<Vec<CommitId>> {
        let from_libgit2 = self.libgit2.as_ref().and_then(|libgit2| {
            let format_entry = |entry: git2::ReflogEntry| {
                format!(
                    "{} {}",
                    entry.id_new(),
                    String::from_utf8_lossy(entry.message_bytes().unwrap_or_default())
                )
            };
            Some(
                libgit2
                    .reflog("HEAD")
                    .ok()?
                    .iter()
                    .map(format_entry)
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        });
        let log = from_libgit2.map_or_else(|| self.reflog(), Ok)?;
        let created_commit = |message: &str| {
            let action = message.split(':').next().unwrap_or_default();
            COMMIT_ACTIONS
                .iter()
                .any(|known| action.starts_with(known) || action.ends_with(known))
        };
        let entries = log.lines().rev().filter_map(|line| line.split_once(' '));
        Ok(entries
            .filter(|(_, message)| created_commit(message))
            .map(|(id, _)| id.into())
            .collect())
    }

    /// Returns the reflog of HEAD, newest first, with one `ID MESSAGE` line for each entry.
    fn reflog(&self) -> Result<String> {
        self.git(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
            "HEAD",
            "--",
        ])
        .line()
    }

    /// Returns the names, such as `stash@{1}`, of the stash entries that were created on `branch`.
    pub fn stashes_on(&self, branch: &BranchName) -> Result<Vec<String>> {
        if self.ref_tip("refs/stash")?.is_none() {
            return Ok(Vec::new());
        }
        let list = self.git(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%s",
            "refs/stash",
            "--",
        ]);
        let prefixes = [format!("WIP on {branch}:"), format!("On {branch}:")];
        let list = list.line()?;
        let on_branch = list
            .lines()
            .enumerate()
            .filter(|(_, line)| prefixes.iter().any(|prefix| line.starts_with(prefix)));
        Ok(on_branch
            .map(|(number, _)| format!("stash@{{{number}}}"))
            .collect())
    }
}
