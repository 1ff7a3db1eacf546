//! `lifecycle_tick`: one started task through hand-over and review.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalog::{REVIEWER, Trees, WORKER};
use super::hands::Notes;
use super::leader_tick::{LeaderTick, lead};
use super::leaves::{self, reviewer};
use crate::bt::{Blackboard, Failure, Status};
use crate::error::{Code, Error, Result};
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
    /// pass or rework.
    review_decision_input: String,
    #[serde(default)]
    doc_record_content: String,
    #[serde(default)]
    doc_record_title: String,
    #[serde(default)]
    diary_entry_content: String,
}

#[derive(Serialize)]
pub struct Lifecycle {
    task: TaskView,
    leader: LeaderTicks,
    worker: Turn,
    reviewer: Turn,
}

#[derive(Serialize)]
struct LeaderTicks {
    initial: LeaderTick,
    r#final: LeaderTick,
}

/// The default is that of a tree that was skipped.
#[derive(Default, Serialize)]
struct Turn {
    status: Option<Status>,
    blackboard: Blackboard,
}

pub fn lifecycle_tick(cx: &Context, args: LifecycleArgs) -> Result<Lifecycle> {
    let ns = &args.namespace_id;
    let (namespace, task) = (lookup::namespace(cx, ns)?, check(cx, &args)?);
    let trees = Trees::on_disk(Some(&namespace))?;
    trees.check_defaults()?;
    let turn = |tree: &str, due_in: State, worker: &WorkerId, texts: &[(&str, &String)]| {
        if lookup::task(cx, ns, &task.id)?.state != due_in {
            return Ok(Turn::default());
        }
        let mut board = Blackboard::default();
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
            .for_each(|(key, text)| board.set(key, text));
        take_turn(cx, &trees, tree, board)
    };

    let initial = lead(cx, &trees, &namespace, &task.dag_id)?;
    let records = [
        ("doc_record_content", &args.doc_record_content),
        ("doc_record_title", &args.doc_record_title),
        ("diary_entry_content", &args.diary_entry_content),
    ];
    let worker = turn(WORKER, State::Executing, &args.worker_id, &records)?;
    let decision = [("review_decision_input", &args.review_decision_input)];
    let reviewer = turn(REVIEWER, State::ReviewPending, &args.reviewer_id, &decision)?;
    let leader = LeaderTicks {
        initial,
        r#final: lead(cx, &trees, &namespace, &task.dag_id)?,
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

/// All that can be known to be wrong before anything is done.
fn check(cx: &Context, args: &LifecycleArgs) -> Result<Task> {
    let task = lookup::task(cx, &args.namespace_id, &args.task_id)?;
    if task.assigned_worker != args.worker_id {
        return Err(leaves::someone_elses(&task, &args.worker_id));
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

fn take_turn(cx: &Context, trees: &Trees, tree: &str, board: Blackboard) -> Result<Turn> {
    let mut tick = trees.tick(cx, tree, board, &mut Notes::default())?;
    match (tick.status, tick.errors.pop()) {
        (Status::Failure, Some(Failure { function, error })) => Err(Error {
            message: format!("{tree} failed at {function}: {}", error.message),
            ..error
        }),
        (Status::Failure, None) => Err(Error::new(
            Code::CheckFailed,
            format!("{tree} failed on a condition."),
            format!("bt_show_tree {{tree: {tree:?}}} shows what the project's version asks for."),
        )),
        (status, _) => Ok(Turn {
            status: Some(status),
            blackboard: tick.blackboard,
        }),
    }
}
