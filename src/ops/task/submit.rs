//! Handing work in: the commit, the checks, and the record of exactly what is to be reviewed.

use super::{Move, Moved, ShownDiff, TaskArgs, TaskView, diff, shown_diff};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::text::some_of;
use crate::model::{Checkout, Dag, Metadata, Review, State, Task, Transition};
use crate::ops::checks::Checks;
use crate::ops::operation::Site;
use crate::ops::trust::{self, Purpose};
use crate::ops::workflow::gate;
use crate::ops::{Context, workspace};
use crate::store::{Db, StoredDiff};

pub(super) fn submit(step: &Move, task: Task) -> Result<Moved> {
    let Move { cx, namespace, args, .. } = step;
    if let Err(refusal) = step.guard(&task) {
        return resume_interrupted(step, &task)?.ok_or(refusal);
    }
    let dag = cx.store.read(|db| guard_diary(step, db, &task).and_then(|()| db.dag(&namespace.id, &task.dag_id)))?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let repo = workspace::repo(namespace)?;
    let lock = || workspace::lock_task(cx, &repo, &namespace.id, &task.id);

    let mut turn = lock()?;
    step.guard(&step.task()?)?;
    let (checkout, worktree) = workspace::open_worktree(&repo, &task)?;
    let commit = commit_to_review(cx, &worktree, &args.commit_message)?;

    let checks = Checks { cx, repo: &repo, config: &config, began: step.began };
    if checks.are_configured() {
        // Nobody should have to wait for the checks to cancel or reassign the task.
        drop(turn);
        cx.store.write(|tx| tx.touch_task(&namespace.id, &task.id))?;
        if let Some(failure) =
            checks.in_worktree(&Site::of_task(&task, &dag.branch, worktree.root()), &worktree, &commit)?
        {
            let hint = "The task is still yours. Fix this in the worktree, then submit again with a commit_message.";
            return Err(Error::new(Code::CheckFailed, format!("The check {failure}"), hint));
        }
        turn = lock()?;
        // The call that this one repeats may have finished the job while they waited together.
        let now = step.task()?;
        let is_ours = |review: &Review| review.commit == commit && review.submitted_by == args.agent_id;
        if now.state == State::ReviewPending && now.work.review.as_ref().is_some_and(is_ours) {
            drop(turn);
            return reply(cx, &now, gate::resume_submit(cx, &now, &config)?);
        }
    }

    let (review, diff) = examine(&repo, &dag, &task, &checkout, commit)?;
    let copies = worktree.committed_copies()?;
    if !copies.is_empty() {
        cx.warn(format!(
            "The submission holds {}, copied in from the user's checkout and perhaps secret. Unless that is meant, \
             tell the reviewer to send it back, and take it out of the commits.",
            some_of(&copies)
        ));
    }
    repo.sync_objects(&review.base, &review.commit)?;
    let task = record(step, &task, Review { submitted_by: args.agent_id.clone(), ..review }, &diff)?;
    drop(turn);
    reply(cx, &task, gate::after_submit(cx, &task, &config)?)
}

/// A submit that was cut off inside its workflow is recorded already; repeating it carries the run on.
fn resume_interrupted(step: &Move, task: &Task) -> Result<Option<Moved>> {
    let is_submitter = |review: &Review| step.args.agent_id.is_empty() || review.submitted_by == step.args.agent_id;
    if task.state != State::ReviewPending || !task.work.review.as_ref().is_some_and(is_submitter) {
        return Ok(None);
    }
    let config = trust::config_for(step.cx, step.namespace, Purpose::Review)?;
    gate::resume_submit(step.cx, task, &config)?.map(|run_id| reply(step.cx, task, Some(run_id))).transpose()
}

/// Reads the task afresh, since a workflow may have moved it on.
fn reply(cx: &Context, task: &Task, run_id: Option<String>) -> Result<Moved> {
    let (task, diff) = cx.store.read(|db| Ok((db.task(&task.namespace_id, &task.id)?, shown_diff(db, task)?)))?;
    let moved = Moved::from(task);
    Ok(Moved { view: moved.view.with_diff(diff), run_id, ..moved })
}

fn guard_diary(step: &Move, db: &Db, task: &Task) -> Result<()> {
    if !step.args.diary.trim().is_empty() {
        return db.worker(&task.namespace_id, &task.assigned_worker).map(drop);
    }
    if db.diary_allows_submit(&task.namespace_id, &task.assigned_worker, &task.id)? {
        return Ok(());
    }
    Err(Error::new(
        Code::DiaryMissing,
        format!("The worker {:?} has no diary entry for today or about this task.", &*task.assigned_worker),
        "Submit again with diary: a few lines on what you did and how you tested it.",
    ))
}

/// The worktree's HEAD, once nothing is left outside it. A `message` commits what is.
fn commit_to_review(cx: &Context, worktree: &Repo, message: &str) -> Result<String> {
    if !message.trim().is_empty() {
        if worktree.has_commit_hooks() {
            cx.call.step_aside();
        }
        worktree.commit_all(message)?;
    }
    let dirty = worktree.dirty_files()?;
    let hint = "Submit again with commit_message to commit all of it; first delete or ignore what does not belong.";
    if !dirty.is_empty() {
        return Err(Error::new(Code::WorktreeDirty, format!("Not committed: {}.", some_of(&dirty)), hint));
    } else if worktree.merging() {
        return Err(Error::new(Code::WorktreeDirty, "A merge in the worktree is not committed yet.", hint));
    }
    worktree.head()?.commit.ok_or_else(|| Error::new(Code::Git, "The worktree has no commit.", hint))
}

/// What `commit` adds to the DAG's branch.
fn examine(repo: &Repo, dag: &Dag, task: &Task, checkout: &Checkout, commit: String) -> Result<(Review, StoredDiff)> {
    let unrelated = || {
        let message = format!("The task's commits share no history with {}.", dag.branch);
        Error::new(Code::BranchMismatch, message, "Redo the change on top of that branch, then submit again.")
    };
    let base = if checkout.is_shared() {
        // Its commits are on the DAG's branch already, so only the record says where they begin.
        let earlier = task.work.began_at.iter().chain(task.work.review.iter().map(|review| &review.base));
        earlier.chain([&checkout.head_sha]).find(|id| repo.has_commit(id)).unwrap_or(&commit).clone()
    } else {
        workspace::fork_point(repo, dag, &commit)?.ok_or_else(unrelated)?
    };
    let origin = if task.work.merges_base {
        // Against the merge as git alone would leave it, the diff shows only the resolution.
        let incoming = repo.merge_base(&workspace::base_tip(repo, dag)?, &commit)?.ok_or_else(unrelated)?;
        repo.merge(&base, &incoming)?.tree
    } else {
        base.clone()
    };
    let files = some_of(repo.changed_files(&origin, &commit)?.iter().map(|change| &change.path));
    let diff = diff::take(repo, origin, &commit)?;
    Ok((Review { commit, base, submitted_by: String::new(), files }, diff))
}

fn record(step: &Move, seen: &Task, review: Review, diff: &StoredDiff) -> Result<Task> {
    let (ns, id) = (&seen.namespace_id, &seen.id);
    step.cx.store.write(|tx| {
        let mut task = tx.task(ns, id)?;
        step.guard(&task)?;
        if task.work.held_since != seen.work.held_since {
            let message = format!("The task {:?} was started anew while this call ran.", &**id);
            return Err(Error::new(Code::Superseded, message, "If it is still yours, submit again."));
        }
        if !step.args.diary.trim().is_empty() {
            tx.add_task_diary(ns, &task.assigned_worker, id, &step.args.diary, &[])?;
        }
        let mut captured = Metadata::new();
        review.render_into(&mut captured);
        task.work.review = Some(review);
        tx.save_diff(ns, id, diff)?;
        step.apply(&mut task);
        step.record(tx, &mut task, Transition::Submit, captured)?;
        Ok(task)
    })
}

/// Records an executing task's commit and diff as `submit` would, without submitting it.
pub fn capture_review(cx: &Context, TaskArgs { namespace_id: ns, task_id }: TaskArgs) -> Result<TaskView> {
    let executing = |db: &Db| match db.task(&ns, &task_id)? {
        task if task.state == State::Executing => Ok(task),
        task => {
            let message = format!("The task {:?} is {}, not executing.", &*task.id, task.state);
            Err(Error::new(Code::InvalidTransition, message, "Start it first, with task_claim or task_transition."))
        }
    };
    let (namespace, task) = cx.store.read(|db| Ok((db.namespace(&ns)?, executing(db)?)))?;
    let (repo, dag) = (workspace::repo(&namespace)?, cx.store.read(|db| db.dag(&ns, &task.dag_id))?);
    let (checkout, worktree) = workspace::open_worktree(&repo, &task)?;
    let (review, diff) = examine(&repo, &dag, &task, &checkout, commit_to_review(cx, &worktree, "")?)?;
    cx.store.write(|tx| {
        let mut task = executing(tx)?;
        task.work.review = Some(review);
        tx.save_task(&task)?;
        tx.save_diff(&ns, &task_id, &diff)?;
        Ok(TaskView::from(task).with_diff(Some(ShownDiff::from(&diff))))
    })
}
