//! What a round starts: landings, a check of the branch, workflows, reviewers and workers, in that order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Instant;

use super::state::Conductor;
use crate::error::Result;
use crate::model::live_run::Activity;
use crate::model::schedule::{self, ScheduledTask, SchedulingState};
use crate::model::task::Situation;
use crate::model::{Task, Timestamp};
use crate::ops::attempt::{self, AgentRole, Outlook, Prospect};
use crate::runner::branch::Branch;
use crate::runner::event::{Event, RunNeed};
use crate::runner::job::{Duty, Job, Message, without_panic};
use crate::runner::jobs::{JobStage, Running};
use crate::runner::outages::Source;
use crate::runner::plan;

impl Conductor<'_, '_> {
    pub(super) fn start_what_is_due(&mut self, outlook: &Outlook) -> Result<()> {
        self.jobs.notice_landed(|id| {
            outlook
                .prospects
                .iter()
                .any(|prospect| prospect.task.id == *id)
        });
        let agents_fail_alike = self.halt_if_agents_fail_alike(outlook)?;
        let plan = self.plan(outlook);
        if !self.run.interrupt.is_raised() && !self.outages.is_waited_out(&Source::Machine) {
            self.start_landings(outlook, &plan);
        }
        if self.may_start() && !agents_fail_alike {
            self.check_branch_if_in_doubt()?;
            let free_jobs = self.free_jobs();
            self.workflows.advance(
                self.cx,
                self.scope,
                &self.outbox,
                &self.run.record.dag,
                free_jobs,
            )?;
            self.start_agents(outlook)?;
        }
        let plan = self.plan(outlook);
        self.note_who_awaits_turn(outlook, &plan);
        Ok(())
    }

    fn plan(&mut self, outlook: &Outlook) -> Vec<ScheduledTask> {
        plan::of(outlook, &self.jobs, &self.suspects, |task| {
            self.touched.of(self.cx, &self.run.record.namespace, task)
        })
    }

    fn start_landings(&mut self, outlook: &Outlook, plan: &[ScheduledTask]) {
        for (prospect, planned) in outlook.prospects.iter().zip(plan) {
            let is_approved = matches!(
                prospect.situation,
                Situation::Reviewable { is_approved: true }
            );
            let is_clear = || schedule::task_with_turn(plan, planned).is_none();
            match self.jobs.running.get_mut(&planned.id) {
                Some(job) if job.stage == JobStage::ReadyToLand && is_clear() => job.let_land(),
                None if is_approved
                    && planned.state == SchedulingState::InProgress
                    && self.halt.is_none()
                    && is_clear() =>
                {
                    self.start(&prospect.task, Duty::Land, None);
                }
                _ => {}
            }
        }
    }

    fn check_branch_if_in_doubt(&mut self) -> Result<()> {
        let (cx, record, outbox) = (self.cx, &self.run.record, self.outbox.clone());
        self.branch.notice_mending(cx, record)?;
        if matches!(self.branch, Branch::InDoubt) && !self.outages.is_waited_out(&Source::Machine) {
            self.branch = Branch::BeingChecked(Timestamp::now());
            (self.tell)(Event::BranchChecked(None));
            self.scope.spawn(move || {
                let checked = without_panic(|| {
                    crate::ops::workspace::check_branch(cx, &record.namespace, &record.dag)
                });
                outbox.send(Message::BranchChecked(checked)).ok();
            });
        }
        Ok(())
    }

    /// Reviews go first: landing early frees dependents and keeps conflicts few.
    fn start_agents(&mut self, outlook: &Outlook) -> Result<()> {
        let (plan, free_jobs) = (self.plan(outlook), self.free_jobs());
        self.has_imminent_landing = plan
            .iter()
            .any(|task| task.state == SchedulingState::Landing { is_imminent: true });
        // With fewer tasks left than jobs, each gets more of the budget.
        let takers = free_jobs.min(
            outlook
                .prospects
                .len()
                .saturating_sub(self.jobs.running.len()),
        );
        let budget_usd = match self
            .purse()
            .map(|purse| purse.share(&self.jobs.promised_usd(), takers))
        {
            Some(None) => return Ok(()),
            share => share.flatten(),
        };
        let mut reviews = self.due_reviews(outlook, &plan);
        reviews.truncate(free_jobs);
        let can_work = self.branch.is_settled()
            && !self.is_paused(AgentRole::Worker)
            && !self.outages.is_waited_out(&Source::Machine);
        let for_workers = if can_work {
            free_jobs - reviews.len()
        } else {
            0
        };
        let work = schedule::tasks_to_start(&plan, for_workers, outlook.reuses_worktrees);
        let work = work
            .iter()
            .filter_map(|planned| outlook.prospects.iter().find(|it| it.task.id == planned.id));
        let work: Vec<&Task> = work.map(|prospect| &prospect.task).collect();

        let (reviewers, workers) =
            self.leader
                .admit(self.cx, self.run, reviews.len(), work.len())?;
        reviews[..reviewers]
            .iter()
            .for_each(|task| self.start(task, Duty::Agent(AgentRole::Reviewer), budget_usd));
        work[..workers]
            .iter()
            .for_each(|task| self.start(task, Duty::Agent(AgentRole::Worker), budget_usd));
        Ok(())
    }

    /// A task that has the turn comes first, since others wait for it.
    fn due_reviews<'o>(&self, outlook: &'o Outlook, plan: &[ScheduledTask]) -> Vec<&'o Task> {
        let is_due = |(prospect, planned): &(&Prospect, &ScheduledTask)| {
            let would_miss_again = self.jobs.misses.contains_key(&planned.id)
                && self.outages.is_waited_out(&Source::Machine);
            matches!(
                prospect.situation,
                Situation::Reviewable { is_approved: false }
            ) && planned.state == SchedulingState::InProgress
                && !self.jobs.running.contains_key(&planned.id)
                && !would_miss_again
                && !self.is_paused(AgentRole::Reviewer)
        };
        let mut due: Vec<_> = outlook.prospects.iter().zip(plan).filter(is_due).collect();
        due.sort_by_key(|(prospect, planned)| {
            (
                Reverse((planned.has_lost_race, planned.priority)),
                prospect.task.updated_at,
            )
        });
        due.into_iter()
            .map(|(prospect, _)| &prospect.task)
            .collect()
    }

    fn is_paused(&self, role: AgentRole) -> bool {
        self.outages
            .is_waited_out(&Source::Runtime(self.run.runtime_of(role).to_owned()))
    }

    fn start(&mut self, task: &Task, duty: Duty, budget_usd: Option<f64>) {
        let (cx, run, outbox, now) = (self.cx, self.run, self.outbox.clone(), Timestamp::now());
        let (leave_to_land, leave) = mpsc::channel();
        let running = Running {
            duty,
            stage: if duty == Duty::Land {
                JobStage::Landing(Instant::now())
            } else {
                JobStage::WithAgent
            },
            activity: (Activity::Preparing, now),
            has_launched: false,
            began_at: now,
            budget_usd,
            leave_to_land,
        };
        self.jobs.running.insert(task.id.clone(), running);
        let is_branch_red = matches!(self.branch, Branch::Red(_));
        let job = Job {
            task: task.clone(),
            duty,
            budget_usd,
            is_branch_red,
            leave_to_land: leave,
        };
        self.scope.spawn(move || job.run(cx, run, &outbox));
    }

    fn note_who_awaits_turn(&mut self, outlook: &Outlook, plan: &[ScheduledTask]) {
        let mut queued = BTreeMap::new();
        for (prospect, task) in outlook.prospects.iter().zip(plan) {
            let wants_turn = match self.jobs.running.get(&task.id) {
                Some(job) => job.stage == JobStage::ReadyToLand,
                None => task.has_lost_race && task.state == SchedulingState::HasEarlierWork,
            };
            let Some(ahead) = wants_turn
                .then(|| schedule::task_with_turn(plan, task))
                .flatten()
            else {
                continue;
            };
            let since = self.jobs.queued.get(&task.id).copied().unwrap_or_else(|| {
                let (task_id, title) = (task.id.clone(), prospect.task.title.clone());
                (self.tell)(Event::AwaitsTurn {
                    task_id,
                    title,
                    behind: ahead.id.clone(),
                });
                Timestamp::now()
            });
            queued.insert(task.id.clone(), since);
        }
        let earlier = std::mem::replace(&mut self.jobs.queued, queued);
        for task_id in earlier
            .into_keys()
            .filter(|id| !self.jobs.queued.contains_key(id))
        {
            (self.tell)(Event::LeftQueue(task_id));
        }
    }

    /// Answers whether they do. The run halts for it only once no agent is left that could prove otherwise.
    fn halt_if_agents_fail_alike(&mut self, outlook: &Outlook) -> Result<bool> {
        let is_untried = |prospect: &Prospect| {
            matches!(prospect.situation, Situation::Startable)
                && self.suspects.failures_of(&prospect.task.id) == 0
                && !self.jobs.running.contains_key(&prospect.task.id)
        };
        let has_untried = outlook.prospects.iter().any(is_untried);
        let victims = self.suspects.victims(has_untried);
        let Some(latest) = victims.last() else {
            return Ok(false);
        };
        if self.halt.is_none() && self.jobs.with_agents().next().is_none() {
            victims
                .iter()
                .try_for_each(|victim| attempt::rejudge(self.cx, victim))?;
            let hint = format!(
                "Check that {} starts and has quota, then go on with `agentflow run`.",
                latest.runtime
            );
            self.halt = Some(RunNeed::halted(
                format!("Agents keep failing at launch. {}", latest.summary),
                hint,
            ));
        }
        Ok(true)
    }
}
