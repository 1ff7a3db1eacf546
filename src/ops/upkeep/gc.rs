//! Shows what a project's worktrees cost, and removes those whose work has landed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Result, Voice};
use crate::git::{self, Repo};
use crate::model::{BranchName, Checkout, Dag, Namespace, Task, TaskId};
use crate::ops::Context;
use crate::ops::base::locks::{BranchLock, CheckoutLock};
use crate::ops::base::project;
use crate::ops::workspace::{self, Leave};

#[derive(Serialize)]
pub struct Collection {
    pub dry_run: bool,
    pub worktrees: Vec<Folder>,
    pub removed_bytes: u64,
    pub kept_bytes: u64,
}

#[derive(Serialize)]
pub struct Folder {
    pub path: PathBuf,
    pub task_id: Option<TaskId>,
    pub bytes: u64,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(Serialize)]
#[serde(tag = "outcome", content = "reason", rename_all = "snake_case")]
pub enum Fate {
    /// In a dry run: would be.
    Removed,
    Kept(String),
}

struct Collector<'a> {
    cx: &'a Context,
    namespace: &'a Namespace,
    repo: Repo,
    dags: Vec<Dag>,
    dry_run: bool,
    found: Vec<Folder>,
}

pub fn gc(cx: &Context, namespace: &Namespace, dry_run: bool) -> Result<Collection> {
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
        // First, so that what this run rescues is still there when its warning is read.
        for dag in collector.dags.iter().filter(|dag| dag.has_ended()) {
            collector
                .repo
                .clear_rescued(&workspace::rescued_name(dag))?;
        }
    }
    let refs = collector.repo.list_refs("refs/heads/")?;
    let branches = refs
        .iter()
        .filter_map(|(name, _)| Some(name.strip_prefix("refs/heads/")?.into()))
        .collect();
    collector.task_worktrees(&tasks, &branches);
    collector.idle_worktrees(&root);
    collector.check_worktrees(&branches);
    let Collector { repo, dags, .. } = &collector;
    if !dry_run {
        dags.iter()
            .filter(|dag| dag.merged_commit.is_some())
            .try_for_each(|dag| workspace::forget_landed(repo, dag))?;
        repo.sweep(&root)?;
    }
    collector.foreign_folders(&root);
    let worktrees = collector.found;
    let total = |removed| {
        worktrees
            .iter()
            .filter(|one| matches!(one.fate, Fate::Removed) == removed)
            .map(|one| one.bytes)
            .sum()
    };
    Ok(Collection {
        dry_run,
        removed_bytes: total(true),
        kept_bytes: total(false),
        worktrees,
    })
}

impl Collector<'_> {
    fn task_worktrees(&mut self, tasks: &[Task], branches: &BTreeSet<BranchName>) {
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
                self.note(&checkout.worktree_path, Some(&task.id), |this| {
                    this.settle(task, checkout)
                });
            }
        }
    }

    /// Removes the task's worktree and branch, or says why not.
    fn settle(&self, task: &Task, checkout: &Checkout) -> Result<Option<String>> {
        if checkout.is_shared() {
            return Ok(Some(format!(
                "the Go release made it, for all tasks on {}",
                checkout.branch
            )));
        } else if !task.state.is_final() {
            return Ok(Some(format!("the task is {}", task.state)));
        }
        if !self.dags.iter().any(|dag| dag.id == task.dag_id) {
            return Ok(Some("its DAG is gone".into()));
        }
        let Some(_lock) = CheckoutLock::try_take(&self.repo, &task.namespace_id, &task.id)? else {
            return Ok(Some("another call is at work in it".into()));
        };
        let leave = if self.dry_run {
            Leave::Untouched
        } else {
            Leave::Nothing
        };
        workspace::retire(self.cx, self.namespace, &self.repo, task, leave)
    }

    fn idle_worktrees(&mut self, root: &Path) {
        for path in self.repo.idle_worktrees(root) {
            self.note(&path, None, |this| {
                this.repo.remove_idle_worktree(&path, this.dry_run)
            });
        }
    }

    /// One holds nobody's work, but its builds speed up the next check on that branch.
    fn check_worktrees(&mut self, local: &BTreeSet<BranchName>) {
        let targets = |dag: &Dag| [dag.branch.clone(), dag.base_branch.clone()];
        let needed: BTreeSet<_> = self
            .dags
            .iter()
            .filter(|dag| !dag.has_ended())
            .flat_map(targets)
            .collect();
        // `agentflow check` makes one for any branch, or for a detached HEAD.
        let others = local.iter().cloned().chain(["HEAD".into()]);
        for branch in self
            .dags
            .iter()
            .flat_map(targets)
            .chain(others)
            .collect::<BTreeSet<_>>()
        {
            let path = workspace::scratch_path(self.namespace, &self.repo, &branch);
            if !path.exists() {
                continue;
            }
            self.note(&path, None, |this| {
                let turn = BranchLock::try_take(&this.repo, &branch)?;
                if needed.contains(&branch) || turn.is_none() {
                    return Ok(Some(format!("landings on {branch} are checked there")));
                }
                let is_gone =
                    this.dry_run || workspace::remove_check_worktree(this.cx, &this.repo, &path)?;
                Ok((!is_gone).then(|| {
                    "checks are running there, or it is not the worktree that agentflow made".into()
                }))
            });
        }
    }

    /// These may be another project's, or another database's, so they are only listed.
    fn foreign_folders(&mut self, root: &Path) {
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
                self.note(&path, None, |_| {
                    Ok(Some("it belongs to no task of this project".into()))
                });
            }
        }
    }

    /// Measures the folder, then lets `settle` decide. A failure keeps that one folder and stops no other.
    fn note(
        &mut self,
        path: &Path,
        task_id: Option<&TaskId>,
        settle: impl FnOnce(&Self) -> Result<Option<String>>,
    ) {
        let bytes = git::folder_bytes(path);
        let reason = settle(self).unwrap_or_else(|failure| {
            Some(format!(
                "{} {}",
                failure.message,
                failure.hint_in(Voice::Person)
            ))
        });
        let fate = reason.map_or(Fate::Removed, Fate::Kept);
        self.found.push(Folder {
            path: path.to_owned(),
            task_id: task_id.cloned(),
            bytes,
            fate,
        });
    }
}
