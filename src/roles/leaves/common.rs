//! What all tree actions share: the `Leaf` that each action receives, helpers for reading and
//! writing the blackboard, and common errors.

use serde_json::Value;

use crate::bt::Blackboard;
use crate::error::{Code, Error, Result};
use crate::model::text::clip;
use crate::model::{NamespaceId, State, Task, TaskId, Worker, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::views::{TaskView, lookup};
use crate::roles::executor::Executor;

/// The blackboard keys for the project's id. In each of these lists, the first key is the usual
/// name and the second is an alias.
pub const NAMESPACE_KEYS: [&str; 2] = ["namespace_id", "nsID"];
/// The blackboard keys for the text of a doc.
pub const DOC_TEXT_KEYS: [&str; 2] = ["doc_record_content", "doc_content"];
/// The blackboard keys for the text of a diary entry.
pub const DIARY_TEXT_KEYS: [&str; 2] = ["diary_entry_content", "diary_content"];

/// The context in which one action runs.
pub struct Leaf<'a, 'job> {
    pub cx: &'a Context,
    pub blackboard: &'a mut Blackboard,
    pub executor: Executor<'a, 'job>,
}

impl Leaf<'_, '_> {
    /// Returns the text of the first of `keys` that is not blank. Fails if all of them are blank.
    pub fn require_text(&self, keys: &[&str]) -> Result<&str> {
        self.blackboard
            .first_text(keys)
            .ok_or_else(|| missing_input(keys.join(" or ")))
    }

    pub fn namespace_id(&self) -> Result<NamespaceId> {
        self.require_text(&NAMESPACE_KEYS).map(Into::into)
    }

    pub fn worker_id(&self) -> Result<WorkerId> {
        self.require_text(&["worker_id"]).map(Into::into)
    }

    /// Loads the task `id` from the project that the blackboard names.
    pub fn task(&self, id: &str) -> Result<Task> {
        let ns = self.namespace_id()?;
        lookup::task(self.cx, &ns, &id.into())
    }

    /// Writes each field of the JSON object `values` to the blackboard, with `prefix` before its
    /// key.
    pub fn put(&mut self, prefix: &str, values: Value) {
        let Value::Object(values) = values else {
            return;
        };
        values
            .into_iter()
            .for_each(|(key, value)| self.blackboard.set(format!("{prefix}{key}"), value));
    }
}

/// Builds the error for an action whose input is missing from the blackboard.
pub fn missing_input(what: impl std::fmt::Display) -> Error {
    let hint = "Pass it in the input argument of bt_tick, or first run the action that writes it.";
    Error::invalid(format!("The blackboard needs {what}."), hint)
}

/// Returns the id of a task that is given as a JSON object. Replies name the id either `task_id` or
/// `id`.
pub fn task_id_in(task: &Value) -> Option<TaskId> {
    ["task_id", "id"]
        .iter()
        .find_map(|key| task[key].as_str().filter(|id| !id.is_empty()))
        .map(Into::into)
}

/// Returns the arguments that identify `task` in a call to an operation.
pub fn args_for(task: &Task) -> TaskArgs {
    TaskArgs {
        namespace_id: task.namespace_id.clone(),
        task_id: task.id.clone(),
    }
}

/// Returns the commit and the diff under review, as `task_get` shows them. Each is empty if the
/// task has none.
pub fn submission(view: &TaskView) -> (&str, &str) {
    let commit = view
        .task
        .work
        .review
        .as_ref()
        .map_or("", |review| &*review.commit);
    (commit, view.diff.as_ref().map_or("", |diff| &diff.text))
}

/// Loads a worker, and fails if it has no prompt template.
pub fn worker_with_prompt(cx: &Context, ns: &NamespaceId, id: &WorkerId) -> Result<Worker> {
    let worker = lookup::worker(cx, ns, id)?;
    if worker.profile.prompt_template.trim().is_empty() {
        let message = format!("The worker {:?} has no prompt template.", &**id);
        return Err(Error::invalid(
            message,
            "Set one with worker_update {prompt_template}.",
        ));
    }
    Ok(worker)
}

/// Builds the error for a task that is assigned to a worker other than `worker`.
pub fn wrong_worker(task: &Task, worker: &str) -> Error {
    let message = format!(
        "The task {:?} is assigned to {:?}, not to {:?}.",
        &*task.id,
        &*task.assigned_worker,
        clip(worker, 200)
    );
    Error::new(
        Code::WrongRole,
        message,
        "Pass the task's assigned worker as worker_id, or assign another worker with task_update.",
    )
}

/// Builds the error for a task that is not in the state that `expected` describes.
pub fn wrong_state(task: &Task, expected: &str) -> Error {
    let hint = match task.state {
        State::Assigned | State::ReworkNeeded => {
            "Start the task first, with task_claim or task_transition."
        }
        _ => "Call task_get to see which transitions are available.",
    };
    Error::new(
        Code::InvalidTransition,
        format!(
            "The task {:?} is {}, not {expected}.",
            &*task.id, task.state
        ),
        hint,
    )
}
