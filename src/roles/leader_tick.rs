//! `leader_tick`: one step of the leader's tree, and what it found.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalog::{LEADER, Trees};
use super::hands::Notes;
use crate::bt::{Blackboard, Failure, Status};
use crate::error::Result;
use crate::model::phase::{FocusSource, Phase};
use crate::model::{DagId, Namespace, NamespaceId, TaskId};
use crate::ops::Context;
use crate::ops::api::{PreparedTask, WorkerLaunch};
use crate::ops::base::holds::Waiting;
use crate::ops::views::{self, MOST_LISTED, NextStepsArgs, StaleTask, TaskLists, lookup};

#[derive(Deserialize, JsonSchema)]
pub struct LeaderTickArgs {
    namespace_id: NamespaceId,
    /// Needed while several DAGs are open.
    #[serde(default)]
    dag_id: DagId,
    /// Leaves out dispatch, which agents that call task_claim do not need.
    #[serde(default)]
    brief: bool,
}

#[derive(Serialize)]
pub struct LeaderTick {
    tree_status: Status,
    phase: Phase,
    phase_name: &'static str,
    progress: String,
    actions: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    focus_source: Option<FocusSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    focused_dag_id: Option<DagId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dispatch: Option<Dispatch>,
    errors: Vec<Failure>,
    #[serde(flatten)]
    tasks: TaskLists,
    stale_tasks: Vec<StaleTask>,
    stale_tasks_total: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting_approvals: Vec<Waiting>,
}

#[derive(Serialize)]
struct Dispatch {
    task_id: TaskId,
    launch_ticket: String,
    worktree_path: PathBuf,
    worker_launch: WorkerLaunch,
}

impl From<PreparedTask> for Dispatch {
    fn from(
        PreparedTask {
            view,
            launch_ticket,
            worker_launch,
        }: PreparedTask,
    ) -> Self {
        Self {
            task_id: view.task.id,
            launch_ticket,
            worktree_path: worker_launch.worktree_path.clone(),
            worker_launch,
        }
    }
}

pub fn leader_tick(cx: &Context, args: LeaderTickArgs) -> Result<LeaderTick> {
    let namespace = lookup::namespace(cx, &args.namespace_id)?;
    let tick = lead(
        cx,
        &Trees::on_disk(Some(&namespace))?,
        &namespace,
        &args.dag_id,
    )?;
    Ok(LeaderTick {
        dispatch: tick.dispatch.filter(|_| !args.brief),
        ..tick
    })
}

pub(super) fn lead(
    cx: &Context,
    trees: &Trees,
    namespace: &Namespace,
    dag_id: &DagId,
) -> Result<LeaderTick> {
    let query = NextStepsArgs {
        namespace_id: namespace.id.clone(),
        dag_id: dag_id.clone(),
        ..Default::default()
    };
    let steps = views::next_steps(cx, query)?;
    let mut board = Blackboard::default();
    board.set("namespace_id", &*namespace.id);
    board.set(
        "dag_id",
        &**steps
            .focus
            .as_ref()
            .and_then(|focus| focus.focused_dag_id.as_ref())
            .unwrap_or(dag_id),
    );

    let mut notes = Notes {
        next_steps: serde_json::to_value(&steps).ok(),
        dispatched: None,
    };
    let tick = trees.tick(cx, LEADER, board, &mut notes)?;

    let mut stale_tasks = steps.stale_tasks;
    let stale_tasks_total = stale_tasks.len();
    stale_tasks.truncate(MOST_LISTED);
    Ok(LeaderTick {
        tree_status: tick.status,
        phase: steps.phase,
        phase_name: steps.phase_name,
        progress: steps.progress,
        actions: steps.actions,
        focus_source: steps.focus.as_ref().map(|focus| focus.focus_source),
        focused_dag_id: steps.focus.and_then(|focus| focus.focused_dag_id),
        dispatch: notes.dispatched.map(Dispatch::from),
        errors: tick.errors,
        tasks: steps.tasks,
        stale_tasks,
        stale_tasks_total,
        waiting_approvals: steps.waiting_approvals,
    })
}
