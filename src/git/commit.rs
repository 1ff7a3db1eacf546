//! Commits in a checkout. libgit2 would skip hooks and filters here.

use std::collections::BTreeSet;
use std::fs;

use super::command::{Git, object_id};
use super::history::commit_message;
use super::orphan::{ENDABLE, end_orphans};
use super::refs::branch_ref;
use super::stale_lock::Whose;
use super::status::{Status, StatusLine};
use super::worktree::Maker;
use super::{Repo, disk};
use crate::error::{Code, Error, Fault, Result};
use crate::model::{BranchName, CommitId, TreeId};

/// How the reflog says that a move of HEAD made a commit.
const MAKING: [&str; 9] = [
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

pub enum Committed {
    /// Also if there was nothing to commit.
    Done,
    /// A hook, most likely. The index is as it was.
    Refused(Error),
}

impl Repo {
    /// For a checkout where nobody needs to tell a hook's refusal from another failure.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        match self.commit_work(&self.uncommitted()?, message)? {
            Committed::Done => Ok(()),
            Committed::Refused(refusal) => Err(refusal),
        }
    }

    /// What a commit would take now. It first ends a commit that a killed agentflow left running.
    pub fn uncommitted(&self) -> Result<Uncommitted> {
        if self.saved_index().exists() {
            end_orphans(&self.root);
            disk::remove_file(&self.saved_index())?;
        }
        self.status().map(Uncommitted)
    }

    /// Commits the work, with hooks, concluding a merge. What a hook rewrites is committed in one more try.
    pub fn commit_work(&self, uncommitted: &Uncommitted, message: &str) -> Result<Committed> {
        let status = &uncommitted.0;
        if uncommitted.is_empty() && !self.merging() {
            return Ok(Committed::Done);
        }
        let Some(_turn) = self.take_turn_to_commit()? else {
            return self.commit_once(status, message);
        };
        let before = self.snapshot_of(status, &[]);
        let first = self.commit_once(status, message)?;
        let status = self.status()?;
        let effects = self.snapshot_of(&status, &[]).since(&before);
        self.record_byproducts(Maker::Check, &effects.made)?;
        let has_mended = !effects.rewritten.is_empty() || effects.touched_work;
        if has_mended {
            self.commit_mended(message)
        } else {
            Ok(first)
        }
    }

    /// What a hook writes yet again, such as a log or a time stamp, answers no change of the worker's.
    fn commit_mended(&self, message: &str) -> Result<Committed> {
        let status = self.status()?;
        let before = self.snapshot_of(&status, &[]);
        let outcome = self.commit_once(&status, message)?;
        let after = self.snapshot_of(&self.status()?, &[]);
        if let Committed::Refused(_) = outcome {
            return self
                .record_byproducts(Maker::Check, &after.since(&before).made)
                .map(|()| outcome);
        }
        let effects = after.since(&before.once_committed());
        self.record_byproducts(Maker::Check, &effects.made)?;
        self.record_byproducts(Maker::Check, &effects.rewritten)
            .map(|()| outcome)
    }

    fn commit_once(&self, status: &Status, message: &str) -> Result<Committed> {
        self.await_own_locks()?;
        let (index, saved) = (self.git_dir.join("index"), self.saved_index());
        // Git replaces the index rather than writing to it, so a link keeps the old one.
        fs::hard_link(&index, &saved).ok();
        let before = self.ref_tip("HEAD")?;
        let done = self
            .stage_work(status, |git| git)
            .and_then(|()| self.commit_staged(message));
        if self.ref_tip("HEAD")? != before {
            self.forget_byproducts(&status.work_paths())?;
        } else if !matches!(done, Ok(Committed::Done)) && !self.git_dir.join("index.lock").exists()
        {
            fs::rename(&saved, &index).ok();
        }
        disk::remove_file(&saved)?;
        done
    }

    fn commit_staged(&self, message: &str) -> Result<Committed> {
        let unchanged = self.git(&[
            "diff",
            "--cached",
            "--quiet",
            "--no-ext-diff",
            "--ignore-submodules=none",
        ]);
        if !self.merging() && unchanged.answer()?.is_some() {
            return Ok(Committed::Done);
        }
        let commit = self
            .git(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"])
            .set(ENDABLE);
        let output = self
            .with_hooks(self.with_identity(commit)?)?
            .stdin(commit_message(message))
            .output()?;
        if output.succeeded() {
            return Ok(Committed::Done);
        }
        match output.error() {
            refusal if refusal.code == Code::Git && self.has_commit_hooks() => {
                Ok(Committed::Refused(refusal.blaming(Fault::Work)))
            }
            failure => Err(failure),
        }
    }

    /// Makes the index hold the work and nothing that is left out. `aim` may point each git at another index.
    pub(super) fn stage_work(&self, status: &Status, aim: impl Fn(Git) -> Git) -> Result<()> {
        let from_stdin =
            |args| aim(self.git(args)).args(["--pathspec-from-file=-", "--pathspec-file-nul"]);
        let staged = status.left_out.iter().filter(|change| change.is_staged());
        let staged: BTreeSet<&str> = staged.map(|change| &*change.path).collect();
        let mut left_out: BTreeSet<&str> =
            status.left_out.iter().map(|change| &*change.path).collect();
        if !staged.is_empty() {
            let named: String = staged
                .iter()
                .map(|path| format!(":(literal){path}\0"))
                .collect();
            from_stdin(&["reset", "--quiet"]).stdin(named).run()?;
            // Git refuses to hear of an ignored file, even as one to leave out.
            let asked: String = staged.iter().map(|path| format!("./{path}\0")).collect();
            let ignored = aim(self.git(&["check-ignore", "-z", "--stdin"]))
                .stdin(asked)
                .answer()?
                .unwrap_or_default();
            for path in ignored.split_terminator('\0') {
                left_out.remove(path.trim_start_matches("./"));
            }
        }
        let excluded: String = left_out
            .iter()
            .map(|path| format!(":(exclude,literal){path}\0"))
            .collect();
        from_stdin(&["add", "--all", "--sparse"])
            .stdin(format!(".\0{excluded}"))
            .run()
            .map(drop)
    }

    /// The tree that a commit of the work would have. It touches neither the index nor a file.
    pub fn tree_of_work(&self) -> Result<TreeId> {
        let status = self.status()?;
        let folder = tempfile::tempdir()
            .map_err(disk::cannot("create a folder in", &std::env::temp_dir()))?;
        let index = folder.path().join("index");
        disk::copy_with_time(&self.git_dir.join("index"), &index)
            .map_err(disk::cannot("write", &index))?;
        let aim = |git: Git| {
            git.env("GIT_INDEX_FILE", &index)
                .set("core.splitIndex=false")
        };
        self.stage_work(&status, aim)?;
        aim(self.git(&["write-tree"])).line().map(Into::into)
    }

    /// Puts this worktree back on `branch` at `commit`, first saving whatever else it holds under the ref `keep_as`.
    /// `false` if there was nothing to do.
    pub fn set_aside(&self, branch: &BranchName, commit: &CommitId, keep_as: &str) -> Result<bool> {
        let (head, status) = (self.head()?, self.status()?);
        if head.branch.as_ref() == Some(branch)
            && head.commit.as_ref() == Some(commit)
            && status.work.is_empty()
        {
            return Ok(false);
        }
        self.await_own_locks()?;
        self.stage_work(&status, |git| git)?;
        let tips = [
            head.commit,
            self.branch_tip(branch)?,
            self.ref_tip(keep_as)?,
        ];
        let parents = Vec::from_iter(tips.iter().flatten().collect::<BTreeSet<_>>());
        let saved = self.commit_tree(
            &self.git(&["write-tree"]).line()?.into(),
            &parents,
            "Set aside by agentflow",
        )?;
        self.sync_objects(commit, &saved)?;
        self.set_ref(keep_as, &saved)?;
        let back = self.git(&[
            "checkout",
            "--quiet",
            "--force",
            "-B",
            branch,
            object_id(commit)?,
        ]);
        self.with_local_lfs(back)?.run()?;
        self.restore_set_up_rewrites().map(|()| true)
    }

    /// Where HEAD was before the commits that have just been made here, if there are any.
    pub fn before_own_commits(&self) -> Result<Option<CommitId>> {
        let log = self.reflog()?;
        let mut moves = log
            .lines()
            .filter_map(|line| line.split_once(' '))
            .enumerate();
        let other = moves.find(|(_, (_, what))| !what.starts_with("commit"));
        Ok(other
            .filter(|(commits, _)| *commits > 0)
            .map(|(_, (id, _))| id.into()))
    }

    /// The commits that were made in this worktree, as far as its reflog tells, oldest first.
    pub fn commits_made_here(&self) -> Result<Vec<CommitId>> {
        let from_lib = self.lib.as_ref().and_then(|lib| {
            let said = |entry: git2::ReflogEntry| {
                format!(
                    "{} {}",
                    entry.id_new(),
                    String::from_utf8_lossy(entry.message_bytes().unwrap_or_default())
                )
            };
            Some(
                lib.reflog("HEAD")
                    .ok()?
                    .iter()
                    .map(said)
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        });
        let log = from_lib.map_or_else(|| self.reflog(), Ok)?;
        let is_new = |what: &str| {
            let verb = what.split(':').next().unwrap_or_default();
            MAKING
                .iter()
                .any(|word| verb.starts_with(word) || verb.ends_with(word))
        };
        let moves = log.lines().rev().filter_map(|line| line.split_once(' '));
        Ok(moves
            .filter(|(_, what)| is_new(what))
            .map(|(id, _)| id.into())
            .collect())
    }

    /// Each move of HEAD as `ID WHAT`, the latest first.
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

    /// The stash entries that were made on `branch`, as in `stash@{1}`.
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
        let leads = [format!("WIP on {branch}:"), format!("On {branch}:")];
        let list = list.line()?;
        let made_there = list
            .lines()
            .enumerate()
            .filter(|(_, line)| leads.iter().any(|lead| line.starts_with(lead)));
        Ok(made_there
            .map(|(number, _)| format!("stash@{{{number}}}"))
            .collect())
    }

    pub(super) fn await_own_locks(&self) -> Result<()> {
        let mut locks = self.checkout_locks();
        locks.extend(
            self.head()?
                .branch
                .map(|branch| self.ref_lock(&branch_ref(&branch))),
        );
        self.await_locks(&locks, self.whose())
    }

    pub(super) fn whose(&self) -> Whose {
        if self.is_ours() {
            Whose::Ours
        } else {
            Whose::Users
        }
    }

    fn saved_index(&self) -> std::path::PathBuf {
        self.git_dir.join("index.agentflow")
    }
}

/// One reading of a worktree's status, for the guards before a commit and the commit itself.
pub struct Uncommitted(pub(super) Status);

impl Uncommitted {
    /// Whether there is no work, and nothing to take out of the index.
    pub fn is_empty(&self) -> bool {
        self.0.work.is_empty() && !self.0.left_out.iter().any(StatusLine::is_staged)
    }

    /// The new folders that are repositories of their own.
    pub fn repositories(&self, checkout: &Repo) -> Vec<String> {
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

    pub fn files(&self) -> Vec<String> {
        self.0.work_paths()
    }
}
