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
use crate::model::{Checkout, CommitId, Fault, Review, State, Task, Transition};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::base::locks::{CheckoutLock, TaskLock};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{change, chore, project};
use crate::ops::workspace::{self, CheckLock, Checks, Feedback, HandIn, Site};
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
    let task = request.task()?;
    refuse_if_landed(cx, namespace, &task)?;
    request.admit(&task, Transition::Submit)?;
    let dag = cx.store.read(|db| {
        guard_diary(db, &task, handover).and_then(|()| db.dag(&namespace.id, &task.dag_id))
    })?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let repo = project::repo(cx, namespace)?;
    let checks = Checks::begin(cx, namespace, &repo, &config)?;
    let (checkout, worktree) = workspace::open_worktree(&repo, &task)?;
    let hand_in = HandIn {
        cx,
        repo: &repo,
        dag: &dag,
        task: &task,
        checkout: &checkout,
        worktree: &worktree,
    };

    // Taken before the commit, which must not pick up the files of checks that an earlier call is still running.
    let has_steps = checks.are_configured() || !config.worktree.setup.is_empty();
    let check_lock = has_steps
        .then(|| CheckLock::wait_for(cx, &repo, worktree.root()))
        .transpose()?;
    if check_lock.as_ref().is_some_and(|lock| lock.has_waited)
        && let Some(task) = submitted_meanwhile(request, &worktree)?
    {
        return Ok(Submitted::Meanwhile(task));
    }
    let mut commit = commit_as_mover(request, &hand_in, handover.commit_message)?;
    if let Some(lock) = &check_lock {
        let checked = give_feedback(
            request,
            &hand_in,
            checks,
            lock,
            commit,
            handover.commit_message,
        );
        // Whatever happened to the checks, a task that was taken away meanwhile is the first thing to say.
        request.admit(&request.task()?, Transition::Submit)?;
        commit = checked?;
    }
    let (review, diff) = examine(&hand_in, commit)?;
    hand_in.warn_of_oversights()?;
    repo.sync_objects(
        review.base.as_ref().unwrap_or(&review.commit),
        &review.commit,
    )?;
    let review = Review {
        submitted_by: request.mover.agent.clone(),
        ..review
    };

    let lock = request.lock()?;
    cx.store.write(|tx| {
        let now = tx.task(&namespace.id, &task.id)?;
        request.admit(&now, Transition::Submit)?;
        let started_at = |task: &Task| task.work.holder.as_ref().map(|holder| holder.since);
        if started_at(&now) != started_at(&task) {
            let message = format!(
                "The task {:?} was started anew while this call ran.",
                &*task.id
            );
            return Err(Error::new(
                Code::Superseded,
                message,
                "If it is still yours, submit again.",
            ));
        }
        if let Some(diary) = handover.diary {
            tx.add_task_diary(&namespace.id, &now.assigned_worker, &task.id, diary, &[])?;
        }
        tx.save_diff(&namespace.id, &task.id, &diff)?;
        change::apply(tx, &lock, &request.by, Change::Submit(review)).map(Submitted::Now)
    })
}

/// The task, if an earlier call of this mover's has submitted just what the worktree holds.
fn submitted_meanwhile(request: &Move, worktree: &Repo) -> Result<Option<Task>> {
    let task = request.task()?;
    let Some(review) = task
        .work
        .review
        .as_ref()
        .filter(|_| task.state == State::ReviewPending)
    else {
        return Ok(None);
    };
    let is_same =
        review.submitted_by == request.mover.agent && review.commit == worktree.head_commit()?;
    Ok((is_same && worktree.dirty_files()?.is_empty()).then_some(task))
}

/// Runs the set-ups that are due and the checks. Gives the commit that passed, which is a later one if they rewrote files.
fn give_feedback(
    request: &Move,
    hand_in: &HandIn,
    checks: Checks,
    lock: &CheckLock,
    commit: CommitId,
    message: Option<&str>,
) -> Result<CommitId> {
    let HandIn {
        cx,
        repo,
        dag,
        task,
        checkout,
        worktree,
    } = *hand_in;
    let _checking = chore::begin(cx, &task.namespace_id, &task.id, Chore::Check)?;
    let (site, base) = (
        Site::of_task(task, &dag.branch, worktree.root()),
        hand_in.base_of(&commit)?,
    );
    let commit_again = || {
        let subject = repo.subject_of(&worktree.head_commit()?)?;
        commit_as_mover(request, hand_in, Some(message.unwrap_or(&subject)))
    };
    let may_set_up = !checkout.is_shared();
    let mut feedback = Feedback {
        checks,
        lock,
        site: &site,
        worktree,
        may_set_up,
        base: &base,
        commit,
        commit_again: &commit_again,
    };
    let Some(blamed) = feedback.run(|| workspace::landed_tip(repo, dag))? else {
        return Ok(feedback.commit);
    };
    workspace::note_failure(worktree)?;
    let hint = match blamed.fault() {
        Fault::Branch => {
            "The task is still yours. Mend this too if it is part of the task. Otherwise wait until the branch is \
             mended; task_claim then merges it in."
        }
        Fault::Surroundings => {
            "The task is still yours, and this is not its fault. Say so with task_ask, or submit again later."
        }
        Fault::Work | Fault::Race => {
            "The task is still yours. Fix this in the worktree, then submit again with a commit_message."
        }
    };
    Err(Error::new(Code::CheckFailed, blamed.explain(&site), hint).blaming(blamed.fault()))
}

/// The commit that the mover could submit, once nothing in the worktree is left outside it. A `message` commits what is.
pub fn commit_work(
    request: &Move,
    repo: &Repo,
    message: Option<&str>,
) -> Result<(Checkout, Repo, CommitId)> {
    let (cx, task) = (request.cx, &request.task()?);
    request.admit(task, Transition::Submit)?;
    let dag = &cx
        .store
        .read(|db| db.dag(&task.namespace_id, &task.dag_id))?;
    let (checkout, worktree) = workspace::open_worktree(repo, task)?;
    let hand_in = HandIn {
        cx,
        repo,
        dag,
        task,
        checkout: &checkout,
        worktree: &worktree,
    };
    let commit = commit_as_mover(request, &hand_in, message)?;
    Ok((checkout, worktree, commit))
}

fn commit_as_mover(request: &Move, hand_in: &HandIn, message: Option<&str>) -> Result<CommitId> {
    let lock = CheckoutLock::wait_for(
        request.cx,
        hand_in.repo,
        &request.namespace.id,
        &request.task_id,
    )?;
    request.admit(&request.task()?, Transition::Submit)?;
    hand_in.commit(&lock, message)
}

fn guard_diary(db: &Db, task: &Task, handover: &Handover) -> Result<()> {
    if handover.diary.is_some() {
        return db
            .worker(&task.namespace_id, &task.assigned_worker)
            .map(drop);
    }
    if db.diary_allows_submit(&task.namespace_id, &task.assigned_worker, &task.id)? {
        return Ok(());
    }
    Err(Error::new(
        Code::DiaryMissing,
        format!(
            "The worker {:?} has no diary entry for today or about this task.",
            &*task.assigned_worker
        ),
        "Submit again with diary: a few lines on what you did and how you tested it.",
    ))
}

/// What `commit` adds to the DAG's branch.
fn examine(hand_in: &HandIn, commit: CommitId) -> Result<(Review, StoredDiff)> {
    let HandIn {
        cx,
        repo,
        dag,
        task,
        checkout,
        ..
    } = *hand_in;
    let base = hand_in.base_of(&commit)?;
    let (mut diff, files) = diff::take(repo, hand_in.origin_of(&base, &commit)?, &commit)?;
    let links = files.iter().filter(|file| file.is_new_repository);
    hand_in.guard_no_new_repository(links.map(|link| link.path.clone()).collect())?;
    diff.since_review = diff::take_since_review(cx, repo, task, &base, &commit)?.map(Box::new);
    let files = some_of(files.iter().map(|file| &file.path));
    let skipped_review = commit != base
        && !checkout.is_shared()
        && repo.is_ancestor(&commit, &workspace::landed_tip(repo, dag)?)?;
    Ok((
        Review {
            commit,
            base: Some(base),
            submitted_by: None,
            files,
            squash: None,
            skipped_review,
        },
        diff,
    ))
}

/// Records an executing task's commit and diff as `submit` would, without submitting it.
pub fn capture_review(
    cx: &Context,
    TaskArgs {
        namespace_id: ns,
        task_id,
    }: TaskArgs,
) -> Result<Task> {
    let guard = |task: &Task| {
        if task.state == State::Executing {
            return Ok(());
        }
        let message = format!("The task {:?} is {}, not executing.", &*task.id, task.state);
        Err(Error::new(
            Code::InvalidTransition,
            message,
            "Start it first, with task_claim or task_transition.",
        ))
    };
    let request = Move::new(cx, &ns, &task_id)?;
    let task = request.task()?;
    guard(&task)?;
    let (repo, dag) = (
        project::repo(cx, &request.namespace)?,
        cx.store.read(|db| db.dag(&ns, &task.dag_id))?,
    );
    let (checkout, worktree, commit) = commit_work(&request, &repo, None)?;
    let hand_in = HandIn {
        cx,
        repo: &repo,
        dag: &dag,
        task: &task,
        checkout: &checkout,
        worktree: &worktree,
    };
    let (review, diff) = examine(&hand_in, commit)?;
    let lock = TaskLock::wait_for(cx, &ns, &task_id)?;
    cx.store.write(|tx| {
        guard(&tx.task(&ns, &task_id)?)?;
        tx.save_diff(&ns, &task_id, &diff)?;
        change::apply(tx, &lock, &request.by, Change::NoteReview(review))
    })
}
