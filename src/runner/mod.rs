//! `agentflow run`: takes a goal to a plan, and a DAG to its end, with spawned agents.
//!
//! This module makes no decisions. `model::scheduler` makes them, and `ops::job` performs the jobs.
//! `driver` connects the two with threads and a clock, and `jobs` is what a job's thread does.
//! `planning` drives a goal, and `reporter` keeps the records of a DAG's run.
//! `conversation` repeats the planning until a person accepts the plan.
//!
//! `backlog` and `pull_request` start several runs: one for each goal, and one for each round.

mod backlog;
mod conversation;
pub mod demo;
mod driver;
mod event;
mod jobs;
mod notifier;
mod options;
mod planning;
mod pull_request;
mod reporter;

use crate::error::{Code, Result};
use crate::model::Dag;
use crate::model::scheduler::Settings;
use crate::ops::Context;
use crate::ops::base::runners;
use crate::ops::run::RunRecord;
use crate::roles::Trees;
use jobs::Target;
use options::Run;
use reporter::Reporter;

pub use crate::model::scheduler::Ending;
pub use crate::ops::run::Progress;
pub use backlog::{BacklogOptions, BacklogSummary, run_backlog};
pub use conversation::{Conversation, Dialogue, Exchange, Unplanned};
pub use event::{Event, RunInboxItem, Summary};
pub use options::{Interrupt, Options};
pub use planning::{Drafted, Goal, draft};
pub use pull_request::{Confirm, PushOptions, PushSummary, WatchOptions, push};

/// Runs a DAG until it is done, needs a person or is interrupted. `tell` receives the progress.
pub fn run(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    tell: &mut dyn FnMut(Event),
) -> Result<Summary> {
    let run = Run::new(cx, options, interrupt)?;
    let starter = &cx.caller.actor;
    let cx = &run.cx;
    let ns = &options.namespace_id;
    let trees = Trees::trusted(cx, ns)?;
    let settings = Settings {
        asks_leader: !trees.has_built_in_leader(),
        ..run.settings()?
    };
    let record = RunRecord::begin(
        &cx.acting_as(starter.clone()),
        ns,
        options.dag_id.as_ref(),
        &run.runtimes.work,
    )?;
    let mut reporter = Reporter::start(&run, &record)?;
    tell(Event::Began {
        dag_id: record.dag.id.clone(),
        title: record.dag.title.clone(),
        runtime: run.runtimes.work.clone(),
    });
    let target = Target::Dag(&record, &trees);
    let ending = options
        .retry
        .then(|| reporter.observer.retry(cx))
        .transpose()
        .and_then(|_| driver::drive(&run, target, settings, &mut reporter, tell));
    let summary = reporter.finish(ending);
    cx.take_warnings()
        .into_iter()
        .for_each(|warning| tell(Event::Warning(warning)));
    summary
}

/// Calls `run_once`, which runs `dag`, and repeats that for any amendment that came too late for it.
///
/// `amend` leaves its tasks to a run that still has the DAG's lock, even one that has just decided
/// to end. So this looks for such an amendment after the lock has been released.
pub fn run_with_late_amendments(
    cx: &Context,
    dag: &Dag,
    options: &Options,
    mut run_once: impl FnMut(&Options) -> Result<Summary>,
) -> Result<Summary> {
    let amendments = || {
        let store = &cx.store;
        store.read(|db| db.amendment_counts(&dag.namespace_id, &dag.id))
    };
    let mut summary = run_once(options)?;
    let again = Options {
        retry: false,
        ..options.clone()
    };
    while summary.result != Ending::Interrupted
        && let Some(seen) = summary.amendments
        && seen != amendments()?
        && let Some(later) = unless_running(cx, dag, run_once(&again))?
    {
        let earlier = std::mem::replace(&mut summary, later);
        summary.landed.splice(..0, earlier.landed);
        summary.changed_nothing.splice(..0, earlier.changed_nothing);
    }
    Ok(summary)
}

/// Turns the error of a run that lost the DAG to another command into `None`.
pub fn unless_running<T>(cx: &Context, dag: &Dag, result: Result<T>) -> Result<Option<T>> {
    let is_running = || runners::is_active(cx, &dag.namespace_id, &dag.id);
    match result {
        Err(error) if error.code == Code::Busy && is_running() => Ok(None),
        result => result.map(Some),
    }
}
