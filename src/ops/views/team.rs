//! A run as it goes: what each agent is doing, what is being waited out, and the cost so far.

use serde::Serialize;

use super::standing::short_title;
use crate::agents::{self, LogKind};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::live_run::LiveRun;
use crate::model::{NamespaceId, TaskId};
use crate::ops::{Context, attempt};

/// Enough of a log's end to hold its last step.
const TAIL_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Team {
    /// Of all the project's agents; `None` if none has reported one.
    cost_usd: Option<f64>,
    runs: Vec<LiveRun>,
    agents: Vec<Agent>,
}

#[derive(Serialize)]
struct Agent {
    /// Empty for a planner and for a final review.
    task_id: TaskId,
    /// The last thing that it did or said.
    step: String,
}

pub fn team(cx: &Context, ns: &NamespaceId) -> Result<Team> {
    let (cost_usd, open) = cx.store.read(|db| Ok((db.cost_of_project(ns)?, db.open_attempts(ns)?)))?;
    let agent = |attempt: &Attempt| Agent { task_id: attempt.task_id.clone(), step: last_step(cx, attempt) };
    let agents = open.iter().map(|open| agent(&open.attempt)).collect();
    Ok(Team { cost_usd, runs: attempt::live_runs(cx, ns)?, agents })
}

fn last_step(cx: &Context, attempt: &Attempt) -> String {
    let log = attempt::log(cx, &attempt.namespace_id, attempt.id, TAIL_BYTES).unwrap_or_default();
    let last = agents::readable(&log).into_iter().rfind(|line| line.kind != LogKind::Result);
    last.map(|line| short_title(line.text.trim())).unwrap_or_default()
}
