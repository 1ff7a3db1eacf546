//! `dag_close`: the end of a DAG that was merged elsewhere, or given up.
//!
//! The tasks are cancelled before the DAG is marked, and the worktrees freed after, so a repeated call finishes one
//! that was cut off. The ref that keeps the landed work reachable stays, since the user may delete the branch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::span::span;
use crate::error::Result;
use crate::git::Repo;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::provenance::Span;
use crate::model::{Dag, DagId, Namespace, NamespaceId, Task, TaskId, Timestamp, TroubleKind};
use crate::ops::base::holds::Holds;
use crate::ops::base::locks::{BranchLock, CheckoutLock};
use crate::ops::base::project;
use crate::ops::plan::dag::{DagView, counted_dag, twins};
use crate::ops::task::{self, Move};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter, Tx};

#[derive(Default, Deserialize, JsonSchema)]
pub struct CloseArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    #[serde(default)]
    pub reason: String,
}

#[derive(Serialize)]
pub struct Closed {
    #[serde(flatten)]
    pub dag: DagView,
    pub cancelled: Vec<TaskId>,
    /// The worktrees and branches that hold work which has not landed.
    pub kept: Vec<String>,
}

pub fn close_dag(
    cx: &Context,
    CloseArgs {
        namespace_id: ns,
        dag_id,
        reason,
    }: CloseArgs,
) -> Result<Closed> {
    let (namespace, dag) = &cx
        .store
        .read(|db| Ok((db.namespace(&ns)?, db.dag(&ns, &dag_id)?)))?;
    let holds = Holds::read(cx, namespace)?;
    let guard = |db: &Db| {
        holds.guard_unheld(
            db,
            twins(db, dag)?.iter().map(|twin| &twin.dag).chain([dag]),
        )
    };
    let tasks = || cx.store.read(|db| db.tasks(&ns, &TaskFilter::dag(&dag_id)));
    // A DAG can be given up even when its repository is gone.
    let repo = project::repo(cx, namespace).ok();

    let (mut cancelled, mut has_ended) = (Vec::new(), dag.has_ended());
    // An agent may add a task meanwhile.
    while !has_ended {
        cx.store.read(guard)?;
        for task in tasks()?.iter().filter(|task| !task.state.is_final()) {
            cancelled.extend(cancel(cx, task, &reason)?);
        }
        let span = repo.as_ref().and_then(|repo| span(cx, repo, dag).ok());
        has_ended = cx
            .store
            .write(|tx| guard(tx).and_then(|()| record(cx, tx, dag, &reason, span.as_ref())))?;
    }
    let kept = match &repo {
        Some(repo) => free_worktrees(cx, namespace, repo, dag, &tasks()?)?,
        None => Vec::new(),
    };
    Ok(Closed {
        dag: DagView::from(&cx.store.read(|db| counted_dag(db, &ns, &dag_id))?),
        cancelled,
        kept,
    })
}

/// `None` if it has ended in another way meanwhile.
fn cancel(cx: &Context, task: &Task, reason: &str) -> Result<Option<TaskId>> {
    let reason = format!("Its DAG was closed. {reason}");
    let request = Move::new(cx, &task.namespace_id, &task.id)?.because(reason.trim_end());
    match task::cancel(&request) {
        Ok(withdrawn) => Ok(Some(withdrawn.task.id)),
        Err(_) if request.task()?.state.is_final() => Ok(None),
        Err(refusal) => Err(refusal),
    }
}

/// False if a task is still open.
fn record(cx: &Context, tx: &Tx, dag: &Dag, reason: &str, span: Option<&Span>) -> Result<bool> {
    let (ns, now) = (&dag.namespace_id, Timestamp::now());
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
    tx.clear_trouble(ns, &dag.id, TroubleKind::Red)?;
    tx.clear_trouble(ns, &dag.id, TroubleKind::Halted)?;
    tx.journal(
        ns,
        [Entry::now(
            Subject::Dag(dag.id.clone()),
            Action::Closed,
            cx.author(reason),
        )],
    )?;
    Ok(true)
}

fn free_worktrees(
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
        .filter_map(|task| vacate(cx, namespace, repo, task))
        .collect();
    let scratch = workspace::scratch_path(namespace, repo, &dag.branch);
    kept.extend(
        workspace::remove_check_worktree(cx, repo, &scratch)
            .err()
            .map(|failure| failure.message),
    );
    Ok(kept)
}

/// Goes further than tidying: the worktree does not stay warm, and commits that never landed keep only their branch.
/// Says what was kept.
fn vacate(cx: &Context, namespace: &Namespace, repo: &Repo, task: &Task) -> Option<String> {
    let checkout = task.work.checkout.as_ref()?;
    let (path, branch) = (&checkout.worktree_path, checkout.task_branch.as_ref()?);
    let Some(kept) = workspace::tidy(cx, namespace, repo, task) else {
        let is_warm = repo
            .idle_worktrees(&namespace.worktree_root(repo.root()))
            .contains(path);
        return if is_warm {
            repo.remove_idle_worktree(path, false).ok()?
        } else {
            None
        };
    };
    let _lock = CheckoutLock::try_take(repo, &namespace.id, &task.id).ok()??;
    Some(
        match workspace::retire(cx, namespace, repo, task, workspace::Leave::Branch) {
            Ok(None) => {
                format!(
                    "The branch {branch} was kept, with the commits of the task {} that never landed.",
                    task.id
                )
            }
            Ok(Some(_)) | Err(_) => kept,
        },
    )
}
