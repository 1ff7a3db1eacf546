//! Controls workflow runs: the `workflow_control` tool, the release of a hold, and the emergency
//! stop (`agentflow stop`).

use schemars::JsonSchema;
use serde::Deserialize;

use super::args::RunArgs;
use super::drive::drive;
use super::liveness;
use super::tracked::TrackedRun;
use super::view::{self, RunSummary, RunView};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::workflow::{Kind, StepState, WorkflowRun};
use crate::ops::Context;
use crate::ops::base::stop;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Advance,
    Pause,
    Resume,
    Cancel,
    Wake,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ControlArgs {
    pub namespace_id: NamespaceId,
    pub run_id: String,
    pub action: Action,
    /// The `wait` step to wake.
    pub node_id: Option<String>,
}

/// Implements `workflow_control`: applies the action, then advances the workflow run unless the
/// action is `pause`.
pub fn control(cx: &Context, args: ControlArgs) -> Result<RunView> {
    cx.guard_not_spawned("control a workflow")?;
    let ControlArgs {
        namespace_id,
        run_id,
        action,
        node_id,
    } = args;
    let args = RunArgs {
        namespace_id,
        run_id,
    };
    let node_id = node_id.filter(|id| !id.is_empty());
    // Read the state before deadlines are applied. If this `advance` is the call that finds the
    // workflow run expired, it should report the new state instead of failing.
    let was_open = cx
        .store
        .read(|db| db.workflow_run_row(&args.namespace_id, &args.run_id))?
        .status
        .state
        .is_open();
    let mut tracked = TrackedRun::open(cx, &args)?;
    if !was_open || action != Action::Advance {
        tracked.run.require_open()?;
    }
    match action {
        Action::Advance => {}
        Action::Pause => tracked.update(|run, _, _| run.set_paused(true))?,
        Action::Cancel => {
            tracked.update(|run, _, _| run.cancel("The workflow run was cancelled."))?
        }
        Action::Resume => {
            tracked.require_not_halted()?;
            tracked.update(|run, _, _| run.set_paused(false))?;
        }
        Action::Wake => {
            tracked.require_not_halted()?;
            let is_repeat = was_woken(&tracked.run, node_id.as_deref())
                && liveness::has_pending_work(cx, &tracked.run)?;
            if !is_repeat {
                tracked.update(|run, _, _| run.wake(node_id.as_deref()))?;
            }
        }
    }
    if action != Action::Pause {
        drive(&mut tracked)?;
    }
    view::build(&tracked)
}

/// Returns whether the `wait` step has already been woken. Without `node_id`, returns whether some
/// `wait` step has finished and none is still waiting.
fn was_woken(run: &WorkflowRun, node_id: Option<&str>) -> bool {
    let waits = run
        .workflow
        .nodes()
        .iter()
        .zip(&run.steps)
        .filter(|(node, _)| node.kind == Kind::Wait);
    let selected = waits.filter(|(node, _)| node_id.is_none_or(|id| id == node.node_id));
    let states: Vec<StepState> = selected.map(|(_, step)| step.state).collect();
    states.contains(&StepState::Succeeded) && !states.contains(&StepState::Waiting)
}

/// Removes the hold of a failed or cancelled workflow run. Only a person may do this.
pub fn release(cx: &Context, args: RunArgs) -> Result<RunView> {
    cx.settings
        .require_person(&format!("agentflow workflow release {}", args.run_id))?;
    let mut tracked = TrackedRun::open(cx, &args)?;
    tracked.update(|run, _, _| run.release("A person released the hold."))?;
    view::build(&tracked)
}

/// Turns the emergency stop on or off for every project. Only a person may turn it off.
///
/// Returns whether the setting changed, and the open workflow runs.
pub fn set_stopped(cx: &Context, stopped: bool) -> Result<(bool, Vec<RunSummary>)> {
    if !stopped {
        cx.settings.require_person("agentflow stop --release")?;
    }
    let outcome = cx.store.write(|tx| {
        Ok((
            stop::set_stopped(tx, stopped)?,
            tx.open_workflow_runs(None)?
                .iter()
                .map(RunSummary::from)
                .collect(),
        ))
    })?;
    // Kill the children of processes that have died. A live process kills its own children as soon
    // as it sees the stop.
    liveness::kill_all_orphans(cx)?;
    Ok(outcome)
}
