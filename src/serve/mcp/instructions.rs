//! The server instructions, which a host shows to its model before any tool is loaded. They must
//! stay under 2 KB, because Claude Code cuts off the rest.

use crate::model::Role;

const LEADER: &str = "agentflow builds a feature as a DAG of tasks, each in its own git worktree, \
    and delivers one reviewed branch.\n\
    Leader: call project_init once, then worker_register, dag_create and task_create_batch (give \
    each task assigned_worker, acceptance_criteria and depends_on). Start one subagent for each \
    ready task, and another to review it. Do not write code yourself. project_next_steps always \
    says what to do next. When every task is done, ask the user, then call dag_merge.";

const WORKER: &str = "Worker: task_claim returns a task, your agent_id, a worktree_path and a \
    briefing. Edit files only under worktree_path, and run the tests. Then call task_transition \
    {task_id, transition: \"submit\", agent_id, commit_message, diary}, which commits for you. If \
    the claim returns no task, `reason` says why: wait (claim again with wait_seconds), finished \
    or needs_person.";

const REVIEWER: &str = "Reviewer: task_claim {role: \"reviewer\"} returns a submitted task, with \
    its diff in the briefing. Then task_transition {task_id, agent_id, transition: \"pass\"} \
    lands it on the DAG's branch, or \"rework\" with a reason sends it back. Check \
    landing.status: after a conflict or a failed check, the task goes back to a worker.";

const CONVENTIONS: &str = "Inside a project's repository, namespace_id is optional. A refused \
    call changes nothing, and its hint says how to fix the problem. If a reply has a next_cursor, \
    repeat the call with that value as cursor to get the rest. Only a person can approve a \
    workflow or trust agentflow.toml, so ask the user.";

/// Returns the instructions for a server that was started with `role`. A leader, or a server
/// without a role, gets those of every role.
pub fn for_role(role: Option<Role>) -> String {
    match role {
        Some(Role::Worker) => [WORKER, CONVENTIONS].join("\n"),
        Some(Role::Reviewer) => [REVIEWER, CONVENTIONS].join("\n"),
        Some(Role::Leader) | None => [LEADER, WORKER, REVIEWER, CONVENTIONS].join("\n"),
    }
}
