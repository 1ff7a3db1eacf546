//! A spawned reviewer's steps: give a verdict, and have it applied. Nothing it does to files can land.

use std::path::PathBuf;

use super::instructions::{self, VERDICT_LINES};
use super::{Attempt, Effect, Outcome, Session};
use crate::agents::{Decision, Verdict};
use crate::error::{Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::task::LandingFailure;
use crate::model::text::{clip, some_of};
use crate::model::{CommitId, Namespace, Review, State, Task};
use crate::ops::base::locks::CheckoutLock;
use crate::ops::base::project;
use crate::ops::{Context, landing, task, workspace};
use crate::process::tail;

const REASON_BYTES: usize = 6_000;

impl Session<'_> {
    pub fn review(&mut self) -> Result<Decision> {
        let review = self.task.work.review.clone().ok_or_else(|| {
            let message = format!("The task {:?} has no submitted commit on record.", &*self.task.id);
            Error::new(Code::InvalidTransition, message, "Send it back with rework, and have it submitted again.")
        })?;
        let earlier = self.unapplied.take().filter(|earlier| earlier.commit.as_ref() == Some(&review.commit));
        let verdict = match earlier.and_then(|earlier| Verdict::from_summary(&earlier.summary)) {
            Some(verdict) => verdict,
            None => self.ask_reviewer(&review)?,
        };
        let decision = verdict.decision;
        self.attempt.summary = verdict.summary();
        self.verdict = Some(verdict);
        self.note_delivery(review.commit)?;
        Ok(decision)
    }

    fn ask_reviewer(&mut self, review: &Review) -> Result<Verdict> {
        let repo = project::repo(self.cx, &self.namespace)?;
        let closing = instructions::for_reviewer(review, &self.order.runtime.checks);
        let report = match pristine_worktree(&repo, &self.task, &review.commit) {
            Some(worktree) => {
                let report = self.spawn(worktree.root(), &closing, true);
                set_changes_aside(self.cx, &self.namespace, &self.attempt)?;
                report
            }
            None => {
                let path = scratch_path(&self.namespace, &repo, &self.attempt);
                repo.scratch_worktree(&path, &review.commit, &self.order.runtime.copy)?;
                let report = self.spawn(&path, &closing, false);
                repo.remove_scratch_worktree(&path)?;
                report
            }
        }?;
        let Some(verdict) = Verdict::ending(&report.last_words) else {
            let ending = tail(&report.last_words, 300);
            let why = format!("The reviewer ended with {ending:?}, and its last line must be {VERDICT_LINES}.");
            return Err(self.fail(Outcome::Failed, &why));
        };
        Ok(Verdict { reason: clip(&verdict.reason, REASON_BYTES).into_owned(), ..verdict })
    }

    pub fn decide(&mut self, decision: Decision) -> Result<()> {
        self.guard_not_failed()?;
        self.guard_may_go_on()?;
        if decision == Decision::Pass && self.verdict.as_ref().is_some_and(|verdict| verdict.decision != decision) {
            let message = "The reviewer asked for a rework, so the tree cannot pass the task.";
            return Err(Error::new(Code::WrongRole, message, "Correct the project's reviewer-default tree."));
        }
        let reason = self.verdict.as_ref().map(|verdict| verdict.reason.clone()).unwrap_or_default();
        let mut request = self.request()?.because(&reason);
        request
            .by
            .metadata
            .extend(self.order.persona.iter().map(|id| ("review.reviewer_id".to_owned(), id.to_string())));
        if decision == Decision::Rework {
            task::send_back(&request)?;
            self.effect = Some(Effect::SentBack { reason });
            return Ok(());
        }
        self.effect = Some(match landing::pass(&request)?.outcome {
            landing::Outcome::Landed { kept, .. } => {
                kept.into_iter().for_each(|kept| self.cx.warn(kept));
                Effect::Landed { reason }
            }
            landing::Outcome::SentBack(failure) => match failure.cause {
                LandingFailure::Conflict(files) => {
                    Effect::Conflict { reason: format!("Work that landed first also changed {}.", some_of(files)) }
                }
                LandingFailure::CheckFailed(output) => Effect::SentBack { reason: format!("Once merged, {output}") },
            },
            landing::Outcome::Refused { error, .. } => return Err(error),
        });
        Ok(())
    }
}

/// The task's worktree, if it is its own and holds exactly `commit`.
fn pristine_worktree(repo: &Repo, task: &Task, commit: &CommitId) -> Option<Repo> {
    let (checkout, worktree) = workspace::open_worktree(repo, task).ok()?;
    let is_pristine = worktree.head().ok()?.commit? == *commit && worktree.dirty_files().ok()?.is_empty();
    (is_pristine && !checkout.is_shared()).then_some(worktree)
}

pub(super) fn scratch_path(namespace: &Namespace, repo: &Repo, attempt: &Attempt) -> PathBuf {
    namespace.worktree_root(repo.root()).join(format!(".{}", attempt.agent_id))
}

/// Moves what a reviewer did in the task's worktree to a ref, or the next worker would hand it in as its own.
pub(super) fn set_changes_aside(cx: &Context, namespace: &Namespace, attempt: &Attempt) -> Result<()> {
    let repo = project::repo(cx, namespace)?;
    // Not even Ctrl-C may skip this.
    let _turn = CheckoutLock::wait_for(&cx.for_call(Default::default()), &repo, &namespace.id, &attempt.task_id)?;
    let task = cx.store.read(|db| db.task(&namespace.id, &attempt.task_id))?;
    let (Some(checkout), Some(review)) = (&task.work.checkout, &task.work.review) else { return Ok(()) };
    let is_in_new_hands = task.state == State::Executing
        || task.work.claimed_commits.get(&attempt.agent_id).is_some_and(|commit| *commit != review.commit);
    if is_in_new_hands || task.state.is_final() || !checkout.worktree_path.is_dir() {
        return Ok(());
    }
    let keep_as = format!("refs/agentflow/set-aside/{}", git::safe_name(&task.id, &[&attempt.agent_id]));
    if Repo::open(&checkout.worktree_path)?.set_aside(checkout.working_branch(), &review.commit, &keep_as)? {
        cx.warn(format!("The worktree of {} changed during its review. The changes were moved to {keep_as}.", task.id));
    }
    Ok(())
}
