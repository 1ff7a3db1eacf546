//! The API for the Team page: the agents that are working, their logs, and the runners that a
//! person starts from the board. Those runners run inside the server, and stop when it stops.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use serde::{Deserialize, Serialize};

use super::endpoint::Done;
use crate::agents::{self, LogLine};
use crate::error::{Code, Error, Result};
use crate::model::attempt::Attempt;
use crate::model::{DagId, NamespaceId, Timestamp};
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::views::{self, Team};
use crate::ops::{Context, attempt};
use crate::runner::{self, Event, Interrupt, Options};

const MAX_LOG_BYTES: usize = 256 * 1024;

/// The runners that this server has started and that are still running, keyed by run id.
#[derive(Clone, Default)]
pub struct BoardRunners(Arc<Mutex<HashMap<String, BoardRunner>>>);

/// One runner that was started from the board.
#[derive(Clone)]
struct BoardRunner {
    project: NamespaceId,
    dag: DagId,
    interrupt: Interrupt,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TeamArgs {
    project: NamespaceId,
}

/// The data of the Team page.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TeamReply {
    #[serde(flatten)]
    team: Team,
    /// The DAGs whose runners were started from this board, and so can be stopped from it.
    #[serde(rename = "own_runs")]
    stoppable_dags: Vec<DagId>,
}

/// The options of a new runner. They correspond to the flags of `agentflow run`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StartArgs {
    project: NamespaceId,
    dag: DagId,
    runtime: Option<String>,
    jobs: Option<NonZeroUsize>,
    max_cost_usd: Option<f64>,
    /// Whether to add one more task to fix the findings of the final review.
    #[serde(default)]
    retry: bool,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StopArgs {
    project: NamespaceId,
    dag: DagId,
}

impl BoardRunners {
    pub fn team(&self, cx: &Context, TeamArgs { project }: TeamArgs) -> Result<TeamReply> {
        let stoppable_dags = self
            .lock()
            .values()
            .filter(|run| run.project == project)
            .map(|run| run.dag.clone())
            .collect();
        Ok(TeamReply {
            team: views::team(cx, &project)?,
            stoppable_dags,
        })
    }

    /// Starts a runner in the background, like `agentflow run --stay`. Returns once the runner is
    /// working, or with the error that kept it from starting.
    pub fn start(&self, cx: &Context, args: StartArgs) -> Result<Done> {
        if args.max_cost_usd.is_some_and(|limit| limit < 0.0) {
            return Err(Error::invalid(
                "The cost limit cannot be negative.",
                "Give an amount such as 5 or 0.50.",
            ));
        }
        cx.store.read(guard_not_stopped)?;
        let run = BoardRunner {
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
        let runners = self.clone();
        let cx = cx.clone();
        let (sender, receiver) = mpsc::channel();
        tokio::task::spawn_blocking(move || {
            let mut pending_reply = Some(sender);
            let outcome = runner::run(&cx, &options, &run.interrupt, &mut |event| {
                match event {
                    Event::Began { .. } => {
                        runners.lock().insert(options.run_id.clone(), run.clone());
                    }
                    Event::Warning(warning) => cx.warn(warning),
                    // Any other event shows that the runner has started working.
                    _ => {
                        if let Some(sender) = pending_reply.take() {
                            let _ = sender.send(Ok(()));
                        }
                    }
                }
                if cx.call.shutting_down() {
                    run.interrupt.raise();
                }
            });
            runners.lock().remove(&options.run_id);
            // Report the result only if the request is still waiting. A later failure is recorded
            // as the DAG's `halted` inbox item.
            pending_reply.map(|sender| sender.send(outcome.map(drop)))
        });
        receiver
            .recv()
            .map_err(|_| Error::internal("The run ended without a result."))?
            .map(|()| Done {})
    }

    /// Stops a runner, in the same way as Ctrl-C stops `agentflow run`.
    pub fn stop(&self, _: &Context, StopArgs { project, dag }: StopArgs) -> Result<Done> {
        let found = self
            .lock()
            .values()
            .find(|run| run.project == project && run.dag == dag)
            .cloned();
        let run = found.ok_or_else(|| {
 Error::new(Code::NotFound,
 "This board is not running a runner for that DAG.",
 "The runner may have finished. If it was started in a terminal, stop it there with Ctrl-C.") })?;
        run.interrupt.raise();
        Ok(Done {})
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, BoardRunner>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogArgs {
    project: NamespaceId,
    attempt: i64,
}

/// The end of an attempt's log.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Log {
    lines: Vec<LogLine>,
    /// What the agent printed, without terminal escape codes.
    text: String,
    /// Whether the start of the log is left out.
    is_cut: bool,
    /// When the agent last printed something. `None` if the log does not exist.
    printed_at: Option<Timestamp>,
    dag_id: DagId,
    attempt: Attempt,
}

/// Returns the end of an attempt's log, both as raw text and as readable lines.
pub fn log(
    cx: &Context,
    LogArgs {
        project,
        attempt: id,
    }: LogArgs,
) -> Result<Log> {
    let attempt = attempt::find(cx, &project, id)?;
    let printed = attempt::log(cx, &attempt, MAX_LOG_BYTES)?;
    let text = anstream::adapter::strip_str(&printed).to_string();
    let status = attempt::log_status(cx, &attempt);
    Ok(Log {
        is_cut: status
            .as_ref()
            .is_some_and(|log| log.bytes > MAX_LOG_BYTES as u64),
        printed_at: status.map(|log| log.printed_at),
        lines: agents::parse_log(&text),
        text,
        dag_id: attempt.dag_id.clone().unwrap_or_default(),
        attempt,
    })
}
