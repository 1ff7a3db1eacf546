use super::Tool;
use crate::model::Role;
use crate::ops::plan::{dag, markdown};
use crate::ops::{api, landing, views};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "dag_plan",
            Role::LEADER,
            "Store a Markdown plan as a DAG, or update its unstarted tasks. Format: `# Title`, the goal, then for each \
             task `## Task ID: title`, `Files: a, b`, `After: ID` or none, text, `Done when:` and a list.",
            markdown::store,
        )
        .overwrites()
        .core(),
        Tool::write(
            "dag_create",
            Role::LEADER,
            "Start a feature. Needs branch (such as feat/search, never main): its passed tasks land there. Then \
             task_create_batch.",
            dag::create,
        )
        .core(),
        Tool::write(
            "dag_update",
            Role::LEADER,
            "Change the fields given; branches only until a task starts. metadata replaces the old map.",
            dag::update,
        ).overwrites()
        .core(),
        Tool::read("dag_get", Role::LEADER, "One DAG.", views::dag::get),
        Tool::read("dag_list", Role::LEADER, "The DAGs, most urgent first.", views::dag::list),
        Tool::read("dag_report", Role::LEADER, "A DAG's task counts, by worker too, and its cost.", views::dag_report).core(),
        Tool::read("dag_diff", Role::LEADER, "All that a DAG would merge, in pages. Read it before dag_merge.", views::dag_diff).core(),
        Tool::read("dag_flowchart", Role::LEADER, "A DAG as a Mermaid chart.", views::dag::flowchart),
        Tool::write(
            "dag_merge",
            Role::LEADER,
            "Put a finished DAG on its base branch, locally; its own branch stays. Ask the user first. On \
             merge_conflict, call dag_sync.",
            api::merge_dag,
        ).needs_consent()
        .core(),
        Tool::write(
            "dag_sync",
            Role::LEADER,
            "Merge the base branch into a DAG's. Gives commit, or on a conflict the task_id of a new task to resolve it.",
            landing::sync_dag,
        )
        .core(),
        Tool::write(
            "dag_close",
            Role::LEADER,
            "End a DAG that was merged elsewhere or is given up: cancels its open tasks, moves no branch. Ask the user first.",
            landing::close_dag,
        )
        .needs_consent()
        .core(),
    ]
}
