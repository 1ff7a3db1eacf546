use super::Tool;
use crate::model::Role;
use crate::ops::plan::worker;
use crate::ops::task;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "worker_register",
            Role::LEADER,
            "Add a worker: a role, such as backend, that tasks are assigned to. Many agents can act as it at once.",
            worker::register,
        )
        .core(),
        Tool::write(
            "worker_update",
            Role::LEADER,
            "Change the fields given. A list or metadata replaces the old one.",
            worker::update,
        )
        .overwrites(),
        Tool::read("worker_get", Role::LEADER, "One worker's profile.", worker::get),
        Tool::read("worker_list", Role::LEADER, "The workers, each busy or idle.", worker::list),
        Tool::read("worker_status", Role::LEADER, "Whether a worker has an active task.", worker::status),
        Tool::read(
            "worker_prompt_get",
            Role::LEADER,
            "A worker's prompt. Without task_id, task variables are empty.",
            task::prompt,
        )
        .core(),
    ]
}
