//! The worker's actions on a task and its worktree.

use serde_json::{Value, json};

use super::leaf::{
    DIARY_TEXT_KEYS, DOC_TEXT_KEYS, Leaf, args_for, id_in, lacks, someone_elses, submission,
    worker_with_prompt, wrong_state,
};
use crate::error::{Code, Error, Result};
use crate::model::{Checkout, Role, State, Task, TaskId, Transition};
use crate::ops::api::{self, TransitionArgs};
use crate::ops::plan::dag::DagSummary;
use crate::ops::task::{self, PromptArgs};
use crate::ops::views::lookup;
use crate::ops::views::tasks;
use crate::roles::hands::Hands;

pub const TASK_KEYS: [&str; 3] = ["confirmed_task_id", "entered_task_id", "task_id"];

const IMPLEMENTING_ADVICE: [&str; 6] = [
    "spawn_or_continue_worker_agent",
    "implement_in_worktree",
    "git_commit_in_worktree",
    "worker_prompt_get",
    "worktree_get",
    "git_status",
];

pub fn named_task(leaf: &Leaf, keys: &[&str]) -> Option<TaskId> {
    leaf.board
        .first_text(keys)
        .map(Into::into)
        .or_else(|| id_in(leaf.board.get("task")?))
}

/// The task that `keys` name, unless the blackboard's worker is not its own.
pub fn own_task(leaf: &Leaf, keys: &[&str]) -> Result<Task> {
    let task = leaf.task(&named_task(leaf, keys).ok_or_else(|| lacks("task_id"))?)?;
    match (
        leaf.board.first_text(&["worker_id"]),
        task.assigned_worker.given(),
    ) {
        (Some(worker), Some(assigned)) if **assigned != *worker => {
            Err(someone_elses(&task, worker))
        }
        _ => Ok(task),
    }
}

pub fn open_task(leaf: &Leaf, keys: &[&str]) -> Result<Task> {
    let task = own_task(leaf, keys)?;
    if task.state.is_waiting() || task.state == State::Executing {
        return Ok(task);
    }
    Err(wrong_state(&task, "assigned, executing or rework_needed"))
}

fn dag_of(leaf: &Leaf, task: &Task) -> Result<DagSummary> {
    let Some(id) = task.dag_id.given() else {
        let message = format!(
            "The task {:?} is in no DAG, so it has no branch.",
            &*task.id
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Cancel it, and create a task with a dag_id.",
        ));
    };
    lookup::dag(leaf.cx, &task.namespace_id, id)
}

fn git_keys(dag: &DagSummary, checkout: &Checkout) -> Value {
    json!({
        "branch": dag.branch,
        "base_branch": dag.base_branch,
        "repo_path": checkout.repo_path.to_string_lossy(),
        "worktree_path": checkout.worktree_path.to_string_lossy(),
        "head_sha": checkout.head_sha.as_deref().unwrap_or_default(),
        "git_status": checkout.status,
    })
}

fn task_keys(task: &Task, dag: &DagSummary) -> Value {
    json!({"task_id": task.id, "assigned_worker": task.assigned_worker, "dag_id": dag.id, "dag_title": dag.title})
}

pub fn confirm(mut leaf: Leaf) -> Result<()> {
    let task = open_task(&leaf, &["task_id"])?;
    let dag = dag_of(&leaf, &task)?;
    let checkout = lookup::checkout_or_missing(leaf.cx, &task, &dag)?;
    let view = tasks::get(leaf.cx, args_for(&task))?;
    leaf.board.set("task_confirmed", true);
    leaf.put(
        "confirmed_",
        json!({"task": view, "task_title": task.title, "task_state": task.state}),
    );
    leaf.put("confirmed_", task_keys(&task, &dag));
    leaf.put("confirmed_", git_keys(&dag, &checkout));
    leaf.put(
        "confirmed_",
        json!({"suggested_actions": ["worktree_get", "worker_prompt_get"]}),
    );
    Ok(())
}

pub fn enter_worktree(mut leaf: Leaf) -> Result<()> {
    let task = open_task(&leaf, &["confirmed_task_id", "task_id"])?;
    let dag = dag_of(&leaf, &task)?;
    // A spawned agent's claim has just done this.
    let task = if matches!(leaf.hands, Hands::Agent(_)) {
        task
    } else {
        task::enter_worktree(leaf.cx, args_for(&task))?
    };
    leaf.board.set("worktree_ready", true);
    leaf.put("entered_", task_keys(&task, &dag));
    task.work
        .checkout
        .iter()
        .for_each(|checkout| leaf.put("entered_", git_keys(&dag, checkout)));
    Ok(())
}

/// Runs a spawned worker. For a caller it writes no code, and gathers what the agent that does will need.
pub fn implement(mut leaf: Leaf) -> Result<()> {
    if let Hands::Agent(session) = leaf.hands {
        return session
            .implement()
            .map(|diary| leaf.board.set(DIARY_TEXT_KEYS[0], diary));
    }
    let (worker_id, task) = (leaf.worker_id()?, own_task(&leaf, &TASK_KEYS)?);
    let dag = dag_of(&leaf, &task)?;
    let checkout = lookup::checkout(leaf.cx, &task)?;
    let profile = worker_with_prompt(leaf.cx, &task.namespace_id, &worker_id)?.profile;
    let (namespace_id, task_id) = (task.namespace_id.clone(), task.id.clone());
    let asked = PromptArgs {
        namespace_id,
        task_id,
        worker_id: worker_id.clone(),
        ..PromptArgs::default()
    };
    let brief = json!({
        "ready": true,
        "prompt": task::prompt(leaf.cx, asked)?.prompt,
        "task": tasks::get(leaf.cx, args_for(&task))?,
        "dag": dag,
        "worker": {"id": worker_id, "name": profile.name, "scope": profile.scope},
        "worker_id": worker_id,
        "worker_name": profile.name,
        "scope": profile.scope,
        "suggested_actions": IMPLEMENTING_ADVICE,
    });
    leaf.put("implementation_", brief);
    leaf.put("implementation_", git_keys(&dag, &checkout));
    Ok(())
}

/// Commits what a spawned worker left. For a caller it makes no commit, and records the one that is there.
pub fn commit(mut leaf: Leaf) -> Result<()> {
    if let Hands::Agent(session) = leaf.hands {
        return session.commit_changes();
    }
    leaf.worker_id()?;
    let task = open_task(&leaf, &TASK_KEYS)?;
    let dag = dag_of(&leaf, &task)?;
    task::capture_review(leaf.cx, args_for(&task)).map_err(|error| match error.code {
        Code::WorktreeDirty => {
            error.with_hint("Commit or remove those files in the worktree, then tick again.")
        }
        _ => error,
    })?;
    let view = tasks::get(leaf.cx, args_for(&task))?;
    let (commit, diff) = submission(&view);
    let place = view.task.work.checkout.as_ref().map(|it| {
        (
            it.worktree_path.to_string_lossy(),
            it.repo_path.to_string_lossy(),
        )
    });
    let (worktree_path, repo_path) = place.unwrap_or_default();
    leaf.put(
        "review_",
        json!({"ready": true, "commit": commit, "diff": diff}),
    );
    leaf.put(
        "commit_",
        json!({"branch": dag.branch, "worktree_path": worktree_path, "repo_path": repo_path}),
    );
    for keys in [DOC_TEXT_KEYS, DIARY_TEXT_KEYS] {
        if leaf.board.first_text(&keys).is_none() {
            leaf.board.set(
                keys[0],
                format!("{}: ready for review at commit {commit}.", task.title),
            );
        }
    }
    Ok(())
}

pub fn submit(mut leaf: Leaf) -> Result<()> {
    if let Hands::Agent(session) = leaf.hands {
        return session.submit(None);
    }
    let (worker_id, task) = (leaf.worker_id()?, own_task(&leaf, &TASK_KEYS)?);
    let submit = TransitionArgs {
        actor_role: Some(Role::Worker),
        metadata: [("actor".to_owned(), worker_id.to_string())].into(),
        ..TransitionArgs::new(&task.namespace_id, &task.id, Transition::Submit)
    };
    let moved = api::transition(leaf.cx, submit)?;
    let ((commit, diff), state) = (submission(&moved.view), moved.view.task.state);
    leaf.put(
        "submitted_",
        json!({"for_review": true, "task_id": task.id, "state": state}),
    );
    leaf.put(
        "submitted_",
        json!({"review_commit": commit, "review_diff": diff}),
    );
    if let Some(run_id) = moved.run_id {
        leaf.board.set("submitted_run_id", run_id);
    }
    Ok(())
}
