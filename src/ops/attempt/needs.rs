//! What a run that has ended needs of a person.

use serde::Serialize;

use crate::model::TaskId;

#[derive(Serialize)]
pub struct Need {
    /// `None` if it concerns the whole run.
    pub task_id: Option<TaskId>,
    pub reason: String,
    pub hint: String,
}

impl Need {
    pub fn of_run(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { task_id: None, reason: reason.into(), hint: hint.into() }
    }
}
