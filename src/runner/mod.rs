//! `agentflow run`: drives a planned DAG to its end by ticking the three trees, with spawned agents as their hands.

mod conductor;
pub mod demo;
mod job;
mod launches;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;

use crate::error::Result;
use crate::model::journal::Actor;
use crate::model::{BranchName, DagId, NamespaceId, Role, TaskId, WorkerId};
use crate::ops::attempt::{self, Finished, Need};
use crate::ops::{Call, Context, Listener};
use crate::roles::Trees;
use conductor::Conductor;

pub struct Options {
    pub namespace_id: NamespaceId,
    pub dag_id: Option<DagId>,
    pub runtime: Option<String>,
    pub reviewer: Option<WorkerId>,
    pub jobs: usize,
    pub attempts: usize,
    pub time_limit: Duration,
    pub max_cost_usd: Option<f64>,
    /// Free the DAG's parked tasks first.
    pub retry: bool,
}

/// Once raised, from any thread, the run ends its agents and returns.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Listener for Interrupt {
    fn cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    fn shutting_down(&self) -> bool {
        self.cancelled()
    }
}

pub enum Event {
    Began {
        dag_id: DagId,
        title: String,
        runtime: String,
    },
    /// An agent is being started on the task's `number`-th try.
    Started {
        task_id: TaskId,
        title: String,
        role: Role,
        number: usize,
    },
    /// What the task's job is waiting for now.
    Doing {
        task_id: TaskId,
        what: String,
    },
    Finished {
        finished: Box<Finished>,
        log: Option<PathBuf>,
    },
    /// The task is left to a person.
    SetAside {
        task_id: TaskId,
        reason: String,
    },
    Warning(String),
    /// Sent several times a second.
    Progress(Progress),
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Progress {
    pub done: usize,
    /// Without cancelled tasks.
    pub total: usize,
    /// Of this run's agents; `None` while none has reported a cost.
    pub cost_usd: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub branch: BranchName,
    pub result: Ending,
    #[serde(flatten)]
    pub progress: Progress,
    pub needs: Vec<Need>,
    #[serde(skip)]
    pub is_merged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    NeedsPerson,
    Interrupted,
}

/// What stays the same throughout a run.
struct Run<'a> {
    options: &'a Options,
    dag_id: DagId,
    runtime: String,
    reviewer: Option<WorkerId>,
    trees: Trees,
    interrupt: Interrupt,
}

pub fn run(cx: &Context, options: &Options, interrupt: &Interrupt, tell: &mut dyn FnMut(Event)) -> Result<Summary> {
    let cx =
        &cx.acting_as(Actor::Runner).for_call(Call { listener: Some(Arc::new(interrupt.clone())), ..Call::default() });
    let ns = &options.namespace_id;
    let runtime = attempt::runtime(cx, ns, options.runtime.as_deref())?;
    let reviewer = attempt::reviewer(cx, ns, options.reviewer.as_ref())?;
    let trees = Trees::trusted(cx, ns)?;
    let (dag, _only_runner) = attempt::take_dag(cx, ns, options.dag_id.as_ref())?;
    if options.max_cost_usd.is_some() && !runtime.may_report_cost() {
        cx.warn(format!("{} reports no cost, so --max-cost has no effect.", runtime.name));
    }
    tell(Event::Began { dag_id: dag.id.clone(), title: dag.title.clone(), runtime: runtime.name.clone() });
    if options.retry {
        attempt::free_parked(cx, ns, &dag.id)?;
    }

    let dag_id = dag.id.clone();
    let run = Run { options, dag_id, runtime: runtime.name, reviewer, trees, interrupt: interrupt.clone() };
    let (result, progress, needs) = std::thread::scope(|scope| Conductor::new(cx, &run, scope, tell).conduct())?;
    let (namespace_id, is_merged) = (ns.clone(), dag.merged_commit.is_some());
    Ok(Summary { namespace_id, dag_id: dag.id, branch: dag.branch, result, progress, needs, is_merged })
}
