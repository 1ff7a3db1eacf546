//! Updates the scheduler's state for each event. Above all, this file decides what follows from
//! each class of failure:
//!
//! | Failure | What follows |
//! |---|---|
//! | The task's own | The job has recorded a failed attempt. The next snapshot shows it |
//! | A red branch | The task waits until the branch is green |
//! | An outage | The affected resource is retried with backoff |
//! | Needs a person | An obstacle pauses the affected jobs, and becomes an inbox item |

use super::branch::Branch;
use super::pauses::{PROOF_OF_WORK, Scope};
use super::protocol::{Action, DagAction, Event};
use super::snapshot::Snapshot;
use super::state::{RunningJob, Scheduler, Stage};
use crate::model::backoff::Moment;
use crate::model::check::BranchHealth;
use crate::model::job::{FailureKind, JobFailure, JobResult, JobSuccess, Obstacle, Subject};

impl Scheduler {
    /// Handles one event that happened at `now`, and returns what the runner must do.
    pub fn step(&mut self, event: Event, now: Moment) -> Vec<Action> {
        self.now = now;
        let mut actions = Vec::new();
        match event {
            Event::Observed(snapshot) => {
                self.observe(snapshot, &mut actions);
                self.start_what_needs_no_leader(&mut actions);
                if self.settings.asks_leader && !self.is_stopping() {
                    actions.push(Action::OnDag(DagAction::AskLeader(self.pending_agents())));
                } else {
                    self.start_agents(&mut actions);
                    self.end_if_idle(&mut actions);
                }
            }
            Event::LeaderAnswered(answer) => {
                self.leader = answer;
                self.start_agents(&mut actions);
                self.end_if_idle(&mut actions);
            }
            Event::Launched(subject) => {
                self.update_job(&subject, |job| job.launched_at = Some(now))
            }
            Event::ReadyToLand(subject) => {
                self.update_job(&subject, |job| job.stage = Stage::ReadyToLand);
            }
            Event::JobEnded {
                subject,
                result,
                attempt_id,
                has_finished_work,
            } => {
                if let Some(job) = self.jobs.remove(&subject) {
                    self.learn_what_works(&job, &result, attempt_id);
                    self.job_ended(job, result, has_finished_work, &mut actions);
                }
            }
            Event::BranchChecked(result) => self.branch_checked(result, &mut actions),
            Event::WorkflowAdvanced(run_id, result) => {
                let started_at = self.workflows.remove(&run_id).unwrap_or(now);
                let scope = Scope::WorkflowRun(run_id);
                match result {
                    Ok(()) => self.pauses.end(&scope, started_at),
                    Err(failure) => self.pause(failure, scope, started_at, true, &mut actions),
                }
            }
            Event::RunnerFailed(failure) => {
                if !self.pauses.is_paused(&Scope::MACHINE, now) {
                    self.pause(failure, Scope::MACHINE, now, true, &mut actions);
                }
                self.end_if_unable_to_observe(&mut actions);
            }
            Event::Interrupted => self.is_interrupted = true,
        }
        actions
    }

    fn update_job(&mut self, subject: &Subject, update: impl FnOnce(&mut RunningJob)) {
        self.jobs.get_mut(subject).map(update);
    }

    /// Replaces the snapshot, and ends the pauses whose cause may have gone.
    fn observe(&mut self, mut snapshot: Snapshot, actions: &mut Vec<Action>) {
        // The emergency stop ends the run even if it is released before the jobs have ended.
        snapshot.emergency_stop = self
            .snapshot
            .emergency_stop
            .clone()
            .or(snapshot.emergency_stop);
        let earlier = std::mem::replace(&mut self.snapshot, snapshot);
        let just_ended = std::mem::take(&mut self.just_ended);
        let current = &self.snapshot;
        if current.emergency_stop.is_some() && earlier.emergency_stop.is_none() {
            actions.push(Action::StopJobs);
        }
        self.branch
            .observe(current, earlier.is_recorded_red, self.now);

        // Only a change to the obstacle's own subject or to the configuration counts. Any other
        // write to the database must not launch an agent that would fail again.
        let has_changed = |subject: &Subject| {
            let updated_at = |snapshot: &Snapshot| Some(snapshot.task(subject)?.updated_at);
            let is_own_change = self.jobs.contains_key(subject) || just_ended.contains(subject);
            let has_finished = subject.task_id().is_some() && current.task(subject).is_none();
            has_finished || (!is_own_change && updated_at(current) != updated_at(&earlier))
        };
        self.pauses.forget_obstacles(|scope| match scope {
            _ if current.config_version != earlier.config_version => true,
            Scope::Subject(subject) => has_changed(subject),
            Scope::WorkflowRun(run_id) => !current.due_workflows.contains(run_id),
            Scope::Resource(_) => false,
        });

        for (subject, job) in &mut self.jobs {
            if matches!(job.stage, Stage::Landing(_)) && current.task(subject).is_none() {
                job.stage = Stage::CleaningUp(self.now);
            }
            if job
                .launched_at
                .is_some_and(|at| at + PROOF_OF_WORK <= self.now)
            {
                // A wait for the machine remains, because the checks may still be unable to run.
                for scope in job.order.job.scopes() {
                    if scope != Scope::MACHINE || self.pauses.has_obstacle(&scope) {
                        self.pauses.end(&scope, job.started_at);
                    }
                }
            }
        }
    }

    /// Records what a job's result shows about its runtime and about the machine.
    fn learn_what_works(&mut self, job: &RunningJob, result: &JobResult, attempt_id: Option<i64>) {
        let subject = &job.order.job.subject;
        // Only these results need the setups and the checks to work.
        let has_used_machine = matches!(result, Ok(JobSuccess::Submitted | JobSuccess::Landed));
        if has_used_machine || (result.is_ok() && self.pauses.has_obstacle(&Scope::MACHINE)) {
            self.pauses.end(&Scope::MACHINE, job.started_at);
        }
        let runtime = job.order.job.runtime.as_ref();
        let Some(runtime) = runtime.filter(|_| job.launched_at.is_some()) else {
            return;
        };
        let detector = self.launch_failures.entry(runtime.clone()).or_default();
        match result {
            Err(JobFailure::Failed {
                reason,
                kind: FailureKind::AtLaunch,
            }) => detector.record_failure(subject.clone(), reason.clone(), attempt_id),
            Err(JobFailure::Interrupted | JobFailure::Superseded(_)) => {}
            Err(failure) if failure.concerns_runtime() => {}
            _ => {
                detector.record_work(subject);
                self.pauses.end(&Scope::runtime(runtime), job.started_at);
            }
        }
    }

    fn job_ended(
        &mut self,
        job: RunningJob,
        result: JobResult,
        has_finished_work: bool,
        actions: &mut Vec<Action>,
    ) {
        let subject = job.order.job.subject;
        let scope = Scope::Subject(subject.clone());
        self.just_ended.insert(subject.clone());
        if matches!(result, Err(JobFailure::Outage(_))) {
            *self.outages_met.entry(subject.clone()).or_default() += 1;
        } else {
            self.outages_met.remove(&subject);
        }
        if !matches!(result, Err(JobFailure::NeedsPerson(_, None))) {
            self.pauses.end(&scope, job.started_at);
        }
        match result {
            Err(JobFailure::RedBranch(output)) => {
                self.awaiting_green.insert(subject, output);
                self.branch
                    .record_failure(self.snapshot.tip.as_ref(), self.now);
            }
            Err(failure @ (JobFailure::Outage(_) | JobFailure::NeedsPerson(..))) => {
                let is_free_to_test = has_finished_work || job.launched_at.is_none();
                self.pause(failure, scope, job.started_at, is_free_to_test, actions);
            }
            _ => {}
        }
    }

    fn branch_checked(
        &mut self,
        result: Result<BranchHealth, JobFailure>,
        actions: &mut Vec<Action>,
    ) {
        let Branch::BeingChecked(started_at) = self.branch else {
            return;
        };
        match result {
            Ok(health) => {
                if health.is_green {
                    self.awaiting_green.clear();
                }
                self.pauses.end(&Scope::MACHINE, started_at);
                self.branch = Branch::after_check(health, self.now);
            }
            Err(failure) => {
                self.branch = Branch::InDoubt;
                self.pause(failure, Scope::MACHINE, started_at, true, actions);
            }
        }
    }

    /// Starts or extends the pause that `failure` calls for. `scope` applies unless the failure
    /// names a resource.
    fn pause(
        &mut self,
        failure: JobFailure,
        scope: Scope,
        started_at: Moment,
        is_free_to_test: bool,
        actions: &mut Vec<Action>,
    ) {
        let is_free_to_test = is_free_to_test && !failure.concerns_runtime();
        let (obstacle, resource) = match failure {
            _ if self.is_stopping() => return,
            JobFailure::Outage(outage) => {
                let wait_out = self.settings.wait_out;
                let wait = self
                    .pauses
                    .add_outage(outage, started_at, self.now, wait_out);
                actions.extend(wait.map(|(wait, is_news)| Action::ReportWait { wait, is_news }));
                return;
            }
            JobFailure::NeedsPerson(obstacle, resource) => (obstacle, resource),
            other => (Obstacle::new(other.reason(), "Fix the cause."), None),
        };
        let scope = resource.map_or(scope, Scope::Resource);
        self.pauses
            .add_obstacle(scope, obstacle, is_free_to_test, self.now);
    }
}
