//! Translates between the typed task record and the metadata keys of the Go release, which is the
//! server that agentflow was ported from.
//!
//! The Go release stored everything about a task, such as its worktree and its submission, in the
//! task's metadata. Its clients still read and write those keys.

use super::owner::{Owner, OwnerReport};
use super::record::{Checkout, LandingFailure, Review, Task};
use crate::model::{AgentId, Metadata, Timestamp};

pub const TICKET: &str = "launch.ticket";
pub const AGENT: &str = "worker_agent_id";
pub const ACTOR: &str = "actor";
pub const ACTOR_ROLE: &str = "actor_role";
pub const REASON: &str = "reason";
/// The key with which a `reassign` names the task's new worker.
pub const NEW_WORKER: &str = "assigned_worker";
pub const COMMIT: &str = "review.commit";
/// The key that lists the changed files, one on each line, when the diff is truncated.
pub const DIFF_FILES: &str = "review.diff_files";
pub const DIFF: &str = "review.diff";
pub const DIFF_TRUNCATED: &str = "review.diff_truncated";
/// The prefix of the keys that make up an `OwnerReport`, such as `runtime.status`.
const REPORT_PREFIX: &str = "runtime.";

/// Returns whether only the server may write `key`.
pub fn is_server_key(key: &str) -> bool {
    key.starts_with("git.")
        || key.starts_with("launch.")
        || matches!(
            key,
            COMMIT | "review.base" | DIFF | DIFF_TRUNCATED | DIFF_FILES
        )
}

/// Returns whether `key` declares the provider or the model that a task should use.
pub fn declares_route(key: &str) -> bool {
    key.starts_with("route.")
}

/// Returns the task's metadata as replies show it: the callers' keys, plus the keys that are
/// derived from the typed record. A derived key overrides a caller's key with the same name.
pub fn reply_metadata(task: &Task) -> Metadata {
    let mut metadata = task.metadata.clone();
    let work = &task.work;
    if let Some(owner) = &work.owner {
        put(&mut metadata, AGENT, owner.agent.as_deref());
        metadata.extend(
            owner
                .report
                .0
                .iter()
                .map(|(key, value)| (format!("{REPORT_PREFIX}{key}"), value.clone())),
        );
    }
    if let Some(ticket) = &work.ticket {
        put(&mut metadata, "launch.mode", Some("leader_spawn_then_bind"));
        put(&mut metadata, TICKET, Some(&ticket.value));
        put(&mut metadata, "launch.ticket_state", Some(ticket.state));
        put(
            &mut metadata,
            "launch.ticket_issued_at",
            Some(ticket.issued_at),
        );
        put(
            &mut metadata,
            "launch.ticket_expires_at",
            Some(ticket.expires_at),
        );
    }
    metadata.extend(work.checkout.iter().flat_map(of_checkout));
    metadata.extend(work.review.iter().flat_map(of_review));
    metadata
}

/// Returns the `git.*` keys for a task's worktree.
pub(super) fn of_checkout(checkout: &Checkout) -> Metadata {
    let mut keys = Metadata::new();
    put(&mut keys, "git.branch", Some(&checkout.branch));
    put(&mut keys, "git.base_branch", Some(&checkout.base_branch));
    put(&mut keys, "git.task_branch", checkout.task_branch.as_ref());
    put(
        &mut keys,
        "git.repo_path",
        Some(checkout.repo_path.display()),
    );
    put(
        &mut keys,
        "git.worktree_path",
        Some(checkout.worktree_path.display()),
    );
    put(&mut keys, "git.head_sha", checkout.head_sha.as_ref());
    put(&mut keys, "git.status", Some(&checkout.status));
    keys
}

/// Returns the `review.*` keys for a submission.
pub(super) fn of_review(review: &Review) -> Metadata {
    let mut keys = Metadata::new();
    put(&mut keys, COMMIT, Some(&review.commit));
    put(&mut keys, "review.base", review.base.as_ref());
    keys
}

/// Returns the `review.landing` key, which says why a task could not land.
pub(super) fn of_failed_landing(cause: &LandingFailure) -> Metadata {
    let status = match cause {
        LandingFailure::Conflict(_) => "conflict",
        LandingFailure::CheckFailed(_) => "check_failed",
    };
    [("review.landing".to_owned(), status.to_owned())].into()
}

/// Removes `worker_agent_id` and the `runtime.*` keys from `metadata`, and returns their values.
pub fn take_agent(metadata: &mut Metadata) -> (Option<AgentId>, OwnerReport) {
    let agent = metadata
        .remove(AGENT)
        .filter(|id| !id.trim().is_empty())
        .map(AgentId::from);
    let reported = metadata
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(REPORT_PREFIX)?, value)));
    let report = OwnerReport(
        reported
            .map(|(key, value)| (key.to_owned(), value.clone()))
            .collect(),
    );
    metadata.retain(|key, _| !key.starts_with(REPORT_PREFIX));
    (agent, report)
}

/// Builds the owner of a task that an earlier release stored. Those releases kept the agent in a
/// column, and the agent's report in `metadata`, from which this function removes it.
///
/// Without `runtime.status`, the `runtime.*` keys are a route that an old client declared, and not
/// a report. They then remain in `metadata`.
pub fn extract_legacy_owner(
    metadata: &mut Metadata,
    agent: &str,
    owned_since: Option<Timestamp>,
    updated_at: Timestamp,
) -> Option<Owner> {
    if agent.is_empty() && owned_since.is_none() {
        return None;
    }
    let has_reported = metadata.contains_key(&format!("{REPORT_PREFIX}{}", OwnerReport::STATUS));
    let report = if has_reported {
        take_agent(metadata).1
    } else {
        OwnerReport::default()
    };
    metadata.remove(AGENT);
    let agent = (!agent.is_empty()).then(|| agent.into());
    Some(Owner {
        agent,
        since: owned_since.unwrap_or(updated_at),
        seen_at: updated_at,
        leased: false,
        report,
    })
}

/// Inserts `value` under `key`, unless the value is missing or empty.
fn put(metadata: &mut Metadata, key: &str, value: Option<impl ToString>) {
    if let Some(value) = value
        .map(|value| value.to_string())
        .filter(|value| !value.is_empty())
    {
        metadata.insert(key.to_owned(), value);
    }
}
