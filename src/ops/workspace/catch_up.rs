//! Merges newer work into a task's existing worktree when the task is claimed or started again.
//!
//! A worktree is normally left as it is. It needs a merge when:
//!
//! - it lacks the work of one of the task's dependencies;
//! - a setup, a check or a landing has failed, and the DAG's branch may now have the fix; or
//! - the task is a sync task, whose job is to merge the base branch.

use super::branch::sync_tip;
use super::context::{Workspace, allow_later_calls_during_hooks};
use crate::error::Result;
use crate::git::Repo;
use crate::model::text::short_list;
use crate::model::{CommitId, Task};

/// The mark on a worktree in which a setup or a check has failed since the DAG's branch was last
/// merged into it.
const FAILED_MARK: &str = "failed";

/// Marks the worktree, so that the task's next claim merges in any new commits of the DAG's branch.
pub fn mark_failed(worktree: &Repo) -> Result<()> {
    worktree.set_flag(FAILED_MARK)
}

impl Workspace<'_> {
    /// Starts every merge that the worktree needs. This is for a claim, whose briefing tells the
    /// worker about conflicts.
    ///
    /// Returns the conflicting files, which are none after a clean merge. Returns `None` if no
    /// merge was needed or git refused to start one.
    pub(super) fn merge_pending_work(
        &self,
        task: &Task,
        worktree: &Repo,
        tip: &CommitId,
    ) -> Result<Option<Vec<String>>> {
        let Some(head) = worktree.head()?.commit else {
            return Ok(None);
        };
        let has_failed = task.work.failed_landing.is_some() || worktree.has_flag(FAILED_MARK);
        let mut pending_merges = Vec::new();
        if self.lacks_a_dependency(task, &head, tip)? || has_failed {
            pending_merges.push((tip.clone(), &*self.dag.branch));
        }
        if task.work.merges_base {
            let source = task.work.sync_source(&self.dag.base_branch);
            pending_merges.push((sync_tip(self.repo, self.dag, task)?, source));
        }
        let mut conflicts = worktree
            .is_merging()
            .then(|| worktree.unmerged_files())
            .transpose()?;
        for (commit, branch) in pending_merges {
            if self.repo.is_ancestor(&commit, &head)? || worktree.is_merging() {
                continue;
            }
            match self.merge(worktree, &commit, branch) {
                Ok(files) => conflicts = Some(files),
                Err(error) => {
                    self.cx.warn(format!(
                        "{branch} could not be merged into the worktree automatically. {}",
                        error
                    ));
                    return Ok(None);
                }
            }
        }
        worktree.clear_flag(FAILED_MARK).map(|()| conflicts)
    }

    /// Merges in a dependency's missing work, but only if the commits merge cleanly; otherwise it
    /// adds a warning. This is for a start, which has no briefing to explain conflicts.
    pub(super) fn merge_dependencies(
        &self,
        task: &Task,
        worktree: &Repo,
        tip: &CommitId,
    ) -> Result<()> {
        let Some(head) = worktree.head()?.commit else {
            return Ok(());
        };
        if !self.lacks_a_dependency(task, &head, tip)? {
            return Ok(());
        }
        let branch = &self.dag.branch;
        let is_clean = !worktree.is_merging() && self.repo.merge(&head, tip)?.conflicts.is_empty();
        match is_clean.then(|| self.merge(worktree, tip, branch)) {
            Some(Ok(files)) if files.is_empty() => {}
            Some(Ok(files)) => self.cx.warn(format!(
                "{branch} is being merged into the worktree. Resolve the conflicts in {}.",
                short_list(files)
            )),
            _ => self.cx.warn(format!(
                "This worktree lacks a dependency's work. Commit, then run `git merge {branch}` \
                 in it."
            )),
        }
        Ok(())
    }

    /// Merges `commit`, the tip of `branch`, into the worktree and returns the conflicting files.
    fn merge(&self, worktree: &Repo, commit: &CommitId, branch: &str) -> Result<Vec<String>> {
        allow_later_calls_during_hooks(self.cx, self.repo);
        worktree.record_head_before_merge()?;
        let conflicts = worktree.start_merge(commit, &format!("Merge {branch}"));
        self.follow_submodules(worktree);
        conflicts
    }

    /// Updates the worktree's submodules to the commits that it records. A failure is only a
    /// warning.
    pub(super) fn follow_submodules(&self, worktree: &Repo) {
        let warnings = worktree
            .update_submodules_after_merge(self.repo)
            .unwrap_or_else(|failure| {
                vec![format!(
                    "Run `git submodule update` in the worktree before you commit. {}",
                    failure
                )]
            });
        warnings
            .into_iter()
            .for_each(|warning| self.cx.warn(warning));
    }

    /// Returns whether the branch's `tip` has a dependency's work that the worktree's `head` lacks.
    /// This happens when a dependency is added after the task has started.
    ///
    /// Adds a warning for a dependency from another DAG whose work is not in `tip` either.
    fn lacks_a_dependency(&self, task: &Task, head: &CommitId, tip: &CommitId) -> Result<bool> {
        let mut is_behind = false;
        for id in &task.depends_on {
            let (dependency, dependency_dag) = self.cx.store.read(|db| {
                let dependency = db.task(&task.namespace_id, id)?;
                let dependency_dag = db.find_dag(&task.namespace_id, &dependency.dag_id)?;
                Ok((dependency, dependency_dag))
            })?;
            let Some(review) = dependency.work.review.filter(|review| !review.is_empty()) else {
                continue;
            };
            let is_from_other_dag = dependency.dag_id != task.dag_id;
            let merged = dependency_dag.and_then(|dag| dag.merged_commit);
            let has_work = |commit: &CommitId| {
                review
                    .equivalent_commits()
                    .chain(&merged)
                    .any(|work| self.repo.is_ancestor(work, commit).unwrap_or(false))
            };
            if (head == tip && !is_from_other_dag) || has_work(head) {
                continue;
            } else if has_work(tip) {
                is_behind = true;
            } else if is_from_other_dag {
                self.cx.warn(format!(
                    "The dependency {id} belongs to the DAG {}, and its work is not on {}. To get \
                     it, merge that DAG and sync this one.",
                    dependency.dag_id, self.dag.branch
                ));
            }
        }
        Ok(is_behind)
    }
}
