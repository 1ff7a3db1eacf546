use super::Tool;
use crate::model::Role;
use crate::ops::plan::goal;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "goal_create",
            Role::LEADER,
            "Puts a feature on the backlog, to be planned later.",
            goal::create,
        )
        .core(),
        Tool::read(
            "goal_get",
            Role::LEADER,
            "One goal of the backlog.",
            goal::get,
        ),
        Tool::write(
            "goal_update",
            Role::LEADER,
            "Changes the given fields of a goal; metadata merges. Only goal_promote sets promoted.",
            goal::update,
        )
        .overwrites(),
        Tool::read(
            "goal_list",
            Role::LEADER,
            "Goals, most urgent first; by default pending and deferred.",
            goal::list,
        ),
        Tool::write(
            "goal_promote",
            Role::LEADER,
            "Turns a goal into an empty DAG, to fill with task_create_batch.",
            goal::promote,
        )
        .core(),
    ]
}
