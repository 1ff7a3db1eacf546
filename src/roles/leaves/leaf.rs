//! What the actions have in common.

use serde_json::Value;

use crate::bt::Blackboard;
use crate::error::{Code, Error, Result};
use crate::model::text::clip;
use crate::model::{NamespaceId, State, Task, TaskId, Worker, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::views::{TaskView, lookup};
use crate::roles::hands::Hands;

pub const NAMESPACE_KEYS: [&str; 2] = ["namespace_id", "nsID"];
pub const DOC_TEXT_KEYS: [&str; 2] = ["doc_record_content", "doc_content"];
pub const DIARY_TEXT_KEYS: [&str; 2] = ["diary_entry_content", "diary_content"];

/// What one action works with.
pub struct Leaf<'a> {
    pub cx: &'a Context,
    pub board: &'a mut Blackboard,
    pub hands: Hands<'a>,
}

impl Leaf<'_> {
    /// The first of `keys` that is not blank.
    pub fn need(&self, keys: &[&str]) -> Result<&str> {
        self.board
            .first_text(keys)
            .ok_or_else(|| lacks(keys.join(" or ")))
    }

    pub fn namespace_id(&self) -> Result<NamespaceId> {
        self.need(&NAMESPACE_KEYS).map(Into::into)
    }

    pub fn worker_id(&self) -> Result<WorkerId> {
        self.need(&["worker_id"]).map(Into::into)
    }

    pub fn task(&self, id: &str) -> Result<Task> {
        let ns = self.namespace_id()?;
        lookup::task(self.cx, &ns, &id.into())
    }

    /// Writes each key of the object `values`, after `prefix`.
    pub fn put(&mut self, prefix: &str, values: Value) {
        let Value::Object(values) = values else {
            return;
        };
        values
            .into_iter()
            .for_each(|(key, value)| self.board.set(format!("{prefix}{key}"), value));
    }
}

pub fn lacks(what: impl std::fmt::Display) -> Error {
    let hint = "Give it in the input of bt_tick, or run the action that writes it first.";
    Error::invalid(format!("The blackboard needs {what}."), hint)
}

/// The id of a task given as an object, in either of the shapes that replies have.
pub fn id_in(task: &Value) -> Option<TaskId> {
    ["task_id", "id"]
        .iter()
        .find_map(|key| task[key].as_str().filter(|id| !id.is_empty()))
        .map(Into::into)
}

pub fn args_for(task: &Task) -> TaskArgs {
    TaskArgs {
        namespace_id: task.namespace_id.clone(),
        task_id: task.id.clone(),
    }
}

/// The commit and the diff under review, as `task_get` shows them.
pub fn submission(view: &TaskView) -> (&str, &str) {
    let commit = view
        .task
        .work
        .review
        .as_ref()
        .map_or("", |review| &*review.commit);
    (commit, view.diff.as_ref().map_or("", |diff| &diff.text))
}

pub fn worker_with_prompt(cx: &Context, ns: &NamespaceId, id: &WorkerId) -> Result<Worker> {
    let worker = lookup::worker(cx, ns, id)?;
    if worker.profile.prompt_template.trim().is_empty() {
        let message = format!("The worker {:?} has no prompt template.", &**id);
        return Err(Error::invalid(
            message,
            "Give it one with worker_update {prompt_template}.",
        ));
    }
    Ok(worker)
}

pub fn someone_elses(task: &Task, worker: &str) -> Error {
    let message = format!(
        "The task {:?} is assigned to {:?}, not to {:?}.",
        &*task.id,
        &*task.assigned_worker,
        clip(worker, 200)
    );
    Error::new(
        Code::WrongRole,
        message,
        "Give its own worker as worker_id; task_update can assign another.",
    )
}

pub fn wrong_state(task: &Task, wanted: &str) -> Error {
    let hint = match task.state {
        State::Assigned | State::ReworkNeeded => {
            "Start it first, with task_claim or task_transition."
        }
        _ => "task_get lists the transitions open to it.",
    };
    Error::new(
        Code::InvalidTransition,
        format!("The task {:?} is {}, not {wanted}.", &*task.id, task.state),
        hint,
    )
}
