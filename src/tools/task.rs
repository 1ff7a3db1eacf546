use super::Tool;
use crate::model::Role;
use crate::ops::views::tasks;
use crate::ops::{api, task};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "task_claim",
            Role::ALL,
            "Take and start the best ready task (role reviewer: a submitted one). Gives your agent_id, a \
             worktree_path and a full briefing. With task null, reason is wait, finished or needs_person.",
            api::claim,
        )
        .core(),
        Tool::write(
            "task_transition",
            Role::ALL,
            "Move a task. Worker: submit. Reviewer: pass (lands the commit; see landing.status) or rework. Leader: \
             reassign (frees a stuck task, keeping its work), cancel, and with a ticket start or resume.",
            api::transition,
        )
        .core(),
        Tool::read("task_get", Role::ALL, "One task, with its diff and next moves.", tasks::get).core(),
        Tool::read("task_diff", Role::ALL, "A submitted task's whole diff, in pages.", task::diff).core(),
        Tool::write("task_ask", Role::MAKERS, "Ask a person, and stop. Your work is kept.", api::ask).core(),
        Tool::write(
            "task_answer",
            Role::LEADER,
            "Give the user's answer to a task's question, which frees it.",
            api::answer,
        )
        .core(),
        Tool::write(
            "task_create_batch",
            Role::LEADER,
            "Plan a DAG's tasks, all or nothing. Give each a registered assigned_worker, acceptance_criteria, and \
             depends_on for those it builds on; the rest run side by side. brief keeps the reply short.",
            api::create_tasks,
        )
        .core(),
        Tool::write(
            "task_create",
            Role::LEADER,
            "Add one task. It needs dag_id and assigned_worker to start.",
            api::create_task,
        ),
        Tool::write(
            "task_update",
            Role::LEADER,
            "Edit an unfinished task. A list replaces the old one.",
            api::update_task,
        )
        .overwrites()
        .core(),
        Tool::read("task_list", Role::LEADER, "Tasks by id. brief gives id, title and state only.", tasks::list),
        Tool::read("task_query", Role::LEADER, "Tasks that pass every filter, with what blocks each.", tasks::query),
        Tool::read("task_history", Role::ALL, "A task's moves and their reasons, oldest first.", tasks::history),
        Tool::write(
            "task_prepare_start",
            Role::LEADER,
            "For an agent that cannot call task_claim: make the worktree and a launch ticket, and say how to spawn \
             and start it.",
            api::prepare_start,
        )
        .core(),
        Tool::write(
            "task_worker_sync",
            Role::MAKERS,
            "Report on a task's agent. Any event is a sign of life; lost or failed marks it stale.",
            api::worker_sync,
        )
        .core(),
    ]
}
