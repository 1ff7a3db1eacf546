//! Moves workflow runs on when a deadline, a retry or a wait falls due.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::ops::Context;
use crate::ops::workflow::{self, RunArgs};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub async fn keep(cx: Context, stop: CancellationToken) {
    let mut advancing: HashMap<RunArgs, JoinHandle<()>> = HashMap::new();
    while stop
        .run_until_cancelled(tokio::time::sleep(LOOK_EVERY))
        .await
        .is_some()
    {
        advancing.retain(|_, thread| !thread.is_finished());
        for run in due(&cx).await {
            let cx = cx.for_call(cx.call.clone());
            advancing
                .entry(run.clone())
                .or_insert_with(|| spawn_blocking(move || advance(&cx, run)));
        }
    }
}

async fn due(cx: &Context) -> Vec<RunArgs> {
    let cx = cx.for_call(cx.call.clone());
    let look = move || {
        workflow::due(&cx, None, None)
            .inspect_err(|error| tracing::debug!(%error, "runs could not be read"))
    };
    spawn_blocking(look)
        .await
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default()
}

/// What stops a run is recorded in the run, or shown with it.
fn advance(cx: &Context, run: RunArgs) {
    if let Err(error) = workflow::advance(cx, run.clone()) {
        tracing::debug!(run = run.run_id, %error, "a run could not go on");
    }
}
