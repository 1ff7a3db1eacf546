//! Decides what to start. After each snapshot, in this order:
//!
//! 1. Let the passed tasks land. This comes first, so that a task which has waited for one turn
//!    lands before the next turn begins.
//! 2. Check the branch if it may be red.
//! 3. Handle agents that keep failing at launch, and park the tasks that have no attempts left.
//! 4. Advance the workflow runs that are due.
//! 5. Start reviewers and then workers, because an early landing unblocks other tasks and keeps
//!    conflicts rare. With no task left, start the job for the goal or the DAG as a whole.
//! 6. Start the background checks that save a landing some time.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::branch::Branch;
use super::launch_failures::launch_obstacle;
use super::order::{self, ScheduledTask, SchedulingState};
use super::pauses::Scope;
use super::protocol::{Action, DagAction, JobOrder, PendingAgents};
use super::snapshot::{DueJob, JobKind, NextStep};
use super::state::{RunningJob, Scheduler, Stage};
use crate::model::TaskId;
use crate::model::job::{AgentRole, Allowance, Subject};

impl Scheduler {
    /// Performs steps 1 to 4.
    pub(super) fn start_what_needs_no_leader(&mut self, actions: &mut Vec<Action>) {
        if self.is_stopping() || self.pauses.is_paused(&Scope::MACHINE, self.now) {
            return;
        }
        self.start_landings(actions);
        let is_recheck_due = self.branch.recheck_at().is_some_and(|at| at <= self.now);
        if self.branch == Branch::InDoubt || (is_recheck_due && self.is_waiting_for_person) {
            self.branch = Branch::BeingChecked(self.now);
            actions.push(Action::OnDag(DagAction::CheckBranch));
        }
        self.handle_launch_failures(actions);
        self.park_exhausted_tasks(actions);
        for run_id in self.snapshot.due_workflows.clone() {
            let is_paused = self
                .pauses
                .is_paused(&Scope::WorkflowRun(run_id.clone()), self.now);
            if self.free_slots() > 0 && !is_paused && !self.workflows.contains_key(&run_id) {
                self.workflows.insert(run_id.clone(), self.now);
                actions.push(Action::OnDag(DagAction::AdvanceWorkflow(run_id)));
            }
        }
    }

    fn start_landings(&mut self, actions: &mut Vec<Action>) {
        let tasks = self.scheduled_tasks();
        let has_no_rival = |task: &&ScheduledTask| order::task_with_turn(&tasks, task).is_none();
        let passed = tasks
            .iter()
            .zip(&self.snapshot.tasks)
            .filter_map(|(task, stored)| {
                let subject = Subject::Task(task.id.clone());
                let due = stored.next.job().filter(|job| job.kind == JobKind::Landing);
                match self.jobs.get(&subject) {
                    Some(job) => (job.stage == Stage::ReadyToLand).then_some((task, None)),
                    None if task.state == SchedulingState::Excluded => None,
                    None => Some((task, Some(due?.clone()))),
                }
            });
        let allowed: Vec<_> = passed.filter(|(task, _)| has_no_rival(task)).collect();
        for (task, unstarted) in allowed {
            match unstarted {
                Some(job) => self.start(job, Allowance::NoAgent, actions),
                None => self.let_land(Subject::Task(task.id.clone()), actions),
            }
        }
    }

    pub(super) fn let_land(&mut self, subject: Subject, actions: &mut Vec<Action>) {
        if let Some(job) = self.jobs.get_mut(&subject) {
            job.stage = Stage::Landing(self.now);
            actions.push(Action::LetLand(subject));
        }
    }

    /// Returns the message with which the runtime's agents keep failing at launch, if they do.
    fn unknown_outage(&self, runtime: &str) -> Option<&str> {
        let detector = self.launch_failures.get(runtime)?;
        let has_untried_tasks = self.unstarted_jobs().any(|job| {
            job.runtime.as_deref() == Some(runtime) && detector.failures_of(&job.subject) == 0
        });
        detector.outage(has_untried_tasks && self.budget().exhausted().is_none())
    }

    /// Turns an unknown outage into an obstacle, once no agent is left that could disprove it.
    fn handle_launch_failures(&mut self, actions: &mut Vec<Action>) {
        for runtime in Vec::from_iter(self.launch_failures.keys().cloned()) {
            let is_in_use = self
                .working_jobs()
                .any(|job| job.order.job.runtime.as_ref() == Some(&runtime));
            let Some(message) = self.unknown_outage(&runtime).filter(|_| !is_in_use) else {
                continue;
            };
            let message = message.to_owned();
            let detector = self.launch_failures.entry(runtime.clone()).or_default();
            actions.push(Action::ExcuseAttempts(detector.excuse(&message)));
            let obstacle = launch_obstacle(&runtime, &message);
            self.pauses
                .add_obstacle(Scope::runtime(&runtime), obstacle, false, self.now);
        }
    }

    fn park_exhausted_tasks(&mut self, actions: &mut Vec<Action>) {
        // The snapshot still counts the attempts that were just excused.
        if actions
            .iter()
            .any(|action| matches!(action, Action::ExcuseAttempts(_)))
        {
            return;
        }
        let may_learn_more = self.working_jobs().next().is_some()
            || self
                .unstarted_jobs()
                .any(|job| self.has_attempts_left(job) && self.may_start(job));
        let exhausted = self.unstarted_jobs().filter(|job| {
            // Other agents may yet show that a launch failure was not the task's fault.
            let may_be_excused = may_learn_more && self.launch_failures_of(&job.subject) > 0;
            !self.has_attempts_left(job) && !may_be_excused
        });
        for job in exhausted.cloned().collect::<Vec<_>>() {
            let Subject::Task(id) = &job.subject else {
                continue;
            };
            match (&self.branch, job.kind.is_review()) {
                (Branch::Green(_), _) | (_, true) => {
                    let reason = job.out_of_attempts().reason;
                    actions.push(Action::OnDag(DagAction::Park(id.clone(), reason)));
                }
                // Failing to fix a red branch is no reason to park a task. It gets new attempts
                // when the branch is green.
                (Branch::Red { .. }, _) => {
                    let reason = "The task used all its attempts while the branch was red.";
                    self.awaiting_green.insert(job.subject, reason.to_owned());
                }
                (Branch::InDoubt | Branch::BeingChecked(_), _) => {}
            }
        }
    }

    fn free_slots(&self) -> usize {
        let used = self.working_jobs().count() + self.workflows.len();
        self.settings.jobs.saturating_sub(used)
    }

    /// Returns whether the branch, the budget and the pauses allow the job to start.
    fn may_start(&self, job: &DueJob) -> bool {
        let branch_allows = match &job.subject {
            Subject::Task(_) => {
                job.kind.is_review() || self.branch.is_green() || self.branch.is_red()
            }
            Subject::Goal | Subject::Dag(_) => self.branch.is_green() && self.jobs.is_empty(),
        };
        let agent_is_possible = job.runtime.as_deref().is_none_or(|runtime| {
            self.budget().exhausted().is_none() && self.unknown_outage(runtime).is_none()
        });
        let is_paused = job
            .scopes()
            .any(|scope| self.pauses.is_paused(&scope, self.now));
        branch_allows && agent_is_possible && !is_paused && !self.is_stopping()
    }

    /// Returns the jobs that should get the free slots, best first.
    fn best_jobs(&self) -> Vec<DueJob> {
        let free_slots = self.free_slots();
        if free_slots == 0 {
            return Vec::new();
        }
        let startable = |job: &&DueJob| {
            job.kind != JobKind::Landing && self.has_attempts_left(job) && self.may_start(job)
        };
        let (for_tasks, for_whole): (Vec<_>, Vec<_>) = self
            .unstarted_jobs()
            .filter(startable)
            .partition(|job| job.subject.task_id().is_some());
        let by_task: HashMap<&TaskId, &DueJob> = for_tasks
            .into_iter()
            .filter_map(|job| Some((job.subject.task_id()?, job)))
            .collect();

        let mut tasks = self.scheduled_tasks();
        let mut reviews = Vec::new();
        for (task, stored) in tasks.iter_mut().zip(&self.snapshot.tasks) {
            match by_task.get(&task.id) {
                // A task that has the turn comes first, because others wait for it.
                Some(job) if job.kind.is_review() => {
                    let rank = Reverse((task.has_lost_race, task.priority));
                    reviews.push(((rank, stored.updated_at), *job));
                }
                // A task whose worker cannot start must not take a slot from one that can.
                None if task.waits_for.is_empty() && task.is_new_or_returned() => {
                    task.state = SchedulingState::Excluded;
                }
                _ => {}
            }
        }
        reviews.sort_by_key(|(rank, _)| *rank);
        let for_workers = free_slots.saturating_sub(reviews.len());
        let work = order::tasks_to_start(&tasks, for_workers, self.snapshot.reuses_worktrees);
        let work = work
            .iter()
            .filter_map(|task| by_task.get(&task.id).copied());
        let reviews = reviews.into_iter().map(|(_, job)| job);
        reviews
            .chain(work)
            .chain(for_whole)
            .take(free_slots)
            .cloned()
            .collect()
    }

    /// Counts the workers and reviewers that would start, for the leader's tree.
    pub(super) fn pending_agents(&self) -> PendingAgents {
        let jobs = self.best_jobs();
        let count = |role| {
            jobs.iter()
                .filter(|job| job.kind == JobKind::Agent(role))
                .count()
        };
        PendingAgents {
            reviewers: count(AgentRole::Reviewer),
            workers: count(AgentRole::Worker),
        }
    }

    /// Performs steps 5 and 6.
    pub(super) fn start_agents(&mut self, actions: &mut Vec<Action>) {
        let mut jobs = self.best_jobs();
        let PendingAgents { reviewers, workers } = self.leader.refused;
        for (role, refused) in [
            (AgentRole::Reviewer, reviewers),
            (AgentRole::Worker, workers),
        ] {
            for _ in 0..refused {
                let last = jobs
                    .iter()
                    .rposition(|job| job.kind == JobKind::Agent(role));
                last.map(|index| jobs.remove(index));
            }
        }
        // With fewer tasks left than slots, each job gets more of the budget.
        let without_job = self
            .snapshot
            .next_steps()
            .count()
            .saturating_sub(self.jobs.len());
        let takers = self.free_slots().min(without_job).max(jobs.len());
        let promised: Vec<f64> = self
            .working_jobs()
            .filter_map(|job| job.order.allowance.share_usd())
            .collect();
        let share = self.budget().allowance(&promised, takers);
        for job in jobs {
            let allowance = match job.runtime {
                Some(_) => share,
                None => Some(Allowance::NoAgent),
            };
            if let Some(allowance) = allowance.filter(|_| !self.obstacle_is_being_tested(&job)) {
                self.start(job, allowance, actions);
            }
        }
        self.start_background_checks(actions);
    }

    /// Returns whether another job is already testing an obstacle that applies to `job`.
    fn obstacle_is_being_tested(&self, job: &DueJob) -> bool {
        let is_tested = |scope: Scope| {
            let mut running = self.working_jobs().map(|running| &running.order.job);
            running.any(|other| other.scopes().any(|theirs| theirs == scope))
        };
        job.scopes()
            .filter(|scope| self.pauses.has_obstacle(scope))
            .any(is_tested)
    }

    fn start(&mut self, job: DueJob, allowance: Allowance, actions: &mut Vec<Action>) {
        let stage = match job.kind {
            JobKind::Landing => Stage::Landing(self.now),
            JobKind::Agent(_) | JobKind::WorkflowAgent(_) => Stage::Working,
        };
        let order = JobOrder {
            must_fix_branch: self.branch.is_red() && !job.kind.is_review(),
            job,
            allowance,
        };
        let running = RunningJob {
            order: order.clone(),
            stage,
            started_at: self.now,
            launched_at: None,
        };
        self.jobs.insert(order.job.subject.clone(), running);
        actions.push(Action::Start(order));
    }

    fn start_background_checks(&mut self, actions: &mut Vec<Action>) {
        if !self.snapshot.has_checks || self.is_stopping() {
            return;
        }
        let has_worker = self.jobs.iter().any(|(subject, job)| {
            subject.task_id().is_some()
                && job.launched_at.is_some()
                && !job.order.job.kind.is_review()
        });
        if has_worker && !std::mem::replace(&mut self.has_prepared_checks, true) {
            actions.push(Action::OnDag(DagAction::PrepareChecks));
        }
        let task = self.task_to_check_ahead();
        if task != self.checking_ahead {
            self.checking_ahead.clone_from(&task);
            actions.push(Action::OnDag(DagAction::CheckAhead(task)));
        }
    }

    /// Returns the task whose merge should be checked during its review: the only one in review.
    /// With several, the order and the batches of their landings are not known in advance.
    fn task_to_check_ahead(&self) -> Option<TaskId> {
        let running = self
            .jobs
            .iter()
            .filter(|(_, job)| job.order.job.kind.is_review());
        let reviews: Vec<_> = running
            .filter(|(_, job)| !matches!(job.stage, Stage::CleaningUp(_)))
            .collect();
        // A check that has started continues until another task's landing makes it useless.
        if let Some(current) = &self.checking_ahead {
            let (own, others): (Vec<&(&Subject, &RunningJob)>, Vec<_>) = reviews
                .iter()
                .partition(|(subject, _)| subject.task_id() == Some(current));
            let is_overtaken = others.iter().any(|(_, job)| job.imminent_until().is_some());
            let is_landing = own.iter().any(|(_, job)| job.imminent_until().is_some());
            return (is_landing || (!own.is_empty() && !is_overtaken)).then(|| current.clone());
        }
        let waiting = self.snapshot.next_steps().filter_map(NextStep::job);
        let mut waiting = waiting.filter(|job| job.kind.is_review());
        let [(subject, job)] = reviews[..] else {
            return None;
        };
        let is_under_review = job.stage == Stage::Working && job.launched_at.is_some();
        let is_alone = waiting.all(|other| other.subject == *subject);
        subject
            .task_id()
            .filter(|_| is_under_review && is_alone && self.branch.is_green())
            .cloned()
    }
}
