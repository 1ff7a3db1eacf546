//! The conditions and actions that trees can name. An action reads the blackboard, calls operations, and writes back.

pub mod leader;
mod operation;
mod records;
pub mod reviewer;
mod worker;

use serde_json::Value;

pub use records::DOC_TEXT_KEYS;

use crate::bt::{Action, Blackboard, Vocabulary};
use crate::error::{Code, Error, Result};
use crate::model::text::clip;
use crate::model::{NamespaceId, State, Task, TaskId, Transition, Worker, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::views::TaskView;
use crate::store::Db;

pub const NAMESPACE_KEYS: [&str; 2] = ["namespace_id", "nsID"];

type Condition = fn(&Blackboard) -> bool;
type Step = fn(Leaf, &Action) -> Result<()>;

const CONDITIONS: [(&str, Condition); 11] = [
    ("phase_is_setup", |board| board.text("phase") == "setup"),
    ("phase_is_shape", |board| board.text("phase") == "shape"),
    ("phase_is_plan", |board| board.text("phase") == "plan"),
    ("phase_is_execute", |board| board.text("phase") == "execute"),
    ("phase_is_stuck", |board| board.text("phase") == "stuck"),
    ("phase_is_done", |board| board.text("phase") == "done"),
    ("has_next_tasks", |board| board.flag("has_next_tasks")),
    ("has_active_tasks", |board| board.flag("has_active_tasks")),
    ("has_stuck_tasks", |board| board.flag("has_stuck_tasks")),
    ("review_approved", |board| board.flag("review_approved")),
    ("review_decision_present", |board| board.get("review_approved").is_some()),
];

const ACTIONS: [(&str, Step); 21] = [
    ("refresh_phase", |leaf, _| leader::refresh_phase(leaf)),
    ("setup_actions", |_, _| Ok(())),
    ("shape_actions", |_, _| Ok(())),
    ("plan_actions", |_, _| Ok(())),
    ("dispatch_task", |leaf, _| leader::dispatch(leaf).map(drop)),
    ("monitor_tasks", |leaf, _| leader::monitor(leaf)),
    ("report_stuck", |leaf, _| leader::report_stuck(leaf)),
    ("report_done", |leaf, _| leader::report_done(leaf)),
    ("doc_search_prepare", |_, _| Ok(())),
    ("task_get_confirm", |leaf, _| worker::confirm(leaf)),
    ("enter_worktree", |leaf, _| worker::enter_worktree(leaf)),
    ("implement_code", |leaf, _| worker::brief_implementer(leaf)),
    ("git_commit_changes", |leaf, _| worker::capture_commit(leaf)),
    ("doc_write_record", |leaf, _| records::write_doc(leaf)),
    ("diary_write_entry", |leaf, _| records::write_diary(leaf)),
    ("task_submit_for_review", |leaf, _| worker::submit(leaf)),
    ("fetch_work_diff", |leaf, _| reviewer::fetch_diff(leaf)),
    ("review_decide", |leaf, _| reviewer::decide(leaf)),
    ("task_review_pass", |leaf, _| reviewer::conclude(leaf, Transition::Pass)),
    ("task_review_rework", |leaf, _| reviewer::conclude(leaf, Transition::Rework)),
    ("run_operation", operation::run),
];

pub fn vocabulary() -> Vocabulary {
    Vocabulary { conditions: CONDITIONS.map(|(name, _)| name).into(), actions: ACTIONS.map(|(name, _)| name).into() }
}

pub fn holds(condition: &str, board: &Blackboard) -> bool {
    CONDITIONS.iter().any(|(name, holds)| *name == condition && holds(board))
}

/// What one action works with.
pub struct Leaf<'a> {
    pub cx: &'a Context,
    pub board: &'a mut Blackboard,
}

impl Leaf<'_> {
    pub fn run(self, action: &Action) -> Result<()> {
        match ACTIONS.iter().find(|(name, _)| *name == action.function) {
            Some((_, step)) => step(self, action),
            None => Err(Error::internal(format!("A tree with the unknown action {} was loaded.", action.function))),
        }
    }

    /// The first of `keys` that is not blank.
    fn need(&self, keys: &[&str]) -> Result<&str> {
        self.board.first_text(keys).ok_or_else(|| lacks(keys.join(" or ")))
    }

    fn namespace_id(&self) -> Result<NamespaceId> {
        self.need(&NAMESPACE_KEYS).map(Into::into)
    }

    fn worker_id(&self) -> Result<WorkerId> {
        self.need(&["worker_id"]).map(Into::into)
    }

    fn task(&self, id: &str) -> Result<Task> {
        let ns = self.namespace_id()?;
        self.cx.store.read(|db| db.task(&ns, &id.into()))
    }

    /// Writes each key of the object `values`, after `prefix`.
    fn put(&mut self, prefix: &str, values: Value) {
        let Value::Object(values) = values else { return };
        values.into_iter().for_each(|(key, value)| self.board.set(format!("{prefix}{key}"), value));
    }
}

fn lacks(what: impl std::fmt::Display) -> Error {
    let hint = "Give it in the input of bt_tick, or run the action that writes it first.";
    Error::invalid(format!("The blackboard needs {what}."), hint)
}

/// The id of a task given as an object, in either of the shapes that replies have.
fn id_in(task: &Value) -> Option<TaskId> {
    ["task_id", "id"].iter().find_map(|key| task[key].as_str().filter(|id| !id.is_empty())).map(Into::into)
}

fn args_for(task: &Task) -> TaskArgs {
    TaskArgs { namespace_id: task.namespace_id.clone(), task_id: task.id.clone() }
}

/// The commit and the diff under review, as `task_get` shows them.
fn submission(view: &TaskView) -> (&str, &str) {
    let commit = view.task.work.review.as_ref().map_or("", |review| &*review.commit);
    (commit, view.diff.as_ref().map_or("", |diff| &diff.text))
}

pub fn worker_with_prompt(db: &Db, ns: &NamespaceId, id: &WorkerId) -> Result<Worker> {
    let worker = db.worker(ns, id)?;
    if worker.profile.prompt_template.trim().is_empty() {
        let message = format!("The worker {:?} has no prompt template.", &**id);
        return Err(Error::invalid(message, "Give it one with worker_update {prompt_template}."));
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
    Error::new(Code::WrongRole, message, "Give its own worker as worker_id; task_update can assign another.")
}

pub fn wrong_state(task: &Task, wanted: &str) -> Error {
    let hint = match task.state {
        State::Assigned | State::ReworkNeeded => "Start it first, with task_claim or task_transition.",
        _ => "task_get lists the transitions open to it.",
    };
    Error::new(Code::InvalidTransition, format!("The task {:?} is {}, not {wanted}.", &*task.id, task.state), hint)
}
