//! The leader's actions.

use serde_json::{Value, json};

use super::leaf::{Leaf, NAMESPACE_KEYS, args_for, id_in, lacks, worker_with_prompt, wrong_state};
use crate::bt::Blackboard;
use crate::error::{Code, Error, Result};
use crate::model::phase::Phase;
use crate::model::{State, Task, Transition};
use crate::ops::api;
use crate::ops::views::lookup;
use crate::ops::views::{self, MOST_LISTED, NextSteps, NextStepsArgs};
use crate::roles::hands::Hands;

const STUCK_ADVICE: [&str; 5] = [
    "task_get",
    "worker_prompt_get",
    "worker_handbook_get",
    "find_knowledge",
    "find_pitfalls",
];

pub fn refresh_phase(mut leaf: Leaf) -> Result<()> {
    if leaf.board.first_text(&NAMESPACE_KEYS).is_some() {
        let noted = if let Hands::Caller(notes) = &mut leaf.hands {
            notes.next_steps.take()
        } else {
            None
        };
        let answer = match noted {
            Some(answer) => answer,
            None => json!(next_steps(&leaf)?),
        };
        write_phase(leaf.board, &answer);
        return Ok(());
    }
    match leaf.board.get("phase_data").cloned().unwrap_or_default() {
        answer @ (Value::Null | Value::Object(_)) => write_phase(leaf.board, &answer),
        _ => return Err(lacks("namespace_id, or an object under phase_data")),
    }
    Ok(())
}

fn next_steps(leaf: &Leaf) -> Result<NextSteps> {
    let (namespace_id, dag_id) = (leaf.namespace_id()?, leaf.board.text("dag_id").into());
    views::next_steps(
        leaf.cx,
        NextStepsArgs {
            namespace_id,
            dag_id,
            ..Default::default()
        },
    )
}

/// `answer` is shaped like the reply of `project_next_steps`, but may be a caller's own.
fn write_phase(board: &mut Blackboard, answer: &Value) {
    let text = |key: &str| answer[key].as_str().unwrap_or_default();
    let list = |key: &str| answer[key].as_array().cloned().unwrap_or_default();
    for key in ["phase", "phase_name", "progress"] {
        board.set(key, text(key));
    }
    board.set("actions", list("actions"));
    for key in ["next_tasks", "active_tasks", "stuck_tasks"] {
        let (tasks, total) = (list(key), format!("{key}_total"));
        board.set(format!("has_{key}"), !tasks.is_empty());
        board.set(
            &total,
            answer[&total].as_u64().unwrap_or(tasks.len() as u64),
        );
        board.set(key, tasks);
    }
    for key in ["focus_source", "focused_dag_id"]
        .into_iter()
        .filter(|key| !text(key).is_empty())
    {
        board.set(key, text(key));
    }
    if board.text("dag_id").is_empty() && !text("focused_dag_id").is_empty() {
        board.set("dag_id", text("focused_dag_id"));
    }
}

fn need_phase(leaf: &Leaf, phase: Phase) -> Result<()> {
    if leaf.board.text("phase") == phase.to_string() {
        Ok(())
    } else {
        Err(lacks(format!("phase = \"{phase}\"")))
    }
}

fn first_of(leaf: &Leaf, list: &str, phase: Phase) -> Result<Task> {
    need_phase(leaf, phase)?;
    let first = leaf.board.get(list).and_then(|tasks| id_in(&tasks[0]));
    match first.filter(|_| leaf.board.flag(&format!("has_{list}"))) {
        Some(id) => leaf.task(&id),
        None => Err(lacks(format!(
            "has_{list} = true, and a task_id in the first of {list}"
        ))),
    }
}

/// The keys that dispatching and monitoring both write.
fn put_whereabouts(leaf: &mut Leaf, prefix: &str, task: &Task) {
    let place = task
        .work
        .checkout
        .as_ref()
        .map(|it| (it.worktree_path.to_string_lossy(), &*it.branch));
    let (worktree_path, branch) = place.unwrap_or_default();
    leaf.put(
        prefix,
        json!({"task_id": task.id, "state": task.state, "worker": task.assigned_worker}),
    );
    leaf.put(
        prefix,
        json!({"worktree_path": worktree_path, "branch": branch}),
    );
}

fn transitions(task: &Task) -> Vec<Transition> {
    task.offered_transitions()
        .map(|rule| rule.transition)
        .collect()
}

pub fn dispatch(mut leaf: Leaf) -> Result<()> {
    if let Hands::Runner(roster) = &mut leaf.hands {
        return let_one_start(&mut roster.workers, "worker");
    }
    let task = first_of(&leaf, "next_tasks", Phase::Execute)?;
    if !task.state.is_waiting() && task.state != State::Executing {
        return Err(wrong_state(&task, "assigned, rework_needed or executing"));
    }
    // With no worker at all, the operation below has the better words.
    if let Some(worker) = task.assigned_worker.given() {
        worker_with_prompt(leaf.cx, &task.namespace_id, worker)?;
    }
    let prepared = api::dispatch(leaf.cx, args_for(&task))?;
    put_whereabouts(&mut leaf, "last_dispatch_", &prepared.view.task);
    leaf.put(
        "last_dispatch_",
        json!({"launch_ticket": prepared.launch_ticket, "worker_launch": prepared.worker_launch}),
    );
    if let Hands::Caller(notes) = leaf.hands {
        notes.dispatched = Some(prepared);
    }
    Ok(())
}

fn let_one_start(due: &mut usize, who: &str) -> Result<()> {
    let none_is_due = || {
        Error::new(
            Code::NotFound,
            format!("No {who} is due."),
            "Tick again when a job has ended.",
        )
    };
    *due = due.checked_sub(1).ok_or_else(none_is_due)?;
    Ok(())
}

pub fn monitor(mut leaf: Leaf) -> Result<()> {
    if let Hands::Runner(roster) = &mut leaf.hands {
        return let_one_start(&mut roster.reviewers, "reviewer");
    }
    let task = first_of(&leaf, "active_tasks", Phase::Execute)?;
    put_whereabouts(&mut leaf, "last_monitored_", &task);
    leaf.put(
        "last_monitored_",
        json!({"transitions": transitions(&task)}),
    );
    Ok(())
}

pub fn report_stuck(mut leaf: Leaf) -> Result<()> {
    let task = first_of(&leaf, "stuck_tasks", Phase::Stuck)?;
    if !task.state.is_waiting() && task.parked.is_none() {
        return Err(wrong_state(&task, "assigned or rework_needed"));
    }
    let ns = &task.namespace_id;
    let (blockers, total) = lookup::open_dependencies(leaf.cx, ns, MOST_LISTED)?;
    let advice: Vec<_> = STUCK_ADVICE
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
        // A busy worker never blocks a task.
        "blocker_summary": {"total": total, "dependency": total, "worker": 0},
        "suggested_actions": advice,
    });
    leaf.put("last_stuck_", report);
    Ok(())
}

pub fn report_done(mut leaf: Leaf) -> Result<()> {
    need_phase(&leaf, Phase::Done)?;
    let (ns, steps) = (leaf.namespace_id()?, next_steps(&leaf)?);
    let (Phase::Done, Some(project)) = (steps.phase, &steps.project) else {
        let message = format!("The project is in the phase {}, not done.", steps.phase);
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "project_next_steps says what is left.",
        ));
    };
    let counts = lookup::counts(leaf.cx, &ns)?;
    let dag = steps.focus.as_ref().and_then(|focus| focus.dag.as_ref());
    let report = json!({
        "phase": steps.phase,
        "phase_name": steps.phase_name,
        "progress": steps.progress,
        "completed_tasks": project.completed_tasks,
        "total_tasks": project.total_tasks,
        "next_steps": steps.next_steps,
        "completion_pct": (100 * counts.done).checked_div(counts.done + counts.unfinished()).unwrap_or(0),
        "dag": dag.map_or_else(|| json!({}), |dag| json!(dag)),
        "suggested_actions": steps.actions,
    });
    leaf.put("last_done_", report);
    Ok(())
}
