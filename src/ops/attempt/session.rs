//! An attempt while it lasts: the claim, the agent's process, and the judgement at the end.

use std::path::Path;
use std::time::{Duration, Instant};

use super::closing::{close, holds};
use super::{Attempt, Outcome, Runtime, instructions, log_path};
use crate::agents::{Launch, Report, Trouble, Verdict};
use crate::error::{Code, Error, Result};
use crate::model::attempt::last_failure;
use crate::model::task::Change;
use crate::model::text::clip;
use crate::model::workflow::secrets::redact;
use crate::model::{
    CommitId, DeclaredRoute, Namespace, NamespaceId, Role, Task, TaskId, Timestamp, Transition, WorkerId, random_id,
};
use crate::ops::Context;
use crate::ops::base::change;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::task::{self, Claim, ClaimArgs, ClaimRole, Move, PromptArgs};
use crate::ops::workspace::operation;
use crate::process::{self, End, Group};
use crate::store::Db;

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(3600);

const SUMMARY_BYTES: usize = 6_000;

/// An agent that fails sooner than this has hardly begun.
const AT_ONCE: Duration = Duration::from_secs(15);

pub struct Order<'a> {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub role: Role,
    /// The worker whose prompt and model the agent gets, if not the task's own.
    pub persona: Option<WorkerId>,
    pub runtime: &'a Runtime,
    pub time_limit: Duration,
    pub budget_usd: Option<f64>,
}

pub struct Finished {
    pub attempt: Attempt,
    pub effect: Option<Effect>,
    /// The agent exited with an error right after it started.
    pub failed_at_once: bool,
}

/// What a successful attempt did to its task.
pub enum Effect {
    Submitted,
    Landed { reason: String },
    SentBack { reason: String },
    Conflict { reason: String },
}

pub struct Session<'a> {
    pub(super) cx: &'a Context,
    pub(super) order: Order<'a>,
    pub(super) namespace: Namespace,
    /// As it was when claimed.
    pub(super) task: Task,
    pub(super) attempt: Attempt,
    /// An interrupted attempt whose agent had finished, with nothing decided since.
    pub(super) unapplied: Option<Attempt>,
    pub(super) briefing: String,
    pub(super) verdict: Option<Verdict>,
    pub(super) effect: Option<Effect>,
    /// How and why the agent failed, if it did.
    pub(super) failure: Option<(Outcome, String)>,
    provider: String,
    failed_at_once: bool,
    go_on: &'a dyn Fn() -> bool,
}

impl<'a> Session<'a> {
    /// Claims the task. `go_on` is asked several times a second while the agent runs.
    pub fn begin(cx: &'a Context, order: Order<'a>, go_on: &'a dyn Fn() -> bool) -> Result<Self> {
        let (ns, id) = (&order.namespace_id, &order.task_id);
        let agent_id = random_id(&format!("{}-", order.role))?.into();
        // The record comes first, so that a crash never leaves a claim that nothing explains.
        let (namespace, route, earlier, unapplied, attempt) = cx.store.write(|tx| {
            guard_not_stopped(tx)?;
            let (route, earlier) = (route(tx, &order)?, tx.attempts(ns, id)?);
            let unapplied = unapplied(tx, &earlier, order.role)?;
            let mut attempt = Attempt {
                id: 0,
                namespace_id: ns.clone(),
                task_id: id.clone(),
                role: order.role,
                runtime: order.runtime.name.clone(),
                model: route.model.clone(),
                agent_id,
                started_at: Timestamp::now(),
                ended_at: None,
                outcome: Outcome::Running,
                summary: String::new(),
                commit: None,
                cost_usd: None,
            };
            attempt.id = tx.add_attempt(&attempt, &Group::current())?;
            Ok((tx.namespace(ns)?, route, earlier, unapplied, attempt))
        })?;
        let (task, mut briefing) = claim(cx, &order, &attempt).inspect_err(|refusal| {
            let never_began =
                Attempt { outcome: Outcome::Interrupted, summary: refusal.message.clone(), ..attempt.clone() };
            close(cx, &namespace, never_began).and_then(|_| cx.store.write(|tx| tx.delete_attempt(attempt.id))).ok();
        })?;
        briefing.extend(last_failure(&earlier, order.role).map(instructions::last_failure));
        Ok(Self {
            cx,
            order,
            namespace,
            task,
            attempt,
            unapplied,
            briefing,
            verdict: None,
            effect: None,
            failure: None,
            provider: route.provider,
            failed_at_once: false,
            go_on,
        })
    }

    pub fn guard_may_go_on(&self) -> Result<()> {
        if self.cx.call.shutting_down() || !(self.go_on)() {
            return Err(Error::new(Code::Stopped, "It was interrupted.", "Run the same command to go on."));
        }
        self.cx.store.read(guard_not_stopped)
    }

    /// Runs the agent in `dir` to its end. Anything but a clean end is an error.
    pub(super) fn spawn(&mut self, dir: &Path, closing: &str, guards_tree: bool) -> Result<Report> {
        self.guard_may_go_on()?;
        self.cx.call.step_aside();
        let command = self.command(dir, closing)?;
        let (cx, id) = (self.cx, self.attempt.id);
        let record = |group: &Group| cx.store.write(|tx| tx.set_attempt_child(id, group, guards_tree));
        let child = process::spawn_recorded(&command, record)
            .map_err(|error| self.fail(Outcome::LaunchFailed, &error.message))?;
        let (group, began) = (child.group(), Instant::now());

        let (mut stopped, mut last_beat) = (None, began);
        let outcome = child.wait(|| {
            // A database that is busy for a moment is no reason to end an agent.
            stopped =
                self.watch(&mut last_beat).err().filter(|error| !matches!(error.code, Code::Busy | Code::Storage));
            stopped.is_none()
        });
        group.end();

        let mut report = self.order.runtime.adapter.read(&outcome);
        report.last_words = redact(&report.last_words);
        self.attempt.cost_usd = [self.attempt.cost_usd, report.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
        let (outcome, why) = match (stopped, report.trouble.take()) {
            (Some(error), _) => (Outcome::Interrupted, error.message),
            _ if outcome.end == End::TimedOut => {
                let limit = humantime::format_duration(self.order.time_limit);
                (Outcome::TimedOut, format!("It was ended at its time limit of {limit}."))
            }
            (_, None) => return Ok(report),
            (_, Some(Trouble::OverBudget))
                if self.order.budget_usd.is_some() && report.cost_usd >= self.order.budget_usd =>
            {
                (Outcome::Interrupted, "It reached the run's cost limit.".to_owned())
            }
            (_, Some(Trouble::OverBudget)) => (Outcome::Failed, "It reached its cost limit.".to_owned()),
            (_, Some(Trouble::Unavailable(why))) => (Outcome::LaunchFailed, why),
            (_, Some(Trouble::Failed(why))) => {
                self.failed_at_once = began.elapsed() < AT_ONCE;
                (Outcome::Failed, why)
            }
        };
        Err(self.fail(outcome, &why))
    }

    fn command(&self, dir: &Path, closing: &str) -> Result<process::Command> {
        let Self { order, attempt, task, .. } = self;
        let launch = Launch {
            may_edit: order.role == Role::Worker,
            model: Some(attempt.model.as_str()).filter(|model| !model.is_empty()),
            budget_usd: order.budget_usd,
            ..order.runtime.launch()
        };
        let env = [
            ("AGENTFLOW_ROLE", order.role.to_string()),
            ("AGENTFLOW_NAMESPACE_ID", task.namespace_id.to_string()),
            ("AGENTFLOW_DAG_ID", task.dag_id.to_string()),
            ("AGENTFLOW_TASK_ID", task.id.to_string()),
            ("AGENTFLOW_AGENT_ID", attempt.agent_id.to_string()),
            ("AGENTFLOW_PROVIDER", self.provider.clone()),
            ("AGENTFLOW_MODEL", attempt.model.clone()),
            ("AGENTFLOW_SLOT", operation::slot(self.cx, dir)?.to_string()),
        ];
        Ok(process::Command {
            argv: order.runtime.adapter.command_line(&launch),
            dir: dir.to_owned(),
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            stdin: [&self.briefing, closing].concat().into_bytes(),
            timeout: order.time_limit,
            log: log_path(self.cx, attempt),
        })
    }

    /// Refuses once the agent should end, and keeps its task from going stale until then.
    fn watch(&self, last_beat: &mut Instant) -> Result<()> {
        self.guard_may_go_on()?;
        let current = |db: &Db| match db.find_task(&self.task.namespace_id, &self.task.id)? {
            Some(task) if holds(&self.attempt, &task) => Ok(task),
            _ => Err(Error::new(Code::Superseded, "Somebody else moved the task.", "See its history.")),
        };
        if last_beat.elapsed() < self.order.runtime.stale_after / 3 {
            return self.cx.store.read(current).map(drop);
        }
        *last_beat = Instant::now();
        let (ns, id) = (&self.task.namespace_id, &self.task.id);
        change::decide_and_apply(self.cx, ns, id, &self.cx.author(""), |db, _| {
            current(db).map(|_| Some(Change::SignOfLife))
        })
        .map(drop)
    }

    pub(super) fn fail(&mut self, outcome: Outcome, why: &str) -> Error {
        let why = clip(&redact(why), SUMMARY_BYTES).into_owned();
        self.failure = Some((outcome, why.clone()));
        Error::new(Code::CheckFailed, why, "See the attempt's log.")
    }

    /// Records what the agent delivered, so that it need not run again if we are cut short.
    pub(super) fn note_delivery(&mut self, commit: CommitId) -> Result<()> {
        self.attempt.commit = Some(commit);
        self.cx.store.write(|tx| tx.save_attempt(&self.attempt))
    }

    /// A move in the agent's name.
    pub(super) fn request(&self) -> Result<Move<'a>> {
        Ok(Move::new(self.cx, &self.task.namespace_id, &self.task.id)?.by_agent(Some(self.attempt.agent_id.clone())))
    }

    /// Records the end, given how the steps went, and frees the task unless it has moved on.
    /// An error is one that another attempt would only meet again.
    pub fn finish(mut self, steps: Result<()>) -> Result<Finished> {
        let is_stopping = self.guard_may_go_on().is_err();
        let mut obstacle = None;
        let (outcome, why) = match (self.failure.take(), steps) {
            _ if self.effect.is_some() => (Outcome::Succeeded, None),
            (Some((outcome, why)), _) => (outcome, Some(why)),
            (None, Ok(())) => (Outcome::Failed, Some("Its tree ended without a submit or a verdict.".to_owned())),
            (None, Err(error)) if !is_stopping && self.is_to_blame(&error) => {
                (Outcome::Failed, Some(redact(&error.message)))
            }
            (None, Err(error)) => {
                let why = self.attempt.commit.is_none().then(|| error.message.clone());
                let moved_on =
                    matches!(error.code, Code::Superseded | Code::InvalidTransition) && self.has_lost_the_task();
                obstacle = (!is_stopping && !moved_on).then_some(error);
                (Outcome::Interrupted, why)
            }
        };
        let summary = why.unwrap_or_else(|| self.attempt.summary.clone());
        let commit =
            self.attempt.commit.clone().filter(|_| matches!(outcome, Outcome::Succeeded | Outcome::Interrupted));
        let attempt = close(self.cx, &self.namespace, Attempt { outcome, summary, commit, ..self.attempt.clone() })?;
        self.attempt.outcome = attempt.outcome;
        let finished = Finished { attempt, effect: self.effect.take(), failed_at_once: self.failed_at_once };
        obstacle.map_or(Ok(finished), Err)
    }

    fn is_to_blame(&self, error: &Error) -> bool {
        use Code::*;
        self.order.role == Role::Worker
            && matches!(error.code, CheckFailed | MergeConflict | BranchMismatch | WorktreeDirty | Git)
    }

    fn has_lost_the_task(&self) -> bool {
        let task = self.cx.store.read(|db| db.task(&self.task.namespace_id, &self.task.id));
        task.is_ok_and(|task| !holds(&self.attempt, &task))
    }
}

/// This process lives on after a panic, so nobody else would take the attempt for abandoned.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        if self.attempt.outcome == Outcome::Running {
            close(self.cx, &self.namespace, Attempt { outcome: Outcome::Interrupted, ..self.attempt.clone() }).ok();
        }
    }
}

/// A task's declaration is for its worker; a reviewer has only its own.
fn route(db: &Db, order: &Order) -> Result<DeclaredRoute> {
    let (ns, is_worker) = (&order.namespace_id, order.role == Role::Worker);
    let task = db.task(ns, &order.task_id)?;
    let persona = order.persona.as_ref().or(is_worker.then_some(&task.assigned_worker));
    let profile = persona.map(|id| db.find_worker(ns, id)).transpose()?.flatten().map(|worker| worker.profile);
    let of_task = if is_worker { task.metadata.clone() } else { Default::default() };
    Ok(DeclaredRoute::of_task_or_worker(&of_task, &profile.unwrap_or_default().metadata))
}

fn unapplied(db: &Db, earlier: &[Attempt], role: Role) -> Result<Option<Attempt>> {
    let mut interrupted = earlier.iter().rev().take_while(|it| it.role == role && it.outcome == Outcome::Interrupted);
    let Some(delivered) = interrupted.find(|it| it.commit.is_some()) else { return Ok(None) };
    let history = db.history(&delivered.namespace_id, &delivered.task_id)?;
    let overtaken =
        history.iter().any(|event| event.transition == Transition::Submit && event.timestamp > delivered.started_at);
    Ok((!overtaken).then(|| delivered.clone()))
}

/// Returns the task as claimed, and its briefing.
fn claim(cx: &Context, order: &Order, attempt: &Attempt) -> Result<(Task, String)> {
    let (ns, id, as_reviewer) = (&order.namespace_id, &order.task_id, order.role == Role::Reviewer);
    let args = ClaimArgs {
        namespace_id: ns.clone(),
        task_id: id.clone(),
        agent_id: attempt.agent_id.to_string(),
        role: Some(if as_reviewer { ClaimRole::Reviewer } else { ClaimRole::Worker }),
        spawned: true,
        ..ClaimArgs::default()
    };
    let briefing = match task::claim(cx, args)? {
        Claim::Taken(claimed) => claimed.briefing,
        Claim::Nothing { hint, .. } => {
            return Err(Error::new(Code::Superseded, "The task could not be claimed.", hint));
        }
    };
    let task = cx.store.read(|db| db.task(ns, id))?;
    let Some(persona) = order.persona.clone().filter(|persona| as_reviewer || *persona != task.assigned_worker) else {
        return Ok((task, briefing));
    };
    let (namespace_id, task_id, title) = (ns.clone(), id.clone(), String::new());
    let prompt = task::prompt(cx, PromptArgs { namespace_id, worker_id: persona, task_id, title, as_reviewer })?;
    Ok((task, format!("{}\n\n{briefing}", prompt.prompt)))
}
