//! The actions of the worker's behavior tree. They confirm the task, prepare its worktree,
//! implement and commit the change, write a doc and a diary entry, and submit the task for review.

use serde_json::{Value, json};

use super::common::{
    DIARY_TEXT_KEYS, DOC_TEXT_KEYS, Leaf, args_for, missing_input, submission, task_id_in,
    worker_with_prompt, wrong_state, wrong_worker,
};
use crate::error::{Code, Error, Result};
use crate::model::memory::parse_date;
use crate::model::{Checkout, Role, State, Task, TaskId, Timestamp, Transition};
use crate::ops::api::{self, TransitionArgs};
use crate::ops::memory::diary::{self, Date, WorkerWriteArgs};
use crate::ops::memory::doc::{self, WriteArgs};
use crate::ops::plan::dag::DagSummary;
use crate::ops::task::{self, PromptArgs};
use crate::ops::views::{lookup, tasks};
use crate::roles::executor::Executor;

/// The blackboard keys that can contain the task's id, in order of precedence.
pub const TASK_KEYS: [&str; 3] = ["confirmed_task_id", "entered_task_id", "task_id"];

/// The next steps that `implement_code` suggests to a tool's caller.
const IMPLEMENTATION_SUGGESTIONS: [&str; 6] = [
    "spawn_or_continue_worker_agent",
    "implement_in_worktree",
    "git_commit_in_worktree",
    "worker_prompt_get",
    "worktree_get",
    "git_status",
];

/// Returns the task id in the first of `keys` that is set, or else the id of the object under the
/// key `task`.
pub fn named_task_id(leaf: &Leaf, keys: &[&str]) -> Option<TaskId> {
    leaf.blackboard
        .first_text(keys)
        .map(Into::into)
        .or_else(|| task_id_in(leaf.blackboard.get("task")?))
}

/// Loads the task that `keys` name. Fails if it is assigned to a worker other than the blackboard's
/// `worker_id`.
pub fn assigned_task(leaf: &Leaf, keys: &[&str]) -> Result<Task> {
    let task = leaf.task(&named_task_id(leaf, keys).ok_or_else(|| missing_input("task_id"))?)?;
    match (
        leaf.blackboard.first_text(&["worker_id"]),
        task.assigned_worker.non_empty(),
    ) {
        (Some(worker), Some(assigned)) if **assigned != *worker => Err(wrong_worker(&task, worker)),
        _ => Ok(task),
    }
}

/// Loads the task as `own_task` does, and also fails unless it is assigned, executing or waiting
/// for rework.
pub fn open_task(leaf: &Leaf, keys: &[&str]) -> Result<Task> {
    let task = assigned_task(leaf, keys)?;
    if task.state.is_waiting() || task.state == State::Executing {
        return Ok(task);
    }
    Err(wrong_state(&task, "assigned, executing or rework_needed"))
}

/// Returns a summary of the task's DAG. Fails if the task has no DAG.
fn dag_of(leaf: &Leaf, task: &Task) -> Result<DagSummary> {
    let Some(id) = task.dag_id.non_empty() else {
        let message = format!(
            "The task {:?} does not belong to a DAG, so it has no branch.",
            &*task.id
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Cancel the task, and create a new one with a dag_id.",
        ));
    };
    lookup::dag(leaf.cx, &task.namespace_id, id)
}

/// Returns the blackboard values that describe a task's branch and worktree.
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

/// Returns the blackboard values that identify a task, its worker and its DAG.
fn task_keys(task: &Task, dag: &DagSummary) -> Value {
    json!({
        "task_id": task.id,
        "assigned_worker": task.assigned_worker,
        "dag_id": dag.id,
        "dag_title": dag.title,
    })
}

/// The `task_get_confirm` action. It checks that the task is open and belongs to a DAG, and writes
/// its details to the blackboard.
pub fn confirm(mut leaf: Leaf) -> Result<()> {
    let task = open_task(&leaf, &["task_id"])?;
    let dag = dag_of(&leaf, &task)?;
    let checkout = lookup::checkout_or_missing(leaf.cx, &task, &dag)?;
    let view = tasks::get(leaf.cx, args_for(&task))?;
    leaf.blackboard.set("task_confirmed", true);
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

/// The `enter_worktree` action. It creates the task's worktree if that is missing.
pub fn enter_worktree(mut leaf: Leaf) -> Result<()> {
    let task = open_task(&leaf, &["confirmed_task_id", "task_id"])?;
    let dag = dag_of(&leaf, &task)?;
    // For a spawned agent, claiming the task has already prepared the worktree.
    let task = if matches!(leaf.executor, Executor::Agent(_)) {
        task
    } else {
        task::enter_worktree(leaf.cx, args_for(&task))?
    };
    leaf.blackboard.set("worktree_ready", true);
    leaf.put("entered_", task_keys(&task, &dag));
    task.work
        .checkout
        .iter()
        .for_each(|checkout| leaf.put("entered_", git_keys(&dag, checkout)));
    Ok(())
}

/// The `implement_code` action. For a spawned worker, it runs the agent and keeps its summary as
/// the diary text. For a tool's caller, it writes no code, and only gathers the prompt and the task
/// details for the caller's own agent.
pub fn implement(mut leaf: Leaf) -> Result<()> {
    if let Executor::Agent(job) = leaf.executor {
        leaf.blackboard
            .set(DIARY_TEXT_KEYS[0], job.step(|job| job.implement())?);
        return Ok(());
    }
    let worker_id = leaf.worker_id()?;
    let task = assigned_task(&leaf, &TASK_KEYS)?;
    let dag = dag_of(&leaf, &task)?;
    let checkout = lookup::checkout(leaf.cx, &task)?;
    let profile = worker_with_prompt(leaf.cx, &task.namespace_id, &worker_id)?.profile;
    let namespace_id = task.namespace_id.clone();
    let task_id = task.id.clone();
    let prompt_args = PromptArgs {
        namespace_id,
        task_id,
        worker_id: worker_id.clone(),
        ..PromptArgs::default()
    };
    let details = json!({
        "ready": true,
        "prompt": task::prompt(leaf.cx, prompt_args)?.prompt,
        "task": tasks::get(leaf.cx, args_for(&task))?,
        "dag": dag,
        "worker": {"id": worker_id, "name": profile.name, "scope": profile.scope},
        "worker_id": worker_id,
        "worker_name": profile.name,
        "scope": profile.scope,
        "suggested_actions": IMPLEMENTATION_SUGGESTIONS,
    });
    leaf.put("implementation_", details);
    leaf.put("implementation_", git_keys(&dag, &checkout));
    Ok(())
}

/// The `git_commit_changes` action. For a spawned worker, it commits the agent's uncommitted
/// changes. For a tool's caller, it makes no commit: it requires a clean worktree, and records the
/// current commit and its diff for review.
pub fn commit(mut leaf: Leaf) -> Result<()> {
    if let Executor::Agent(job) = leaf.executor {
        return job.step(|job| job.commit());
    }
    leaf.worker_id()?;
    let task = open_task(&leaf, &TASK_KEYS)?;
    let dag = dag_of(&leaf, &task)?;
    task::capture_review(leaf.cx, args_for(&task)).map_err(|error| match error.code {
        Code::WorktreeDirty => error
            .with_hint("Commit or remove those files in the worktree, then tick the tree again."),
        _ => error,
    })?;
    let view = tasks::get(leaf.cx, args_for(&task))?;
    let (commit, diff) = submission(&view);
    let paths = view.task.work.checkout.as_ref().map(|checkout| {
        (
            checkout.worktree_path.to_string_lossy(),
            checkout.repo_path.to_string_lossy(),
        )
    });
    let (worktree_path, repo_path) = paths.unwrap_or_default();
    leaf.put(
        "review_",
        json!({"ready": true, "commit": commit, "diff": diff}),
    );
    leaf.put(
        "commit_",
        json!({"branch": dag.branch, "worktree_path": worktree_path, "repo_path": repo_path}),
    );
    // Provide default texts for the doc and diary actions that follow.
    for keys in [DOC_TEXT_KEYS, DIARY_TEXT_KEYS] {
        if leaf.blackboard.first_text(&keys).is_none() {
            leaf.blackboard.set(
                keys[0],
                format!("{}: ready for review at commit {commit}.", task.title),
            );
        }
    }
    Ok(())
}

/// The `task_submit_for_review` action. It applies the `submit` transition, which runs the
/// project's checks.
pub fn submit(mut leaf: Leaf) -> Result<()> {
    if let Executor::Agent(job) = leaf.executor {
        return job.submit();
    }
    let worker_id = leaf.worker_id()?;
    let task = assigned_task(&leaf, &TASK_KEYS)?;
    let submit = TransitionArgs {
        actor_role: Some(Role::Worker),
        metadata: [("actor".to_owned(), worker_id.to_string())].into(),
        ..TransitionArgs::new(&task.namespace_id, &task.id, Transition::Submit)
    };
    let result = api::transition(leaf.cx, submit)?;
    let (commit, diff) = submission(&result.view);
    let state = result.view.task.state;
    leaf.put(
        "submitted_",
        json!({"for_review": true, "task_id": task.id, "state": state}),
    );
    leaf.put(
        "submitted_",
        json!({"review_commit": commit, "review_diff": diff}),
    );
    if let Some(run_id) = result.run_id {
        leaf.blackboard.set("submitted_run_id", run_id);
    }
    Ok(())
}

/// The `doc_write_record` action. It writes the text on the blackboard as a new project doc, or
/// replaces the doc that `doc_record_id` names.
pub fn write_doc(mut leaf: Leaf) -> Result<()> {
    // A spawned agent's summary never becomes a doc. For such an agent, a doc is written only if
    // the tree supplies the text itself.
    if matches!(leaf.executor, Executor::Agent(_))
        && leaf.blackboard.first_text(&DOC_TEXT_KEYS).is_none()
    {
        return Ok(());
    }
    let worker_id = leaf.worker_id()?;
    let task = open_task(&leaf, &TASK_KEYS)?;
    lookup::worker(leaf.cx, &task.namespace_id, &worker_id)?;
    let text = |keys: [&str; 2], default: &str| {
        Some(
            leaf.blackboard
                .first_text(&keys)
                .unwrap_or(default)
                .to_owned(),
        )
    };
    let record = WriteArgs {
        id: leaf
            .blackboard
            .get("doc_record_id")
            .and_then(whole_number)
            .unwrap_or(0),
        expected_version: 0,
        title: text(["doc_record_title", "doc_title"], &task.title),
        content: Some(leaf.require_text(&DOC_TEXT_KEYS)?.to_owned()),
        section: text(["doc_record_section", "doc_section"], "tasks"),
        path: text(
            ["doc_record_path", "doc_path"],
            &format!("tasks/{}.md", task.id),
        ),
        tags: Some(read_tags(&leaf, ["doc_record_tags", "doc_tags"])),
        namespace_id: task.namespace_id,
    };
    let doc = doc::write(leaf.cx, record)?;
    leaf.blackboard.set("doc_recorded", true);
    let recorded = json!({
        "id": doc.id,
        "title": doc.title,
        "path": doc.path,
        "section": doc.section,
        "tags": doc.tags,
    });
    leaf.put("recorded_doc_", recorded);
    Ok(())
}

/// The `diary_write_entry` action. It writes the text on the blackboard to the worker's diary.
/// Naming a task is optional. A spawned worker's entry is written only with its submission.
pub fn write_diary(mut leaf: Leaf) -> Result<()> {
    let worker_id = leaf.worker_id()?;
    let task = named_task_id(&leaf, &TASK_KEYS)
        .map(|_| assigned_task(&leaf, &TASK_KEYS))
        .transpose()?;
    let task_id = task.map(|task| task.id).unwrap_or_default();
    let tags = read_tags(&leaf, ["diary_entry_tags", "diary_tags"]);
    let date = leaf
        .blackboard
        .first_text(&["diary_date"])
        .map_or_else(|| Timestamp::now().date(), Into::into);
    let written = json!({
        "written": true,
        "date": parse_date(&date),
        "worker_id": worker_id,
        "task_id": task_id,
        "tags": tags,
    });
    let entry = WorkerWriteArgs {
        namespace_id: leaf.namespace_id()?,
        date: Date(date),
        content: leaf.require_text(&DIARY_TEXT_KEYS)?.to_owned(),
        worker_id,
        task_id,
        tags,
        brief: true,
    };
    if let Executor::Agent(job) = &mut leaf.executor
        && let Some(pending) = job.pending_diary()
    {
        pending.append(&entry.content, entry.tags);
    } else {
        diary::write_worker(leaf.cx, entry)?;
    }
    leaf.put("diary_", written);
    Ok(())
}

/// Returns the strings in the first of `keys` whose value is a list that contains strings.
fn read_tags(leaf: &Leaf, keys: [&str; 2]) -> Vec<String> {
    let strings = |list: &Vec<Value>| {
        list.iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let lists = keys
        .iter()
        .filter_map(|key| leaf.blackboard.get(key)?.as_array());
    lists
        .map(strings)
        .find(|tags| !tags.is_empty())
        .unwrap_or_default()
}

/// Reads an integer. It also accepts a number such as `3.0`, because some clients write every
/// number with a fraction.
fn whole_number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| {
        value
            .as_f64()
            .filter(|number| number.fract() == 0.0)
            .map(|number| number as i64)
    })
}
