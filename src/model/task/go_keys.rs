//! The Go release kept all it knew of a task among the caller's metadata, and its clients still read and write those
//! keys. This is the one translation between them and the typed record.

use super::holder::{Holder, HolderReport};
use super::record::Task;
use super::work::{Checkout, LandingFailure, Review};
use crate::model::{AgentId, Metadata, Timestamp};

pub const TICKET: &str = "launch.ticket";
pub const AGENT: &str = "worker_agent_id";
pub const ACTOR: &str = "actor";
pub const ACTOR_ROLE: &str = "actor_role";
pub const REASON: &str = "reason";
pub const NEW_WORKER: &str = "assigned_worker";
pub const COMMIT: &str = "review.commit";
/// A line for each file of a diff that is cut.
pub const DIFF_FILES: &str = "review.diff_files";
pub const DIFF: &str = "review.diff";
pub const DIFF_IS_CUT: &str = "review.diff_truncated";
const REPORT_PREFIX: &str = "runtime.";

/// Whether `key` is one that only the server writes.
pub fn is_servers(key: &str) -> bool {
    key.starts_with("git.")
        || key.starts_with("launch.")
        || matches!(
            key,
            COMMIT | "review.base" | DIFF | DIFF_IS_CUT | DIFF_FILES
        )
}

pub fn declares_route(key: &str) -> bool {
    key.starts_with("route.")
}

/// The metadata that replies show: the callers' keys under the server's.
pub fn shown(task: &Task) -> Metadata {
    let (mut shown, work) = (task.metadata.clone(), &task.work);
    if let Some(holder) = &work.holder {
        put(&mut shown, AGENT, holder.agent.as_deref());
        shown.extend(
            holder
                .report
                .0
                .iter()
                .map(|(key, value)| (format!("{REPORT_PREFIX}{key}"), value.clone())),
        );
    }
    if let Some(ticket) = &work.ticket {
        put(&mut shown, "launch.mode", Some("leader_spawn_then_bind"));
        put(&mut shown, TICKET, Some(&ticket.value));
        put(&mut shown, "launch.ticket_state", Some(ticket.state));
        put(
            &mut shown,
            "launch.ticket_issued_at",
            Some(ticket.issued_at),
        );
        put(
            &mut shown,
            "launch.ticket_expires_at",
            Some(ticket.expires_at),
        );
    }
    shown.extend(work.checkout.iter().flat_map(of_checkout));
    shown.extend(work.review.iter().flat_map(of_review));
    shown
}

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

pub(super) fn of_review(review: &Review) -> Metadata {
    let mut keys = Metadata::new();
    put(&mut keys, COMMIT, Some(&review.commit));
    put(&mut keys, "review.base", review.base.as_ref());
    keys
}

pub(super) fn of_failed_landing(cause: &LandingFailure) -> Metadata {
    let status = match cause {
        LandingFailure::Conflict(_) => "conflict",
        LandingFailure::CheckFailed(_) => "check_failed",
    };
    [("review.landing".to_owned(), status.to_owned())].into()
}

/// Takes the keys that describe an agent out of `metadata`.
pub fn take_agent(metadata: &mut Metadata) -> (Option<AgentId>, HolderReport) {
    let agent = metadata
        .remove(AGENT)
        .filter(|id| !id.trim().is_empty())
        .map(AgentId::from);
    let reported = metadata
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(REPORT_PREFIX)?, value)));
    let report = HolderReport(
        reported
            .map(|(key, value)| (key.to_owned(), value.clone()))
            .collect(),
    );
    metadata.retain(|key, _| !key.starts_with(REPORT_PREFIX));
    (agent, report)
}

/// The holder of a task as earlier releases stored it: its agent in a column, and what that reported in `metadata`.
/// Without a status, the `runtime.*` pair is an old client's declaration and no agent's report, so it stays.
pub fn lift_holder(
    metadata: &mut Metadata,
    agent: &str,
    held_since: Option<Timestamp>,
    updated_at: Timestamp,
) -> Option<Holder> {
    if agent.is_empty() && held_since.is_none() {
        return None;
    }
    let has_reported = metadata.contains_key(&format!("{REPORT_PREFIX}{}", HolderReport::STATUS));
    let report = if has_reported {
        take_agent(metadata).1
    } else {
        HolderReport::default()
    };
    metadata.remove(AGENT);
    let agent = (!agent.is_empty()).then(|| agent.into());
    Some(Holder {
        agent,
        since: held_since.unwrap_or(updated_at),
        seen_at: updated_at,
        leased: false,
        report,
    })
}

fn put(metadata: &mut Metadata, key: &str, value: Option<impl ToString>) {
    if let Some(value) = value
        .map(|value| value.to_string())
        .filter(|value| !value.is_empty())
    {
        metadata.insert(key.to_owned(), value);
    }
}
