//! The report on a DAG. `report_markdown` renders it as the description of a pull request.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cost::{Cost, RoleUsage};
use super::flag::Flag;
use super::job::AgentRole;
use super::plan::FinalReview;
use super::provenance::Commit;
use super::{CommitId, Dag, State, TaskId};

/// What was requested for a DAG, what was delivered, and how it was verified.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(skip)]
    pub dag: Dag,
    /// What the user asked for, exactly as written. It may be empty.
    pub request: String,
    /// What the user added later, oldest first.
    pub amendments: Vec<String>,
    /// Whether the tasks have yet to be changed to follow an amendment.
    #[serde(skip)]
    pub has_pending_amendment: bool,
    /// The goal section of the plan. It may be empty.
    pub goal: String,
    pub tasks: Vec<TaskReport>,
    /// The size of the DAG's diff, or `None` if the repository could not be read.
    pub change: Option<ChangeSize>,
    /// The flags that hold for the whole branch, the most serious first.
    pub flags: Vec<Flag>,
    /// That the work ran without the sandbox, and what its agents changed outside their tasks.
    pub sandbox_warnings: Vec<String>,
    pub checks: Vec<CheckReport>,
    /// What the project's CI runs and the checks do not.
    pub not_checked: Vec<String>,
    /// The commands that failed and then passed on a retry.
    pub flakes: Vec<TaskNote>,
    pub final_review: Option<FinalReview>,
    /// The final review's notes, and the notes and concerns about the work that it has not seen.
    pub notes: Vec<TaskNote>,
    /// The workers' questions that have not been answered.
    pub questions: Vec<TaskNote>,
    #[serde(flatten)]
    pub cost: Cost,
    /// What the DAG's agents have used.
    pub usage: BTreeMap<AgentRole, RoleUsage>,
}

/// The part of the report about one task.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskReport {
    pub task_id: TaskId,
    pub title: String,
    pub state: State,
    /// The worker's first summary of the task and, if there was rework, also the last one.
    #[serde(rename = "accounts")]
    pub summaries: Vec<String>,
    /// Whether the task is done without having changed any file.
    pub changed_nothing: bool,
    /// Why the task is parked, if it is.
    pub parked: Option<String>,
}

/// One of the project's checks.
#[derive(Debug, Serialize)]
pub struct CheckReport {
    pub command: String,
    /// Its result on the tip of the DAG's branch, if one is stored.
    pub passed: Option<bool>,
}

/// Statistics about the DAG's diff against its base branch.
#[derive(Debug, Serialize)]
pub struct ChangeSize {
    /// The tip of the DAG's branch when the statistics were taken.
    pub commit: CommitId,
    pub files: usize,
    /// The number of added lines.
    pub added: u64,
    /// The number of removed lines.
    pub removed: u64,
    /// The commits on the branch that came from neither a reviewed task nor a sync.
    pub unreviewed: Vec<Commit>,
}

/// One list item in the report, optionally about a task.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskNote {
    pub task_id: Option<TaskId>,
    pub text: String,
}

impl Report {
    /// Returns the final review's summary of the branch, if it wrote one.
    pub fn summary(&self) -> Option<&str> {
        let review = self.final_review.as_ref()?;
        Some(&*review.assessment.summary).filter(|summary| !summary.is_empty())
    }

    /// Returns the plan's goal without its heading, which the report already has as its title.
    pub fn goal_without_title(&self) -> &str {
        let is_title = |line: &str| line.starts_with('#') && line.contains(&self.dag.title);
        let goal = match self.goal.split_once('\n').unwrap_or((&self.goal, "")) {
            (first, rest) if is_title(first) => rest,
            _ => &self.goal,
        };
        goal.trim()
    }

    /// Returns the user's request, its amendments and the plan's goal, omitting what is empty.
    pub fn goals(&self) -> impl Iterator<Item = &str> {
        [self.request.trim()]
            .into_iter()
            .chain(self.amendments.iter().map(String::as_str))
            .chain([self.goal_without_title()])
            .filter(|part| !part.is_empty())
    }
}
