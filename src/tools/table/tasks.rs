//! The tools that create, read and claim tasks, and change their state.

use crate::model::Role;
use crate::ops::views::tasks;
use crate::ops::{api, task};
use crate::tools::tool::Tool;

/// Returns the tools whose names start with `task_`.
pub(super) fn task_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "task_claim",
            Role::ALL,
            "Claim and start the next ready task (reviewer: a submitted one). Returns agent_id, \
             worktree_path and a briefing. If task is null, reason is wait, finished or \
             needs_person.",
            api::claim,
        )
        .core(),
        Tool::write(
            "task_transition",
            Role::ALL,
            "Change a task's state. Worker: submit. Reviewer: pass (lands the commit; see \
             landing.status) or rework. Leader: reassign (frees a stuck task, keeps its work), \
             cancel; start or resume with a ticket.",
            api::transition,
        )
        .core(),
        Tool::read(
            "task_get",
            Role::ALL,
            "Get a task, its diff and allowed transitions.",
            tasks::get,
        )
        .core(),
        Tool::read(
            "task_diff",
            Role::ALL,
            "Get a submitted task's full diff, in pages.",
            task::diff,
        )
        .core(),
        Tool::write(
            "task_ask",
            Role::LEADER_AND_WORKER,
            "Ask the user a question, then stop. Your work is kept.",
            api::ask,
        )
        .core(),
        Tool::write(
            "task_answer",
            Role::LEADER,
            "Give the user's answer to a task's question, so that the task can be claimed again.",
            api::answer,
        )
        .core(),
        Tool::write(
            "task_create_batch",
            Role::LEADER,
            "Create several tasks in a DAG. If one is invalid, none is created. Give each a \
             registered assigned_worker, acceptance_criteria, and depends_on for the tasks it \
             builds on. Independent tasks run in parallel. Set brief for a short reply.",
            api::create_tasks,
        )
        .core(),
        Tool::write(
            "task_create",
            Role::LEADER,
            "Create one task. It cannot start until it has a dag_id and an assigned_worker.",
            api::create_task,
        ),
        Tool::write(
            "task_update",
            Role::LEADER,
            "Edit an unfinished task. A list that you give replaces the old list.",
            api::update_task,
        )
        .overwrites()
        .core(),
        Tool::read(
            "task_list",
            Role::LEADER,
            "List tasks in order of id. With brief, returns only id, title and state.",
            tasks::list,
        ),
        Tool::read(
            "task_query",
            Role::LEADER,
            "List the tasks that match every filter, with what blocks each one.",
            tasks::query,
        ),
        Tool::read(
            "task_history",
            Role::ALL,
            "List a task's transitions, oldest first.",
            tasks::history,
        ),
        Tool::write(
            "task_prepare_start",
            Role::LEADER,
            "Prepare a task for an agent that cannot call task_claim. Creates the worktree and a \
             launch ticket, and explains how to spawn the agent and start the task.",
            api::prepare_start,
        )
        .core(),
        Tool::write(
            "task_worker_sync",
            Role::LEADER_AND_WORKER,
            "Report on a task's agent. Any event is a heartbeat; lost or failed marks the task \
             stale.",
            api::worker_sync,
        )
        .core(),
    ]
}
