//! The `leader_tick` tool, which ticks the leader's behavior tree once and reports the project's
//! phase, its task lists, and the task that the tree prepared for a worker.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalog::{LEADER, Trees};
use super::executor::CallerState;
use crate::bt::{Blackboard, Status, TickFailure};
use crate::error::Result;
use crate::model::phase::{FocusSource, Phase};
use crate::model::{DagId, Namespace, NamespaceId, TaskId};
use crate::ops::Context;
use crate::ops::api::{PreparedTask, WorkerLaunch};
use crate::ops::base::holds::PendingDecision;
use crate::ops::views::{self, InboxItem, NextStepsArgs, TaskLists, lookup};

#[derive(Deserialize, JsonSchema)]
pub struct LeaderTickArgs {
    namespace_id: NamespaceId,
    /// Required if several DAGs are open.
    #[serde(default)]
    dag_id: DagId,
    /// Omits dispatch, which agents that call task_claim do not need.
    #[serde(default)]
    brief: bool,
}

/// The reply of `leader_tick`.
#[derive(Serialize)]
pub struct LeaderTick {
    tree_status: Status,
    phase: Phase,
    phase_name: &'static str,
    progress: String,
    /// The names of the tools that the leader should consider calling next.
    actions: Vec<&'static str>,
    /// How the focused DAG was chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    focus_source: Option<FocusSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    focused_dag_id: Option<DagId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dispatch: Option<Dispatch>,
    /// The actions that failed during the tick.
    errors: Vec<TickFailure>,
    #[serde(flatten)]
    tasks: TaskLists,
    /// The first inbox items of each kind, such as the tasks whose agents have gone silent.
    needs: Vec<InboxItem>,
    needs_total: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting_approvals: Vec<PendingDecision>,
}

/// A task that the tick prepared, with everything that the leader needs to spawn its worker.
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

/// Implements `leader_tick`.
pub fn leader_tick(cx: &Context, args: LeaderTickArgs) -> Result<LeaderTick> {
    let namespace = lookup::namespace(cx, &args.namespace_id)?;
    let tick = tick_and_report(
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

/// Ticks the leader's tree once and builds the reply. The phase and the task lists describe the
/// project as it was before the tick.
pub(super) fn tick_and_report(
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
    let mut blackboard = Blackboard::default();
    blackboard.set("namespace_id", &*namespace.id);
    let focused_dag_id = steps
        .focus
        .as_ref()
        .and_then(|focus| focus.focused_dag_id.as_ref());
    blackboard.set("dag_id", &**focused_dag_id.unwrap_or(dag_id));

    let mut caller_state = CallerState {
        next_steps: serde_json::to_value(&steps).ok(),
        dispatched: None,
    };
    let tick = trees.tick(cx, LEADER, blackboard, &mut caller_state)?;

    Ok(LeaderTick {
        tree_status: tick.status,
        phase: steps.phase,
        phase_name: steps.phase_name,
        progress: steps.progress,
        actions: steps.actions,
        focus_source: steps.focus.as_ref().map(|focus| focus.focus_source),
        focused_dag_id: steps.focus.and_then(|focus| focus.focused_dag_id),
        dispatch: caller_state.dispatched.map(Dispatch::from),
        errors: tick.errors,
        tasks: steps.tasks,
        needs: steps.inbox.listed,
        needs_total: steps.inbox.total,
        waiting_approvals: steps.waiting_approvals,
    })
}
