//! The types of `scenario.toml`, which is the demo's script.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};

pub const DAG: &str = "tags";

#[derive(Deserialize)]
pub struct Scenario {
    /// The files of the repository's first commit.
    pub files: BTreeMap<String, String>,
    /// The tool calls that set up the workers and docs. Each has a tool's name and its arguments.
    pub team: Vec<Value>,
    /// The user's request.
    pub goal: String,
    /// The text of the plan before its first task.
    plan_opening: String,
    pub tasks: Vec<Task>,
    pub final_review: FinalReview,
}

#[derive(Deserialize)]
pub struct FinalReview {
    pub flaw: Flaw,
    pub praise: String,
    pub summary: String,
    pub requirements: Vec<Requirement>,
    pub notes: Vec<String>,
}

#[derive(Deserialize)]
pub struct Requirement {
    pub requirement: String,
    pub location: Option<String>,
    pub command: Option<String>,
    /// The command for a machine that has no Node.js.
    pub without_node: Option<String>,
}

#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub worker: String,
    pub description: String,
    pub criteria: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// How long the work takes, as a multiple of `--pace`.
    pub beats: u32,
    /// Another task, which must have its worktree before this one continues.
    pub starts_with: Option<String>,
    pub edits: Vec<Edit>,
    pub summary: String,
    pub flaw: Option<Flaw>,
    pub praise: String,
}

#[derive(Deserialize)]
pub struct Edit {
    pub path: String,
    /// The text to replace. Without it, `text` is added at the end of the file.
    pub replace: Option<String>,
    pub text: String,
}

/// A mistake in the work. The reviewer objects until `fix` is applied.
#[derive(Deserialize)]
pub struct Flaw {
    pub objection: String,
    pub fix: Edit,
    pub summary: String,
}

impl Scenario {
    pub fn load() -> Result<Self> {
        // A checkout on Windows may have given the file other line endings.
        toml::from_str(&include_str!("scenario.toml").replace("\r\n", "\n"))
            .map_err(|cause| Error::internal(format!("The demo's scenario is broken: {cause}")))
    }

    pub fn plan(&self) -> String {
        let sections: String = self.tasks.iter().map(Task::plan_section).collect();
        self.plan_opening.clone() + &sections
    }
}

impl Task {
    fn plan_section(&self) -> String {
        let Self {
            id,
            title,
            worker,
            description,
            ..
        } = self;
        let after = match self.depends_on.is_empty() {
            true => "none".to_owned(),
            false => self.depends_on.join(", "),
        };
        let criteria: String = self
            .criteria
            .iter()
            .map(|criterion| format!("- {criterion}\n"))
            .collect();
        format!(
            "\n## Task {id}: {title}\nAfter: {after}\nWorker: {worker}\n\n{description}\n\n\
             Done when:\n{criteria}"
        )
    }
}
