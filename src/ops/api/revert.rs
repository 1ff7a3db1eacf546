//! Undoing a task that has landed. The branch only moves forward, so that is one more task, reviewed like any other.

use super::transition::{TransitionArgs, transition};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::provenance::Span;
use crate::model::text::{command_on, some_of};
use crate::model::{NamespaceId, State, Task, TaskId, Transition};
use crate::ops::base::project;
use crate::ops::plan::dag::guard_open;
use crate::ops::plan::task::{Addition, add_in, free_id};
use crate::ops::{Context, workspace};
use crate::store::{Db, TaskFilter};

/// Gives the new task, which is submitted already if the revert applies cleanly. A repeat gives the same one.
pub fn revert(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Task> {
    let (namespace, landed) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?)))?;
    let repo = project::repo(cx, &namespace)?;
    let change = own_change(&repo, &landed)?;
    let dag = cx.store.read(|db| db.dag(ns, &landed.dag_id))?;
    guard_open(&dag)?;
    let conflicts = repo
        .undo(&workspace::dag_tip(&repo, &dag)?, &change.fork, &change.tip)?
        .conflicts;
    let (task, is_new) = cx.store.write(|tx| match earlier_revert(tx, &landed)? {
        Some(earlier) => Ok((earlier, false)),
        None => Ok((
            add_in(cx, tx, addition(tx, &landed, &change, &conflicts)?)?,
            true,
        )),
    })?;
    if !is_new {
        cx.warn(format!(
            "The task {:?} was added for this before.",
            &*task.id
        ));
    } else if !conflicts.is_empty() {
        cx.warn(format!(
            "Later work has changed {}, so a worker must do the revert.",
            some_of(&conflicts)
        ));
    } else if let Err(refusal) = hand_in(cx, &repo, &task, &change) {
        cx.warn(format!(
            "The revert could not be submitted, so it is left to a worker. {}",
            refusal.message
        ));
    }
    cx.store.read(|db| db.task(ns, &task.id))
}

/// The commits before and after the task's own change.
fn own_change(repo: &Repo, task: &Task) -> Result<Span> {
    let refuse = |why: &str, hint: String| {
        Err(Error::new(
            Code::InvalidTransition,
            format!("The task {:?} {why}.", &*task.id),
            hint,
        ))
    };
    let by_hand =
        || "Add a task that says what to undo, with `agentflow task add TITLE`.".to_owned();
    if task.state == State::Cancelled {
        return refuse(
            "was cancelled, so nothing of it has landed",
            "`agentflow status` lists the tasks.".into(),
        );
    } else if task.state != State::Done {
        return refuse(
            "has not landed",
            format!(
                "Drop it with `{}`.",
                command_on("task cancel", &task.id, "")
            ),
        );
    } else if task.work.merges_base {
        return refuse(
            "brought the base in, and undoing that would revert the base's own work",
            by_hand(),
        );
    }
    let Some(review) = task
        .work
        .review
        .as_ref()
        .filter(|review| !review.is_empty())
    else {
        return refuse("changed nothing", by_hand());
    };
    let (before, after) = match &review.squash {
        Some(squash) if !repo.has_commit(&review.commit) => (repo.first_parent(squash)?, squash),
        _ => (review.base.clone(), &review.commit),
    };
    match before {
        Some(fork) => Ok(Span {
            fork,
            tip: after.clone(),
        }),
        None => refuse(
            "was done under the Go release, which did not record where its commits begin",
            by_hand(),
        ),
    }
}

fn earlier_revert(db: &Db, landed: &Task) -> Result<Option<Task>> {
    let mut tasks = db
        .tasks(&landed.namespace_id, &TaskFilter::dag(&landed.dag_id))?
        .into_iter();
    Ok(tasks.find(|task| {
        task.work.reverts.as_ref() == Some(&landed.id) && task.state != State::Cancelled
    }))
}

fn addition(db: &Db, landed: &Task, change: &Span, conflicts: &[String]) -> Result<Addition> {
    let mut description = format!(
        "The user no longer wants what the task {} did, even where the goal asks for it. Undo its change, which \
         `git diff {} {}` shows, and keep what other tasks have done.",
        landed.id, change.fork, change.tip
    );
    if !conflicts.is_empty() {
        description += &format!(
            " Later work has changed the same lines in {}.",
            some_of(conflicts)
        );
    }
    Ok(Addition {
        namespace_id: landed.namespace_id.clone(),
        dag_id: landed.dag_id.clone(),
        task_id: Some(free_id(
            db,
            &landed.namespace_id,
            &format!("revert-{}", landed.id),
        )?),
        title: format!("Revert \"{}\"", landed.title),
        description,
        acceptance_criteria: vec![format!(
            "The change of {} is undone, and nothing else is",
            landed.id
        )],
        reverts: Some(landed.id.clone()),
        ..Addition::default()
    })
}

/// Does the worker's part. If that fails, the task is freed with what it has so far.
fn hand_in(cx: &Context, repo: &Repo, task: &Task, change: &Span) -> Result<()> {
    let moving = |move_| TransitionArgs {
        brief: true,
        ..TransitionArgs::new(&task.namespace_id, &task.id, move_)
    };
    let started = transition(cx, moving(Transition::Start))?.view.task;
    let diary = "Git undid the change, with no conflict and no agent.".to_owned();
    let submitted = commit_undoing(repo, &started, change).and_then(|()| {
        transition(
            cx,
            TransitionArgs {
                diary,
                ..moving(Transition::Submit)
            },
        )
    });
    if let Err(refusal) = &submitted {
        transition(
            cx,
            TransitionArgs {
                reason: refusal.message.clone(),
                ..moving(Transition::Reassign)
            },
        )?;
    }
    submitted.map(drop)
}

fn commit_undoing(repo: &Repo, task: &Task, change: &Span) -> Result<()> {
    let (_, worktree) = workspace::open_worktree(repo, task)?;
    let head = worktree.head_commit()?;
    let undone = repo.undo(&head, &change.fork, &change.tip)?;
    if !undone.conflicts.is_empty() {
        let message = format!("Later work has changed {}.", some_of(&undone.conflicts));
        return Err(Error::new(
            Code::MergeConflict,
            message,
            "A worker must do the revert.",
        ));
    }
    worktree
        .start_merge(
            &repo.commit_tree(&undone.tree, &[&head], &task.title)?,
            &task.title,
        )
        .map(drop)
}
