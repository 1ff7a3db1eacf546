//! The role of the final review, which judges all of a finished DAG's changes together. A rejection
//! becomes a new task that fixes the findings.
//!
//! If a DAG has only one task, that task's review is also its final review, and a rejection sends
//! the task back. `final_briefing` says what the reviewer is told, and `evidence` tests its verdict.

use super::final_briefing;
use super::lifecycle::Job;
use super::role::{Checkout, Reply, Role, RoleBriefing};
use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::{Decision, Verdict};
use crate::model::job::{JobFailure, JobResult, JobSuccess};
use crate::model::journal::{Action, Entry, Subject};
use crate::model::live_run::Activity;
use crate::model::plan::FinalReview;
use crate::model::provenance::CommitRange;
use crate::model::text::{fenced, prefix};
use crate::model::{CommitId, Counts, Dag, Namespace, Review, State, Task, TaskId, Timestamp};
use crate::ops::base::project;
use crate::ops::plan::task;
use crate::ops::{Context, landing};
use crate::store::Tx;

/// How many rejections in a row become a task. After that, a person has to look.
const MAX_ROUNDS: usize = 2;

/// The state of the final review at the current tip of the DAG's branch.
pub enum Standing {
    /// These commits have not been reviewed together yet.
    Due(CommitRange),
    /// The review passed, or a person overruled it.
    Settled(FinalReview),
    /// The review asked for rework, and no task is left to do it.
    Rejected(FinalReview),
}

/// Returns the state of the final review of a DAG that has no unfinished task. With
/// `must_be_separate`, a task's review does not count.
pub fn standing(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
    must_be_separate: bool,
) -> Result<Standing> {
    let repo = project::repo(cx, namespace)?;
    let span = landing::span(cx, &repo, dag)?;
    follow_landing(cx, &repo, dag, &span.tip)?;
    cx.store.read(|db| {
        let mut reviews = db.final_reviews(&namespace.id, &dag.id)?.into_iter();
        let review = reviews.rfind(|review| review.commit == span.tip);
        let Some(review) = review.filter(|review| !(must_be_separate && review.is_task_review))
        else {
            return Ok(Standing::Due(span));
        };
        let fix = match &review.task_id {
            Some(id) => db.task_state_and_dag(&namespace.id, id)?,
            None => None,
        };
        // A commit that its own review rejected lands only if a person passes it.
        let is_overruled = review.is_task_review || matches!(fix, Some((State::Cancelled, _)));
        if review.passed || is_overruled {
            return Ok(Standing::Settled(review));
        }
        Ok(Standing::Rejected(review))
    })
}

/// Moves a task's review to the commit as which the task has landed. A squash or a merge gives the
/// reviewed files a new commit.
fn follow_landing(cx: &Context, repo: &Repo, dag: &Dag, tip: &CommitId) -> Result<()> {
    let ns = &dag.namespace_id;
    let latest = cx.store.read(|db| db.final_reviews(ns, &dag.id))?.pop();
    let Some(review) = latest.filter(|review| review.is_task_review && review.commit != *tip)
    else {
        return Ok(());
    };
    if repo.tree_of(&review.commit).ok() != Some(repo.tree_of(tip)?) {
        return Ok(());
    }
    let landed = FinalReview {
        commit: tip.clone(),
        ..review
    };
    cx.store.write(|tx| {
        // An amendment may have made the review void since it was read.
        if tx.final_reviews(ns, &dag.id)?.is_empty() {
            return Ok(());
        }
        tx.add_final_review(ns, &dag.id, &landed)
    })
}

/// Returns the task's DAG and the change that the DAG will have once the task has landed, if the
/// task's review is also the final review.
pub(super) fn span_of_only_task(
    job: &Job,
    task: &Task,
    submission: &Review,
) -> Result<Option<(Dag, CommitRange)>> {
    let ns = &task.namespace_id;
    let dag = job.cx.store.read(|db| {
        let tallies = db.tallies(ns)?;
        let counts = Counts::of(tallies.iter().filter(|tally| tally.dag_id == task.dag_id));
        let is_combined = job.spec.supervision.combines_reviews
            && counts.done + counts.unfinished() == 1
            && db.plan_goal(ns, &task.dag_id)?.is_some()
            && db.amendment_counts(ns, &task.dag_id)?.pending == 0;
        is_combined.then(|| db.dag(ns, &task.dag_id)).transpose()
    })?;
    let Some(dag) = dag else { return Ok(None) };
    let landed = landing::span(&job.cx, &job.repo, &dag)?;
    // If the branch has moved, the landing makes a merge that the reviewer would not have seen.
    if !job.repo.is_ancestor(&landed.tip, &submission.commit)? {
        return Ok(None);
    }
    let span = CommitRange {
        fork: landed.fork,
        tip: submission.commit.clone(),
    };
    Ok(Some((dag, span)))
}

/// Stores the verdict on a DAG's only task as its final review, unless the DAG has been amended
/// since the review started.
pub(super) fn record_task_review(
    job: &Job,
    dag: &Dag,
    task_id: &TaskId,
    commit: &CommitId,
    verdict: &Verdict,
) -> Result<()> {
    let passed = verdict.decision == Decision::Pass;
    let review = FinalReview {
        commit: commit.clone(),
        passed,
        reason: verdict.reason.clone(),
        assessment: verdict.assessment.clone(),
        task_id: (!passed).then(|| task_id.clone()),
        is_task_review: true,
        at: Timestamp::now(),
    };
    let ns = &dag.namespace_id;
    job.cx.store.write(|tx| {
        let request = tx.request(ns, &dag.id)?;
        if request.is_amended_since(job.attempt.started_at) {
            return Ok(());
        }
        tx.add_final_review(ns, &dag.id, &review)
    })
}

/// Does the final review's job: gets a verdict on `span`, runs its evidence, and records it.
pub fn review(job: &mut Job, dag: &Dag, span: &CommitRange) -> JobResult {
    let verdict = match job.saved_verdict(&span.tip) {
        Some(verdict) => verdict,
        None => job.ask(&FinalReviewer { dag, span })?,
    };
    let verdict = job.verify(dag, span, verdict)?;
    let review = record(&job.cx, dag, &span.tip, job.attempt.started_at, verdict)?;
    review.map(JobSuccess::Reviewed).ok_or_else(|| {
        job.attempt.finished_work = None;
        JobFailure::Superseded("The DAG was amended during its final review.".into())
    })
}

struct FinalReviewer<'a> {
    dag: &'a Dag,
    span: &'a CommitRange,
}

impl Role for FinalReviewer<'_> {
    type Answer = Verdict;

    const ACTIVITY: Activity = Activity::Reviewing;
    const NEEDS_SETUP: bool = true;

    fn checkout(&self, _: &Job) -> Result<Checkout> {
        Ok(Checkout::Temporary(self.span.tip.clone()))
    }

    fn briefing(&self, job: &Job) -> Result<RoleBriefing> {
        final_briefing::of_dag(job, self.dag, self.span)
    }

    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<Verdict, JobFailure> {
        job.read_verdict(&reply, &self.span.tip, true)
    }
}

/// Stores the verdict, and the task for its findings. They share one transaction, so that a crash
/// can neither lose that task nor create it twice.
///
/// Returns `None`, and stores nothing, if the DAG has been amended since the review started.
fn record(
    cx: &Context,
    dag: &Dag,
    commit: &CommitId,
    started_at: Timestamp,
    verdict: Verdict,
) -> Result<Option<FinalReview>> {
    let ns = &dag.namespace_id;
    let passed = verdict.decision == Decision::Pass;
    let reason = verdict.reason;
    let action = if passed {
        Action::Passed
    } else {
        Action::SentBack
    };
    let author = cx.author(format!(
        "The final review, of {}: {reason}",
        prefix(commit, 10)
    ));
    cx.store.write(|tx| {
        if tx.request(ns, &dag.id)?.is_amended_since(started_at) {
            return Ok(None);
        }
        tx.append_to_journal(
            ns,
            [Entry::now(Subject::Dag(dag.id.clone()), action, author)],
        )?;
        let earlier = tx.final_reviews(ns, &dag.id)?;
        let rejections = earlier.iter().rev().take_while(|review| !review.passed);
        let made_a_task =
            |review: &&FinalReview| review.task_id.is_some() && !review.is_task_review;
        let rounds = rejections.filter(made_a_task).count();
        let needs_task = !passed && rounds < MAX_ROUNDS && !tx.dag(ns, &dag.id)?.has_ended();
        let review = FinalReview {
            commit: commit.clone(),
            passed,
            task_id: needs_task
                .then(|| add_task(cx, tx, dag, &reason))
                .transpose()?,
            reason,
            assessment: verdict.assessment,
            is_task_review: false,
            at: Timestamp::now(),
        };
        tx.add_final_review(ns, &dag.id, &review)
            .map(|()| Some(review))
    })
}

/// Adds one more task for the findings of `rejection`, because a person asked for it.
pub fn retry(cx: &Context, dag: &Dag, rejection: FinalReview) -> Result<()> {
    cx.store.write(|tx| {
        let review = FinalReview {
            task_id: Some(add_task(cx, tx, dag, &rejection.reason)?),
            ..rejection
        };
        tx.add_final_review(&dag.namespace_id, &dag.id, &review)
    })
}

fn add_task(cx: &Context, tx: &Tx, dag: &Dag, findings: &str) -> Result<TaskId> {
    let ns = &dag.namespace_id;
    let findings = match findings.trim() {
        "" => "It needs rework. No reason was given.",
        _ => findings,
    };
    let description = format!(
        "All planned tasks have landed. A reviewer compared the whole branch with what the user \
         asked for, and found this:\n{}",
        fenced(findings)
    );
    let draft = task::TaskDraft {
        namespace_id: ns.clone(),
        dag_id: dag.id.clone(),
        task_id: Some(task::free_id(tx, ns, &dag.id, "findings")?),
        title: "Fix what the final review found".into(),
        description,
        acceptance_criteria: vec![
            "Every finding is fixed, with a test where it is about behaviour".into(),
        ],
        ..Default::default()
    };
    Ok(task::add_in(cx, tx, draft)?.id)
}
