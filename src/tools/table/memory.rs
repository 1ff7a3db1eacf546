//! The tools for what a project remembers between conversations: docs, handbooks, diaries and the
//! backlog of goals.

use crate::model::Role;
use crate::model::memory::{Knowledge, Pitfall};
use crate::ops::memory::{diary, doc, handbook};
use crate::ops::plan::goal;
use crate::tools::tool::Tool;

/// Returns the tools for docs, handbooks and diaries.
pub(super) fn memory_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "doc_write",
            Role::LEADER_AND_WORKER,
            "Store a project doc (not a file). With id, update the given fields.",
            doc::write,
        )
        .overwrites()
        .core(),
        Tool::read("doc_get", Role::ALL, "Get a project doc.", doc::get).core(),
        Tool::read(
            "doc_list",
            Role::LEADER,
            "List the project docs with their content. With brief, returns only id and title.",
            doc::list,
        ),
        Tool::read(
            "doc_search",
            Role::ALL,
            "Find docs with all query words, best first.",
            doc::search,
        )
        .core(),
        Tool::write(
            "doc_delete",
            Role::LEADER,
            "Permanently delete a doc.",
            doc::delete,
        )
        .overwrites(),
        Tool::write(
            "worker_handbook_write",
            Role::LEADER_AND_WORKER,
            "Save lessons for later briefings. title and content add one knowledge item.",
            handbook::write,
        )
        .core(),
        Tool::read(
            "worker_handbook_get",
            Role::ALL,
            "Get a worker's knowledge and pitfalls.",
            handbook::get,
        ),
        Tool::read(
            "worker_handbook_list",
            Role::LEADER,
            "List every worker's handbook.",
            handbook::list,
        ),
        Tool::read(
            "find_knowledge",
            Role::ALL,
            "Find handbook knowledge with all query words.",
            handbook::find::<Knowledge>,
        ),
        Tool::read(
            "find_pitfalls",
            Role::ALL,
            "Find handbook pitfalls with all query words.",
            handbook::find::<Pitfall>,
        ),
        Tool::write(
            "worker_diary_write",
            Role::LEADER_AND_WORKER,
            "Add a worker diary entry, like `diary` on submit.",
            diary::write_worker,
        ),
        Tool::read(
            "worker_diary_get",
            Role::ALL,
            "Get a worker's diary for a date.",
            diary::get_worker,
        ),
        Tool::read(
            "worker_diary_list",
            Role::LEADER,
            "List a worker's diary by day, latest first.",
            diary::list_worker,
        ),
        Tool::write(
            "leader_diary_write",
            Role::LEADER,
            "Record a decision or a note in the leader's diary, so that the next leader can read \
             it.",
            diary::write_leader,
        )
        .core(),
        Tool::read(
            "leader_diary_get",
            Role::LEADER,
            "Get the leader's diary for one date.",
            diary::get_leader,
        ),
        Tool::read(
            "leader_diary_list",
            Role::LEADER,
            "List the leader's diary by day, latest first.",
            diary::list_leader,
        )
        .core(),
    ]
}

/// Returns the tools for goals, the backlog items that can become DAGs.
pub(super) fn goal_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "goal_create",
            Role::LEADER,
            "Add a feature to the backlog as a goal, to be planned later.",
            goal::create,
        )
        .core(),
        Tool::read(
            "goal_get",
            Role::LEADER,
            "Get one goal from the backlog.",
            goal::get,
        ),
        Tool::write(
            "goal_update",
            Role::LEADER,
            "Change the given fields of a goal. metadata is merged. Only goal_promote can set the \
             status to promoted.",
            goal::update,
        )
        .overwrites(),
        Tool::read(
            "goal_list",
            Role::LEADER,
            "List goals, most urgent first. By default, only pending and deferred goals are \
             listed.",
            goal::list,
        ),
        Tool::write(
            "goal_promote",
            Role::LEADER,
            "Turn a goal into an empty DAG. Then add its tasks with task_create_batch.",
            goal::promote,
        )
        .core(),
    ]
}
