//! The tools for projects, workers and DAGs, which a leader uses to set up and follow the work.

use crate::model::Role;
use crate::ops::plan::{dag, init, markdown, namespace, worker};
use crate::ops::{api, landing, task, views};
use crate::tools::tool::Tool;

/// Returns the tools for projects (namespaces) and their repositories.
pub(super) fn project_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "project_init",
            Role::LEADER,
            "Start here. Register a folder's git repository as a project (a namespace). Writes \
             .claude/agentflow-git.md. It commits nothing, and does not otherwise change an \
             existing repository.",
            init::init,
        )
        .core(),
        Tool::read(
            "project_next_steps",
            Role::LEADER,
            "Get the project's phase, its ready and running tasks, and what to do next. Call this \
             whenever you are unsure.",
            views::next_steps,
        )
        .core(),
        Tool::read(
            "project_next_tasks",
            Role::LEADER,
            "List all tasks that are waiting to start, with the ready ones first.",
            views::next_tasks,
        ),
        Tool::read(
            "project_blockers",
            Role::LEADER,
            "List what blocks the work: unfinished dependencies and, in `needs`, everything that \
             waits for a person.",
            views::blockers,
        )
        .core(),
        Tool::read(
            "project_report",
            Role::LEADER,
            "Count the project's tasks by DAG and by worker.",
            views::report,
        ),
        Tool::read(
            "project_inspect",
            Role::LEADER,
            "Get an overview of the project: each DAG's ready, blocked, active and done tasks, \
             the workers and the backlog. Give dag_id or task_id for more detail.",
            views::inspect,
        )
        .core(),
        Tool::write(
            "namespace_create",
            Role::LEADER,
            "Create an empty namespace. Prefer project_init. Set metadata.workdir to connect it \
             to a repository.",
            namespace::create,
        ),
        Tool::read(
            "namespace_get",
            Role::LEADER,
            "Get one namespace.",
            namespace::get,
        ),
        Tool::read(
            "namespace_list",
            Role::LEADER,
            "List the projects and their working directories.",
            namespace::list,
        )
        .core(),
        Tool::write(
            "namespace_update",
            Role::LEADER,
            "Rename a namespace, or merge keys into its metadata.",
            namespace::update,
        )
        .overwrites(),
        Tool::write(
            "namespace_delete",
            Role::LEADER,
            "Permanently delete a project's records. Files and branches are kept. Without \
             confirm, it only counts the records.",
            namespace::delete,
        )
        .needs_consent(),
        Tool::read(
            "git_status",
            Role::LEADER,
            "Get the branch, HEAD and status of the main checkout.",
            views::git_status,
        ),
        Tool::read(
            "worktree_get",
            Role::LEADER_AND_WORKER,
            "Get a task's worktree and its git status.",
            views::worktree_get,
        )
        .core(),
    ]
}

/// Returns the tools for workers, the roles to which tasks are assigned.
pub(super) fn worker_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "worker_register",
            Role::LEADER,
            "Register a worker: a role, such as backend, that tasks are assigned to. Many agents \
             can act as the same worker at once.",
            worker::register,
        )
        .core(),
        Tool::write(
            "worker_update",
            Role::LEADER,
            "Change the given fields of a worker. A list or metadata replaces the old value.",
            worker::update,
        )
        .overwrites(),
        Tool::read(
            "worker_get",
            Role::LEADER,
            "Get one worker's profile.",
            worker::get,
        ),
        Tool::read(
            "worker_list",
            Role::LEADER,
            "List the workers, and whether each is busy or idle.",
            worker::list,
        ),
        Tool::read(
            "worker_status",
            Role::LEADER,
            "Check whether a worker has an active task.",
            worker::status,
        ),
        Tool::read(
            "worker_prompt_get",
            Role::LEADER,
            "Get a worker's prompt with its variables filled in. Without task_id, the task \
             variables are empty.",
            task::prompt,
        )
        .core(),
    ]
}

/// Returns the tools for DAGs. A DAG is one feature, with its branch and its tasks.
pub(super) fn dag_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "dag_plan",
            Role::LEADER,
            "Store a Markdown plan as a DAG, or update the DAG's unstarted tasks. Format: `# \
             Title` and the goal, then for each task: `## Task ID: title`, `Files: a, b`, `After: \
             ID` (or none), a description, and `Done when:` followed by a list.",
            markdown::store,
        )
        .overwrites()
        .core(),
        Tool::write(
            "dag_create",
            Role::LEADER,
            "Create a DAG for one feature. Requires branch (such as feat/search, never main), \
             where tasks land after they pass review. Then add tasks with task_create_batch.",
            dag::create,
        )
        .core(),
        Tool::write(
            "dag_update",
            Role::LEADER,
            "Change the given fields of a DAG. Its branches can be changed only until a task \
             starts. metadata replaces the old map.",
            dag::update,
        )
        .overwrites()
        .core(),
        Tool::read("dag_get", Role::LEADER, "Get one DAG.", views::dag::get),
        Tool::read(
            "dag_list",
            Role::LEADER,
            "List the DAGs, most urgent first.",
            views::dag::list,
        ),
        Tool::read(
            "dag_report",
            Role::LEADER,
            "Get a DAG's task counts, in total and by worker, and its cost.",
            views::dag_report,
        )
        .core(),
        Tool::read(
            "dag_diff",
            Role::LEADER,
            "Get the diff of everything that a DAG would merge, in pages. Read it before \
             dag_merge.",
            views::dag_diff,
        )
        .core(),
        Tool::read(
            "dag_flowchart",
            Role::LEADER,
            "Draw a DAG as a Mermaid chart.",
            views::dag::flowchart,
        ),
        Tool::write(
            "dag_merge",
            Role::LEADER,
            "Merge a finished DAG into its base branch. Nothing is pushed, and the DAG's branch \
             is kept. Ask the user first. On merge_conflict, call dag_sync.",
            api::merge_dag,
        )
        .needs_consent()
        .core(),
        Tool::write(
            "dag_sync",
            Role::LEADER,
            "Merge the base branch into a DAG's branch. Returns commit or, if there is a \
             conflict, the task_id of a new task that will resolve it.",
            landing::sync_dag,
        )
        .core(),
        Tool::write(
            "dag_close",
            Role::LEADER,
            "Close a DAG that was merged elsewhere or abandoned. Cancels its open tasks, and does \
             not move any branch. Ask the user first.",
            landing::close_dag,
        )
        .needs_consent()
        .core(),
    ]
}
