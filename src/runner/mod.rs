//! `agentflow run`: drives a planned DAG to its end, with spawned agents as the hands of the worker and reviewer trees.

mod branch;
mod conductor;
mod consult;
pub mod demo;
mod event;
mod job;
mod jobs;
mod leader;
mod needs;
mod notifier;
mod options;
mod outages;
mod plan;
mod planner;
mod purse;
mod suspects;
mod workflows;

use crate::error::Result;
use crate::model::journal::Actor;
use crate::ops::attempt::{self, RunRecord};
use crate::ops::{Call, Context};
use crate::roles::Trees;
use conductor::Conductor;
pub use event::{Ending, Event, Progress, RunNeed, Summary};
use options::Run;
pub use options::{Interrupt, Options};
pub use planner::{Drafted, Goal, draft};

pub fn run(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    tell: &mut dyn FnMut(Event),
) -> Result<Summary> {
    let cx = &cx.acting_as(Actor::Runner).for_call(Call {
        listener: Some(interrupt.listener()),
        ..Call::default()
    });
    let ns = &options.namespace_id;
    let (runtime, review_runtime) = options.runtimes(cx)?;
    let reviewer = attempt::reviewer_persona(cx, ns, options.reviewer.as_ref())?;
    let (trees, wait_out) = (Trees::trusted(cx, ns)?, options.wait_out(cx)?);
    let record = RunRecord::begin(
        cx,
        ns,
        options.dag_id.as_ref(),
        &options.run_id,
        &runtime.name,
    )?;
    for silent in [&runtime, &review_runtime]
        .into_iter()
        .filter(|it| options.max_cost_usd.is_some() && !it.may_report_cost())
    {
        cx.warn(purse::cannot_hold(&silent.name));
    }
    let dag = &record.dag;
    tell(Event::Began {
        dag_id: dag.id.clone(),
        title: dag.title.clone(),
        runtime: runtime.name.clone(),
    });
    if options.retry {
        attempt::free_parked(cx, ns, &dag.id)?;
    }
    let (runtime, review_runtime, interrupt) =
        (runtime.name, review_runtime.name, interrupt.clone());
    let run = Run {
        options,
        record,
        runtime,
        review_runtime,
        reviewer,
        wait_out,
        trees,
        interrupt,
    };
    let summary = std::thread::scope(|scope| Conductor::new(cx, &run, scope, tell)?.conduct());
    cx.take_warnings()
        .into_iter()
        .for_each(|warning| tell(Event::Warning(warning)));
    summary
}
