//! An attempt at a task while it lasts: the claim, the steps that a tree asks for, and the judgement at the end.
//!
//! A step that goes wrong notes a typed `Setback` here and hands the tree a plain error. The setback is what counts: a
//! project's tree may go on past a failed step, but never to hand in that agent's work.

use std::path::Path;
use std::time::Instant;

use super::agent::{Agent, Answer};
use super::instructions;
use super::order::Order;
use super::recovery::{close, holds};
use super::setback::Setback;
use crate::error::{Code, Error, Fault, Result};
use crate::model::attempt::{AgentRole, Attempt, Outcome, last_failure};
use crate::model::live_run::Activity;
use crate::model::task::{Change, FailedLanding, Situation};
use crate::model::{CommitId, Namespace, Task, Transition};
use crate::ops::Context;
use crate::ops::base::change;
use crate::ops::situation::ProjectFacts;
use crate::ops::task::{self, Claim, ClaimArgs, ClaimRole, PromptArgs, TransitionRequest};
use crate::store::Db;

pub struct Finished {
    pub attempt: Attempt,
    pub end: Result<Effect, Setback>,
}

/// What a successful attempt did to its task.
pub enum Effect {
    Submitted,
    Landed,
    /// By the reviewer's verdict.
    SentBack,
    CouldNotLand(FailedLanding),
    /// Of an agent that is about no task.
    Answered,
}

pub struct Session {
    pub(super) agent: Agent,
    pub(super) namespace: Namespace,
    /// As it was when claimed.
    pub(super) task: Task,
    /// An interrupted attempt whose agent had finished, with nothing decided since.
    pub(super) unapplied: Option<Attempt>,
    pub(super) commit_message: Option<String>,
    pub(super) end: Option<Result<Effect, Setback>>,
    briefing: String,
}

impl Session {
    /// Claims the task, lets `steps` work on it, and records the end. The task is freed unless it has moved on.
    pub fn conduct(
        cx: &Context,
        order: Order,
        steps: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Finished> {
        let (ns, id, role) = (&order.namespace_id, &order.task_id, order.role);
        let (namespace, task, failure, unapplied) = cx.store.read(|db| {
            let earlier = db.attempts(ns, id)?;
            let failure = last_failure(&earlier, role).map(instructions::last_failure);
            Ok((
                db.namespace(ns)?,
                db.task(ns, id)?,
                failure,
                unapplied(db, &earlier, role)?,
            ))
        })?;
        let agent = Agent::enlist(cx, order)?;
        let mut session = Self {
            agent,
            namespace,
            task,
            unapplied,
            commit_message: None,
            end: None,
            briefing: String::new(),
        };
        if let Err(refusal) = session.claim() {
            return session.finish_unclaimed(refusal);
        }
        session.briefing.extend(failure);
        let stepped = steps(&mut session);
        let end = match (session.end.take(), stepped) {
            (Some(end), _) => end,
            (None, Ok(())) => Err(Setback::failed(
                "Its tree ended without a submit or a verdict.",
            )),
            (None, Err(error)) => Err(session.judge(error)),
        };
        session.finish(end)
    }

    fn claim(&mut self) -> Result<()> {
        let Agent {
            cx, order, attempt, ..
        } = &self.agent;
        let as_reviewer = order.role == AgentRole::Reviewer;
        let args = ClaimArgs {
            namespace_id: order.namespace_id.clone(),
            task_id: order.task_id.clone(),
            agent_id: attempt.agent_id.to_string(),
            role: Some(if as_reviewer {
                ClaimRole::Reviewer
            } else {
                ClaimRole::Worker
            }),
            spawned: true,
            ..ClaimArgs::default()
        };
        order.overseer.enters(Activity::Preparing);
        (self.task, self.briefing) = match task::claim(cx, args)? {
            Claim::Taken(claimed) => (claimed.task, claimed.briefing),
            Claim::Nothing { hint, .. } => {
                return Err(Error::new(
                    Code::Superseded,
                    "It could not be claimed.",
                    hint,
                ));
            }
        };
        if let Some(worker_id) = order
            .persona
            .clone()
            .filter(|it| as_reviewer || *it != self.task.assigned_worker)
        {
            let (namespace_id, task_id) = (order.namespace_id.clone(), order.task_id.clone());
            let asked = PromptArgs {
                namespace_id,
                worker_id,
                task_id,
                title: String::new(),
                as_reviewer,
            };
            self.briefing = format!("{}\n\n{}", task::prompt(cx, asked)?.prompt, self.briefing);
        }
        Ok(())
    }

    /// An attempt that never began leaves no record, unless the task itself was to blame.
    fn finish_unclaimed(self, refusal: Error) -> Result<Finished> {
        let (cx, task) = (self.agent.cx.clone(), &self.task);
        let survey = ProjectFacts::read(&cx, &self.namespace)?;
        let situation = cx
            .store
            .read(|db| survey.situation(db, &db.task(&task.namespace_id, &task.id)?))?;
        let is_still_open = matches!(
            situation,
            Situation::Startable | Situation::Reviewable { .. }
        );
        let setback = match refusal.fault {
            _ if self.agent.is_told_to_stop() => Setback::Interrupted,
            None if !is_still_open
                && self.is_overtaken()
                && cx.caller.workflow_run_id().is_none() =>
            {
                Setback::Overtaken
            }
            _ => Setback::of_refusal(refusal),
        };
        let finished = self.finish(Err(setback))?;
        if !finished.attempt.outcome.is_failure() {
            cx.store
                .write(|tx| tx.delete_attempt(finished.attempt.id))?;
        }
        Ok(finished)
    }

    fn finish(mut self, end: Result<Effect, Setback>) -> Result<Finished> {
        let mut attempt = Attempt {
            outcome: Outcome::Succeeded,
            ..self.agent.attempt.clone()
        };
        if let Err(setback) = &end {
            attempt.outcome = setback.outcome();
            // What was delivered before an interruption stands, with its words, for the next attempt to go on from.
            attempt.commit = attempt
                .commit
                .filter(|_| attempt.outcome == Outcome::Interrupted);
            if attempt.commit.is_none() {
                attempt.summary = setback.why();
            }
        }
        self.agent.attempt = close(&self.agent.cx, attempt)?;
        Ok(Finished {
            attempt: self.agent.attempt.clone(),
            end,
        })
    }

    /// Whose fault a refusal is.
    pub(super) fn judge(&self, refusal: Error) -> Setback {
        if self.agent.is_told_to_stop() {
            return Setback::Interrupted;
        } else if self.is_overtaken() {
            return Setback::Overtaken;
        }
        match Setback::of_refusal(refusal) {
            Setback::RedBranch(output) if self.agent.order.must_mend_branch => {
                Setback::failed(output)
            }
            setback => setback,
        }
    }

    /// Runs one step, unless an earlier one has gone wrong or the attempt should end.
    pub(super) fn step<T>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T, Setback>,
    ) -> Result<T> {
        let setback = match &self.end {
            Some(Err(earlier)) => earlier.clone(),
            _ if self.agent.is_told_to_stop() => Setback::Interrupted,
            _ => match step(self) {
                Ok(done) => return Ok(done),
                Err(setback) => setback,
            },
        };
        let error = Error::new(Code::CheckFailed, setback.why(), "See the attempt's log.")
            .with_fault(Fault::Task);
        self.end.get_or_insert(Err(setback));
        Err(error)
    }

    /// For a tree that is waiting between its steps.
    pub fn go_on(&mut self) -> Result<()> {
        self.step(|_| Ok(()))
    }

    /// Runs the agent in `dir` to its end, with `closing` after its briefing.
    pub(super) fn spawn(&mut self, dir: &Path, closing: &str) -> Result<Answer, Setback> {
        let mut pulse = self.pulse();
        self.agent
            .run(dir, [&self.briefing, closing].concat(), &mut || {
                pulse.is_overtaken()
            })
    }

    pub(super) fn pulse(&self) -> Pulse {
        let Agent {
            cx, attempt, order, ..
        } = &self.agent;
        Pulse {
            cx: cx.clone(),
            attempt: attempt.clone(),
            every: order.runtime.stale_after / 3,
            last: Instant::now(),
        }
    }

    fn is_overtaken(&self) -> bool {
        self.pulse().is_overtaken()
    }

    /// Records what the agent delivered, so that it need not run again if we are cut short.
    pub(super) fn note_delivery(&mut self, commit: CommitId) -> Result<(), Setback> {
        self.agent.attempt.commit = Some(commit);
        self.agent
            .cx
            .store
            .write(|tx| tx.save_attempt(&self.agent.attempt))
            .map_err(|error| self.judge(error))
    }

    pub(super) fn request<'a>(&self, cx: &'a Context) -> Result<TransitionRequest<'a>> {
        let agent = Some(self.agent.attempt.agent_id.clone());
        Ok(TransitionRequest::new(cx, &self.task.namespace_id, &self.task.id)?.by_agent(agent))
    }
}

/// Keeps an attempt's task from going stale.
pub(super) struct Pulse {
    cx: Context,
    attempt: Attempt,
    every: std::time::Duration,
    last: Instant,
}

impl Pulse {
    /// Whether the attempt has lost its task. A database that is busy for a moment is no sign of that.
    pub fn is_overtaken(&mut self) -> bool {
        let Self { cx, attempt, .. } = self;
        let (ns, id) = (&attempt.namespace_id, &attempt.task_id);
        if self.last.elapsed() >= self.every {
            self.last = Instant::now();
            let beat = |_: &Db, task: &Task| Ok(holds(attempt, task).then_some(Change::Heartbeat));
            change::decide_and_apply(cx, ns, id, &cx.author(""), beat).ok();
        }
        cx.store
            .read(|db| db.find_task(ns, id))
            .is_ok_and(|task| task.is_none_or(|task| !holds(attempt, &task)))
    }
}

/// After a panic the task is freed here, rather than left for the next look at abandoned attempts.
impl Drop for Session {
    fn drop(&mut self) {
        if self.agent.attempt.outcome == Outcome::Running {
            close(
                &self.agent.cx,
                Attempt {
                    outcome: Outcome::Interrupted,
                    ..self.agent.attempt.clone()
                },
            )
            .ok();
        }
    }
}

fn unapplied(db: &Db, earlier: &[Attempt], role: AgentRole) -> Result<Option<Attempt>> {
    let mut interrupted = earlier
        .iter()
        .rev()
        .take_while(|it| it.role == role && it.outcome == Outcome::Interrupted);
    let Some(delivered) = interrupted.find(|it| it.commit.is_some()) else {
        return Ok(None);
    };
    let history = db.history(&delivered.namespace_id, &delivered.task_id)?;
    let overtaken = history.iter().any(|event| {
        event.transition == Transition::Submit && event.timestamp > delivered.started_at
    });
    // A message that came later has to reach an agent.
    let task = db.task(&delivered.namespace_id, &delivered.task_id)?;
    let has_news = task.has_message_after(delivered.started_at);
    Ok((!overtaken && !has_news).then(|| delivered.clone()))
}
