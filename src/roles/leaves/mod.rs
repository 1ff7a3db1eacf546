//! The conditions and actions that trees can name. An action reads the blackboard, calls operations, and writes back.

mod leader;
mod leaf;
mod operation;
mod records;
pub mod reviewer;
mod worker;

pub use leaf::{Leaf, NAMESPACE_KEYS, someone_elses, worker_with_prompt, wrong_state};

use crate::bt::{Action, Blackboard, Vocabulary};
use crate::error::{Error, Result};
use crate::model::attempt::Decision;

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
    ("review_decision_present", |board| {
        board.get("review_approved").is_some()
    }),
];

const ACTIONS: [(&str, Step); 21] = [
    ("refresh_phase", |leaf, _| leader::refresh_phase(leaf)),
    ("setup_actions", |_, _| Ok(())),
    ("shape_actions", |_, _| Ok(())),
    ("plan_actions", |_, _| Ok(())),
    ("dispatch_task", |leaf, _| leader::dispatch(leaf)),
    ("monitor_tasks", |leaf, _| leader::monitor(leaf)),
    ("report_stuck", |leaf, _| leader::report_stuck(leaf)),
    ("report_done", |leaf, _| leader::report_done(leaf)),
    ("doc_search_prepare", |_, _| Ok(())),
    ("task_get_confirm", |leaf, _| worker::confirm(leaf)),
    ("enter_worktree", |leaf, _| worker::enter_worktree(leaf)),
    ("implement_code", |leaf, _| worker::implement(leaf)),
    ("git_commit_changes", |leaf, _| worker::commit(leaf)),
    ("doc_write_record", |leaf, _| records::write_doc(leaf)),
    ("diary_write_entry", |leaf, _| records::write_diary(leaf)),
    ("task_submit_for_review", |leaf, _| worker::submit(leaf)),
    ("fetch_work_diff", |leaf, _| reviewer::fetch_diff(leaf)),
    ("review_decide", |leaf, _| reviewer::decide(leaf)),
    ("task_review_pass", |leaf, _| {
        reviewer::conclude(leaf, Decision::Pass)
    }),
    ("task_review_rework", |leaf, _| {
        reviewer::conclude(leaf, Decision::Rework)
    }),
    ("run_operation", operation::run),
];

pub fn vocabulary() -> Vocabulary {
    Vocabulary {
        conditions: CONDITIONS.map(|(name, _)| name).into(),
        actions: ACTIONS.map(|(name, _)| name).into(),
    }
}

pub fn holds(condition: &str, board: &Blackboard) -> bool {
    CONDITIONS
        .iter()
        .any(|(name, holds)| *name == condition && holds(board))
}

pub fn run(leaf: Leaf, action: &Action) -> Result<()> {
    match ACTIONS.iter().find(|(name, _)| *name == action.function) {
        Some((_, step)) => step(leaf, action),
        None => Err(Error::internal(format!(
            "A tree with the unknown action {} was loaded.",
            action.function
        ))),
    }
}
