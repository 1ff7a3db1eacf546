//! What a host shows its model before any tool is loaded. Claude Code cuts it at 2 KB.

use crate::model::Role;

const PLAN: &str = "\
agentflow takes a feature through a DAG of tasks, each in its own git worktree, to one reviewed branch.
Leader: project_init once, worker_register, dag_create, then task_create_batch (give each task assigned_worker, \
acceptance_criteria and depends_on). Start one subagent for each ready task, and another to review; write no code \
yourself. project_next_steps always says what comes next. When every task is done, ask the user, then dag_merge.";

const WORK: &str = "\
Worker: task_claim gives a task, your agent_id, a worktree_path and a briefing. Edit only under worktree_path and run \
the tests. Then task_transition {task_id, transition: \"submit\", agent_id, commit_message, diary}, which commits for \
you. With no task, `reason` says why: wait (claim again with wait_seconds), finished or needs_person.";

const REVIEW: &str = "\
Reviewer: task_claim {role: \"reviewer\"} gives a submitted task, with its diff in the briefing. Then task_transition \
{task_id, agent_id, transition: \"pass\"} lands it, or \"rework\" with a reason sends it back. Read \
landing.status: a conflict or a failed check goes back to the worker.";

const CONVENTIONS: &str = "\
Inside a project's repository, namespace_id is optional. A refusal changes nothing, and its hint names the call that \
mends it. If a reply has a next_cursor, repeat the call with it as cursor for the rest. Only a person can approve a \
workflow or trust agentflow.toml: ask the user.";

pub fn for_role(role: Option<Role>) -> String {
    match role {
        Some(Role::Worker) => [WORK, CONVENTIONS].join("\n"),
        Some(Role::Reviewer) => [REVIEW, CONVENTIONS].join("\n"),
        Some(Role::Leader) | None => [PLAN, WORK, REVIEW, CONVENTIONS].join("\n"),
    }
}
