//! A person approves or denies a step. No tool leads here.

use super::args::RunArgs;
use super::drive::drive;
use super::liveness;
use super::tracked::Tracked;
use super::view::{self, RunView};
use crate::error::{Code, Error, Result};
use crate::model::workflow::{Answer, Decision, Failure, Run};
use crate::model::{NamespaceId, State};
use crate::ops::Context;
use crate::ops::task::{self, Move};

const MAX_COMMENT_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub struct DecideArgs {
    pub namespace_id: NamespaceId,
    pub run_id: String,
    pub node_id: String,
    pub approve: bool,
    pub role: Option<String>,
    pub comment: Option<String>,
    /// From [`super::evidence`]: the decision is refused unless what was shown still holds.
    pub fingerprint: Option<String>,
}

pub fn decide(cx: &Context, args: DecideArgs) -> Result<RunView> {
    let DecideArgs { namespace_id, run_id, node_id, approve, role, comment, fingerprint } = args;
    let verb = if approve { "approve" } else { "deny" };
    cx.settings.require_person(&format!("agentflow workflow {verb} {run_id} {node_id}"))?;
    if role.iter().chain(&comment).any(|text| text.len() > MAX_COMMENT_BYTES) {
        let message = format!("The comment or role is longer than {} KiB.", MAX_COMMENT_BYTES >> 10);
        return Err(Error::new(Code::LimitExceeded, message, "Shorten it, then decide again."));
    }
    let answer = Answer { approve, role: role.filter(|role| !role.trim().is_empty()), comment, fingerprint };
    let mut tracked = Tracked::open(cx, &RunArgs { namespace_id, run_id })?;
    let at = tracked.run.position(&node_id)?;
    let is_same = |made: &Decision| made.approved == approve && made.role == answer.role;
    let is_repeat = |run: &Run| run.steps[at].decision.as_ref().is_some_and(is_same);

    // Work left by a void or a dead process comes first. It may be all that is left of this same command.
    if tracked.run.steps[at].question().is_none() && liveness::needs_a_process(cx, &tracked.run)? {
        drive(&mut tracked)?;
        if is_repeat(&tracked.run) {
            return view::of(&tracked);
        }
    }
    if !approve && is_repeat(&tracked.run) && send_back(cx, &tracked.run, at)? {
        return view::of(&tracked);
    }

    tracked.update(|run, facts, trusted| match trusted {
        Err(halt) if approve && run.is_open() => Err(halt.clone()),
        Err(_) => run.decide(at, &answer, facts),
        Ok(_) => {
            run.settle(facts);
            run.decide(at, &answer, facts)
        }
    })?;
    send_back(cx, &tracked.run, at)?;
    drive(&mut tracked)?;
    view::of(&tracked)
}

/// Sends the task to rework if that step's review rejected the commit that is still under review. Says whether it did.
fn send_back(cx: &Context, run: &Run, at: usize) -> Result<bool> {
    let (Some(task_id), Some(decision)) = (&run.header.task_id, &run.steps[at].decision) else { return Ok(false) };
    if run.status.failure_reason != Some(Failure::ReviewRejected) || decision.approved {
        return Ok(false);
    }
    let ns = &run.header.namespace_id;
    let (task, runs) = cx.store.read(|db| Ok((db.task(ns, task_id)?, db.task_runs(ns, task_id)?)))?;
    let is_latest = runs.first().is_some_and(|row| row.header.run_id == run.header.run_id);
    let is_returned_since =
        cx.store.read(|db| db.history(ns, task_id))?.last().is_some_and(|event| event.timestamp > decision.decided_at);
    if task.state != State::ReviewPending || !is_latest || is_returned_since {
        return Ok(false);
    }
    let reason = decision.comment.as_deref().unwrap_or("A person rejected it in review, with no comment.");
    task::send_back(&Move::new(&cx.as_person(), ns, task_id)?.because(reason))?;
    Ok(true)
}
