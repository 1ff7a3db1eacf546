//! The board's live view of `agentflow run`: the active runners, what each agent is doing, and the
//! cost so far.

use serde::Serialize;

use super::card::short_title;
use crate::agents::{self, LogKind};
use crate::error::Result;
use crate::model::attempt::Attempt;
use crate::model::cost::Cost;
use crate::model::live_run::LiveRun;
use crate::model::{Dag, DagId, Namespace, NamespaceId, Timestamp};
use crate::ops::base::{children, runners, trust};
use crate::ops::job::final_review::{self, Standing};
use crate::ops::plan::dag::counted_dag;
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
    /// The DAGs for which a run would now start the final review.
    awaiting_final_review: Vec<DagId>,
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
    /// When the agent last printed something.
    printed_at: Option<Timestamp>,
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
        printed_at: attempt::log_status(cx, &attempt).map(|log| log.printed_at),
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
    let (namespace, dags) = cx.store.read(|db| Ok((db.namespace(ns)?, db.dags(ns)?)))?;
    let mut awaiting_final_review = Vec::new();
    for dag in dags {
        if awaits_final_review(cx, &namespace, &dag)? {
            awaiting_final_review.push(dag.id);
        }
    }
    Ok(Team {
        awaiting_final_review,
        cost,
        runs,
        agents: agents.collect(),
        runtimes,
    })
}

/// Returns whether the DAG came from a plan, its tasks are done, and its tip has no final review.
pub(super) fn awaits_final_review(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<bool> {
    let ns = &namespace.id;
    let is_candidate =
        !dag.has_ended()
            && cx.store.read(|db| {
                Ok(db.plan_goal(ns, &dag.id)?.is_some()
                    && counted_dag(db, ns, &dag.id)?.awaits_merge())
            })?;
    Ok(is_candidate
        && matches!(
            final_review::standing(cx, namespace, dag, false),
            Ok(Standing::Due(_))
        ))
}

fn last_step(cx: &Context, attempt: &Attempt) -> String {
    let log = attempt::log(cx, attempt, LOG_TAIL_BYTES).unwrap_or_default();
    let last = agents::parse_log(&log)
        .into_iter()
        .rfind(|line| line.kind != LogKind::Result);
    last.map(|line| short_title(line.text.trim()))
        .unwrap_or_default()
}
