//! Steering a run, lifting its hold, and the emergency stop.

use schemars::JsonSchema;
use serde::Deserialize;

use super::args::RunArgs;
use super::drive::drive;
use super::liveness;
use super::tracked::Tracked;
use super::view::{self, RunLine, RunView};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::model::workflow::{Kind, Run, StepState};
use crate::ops::Context;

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

pub fn control(cx: &Context, args: ControlArgs) -> Result<RunView> {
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
    // Judged before any deadline applies: the call that finds a run expired reports that, and is no mistake.
    let was_open = cx
        .store
        .read(|db| db.run_row(&args.namespace_id, &args.run_id))?
        .status
        .state
        .is_open();
    let mut tracked = Tracked::open(cx, &args)?;
    if !was_open || action != Action::Advance {
        tracked.run.require_open()?;
    }
    match action {
        Action::Advance => {}
        Action::Pause => tracked.update(|run, _, _| run.set_paused(true))?,
        Action::Cancel => tracked.update(|run, _, _| run.cancel("It was cancelled."))?,
        Action::Resume => {
            tracked.require_free()?;
            tracked.update(|run, _, _| run.set_paused(false))?;
        }
        Action::Wake => {
            tracked.require_free()?;
            let is_repeat = was_woken(&tracked.run, node_id.as_deref())
                && liveness::needs_a_process(cx, &tracked.run)?;
            if !is_repeat {
                tracked.update(|run, _, _| run.wake(node_id.as_deref()))?;
            }
        }
    }
    if action != Action::Pause {
        drive(&mut tracked)?;
    }
    view::of(&tracked)
}

fn was_woken(run: &Run, node_id: Option<&str>) -> bool {
    let waits = run
        .workflow
        .nodes()
        .iter()
        .zip(&run.steps)
        .filter(|(node, _)| node.kind == Kind::Wait);
    let meant = waits.filter(|(node, _)| node_id.is_none_or(|id| id == node.node_id));
    let states: Vec<StepState> = meant.map(|(_, step)| step.state).collect();
    states.contains(&StepState::Succeeded) && !states.contains(&StepState::Waiting)
}

/// Lifts the hold of a failed or cancelled run.
pub fn release(cx: &Context, args: RunArgs) -> Result<RunView> {
    cx.settings
        .require_person(&format!("agentflow workflow release {}", args.run_id))?;
    let mut tracked = Tracked::open(cx, &args)?;
    tracked.update(|run, _, _| run.release("A person released its hold."))?;
    view::of(&tracked)
}

/// Throws or releases the emergency stop, for every project. Gives whether that changed anything, and the open runs.
pub fn set_stopped(cx: &Context, stopped: bool) -> Result<(bool, Vec<RunLine>)> {
    if !stopped {
        cx.settings.require_person("agentflow stop --release")?;
    }
    let outcome = cx.store.write(|tx| {
        Ok((
            tx.set_stopped(stopped)?,
            tx.open_runs(None)?.iter().map(RunLine::from).collect(),
        ))
    })?;
    // Live processes end their own children as soon as they see the stop.
    liveness::end_survivors(cx)?;
    Ok(outcome)
}
