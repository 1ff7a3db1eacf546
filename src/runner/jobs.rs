//! What a job's thread does: it performs the job that the scheduler ordered, and sends messages
//! about it to the driver.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::event::Event;
use super::options::{Interrupt, Run};
use crate::error::{Error, Result};
use crate::model::job::{AgentRole, JobFailure, JobSuccess, Subject};
use crate::model::live_run::Activity;
use crate::model::scheduler::{self, JobKind, JobOrder};
use crate::model::text::clip;
use crate::model::{Task, TaskId};
use crate::ops::job::final_review::{self, Standing};
use crate::ops::job::{self, JobListener, JobReport, JobSpec, Planner, Supervision};
use crate::ops::run::RunRecord;
use crate::ops::views::lookup;
use crate::ops::workflow::{self, RunArgs};
use crate::ops::{Context, Listener};
use crate::roles::Trees;

/// How long a job waits for the permission to land before it checks that it still has its task.
const PERMISSION_WAIT: Duration = Duration::from_millis(200);
const MAX_TITLE_BYTES: usize = 200;

/// What a run works on.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Goal(&'a Planner),
    Dag(&'a RunRecord, &'a Trees),
}

/// What a thread sends to the driver.
pub enum Message {
    Show(Event),
    Schedule(scheduler::Event),
    JobEnded(Subject, Box<JobReport>),
}

/// One job, ready to be moved to its thread.
pub struct JobThread<'a> {
    cx: Context,
    run: &'a Run<'a>,
    target: Target<'a>,
    order: JobOrder,
    link: Arc<Link>,
}

impl<'a> JobThread<'a> {
    pub fn new(
        run: &'a Run,
        target: Target<'a>,
        order: JobOrder,
        sender: Sender<Message>,
        permission_to_land: Receiver<()>,
    ) -> Self {
        let link = Arc::new(Link {
            subject: order.job.subject.clone(),
            sender,
            interrupt: run.interrupt.clone(),
            permission_to_land: Mutex::new((permission_to_land, false)),
        });
        let mut cx = run.cx.clone();
        cx.call.listener = Some(link.clone());
        Self {
            cx,
            run,
            target,
            order,
            link,
        }
    }

    pub fn run(self) {
        let report =
            catching_panic(|| self.perform()).unwrap_or_else(|error| Err(error.into()).into());
        self.link
            .send(Message::JobEnded(self.order.job.subject, Box::new(report)));
    }

    fn perform(&self) -> Result<JobReport> {
        let cx = &self.cx;
        let (record, trees) = match self.target {
            Target::Dag(record, trees) => (record, trees),
            Target::Goal(planner) => {
                let first_line = planner.input.request.latest().lines().next();
                self.announce(&clip(first_line.unwrap_or_default(), MAX_TITLE_BYTES));
                let spec = JobSpec {
                    commit: Some(planner.input.commit.clone()),
                    ..self.spec(AgentRole::Planner)?
                };
                return Ok(job::run(cx, spec, |job| planner.plan(job)));
            }
        };
        if let Some(task_id) = self.order.job.subject.task_id() {
            return self.perform_on_task(record, trees, task_id);
        }
        let is_forced = self.run.options.final_review == Some(true);
        let Standing::Due(span) =
            final_review::standing(cx, &record.namespace, &record.dag, is_forced)?
        else {
            return Ok(Err(JobFailure::Superseded(
                "The branch has been reviewed already.".into(),
            ))
            .into());
        };
        self.announce("the whole change");
        let spec = JobSpec {
            commit: Some(span.tip.clone()),
            ..self.spec(AgentRole::FinalReview)?
        };
        Ok(job::run(cx, spec, |job| {
            final_review::review(job, &record.dag, &span)
        }))
    }

    fn perform_on_task(&self, record: &RunRecord, trees: &Trees, id: &TaskId) -> Result<JobReport> {
        let cx = &self.cx;
        let ns = &record.namespace.id;
        let Task {
            title,
            assigned_worker,
            ..
        } = lookup::task(cx, ns, id)?;
        self.announce(&title);
        let role = match &self.order.job.kind {
            JobKind::Agent(role) => *role,
            JobKind::Landing => {
                self.link.begins(Activity::Landing);
                return Ok(job::land_approved(cx, ns, id).into());
            }
            JobKind::WorkflowAgent(run_id) => {
                let args = RunArgs {
                    namespace_id: ns.clone(),
                    run_id: run_id.clone(),
                };
                return workflow::run_agent_step(cx, &args, self.supervision());
            }
        };
        let spec = self.spec(role)?;
        let worker_id = spec.persona.clone().unwrap_or(assigned_worker);
        let report = job::run(cx, spec, |job| {
            trees.run_job(cx, job.claim()?, role, &worker_id)
        });
        if matches!(report.result, Ok(JobSuccess::Submitted)) {
            workflow::after_submit(cx, &record.namespace, &lookup::task(cx, ns, id)?);
        }
        Ok(report)
    }

    fn announce(&self, title: &str) {
        self.link.send(Message::Show(Event::Started {
            subject: self.order.job.subject.clone(),
            title: title.to_owned(),
            attempt: self.order.job.attempts_used + 1,
        }));
    }

    fn spec(&self, role: AgentRole) -> Result<JobSpec> {
        let Run {
            options,
            runtimes,
            reviewer,
            ..
        } = self.run;
        let ns = &options.namespace_id;
        Ok(JobSpec {
            namespace_id: ns.clone(),
            dag_id: match self.target {
                Target::Goal(_) => None,
                Target::Dag(record, _) => Some(record.dag.id.clone()),
            },
            subject: self.order.job.subject.clone(),
            commit: None,
            role,
            persona: reviewer
                .clone()
                .filter(|_| role.as_seen_by_agent() == AgentRole::Reviewer),
            // The configuration is read for each job, so disabling a runtime stops the next agent.
            runtime: job::runtime(&self.cx, ns, Some(runtimes.of_role(role)))?,
            time_limit: options.time_limit,
            must_fix_branch: self.order.must_fix_branch,
            supervision: self.supervision(),
        })
    }

    fn supervision(&self) -> Supervision {
        let options = self.run.options;
        Supervision {
            run_id: Some(options.run_id.clone()),
            is_last_attempt: self.order.job.attempts_used + 1 >= options.attempts,
            combines_reviews: options.final_review.is_none(),
            allowance: self.order.allowance,
            listener: self.link.clone(),
        }
    }
}

/// Turns a panic into an error. The driver would otherwise wait for the thread's message forever.
pub fn catching_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::internal("A thread of the runner panicked.")))
}

/// A job's connection to the driver.
struct Link {
    subject: Subject,
    sender: Sender<Message>,
    interrupt: Interrupt,
    /// The channel on which the permission arrives, and whether the job has asked for it.
    permission_to_land: Mutex<(Receiver<()>, bool)>,
}

impl Link {
    fn send(&self, message: Message) {
        self.sender.send(message).ok();
    }
}

impl Listener for Link {
    fn progress(&self, message: &str) {
        self.send(Message::Show(Event::Doing(
            self.subject.clone(),
            message.to_owned(),
        )));
    }

    fn cancelled(&self) -> bool {
        self.interrupt.is_raised()
    }

    fn shutting_down(&self) -> bool {
        self.interrupt.is_raised()
    }
}

impl JobListener for Link {
    fn begins(&self, activity: Activity) {
        self.send(Message::Show(Event::Entered(
            self.subject.clone(),
            activity,
        )));
    }

    fn may_land(&self) -> bool {
        let mut state = self
            .permission_to_land
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (permission, has_asked) = &mut *state;
        if !std::mem::replace(has_asked, true) {
            self.send(Message::Schedule(scheduler::Event::ReadyToLand(
                self.subject.clone(),
            )));
        }
        permission.recv_timeout(PERMISSION_WAIT).is_ok()
    }
}
