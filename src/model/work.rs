//! What the server records about work on a task. Replies show it as metadata keys, which callers cannot write.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Metadata, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub checkout: Option<Checkout>,
    pub ticket: Option<Ticket>,
    /// The latest submission.
    pub review: Option<Review>,
    /// The reviewer that has taken the submission.
    pub review_claim: Option<ReviewClaim>,
    /// The commit each reviewer last claimed, so that none passes one it was not shown.
    pub claimed_commits: BTreeMap<String, String>,
    /// It could not land, so the DAG's branch must be merged in before the next submit.
    pub needs_merge: bool,
    /// Agents that held the task once and no longer do.
    pub former_agents: Vec<String>,
    /// The Go release's lease: a record, not a lock.
    pub leased: bool,
    /// When the holder took the task.
    pub held_since: Option<Timestamp>,
    /// The holder's last call.
    pub seen_at: Option<Timestamp>,
    /// Made by `dag_sync`: its job is to merge the base branch in.
    pub merges_base: bool,
    /// The tip of the DAG branch once the task had landed.
    pub landed_commit: Option<String>,
    /// Imported in flight: the commit after which its own begin on the DAG's branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    /// The DAG's branch.
    pub branch: String,
    pub base_branch: String,
    /// Empty for a task imported in flight, which works on the DAG's branch in a worktree it shares.
    pub task_branch: String,
    pub repo_path: PathBuf,
    pub worktree_path: PathBuf,
    pub head_sha: String,
    /// `clean` or `dirty`, when the worktree was last prepared.
    pub status: String,
}

impl Checkout {
    pub fn is_shared(&self) -> bool {
        self.task_branch.is_empty()
    }

    /// The branch that the worktree should have checked out.
    pub fn working_branch(&self) -> &str {
        if self.is_shared() { &self.branch } else { &self.task_branch }
    }

    pub fn render_into(&self, metadata: &mut Metadata) {
        put(metadata, "git.branch", &self.branch);
        put(metadata, "git.base_branch", &self.base_branch);
        put(metadata, "git.task_branch", &self.task_branch);
        put(metadata, "git.repo_path", self.repo_path.display());
        put(metadata, "git.worktree_path", self.worktree_path.display());
        put(metadata, "git.head_sha", &self.head_sha);
        put(metadata, "git.status", &self.status);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub value: String,
    pub state: TicketState,
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TicketState {
    Issued,
    Consumed,
    /// A claim took the task first.
    Voided,
}

impl Ticket {
    pub fn is_good(&self, now: Timestamp) -> bool {
        self.state == TicketState::Issued && now <= self.expires_at
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub commit: String,
    /// Where the task's commits leave the DAG's branch. Empty in a submission to the Go release.
    pub base: String,
    /// The agent that submitted it, if known.
    pub submitted_by: String,
    /// The files it changes, as one line for the briefings of dependents.
    pub files: String,
}

impl Review {
    pub fn render_into(&self, metadata: &mut Metadata) {
        put(metadata, "review.commit", &self.commit);
        put(metadata, "review.base", &self.base);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewClaim {
    pub agent_id: String,
    pub seen_at: Timestamp,
}

impl Work {
    /// Whether `key` is one that only the server writes.
    pub fn owns_key(key: &str) -> bool {
        key.starts_with("git.")
            || key.starts_with("launch.")
            || matches!(key, "review.commit" | "review.base" | "review.diff" | "review.diff_truncated")
    }

    pub fn render_into(&self, metadata: &mut Metadata) {
        if let Some(checkout) = &self.checkout {
            checkout.render_into(metadata);
        }
        if let Some(ticket) = &self.ticket {
            put(metadata, "launch.mode", "leader_spawn_then_bind");
            put(metadata, "launch.ticket", &ticket.value);
            put(metadata, "launch.ticket_state", ticket.state);
            put(metadata, "launch.ticket_issued_at", ticket.issued_at);
            put(metadata, "launch.ticket_expires_at", ticket.expires_at);
        }
        if let Some(review) = &self.review {
            review.render_into(metadata);
        }
    }

    /// The agent reviewing the submission, unless it has been silent for longer than `lapse`.
    pub fn reviewer(&self, now: Timestamp, lapse: Duration) -> Option<&String> {
        self.review_claim.as_ref().filter(|claim| now.since(claim.seen_at) <= lapse).map(|claim| &claim.agent_id)
    }

    /// The submitted commit, if it is work that only a pass can have put on the DAG's branch.
    pub fn own_commit(&self) -> Option<&str> {
        let (checkout, review) = (self.checkout.as_ref()?, self.review.as_ref()?);
        (!checkout.is_shared() && review.commit != review.base).then_some(&review.commit)
    }
}

fn put(metadata: &mut Metadata, key: &str, value: impl ToString) {
    let value = value.to_string();
    if !value.is_empty() {
        metadata.insert(key.to_owned(), value);
    }
}
