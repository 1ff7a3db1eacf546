//! A run as it goes: what each agent is doing, what is being waited out, and the cost so far.

use serde::Serialize;

use super::standing::short_title;
use crate::agents::{self, LogKind};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::live_run::LiveRun;
use crate::model::{DagId, NamespaceId};
use crate::ops::base::{children, trust};
use crate::ops::{Context, attempt};

/// Enough of a log's end to hold its last step.
const TAIL_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Team {
    /// Of all the project's agents; `None` if none has reported one.
    cost_usd: Option<f64>,
    runs: Vec<LiveRun>,
    agents: Vec<Agent>,
    /// Those with which a run could be started.
    runtimes: Vec<String>,
}

#[derive(Serialize)]
struct Agent {
    #[serde(flatten)]
    attempt: Attempt,
    /// Empty for a planner.
    dag_id: DagId,
    /// The last thing that it did or said.
    step: String,
}

pub fn team(cx: &Context, ns: &NamespaceId) -> Result<Team> {
    let (cost_usd, open, config) = cx.store.read(|db| {
        Ok((
            db.cost_of_project(ns)?,
            db.open_attempts(ns)?,
            trust::stored(db, ns)?,
        ))
    })?;
    let alive = open
        .into_iter()
        .map(|open| open.attempt)
        .filter(|attempt| children::is_kept(cx, &attempt.agent_id));
    let agents = alive.map(|attempt| Agent {
        step: last_step(cx, &attempt),
        dag_id: attempt.dag_id.clone(),
        attempt,
    });
    let enabled = config
        .runtimes
        .iter()
        .filter(|(_, runtime)| runtime.enabled && config.execution.enabled);
    let runtimes = enabled.map(|(name, _)| name.clone()).collect();
    Ok(Team {
        cost_usd,
        runs: attempt::live_runs(cx, ns)?,
        agents: agents.collect(),
        runtimes,
    })
}

fn last_step(cx: &Context, attempt: &Attempt) -> String {
    let log = attempt::log(cx, attempt, TAIL_BYTES).unwrap_or_default();
    let last = agents::readable(&log)
        .into_iter()
        .rfind(|line| line.kind != LogKind::Result);
    last.map(|line| short_title(line.text.trim()))
        .unwrap_or_default()
}
