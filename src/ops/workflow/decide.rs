//! Approves or denies a workflow step.
//!
//! Only a person may decide, from the command line or the board, so no MCP tool calls this module.

use super::args::RunArgs;
use super::drive::drive;
use super::liveness;
use super::send_back::send_back_if_rejected;
use super::tracked::TrackedRun;
use super::view::{self, RunView};
use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::workflow::{Answer, Decision, WorkflowRun};
use crate::ops::{Context, landing};

const MAX_COMMENT_BYTES: usize = 32 << 10;

/// A person's decision on one step.
#[derive(Clone, Debug)]
pub struct DecideArgs {
    pub namespace_id: NamespaceId,
    pub run_id: String,
    pub node_id: String,
    pub approve: bool,
    /// The role in which the person decides. An approval step requires a specific role.
    pub role: Option<String>,
    pub comment: Option<String>,
    /// The hash of what the person was shown, from [`super::evidence`]. The decision is refused if
    /// any of that has changed since.
    pub fingerprint: Option<String>,
}

/// Records a decision and advances the workflow run. A denial may send the task back for rework.
///
/// Repeating the call after a crash finishes whatever the first call left undone.
pub fn decide(cx: &Context, args: DecideArgs) -> Result<RunView> {
    let DecideArgs {
        namespace_id,
        run_id,
        node_id,
        approve,
        role,
        comment,
        fingerprint,
    } = args;
    let verb = if approve { "approve" } else { "deny" };
    cx.settings
        .require_person(&format!("agentflow workflow {verb} {run_id} {node_id}"))?;
    if role
        .iter()
        .chain(&comment)
        .any(|text| text.len() > MAX_COMMENT_BYTES)
    {
        let message = format!(
            "A decision's comment and the approver's role can each be at most {} KiB long.",
            MAX_COMMENT_BYTES >> 10
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Shorten the text, then approve or deny again.",
        ));
    }
    let answer = Answer {
        approve,
        role: role.filter(|role| !role.trim().is_empty()),
        comment,
        fingerprint,
    };
    let mut tracked = TrackedRun::open(
        cx,
        &RunArgs {
            namespace_id,
            run_id,
        },
    )?;
    let index = tracked.run.node_index(&node_id)?;
    let is_same =
        |decision: &Decision| decision.approved == approve && decision.role == answer.role;
    let is_repeat = |run: &WorkflowRun| run.steps[index].decision.as_ref().is_some_and(is_same);

    // First execute any steps that a voided decision or a dead process left pending. If this call
    // repeats one that crashed, nothing else may be left to do.
    if tracked.run.steps[index].question().is_none()
        && liveness::has_pending_work(cx, &tracked.run)?
    {
        drive(&mut tracked)?;
        if is_repeat(&tracked.run) {
            return view::build(&tracked);
        }
    }
    // An earlier call may have recorded the denial and crashed before sending the task back.
    if !approve && is_repeat(&tracked.run) && send_back_if_rejected(cx, &tracked.run)? {
        return view::build(&tracked);
    }
    if approve && tracked.run.steps[index].question().is_some() {
        tracked.require_not_halted()?;
        guard_next_merge(cx, &tracked.run, index)?;
    }

    tracked.update(|run, facts, trusted| match trusted {
        // While the workflow run is halted, a person can still deny a step but cannot approve one.
        Err(halt) if approve && run.is_open() => Err(halt.clone()),
        Err(_) => run.decide(index, &answer, facts),
        Ok(_) => {
            run.settle(facts);
            run.decide(index, &answer, facts)
        }
    })?;
    send_back_if_rejected(cx, &tracked.run)?;
    drive(&mut tracked)?;
    view::build(&tracked)
}

/// Refuses an approval if the next step is a merge that would fail. The failure would end the
/// workflow run, and the person would have to approve again.
fn guard_next_merge(cx: &Context, run: &WorkflowRun, index: usize) -> Result<()> {
    let Some(id) = run
        .header
        .dag_id
        .as_ref()
        .filter(|_| run.merges_next_after(index))
    else {
        return Ok(());
    };
    let ns = &run.header.namespace_id;
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    landing::rehearse_merge(cx, &namespace, &dag)
}
