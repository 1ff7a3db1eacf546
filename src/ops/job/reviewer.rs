//! The reviewer's role, and the steps of its job: get a verdict, and apply it. Nothing that a
//! reviewer does to files can land.

use super::agent::Watch;
use super::claim::TaskJob;
use super::lifecycle::Job;
use super::role::{Checkout, NO_TOOLS, Reply, Role, RoleBriefing, VERDICTS, command_list};
use super::{final_briefing, final_review};
use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::{Decision, Verdict};
use crate::model::job::{JobFailure, JobResult, JobSuccess, Obstacle};
use crate::model::live_run::Activity;
use crate::model::provenance::CommitRange;
use crate::model::text::cli_command;
use crate::model::{Dag, NamespaceId, Review, Task, TaskId};
use crate::ops::landing::{self, PassOutcome, PassResult};
use crate::ops::{Context, task, workspace};

struct Reviewer<'a> {
    briefing: &'a str,
    task: &'a Task,
    submission: &'a Review,
    /// The DAG and its whole change, if this is also the final review.
    whole: Option<&'a (Dag, CommitRange)>,
}

impl Reviewer<'_> {
    /// Returns the task's own worktree if it contains exactly the submitted commit. Someone may
    /// have changed it since, and those changes must be neither reviewed nor touched. A worktree
    /// with the worker's own instructions for agents is not used either.
    fn unchanged_worktree(&self, job: &Job) -> Option<Repo> {
        let (checkout, worktree) = workspace::open_worktree(&job.repo, self.task).ok()?;
        let is_unchanged = worktree.head_commit().ok()? == self.submission.commit
            && worktree.dirty_files().ok()?.is_empty()
            && job.has_base_instructions(&worktree).ok()?;
        (is_unchanged && !checkout.is_shared()).then_some(worktree)
    }
}

impl Role for Reviewer<'_> {
    type Answer = Verdict;

    const ACTIVITY: Activity = Activity::Reviewing;
    const NEEDS_SETUP: bool = true;

    fn checkout(&self, job: &Job) -> Result<Checkout> {
        Ok(match self.unchanged_worktree(job) {
            Some(worktree) => Checkout::Protected(worktree, self.task.id.clone()),
            None => Checkout::Temporary(self.submission.commit.clone()),
        })
    }

    fn briefing(&self, job: &Job) -> Result<RoleBriefing> {
        if let Some((dag, span)) = self.whole {
            return final_briefing::of_only_task(job, dag, span, self.briefing);
        }
        let runtime = &job.spec.runtime;
        let diff_command = self
            .submission
            .base
            .as_ref()
            .map(|base| format!("git diff {base} HEAD"));
        let diff = diff_command
            .as_ref()
            .map(|line| format!(" `{line}` shows the whole change."));
        let checks = command_list("These checks have passed:", &runtime.check_lines());
        let instructions = format!(
            "\n\n## Decide\nYou are in a checkout of that commit.{}{checks}{} {NO_TOOLS} Look \
             for any fault, not only for unmet criteria. For a rework, say in the reason what to \
             change. End your answer with {VERDICTS}, with nothing after it. You may add \
             \"notes\", a list of remarks that the person who merges the branch should know.\n",
            diff.unwrap_or_default(),
            runtime.caveat()
        );
        Ok(RoleBriefing {
            body: self.briefing.to_owned(),
            instructions,
            commands: diff_command.into_iter().collect(),
        })
    }

    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<Verdict, JobFailure> {
        job.read_verdict(&reply, &self.submission.commit, self.whole.is_some())
    }
}

impl TaskJob<'_> {
    /// Has the reviewer judge the submission, unless it already has.
    pub fn review(&mut self) -> Result<Decision, JobFailure> {
        let Some(submission) = &self.task.work.review else {
            let command = cli_command("task rework", &self.task.id, "");
            let obstacle = Obstacle::new(
                "The task has no submitted commit on record.",
                format!("Send it back with `{command}`, so that its worker submits it again."),
            );
            return Err(JobFailure::NeedsPerson(obstacle, None));
        };
        let saved = self.job.saved_verdict(&submission.commit);
        // An earlier run may have asked only for a task's review.
        let is_only_about_task = |it: &Verdict| !it.assessment.describes_branch();
        let whole = final_review::span_of_only_task(self.job, &self.task, submission)?
            .filter(|_| !saved.as_ref().is_some_and(is_only_about_task));
        let mut verdict = match saved {
            Some(verdict) => verdict,
            None => self.job.ask(&Reviewer {
                briefing: &self.briefing,
                task: &self.task,
                submission,
                whole: whole.as_ref(),
            })?,
        };
        if let Some((dag, span)) = &whole {
            verdict = self.job.verify(dag, span, verdict)?;
            final_review::record_task_review(self.job, dag, &self.task.id, &span.tip, &verdict)?;
        }
        Ok(verdict.decision)
    }

    /// Sends the task back, or lands it. A tree may be stricter than the reviewer, but it cannot
    /// pass what the reviewer rejected.
    pub fn decide(&mut self, decision: Decision) -> JobResult {
        let job = &*self.job;
        let verdict = job.attempt.verdict.as_ref();
        let reason = verdict.map(|verdict| verdict.reason.clone());
        let mut request = self
            .request(&job.cx)?
            .with_reason(reason.unwrap_or_default());
        if let Some(persona) = &job.spec.persona {
            request
                .by
                .metadata
                .insert("review.reviewer_id".to_owned(), persona.to_string());
        }
        if decision == Decision::Rework {
            task::send_back(&request)?;
            return Ok(JobSuccess::SentBack);
        } else if verdict.is_some_and(|verdict| verdict.decision == Decision::Rework) {
            let obstacle = Obstacle::new(
                "The reviewer asked for rework, so the tree cannot pass the task.",
                "Correct the project's reviewer-default tree.",
            );
            return Err(JobFailure::NeedsPerson(obstacle, None));
        }
        // The pass is recorded only once it may land, because any other caller would land it.
        let mut watch = Watch::new(job);
        while !job.spec.supervision.listener.may_land() {
            watch.poll()?;
        }
        job.begins(Activity::Landing);
        let pending = landing::approve(&request)?.reusing_checks_after(self.last_check_at_start);
        landing_result(&job.cx, pending.land(&job.cx)?)
    }
}

/// Lands a task whose pass is already recorded, and which therefore needs no reviewer.
pub fn land_approved(cx: &Context, ns: &NamespaceId, id: &TaskId) -> JobResult {
    let land = || match landing::resume(cx, ns, id)? {
        Some(pending) => landing_result(cx, pending.land(cx)?),
        None => Err(JobFailure::Superseded(
            "Another process has handled the task's pass.".into(),
        )),
    };
    land().map_err(|failure| match cx.call.shutting_down() {
        true => JobFailure::Interrupted,
        false => failure,
    })
}

fn landing_result(cx: &Context, PassResult { task, outcome }: PassResult) -> JobResult {
    match outcome {
        PassOutcome::Landed { kept, .. } => {
            kept.into_iter().for_each(|kept| cx.warn(kept));
            if task.changed_nothing() {
                return Ok(JobSuccess::ChangedNothing);
            }
            Ok(JobSuccess::Landed)
        }
        PassOutcome::SentBack(failure) => Ok(JobSuccess::CouldNotLand(failure)),
        PassOutcome::Refused(error) => Err(error.into()),
    }
}
