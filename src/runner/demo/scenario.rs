//! The shape of `scenario.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};

pub const DAG: &str = "tags";

#[derive(Deserialize)]
pub struct Scenario {
    /// The repository's first commit.
    pub files: BTreeMap<String, String>,
    /// The tool calls that set up its workers and docs: each a tool's name and its arguments.
    pub team: Vec<Value>,
    /// In the user's words.
    pub goal: String,
    /// What the plan has before its first task.
    plan_opening: String,
    pub tasks: Vec<Task>,
    pub final_review: FinalReview,
}

#[derive(Deserialize)]
pub struct FinalReview {
    pub flaw: Flaw,
    pub praise: String,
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
    /// How many steps of the pace the work takes.
    pub beats: u32,
    /// The task that must have its worktree too before this one goes on.
    pub starts_with: Option<String>,
    pub edits: Vec<Edit>,
    pub summary: String,
    pub flaw: Option<Flaw>,
    pub praise: String,
}

#[derive(Deserialize)]
pub struct Edit {
    pub path: String,
    /// Without it, `text` is added at the end of the file.
    pub replace: Option<String>,
    pub text: String,
}

/// The reviewer objects until `mend` is made.
#[derive(Deserialize)]
pub struct Flaw {
    pub objection: String,
    pub mend: Edit,
    pub summary: String,
}

impl Scenario {
    pub fn load() -> Result<Self> {
        // A checkout on Windows may have given the file other line ends.
        toml::from_str(&include_str!("scenario.toml").replace("\r\n", "\n"))
            .map_err(|cause| Error::internal(format!("The demo's scenario is broken: {cause}")))
    }

    pub fn plan(&self) -> String {
        let section = |Task {
                           id,
                           title,
                           worker,
                           description,
                           criteria,
                           depends_on,
                           ..
                       }: &Task| {
            let after = if depends_on.is_empty() {
                "none".to_owned()
            } else {
                depends_on.join(", ")
            };
            let criteria: String = criteria
                .iter()
                .map(|criterion| format!("- {criterion}\n"))
                .collect();
            format!(
                "\n## Task {id}: {title}\nAfter: {after}\nWorker: {worker}\n\n{description}\n\nDone when:\n{criteria}"
            )
        };
        self.plan_opening.clone() + &self.tasks.iter().map(section).collect::<String>()
    }
}
