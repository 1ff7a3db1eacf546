//! The `submit` transition, by which a worker offers its work for review.
//!
//! 1. Validate the request, including the diary entry.
//! 2. Commit the changes in the worktree, if the caller gave a commit message.
//! 3. Run the pending setups and the checks in the worktree. If one fails, the task stays with its
//!    worker.
//! 4. Compute and inspect the diff, which refuses a secret, and flush the commit's objects to disk.
//! 5. Take the task's lock and validate again. Then record the commit, the diff and the diary entry
//!    in one transaction.
//!
//! The task is not locked during step 3, so that `cancel` and `reassign` do not have to wait for
//! the checks. This is why step 5 validates again, and verifies that the task has not been
//! restarted in the meantime.

use super::diff;
use super::recovery::refuse_if_landed;
use super::request::TransitionRequest;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::check::StepKind;
use crate::model::task::{Change, ServerActivity};
use crate::model::text::short_list;
use crate::model::{Checkout, CommitId, Fault, Review, State, Task, Transition};
use crate::ops::base::args::TaskArgs;
use crate::ops::base::locks::{CheckoutLock, TaskLock};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{activity, change, project};
use crate::ops::workspace::{self, CheckLock, Checks, Feedback, Site, Submission};
use crate::ops::{Context, flags};
use crate::store::{Db, StoredDiff};

/// The number of flags that are stored with a submission.
const MAX_FLAGS: usize = 100;

/// The optional arguments of `submit`.
#[derive(Default)]
pub struct SubmitOptions<'a> {
    /// The diary entry to write. If it is `None`, the worker must have written one already.
    pub diary: Option<&'a str>,
    pub diary_tags: &'a [String],
    /// If this is given, the changes in the worktree are committed with this message first.
    pub commit_message: Option<&'a str>,
}

/// The submitted task, and which call submitted it.
pub enum Submitted {
    /// This call submitted the task.
    Now(Task),
    /// This call repeated an earlier one, which submitted the same commit while this call was
    /// waiting for its checks.
    ByEarlierCall(Task),
}

/// Submits the task's work for review, following the steps in this module's description.
pub fn submit(request: &TransitionRequest, options: &SubmitOptions) -> Result<Submitted> {
    let TransitionRequest { cx, namespace, .. } = request;
    let task = request.task()?;
    refuse_if_landed(cx, namespace, &task)?;
    request.guard_transition(&task, Transition::Submit)?;
    let dag = cx.store.read(|db| {
        guard_diary(db, &task, options).and_then(|()| db.dag(&namespace.id, &task.dag_id))
    })?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let repo = project::repo(cx, namespace)?;
    let checks = Checks::begin(cx, namespace, &repo, &config)?;
    let (checkout, worktree) = workspace::open_worktree(&repo, &task)?;
    let submission = Submission {
        cx,
        repo: &repo,
        dag: &dag,
        task: &task,
        checkout: &checkout,
        worktree: &worktree,
    };

    // Take the check lock before committing. An earlier call may still be running checks here, and
    // the commit must not include their files.
    let has_steps = checks.are_configured() || !config.worktree.setup.is_empty();
    let check_lock = has_steps
        .then(|| CheckLock::wait_for(cx, &repo, worktree.root()))
        .transpose()?;
    if check_lock.as_ref().is_some_and(|lock| lock.has_waited)
        && let Some(task) = submitted_meanwhile(request, &worktree)?
    {
        return Ok(Submitted::ByEarlierCall(task));
    }
    let mut commit = commit_if_allowed(request, &submission, options.commit_message)?;
    if let Some(lock) = &check_lock {
        let checked = run_checks(
            request,
            &submission,
            checks,
            lock,
            commit,
            options.commit_message,
        );
        // If the task was taken away during the checks, report that instead of their result.
        request.guard_transition(&request.task()?, Transition::Submit)?;
        commit = checked?;
    }
    let (review, diff) = build_review(&submission, commit)?;
    submission.warn_about_stashes()?;
    repo.flush_objects(
        review.base.as_ref().unwrap_or(&review.commit),
        &review.commit,
    )?;
    let review = Review {
        submitted_by: request.actor.agent.clone(),
        ..review
    };

    let lock = request.lock()?;
    cx.store.write(|tx| {
        let current = tx.task(&namespace.id, &task.id)?;
        request.guard_transition(&current, Transition::Submit)?;
        let started_at = |task: &Task| task.work.owner.as_ref().map(|owner| owner.since);
        if started_at(&current) != started_at(&task) {
            let message = format!(
                "The task {:?} was restarted while this call was running.",
                &*task.id
            );
            return Err(Error::new(
                Code::Superseded,
                message,
                "If you still own the task, submit again.",
            ));
        }
        if let Some(diary) = options.diary {
            tx.add_task_diary(
                &namespace.id,
                &current.assigned_worker,
                &task.id,
                diary,
                options.diary_tags,
            )?;
        }
        tx.save_diff(&namespace.id, &task.id, &diff)?;
        change::apply(tx, &lock, &request.by, Change::Submit(review)).map(Submitted::Now)
    })
}

/// Returns the task if the same agent has already submitted exactly what is in the worktree.
fn submitted_meanwhile(request: &TransitionRequest, worktree: &Repo) -> Result<Option<Task>> {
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
        review.submitted_by == request.actor.agent && review.commit == worktree.head_commit()?;
    Ok((is_same && worktree.dirty_files()?.is_empty()).then_some(task))
}

/// Runs the pending setups and the checks in the task's worktree, and returns the commit that
/// passed. That is a later commit than `commit` if they changed files which had to be committed.
fn run_checks(
    request: &TransitionRequest,
    submission: &Submission,
    checks: Checks,
    lock: &CheckLock,
    commit: CommitId,
    message: Option<&str>,
) -> Result<CommitId> {
    let Submission {
        cx,
        repo,
        dag,
        task,
        checkout,
        worktree,
    } = *submission;
    let _checking = activity::begin(cx, &task.namespace_id, &task.id, ServerActivity::Check)?;
    let site = Site::of_task(task, &dag.branch, worktree.root());
    let base = submission.base_of(&commit)?;
    let commit_again = || {
        let subject = repo.subject_of(&worktree.head_commit()?)?;
        commit_if_allowed(request, submission, Some(message.unwrap_or(&subject)))
    };
    let may_run_setups = !checkout.is_shared();
    let mut feedback = Feedback {
        checks,
        lock,
        site: &site,
        worktree,
        may_run_setups,
        base: &base,
        commit,
        commit_again: &commit_again,
    };
    let Some(diagnosis) = feedback.run(|| workspace::landed_tip(repo, dag))? else {
        return Ok(feedback.commit);
    };
    workspace::mark_failed(worktree)?;
    if diagnosis.fault() == Fault::Task && diagnosis.failure.step == StepKind::Check {
        let failure = Change::FailCheck(diagnosis.failure.to_string());
        change::decide_and_apply(cx, &task.namespace_id, &task.id, &request.by, |_, _| {
            Ok(Some(failure))
        })?;
    }
    let hint = match diagnosis.fault() {
        Fault::Branch => {
            "The task is still yours. Fix this too if it is part of the task. Otherwise wait \
             until the branch is fixed; task_claim then merges the fix into your worktree."
        }
        Fault::Environment | Fault::NeedsPerson => {
            "The task is still yours, and your changes did not cause this. Report it with \
             task_ask, or submit again later."
        }
        Fault::Task | Fault::Race => {
            "The task is still yours. Fix this in the worktree, then submit again with a \
             commit_message."
        }
    };
    Err(diagnosis
        .explain(&site)
        .into_error(Code::CheckFailed, hint, diagnosis.fault()))
}

/// Returns the task's checkout record, its worktree, and the commit that could be submitted.
///
/// With a `message`, uncommitted changes are committed first. Without one, they are an error.
pub fn commit_work(
    request: &TransitionRequest,
    repo: &Repo,
    message: Option<&str>,
) -> Result<(Checkout, Repo, CommitId)> {
    let cx = request.cx;
    let task = &request.task()?;
    request.guard_transition(task, Transition::Submit)?;
    let dag = &cx
        .store
        .read(|db| db.dag(&task.namespace_id, &task.dag_id))?;
    let (checkout, worktree) = workspace::open_worktree(repo, task)?;
    let submission = Submission {
        cx,
        repo,
        dag,
        task,
        checkout: &checkout,
        worktree: &worktree,
    };
    let commit = commit_if_allowed(request, &submission, message)?;
    Ok((checkout, worktree, commit))
}

/// Takes the checkout lock, verifies that the caller may still submit, and commits the work.
fn commit_if_allowed(
    request: &TransitionRequest,
    submission: &Submission,
    message: Option<&str>,
) -> Result<CommitId> {
    let lock = CheckoutLock::wait_for(
        request.cx,
        submission.repo,
        &request.namespace.id,
        &request.task_id,
    )?;
    request.guard_transition(&request.task()?, Transition::Submit)?;
    submission.commit(&lock, message)
}

/// Returns an error unless the worker has a suitable diary entry, or this call supplies one.
fn guard_diary(db: &Db, task: &Task, options: &SubmitOptions) -> Result<()> {
    if options.diary.is_some() {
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

/// Builds the review record and the diff of what `commit` adds to the DAG's branch.
fn build_review(submission: &Submission, commit: CommitId) -> Result<(Review, StoredDiff)> {
    let Submission {
        cx,
        repo,
        dag,
        task,
        checkout,
        worktree,
    } = *submission;
    workspace::guard_base_is_merged(repo, dag, task, &commit)?;
    let base = submission.base_of(&commit)?;
    let change = repo.compare(&submission.origin_of(&base, &commit)?, &commit, &[])?;
    let config = cx.store.read(|db| trust::stored(db, &task.namespace_id))?;
    let base_tip = workspace::base_tip(repo, dag).unwrap_or_else(|_| base.clone());
    let mut inspected = flags::inspect_submission(&change, worktree, &[&base, &base_tip], &config)?;
    inspected.flags.truncate(MAX_FLAGS);
    let (mut diff, files) = diff::compute(&change)?;
    let links = files.iter().filter(|file| file.is_new_repository);
    submission.guard_no_new_repository(links.map(|link| link.path.clone()).collect())?;
    submission.carry_submodule_commits(&base, &commit)?;
    let changes_nothing = files.is_empty() && !task.work.merges_base;
    diff.since_review = diff::compute_since_review(cx, repo, task, &base, &commit)?.map(Box::new);
    let files = short_list(files.iter().map(|file| &file.path));
    let skipped_review = commit != base
        && !checkout.is_shared()
        && repo.is_ancestor(&commit, &workspace::landed_tip(repo, dag)?)?;
    Ok((
        Review {
            base: Some(base),
            files,
            skipped_review,
            changes_nothing,
            flags: inspected.flags,
            must_squash: inspected.must_squash,
            ..Review::of(commit)
        },
        diff,
    ))
}

/// Records an executing task's commit and diff as `submit` would, without submitting the task.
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
            "Start the task first, with task_claim or task_transition.",
        ))
    };
    let request = TransitionRequest::new(cx, &ns, &task_id)?;
    let task = request.task()?;
    guard(&task)?;
    let repo = project::repo(cx, &request.namespace)?;
    let dag = cx.store.read(|db| db.dag(&ns, &task.dag_id))?;
    let (checkout, worktree, commit) = commit_work(&request, &repo, None)?;
    let submission = Submission {
        cx,
        repo: &repo,
        dag: &dag,
        task: &task,
        checkout: &checkout,
        worktree: &worktree,
    };
    let (review, diff) = build_review(&submission, commit)?;
    let lock = TaskLock::wait_for(cx, &ns, &task_id)?;
    cx.store.write(|tx| {
        guard(&tx.task(&ns, &task_id)?)?;
        tx.save_diff(&ns, &task_id, &diff)?;
        change::apply(tx, &lock, &request.by, Change::UpdateReview(review))
    })
}
