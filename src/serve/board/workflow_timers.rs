//! Advances workflow runs in the background when a deadline passes, a retry is due or a wait ends.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::ops::Context;
use crate::ops::workflow::{self, RunArgs};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Polls for due workflow runs until `stop` is cancelled. Each one advances on its own thread, and
/// never on two threads at once.
pub async fn run(cx: Context, stop: CancellationToken) {
    let mut advancing: HashMap<RunArgs, JoinHandle<()>> = HashMap::new();
    while stop
        .run_until_cancelled(tokio::time::sleep(POLL_INTERVAL))
        .await
        .is_some()
    {
        advancing.retain(|_, thread| !thread.is_finished());
        for run in due_workflow_runs(&cx).await {
            let cx = cx.for_call(cx.call.clone());
            advancing
                .entry(run.clone())
                .or_insert_with(|| spawn_blocking(move || advance(&cx, run)));
        }
    }
}

/// Returns the workflow runs of all projects that are due. An error is logged and returns none.
async fn due_workflow_runs(cx: &Context) -> Vec<RunArgs> {
    let cx = cx.for_call(cx.call.clone());
    let read_due = move || {
        workflow::due_runs(&cx, None, None)
            .map(|due| {
                due.into_iter()
                    .filter(|run| run.can_advance)
                    .map(|run| run.args)
                    .collect()
            })
            .inspect_err(|error| tracing::debug!(%error, "could not read the due workflow runs"))
    };
    spawn_blocking(read_due)
        .await
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default()
}

/// Advances one workflow run. An error is only logged, because its cause is recorded in the
/// workflow run or shown with it.
fn advance(cx: &Context, run: RunArgs) {
    if let Err(error) = workflow::advance(cx, run.clone()) {
        tracing::debug!(run = run.run_id, %error, "could not advance a workflow run");
    }
}
