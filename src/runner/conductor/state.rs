//! All that the conductor knows beyond what is stored.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::model::live_run::LiveRun;
use crate::model::plan::FinalReview;
use crate::model::{CommitId, TaskId, Timestamp};
use crate::ops::Context;
use crate::ops::attempt::{Outlook, TouchedFiles};
use crate::runner::branch::Branch;
use crate::runner::event::{Event, Progress, RunNeed};
use crate::runner::job::Message;
use crate::runner::jobs::{JobStage, Jobs};
use crate::runner::leader::Leader;
use crate::runner::notifier::Notifier;
use crate::runner::options::Run;
use crate::runner::outages::Outages;
use crate::runner::purse::Purse;
use crate::runner::suspects::Suspects;
use crate::runner::workflows::Workflows;

/// Each time is a write to the database, and most steps are over sooner.
const PUBLISH_EVERY: Duration = Duration::from_millis(500);

/// Where the final review stands.
pub(super) enum Whole {
    /// None is wanted, or not yet.
    NotInQuestion,
    /// With the cause, unless that is what halts the whole run.
    Open(Option<RunNeed>),
    Settled(FinalReview),
}

pub struct Conductor<'scope, 'env> {
    pub(super) cx: &'env Context,
    pub(super) run: &'env Run<'env>,
    pub(super) scope: &'scope Scope<'scope, 'env>,
    pub(super) tell: &'env mut (dyn FnMut(Event) + 'env),
    pub(super) outbox: Sender<Message>,
    pub(super) inbox: Receiver<Message>,
    pub(super) jobs: Jobs,
    pub(super) workflows: Workflows,
    pub(super) leader: Leader,
    pub(super) branch: Branch,
    pub(super) outages: Outages,
    pub(super) suspects: Suspects,
    pub(super) touched: TouchedFiles,
    pub(super) notifier: Option<Notifier>,
    /// Why no more agents start, besides the budget.
    pub(super) halt: Option<RunNeed>,
    /// The refusal that told of the emergency stop.
    pub(super) stopped: Option<Error>,
    pub(super) has_imminent_landing: bool,
    pub(super) progress: Progress,
    pub(super) landed: Vec<TaskId>,
    /// As of the last round.
    pub(super) live: LiveRun,
    published: (LiveRun, Instant),
    /// The warnings that are given once in a run.
    pub(super) advice: Vec<String>,
    /// The needs that it last said it was staying for.
    pub(super) stays_for: Vec<RunNeed>,
    pub(super) whole: Whole,
    /// The final reviews of this run that gave no verdict, with why.
    pub(super) missed_verdicts: Vec<(CommitId, String)>,
    /// `--retry` holds only for findings that stood when the run began.
    pub(super) may_retry_findings: bool,
}

impl<'scope, 'env> Conductor<'scope, 'env> {
    pub(in crate::runner) fn new(
        cx: &'env Context,
        run: &'env Run,
        scope: &'scope Scope<'scope, 'env>,
        tell: &'env mut dyn FnMut(Event),
    ) -> Result<Self> {
        let (outbox, inbox) = mpsc::channel();
        let live = LiveRun {
            dag_id: run.record.dag.id.clone(),
            runtime: run.runtime.clone(),
            started_at: Timestamp::now(),
            max_cost_usd: run.options.max_cost_usd,
            ..LiveRun::default()
        };
        run.record.publish(cx, &live)?;
        Ok(Self {
            cx,
            run,
            scope,
            tell,
            outbox,
            inbox,
            jobs: Jobs::default(),
            workflows: Workflows::default(),
            leader: Leader::default(),
            branch: Branch::at_start(cx, &run.record)?,
            outages: Outages::new(run.wait_out),
            suspects: Suspects::default(),
            touched: TouchedFiles::default(),
            notifier: Notifier::start(cx, run, scope)?,
            halt: None,
            stopped: None,
            has_imminent_landing: false,
            progress: Progress::default(),
            landed: Vec::new(),
            published: (live.clone(), Instant::now()),
            live,
            advice: Vec::new(),
            stays_for: Vec::new(),
            whole: Whole::NotInQuestion,
            missed_verdicts: Vec::new(),
            may_retry_findings: run.options.retry,
        })
    }

    pub(super) fn purse(&self) -> Option<Purse> {
        Purse::of(self.run.options.max_cost_usd, self.progress.cost_usd)
    }

    pub(super) fn may_start(&self) -> bool {
        !self.run.interrupt.is_raised()
            && self.halt.is_none()
            && self.purse().and_then(Purse::halt).is_none()
    }

    pub(super) fn free_jobs(&self) -> usize {
        self.run
            .options
            .jobs
            .saturating_sub(self.jobs.with_agents().count() + self.workflows.busy.len())
    }

    /// Those that wait for leave to land are not counted.
    pub(super) fn has_active_threads(&self) -> bool {
        let has_job = self
            .jobs
            .running
            .values()
            .any(|job| job.stage != JobStage::ReadyToLand);
        has_job || !self.workflows.busy.is_empty() || matches!(self.branch, Branch::BeingChecked(_))
    }

    pub(super) fn count(&mut self, outlook: &Outlook) -> Result<()> {
        let (counts, (cost_usd, dag_cost_usd)) = (&outlook.counts, self.run.record.costs(self.cx)?);
        self.progress = Progress {
            done: counts.done,
            total: counts.done + counts.unfinished(),
            cost_usd,
            dag_cost_usd,
        };
        Ok(())
    }

    pub(super) fn tell_progress(&mut self) {
        self.cx
            .take_warnings()
            .into_iter()
            .for_each(|warning| (self.tell)(Event::Warning(warning)));
        (self.tell)(Event::Progress(self.progress));
    }

    pub(super) fn advise_once(&mut self, advice: String) {
        if !self.advice.contains(&advice) {
            self.cx.warn(&advice);
            self.advice.push(advice);
        }
    }

    /// Stores what the run is doing for the board, if that has changed.
    pub(super) fn publish(&mut self) -> Result<()> {
        self.live.jobs = self.jobs.live();
        let (earlier, at) = &self.published;
        let is_due = at.elapsed() >= PUBLISH_EVERY
            || self.live.is_waiting_for_person != earlier.is_waiting_for_person;
        if is_due && self.live != *earlier {
            self.run.record.publish(self.cx, &self.live)?;
            self.published = (self.live.clone(), Instant::now());
        }
        Ok(())
    }
}
