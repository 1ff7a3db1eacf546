//! `dag_close`: ends a DAG that was merged elsewhere or abandoned. It moves no branch.
//!
//! 1. Cancel the DAG's unfinished tasks.
//! 2. Mark the DAG as closed.
//! 3. Remove its worktrees, unless they contain work that has not landed.
//!
//! Each step can be repeated, so calling again completes a call that was interrupted. The ref that
//! keeps the landed work reachable is not deleted, because the user may delete the DAG's branch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::span::span;
use crate::error::Result;
use crate::git::Repo;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::provenance::CommitRange;
use crate::model::{Dag, DagId, DagProblemKind, Namespace, NamespaceId, Task, TaskId, Timestamp};
use crate::ops::base::holds::Holds;
use crate::ops::base::locks::{BranchLock, CheckoutLock};
use crate::ops::base::project;
use crate::ops::plan::dag::{DagView, counted_dag, dags_on_same_branch};
use crate::ops::task::{self, TransitionRequest};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter, Tx};

#[derive(Default, Deserialize, JsonSchema)]
pub struct CloseArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    #[serde(default)]
    pub reason: String,
}

/// The reply of `dag_close`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Closed {
    #[serde(flatten)]
    pub dag: DagView,
    /// The tasks that this call cancelled.
    pub cancelled: Vec<TaskId>,
    /// A message for each worktree or branch that was not removed, with the reason.
    pub kept: Vec<String>,
}

/// Closes a DAG. Fails if a workflow run holds it, or another DAG on the same branch.
pub fn close_dag(
    cx: &Context,
    CloseArgs {
        namespace_id: ns,
        dag_id,
        reason,
    }: CloseArgs,
) -> Result<Closed> {
    cx.guard_not_spawned("close a DAG")?;
    let (namespace, dag) = &cx
        .store
        .read(|db| Ok((db.namespace(&ns)?, db.dag(&ns, &dag_id)?)))?;
    let holds = Holds::read(cx, namespace)?;
    let guard = |db: &Db| {
        holds.guard_unheld(
            db,
            dags_on_same_branch(db, dag)?
                .iter()
                .map(|twin| &twin.dag)
                .chain([dag]),
        )
    };
    let tasks = || cx.store.read(|db| db.tasks(&ns, &TaskFilter::dag(&dag_id)));
    // A DAG can be closed even if its repository no longer exists.
    let repo = project::repo(cx, namespace).ok();

    let mut cancelled = Vec::new();
    let mut has_ended = dag.has_ended();
    // Repeat until no task is open, because an agent may add a task in the meantime.
    while !has_ended {
        cx.store.read(guard)?;
        for task in tasks()?.iter().filter(|task| !task.state.is_final()) {
            cancelled.extend(cancel(cx, task, &reason)?);
        }
        let span = repo.as_ref().and_then(|repo| span(cx, repo, dag).ok());
        has_ended = cx.store.write(|tx| {
            guard(tx).and_then(|()| mark_closed(cx, tx, dag, &reason, span.as_ref()))
        })?;
    }
    let kept = match &repo {
        Some(repo) => remove_worktrees(cx, namespace, repo, dag, &tasks()?)?,
        None => Vec::new(),
    };
    Ok(Closed {
        dag: DagView::from(&cx.store.read(|db| counted_dag(db, &ns, &dag_id))?),
        cancelled,
        kept,
    })
}

/// Cancels the task and returns its id. Returns `None` if the task has finished in the meantime.
fn cancel(cx: &Context, task: &Task, reason: &str) -> Result<Option<TaskId>> {
    let reason = format!("Its DAG was closed. {reason}");
    let request =
        TransitionRequest::new(cx, &task.namespace_id, &task.id)?.with_reason(reason.trim_end());
    match task::cancel(&request) {
        Ok(result) => Ok(Some(result.task.id)),
        Err(_) if request.task()?.state.is_final() => Ok(None),
        Err(refusal) => Err(refusal),
    }
}

/// Marks the DAG as closed, and returns whether it has now ended. If a task is still open, it
/// changes nothing and returns false.
fn mark_closed(
    cx: &Context,
    tx: &Tx,
    dag: &Dag,
    reason: &str,
    span: Option<&CommitRange>,
) -> Result<bool> {
    let ns = &dag.namespace_id;
    let now = Timestamp::now();
    let counted = counted_dag(tx, ns, &dag.id)?;
    if counted.dag.has_ended() || counted.counts.unfinished() > 0 {
        return Ok(counted.dag.has_ended());
    }
    tx.save_dag(&Dag {
        closed_at: Some(now),
        updated_at: now,
        ..counted.dag
    })?;
    span.map_or(Ok(()), |span| tx.save_dag_span(ns, &dag.id, span))?;
    tx.clear_dag_problem(ns, &dag.id, DagProblemKind::Red)?;
    tx.clear_dag_problem(ns, &dag.id, DagProblemKind::Halted)?;
    tx.append_to_journal(
        ns,
        [Entry::now(
            Subject::Dag(dag.id.clone()),
            Action::Closed,
            cx.author(reason),
        )],
    )?;
    Ok(true)
}

/// Removes the tasks' worktrees and the branch's check worktree. Returns a message for each one
/// that was kept.
fn remove_worktrees(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    dag: &Dag,
    tasks: &[Task],
) -> Result<Vec<String>> {
    let _lock = BranchLock::wait_for(
        cx,
        repo,
        &dag.branch,
        &format!("the closing of DAG {}", dag.id),
    )?;
    let mut kept: Vec<String> = tasks
        .iter()
        .filter_map(|task| remove_task_worktree(cx, namespace, repo, task))
        .collect();
    let scratch = workspace::check_worktree_path(namespace, repo, &dag.branch);
    match workspace::remove_check_worktree(cx, repo, &scratch) {
        Ok(true) => {}
        Ok(false) => kept.push(format!(
            "{} was kept because it is still in use. `agentflow gc` removes it.",
            scratch.display()
        )),
        Err(failure) => kept.push(failure.to_string()),
    }
    Ok(kept)
}

/// Removes a task's worktree, and returns a message if anything was kept.
///
/// This goes further than the usual cleanup. The worktree is not kept for reuse, and if the task
/// has commits that never landed, only its branch is kept.
fn remove_task_worktree(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    task: &Task,
) -> Option<String> {
    let checkout = task.work.checkout.as_ref()?;
    let path = &checkout.worktree_path;
    let branch = checkout.task_branch.as_ref()?;
    let Some(kept) = workspace::clean_up(cx, namespace, repo, task) else {
        let is_warm = repo
            .idle_worktrees(&namespace.worktree_root(repo.root()))
            .contains(path);
        return if is_warm {
            let reason = repo
                .remove_idle_worktree(path, false)
                .unwrap_or_else(|failure| Some(failure.to_string()))?;
            Some(format!("{} was kept because {reason}", path.display()))
        } else {
            None
        };
    };
    let Ok(Some(_lock)) = CheckoutLock::try_take(repo, &namespace.id, &task.id) else {
        return Some(kept);
    };
    Some(
        match workspace::remove_worktree(cx, namespace, repo, task, workspace::Removal::KeepBranch)
        {
            Ok(None) => {
                format!(
                    "The branch {branch} was kept, because it has commits of the task {} that \
                     never landed.",
                    task.id
                )
            }
            Ok(Some(_)) | Err(_) => kept,
        },
    )
}
