//! The board's live view of `agentflow run`: the active runners, what each agent is doing, and the
//! cost so far.

use serde::Serialize;

use super::card::short_title;
use crate::agents::{self, LogKind};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::cost::Cost;
use crate::model::live_run::LiveRun;
use crate::model::{DagId, NamespaceId};
use crate::ops::base::{children, runners, trust};
use crate::ops::{Context, attempt};

/// How much of the end of an agent's log is read to find its latest step.
const LOG_TAIL_BYTES: usize = 64 << 10;

/// The runners and agents that are working on a project now.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Team {
    /// The total cost of all the project's agents so far.
    #[serde(flatten)]
    cost: Cost,
    runs: Vec<LiveRun>,
    agents: Vec<Agent>,
    /// The enabled runtimes (agent CLIs), with which a run can be started.
    runtimes: Vec<String>,
}

/// An agent that is running now.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Agent {
    #[serde(flatten)]
    attempt: Attempt,
    /// The DAG that the agent works on. Empty for a planner.
    dag_id: DagId,
    /// The agent's latest action or message.
    step: String,
}

/// Returns the project's live runners and agents. Attempts whose runner has died are left out.
pub fn team(cx: &Context, ns: &NamespaceId) -> Result<Team> {
    let (cost, open, config) = cx.store.read(|db| {
        Ok((
            db.spending_of_project(ns)?.cost(),
            db.open_attempts(ns)?,
            trust::stored(db, ns)?,
        ))
    })?;
    let alive = open
        .into_iter()
        .map(|open| open.attempt)
        .filter(|attempt| children::is_supervisor_alive(cx, &attempt.agent_id));
    let agents = alive.map(|attempt| Agent {
        step: last_step(cx, &attempt),
        dag_id: attempt.dag_id.clone().unwrap_or_default(),
        attempt,
    });
    let enabled = config
        .runtimes
        .iter()
        .filter(|(_, runtime)| runtime.enabled && config.execution.enabled);
    let runtimes = enabled.map(|(name, _)| name.clone()).collect();
    let mut runs = runners::live_runs(cx, ns)?;
    runs.retain(|run| !run.dag_id.is_empty());
    Ok(Team {
        cost,
        runs,
        agents: agents.collect(),
        runtimes,
    })
}

fn last_step(cx: &Context, attempt: &Attempt) -> String {
    let log = attempt::log(cx, attempt, LOG_TAIL_BYTES).unwrap_or_default();
    let last = agents::parse_log(&log)
        .into_iter()
        .rfind(|line| line.kind != LogKind::Result);
    last.map(|line| short_title(line.text.trim()))
        .unwrap_or_default()
}
