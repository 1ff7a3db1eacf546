//! The loop of a run: it ticks the leader tree, which starts jobs, and waits for them.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::Duration;

use super::job::{End, Job};
use super::launches::Launches;
use super::{Ending, Event, Progress, Run};
use crate::bt::{Blackboard, Memory, Status};
use crate::error::{Code, Error, Result};
use crate::model::{Role, TaskId};
use crate::ops::attempt::{self, Need, Outcome};
use crate::ops::base::holds::Holds;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::views::{self, NeedKind};
use crate::ops::{Context, Listener, workflow};
use crate::roles;

const POLL: Duration = Duration::from_millis(200);

pub enum Message {
    Event(Event),
    JobEnded(TaskId, Result<End>),
    WorkflowPaused(String, Result<()>),
}

pub struct Conductor<'scope, 'env> {
    cx: &'env Context,
    run: &'env Run<'env>,
    scope: &'scope Scope<'scope, 'env>,
    tell: &'env mut (dyn FnMut(Event) + 'env),
    outbox: Sender<Message>,
    inbox: Receiver<Message>,
    leader_memory: Memory,
    /// The tasks and the workflow runs that have a thread.
    busy_tasks: BTreeSet<TaskId>,
    busy_workflows: BTreeSet<String>,
    /// What was refused for a reason that trying again would not mend.
    refused_tasks: BTreeMap<TaskId, Error>,
    refused_workflows: BTreeMap<String, Error>,
    leader_failure: Option<Error>,
    /// The refusal that told of the emergency stop.
    stopped: Option<Error>,
    launches: Launches,
    progress: Progress,
}

impl<'scope, 'env> Conductor<'scope, 'env> {
    pub(super) fn new(
        cx: &'env Context,
        run: &'env Run,
        scope: &'scope Scope<'scope, 'env>,
        tell: &'env mut dyn FnMut(Event),
    ) -> Self {
        let (outbox, inbox) = mpsc::channel();
        Self {
            cx,
            run,
            scope,
            tell,
            outbox,
            inbox,
            leader_memory: Memory::default(),
            busy_tasks: BTreeSet::new(),
            busy_workflows: BTreeSet::new(),
            refused_tasks: BTreeMap::new(),
            refused_workflows: BTreeMap::new(),
            leader_failure: None,
            stopped: None,
            launches: Launches::default(),
            progress: Progress::default(),
        }
    }

    /// Goes on until nothing more can be done, and returns what is then needed of a person.
    pub fn conduct(mut self) -> Result<(Ending, Progress, Vec<Need>)> {
        // The scope waits for the jobs, so on an error they must be told to end.
        self.go_on_while_possible().inspect_err(|_| self.run.interrupt.raise())?;
        for failed in self.launches.hopeless() {
            attempt::rejudge(self.cx, failed, Outcome::LaunchFailed)?;
        }
        let needs = self.needs()?;
        Ok(match needs.is_empty() {
            true => (Ending::Done, self.progress, needs),
            false if self.run.interrupt.cancelled() && self.stopped.is_none() => {
                (Ending::Interrupted, self.progress, Vec::new())
            }
            false => (Ending::NeedsPerson, self.progress, needs),
        })
    }

    fn go_on_while_possible(&mut self) -> Result<()> {
        let (ns, dag_id) = (&self.run.options.namespace_id, &self.run.dag_id);
        let mut watch = self.cx.store.watch()?;
        let mut tick_due = true;
        loop {
            attempt::recover(self.cx, ns)?;
            self.heed_emergency_stop()?;
            // Asked before looking for changes, so that what a workflow did just before it came to rest is seen.
            let holds = Holds::read(self.cx, &self.cx.store.read(|db| db.namespace(ns))?)?;
            let workflows_move = self.cx.store.read(|db| holds.any_run_moves(db, Some(dag_id)))?;
            tick_due |= watch.changed()?;
            if tick_due {
                let (counts, cost_usd) = attempt::standing(self.cx, ns, dag_id)?;
                self.progress = Progress { done: counts.done, total: counts.done + counts.unfinished(), cost_usd };
            }
            if self.launches.len() > 0 {
                let next = self.next(Role::Worker)?;
                self.launches.has_untried = next.is_some_and(|id| self.launches.failures_of(&id) == 0);
            }
            let may_start = !self.run.interrupt.cancelled() && self.halt().is_none();
            if may_start {
                self.advance_workflows()?;
                tick_due = tick_due && self.lead()? == Status::Running;
            }
            self.cx.take_warnings().into_iter().for_each(|warning| (self.tell)(Event::Warning(warning)));
            (self.tell)(Event::Progress(self.progress));
            let expects_more = may_start && (tick_due || workflows_move && self.refused_workflows.is_empty());
            if self.threads() == 0 && !expects_more {
                return Ok(());
            }
            let first = self.inbox.recv_timeout(POLL).ok();
            for message in first.into_iter().chain(self.inbox.try_iter()).collect::<Vec<_>>() {
                tick_due |= !matches!(message, Message::Event(_));
                self.receive(message)?;
            }
        }
    }

    /// It acts like Ctrl-C, so that checks and landings end too.
    fn heed_emergency_stop(&mut self) -> Result<()> {
        match self.cx.store.read(guard_not_stopped) {
            Err(refusal) if refusal.code == Code::Stopped => {
                self.stopped = Some(refusal);
                self.run.interrupt.raise();
                Ok(())
            }
            other => other,
        }
    }

    fn threads(&self) -> usize {
        self.busy_tasks.len() + self.busy_workflows.len()
    }

    /// Why no more agents may start, if so. Those that are running may yet lift it.
    fn halt(&self) -> Option<Need> {
        if let Some(stopped) = &self.stopped {
            let reason = format!("The run is stopped: {}", stopped.message);
            return Some(Need::of_run(reason, "Run `agentflow stop --release`, then run again."));
        }
        if let Some(attempt) = self.launches.hopeless().last() {
            let reason = format!("Agents keep failing at launch. {}", attempt.summary);
            let hint = format!("Check that {} starts, is logged in and has quota, then run again.", self.run.runtime);
            return Some(Need::of_run(reason, hint));
        }
        let limit = self.run.options.max_cost_usd?;
        (self.budget_left()? <= 0.0).then(|| {
            let reason = format!("The cost limit of ${limit:.2} (--max-cost) is reached.");
            Need::of_run(reason, "Run again to spend more.")
        })
    }

    fn budget_left(&self) -> Option<f64> {
        Some(self.run.options.max_cost_usd? - self.progress.cost_usd.unwrap_or(0.0))
    }

    /// Ticks the leader tree for as long as it starts jobs and there is room for them.
    fn lead(&mut self) -> Result<Status> {
        let (cx, run) = (self.cx, self.run);
        let mut status = Status::Success;
        while self.threads() < run.options.jobs {
            let (before, mut memory) = (self.threads(), std::mem::take(&mut self.leader_memory));
            let mut board = Blackboard::default();
            board.set("namespace_id", &*run.options.namespace_id);
            board.set("dag_id", &*run.dag_id);
            let tick = run.trees.tick_with(cx, roles::LEADER, &mut memory, board, &mut |name, _| match name {
                "dispatch_task" => Some(self.start(Role::Worker)),
                "monitor_tasks" => Some(self.start(Role::Reviewer)),
                _ => None,
            })?;
            (self.leader_memory, status) = (memory, tick.status);
            let mut errors = tick.errors.into_iter().map(|failure| failure.error);
            self.leader_failure = errors.find(|error| status == Status::Failure && error.code != Code::Busy);
            if self.threads() == before {
                break;
            }
        }
        Ok(status)
    }

    /// Fails with `busy` when there is nothing to start in this role now.
    fn start(&mut self, role: Role) -> Result<()> {
        // Reviews go first: landing early unblocks dependents and keeps conflicts few.
        let may_start =
            self.threads() < self.run.options.jobs && (role == Role::Reviewer || self.next(Role::Reviewer)?.is_none());
        let Some(task_id) = self.next(role)?.filter(|_| may_start) else {
            return Err(Error::new(
                Code::Busy,
                format!("No {role} can start now."),
                "Tick again when a job has ended.",
            ));
        };
        self.busy_tasks.insert(task_id.clone());
        let job = Job { task_id: task_id.clone(), role, budget_usd: self.budget_left() };
        let (cx, run, outbox) = (self.cx, self.run, self.outbox.clone());
        self.scope.spawn(move || {
            let end = guarded(|| job.run(cx, run, &outbox));
            outbox.send(Message::JobEnded(task_id, end)).ok();
        });
        Ok(())
    }

    fn next(&self, role: Role) -> Result<Option<TaskId>> {
        let is_free = |id: &TaskId| !self.busy_tasks.contains(id) && !self.refused_tasks.contains_key(id);
        let (ns, most) = (&self.run.options.namespace_id, self.launches.len() + 1);
        let waiting = attempt::waiting_for(self.cx, ns, &self.run.dag_id, role, is_free, most)?;
        Ok(waiting.into_iter().min_by_key(|id| self.launches.failures_of(id)))
    }

    fn advance_workflows(&mut self) -> Result<()> {
        for due in workflow::due(self.cx, Some(&self.run.options.namespace_id), Some(&self.run.dag_id))? {
            let run_id = due.run_id.to_string();
            let may_start = self.threads() < self.run.options.jobs && !self.refused_workflows.contains_key(&run_id);
            if may_start && self.busy_workflows.insert(run_id.clone()) {
                let (cx, outbox) = (self.cx, self.outbox.clone());
                self.scope.spawn(move || {
                    let advanced = guarded(|| workflow::advance(cx, due).map(drop));
                    outbox.send(Message::WorkflowPaused(run_id, advanced)).ok();
                });
            }
        }
        Ok(())
    }

    fn receive(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Event(event) => (self.tell)(event),
            Message::JobEnded(task_id, end) => {
                self.busy_tasks.remove(&task_id);
                match end {
                    Ok(End::Attempted(mut finished)) => {
                        let recorded = finished.attempt.clone();
                        self.launches.note(&mut finished);
                        attempt::rejudge(self.cx, &recorded, finished.attempt.outcome)?;
                        let log = attempt::log_path(self.cx, &finished.attempt);
                        (self.tell)(Event::Finished { finished, log });
                    }
                    Ok(End::Parked(reason)) => (self.tell)(Event::SetAside { task_id, reason }),
                    Err(error) => {
                        (self.tell)(Event::SetAside { task_id: task_id.clone(), reason: error.message.clone() });
                        // A task that a rival claimed first may come free, or be submitted, later.
                        if error.code != Code::Superseded {
                            self.refused_tasks.insert(task_id, error);
                        }
                    }
                }
            }
            Message::WorkflowPaused(run_id, advanced) => {
                self.busy_workflows.remove(&run_id);
                self.refused_workflows.extend(advanced.err().map(|error| (run_id, error)));
            }
        }
        Ok(())
    }

    fn needs(&self) -> Result<Vec<Need>> {
        let (ns, dag_id) = (&self.run.options.namespace_id, &self.run.dag_id);
        let listed = views::needs(self.cx, ns)?.listed.into_iter();
        let listed =
            listed.filter(|need| need.dag_id == *dag_id && !need.task_id.is_empty() && need.kind != NeedKind::Review);
        let mut of_tasks: Vec<Need> = listed
            .map(|need| Need {
                task_id: Some(need.task_id),
                reason: need.detail,
                hint: format!("Run `{}`.", need.command),
            })
            .collect();
        for (id, error) in &self.refused_tasks {
            if !of_tasks.iter().any(|need| need.task_id.as_ref() == Some(id)) {
                of_tasks.push(Need { task_id: Some(id.clone()), ..Need::of_run(&error.message, &error.hint) });
            }
        }
        if self.cx.store.read(|db| db.count_tasks(ns, &crate::store::TaskFilter::dag(dag_id)))? == 0 {
            return Ok(vec![Need::of_run("The DAG has no tasks.", "Plan them with `agentflow task add TITLE`.")]);
        }
        if self.progress.done == self.progress.total {
            return Ok(of_tasks);
        }
        let errors = self.leader_failure.iter().chain(self.refused_workflows.values());
        let mut needs: Vec<Need> = self.halt().into_iter().collect();
        needs.extend(errors.map(|error| Need::of_run(&error.message, &error.hint)));
        needs.extend(of_tasks);
        if needs.is_empty() {
            let hint =
                "See `agentflow status`. A leader-default tree of your own needs dispatch_task and monitor_tasks.";
            needs.push(Need::of_run("Tasks remain, but the leader tree started no agent on them.", hint));
        }
        Ok(needs)
    }
}

/// A thread that panicked without a word would be waited for for ever.
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(Error::internal("A job of the runner panicked.")))
}
