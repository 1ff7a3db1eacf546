use super::Tool;
use crate::model::Role;
use crate::ops::plan::{init, namespace};
use crate::ops::views;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "project_init",
            Role::LEADER,
            "Start here: make a folder's git repository a project (a namespace). Writes .claude/agentflow-git.md; \
             commits nothing, and keeps an existing repository as it is.",
            init::init,
        )
        .core(),
        Tool::read(
            "project_next_steps",
            Role::LEADER,
            "The project's phase, the tasks ready and running, and what to do next. Call it whenever unsure.",
            views::next_steps,
        )
        .core(),
        Tool::read("project_next_tasks", Role::LEADER, "All waiting tasks, ready ones first.", views::next_tasks),
        Tool::read(
            "project_blockers",
            Role::LEADER,
            "What holds work up: open dependencies, and in needs all that waits for a person.",
            views::blockers,
        )
        .core(),
        Tool::read("project_report", Role::LEADER, "Task counts by DAG and worker.", views::report),
        Tool::read(
            "project_inspect",
            Role::LEADER,
            "Everything at once: each DAG's ready, blocked, active and done tasks, workers and backlog. dag_id or \
             task_id adds detail.",
            views::inspect,
        )
        .core(),
        Tool::write(
            "namespace_create",
            Role::LEADER,
            "A bare namespace; prefer project_init. metadata.workdir binds a repository.",
            namespace::create,
        ),
        Tool::read("namespace_get", Role::LEADER, "One namespace.", namespace::get),
        Tool::read("namespace_list", Role::LEADER, "The projects and their workdirs.", namespace::list).core(),
        Tool::write("namespace_update", Role::LEADER, "Rename a namespace, or merge in metadata.", namespace::update)
            .overwrites(),
        Tool::write(
            "namespace_delete",
            Role::LEADER,
            "Delete a project's records for good; files and branches stay. Without confirm it only counts them.",
            namespace::delete,
        )
        .needs_consent(),
        Tool::read("git_status", Role::LEADER, "Branch, HEAD and status of the main checkout.", views::git_status),
        Tool::read(
            "worktree_get",
            Role::MAKERS,
            "A task's worktree: path, branch, HEAD and status.",
            views::worktree_get,
        )
        .core(),
    ]
}
