//! `agentflow task revert`: undoes a task that has landed.
//!
//! A DAG's branch only moves forward, so a revert is a new task that is reviewed like any other.

use super::transition::{TransitionArgs, transition};
use crate::error::{Code, Error, Result};
use crate::git::{MergeResult, Repo};
use crate::model::provenance::CommitRange;
use crate::model::text::{cli_command, short_list};
use crate::model::{NamespaceId, State, Task, TaskId, Transition};
use crate::ops::base::project;
use crate::ops::plan::dag::guard_open;
use crate::ops::plan::task::{TaskDraft, add_in, free_id};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter};

/// The task that reverts a landed task.
pub enum Revert {
    /// This call added it.
    Added(Task),
    /// An earlier call added it, and it is still under way or still in effect.
    Existing(Task),
}

/// Adds a task that reverts the landed task `id`.
///
/// If git can revert the change without conflicts, the new task is also submitted for review.
/// Otherwise it waits for a worker. Repeating the call returns the same task, unless the change has
/// come back since.
pub fn revert(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Revert> {
    cx.guard_not_spawned("revert a task")?;
    let (namespace, landed) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?)))?;
    let repo = project::repo(cx, &namespace)?;
    let change = own_change(&repo, &landed)?;
    let dag = cx.store.read(|db| db.dag(ns, &landed.dag_id))?;
    guard_open(&dag)?;
    let tip = workspace::dag_tip(&repo, &dag)?;
    let MergeResult { tree, conflicts } = repo.apply_change(&tip, &change.tip, &change.fork)?;
    let is_gone = conflicts.is_empty() && tree == repo.tree_of(&tip)?;
    let is_on_branch = conflicts.is_empty() && !is_gone;
    let revert = cx.store.write(|tx| {
        let tasks = tx.tasks(ns, &TaskFilter::dag(&dag.id))?;
        // Git has the last word on whether a done revert is in effect. The records decide only if
        // later work conflicts with the change.
        let counts = |revert: &&Task| match revert.state {
            State::Done => !is_on_branch && is_in_effect(&tasks, revert),
            state => state != State::Cancelled,
        };
        match reverts_of(&tasks, &landed).find(counts) {
            Some(earlier) => Ok(Revert::Existing(earlier.clone())),
            None if is_gone => Err(Error::new(
                Code::InvalidTransition,
                format!(
                    "{} no longer has the changes of the task {:?}, so there is nothing to revert.",
                    dag.branch, &*landed.id
                ),
                "`agentflow dag diff` shows what the branch has.",
            )),
            None => {
                let draft = revert_task_definition(tx, &landed, &change, &conflicts)?;
                add_in(cx, tx, draft).map(Revert::Added)
            }
        }
    })?;
    let Revert::Added(task) = revert else {
        return Ok(revert);
    };
    if !conflicts.is_empty() {
        cx.warn(format!(
            "Later work has changed {}, so a worker must do the revert.",
            short_list(&conflicts)
        ));
    } else if let Err(error) = commit_and_submit(cx, &repo, &task, &change) {
        cx.warn(format!(
            "The revert could not be submitted automatically, so a worker must finish it. {}",
            error
        ));
    }
    cx.store.read(|db| db.task(ns, &task.id)).map(Revert::Added)
}

/// Returns the commits just before and just after the task's own change, or an error that explains
/// why the task cannot be reverted.
fn own_change(repo: &Repo, task: &Task) -> Result<CommitRange> {
    let refuse = |why: &str, hint: String| {
        Err(Error::new(
            Code::InvalidTransition,
            format!("The task {:?} {why}.", &*task.id),
            hint,
        ))
    };
    let manual_revert_hint =
        || "Add a task that describes what to undo, with `agentflow task add TITLE`.".to_owned();
    if task.state == State::Cancelled {
        return refuse(
            "was cancelled, so none of its work has landed",
            "`agentflow status` lists the tasks.".into(),
        );
    } else if task.state != State::Done {
        return refuse(
            "has not landed, so there is nothing to revert",
            format!(
                "To discard the task, run `{}`.",
                cli_command("task cancel", &task.id, "")
            ),
        );
    } else if task.work.merges_base {
        return refuse(
            "merged the base branch into the DAG, so reverting it would undo the base branch's \
             own changes",
            manual_revert_hint(),
        );
    }
    let Some(review) = task
        .work
        .review
        .as_ref()
        .filter(|_| !task.changed_nothing())
    else {
        return refuse(
            "changed nothing, so there is nothing to revert",
            manual_revert_hint(),
        );
    };
    let (before, after) = match &review.squash {
        Some(squash) if !repo.has_commit(&review.commit) => (repo.first_parent(squash)?, squash),
        _ => (review.base.clone(), &review.commit),
    };
    match before {
        Some(fork) => Ok(CommitRange {
            fork,
            tip: after.clone(),
        }),
        None => refuse(
            "was completed with the Go release, which did not record where a task's commits begin",
            manual_revert_hint(),
        ),
    }
}

/// Returns those of `tasks` that were added to revert `target`.
fn reverts_of<'a>(tasks: &'a [Task], target: &Task) -> impl Iterator<Item = &'a Task> {
    tasks
        .iter()
        .filter(|task| task.work.reverts.as_ref() == Some(&target.id))
}

/// Returns whether `task` is done, and no revert of it is in effect.
fn is_in_effect(tasks: &[Task], task: &Task) -> bool {
    task.state == State::Done && !reverts_of(tasks, task).any(|revert| is_in_effect(tasks, revert))
}

/// Builds the definition of the task that reverts `landed`.
fn revert_task_definition(
    db: &Db,
    landed: &Task,
    change: &CommitRange,
    conflicts: &[String],
) -> Result<TaskDraft> {
    let mut description = format!(
        "The user no longer wants the changes from the task {}, even where the goal asks for \
         them. Undo those changes, which `git diff {} {}` shows, and keep the work of other \
         tasks.",
        landed.id, change.fork, change.tip
    );
    if !conflicts.is_empty() {
        description += &format!(
            " Later work has changed the same lines in {}.",
            short_list(conflicts)
        );
    }
    Ok(TaskDraft {
        namespace_id: landed.namespace_id.clone(),
        dag_id: landed.dag_id.clone(),
        task_id: Some(free_id(db, &landed.namespace_id, "revert", &landed.id)?),
        title: format!("Revert \"{}\"", landed.title),
        description,
        acceptance_criteria: vec![format!(
            "The changes from the task {} are undone, and nothing else is undone",
            landed.id
        )],
        reverts: Some(landed.id.clone()),
        ..TaskDraft::default()
    })
}

/// Does the worker's job without an agent: starts the task, commits the revert and submits it.
///
/// If the commit or the submission fails, the task is reassigned, so that a worker can continue
/// from what is in the worktree.
fn commit_and_submit(cx: &Context, repo: &Repo, task: &Task, change: &CommitRange) -> Result<()> {
    let args_for = |transition| TransitionArgs {
        brief: true,
        ..TransitionArgs::new(&task.namespace_id, &task.id, transition)
    };
    let started = transition(cx, args_for(Transition::Start))?.view.task;
    let diary = "Git reverted the change without conflicts. No agent was involved.".to_owned();
    let submitted = commit_revert(repo, &started, change).and_then(|()| {
        transition(
            cx,
            TransitionArgs {
                diary,
                ..args_for(Transition::Submit)
            },
        )
    });
    if let Err(error) = &submitted {
        transition(
            cx,
            TransitionArgs {
                reason: error.to_string(),
                ..args_for(Transition::Reassign)
            },
        )?;
    }
    submitted.map(drop)
}

/// Commits the reverse of `change` in the task's worktree.
fn commit_revert(repo: &Repo, task: &Task, change: &CommitRange) -> Result<()> {
    let (_, worktree) = workspace::open_worktree(repo, task)?;
    let head = worktree.head_commit()?;
    let undone = repo.apply_change(&head, &change.tip, &change.fork)?;
    if !undone.conflicts.is_empty() {
        let message = format!("Later work has changed {}.", short_list(&undone.conflicts));
        return Err(Error::new(
            Code::MergeConflict,
            message,
            "A worker must do the revert.",
        ));
    }
    let commit = repo.commit_tree(&undone.tree, &[&head], &task.title)?;
    worktree.start_merge(&commit, &task.title).map(drop)
}
