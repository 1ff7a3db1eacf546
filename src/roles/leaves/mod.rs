//! The leaves of the behavior trees: the conditions and actions that a tree can name in its `fn`
//! property. A condition only reads the blackboard. An action reads the blackboard, calls
//! operations, and writes its results back.

mod common;
mod leader;
mod operation;

pub mod reviewer;
mod worker;

pub use common::{Leaf, NAMESPACE_KEYS, worker_with_prompt, wrong_state, wrong_worker};

use crate::bt::{Action, Blackboard, LeafNames};
use crate::error::{Error, Result};
use crate::model::attempt::Decision;

type ConditionFn = fn(&Blackboard) -> bool;
type ActionFn = fn(Leaf, &Action) -> Result<()>;

/// Every condition, by name.
const CONDITIONS: [(&str, ConditionFn); 11] = [
    ("phase_is_setup", |blackboard| {
        blackboard.text("phase") == "setup"
    }),
    ("phase_is_shape", |blackboard| {
        blackboard.text("phase") == "shape"
    }),
    ("phase_is_plan", |blackboard| {
        blackboard.text("phase") == "plan"
    }),
    ("phase_is_execute", |blackboard| {
        blackboard.text("phase") == "execute"
    }),
    ("phase_is_stuck", |blackboard| {
        blackboard.text("phase") == "stuck"
    }),
    ("phase_is_done", |blackboard| {
        blackboard.text("phase") == "done"
    }),
    ("has_next_tasks", |blackboard| {
        blackboard.flag("has_next_tasks")
    }),
    ("has_active_tasks", |blackboard| {
        blackboard.flag("has_active_tasks")
    }),
    ("has_stuck_tasks", |blackboard| {
        blackboard.flag("has_stuck_tasks")
    }),
    ("review_approved", |blackboard| {
        blackboard.flag("review_approved")
    }),
    ("review_decision_present", |blackboard| {
        blackboard.get("review_approved").is_some()
    }),
];

/// Every action, by name. Those that only return `Ok(())` are placeholders, which exist because the
/// Go release's trees name them.
const ACTIONS: [(&str, ActionFn); 21] = [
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
    ("doc_write_record", |leaf, _| worker::write_doc(leaf)),
    ("diary_write_entry", |leaf, _| worker::write_diary(leaf)),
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

/// Returns the names of all conditions and actions, against which a tree is validated when it is
/// parsed.
pub fn vocabulary() -> LeafNames {
    LeafNames {
        conditions: CONDITIONS.map(|(name, _)| name).into(),
        actions: ACTIONS.map(|(name, _)| name).into(),
    }
}

/// Evaluates the named condition. An unknown condition is false.
pub fn evaluate_condition(condition: &str, blackboard: &Blackboard) -> bool {
    CONDITIONS
        .iter()
        .any(|(name, is_true)| *name == condition && is_true(blackboard))
}

/// Runs an action. An unknown name is an internal error, because parsing rejects such a tree.
pub fn run(leaf: Leaf, action: &Action) -> Result<()> {
    match ACTIONS.iter().find(|(name, _)| *name == action.function) {
        Some((_, run_action)) => run_action(leaf, action),
        None => Err(Error::internal(format!(
            "A tree with the unknown action {} was loaded.",
            action.function
        ))),
    }
}
