//! What one job's thread does: a worker's or a reviewer's tree from the claim to the end, or a landing alone.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use super::event::Event;
use super::options::{Interrupt, Run};
use crate::error::{Error, Result};
use crate::model::live_run::Activity;
use crate::model::{Task, TaskId};
use crate::ops::attempt::{
    self, AgentRole, Attempt, Effect, NextTry, Order, Overseer, Session, Setback,
};
use crate::ops::views::lookup;
use crate::ops::workspace::BranchHealth;
use crate::ops::{Call, Context, Listener, workflow};

const LOOK_UP_EVERY: Duration = Duration::from_millis(200);

/// What threads send to the conductor.
pub enum Message {
    Event(Event),
    /// The task has passed its review, and its job waits for leave to land it.
    ReadyToLand(TaskId),
    JobEnded(TaskId, JobEnd),
    BranchChecked(Result<BranchHealth>),
    WorkflowPaused(String, Result<()>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    Agent(AgentRole),
    /// Its pass is on record.
    Land,
}

pub enum JobEnd {
    /// With the attempt's record, if there is one.
    Tried(Result<Effect, Setback>, Option<Box<Attempt>>),
    Parked(String),
    /// It has had its tries at mending a red branch, which is no reason to park it.
    CannotMend,
}

pub struct Job {
    pub task: Task,
    pub duty: Duty,
    pub budget_usd: Option<f64>,
    pub is_branch_red: bool,
    pub leave_to_land: Receiver<()>,
}

impl Job {
    pub(super) fn run(self, cx: &Context, run: &Run, messages: &Sender<Message>) {
        let task_id = self.task.id.clone();
        let reporter = Reporter {
            task_id: task_id.clone(),
            messages: messages.clone(),
            interrupt: run.interrupt.clone(),
        };
        let mut cx = cx.clone();
        cx.call = Call {
            listener: Some(Arc::new(reporter.clone())),
            ..Call::default()
        };
        let end = without_panic(|| self.perform(&cx, run, reporter));
        let end = end.unwrap_or_else(|error| JobEnd::Tried(Err(Setback::of_refusal(error)), None));
        messages.send(Message::JobEnded(task_id, end)).ok();
    }

    fn perform(self, cx: &Context, run: &Run, reporter: Reporter) -> Result<JobEnd> {
        let Self {
            task,
            duty,
            budget_usd,
            is_branch_red,
            leave_to_land,
        } = self;
        let (ns, options) = (&task.namespace_id, run.options);
        let started = |number| Event::Started {
            task_id: task.id.clone(),
            title: task.title.clone(),
            number,
        };
        let link = Link {
            reporter,
            leave_to_land,
            has_asked: Cell::new(false),
        };
        let Duty::Agent(role) = duty else {
            link.reporter.tell(started(1));
            return Ok(JobEnd::Tried(
                attempt::land_approved(cx, ns, &task.id, &link),
                None,
            ));
        };
        let must_mend_branch = is_branch_red && role == AgentRole::Worker;
        match attempt::next_try(cx, &task, role, options.attempts)? {
            NextTry::Number(number) => link.reporter.tell(started(number)),
            NextTry::NoneLeft(_) if must_mend_branch => return Ok(JobEnd::CannotMend),
            NextTry::NoneLeft(reason) => {
                return attempt::park(cx, ns, &task.id, &reason).map(|()| JobEnd::Parked(reason));
            }
        }
        let persona = if role == AgentRole::Reviewer {
            run.reviewer.clone()
        } else {
            None
        };
        let worker_id = persona
            .clone()
            .unwrap_or_else(|| task.assigned_worker.clone());
        let order = Order {
            namespace_id: ns.clone(),
            dag_id: task.dag_id.clone(),
            task_id: task.id.clone(),
            role,
            persona,
            // Asked anew each time, so that turning a flag off stops the next agent.
            runtime: attempt::runtime(cx, ns, Some(run.runtime_of(role)))?,
            time_limit: options.time_limit,
            budget_usd,
            run_id: options.run_id.clone(),
            must_mend_branch,
            overseer: Box::new(link),
        };
        let finished = Session::conduct(cx, order, |session| {
            run.trees
                .run_to_completion(cx, session, role, &task, &worker_id)
        })?;
        if matches!(finished.end, Ok(Effect::Submitted)) {
            workflow::after_submit(cx, &run.record.namespace, &lookup::task(cx, ns, &task.id)?);
        }
        Ok(JobEnd::Tried(
            finished.end,
            Some(Box::new(finished.attempt)),
        ))
    }
}

/// A thread that panicked without a word would be waited for for ever.
pub fn without_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::internal("A job of the runner panicked.")))
}

/// Passes on what the job's operations say they are waiting for.
#[derive(Clone)]
struct Reporter {
    task_id: TaskId,
    messages: Sender<Message>,
    interrupt: Interrupt,
}

impl Reporter {
    fn tell(&self, event: Event) {
        self.messages.send(Message::Event(event)).ok();
    }
}

impl Listener for Reporter {
    fn progress(&self, what: &str) {
        self.tell(Event::Doing {
            task_id: self.task_id.clone(),
            what: what.to_owned(),
        });
    }

    fn cancelled(&self) -> bool {
        self.interrupt.is_raised()
    }

    fn shutting_down(&self) -> bool {
        self.interrupt.is_raised()
    }
}

/// The attempt's line to the conductor.
struct Link {
    reporter: Reporter,
    leave_to_land: Receiver<()>,
    has_asked: Cell<bool>,
}

impl Overseer for Link {
    fn enters(&self, activity: Activity) {
        self.reporter.tell(Event::Entered {
            task_id: self.reporter.task_id.clone(),
            activity,
        });
    }

    fn lets_land(&self) -> bool {
        if !self.has_asked.replace(true) {
            self.reporter
                .messages
                .send(Message::ReadyToLand(self.reporter.task_id.clone()))
                .ok();
        }
        self.leave_to_land.recv_timeout(LOOK_UP_EVERY).is_ok()
    }
}
