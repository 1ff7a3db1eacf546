//! What the conductor makes of each message: above all, whose fault a job's setback is and what follows from that.

use super::state::Conductor;
use crate::error::Result;
use crate::model::live_run::Activity;
use crate::model::task::{FailedLanding, LandingFailure};
use crate::model::{Fault, TaskId, Timestamp};
use crate::ops::attempt::{self, AgentRole, Attempt, Effect, Setback};
use crate::ops::workspace::BranchHealth;
use crate::runner::branch::Branch;
use crate::runner::event::{Event, RunNeed};
use crate::runner::job::{Duty, JobEnd, Message};
use crate::runner::jobs::{Aside, JobStage, Running};
use crate::runner::outages::{Response, Source};
use crate::runner::purse;

const CHANGELOGS: [&str; 5] = ["changelog", "changes", "history", "news", "release_notes"];

impl Conductor<'_, '_> {
    pub(super) fn hear(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Event(event) => {
                if let Event::Entered { task_id, activity } = &event {
                    self.note_activity(task_id, *activity);
                    // After a stay, why the run had halted no longer holds.
                    if *activity == Activity::Committing
                        && !std::mem::take(&mut self.stays_for).is_empty()
                    {
                        self.run.record.lift_halt(self.cx)?;
                    }
                }
                (self.tell)(event);
            }
            Message::ReadyToLand(task_id) => {
                self.jobs
                    .running
                    .entry(task_id)
                    .and_modify(|job| job.stage = JobStage::ReadyToLand);
            }
            Message::JobEnded(task_id, end) => {
                let Some(job) = self.jobs.running.remove(&task_id) else {
                    return Ok(());
                };
                match end {
                    JobEnd::Tried(end, attempt) => {
                        self.hear_of_try(task_id, &job, end, attempt.map(|it| *it))?
                    }
                    JobEnd::Parked(reason) => (self.tell)(Event::Parked { task_id, reason }),
                    JobEnd::CannotMend => drop(self.jobs.aside.insert(task_id, Aside::UntilGreen)),
                }
            }
            Message::BranchChecked(checked) => self.hear_of_branch(checked),
            Message::WorkflowPaused(run_id, advanced) => self.workflows.paused(run_id, advanced),
        }
        Ok(())
    }

    fn note_activity(&mut self, task_id: &TaskId, activity: Activity) {
        let Some(job) = self.jobs.running.get_mut(task_id) else {
            return;
        };
        job.activity = (activity, Timestamp::now());
        job.has_launched |= matches!(activity, Activity::Working | Activity::Reviewing);
    }

    fn hear_of_try(
        &mut self,
        task_id: TaskId,
        job: &Running,
        end: Result<Effect, Setback>,
        attempt: Option<Attempt>,
    ) -> Result<()> {
        let role = if let Duty::Agent(role) = job.duty {
            role
        } else {
            AgentRole::Reviewer
        };
        let (runtime, setback) = (self.run.runtime_of(role), end.as_ref().err().cloned());
        if let Ok(effect) = &end {
            self.hear_of_effect(&task_id, job, effect);
        }
        let said = attempt.as_ref().map(|it| {
            it.verdict
                .as_ref()
                .map_or(&it.summary, |verdict| &verdict.reason)
                .clone()
        });
        let log = attempt
            .as_ref()
            .and_then(|attempt| attempt::log_path(self.cx, attempt));
        (self.tell)(Event::Finished {
            task_id: task_id.clone(),
            role,
            end,
            said: said.unwrap_or_default(),
            log,
        });

        match (&setback, attempt) {
            (Some(Setback::Failed { at_once: true, .. }), Some(attempt)) => {
                self.suspects.failed_at_once(attempt)
            }
            (Some(Setback::Outage { .. } | Setback::Interrupted | Setback::Overtaken), _) => {}
            (_, Some(attempt)) if job.has_launched => {
                self.suspects.got_to_work(&task_id);
                self.outages
                    .is_over(&Source::Runtime(runtime.to_owned()), job.began_at);
                if self.purse().is_some()
                    && attempt.cost_usd.is_none()
                    && self.progress.cost_usd.is_none()
                    && setback.is_none()
                {
                    self.advise_once(purse::cannot_hold(runtime));
                }
            }
            _ => {}
        }
        if setback
            .as_ref()
            .is_some_and(|setback| self.wait_out(setback, runtime, job.began_at))
        {
            *self.jobs.misses.entry(task_id).or_default() += 1;
            return Ok(());
        }
        self.jobs.misses.remove(&task_id);
        match setback {
            Some(Setback::RedBranch(_)) => {
                self.jobs.aside.insert(task_id, Aside::UntilGreen);
                self.branch.failed(self.cx, &self.run.record);
            }
            Some(Setback::Obstacle(error)) => {
                drop(self.jobs.aside.insert(task_id, Aside::Refused(error)))
            }
            _ => {}
        }
        Ok(())
    }

    fn hear_of_effect(&mut self, task_id: &TaskId, job: &Running, effect: &Effect) {
        match effect {
            Effect::Landed => self.landed.push(task_id.clone()),
            Effect::CouldNotLand(FailedLanding {
                cause: LandingFailure::Conflict(files),
                ..
            }) => {
                if let Some(changelog) = files.iter().find(|file| is_changelog(file)) {
                    self.advise_once(format!(
                        "Tasks conflict in {changelog}. With the line `{changelog} merge=union` in .gitattributes, git \
                         keeps both sides, and no agent is spent on it."
                    ));
                }
            }
            _ => {}
        }
        // Only these needed a set-up or the checks to work.
        if matches!(effect, Effect::Submitted | Effect::Landed) {
            self.outages.is_over(&Source::Machine, job.began_at);
        }
    }

    /// False for a setback that is not the surroundings' fault.
    fn wait_out(&mut self, setback: &Setback, runtime: &str, began_at: Timestamp) -> bool {
        match self.outages.respond(setback, runtime, began_at) {
            None => return false,
            Some(Response::GiveUp(need)) => drop(self.halt.get_or_insert(need)),
            Some(Response::TryLater(Some(wait))) if self.halt.is_none() => {
                (self.tell)(Event::Waiting(wait))
            }
            Some(Response::TryLater(_)) => {}
        }
        true
    }

    /// A database that stays busy is waited out like any fault of the surroundings, while the agents work on.
    pub(super) fn endure<T>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let began_at = Timestamp::now();
        match step(self) {
            Err(error) if error.fault == Some(Fault::Environment) && self.may_start() => {
                self.wait_out(&Setback::Surroundings(error), "", began_at);
                Ok(None)
            }
            ended => ended.map(Some),
        }
    }

    fn hear_of_branch(&mut self, checked: Result<BranchHealth>) {
        let Branch::BeingChecked(began_at) = std::mem::replace(&mut self.branch, Branch::InDoubt)
        else {
            return;
        };
        match checked {
            Ok(BranchHealth { commit, is_green }) => {
                (self.tell)(Event::BranchChecked(Some(is_green)));
                self.jobs
                    .aside
                    .retain(|_, aside| !is_green || !matches!(aside, Aside::UntilGreen));
                self.branch = if is_green {
                    Branch::Green(Some(commit))
                } else {
                    Branch::Red(commit)
                };
            }
            Err(_) if self.run.interrupt.is_raised() => {}
            Err(error) => {
                if !self.wait_out(&Setback::of_refusal(error.clone()), "", began_at) {
                    self.halt = Some(RunNeed::from(&error));
                }
            }
        }
    }
}

fn is_changelog(path: &str) -> bool {
    let name = path
        .rsplit('/')
        .next()
        .unwrap_or(path)
        .to_lowercase()
        .replace('-', "_");
    let (stem, extension) = name.split_once('.').unwrap_or((&name, "md"));
    CHANGELOGS.contains(&stem) && ["md", "rst", "txt", "adoc"].contains(&extension)
}
