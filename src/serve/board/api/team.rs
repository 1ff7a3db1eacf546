//! The agents at work, and the runs that a person starts from the board. Those last as long as the server.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents;
use crate::error::{Code, Error, Result};
use crate::model::{DagId, NamespaceId};
use crate::ops::views::{self, Team};
use crate::ops::{Context, attempt};
use crate::runner::{self, Event, Interrupt, Options};

const MOST_LOG_BYTES: usize = 256 * 1024;

/// The runs that this server is driving, by their ids.
#[derive(Clone, Default)]
pub struct OwnRuns(Arc<Mutex<HashMap<String, OwnRun>>>);

#[derive(Clone)]
struct OwnRun {
    project: NamespaceId,
    dag: DagId,
    interrupt: Interrupt,
}

#[derive(Deserialize)]
pub struct TeamArgs {
    project: NamespaceId,
}

#[derive(Serialize)]
pub struct SteerableTeam {
    #[serde(flatten)]
    team: Team,
    /// The DAGs whose runs the board can stop.
    own_runs: Vec<DagId>,
}

#[derive(Deserialize)]
pub struct StartArgs {
    project: NamespaceId,
    dag: DagId,
    runtime: Option<String>,
    jobs: Option<NonZeroUsize>,
    max_cost_usd: Option<f64>,
    /// Give the findings of a final review one more task.
    #[serde(default)]
    retry: bool,
}

#[derive(Deserialize)]
pub struct StopArgs {
    project: NamespaceId,
    dag: DagId,
}

impl OwnRuns {
    pub fn team(&self, cx: &Context, TeamArgs { project }: TeamArgs) -> Result<SteerableTeam> {
        let own_runs = self
            .all()
            .values()
            .filter(|run| run.project == project)
            .map(|run| run.dag.clone())
            .collect();
        Ok(SteerableTeam {
            team: views::team(cx, &project)?,
            own_runs,
        })
    }

    /// `agentflow run --stay`. It is answered once the run is under way, or with why it could not begin.
    pub fn start(&self, cx: &Context, args: StartArgs) -> Result<Value> {
        if args.max_cost_usd.is_some_and(|limit| limit < 0.0) {
            return Err(Error::invalid(
                "The limit on the cost is below zero.",
                "Give an amount such as 5 or 0.50.",
            ));
        }
        let run = OwnRun {
            project: args.project.clone(),
            dag: args.dag.clone(),
            interrupt: Interrupt::default(),
        };
        let options = Options {
            dag_id: Some(args.dag),
            runtime: args.runtime,
            jobs: args.jobs.map_or(Options::DEFAULT_JOBS, NonZeroUsize::get),
            max_cost_usd: args.max_cost_usd,
            retry: args.retry,
            final_review: args.retry.then_some(true),
            stay: true,
            ..Options::new(args.project)?
        };
        let (own, cx, (answer, answered)) = (self.clone(), cx.clone(), mpsc::channel());
        tokio::task::spawn_blocking(move || {
            let mut awaited = Some(answer);
            let ended = runner::run(&cx, &options, &run.interrupt, &mut |event| {
                match event {
                    Event::Began { .. } => {
                        drop(own.all().insert(options.run_id.clone(), run.clone()))
                    }
                    Event::Warning(warning) => cx.warn(warning),
                    _ => drop(awaited.take().map(|answer| answer.send(Ok(())))),
                }
                if cx.call.shutting_down() {
                    run.interrupt.raise();
                }
            });
            own.all().remove(&options.run_id);
            // A later failure is on record, as the DAG's `halted` need.
            awaited.map(|answer| answer.send(ended.map(drop)))
        });
        answered
            .recv()
            .map_err(|_| Error::internal("The run ended without a result."))?
            .map(|()| json!({}))
    }

    /// As Ctrl-C ends `agentflow run`.
    pub fn stop(&self, _: &Context, StopArgs { project, dag }: StopArgs) -> Result<Value> {
        let run =
            self.all().values().find(|run| run.project == project && run.dag == dag).cloned().ok_or_else(|| {
                let hint = "It may have ended. A run that was started in a terminal ends with Ctrl-C there.";
                Error::new(Code::NotFound, "This board is driving no run of that DAG.", hint)
            })?;
        run.interrupt.raise();
        Ok(json!({}))
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, OwnRun>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Deserialize)]
pub struct LogArgs {
    project: NamespaceId,
    attempt: i64,
}

pub fn log(
    cx: &Context,
    LogArgs {
        project,
        attempt: id,
    }: LogArgs,
) -> Result<Value> {
    let attempt = attempt::find(cx, &project, id)?;
    let printed = attempt::log(cx, &attempt, MOST_LOG_BYTES)?;
    let text = anstream::adapter::strip_str(&printed).to_string();
    Ok(
        json!({"lines": agents::readable(&text), "text": text, "dag_id": attempt.dag_id, "attempt": attempt}),
    )
}
