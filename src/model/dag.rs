//! A DAG (directed acyclic graph) is one feature: a set of tasks with dependencies between them,
//! which all land on one branch. This module defines the DAG record, its status, the task counts
//! from which the status is computed, and the problems that affect a whole DAG.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BranchName, CommitId, DagId, Metadata, NamespaceId, Stage, State, Timestamp, WorkerId,
};
use crate::error::Action;

/// The stored record of a DAG. Its tasks are stored separately.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dag {
    pub id: DagId,
    pub namespace_id: NamespaceId,
    pub title: String,
    /// The feature branch, on which the tasks land.
    pub branch: BranchName,
    /// The branch that `branch` starts from and is finally merged into.
    pub base_branch: BranchName,
    pub priority: DagPriority,
    pub metadata: Metadata,
    /// The commit with which the DAG was merged into its base branch.
    pub merged_commit: Option<CommitId>,
    /// When the DAG was closed, if it was closed without agentflow merging it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Dag {
    /// Returns the trimmed metadata value for `key`, or `""` if there is none.
    fn setting(&self, key: &str) -> &str {
        self.metadata.get(key).map_or("", |value| value.trim())
    }

    /// Returns whether the DAG is merged or closed. No more work can land on such a DAG.
    pub fn has_ended(&self) -> bool {
        self.merged_commit.is_some() || self.closed_at.is_some()
    }

    /// Returns whether a caller has marked the DAG as old work, with the key `dag.legacy`.
    pub fn is_legacy(&self) -> bool {
        self.setting("dag.legacy").eq_ignore_ascii_case("true")
    }

    /// Returns `deprioritized` or `force` if `dag.resume_priority` says so, and otherwise
    /// `default`.
    pub fn resume_priority(&self) -> &'static str {
        let given = self.setting("dag.resume_priority");
        ["deprioritized", "force"]
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(given))
            .unwrap_or("default")
    }

    /// Returns the id of the DAG that replaces this one, or `""` if there is none.
    pub fn superseded_by(&self) -> &str {
        self.setting("dag.superseded_by")
    }

    /// Returns whether other open DAGs are preferred to this one when the caller names no DAG.
    pub fn is_legacy_or_deprioritized(&self) -> bool {
        self.is_legacy() || self.resume_priority() == "deprioritized"
    }

    /// Returns the path of this DAG's shape file, which describes the intended result. The path is
    /// relative to the project's working directory.
    pub fn shape_path(&self) -> Option<&str> {
        Some(self.setting("shape.path")).filter(|path| !path.is_empty())
    }
}

// The urgency of a DAG; `P0` is the most urgent. A doc comment would appear in tool schemas.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::Display,
)]
#[strum(ascii_case_insensitive)]
pub enum DagPriority {
    P0,
    P1,
    #[default]
    P2,
    P3,
}

/// The overall status of a DAG. It is computed from the tasks, and is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DagStatus {
    /// No task is active or done yet.
    Planning,
    InProgress,
    /// Every task is finished, and at least one is done. The DAG may still need to be merged.
    Done,
    /// Every task is cancelled, or the DAG was closed before any work started.
    Cancelled,
}

impl DagStatus {
    pub fn of(counts: &Counts) -> Self {
        match (counts.unfinished(), counts.done) {
            (0, 0) if counts.cancelled > 0 => Self::Cancelled,
            (0, 1..) => Self::Done,
            _ if counts.active() + counts.done > 0 => Self::InProgress,
            _ => Self::Planning,
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Planning | Self::InProgress)
    }
}

/// The number of tasks that have the same DAG, worker, state and stage. `Counts` adds these up.
#[derive(Clone, Debug)]
pub struct Tally {
    pub dag_id: DagId,
    pub worker_id: WorkerId,
    pub state: State,
    pub stage: Stage,
    pub tasks: usize,
}

/// Numbers of tasks. The first six fields count every task by its `State`. The last four count the
/// unfinished tasks again, by their `Stage`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub assigned: usize,
    pub executing: usize,
    pub review_pending: usize,
    pub rework_needed: usize,
    pub done: usize,
    pub cancelled: usize,
    pub ready: usize,
    pub blocked: usize,
    pub parked: usize,
    pub running: usize,
}

impl Counts {
    /// Adds up the tallies.
    pub fn of<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Self {
        let mut counts = Self::default();
        tallies.into_iter().for_each(|tally| counts.add(tally));
        counts
    }

    /// Adds the tasks of one tally to the counts for their state and their stage.
    pub fn add(&mut self, tally: &Tally) {
        let state_count = match tally.state {
            State::Assigned => &mut self.assigned,
            State::Executing => &mut self.executing,
            State::ReviewPending => &mut self.review_pending,
            State::ReworkNeeded => &mut self.rework_needed,
            State::Done => &mut self.done,
            State::Cancelled => &mut self.cancelled,
        };
        *state_count += tally.tasks;
        match tally.stage {
            Stage::Ready => self.ready += tally.tasks,
            Stage::Parked => self.parked += tally.tasks,
            Stage::Blocked => self.blocked += tally.tasks,
            Stage::Running => self.running += tally.tasks,
            Stage::Finished => {}
        }
    }

    pub fn total(&self) -> usize {
        self.unfinished() + self.done + self.cancelled
    }

    pub fn unfinished(&self) -> usize {
        self.assigned + self.active()
    }

    /// Returns the number of tasks that are executing, in review or waiting for rework.
    pub fn active(&self) -> usize {
        self.executing + self.review_pending + self.rework_needed
    }

    /// Returns the percentage of tasks that are done, ignoring cancelled tasks.
    pub fn percent_done(&self) -> f64 {
        match self.unfinished() + self.done {
            0 => 0.0,
            counted => self.done as f64 / counted as f64 * 100.0,
        }
    }

    /// Formats `percent_done` as text such as `33%`. A half is rounded to the even number.
    pub fn progress(&self) -> String {
        format!("{}%", self.percent_done().round_ties_even())
    }
}

/// A problem with a whole DAG, found by a runner or by a merge. It is shown to the user as an inbox
/// item. A DAG has at most one problem of each kind.
#[derive(Clone, Debug)]
pub struct DagProblem {
    pub dag_id: DagId,
    pub kind: DagProblemKind,
    /// A description of the problem for the user.
    pub detail: String,
    /// What the user can do about the problem.
    pub action: Action,
    /// The tip of the DAG's branch to which the problem applies. If this is `None`, the problem
    /// remains when the branch moves.
    pub commit: Option<CommitId>,
    pub since: Timestamp,
}

impl DagProblem {
    /// Returns the problem of a DAG that has a pending amendment which nobody is planning.
    pub fn unplanned_amendment(dag: &Dag) -> Self {
        Self {
            dag_id: dag.id.clone(),
            kind: DagProblemKind::Halted,
            detail: "An amendment is not planned yet, because its planner did not finish.".into(),
            action: Action::RunDag {
                dag_id: Some(dag.id.to_string()),
                retry: false,
            },
            commit: None,
            since: dag.updated_at,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum DagProblemKind {
    /// The branch is red: it fails the checks even without the changes of any unlanded task.
    Red,
    /// The last `agentflow run` stopped early. The next run clears this problem.
    Halted,
    /// The last attempt to merge the DAG into its base branch failed.
    Unmergeable,
    /// `agentflow pr` needs a person. The next such command clears this problem.
    PullRequest,
}
