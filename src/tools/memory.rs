use super::Tool;
use crate::model::Role;
use crate::model::memory::{Knowledge, Pitfall};
use crate::ops::memory::{diary, doc, handbook};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "doc_write",
            Role::MAKERS,
            "Stores a project doc (no file); with id, updates the fields given.",
            doc::write,
        )
        .overwrites()
        .core(),
        Tool::read("doc_get", Role::ALL, "One project doc, whole.", doc::get).core(),
        Tool::read(
            "doc_list",
            Role::LEADER,
            "Project docs with their content; brief gives id and title.",
            doc::list,
        ),
        Tool::read(
            "doc_search",
            Role::ALL,
            "Docs with every word of query, best first; doc_get reads one.",
            doc::search,
        )
        .core(),
        Tool::write(
            "doc_delete",
            Role::LEADER,
            "Deletes a doc for good.",
            doc::delete,
        )
        .overwrites(),
        Tool::write(
            "worker_handbook_write",
            Role::MAKERS,
            "Adds lessons for later briefings. title and content make one knowledge item.",
            handbook::write,
        )
        .core(),
        Tool::read(
            "worker_handbook_get",
            Role::ALL,
            "A worker's knowledge and pitfalls.",
            handbook::get,
        ),
        Tool::read(
            "worker_handbook_list",
            Role::LEADER,
            "Every worker's handbook.",
            handbook::list,
        ),
        Tool::read(
            "find_knowledge",
            Role::ALL,
            "Handbook knowledge with every word of query.",
            handbook::find::<Knowledge>,
        ),
        Tool::read(
            "find_pitfalls",
            Role::ALL,
            "Handbook pitfalls with every word of query.",
            handbook::find::<Pitfall>,
        ),
        Tool::write(
            "worker_diary_write",
            Role::MAKERS,
            "Adds to a worker's diary, as submit's `diary` does.",
            diary::write_worker,
        ),
        Tool::read(
            "worker_diary_get",
            Role::ALL,
            "A worker's diary for a date.",
            diary::get_worker,
        ),
        Tool::read(
            "worker_diary_list",
            Role::LEADER,
            "A worker's diary by day, latest first.",
            diary::list_worker,
        ),
        Tool::write(
            "leader_diary_write",
            Role::LEADER,
            "Records a decision or a note in the leader's diary, for whoever leads next.",
            diary::write_leader,
        )
        .core(),
        Tool::read(
            "leader_diary_get",
            Role::LEADER,
            "The leader's diary for one date.",
            diary::get_leader,
        ),
        Tool::read(
            "leader_diary_list",
            Role::LEADER,
            "The leader's diary by day, latest first.",
            diary::list_leader,
        )
        .core(),
    ]
}
