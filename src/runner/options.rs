//! What a run is asked to do, and what stays the same throughout it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::error::Result;
use crate::model::{DagId, NamespaceId, WorkerId, random_id};
use crate::ops::attempt::{self, AgentRole, DEFAULT_TIME_LIMIT, RunRecord, Runtime};
use crate::ops::base::trust;
use crate::ops::{Context, Listener};
use crate::roles::Trees;

pub struct Options {
    pub namespace_id: NamespaceId,
    /// What the costs of its agents are summed by, a planner's included.
    pub run_id: String,
    pub dag_id: Option<DagId>,
    pub runtime: Option<String>,
    pub review_runtime: Option<String>,
    pub reviewer: Option<WorkerId>,
    pub jobs: usize,
    pub attempts: usize,
    pub time_limit: Duration,
    pub max_cost_usd: Option<f64>,
    /// In place of `[execution] wait_out`.
    pub wait_out: Option<Duration>,
    /// With `None`, only a DAG that came from a goal or a plan has one.
    pub final_review: Option<bool>,
    /// Free the DAG's parked tasks first, and give a final review's findings one more task.
    pub retry: bool,
    /// Wait for a person instead of ending.
    pub stay: bool,
}

impl Options {
    pub const DEFAULT_JOBS: usize = 2;
    pub const DEFAULT_ATTEMPTS: usize = 3;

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
            retry: false,
            stay: false,
        })
    }

    /// Refuses what a run would refuse at its start, before a planner is paid or a plan stored.
    pub fn guard_runnable(&self, cx: &Context) -> Result<()> {
        self.runtimes(cx)?;
        attempt::reviewer_persona(cx, &self.namespace_id, self.reviewer.as_ref())?;
        Trees::trusted(cx, &self.namespace_id).map(drop)
    }

    /// That of the workers and the planner, and that of the reviewers.
    pub fn runtimes(&self, cx: &Context) -> Result<(Runtime, Runtime)> {
        let ns = &self.namespace_id;
        let Some(name) = &self.review_runtime else {
            return attempt::runtime(cx, ns, self.runtime.as_deref())
                .map(|runtime| (runtime.clone(), runtime));
        };
        let for_reviews = attempt::runtime(cx, ns, Some(name))?;
        // Of two that are enabled, the work goes to the one that does not review.
        let config = cx.store.read(|db| trust::stored(db, ns))?;
        let others: Vec<_> = config
            .runtimes
            .iter()
            .filter(|(other, entry)| entry.enabled && *other != name)
            .collect();
        let the_other = if let [(only, _)] = others[..] {
            Some(only.as_str())
        } else {
            None
        };
        Ok((
            attempt::runtime(cx, ns, self.runtime.as_deref().or(the_other))?,
            for_reviews,
        ))
    }

    pub(super) fn wait_out(&self, cx: &Context) -> Result<Duration> {
        let configured = || {
            cx.store
                .read(|db| Ok(trust::stored(db, &self.namespace_id)?.execution.wait_out))
        };
        self.wait_out.map_or_else(configured, Ok)
    }
}

/// Once raised, from any thread, the run ends its agents and returns.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub fn listener(&self) -> Arc<dyn Listener> {
        Arc::new(self.clone())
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

pub(super) struct Run<'a> {
    pub options: &'a Options,
    pub record: RunRecord,
    pub runtime: String,
    pub review_runtime: String,
    pub reviewer: Option<WorkerId>,
    pub wait_out: Duration,
    pub trees: Trees,
    pub interrupt: Interrupt,
}

impl Run<'_> {
    pub fn runtime_of(&self, role: AgentRole) -> &str {
        if role == AgentRole::Reviewer {
            &self.review_runtime
        } else {
            &self.runtime
        }
    }
}
