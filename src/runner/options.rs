//! What a run is asked to do, and what stays the same while it lasts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::model::journal::Actor;
use crate::model::scheduler::Settings;
use crate::model::{DagId, NamespaceId, WorkerId, random_id};
use crate::ops::job::{DEFAULT_TIME_LIMIT, PlannerInput};
use crate::ops::run::{self, Runtimes};
use crate::ops::{Call, Context, Listener};
use crate::roles::Trees;

/// The options of a run. Most of them are flags of `agentflow run`.
#[derive(Clone)]
pub struct Options {
    pub namespace_id: NamespaceId,
    /// Identifies the run's attempts. Everything that runs with the same id shares one budget.
    pub run_id: String,
    pub dag_id: Option<DagId>,
    pub runtime: Option<String>,
    pub review_runtime: Option<String>,
    pub reviewer: Option<WorkerId>,
    pub jobs: usize,
    pub attempts: usize,
    pub time_limit: Duration,
    pub max_cost_usd: Option<f64>,
    /// Overrides `[execution] wait_out`.
    pub wait_out: Option<Duration>,
    /// Whether to review the whole change at the end. By default, only a DAG that came from a goal
    /// or a plan gets that review.
    pub final_review: Option<bool>,
    /// Whether a new goal becomes one task, without a planner.
    pub quick: bool,
    /// Whether to first free the parked tasks, and to give a final review's findings another task.
    pub retry: bool,
    /// Whether to wait for a person instead of ending.
    pub stay: bool,
    /// Whether the front end is asking the workers' questions, so that the run waits for the answers.
    /// The front end may change this at any time.
    pub waits_for_answers: Arc<AtomicBool>,
}

impl Options {
    pub const DEFAULT_JOBS: usize = 2;
    const DEFAULT_ATTEMPTS: usize = 3;

    pub fn new(namespace_id: NamespaceId) -> Result<Self> {
        Ok(Self {
            namespace_id,
            run_id: random_id("runner-")?,
            dag_id: None,
            runtime: None,
            review_runtime: None,
            reviewer: None,
            jobs: Self::DEFAULT_JOBS,
            attempts: Self::DEFAULT_ATTEMPTS,
            time_limit: DEFAULT_TIME_LIMIT,
            max_cost_usd: None,
            wait_out: None,
            final_review: None,
            quick: false,
            retry: false,
            stay: false,
            waits_for_answers: Arc::default(),
        })
    }

    /// Returns whether the plan for `input` is just the user's own words, which need no approval.
    pub fn skips_planner(&self, input: &PlannerInput) -> bool {
        self.quick && input.revision.is_none()
    }

    /// Fails if a run would be refused at its start. Call this before paying for a planner.
    pub fn guard_runnable(&self, cx: &Context) -> Result<()> {
        Run::new(cx, self, &Interrupt::default())?;
        Trees::trusted(cx, &self.namespace_id).map(drop)
    }
}

/// A flag that any thread can raise. The run then ends its agents and returns.
#[derive(Clone, Default)]
pub struct Interrupt {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Interrupt>>,
}

impl Interrupt {
    const POLL_INTERVAL: Duration = Duration::from_millis(50);

    pub fn raise(&self) {
        self.flag.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.flag.load(Ordering::SeqCst) || self.parent.as_ref().is_some_and(|it| it.is_raised())
    }

    /// Returns a flag that follows this one, and that can also be raised by itself. A run raises its
    /// flag to end its own jobs, which must not end the command that started it.
    fn child(&self) -> Self {
        Self {
            flag: Arc::default(),
            parent: Some(Arc::new(self.clone())),
        }
    }

    /// Sleeps for `duration`, or until the flag is raised.
    pub(super) fn sleep(&self, duration: Duration) {
        let started = Instant::now();
        while !self.is_raised() && started.elapsed() < duration {
            std::thread::sleep(Self::POLL_INTERVAL);
        }
    }

    /// Returns a context that acts as the runner, and whose commands end when the flag is raised.
    pub(super) fn runner_context(&self, cx: &Context) -> Context {
        cx.acting_as(Actor::Runner).for_call(Call {
            listener: Some(Arc::new(self.clone())),
            ..Call::default()
        })
    }
}

impl Listener for Interrupt {
    fn cancelled(&self) -> bool {
        self.is_raised()
    }

    fn shutting_down(&self) -> bool {
        self.is_raised()
    }
}

/// A run whose options have been validated. All of its threads share this.
pub(super) struct Run<'a> {
    /// A context that acts as the runner, and whose commands end when `interrupt` is raised.
    pub cx: Context,
    pub options: &'a Options,
    pub interrupt: Interrupt,
    pub runtimes: Runtimes,
    /// The worker whose prompt and model the reviewers get.
    pub reviewer: Option<WorkerId>,
}

impl<'a> Run<'a> {
    pub fn new(cx: &Context, options: &'a Options, interrupt: &Interrupt) -> Result<Self> {
        let ns = &options.namespace_id;
        let interrupt = interrupt.child();
        let cx = interrupt.runner_context(cx);
        let work = options.runtime.as_deref();
        Ok(Self {
            runtimes: Runtimes::choose(&cx, ns, work, options.review_runtime.as_deref())?,
            reviewer: run::reviewer_persona(&cx, ns, options.reviewer.as_ref())?,
            interrupt,
            options,
            cx,
        })
    }

    /// Returns the scheduler's settings. Warns if nothing confines the run, or if the cost limit
    /// cannot fully hold.
    pub fn settings(&self) -> Result<Settings> {
        let Self { cx, options, .. } = self;
        let ns = &options.namespace_id;
        run::warn_if_unconfined(cx, ns, &options.run_id)?;
        if options.max_cost_usd.is_some() {
            self.runtimes
                .warn_about_cost_limit(cx, ns, &options.run_id)?;
        }
        Ok(Settings {
            jobs: options.jobs,
            attempts: options.attempts,
            max_cost_usd: options.max_cost_usd,
            wait_out: options
                .wait_out
                .map_or_else(|| run::configured_wait_out(cx, ns), Ok)?,
            stay: options.stay,
            asks_leader: false,
        })
    }
}
