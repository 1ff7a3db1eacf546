//! Bringing newer work into a task's worktree: when that is due, and the merge.

use super::around::{Workspace, step_aside_for_hooks};
use super::branch::base_tip;
use crate::error::Result;
use crate::git::Repo;
use crate::model::text::some_of;
use crate::model::{BranchName, CommitId, Task};

/// Marks a worktree in which a set-up or a check has failed since it last had the DAG's branch.
const FAILED: &str = "failed";

/// The worktree's next claim will merge the DAG's branch in, if that has moved.
pub fn note_failure(worktree: &Repo) -> Result<()> {
    worktree.set_mark(FAILED)
}

impl Workspace<'_> {
    /// For a claim, whose briefing tells of conflicts. Gives the files in conflict, if a merge was due.
    pub(super) fn merge_what_is_due(
        &self,
        task: &Task,
        worktree: &Repo,
        tip: &CommitId,
    ) -> Result<Option<Vec<String>>> {
        let Some(head) = worktree.head()?.commit else {
            return Ok(None);
        };
        let has_failed = task.work.failed_landing.is_some() || worktree.has_mark(FAILED);
        let mut due = Vec::new();
        if self.lacks_a_dependency(task, &head, tip)? || has_failed {
            due.push((tip.clone(), &self.dag.branch));
        }
        if task.work.merges_base {
            due.push((base_tip(self.repo, self.dag)?, &self.dag.base_branch));
        }
        let mut conflicts = worktree
            .merging()
            .then(|| worktree.unmerged_files())
            .transpose()?;
        for (commit, branch) in due {
            if self.repo.is_ancestor(&commit, &head)? || worktree.merging() {
                continue;
            }
            match self.merge(worktree, &commit, branch) {
                Ok(files) => conflicts = Some(files),
                Err(refusal) => {
                    self.cx.warn(format!(
                        "{branch} could not be merged in for you. {}",
                        refusal.message
                    ));
                    return Ok(None);
                }
            }
        }
        worktree.clear_mark(FAILED).map(|()| conflicts)
    }

    /// For a start without a briefing: it brings in a dependency's work only if the commits merge cleanly.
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
        let is_clean = !worktree.merging() && self.repo.merge(&head, tip)?.conflicts.is_empty();
        match is_clean.then(|| self.merge(worktree, tip, branch)) {
            Some(Ok(files)) if files.is_empty() => {}
            Some(Ok(files)) => self.cx.warn(format!("{branch} is being merged in. Resolve {}.", some_of(files))),
            _ => self
                .cx
                .warn(format!("This worktree lacks a dependency's work. Commit, then run `git merge {branch}` in it.")),
        }
        Ok(())
    }

    fn merge(
        &self,
        worktree: &Repo,
        commit: &CommitId,
        branch: &BranchName,
    ) -> Result<Vec<String>> {
        step_aside_for_hooks(self.cx, self.repo);
        worktree.note_submodules()?;
        let conflicts = worktree.start_merge(commit, &format!("Merge {branch}"));
        self.follow_submodules(worktree);
        conflicts
    }

    pub(super) fn follow_submodules(&self, worktree: &Repo) {
        let warnings = worktree
            .follow_submodules(self.repo)
            .unwrap_or_else(|failure| {
                vec![format!(
                    "Run `git submodule update` in the worktree before you commit. {}",
                    failure.message
                )]
            });
        warnings
            .into_iter()
            .for_each(|warning| self.cx.warn(warning));
    }

    /// It may, if the plan changed after the task began. Warns of a dependency whose work `tip` lacks too.
    fn lacks_a_dependency(&self, task: &Task, head: &CommitId, tip: &CommitId) -> Result<bool> {
        let mut is_behind = false;
        for id in &task.depends_on {
            let (dependency, its_dag) = self.cx.store.read(|db| {
                let dependency = db.task(&task.namespace_id, id)?;
                let its_dag = db.find_dag(&task.namespace_id, &dependency.dag_id)?;
                Ok((dependency, its_dag))
            })?;
            let Some(review) = dependency.work.review.filter(|review| !review.is_empty()) else {
                continue;
            };
            let is_foreign = dependency.dag_id != task.dag_id;
            let merged = its_dag.and_then(|dag| dag.merged_commit);
            let is_in = |commit: &CommitId| {
                review
                    .forms()
                    .chain(&merged)
                    .any(|work| self.repo.is_ancestor(work, commit).unwrap_or(false))
            };
            if (head == tip && !is_foreign) || is_in(head) {
                continue;
            } else if is_in(tip) {
                is_behind = true;
            } else if is_foreign {
                self.cx.warn(format!(
                    "The dependency {id} belongs to the DAG {}, and its work is not on {}. To get it, merge that \
                     DAG and sync this one.",
                    dependency.dag_id, self.dag.branch
                ));
            }
        }
        Ok(is_behind)
    }
}
