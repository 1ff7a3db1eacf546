//! A spawned reviewer's steps: give a verdict, and have it applied. Nothing it does to files can land.

use super::agent::Answer;
use super::instructions;
use super::order::Overseer;
use super::session::{Effect, Session};
use super::set_aside::{scratch_path, set_changes_aside};
use super::setback::Setback;
use crate::error::{Code, Error, Result};
use crate::git::{KeepList, Repo};
use crate::model::attempt::Decision;
use crate::model::live_run::Activity;
use crate::model::{CommitId, NamespaceId, Review, Task, TaskId};
use crate::ops::base::project;
use crate::ops::{Context, landing, task, workspace};

impl Session {
    pub fn review(&mut self) -> Result<Decision> {
        self.step(|session| {
            let Some(review) = session.task.work.review.clone() else {
                let message = format!(
                    "The task {:?} has no submitted commit on record.",
                    &*session.task.id
                );
                let hint = "Send it back with `agentflow task rework`, and run again.";
                return Err(Setback::Obstacle(Error::new(
                    Code::InvalidTransition,
                    message,
                    hint,
                )));
            };
            let earlier = session
                .unapplied
                .take()
                .filter(|earlier| earlier.commit.as_ref() == Some(&review.commit));
            let verdict = match earlier.and_then(|earlier| earlier.verdict) {
                Some(verdict) => verdict,
                None => instructions::verdict_in(
                    &session
                        .ask_reviewer(&review)
                        .map_err(|error| session.judge(error))??,
                )?,
            };
            let decision = verdict.decision;
            session.agent.attempt.record_verdict(verdict);
            session.note_delivery(review.commit)?;
            Ok(decision)
        })
    }

    fn ask_reviewer(&mut self, review: &Review) -> Result<Result<Answer, Setback>> {
        let (cx, repo) = (
            self.agent.cx.clone(),
            project::repo(&self.agent.cx, &self.namespace)?,
        );
        let runtime = &mut self.agent.order.runtime;
        let closing = instructions::for_reviewer(runtime, review);
        instructions::diff_command(review)
            .into_iter()
            .for_each(|line| runtime.allow(line));
        if let Some(worktree) = pristine_worktree(&repo, &self.task, &review.commit) {
            cx.store
                .write(|tx| tx.mark_reviewer_in_task_worktree(self.agent.attempt.id))?;
            let answer = self.spawn(worktree.root(), &closing);
            set_changes_aside(&cx, &self.namespace, &self.agent.attempt)?;
            return Ok(answer);
        }
        let path = scratch_path(&self.namespace, &repo, &self.agent.attempt);
        repo.clean_checkout(
            &path,
            &review.commit,
            KeepList {
                copy: &self.agent.order.runtime.copy,
                cache: &[],
            },
        )?;
        let answer = self.spawn(&path, &closing);
        repo.remove_scratch_worktree(&path)?;
        Ok(answer)
    }

    pub fn decide(&mut self, decision: Decision) -> Result<()> {
        self.step(|session| {
            let verdict = session.agent.attempt.verdict.as_ref();
            if decision == Decision::Pass
                && verdict.is_some_and(|verdict| verdict.decision != decision)
            {
                let message = "The reviewer asked for a rework, so the tree cannot pass the task.";
                let hint = "Correct the project's reviewer-default tree.";
                return Err(Setback::Obstacle(Error::new(
                    Code::WrongRole,
                    message,
                    hint,
                )));
            }
            if decision == Decision::Pass {
                session.await_turn()?;
            }
            session.end = Some(Ok(session
                .apply(decision)
                .map_err(|error| session.judge(error))?));
            Ok(())
        })
    }

    /// The pass is not recorded before then, since any caller would land it.
    fn await_turn(&self) -> Result<(), Setback> {
        let mut pulse = self.pulse();
        while !self.agent.order.overseer.lets_land() {
            if self.agent.is_told_to_stop() {
                return Err(Setback::Interrupted);
            } else if pulse.is_overtaken() {
                return Err(Setback::Overtaken);
            }
        }
        self.agent.order.overseer.enters(Activity::Landing);
        Ok(())
    }

    fn apply(&self, decision: Decision) -> Result<Effect> {
        let (cx, persona) = (&self.agent.cx, &self.agent.order.persona);
        let reason = self
            .agent
            .attempt
            .verdict
            .as_ref()
            .map(|verdict| verdict.reason.clone());
        let mut request = self.request(cx)?.with_reason(reason.unwrap_or_default());
        request.by.metadata.extend(
            persona
                .iter()
                .map(|id| ("review.reviewer_id".to_owned(), id.to_string())),
        );
        match decision {
            Decision::Rework => task::send_back(&request).map(|_| Effect::SentBack),
            Decision::Pass => effect_of(cx, landing::pass(&request)?.outcome),
        }
    }
}

/// Lands a task whose pass is on record already, and so needs no reviewer.
pub fn land_approved(
    cx: &Context,
    ns: &NamespaceId,
    id: &TaskId,
    overseer: &dyn Overseer,
) -> Result<Effect, Setback> {
    overseer.enters(Activity::Landing);
    let landed = landing::resume(cx, ns, id).and_then(|pending| match pending {
        Some(pending) => effect_of(cx, pending.land(cx)?.outcome).map(Some),
        None => Ok(None),
    });
    match landed {
        Ok(effect) => effect.ok_or(Setback::Overtaken),
        Err(_) if cx.call.shutting_down() => Err(Setback::Interrupted),
        Err(refusal) => Err(Setback::of_refusal(refusal)),
    }
}

fn effect_of(cx: &Context, outcome: landing::PassOutcome) -> Result<Effect> {
    match outcome {
        landing::PassOutcome::Landed { kept, .. } => {
            kept.into_iter().for_each(|kept| cx.warn(kept));
            Ok(Effect::Landed)
        }
        landing::PassOutcome::SentBack(failure) => Ok(Effect::CouldNotLand(failure)),
        landing::PassOutcome::Refused(error) => Err(error),
    }
}

/// The task's worktree, if it is its own and holds exactly `commit`.
fn pristine_worktree(repo: &Repo, task: &Task, commit: &CommitId) -> Option<Repo> {
    let (checkout, worktree) = workspace::open_worktree(repo, task).ok()?;
    let is_pristine =
        worktree.head().ok()?.commit? == *commit && worktree.dirty_files().ok()?.is_empty();
    (is_pristine && !checkout.is_shared()).then_some(worktree)
}
