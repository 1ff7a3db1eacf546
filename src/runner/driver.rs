//! The loop that connects the scheduler to the world. It has the clock and the threads, and makes
//! no decisions. Each round:
//!
//! 1. Takes a snapshot and gives it to the scheduler.
//! 2. Performs the scheduler's actions. Anything slow gets a thread, which sends back a message.
//! 3. Waits for a message, a write to the database or a timer, and passes the messages on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::event::Event;
use super::jobs::{JobThread, Message, Target, catching_panic};
use super::options::{Interrupt, Run};
use crate::bt::TreeState;
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::job::{JobResult, Subject};
use crate::model::live_run::{Activity, LiveJob, Wait};
use crate::model::scheduler::{
    self, Action, DagAction, Ending, JobOrder, Scheduler, Settings, Snapshot, Status,
};
use crate::ops::job::JobReport;
use crate::ops::run::{self, RunRecord};
use crate::ops::workflow::{self, RunArgs};
use crate::ops::{Context, attempt, landing, workspace};
use crate::roles::Trees;
use crate::store::Watch;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The longest time between two snapshots. A claim can expire, and a branch can move, without a
/// write to the database.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(1);

/// Follows the goal or the DAG that is being driven: takes its snapshots and keeps its records.
pub trait Monitor {
    fn observe(&mut self) -> Result<Snapshot>;

    fn job_ended(&mut self, subject: &Subject, result: &JobResult);

    /// Called when an outage begins, or announces its end.
    fn outage_began(&mut self, _: &Wait) -> Result<()> {
        Ok(())
    }

    /// Called after each round.
    fn report(&mut self, _: &Activities, _tell: &mut dyn FnMut(Event)) -> Result<()> {
        Ok(())
    }
}

/// What a run is doing and waiting for.
pub struct Activities {
    pub status: Status,
    /// The waits of `status`, with the time of day.
    pub waits: Vec<Wait>,
    /// The jobs that work on tasks.
    pub jobs: Vec<LiveJob>,
}

/// Drives the target until the scheduler ends the run. Returns how it ended, and what it was
/// waiting for then.
pub fn drive(
    run: &Run,
    target: Target,
    settings: Settings,
    monitor: &mut dyn Monitor,
    tell: &mut dyn FnMut(Event),
) -> Result<(Ending, Status)> {
    let (sender, messages) = mpsc::channel();
    let watch = run.cx.store.watch()?;
    std::thread::scope(|scope| {
        let mut driver = Driver {
            run,
            target,
            monitor,
            tell,
            scope,
            sender,
            messages,
            watch,
            scheduler: Scheduler::new(settings),
            clock: Instant::now(),
            jobs: BTreeMap::new(),
            wait_times: BTreeMap::new(),
            leader_memory: TreeState::default(),
            stop_preparing: Interrupt::default(),
            stop_checking_ahead: Interrupt::default(),
            told_warnings: BTreeSet::new(),
            ending: None,
        };
        let ending = driver.run_to_end();
        // The scope waits for its threads, so whatever still runs must be told to end.
        driver.stop_preparing.raise();
        driver.stop_checking_ahead.raise();
        ending.inspect_err(|_| run.interrupt.raise())
    })
}

struct Driver<'scope, 'env> {
    run: &'env Run<'env>,
    target: Target<'env>,
    monitor: &'env mut dyn Monitor,
    tell: &'env mut dyn FnMut(Event),
    scope: &'scope Scope<'scope, 'env>,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    watch: Watch,
    scheduler: Scheduler,
    /// The start of the scheduler's monotonic clock.
    clock: Instant,
    jobs: BTreeMap<Subject, JobHandle>,
    /// The time of day of each planned retry.
    wait_times: BTreeMap<Duration, Timestamp>,
    leader_memory: TreeState,
    stop_preparing: Interrupt,
    stop_checking_ahead: Interrupt,
    /// Several jobs may notice the same thing, and the person is told of it once.
    told_warnings: BTreeSet<String>,
    ending: Option<Ending>,
}

/// The driver's end of a job's thread.
struct JobHandle {
    permission_to_land: Sender<()>,
    activity: Activity,
    since: Timestamp,
}

impl<'env> Driver<'_, 'env> {
    fn run_to_end(&mut self) -> Result<(Ending, Status)> {
        loop {
            if self.run.interrupt.is_raised() {
                self.step(scheduler::Event::Interrupted)?;
            }
            let snapshot = self.monitor.observe();
            let round =
                snapshot.and_then(|snapshot| self.step(scheduler::Event::Observed(snapshot)));
            self.endure(round)?;
            if let Some(ending) = self.ending {
                self.tick();
                return Ok((ending, self.scheduler.status()));
            }
            let reported = self.report();
            self.endure(reported)?;
            self.wait_for_news()?;
        }
    }

    /// Gives the scheduler an event, and performs all of its actions even if one of them fails.
    fn step(&mut self, event: scheduler::Event) -> Result<()> {
        let actions = self.scheduler.step(event, self.clock.elapsed());
        let results: Vec<_> = actions
            .into_iter()
            .map(|action| self.perform(action))
            .collect();
        results.into_iter().collect()
    }

    /// Lets the scheduler handle a failure of the runner's own work, such as a busy database or a
    /// full disk, while the agents continue. An error without a fault ends the run.
    fn endure(&mut self, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.fault.is_some() => {
                // Recording the wait may well fail for the same reason.
                self.step(scheduler::Event::RunnerFailed(error.into())).ok();
                Ok(())
            }
            other => other,
        }
    }

    fn report(&mut self) -> Result<()> {
        let status = self.scheduler.status();
        let time_of = |wait: &scheduler::Wait| self.wait_times.get(&wait.retry_at).copied();
        let waits = status
            .waits
            .iter()
            .filter_map(|wait| Some(Wait::new(&wait.reason, time_of(wait)?)));
        let jobs = self.jobs.iter().filter_map(|(subject, job)| {
            Some(LiveJob {
                task_id: subject.task_id()?.clone(),
                activity: job.activity,
                since: job.since,
            })
        });
        let activities = Activities {
            waits: waits.collect(),
            jobs: jobs.collect(),
            status,
        };
        let reported = self.monitor.report(&activities, self.tell);
        self.tick();
        reported
    }

    fn tick(&mut self) {
        for warning in self.run.cx.take_warnings() {
            if self.told_warnings.insert(warning.clone()) {
                (self.tell)(Event::Warning(warning));
            }
        }
        (self.tell)(Event::Tick);
    }

    /// Handles messages until there is a reason to take a new snapshot.
    fn wait_for_news(&mut self) -> Result<()> {
        let latest = self.clock.elapsed() + SNAPSHOT_INTERVAL;
        let deadline = self
            .scheduler
            .wakes_at()
            .map_or(latest, |time| time.min(latest));
        loop {
            let first = self.messages.recv_timeout(POLL_INTERVAL).ok();
            let messages: Vec<Message> =
                first.into_iter().chain(self.messages.try_iter()).collect();
            let mut has_news = false;
            for event in Vec::from_iter(
                messages
                    .into_iter()
                    .filter_map(|message| self.receive(message)),
            ) {
                let result = self.step(event);
                self.endure(result)?;
                has_news = true;
            }
            self.tick();
            let is_due = self.clock.elapsed() >= deadline || self.run.interrupt.is_raised();
            if self.watch.changed().unwrap_or(true) || has_news || is_due {
                return Ok(());
            }
        }
    }

    /// Shows a thread's message to the user, and returns the event for the scheduler, if any.
    fn receive(&mut self, message: Message) -> Option<scheduler::Event> {
        match message {
            Message::Show(Event::Entered(subject, activity)) => {
                let job = self.jobs.get_mut(&subject)?;
                job.activity = activity;
                job.since = Timestamp::now();
                (self.tell)(Event::Entered(subject.clone(), activity));
                activity
                    .is_agent_at_work()
                    .then_some(scheduler::Event::Launched(subject))
            }
            Message::Show(event) => {
                (self.tell)(event);
                None
            }
            Message::Schedule(event) => Some(event),
            Message::JobEnded(subject, report) => Some(self.job_ended(subject, *report)),
        }
    }

    fn job_ended(&mut self, subject: Subject, report: JobReport) -> scheduler::Event {
        let JobReport { result, attempt } = report;
        self.jobs.remove(&subject);
        self.monitor.job_ended(&subject, &result);
        let attempt = attempt.as_ref();
        (self.tell)(Event::Finished {
            subject: subject.clone(),
            result: result.clone(),
            summary: attempt
                .map(|attempt| attempt.own_text().to_owned())
                .unwrap_or_default(),
            log: attempt.and_then(|attempt| attempt::log_path(&self.run.cx, attempt)),
        });
        scheduler::Event::JobEnded {
            subject,
            result,
            attempt_id: attempt.map(|attempt| attempt.id),
            has_finished_work: attempt.is_some_and(|attempt| attempt.finished_work.is_some()),
        }
    }

    fn perform(&mut self, action: Action) -> Result<()> {
        match (action, self.target) {
            (Action::Start(order), _) => self.start_job(order),
            (Action::LetLand(subject), _) => {
                self.jobs
                    .get(&subject)
                    .map(|job| job.permission_to_land.send(()));
            }
            (Action::ExcuseAttempts(ids), _) => run::excuse_attempts(&self.run.cx, &ids)?,
            (Action::ReportWait { wait, is_news }, _) => {
                let until =
                    Timestamp::now().plus(wait.retry_at.saturating_sub(self.clock.elapsed()));
                self.wait_times.insert(wait.retry_at, until);
                let wait = Wait::new(&wait.reason, until);
                (self.tell)(Event::Waiting(wait.clone()));
                if is_news {
                    self.monitor.outage_began(&wait)?;
                }
            }
            (Action::StopJobs, _) => self.run.interrupt.raise(),
            (Action::End(ending), _) => self.ending = Some(ending),
            (Action::OnDag(action), Target::Dag(record, trees)) => {
                self.perform_on_dag(action, record, trees)?
            }
            (Action::OnDag(_), Target::Goal(_)) => {}
        }
        Ok(())
    }

    fn perform_on_dag(
        &mut self,
        action: DagAction,
        record: &'env RunRecord,
        trees: &Trees,
    ) -> Result<()> {
        let RunRecord { namespace, dag, .. } = record;
        let cx = &self.run.cx;
        match action {
            DagAction::Park(task_id, reason) => {
                record.park(cx, &task_id, &reason)?;
                (self.tell)(Event::Parked(task_id, reason));
            }
            DagAction::AskLeader(pending) => {
                let answer = trees.ask_leader(cx, &mut self.leader_memory, dag, pending)?;
                self.step(scheduler::Event::LeaderAnswered(answer))?;
            }
            DagAction::CheckBranch => {
                (self.tell)(Event::CheckingBranch);
                let sender = self.sender.clone();
                self.scope.spawn(move || {
                    let health = catching_panic(|| workspace::check_branch(cx, namespace, dag));
                    if let Ok(health) = &health {
                        let is_green = health.is_green;
                        sender
                            .send(Message::Show(Event::BranchChecked { is_green }))
                            .ok();
                    }
                    let event = scheduler::Event::BranchChecked(health.map_err(Into::into));
                    sender.send(Message::Schedule(event)).ok();
                });
            }
            DagAction::AdvanceWorkflow(run_id) => {
                let sender = self.sender.clone();
                self.scope.spawn(move || {
                    let args = RunArgs {
                        namespace_id: namespace.id.clone(),
                        run_id: run_id.clone(),
                    };
                    let result = catching_panic(|| workflow::advance(cx, args).map(drop));
                    let event =
                        scheduler::Event::WorkflowAdvanced(run_id, result.map_err(Into::into));
                    sender.send(Message::Schedule(event)).ok();
                });
            }
            DagAction::PrepareChecks => {
                let prepare = |cx: &Context| landing::prepare_checks(cx, namespace, dag);
                self.in_background(self.stop_preparing.clone(), prepare);
            }
            DagAction::CheckAhead(task_id) => {
                std::mem::take(&mut self.stop_checking_ahead).raise();
                if let Some(id) = task_id {
                    let check = move |cx: &Context| landing::check_ahead(cx, namespace, dag, &id);
                    self.in_background(self.stop_checking_ahead.clone(), check);
                }
            }
        }
        Ok(())
    }

    fn start_job(&mut self, order: JobOrder) {
        let (permission_to_land, permission) = mpsc::channel();
        let handle = JobHandle {
            permission_to_land,
            activity: Activity::Preparing,
            since: Timestamp::now(),
        };
        self.jobs.insert(order.job.subject.clone(), handle);
        let thread = JobThread::new(
            self.run,
            self.target,
            order,
            self.sender.clone(),
            permission,
        );
        self.scope.spawn(move || thread.run());
    }

    /// Does work that only saves time, until `stop` is raised. Its errors and warnings are dropped,
    /// because the landing that needs the work will meet them again.
    fn in_background(
        &self,
        stop: Interrupt,
        work: impl FnOnce(&Context) -> Result<()> + Send + 'env,
    ) {
        let cx = self.run.cx.for_call(self.run.cx.call.clone());
        let cx = cx.with_stop_condition(move || stop.is_raised());
        self.scope.spawn(move || catching_panic(|| work(&cx)).ok());
    }
}
