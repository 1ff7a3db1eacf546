//! Decides whether the run is over, and describes what it is waiting for.
//!
//! A run never stops without a cause that a person can see. Either a task has an inbox item of its
//! own, such as a question, or [`Status::obstacles`] names the cause.

use super::branch::Branch;
use super::launch_failures::launch_obstacle;
use super::order::{self, SchedulingState};
use super::pauses::{PROOF_OF_WORK, Scope, Wait};
use super::protocol::{Action, Ending, PendingAgents};
use super::snapshot::{DueJob, NextStep};
use super::state::{Scheduler, Stage};
use crate::model::TaskId;
use crate::model::backoff::Moment;
use crate::model::job::{Obstacle, Subject};

/// What a run is waiting for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub waits: Vec<Wait>,
    /// The problems that need a person, each with its task if it affects only one.
    pub obstacles: Vec<(Option<TaskId>, Obstacle)>,
    /// The tasks that wait for their turn, each with the task that must land first.
    pub awaiting_turn: Vec<(TaskId, TaskId)>,
    /// Whether nothing can happen until a person acts.
    pub is_waiting_for_person: bool,
}

impl Scheduler {
    /// Ends the run if nothing is running and nothing will happen by itself. With `--stay`, the run
    /// waits for a person instead.
    pub(super) fn end_if_idle(&mut self, actions: &mut Vec<Action>) {
        // A task without attempts is about to be parked, or its attempts to be excused.
        let has_exhausted_task = !self.is_stopping()
            && !self.pauses.is_paused(&Scope::MACHINE, self.now)
            && self
                .unstarted_jobs()
                .any(|job| job.subject.task_id().is_some() && !self.has_attempts_left(job));
        self.is_waiting_for_person = false;
        if self.is_busy()
            || self.expects_progress()
            || has_exhausted_task
            || actions
                .iter()
                .any(|action| matches!(action, Action::ExcuseAttempts(_)))
        {
            return;
        }
        if !self.jobs.is_empty() {
            // These jobs wait for their turn behind a task that nothing will move.
            for subject in Vec::from_iter(self.jobs.keys().cloned()) {
                self.let_land(subject, actions);
            }
            return;
        }
        let is_built = self.snapshot.next_steps().next().is_none() && self.branch.is_green();
        if is_built || self.snapshot.has_ended {
            actions.push(Action::End(Ending::Done));
        } else {
            self.stop_or_stay(actions);
        }
    }

    /// Ends the run if the runner cannot read the DAG, and waiting will not help.
    pub(super) fn end_if_unable_to_observe(&mut self, actions: &mut Vec<Action>) {
        let is_hopeless = self.is_stopping() || self.pauses.has_obstacle(&Scope::MACHINE);
        if !is_hopeless || self.is_busy() {
            return;
        } else if self.jobs.is_empty() {
            return self.stop_or_stay(actions);
        }
        for subject in Vec::from_iter(self.jobs.keys().cloned()) {
            self.let_land(subject, actions);
        }
    }

    fn stop_or_stay(&mut self, actions: &mut Vec<Action>) {
        // Only a new run brings a new budget, or new attempts at the final review.
        let whole = self.snapshot.whole.as_ref().and_then(NextStep::job);
        let can_be_helped = !self.is_stopping()
            && self.budget().exhausted().is_none()
            && whole.is_none_or(|job| self.has_attempts_left(job));
        if self.is_interrupted && self.snapshot.emergency_stop.is_none() {
            actions.push(Action::End(Ending::Interrupted));
        } else {
            self.is_waiting_for_person = true;
            if !self.settings.stay || !can_be_helped {
                actions.push(Action::End(Ending::NeedsPerson));
            }
        }
    }

    /// Returns whether a job, a workflow run or the check of the branch is at work.
    fn is_busy(&self) -> bool {
        self.jobs
            .values()
            .any(|job| job.stage != Stage::ReadyToLand)
            || !self.workflows.is_empty()
            || matches!(self.branch, Branch::BeingChecked(_))
    }

    /// Returns whether something will be able to start later, without a person's help.
    fn expects_progress(&self) -> bool {
        let is_waiting_out = |scope: &Scope| {
            self.pauses.is_paused(scope, self.now) && !self.pauses.has_obstacle(scope)
        };
        let only_waits_out = |job: &DueJob| {
            let can_be_paid = job.runtime.is_none() || self.budget().exhausted().is_none();
            let is_obstructed = job.scopes().any(|scope| {
                self.pauses.has_obstacle(&scope) && self.pauses.is_paused(&scope, self.now)
            });
            can_be_paid && !is_obstructed && job.scopes().any(|scope| is_waiting_out(&scope))
        };
        let needs_machine = self.branch == Branch::InDoubt
            || !self.snapshot.due_workflows.is_empty()
            || !self.jobs.is_empty();
        let is_elsewhere = self.snapshot.has_waiting_workflow
            || self
                .snapshot
                .next_steps()
                .any(|next| matches!(next, NextStep::Wait));
        !self.is_stopping()
            && (self.leader.is_running
                || is_elsewhere
                || self.unstarted_jobs().any(only_waits_out)
                || (needs_machine && is_waiting_out(&Scope::MACHINE)))
    }

    /// Returns when the scheduler next needs a snapshot even if nothing happens before then.
    pub fn wakes_at(&self) -> Option<Moment> {
        let of_jobs = self.jobs.values().flat_map(|job| {
            [
                job.imminent_until(),
                job.launched_at.map(|at| at + PROOF_OF_WORK),
            ]
        });
        let times = of_jobs.chain([self.branch.recheck_at()]).flatten();
        let times = times.chain(self.pauses.retry_times());
        let next = times.filter(|time| *time > self.now).min();
        self.leader.is_running.then_some(self.now).or(next)
    }

    pub fn status(&self) -> Status {
        Status {
            waits: self.pauses.waits(self.now),
            obstacles: self.obstacles(),
            awaiting_turn: self.awaiting_turn(),
            is_waiting_for_person: self.is_waiting_for_person,
        }
    }

    fn obstacles(&self) -> Vec<(Option<TaskId>, Obstacle)> {
        let paused = self
            .pauses
            .obstacles()
            .map(|(scope, obstacle)| match scope {
                Scope::Subject(Subject::Task(id)) => (Some(id.clone()), obstacle.clone()),
                _ => (None, obstacle.clone()),
            });
        let stopped = self.snapshot.emergency_stop.clone();
        let mut obstacles =
            Vec::from_iter(stopped.map(|stop| (None, stop)).into_iter().chain(paused));
        if self.is_waiting_for_person {
            obstacles.extend(self.reasons_for_idleness());
        }
        obstacles
    }

    /// Returns the obstacles that matter only once nothing else is left to do.
    fn reasons_for_idleness(&self) -> Vec<(Option<TaskId>, Obstacle)> {
        let mut reasons = Vec::new();
        let needs_agent = self.unstarted_jobs().any(|job| job.runtime.is_some());
        if let Some(spent) = self.budget().exhausted().filter(|_| needs_agent) {
            reasons.push((None, spent));
            // Crashed agents are charged, so their failure may be the true cause.
            reasons.extend(
                self.launch_failures
                    .iter()
                    .filter_map(|(runtime, detector)| {
                        Some((None, launch_obstacle(runtime, detector.latest_message()?)))
                    }),
            );
        }
        if self.leader.refused != PendingAgents::default() {
            let failure = self.leader.failure.clone().unwrap_or_else(|| {
                Obstacle::new(
                    "Tasks remain, but the leader tree started no agent on them.",
                    "A leader-default tree of your own needs dispatch_task and monitor_tasks.",
                )
            });
            reasons.push((None, failure));
        }
        let tasks = self.snapshot.tasks.iter();
        let steps = tasks.map(|task| (Some(&task.order.id), &task.next));
        for (task_id, next) in steps.chain(self.snapshot.whole.iter().map(|next| (None, next))) {
            let obstacle = match next {
                NextStep::Obstructed(obstacle) => Some(obstacle.clone()),
                NextStep::Job(job) if task_id.is_none() && !self.has_attempts_left(job) => {
                    Some(job.out_of_attempts())
                }
                NextStep::Job(job) if !self.snapshot.is_recorded_red => {
                    let output = self.awaiting_green.get(&job.subject);
                    output.map(|output| Obstacle::new(output, "Fix the branch."))
                }
                _ => None,
            };
            reasons.extend(obstacle.map(|obstacle| (task_id.cloned(), obstacle)));
        }
        reasons
    }

    fn awaiting_turn(&self) -> Vec<(TaskId, TaskId)> {
        let tasks = self.scheduled_tasks();
        let waiting =
            tasks.iter().filter(
                |task| match self.jobs.get(&Subject::Task(task.id.clone())) {
                    Some(job) => job.stage == Stage::ReadyToLand,
                    None => task.has_lost_race && task.state == SchedulingState::HasEarlierWork,
                },
            );
        waiting
            .filter_map(|task| {
                Some((
                    task.id.clone(),
                    order::task_with_turn(&tasks, task)?.id.clone(),
                ))
            })
            .collect()
    }
}
