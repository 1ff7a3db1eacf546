//! A person approves or denies a step. No tool leads here.

use super::args::RunArgs;
use super::drive::drive;
use super::liveness;
use super::send_back::send_back_if_rejected;
use super::tracked::Tracked;
use super::view::{self, RunView};
use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::text::{command_on, some_of};
use crate::model::workflow::{Answer, Decision, Run};
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::landing::{self, MergePreview};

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
            "The comment or role is longer than {} KiB.",
            MAX_COMMENT_BYTES >> 10
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Shorten it, then decide again.",
        ));
    }
    let answer = Answer {
        approve,
        role: role.filter(|role| !role.trim().is_empty()),
        comment,
        fingerprint,
    };
    let mut tracked = Tracked::open(
        cx,
        &RunArgs {
            namespace_id,
            run_id,
        },
    )?;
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
    if !approve && is_repeat(&tracked.run) && send_back_if_rejected(cx, &tracked.run)? {
        return view::of(&tracked);
    }
    if approve && tracked.run.steps[at].question().is_some() {
        guard_merge_ahead(cx, &tracked.run, at)?;
    }

    tracked.update(|run, facts, trusted| match trusted {
        Err(halt) if approve && run.is_open() => Err(halt.clone()),
        Err(_) => run.decide(at, &answer, facts),
        Ok(_) => {
            run.settle(facts);
            run.decide(at, &answer, facts)
        }
    })?;
    send_back_if_rejected(cx, &tracked.run)?;
    drive(&mut tracked)?;
    view::of(&tracked)
}

/// An approval that leads straight to a merge which cannot succeed would only be used up.
fn guard_merge_ahead(cx: &Context, run: &Run, at: usize) -> Result<()> {
    let Some(id) = run
        .header
        .dag_id
        .as_ref()
        .filter(|_| run.merges_next_after(at))
    else {
        return Ok(());
    };
    let ns = &run.header.namespace_id;
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, id)?)))?;
    let (branch, base, sync) = (
        &dag.branch,
        &dag.base_branch,
        command_on("dag sync", id, ""),
    );
    match landing::preview_merge(&project::repo(cx, &namespace)?, &dag)? {
        MergePreview::Clean | MergePreview::AlreadyIn => Ok(()),
        MergePreview::Conflict(files) => Err(Error::new(
            Code::MergeConflict,
            format!(
                "{branch} conflicts with {base} in {}, so nothing was approved.",
                some_of(files)
            ),
            format!(
                "Run `{sync}`, have the task it makes done, then approve what the branch holds."
            ),
        )),
        MergePreview::LocalEdits(files) => Err(Error::new(
            Code::WorktreeDirty,
            format!(
                "Local edits to {} would block the merge, so nothing was approved.",
                some_of(files)
            ),
            format!("Commit them or move them away in the checkout of {base}, then approve again."),
        )),
    }
}
