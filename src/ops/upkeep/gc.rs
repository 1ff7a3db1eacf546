//! `agentflow gc`: reports the disk space that a project's worktrees use, and removes the worktrees
//! and the agents' logs that are no longer needed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Audience, Error, Result};
use crate::git::{self, Repo};
use crate::model::{BranchName, Checkout, Dag, Namespace, Task, TaskId};
use crate::ops::base::locks::{BranchLock, CheckoutLock};
use crate::ops::base::project;
use crate::ops::workspace::{self, Removal};
use crate::ops::{Context, attempt};

/// What `gc` removed and kept. In a dry run, what it would remove and keep.
#[derive(Serialize)]
pub struct GcReport {
    pub dry_run: bool,
    pub worktrees: Vec<Folder>,
    /// The number of agents' logs that were removed. `removed_bytes` includes their size.
    pub removed_logs: usize,
    pub removed_bytes: u64,
    pub kept_bytes: u64,
}

/// One folder that `gc` examined.
#[derive(Serialize)]
pub struct Folder {
    pub path: PathBuf,
    /// The task that the folder belongs to, if there is one.
    pub task_id: Option<TaskId>,
    pub bytes: u64,
    #[serde(flatten)]
    pub outcome: GcOutcome,
}

/// What `gc` did with a folder.
#[derive(Serialize)]
#[serde(tag = "outcome", content = "reason", rename_all = "snake_case")]
pub enum GcOutcome {
    /// The folder was removed or, in a dry run, would be removed.
    Removed,
    /// The folder was kept, for this reason.
    Kept(String),
}

/// The state of one `gc` call.
struct Collector<'a> {
    cx: &'a Context,
    namespace: &'a Namespace,
    repo: Repo,
    dags: Vec<Dag>,
    dry_run: bool,
    /// The folders examined so far.
    found: Vec<Folder>,
}

/// Removes the project's unneeded worktrees. With `dry_run`, only reports what would be removed.
///
/// 1. Delete the files that were rescued from the worktrees of DAGs that have ended.
/// 2. Remove the worktrees and branches of finished tasks, unless they contain unlanded work.
/// 3. Remove the idle worktrees that were kept for reuse.
/// 4. Remove the worktrees used for checks on branches that no open DAG needs.
/// 5. Delete the refs that protected the work of merged DAGs, and what interrupted calls left.
/// 6. List the remaining folders, which are never removed.
/// 7. Delete the logs of the agents of DAGs that have ended.
pub fn gc(cx: &Context, namespace: &Namespace, dry_run: bool) -> Result<GcReport> {
    if !dry_run {
        cx.guard_not_spawned("delete worktrees")?;
    }
    git::version()?;
    let (dags, tasks) = cx.store.read(|db| {
        Ok((
            db.dags(&namespace.id)?,
            db.tasks_with_checkouts(&namespace.id)?,
        ))
    })?;
    let mut collector = Collector {
        cx,
        namespace,
        repo: project::repo(cx, namespace)?,
        dags,
        dry_run,
        found: Vec::new(),
    };
    let root = namespace.worktree_root(collector.repo.root());
    if !dry_run {
        // This comes first, so that files which this call rescues still exist when the user reads
        // the warning about them.
        for dag in collector.dags.iter().filter(|dag| dag.has_ended()) {
            collector
                .repo
                .clear_rescued(&workspace::rescue_folder_name(dag))?;
        }
    }
    let refs = collector.repo.list_refs("refs/heads/")?;
    let branches = refs
        .iter()
        .filter_map(|(name, _)| Some(name.strip_prefix("refs/heads/")?.into()))
        .collect();
    collector.collect_task_worktrees(&tasks, &branches);
    collector.collect_idle_worktrees(&root);
    collector.collect_check_worktrees(&branches);
    let Collector { repo, dags, .. } = &collector;
    if !dry_run {
        dags.iter()
            .filter(|dag| dag.merged_commit.is_some())
            .try_for_each(|dag| workspace::delete_landed_ref(repo, dag))?;
        repo.clean_up_leftovers(&root)?;
    }
    collector.list_unknown_folders(&root);
    let log_sizes = collector.collect_logs()?;
    let worktrees = collector.found;
    let total_bytes = |removed| -> u64 {
        worktrees
            .iter()
            .filter(|folder| matches!(folder.outcome, GcOutcome::Removed) == removed)
            .map(|folder| folder.bytes)
            .sum()
    };
    Ok(GcReport {
        dry_run,
        removed_logs: log_sizes.len(),
        removed_bytes: total_bytes(true) + log_sizes.iter().sum::<u64>(),
        kept_bytes: total_bytes(false),
        worktrees,
    })
}

impl Collector<'_> {
    /// Examines every task that still has a worktree or a task branch.
    fn collect_task_worktrees(&mut self, tasks: &[Task], branches: &BTreeSet<BranchName>) {
        let mut seen = BTreeSet::new();
        for (task, checkout) in tasks
            .iter()
            .filter_map(|task| Some((task, task.work.checkout.as_ref()?)))
        {
            let has_branch = checkout
                .task_branch
                .as_ref()
                .is_some_and(|branch| branches.contains(branch));
            let has_folder = workspace::worktree_path(&self.repo, task).is_some();
            if (has_folder || has_branch)
                && seen.insert((&checkout.worktree_path, &checkout.task_branch))
            {
                self.examine(&checkout.worktree_path, Some(&task.id), |collector| {
                    collector.remove_task_worktree(task, checkout)
                });
            }
        }
    }

    /// Removes the task's worktree and branch. Returns the reason if they must be kept.
    fn remove_task_worktree(&self, task: &Task, checkout: &Checkout) -> Result<Option<String>> {
        if checkout.is_shared() {
            return Ok(Some(format!(
                "the Go release created it, and all tasks on {} share it",
                checkout.branch
            )));
        } else if !task.state.is_final() {
            return Ok(Some(format!("the task is {}", task.state)));
        }
        if !self.dags.iter().any(|dag| dag.id == task.dag_id) {
            return Ok(Some("its DAG no longer exists".into()));
        }
        let Some(_lock) = CheckoutLock::try_take(&self.repo, &task.namespace_id, &task.id)? else {
            return Ok(Some("another agentflow call is using it".into()));
        };
        let keep = if self.dry_run {
            Removal::DryRun
        } else {
            Removal::All
        };
        workspace::remove_worktree(self.cx, self.namespace, &self.repo, task, keep)
    }

    /// Removes the worktrees that belong to no task and were kept for reuse by a later one.
    fn collect_idle_worktrees(&mut self, root: &Path) {
        for path in self.repo.idle_worktrees(root) {
            self.examine(&path, None, |collector| {
                collector
                    .repo
                    .remove_idle_worktree(&path, collector.dry_run)
            });
        }
    }

    /// Removes the worktrees in which checks run, except those of branches that open DAGs use.
    ///
    /// Such a worktree contains nobody's work, but its build output speeds up the next check.
    fn collect_check_worktrees(&mut self, local_branches: &BTreeSet<BranchName>) {
        let targets = |dag: &Dag| [dag.branch.clone(), dag.base_branch.clone()];
        let needed: BTreeSet<_> = self
            .dags
            .iter()
            .filter(|dag| !dag.has_ended())
            .flat_map(targets)
            .collect();
        // `agentflow check` can create a worktree for any local branch, or for a detached HEAD.
        let others = local_branches.iter().cloned().chain(["HEAD".into()]);
        for branch in self
            .dags
            .iter()
            .flat_map(targets)
            .chain(others)
            .collect::<BTreeSet<_>>()
        {
            let path = workspace::check_worktree_path(self.namespace, &self.repo, &branch);
            if !path.exists() {
                continue;
            }
            self.examine(&path, None, |collector| {
                let lock = BranchLock::try_take(&collector.repo, &branch)?;
                if needed.contains(&branch) || lock.is_none() {
                    return Ok(Some(format!(
                        "it is used to check work before it lands on {branch}"
                    )));
                }
                let is_removed = collector.dry_run
                    || workspace::remove_check_worktree(collector.cx, &collector.repo, &path)?;
                Ok((!is_removed).then(|| {
                    "checks are running in it, or it is not the worktree that agentflow created"
                        .into()
                }))
            });
        }
    }

    /// Deletes the logs of the DAGs that have ended, and returns the size of each.
    fn collect_logs(&self) -> Result<Vec<u64>> {
        let Self { cx, namespace, .. } = *self;
        let mut sizes = Vec::new();
        for dag in self.dags.iter().filter(|dag| dag.has_ended()) {
            let attempts = cx
                .store
                .read(|db| db.attempts_of_dag(&namespace.id, &dag.id))?;
            for path in attempts.iter().filter_map(|it| attempt::log_path(cx, it)) {
                let Ok(metadata) = path.metadata() else {
                    continue;
                };
                if !self.dry_run {
                    std::fs::remove_file(&path).map_err(|cause| {
                        Error::io(format_args!("delete {}", path.display()), &cause)
                    })?;
                }
                sizes.push(metadata.len());
            }
        }
        Ok(sizes)
    }

    /// Lists the folders in `root` that this project does not know. They are never removed, because
    /// they may belong to another project or another database.
    fn list_unknown_folders(&mut self, root: &Path) {
        let known: BTreeSet<PathBuf> = self
            .found
            .iter()
            .map(|folder| git::resolve(&folder.path))
            .collect();
        let entries = std::fs::read_dir(root).into_iter().flatten().flatten();
        let folders: BTreeSet<PathBuf> = entries
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
            .collect();
        for path in folders {
            let resolved = git::resolve(&path);
            if !known.contains(&resolved) && !self.repo.root().starts_with(&resolved) {
                self.examine(&path, None, |_| {
                    Ok(Some("it belongs to no task of this project".into()))
                });
            }
        }
    }

    /// Measures a folder, calls `remove` on it, and adds the outcome to the report.
    ///
    /// `remove` returns the reason if it keeps the folder. An error also keeps that folder, and
    /// does not affect the others.
    fn examine(
        &mut self,
        path: &Path,
        task_id: Option<&TaskId>,
        remove: impl FnOnce(&Self) -> Result<Option<String>>,
    ) {
        let bytes = git::folder_bytes(path);
        let reason = remove(self).unwrap_or_else(|failure| {
            Some(format!(
                "{} {}",
                failure,
                failure.hint_for(Audience::Person)
            ))
        });
        let fate = reason.map_or(GcOutcome::Removed, GcOutcome::Kept);
        self.found.push(Folder {
            path: path.to_owned(),
            task_id: task_id.cloned(),
            bytes,
            outcome: fate,
        });
    }
}
