//! One go of a spawned agent at a task.

use serde::Serialize;

use super::{AgentId, CommitId, NamespaceId, Role, TaskId, Timestamp};

#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub id: i64,
    #[serde(skip)]
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    pub role: Role,
    pub runtime: String,
    /// Empty when the runtime chose.
    pub model: String,
    pub agent_id: AgentId,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: Outcome,
    /// A worker's last words, a reviewer's verdict, or why the attempt failed.
    pub summary: String,
    /// What the worker delivered or the reviewer judged, once the agent has finished well.
    pub commit: Option<CommitId>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Running,
    /// A worker submitted, or a reviewer decided.
    Succeeded,
    Failed,
    TimedOut,
    /// The agent never got to work: no program, no login or no quota.
    LaunchFailed,
    /// It was cut short through no fault of the agent's.
    Interrupted,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

/// How many tries `role` has used, given a task's attempts since it was last parked, oldest first.
/// A worker uses one with each submission too; every submission gives the reviewers a fresh set.
pub fn tries_used(attempts: &[Attempt], role: Role) -> usize {
    let newest_first = attempts.iter().rev();
    if role == Role::Reviewer {
        let since_submission = newest_first.take_while(|it| it.role == role && it.outcome != Outcome::Succeeded);
        since_submission.filter(|it| it.outcome.is_failure()).count()
    } else {
        newest_first
            .filter(|it| it.role == role && (it.outcome.is_failure() || it.outcome == Outcome::Succeeded))
            .count()
    }
}

/// The failure that the next agent in `role` should hear of: the latest, unless an attempt has succeeded since.
pub fn last_failure(attempts: &[Attempt], role: Role) -> Option<&Attempt> {
    let latest = attempts.iter().rfind(|it| it.outcome.is_failure() || it.outcome == Outcome::Succeeded)?;
    (latest.role == role && latest.outcome.is_failure()).then_some(latest)
}
