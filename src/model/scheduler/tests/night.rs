//! One simulated night: runs of the scheduler on a fake clock, until the DAG is done. A person
//! fixes only what the inbox names, and starts a new run whenever one has ended.
//!
//! These rules are checked throughout:
//!
//! 1. No part of the budget is promised twice.
//! 2. An attempt is used only by the task's own failure.
//! 3. No agent is launched again without a cause.
//! 4. Every stop has an inbox item.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::world::{BLOCKED_LANDING, NO_LOGIN, Problem, UNKNOWN_OUTAGE, World};
use crate::model::attempt::{Attempt, Outcome, attempts_used};
use crate::model::backoff::Moment;
use crate::model::check::BranchHealth;
use crate::model::job::{AgentRole, Allowance, JobFailure, JobResult, JobSuccess, Subject};
use crate::model::scheduler::pauses::AGENT_RECHECK;
use crate::model::scheduler::{Action, DagAction, Ending, Event, JobOrder, Scheduler, Settings};

const MAX_ROUNDS: usize = 5_000;
const SECOND: Duration = Duration::from_secs(1);

/// `Err` describes the rule that was broken.
type Checked = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// Something that will happen at a certain time.
enum Happening {
    AgentEnds(usize, Option<f64>, Result<bool, JobFailure>),
    WorkIsApplied(usize),
    BranchIsChecked,
    ProblemBegins,
    PersonActs,
    /// A write to the database that has nothing to do with the run.
    UnrelatedWrite,
    RunnerIsKilled,
}

/// What only one run knows.
struct Run {
    scheduler: Scheduler,
    /// The running jobs by the index of their task, each with the share that it may still spend.
    jobs: BTreeMap<usize, f64>,
    /// Before this time, another launch would fail like the last one, as far as the run knows.
    no_launch_before: Moment,
    /// The times at which agents have met an outage.
    outages_met: Vec<Moment>,
    /// The attempts that an unknown outage has used.
    blameless_attempts: Vec<i64>,
    ending: Option<Ending>,
}

pub struct Night {
    pub world: World,
    settings: Settings,
    run: Run,
    /// What will happen, by its time and then in the order in which it was planned.
    future: BTreeMap<(Moment, usize), Happening>,
    /// The number of happenings and attempts so far, which gives each its id.
    counter: usize,
    log: VecDeque<(Moment, Action)>,
}

impl Run {
    fn new(settings: &Settings) -> Self {
        Self {
            scheduler: Scheduler::new(settings.clone()),
            jobs: BTreeMap::new(),
            no_launch_before: Moment::ZERO,
            outages_met: Vec::new(),
            blameless_attempts: Vec::new(),
            ending: None,
        }
    }
}

impl Night {
    pub fn new(seed: u64) -> Self {
        let mut world = World::new(seed);
        let has_limit = world.rng.bool();
        // Crashed agents are charged, so an unknown outage is noticed only if three get a share.
        let min_jobs = if has_limit && world.problem.is_some() {
            3
        } else {
            1
        };
        let settings = Settings {
            jobs: world.rng.usize(min_jobs..=4),
            attempts: world.rng.usize(1..=3),
            max_cost_usd: has_limit.then(|| 2.0 + 10.0 * world.rng.f64()),
            wait_out: world.seconds(60..2_000),
            stay: world.rng.bool(),
            asks_leader: false,
        };
        let mut night = Self {
            run: Run::new(&settings),
            world,
            settings,
            future: BTreeMap::new(),
            counter: 0,
            log: VecDeque::new(),
        };
        // A kill would lose what the run has learned about an unknown outage.
        let earliest = if night.world.problem.is_some() { 20 } else { 0 };
        for _ in 0..night.world.rng.u8(..4) {
            let happening = match night.world.rng.u8(..4) {
                0 => Happening::RunnerIsKilled,
                _ => Happening::ProblemBegins,
            };
            let delay = night.world.seconds(earliest..400);
            night.plan(delay, happening);
        }
        night
    }

    pub fn recent_log(&self) -> String {
        let lines = self
            .log
            .iter()
            .map(|(time, action)| format!("{time:?} {action:?}\n"));
        format!(
            "{:?}, {:?}\n{}",
            self.settings,
            self.world.problem,
            String::from_iter(lines)
        )
    }

    pub fn run(&mut self) -> Checked {
        for _ in 0..MAX_ROUNDS {
            self.step(Event::Observed(self.world.snapshot()))?;
            let is_waiting = self.run.scheduler.status().is_waiting_for_person;
            if is_waiting || self.run.ending == Some(Ending::NeedsPerson) {
                require!(
                    self.has_inbox_item(),
                    "The run stopped without an inbox item."
                );
            }
            match self.run.ending {
                Some(Ending::Done) => {
                    require!(self.world.is_done(), "The run ended as done too early.");
                    return Ok(());
                }
                Some(_) => {
                    self.act_as_person();
                    self.start_new_run();
                }
                None => self.advance_clock(is_waiting)?,
            }
        }
        Err("The DAG never gets done.".into())
    }

    fn advance_clock(&mut self, is_waiting_for_person: bool) -> Checked {
        let is_person_coming = self
            .future
            .values()
            .any(|next| matches!(next, Happening::PersonActs));
        if is_waiting_for_person && !is_person_coming {
            let delay = self.world.seconds(1..300);
            self.plan(delay, Happening::PersonActs);
            self.plan(delay / 20, Happening::UnrelatedWrite);
        }
        let wakes_at = self.run.scheduler.wakes_at();
        let next = self.future.first_entry();
        match (
            next.filter(|next| wakes_at.is_none_or(|time| next.key().0 <= time)),
            wakes_at,
        ) {
            (Some(next), _) => {
                let ((time, _), happening) = next.remove_entry();
                self.world.now = time;
                return self.happen(happening);
            }
            (None, Some(time)) => self.world.now = time,
            (None, None) => return Err("The run neither ends nor does anything.".into()),
        }
        Ok(())
    }

    fn plan(&mut self, delay: Duration, happening: Happening) {
        self.counter += 1;
        self.future
            .insert((self.world.now + delay, self.counter), happening);
    }

    fn step(&mut self, event: Event) -> Checked {
        for action in self.run.scheduler.step(event, self.world.now) {
            let result = self.perform(&action);
            self.log.push_back((self.world.now, action));
            self.log.drain(..self.log.len().saturating_sub(30));
            result?;
        }
        Ok(())
    }

    fn perform(&mut self, action: &Action) -> Checked {
        match action {
            Action::Start(order) => return self.start(order),
            Action::LetLand(subject) => {
                self.plan(
                    SECOND * 2,
                    Happening::WorkIsApplied(self.world.index_of(subject)),
                );
            }
            Action::ExcuseAttempts(ids) => return self.excuse(ids),
            Action::OnDag(DagAction::Park(id, _)) => return self.park(&Subject::Task(id.clone())),
            Action::OnDag(DagAction::CheckBranch) => {
                self.plan(SECOND * 5, Happening::BranchIsChecked)
            }
            Action::End(ending) => {
                require!(
                    self.run.jobs.is_empty(),
                    "The run ended while a job was running."
                );
                self.run.ending = Some(*ending);
            }
            Action::OnDag(_) | Action::ReportWait { .. } | Action::StopJobs => {}
        }
        Ok(())
    }

    fn start(&mut self, order: &JobOrder) -> Checked {
        let index = self.world.index_of(&order.job.subject);
        let share = order.allowance.share_usd().unwrap_or(0.0);
        require!(
            self.run.jobs.insert(index, share).is_none(),
            "A subject got a second job."
        );
        let task = &mut self.world.tasks[index];
        task.updated_at = self.world.now;
        if task.has_finished_work {
            require!(
                order.allowance == Allowance::NoAgent,
                "Finished work was paid for again."
            );
            self.world.seen.insert("finished work reused");
            return self.finish_work(index);
        }
        if let Some(limit) = self.settings.max_cost_usd {
            let promised: f64 = self.run.jobs.values().sum();
            let total = self.world.reported_usd + self.world.unreported_usd + promised;
            require!(
                share > 0.0 && total <= limit + 1e-9,
                "${total} of ${limit} is given out."
            );
        }
        let used = attempts_used(&task.attempts, task.role());
        require!(
            used < self.settings.attempts,
            "An agent was launched without an attempt left."
        );
        require!(
            self.world.now >= self.run.no_launch_before,
            "An agent was launched without cause."
        );
        self.counter += 1;
        task.attempts.push(Attempt {
            id: self.counter as i64,
            ..Attempt::new(
                &"project".into(),
                task.subject.clone(),
                task.role(),
                "agent".into(),
            )
        });
        if task.role() == AgentRole::Worker {
            task.base = self.world.landed.len();
        }
        let agent = self.world.run_agent(order);
        self.plan(
            agent.duration,
            Happening::AgentEnds(index, agent.cost_usd, agent.result),
        );
        let agents = self
            .future
            .values()
            .filter(|next| matches!(next, Happening::AgentEnds(..)));
        require!(
            agents.count() <= self.settings.jobs,
            "Too many agents work at once."
        );
        self.step(Event::Launched(order.job.subject.clone()))
    }

    fn park(&mut self, subject: &Subject) -> Checked {
        let index = self.world.index_of(subject);
        let task = &mut self.world.tasks[index];
        let mut own = task.attempts.clone();
        own.retain(|attempt| !self.run.blameless_attempts.contains(&attempt.id));
        let used = attempts_used(&own, task.role());
        require!(
            used >= self.settings.attempts,
            "{subject:?} was parked after {used} own failures."
        );
        self.world.seen.insert("parked");
        task.is_parked = true;
        task.reset_attempts();
        self.plan(Duration::ZERO, Happening::UnrelatedWrite);
        Ok(())
    }

    fn excuse(&mut self, ids: &[i64]) -> Checked {
        let is_blameless = |id| self.run.blameless_attempts.contains(id);
        require!(
            ids.iter().all(is_blameless),
            "A task's own failure was excused."
        );
        self.world.seen.insert("unknown outage excused");
        for attempt in self
            .world
            .tasks
            .iter_mut()
            .flat_map(|task| &mut task.attempts)
        {
            if ids.contains(&attempt.id) {
                attempt.outcome = Outcome::LaunchFailed;
                self.world.unreported_usd -= attempt.unreported_usd.take().unwrap_or(0.0);
            }
        }
        self.run.no_launch_before = self.world.now + AGENT_RECHECK;
        self.plan(Duration::ZERO, Happening::UnrelatedWrite);
        Ok(())
    }

    fn happen(&mut self, happening: Happening) -> Checked {
        match happening {
            Happening::AgentEnds(index, cost_usd, result) => {
                self.charge(index, cost_usd);
                return match result {
                    Ok(true) => self.finish_work(index),
                    Ok(false) => {
                        let result = self.world.send_back(index);
                        self.end_job(index, result)
                    }
                    Err(failure) => self.end_job(index, Err(failure)),
                };
            }
            Happening::WorkIsApplied(index) => {
                let used =
                    |world: &World| attempts_used(&world.tasks[index].attempts, AgentRole::Worker);
                let used_before = used(&self.world);
                let result = self.world.apply_work(index);
                let has_lost_race = matches!(result, Ok(JobSuccess::CouldNotLand(_)));
                require!(
                    !has_lost_race || used(&self.world) == used_before.saturating_sub(1),
                    "A submission that lost a race used an attempt."
                );
                return self.end_job(index, result);
            }
            Happening::BranchIsChecked => {
                self.world.is_recorded_red = self.world.problem == Some(Problem::RedBranch);
                return self.step(Event::BranchChecked(Ok(BranchHealth {
                    commit: self.world.landed.len().to_string().into(),
                    is_green: !self.world.is_recorded_red,
                })));
            }
            Happening::ProblemBegins => self.world.begin_problem(),
            Happening::PersonActs => self.act_as_person(),
            Happening::UnrelatedWrite => {}
            Happening::RunnerIsKilled => {
                self.world.seen.insert("kill");
                self.start_new_run();
            }
        }
        Ok(())
    }

    /// Charges the run the agent's cost, or its whole share if the cost was lost.
    fn charge(&mut self, index: usize, cost_usd: Option<f64>) {
        let share = self.run.jobs.insert(index, 0.0).unwrap();
        if cost_usd.is_none() {
            self.world.seen.insert("lost cost");
            self.world.unreported_usd += share;
            self.world.tasks[index]
                .attempts
                .last_mut()
                .unwrap()
                .unreported_usd = Some(share);
        }
        self.world.reported_usd += cost_usd.unwrap_or(0.0);
    }

    /// Continues a job whose agent has finished. A reviewer's job first needs permission to land.
    fn finish_work(&mut self, index: usize) -> Checked {
        let task = &mut self.world.tasks[index];
        task.has_finished_work = true;
        if task.role() == AgentRole::Reviewer {
            let event = Event::ReadyToLand(task.subject.clone());
            self.step(event)?;
            self.plan(Duration::ZERO, Happening::UnrelatedWrite);
        } else {
            self.plan(SECOND, Happening::WorkIsApplied(index));
        }
        Ok(())
    }

    fn end_job(&mut self, index: usize, result: JobResult) -> Checked {
        self.run.jobs.remove(&index);
        let now = self.world.now;
        let task = &mut self.world.tasks[index];
        let role = task.attempts.last().unwrap().role;
        let used_before = attempts_used(&task.attempts, role);
        let attempt = task.attempts.last_mut().unwrap();
        attempt.record_result(&result);
        let attempt_id = attempt.id;
        let is_own_doing = matches!(
            result,
            Ok(JobSuccess::Submitted) | Err(JobFailure::Failed { .. })
        );
        let used = attempts_used(&task.attempts, role);
        require!(
            is_own_doing || used <= used_before,
            "{result:?} used an attempt."
        );
        task.has_finished_work &= result.is_err();
        task.updated_at = now;
        let mut pause = Duration::ZERO;
        match &result {
            Err(JobFailure::Asked(_)) => {
                self.world.seen.insert("question");
                task.has_question = true;
            }
            Err(JobFailure::Outage(outage)) => {
                pause = outage.reset.unwrap_or_default().1;
                self.run
                    .outages_met
                    .retain(|time| now - *time < SECOND * 60);
                self.run.outages_met.push(now);
                // Delays that double from one second allow six rounds a minute, and one more at
                // the end of `wait_out`.
                let is_backing_off = self.run.outages_met.len() <= 7 * self.settings.jobs;
                require!(is_backing_off, "An outage is retried without backoff.");
            }
            Err(failure) if failure.concerns_runtime() => pause = AGENT_RECHECK,
            Err(failure) if failure.reason() == UNKNOWN_OUTAGE => {
                self.run.blameless_attempts.push(attempt_id);
            }
            _ => {}
        }
        self.run.no_launch_before = self.run.no_launch_before.max(now + pause);
        let needs_person = matches!(result, Err(JobFailure::NeedsPerson(..)));
        let event = Event::JobEnded {
            subject: task.subject.clone(),
            result,
            attempt_id: Some(attempt_id),
            has_finished_work: task.has_finished_work,
        };
        self.step(event)?;
        let has_obstacle = !self.run.scheduler.status().obstacles.is_empty();
        require!(
            has_obstacle || !needs_person,
            "An obstacle did not become an inbox item at once."
        );
        Ok(())
    }

    fn has_inbox_item(&self) -> bool {
        self.world.is_recorded_red
            || self
                .world
                .tasks
                .iter()
                .any(|task| task.is_parked || task.has_question)
            || !self.run.scheduler.status().obstacles.is_empty()
    }

    /// Deals with the inbox items, and with nothing else.
    fn act_as_person(&mut self) {
        let obstacles = self.run.scheduler.status().obstacles;
        let is_named = |text| {
            obstacles
                .iter()
                .any(|(_, obstacle)| obstacle.reason.contains(text))
        };
        let world = &mut self.world;
        world
            .seen
            .extend(is_named("cost limit").then_some("budget spent"));
        world
            .seen
            .extend(is_named("that agentflow waits").then_some("outage beyond wait_out"));
        world.problem.take_if(|problem| match problem {
            Problem::NoLogin => is_named(NO_LOGIN),
            Problem::BlockedLanding => is_named(BLOCKED_LANDING),
            Problem::UnknownOutage => is_named(UNKNOWN_OUTAGE),
            Problem::RedBranch => world.is_recorded_red,
            Problem::Outage { .. } => is_named("overloaded"),
        });
        for task in world
            .tasks
            .iter_mut()
            .filter(|task| task.is_parked || task.has_question)
        {
            task.is_parked = false;
            task.has_question = false;
            task.updated_at = world.now;
        }
    }

    fn start_new_run(&mut self) {
        for index in self.run.jobs.keys() {
            self.world.tasks[*index]
                .attempts
                .last_mut()
                .unwrap()
                .outcome = Outcome::Interrupted;
        }
        self.future
            .retain(|_, next| matches!(next, Happening::ProblemBegins | Happening::RunnerIsKilled));
        self.world.tasks.last_mut().unwrap().reset_attempts();
        self.world.reported_usd = 0.0;
        self.world.unreported_usd = 0.0;
        self.run = Run::new(&self.settings);
    }
}
