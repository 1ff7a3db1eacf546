//! The actions of the leader's behavior tree. They read the project's phase, prepare or inspect a
//! task, and write reports to the blackboard. `docs/trees.md` lists the keys that each one writes.

use serde_json::{Value, json};

use super::common::{
    Leaf, NAMESPACE_KEYS, args_for, missing_input, task_id_in, worker_with_prompt, wrong_state,
};
use crate::bt::Blackboard;
use crate::error::{Code, Error, Result};
use crate::model::phase::Phase;
use crate::model::{State, Task, Transition};
use crate::ops::api;
use crate::ops::views::lookup;
use crate::ops::views::{self, MAX_LISTED_TASKS, NextSteps, NextStepsArgs};
use crate::roles::executor::Executor;

/// The tools that `report_stuck` suggests for investigating a stuck task.
const STUCK_SUGGESTED_TOOLS: [&str; 5] = [
    "task_get",
    "worker_prompt_get",
    "worker_handbook_get",
    "find_knowledge",
    "find_pitfalls",
];

/// The `refresh_phase` action. It writes the project's phase and task lists to the blackboard. If
/// the blackboard names no project, they come from the caller's `phase_data` key instead.
pub fn refresh_phase(mut leaf: Leaf) -> Result<()> {
    if leaf.blackboard.first_text(&NAMESPACE_KEYS).is_some() {
        let cached = if let Executor::Caller(caller_state) = &mut leaf.executor {
            caller_state.next_steps.take()
        } else {
            None
        };
        let reply = match cached {
            Some(reply) => reply,
            None => json!(next_steps(&leaf)?),
        };
        write_phase(leaf.blackboard, &reply);
        return Ok(());
    }
    match leaf
        .blackboard
        .get("phase_data")
        .cloned()
        .unwrap_or_default()
    {
        reply @ (Value::Null | Value::Object(_)) => write_phase(leaf.blackboard, &reply),
        _ => return Err(missing_input("namespace_id, or an object under phase_data")),
    }
    Ok(())
}

/// Computes the reply of `project_next_steps` for the project and DAG on the blackboard.
fn next_steps(leaf: &Leaf) -> Result<NextSteps> {
    let namespace_id = leaf.namespace_id()?;
    let dag_id = leaf.blackboard.text("dag_id").into();
    views::next_steps(
        leaf.cx,
        NextStepsArgs {
            namespace_id,
            dag_id,
            ..Default::default()
        },
    )
}

/// Copies the phase and the task lists from `reply` to the blackboard. `reply` has the shape of a
/// `project_next_steps` reply, but a caller may have supplied it, so any key may be missing.
fn write_phase(blackboard: &mut Blackboard, reply: &Value) {
    let text = |key: &str| reply[key].as_str().unwrap_or_default();
    let list = |key: &str| reply[key].as_array().cloned().unwrap_or_default();
    for key in ["phase", "phase_name", "progress"] {
        blackboard.set(key, text(key));
    }
    blackboard.set("actions", list("actions"));
    for key in ["next_tasks", "active_tasks", "stuck_tasks"] {
        let tasks = list(key);
        let total = format!("{key}_total");
        blackboard.set(format!("has_{key}"), !tasks.is_empty());
        blackboard.set(&total, reply[&total].as_u64().unwrap_or(tasks.len() as u64));
        blackboard.set(key, tasks);
    }
    for key in ["focus_source", "focused_dag_id"]
        .into_iter()
        .filter(|key| !text(key).is_empty())
    {
        blackboard.set(key, text(key));
    }
    if blackboard.text("dag_id").is_empty() && !text("focused_dag_id").is_empty() {
        blackboard.set("dag_id", text("focused_dag_id"));
    }
}

/// Fails unless the blackboard's `phase` is `phase`.
fn require_phase(leaf: &Leaf, phase: Phase) -> Result<()> {
    if leaf.blackboard.text("phase") == phase.to_string() {
        Ok(())
    } else {
        Err(missing_input(format!("phase = \"{phase}\"")))
    }
}

/// Loads the first task in the blackboard's list `list`, after checking that the phase is `phase`.
fn first_task_in(leaf: &Leaf, list: &str, phase: Phase) -> Result<Task> {
    require_phase(leaf, phase)?;
    let first = leaf
        .blackboard
        .get(list)
        .and_then(|tasks| task_id_in(&tasks[0]));
    match first.filter(|_| leaf.blackboard.flag(&format!("has_{list}"))) {
        Some(id) => leaf.task(&id),
        None => Err(missing_input(format!(
            "has_{list} = true, and a task_id in the first item of {list}"
        ))),
    }
}

/// Writes the task's id, state, worker, worktree path and branch to keys that start with `prefix`.
fn put_task_summary(leaf: &mut Leaf, prefix: &str, task: &Task) {
    let location = task
        .work
        .checkout
        .as_ref()
        .map(|checkout| (checkout.worktree_path.to_string_lossy(), &*checkout.branch));
    let (worktree_path, branch) = location.unwrap_or_default();
    leaf.put(
        prefix,
        json!({"task_id": task.id, "state": task.state, "worker": task.assigned_worker}),
    );
    leaf.put(
        prefix,
        json!({"worktree_path": worktree_path, "branch": branch}),
    );
}

/// Returns the transitions that are available for the task.
fn transitions(task: &Task) -> Vec<Transition> {
    task.offered_transitions()
        .map(|rule| rule.transition)
        .collect()
}

/// The `dispatch_task` action. For a tool's caller, it prepares the worktree and the launch ticket
/// of the first ready task. For the runner, it allows one pending worker to start.
pub fn dispatch(mut leaf: Leaf) -> Result<()> {
    if let Executor::Runner(pending) = &mut leaf.executor {
        return allow_one_agent(&mut pending.workers, "worker");
    }
    let task = first_task_in(&leaf, "next_tasks", Phase::Execute)?;
    if !task.state.is_waiting() && task.state != State::Executing {
        return Err(wrong_state(&task, "assigned, rework_needed or executing"));
    }
    // If the task has no worker, `api::dispatch` below gives a better error message.
    if let Some(worker) = task.assigned_worker.non_empty() {
        worker_with_prompt(leaf.cx, &task.namespace_id, worker)?;
    }
    let prepared = api::dispatch(leaf.cx, args_for(&task))?;
    put_task_summary(&mut leaf, "last_dispatch_", &prepared.view.task);
    leaf.put(
        "last_dispatch_",
        json!({"launch_ticket": prepared.launch_ticket, "worker_launch": prepared.worker_launch}),
    );
    if let Executor::Caller(caller_state) = leaf.executor {
        caller_state.dispatched = Some(prepared);
    }
    Ok(())
}

/// Allows one agent to start by decrementing `pending`. Fails if no agent of that role is pending.
fn allow_one_agent(pending: &mut usize, role: &str) -> Result<()> {
    let none_pending = || {
        Error::new(
            Code::NotFound,
            format!("No {role} is waiting to start."),
            "Tick again when a job has ended.",
        )
    };
    *pending = pending.checked_sub(1).ok_or_else(none_pending)?;
    Ok(())
}

/// The `monitor_tasks` action. For a tool's caller, it writes the state of the first active task to
/// the blackboard. For the runner, it allows one pending reviewer to start.
pub fn monitor(mut leaf: Leaf) -> Result<()> {
    if let Executor::Runner(pending) = &mut leaf.executor {
        return allow_one_agent(&mut pending.reviewers, "reviewer");
    }
    let task = first_task_in(&leaf, "active_tasks", Phase::Execute)?;
    put_task_summary(&mut leaf, "last_monitored_", &task);
    leaf.put(
        "last_monitored_",
        json!({"transitions": transitions(&task)}),
    );
    Ok(())
}

/// The `report_stuck` action. It writes a report on the first stuck task and on the project's
/// blockers.
pub fn report_stuck(mut leaf: Leaf) -> Result<()> {
    let task = first_task_in(&leaf, "stuck_tasks", Phase::Stuck)?;
    if !task.state.is_waiting() && task.parked.is_none() {
        return Err(wrong_state(&task, "assigned or rework_needed"));
    }
    let ns = &task.namespace_id;
    let (blockers, total) = lookup::open_dependencies(leaf.cx, ns, MAX_LISTED_TASKS)?;
    let suggested_tools: Vec<_> = STUCK_SUGGESTED_TOOLS
        .into_iter()
        .chain((total > 0).then_some("project_blockers"))
        .collect();
    let report = json!({
        "task_id": task.id,
        "title": task.title,
        "state": task.state,
        "worker": task.assigned_worker,
        "dag_id": task.dag_id,
        "transitions": transitions(&task),
        "blockers": blockers,
        // The `worker` count is always 0, because a busy worker never blocks a task.
        "blocker_summary": {"total": total, "dependency": total, "worker": 0},
        "suggested_actions": suggested_tools,
    });
    leaf.put("last_stuck_", report);
    Ok(())
}

/// The `report_done` action. It checks that the project is really in the `done` phase, and writes a
/// completion report.
pub fn report_done(mut leaf: Leaf) -> Result<()> {
    require_phase(&leaf, Phase::Done)?;
    let ns = leaf.namespace_id()?;
    let steps = next_steps(&leaf)?;
    let (Phase::Done, Some(project)) = (steps.phase, &steps.project) else {
        let message = format!("The project is in the phase {}, not done.", steps.phase);
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Call project_next_steps to see what remains.",
        ));
    };
    let counts = lookup::counts(leaf.cx, &ns)?;
    let total = counts.done + counts.unfinished();
    let completion_percent = (100 * counts.done).checked_div(total).unwrap_or(0);
    let dag = steps.focus.as_ref().and_then(|focus| focus.dag.as_ref());
    let report = json!({
        "phase": steps.phase,
        "phase_name": steps.phase_name,
        "progress": steps.progress,
        "completed_tasks": project.completed_tasks,
        "total_tasks": project.total_tasks,
        "next_steps": steps.next_steps,
        "completion_pct": completion_percent,
        "dag": dag.map_or_else(|| json!({}), |dag| json!(dag)),
        "suggested_actions": steps.actions,
    });
    leaf.put("last_done_", report);
    Ok(())
}
