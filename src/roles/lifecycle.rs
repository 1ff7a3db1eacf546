//! The `lifecycle_tick` tool, which takes one started task through submission and review in a
//! single call, using the three default behavior trees.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalog::{REVIEWER, Trees, WORKER};
use super::executor::CallerState;
use super::leader_tick::{LeaderTick, tick_and_report};
use super::leaves::{self, reviewer};
use crate::bt::{Blackboard, Status, TickFailure};
use crate::error::{Code, Error, Fault, Result};
use crate::model::{NamespaceId, State, Task, TaskId, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::TaskArgs;
use crate::ops::views::lookup;
use crate::ops::views::{TaskView, tasks};

#[derive(Deserialize, JsonSchema)]
pub struct LifecycleArgs {
    namespace_id: NamespaceId,
    task_id: TaskId,
    worker_id: WorkerId,
    reviewer_id: WorkerId,
    /// The verdict: pass or rework.
    review_decision_input: String,
    #[serde(default)]
    doc_record_content: String,
    #[serde(default)]
    doc_record_title: String,
    #[serde(default)]
    diary_entry_content: String,
}

/// The reply of `lifecycle_tick`.
#[derive(Serialize)]
pub struct Lifecycle {
    task: TaskView,
    leader: LeaderTicks,
    worker: TreeResult,
    reviewer: TreeResult,
}

/// The leader's ticks before and after the worker's and the reviewer's.
#[derive(Serialize)]
struct LeaderTicks {
    initial: LeaderTick,
    r#final: LeaderTick,
}

/// The result of the worker's or the reviewer's tree. The default value, which has no status, means
/// that the tree was skipped.
#[derive(Default, Serialize)]
struct TreeResult {
    status: Option<Status>,
    blackboard: Blackboard,
}

/// Implements `lifecycle_tick`:
///
/// 1. Validate the arguments and the trees, before anything changes.
/// 2. Tick the leader's tree.
/// 3. If the task is executing, tick the worker's tree, which submits it.
/// 4. If the task is now in review, tick the reviewer's tree, which applies the decision.
/// 5. Tick the leader's tree again.
///
/// If a step fails, the effects of the earlier steps remain.
pub fn lifecycle_tick(cx: &Context, args: LifecycleArgs) -> Result<Lifecycle> {
    let ns = &args.namespace_id;
    let namespace = lookup::namespace(cx, ns)?;
    let task = validate(cx, &args)?;
    let trees = Trees::on_disk(Some(&namespace))?;
    trees.check_defaults()?;
    // Ticks `tree` as `worker` if the task is in `required_state`, and skips it otherwise.
    let tick_if_in_state =
        |tree: &str, required_state: State, worker: &WorkerId, texts: &[(&str, &String)]| {
            if lookup::task(cx, ns, &task.id)?.state != required_state {
                return Ok(TreeResult::default());
            }
            let mut blackboard = Blackboard::default();
            let ids = [
                ("namespace_id", &**ns),
                ("task_id", &task.id),
                ("worker_id", worker),
            ];
            let texts = texts
                .iter()
                .map(|(key, text)| (*key, text.as_str()))
                .filter(|(_, text)| !text.is_empty());
            ids.into_iter()
                .chain(texts)
                .for_each(|(key, text)| blackboard.set(key, text));
            tick_or_fail(cx, &trees, tree, blackboard)
        };

    let initial = tick_and_report(cx, &trees, &namespace, &task.dag_id)?;
    let records = [
        ("doc_record_content", &args.doc_record_content),
        ("doc_record_title", &args.doc_record_title),
        ("diary_entry_content", &args.diary_entry_content),
    ];
    let worker = tick_if_in_state(WORKER, State::Executing, &args.worker_id, &records)?;
    let decision = [("review_decision_input", &args.review_decision_input)];
    let reviewer = tick_if_in_state(REVIEWER, State::ReviewPending, &args.reviewer_id, &decision)?;
    let leader = LeaderTicks {
        initial,
        r#final: tick_and_report(cx, &trees, &namespace, &task.dag_id)?,
    };
    let task = tasks::get(
        cx,
        TaskArgs {
            namespace_id: namespace.id,
            task_id: task.id,
        },
    )?;
    Ok(Lifecycle {
        task,
        leader,
        worker,
        reviewer,
    })
}

/// Checks everything that can be checked before the first change, and returns the task.
fn validate(cx: &Context, args: &LifecycleArgs) -> Result<Task> {
    let task = lookup::task(cx, &args.namespace_id, &args.task_id)?;
    if task.assigned_worker != args.worker_id {
        return Err(leaves::wrong_worker(&task, &args.worker_id));
    }
    for id in [&args.worker_id, &args.reviewer_id] {
        leaves::worker_with_prompt(cx, &args.namespace_id, id)?;
    }
    if !matches!(
        task.state,
        State::Executing | State::ReviewPending | State::Done
    ) {
        return Err(leaves::wrong_state(
            &task,
            "executing, review_pending or done",
        ));
    }
    reviewer::approves(&args.review_decision_input)?;
    Ok(task)
}

/// Ticks `tree` once. If the tree fails, returns an error with the cause from the last action that
/// failed.
fn tick_or_fail(
    cx: &Context,
    trees: &Trees,
    tree: &str,
    blackboard: Blackboard,
) -> Result<TreeResult> {
    let mut tick = trees.tick(cx, tree, blackboard, &mut CallerState::default())?;
    match (tick.status, tick.errors.pop()) {
        (Status::Failure, Some(TickFailure { function, error })) => Err(Error {
            message: format!("{tree} failed at {function}: {}", error.message),
            ..error
        }),
        (Status::Failure, None) => Err(Error::new(
            Code::CheckFailed,
            format!("{tree} failed because one of its conditions was false."),
            format!(
                "Call bt_show_tree {{tree: {tree:?}}} to see the conditions in the project's \
                 version of the tree."
            ),
        )
        .with_fault(Fault::Task)),
        (status, _) => Ok(TreeResult {
            status: Some(status),
            blackboard: tick.blackboard,
        }),
    }
}
