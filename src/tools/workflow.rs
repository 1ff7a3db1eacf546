//! Workflows. Deciding, releasing and stopping have no row here: only a person does those.

use super::Tool;
use crate::model::Role;
use crate::ops::workflow;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "workflow_save",
            Role::LEADER,
            "Save a graph of commands, agents and human gates as an immutable revision.",
            workflow::save,
        ),
        Tool::write(
            "workflow_start",
            Role::LEADER,
            "Run a saved workflow (or safe-default) until it must wait. From then on its task or DAG lands only through it.",
            workflow::start,
        ).reaching_outside(),
        Tool::read(
            "workflow_get",
            Role::LEADER,
            "A run and its steps. Only the user decides a gate: give them the step's `command`.",
            workflow::get,
        ),
        Tool::read("workflow_list", Role::LEADER, "Saved workflows, and runs, newest first.", workflow::list),
        Tool::write(
            "workflow_control",
            Role::LEADER,
            "Steer an open run. Cancelling does not lift its hold.",
            workflow::control,
        ).reaching_outside(),
    ]
}
