//! Handing work in: the commit, the checks, and the record of exactly what is to be reviewed.
//!
//! The checks run under no lock of the task's, so that nobody has to wait for them to cancel or reassign it. The record
//! therefore asks the guards again, and makes sure that the task has not been started anew meanwhile.

use super::diff;
use super::landed::refuse_if_landed;
use super::moving::Move;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::task::{Change, Chore};
use crate::model::text::some_of;
use crate::model::{Checkout, CommitId, Dag, Review, State, Task, Timestamp, Transition};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::base::locks::{CheckoutLock, TaskLock};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{change, chore, project};
use crate::ops::workspace::{self, Checks, Site};
use crate::store::{Db, StoredDiff};

#[derive(Default)]
pub struct Handover<'a> {
    /// Without one, the entry must have been written already.
    pub diary: Option<&'a str>,
    /// Commits what is in the worktree first.
    pub commit_message: Option<&'a str>,
}

pub enum Submitted {
    Now(Task),
    /// The call that this one repeats finished the job while they waited for the checks together.
    Meanwhile(Task),
}

pub fn submit(request: &Move, handover: &Handover) -> Result<Submitted> {
    let Move { cx, namespace, .. } = request;
    let (task, began) = (request.task()?, Timestamp::now());
    refuse_if_landed(cx, namespace, &task)?;
    request.admit(&task, Transition::Submit)?;
    let dag =
        cx.store.read(|db| guard_diary(db, &task, handover).and_then(|()| db.dag(&namespace.id, &task.dag_id)))?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let repo = project::repo(cx, namespace)?;
    let (checkout, worktree, commit) = commit_work(request, &repo, handover.commit_message)?;

    let checks = Checks { cx, repo: &repo, config: &config, began };
    if checks.are_configured() {
        let _checking = chore::begin(cx, &namespace.id, &task.id, Chore::Check)?;
        let site = Site::of_task(&task, &dag.branch, worktree.root());
        if let Some(failure) = checks.in_worktree(&site, &worktree, &commit)? {
            let hint = "The task is still yours. Fix this in the worktree, then submit again with a commit_message.";
            return Err(Error::new(Code::CheckFailed, format!("The check {failure}"), hint));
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
    repo.sync_objects(review.base.as_ref().unwrap_or(&review.commit), &review.commit)?;
    let review = Review { submitted_by: request.mover.agent.clone(), ..review };

    let lock = request.lock()?;
    cx.store.write(|tx| {
        let now = tx.task(&namespace.id, &task.id)?;
        let is_ours =
            |theirs: &Review| (&theirs.commit, &theirs.submitted_by) == (&review.commit, &review.submitted_by);
        if checks.are_configured() && now.state == State::ReviewPending && now.work.review.as_ref().is_some_and(is_ours)
        {
            return Ok(Submitted::Meanwhile(now));
        }
        request.admit(&now, Transition::Submit)?;
        let started_at = |task: &Task| task.work.holder.as_ref().map(|holder| holder.since);
        if started_at(&now) != started_at(&task) {
            let message = format!("The task {:?} was started anew while this call ran.", &*task.id);
            return Err(Error::new(Code::Superseded, message, "If it is still yours, submit again."));
        }
        if let Some(diary) = handover.diary {
            tx.add_task_diary(&namespace.id, &now.assigned_worker, &task.id, diary, &[])?;
        }
        tx.save_diff(&namespace.id, &task.id, &diff)?;
        change::apply(tx, &lock, &request.by, Change::Submit(review)).map(Submitted::Now)
    })
}

/// The commit that the mover could submit, once nothing in the worktree is left outside it. A `message` commits what is.
pub fn commit_work(request: &Move, repo: &Repo, message: Option<&str>) -> Result<(Checkout, Repo, CommitId)> {
    let lock = CheckoutLock::wait_for(request.cx, repo, &request.namespace.id, &request.task_id)?;
    let task = request.task()?;
    request.admit(&task, Transition::Submit)?;
    let (checkout, worktree) = workspace::open_worktree(repo, &task)?;
    let commit = workspace::hand_in(request.cx, &lock, &task, &worktree, message)?;
    Ok((checkout, worktree, commit))
}

fn guard_diary(db: &Db, task: &Task, handover: &Handover) -> Result<()> {
    if handover.diary.is_some() {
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

/// What `commit` adds to the DAG's branch.
fn examine(repo: &Repo, dag: &Dag, task: &Task, checkout: &Checkout, commit: CommitId) -> Result<(Review, StoredDiff)> {
    let unrelated = || {
        let message = format!("The task's commits share no history with {}.", dag.branch);
        Error::new(Code::BranchMismatch, message, "Redo the change on top of that branch, then submit again.")
    };
    let base = if checkout.is_shared() {
        // Its commits are on the DAG's branch already, so only the record says where they begin.
        let earlier = task.work.began_at.iter().chain(task.work.review.iter().flat_map(|review| &review.base));
        earlier.chain(&checkout.head_sha).find(|id| repo.has_commit(id)).unwrap_or(&commit).clone()
    } else {
        workspace::fork_point(repo, dag, &commit)?.ok_or_else(unrelated)?
    };
    let origin = if task.work.merges_base {
        // Against the merge as git alone would leave it, the diff shows only the resolution.
        let incoming = repo.merge_base(&workspace::base_tip(repo, dag)?, &commit)?.ok_or_else(unrelated)?;
        repo.merge(&base, &incoming)?.tree.to_string()
    } else {
        base.to_string()
    };
    let files = some_of(repo.changed_files(&origin, &commit)?.iter().map(|change| &change.path));
    let diff = diff::take(repo, origin, &commit)?;
    Ok((Review { commit, base: Some(base), submitted_by: None, files, squash: None }, diff))
}

/// Records an executing task's commit and diff as `submit` would, without submitting it.
pub fn capture_review(cx: &Context, TaskArgs { namespace_id: ns, task_id }: TaskArgs) -> Result<Task> {
    let guard = |task: &Task| {
        if task.state == State::Executing {
            return Ok(());
        }
        let message = format!("The task {:?} is {}, not executing.", &*task.id, task.state);
        Err(Error::new(Code::InvalidTransition, message, "Start it first, with task_claim or task_transition."))
    };
    let request = Move::new(cx, &ns, &task_id)?;
    let task = request.task()?;
    guard(&task)?;
    let (repo, dag) = (project::repo(cx, &request.namespace)?, cx.store.read(|db| db.dag(&ns, &task.dag_id))?);
    let (checkout, _, commit) = commit_work(&request, &repo, None)?;
    let (review, diff) = examine(&repo, &dag, &task, &checkout, commit)?;
    let lock = TaskLock::wait_for(cx, &ns, &task_id)?;
    cx.store.write(|tx| {
        guard(&tx.task(&ns, &task_id)?)?;
        tx.save_diff(&ns, &task_id, &diff)?;
        change::apply(tx, &lock, &request.by, Change::NoteReview(review))
    })
}
