//! The tools that run behavior trees and workflows.

use crate::model::Role;
use crate::ops::workflow;
use crate::roles;
use crate::tools::tool::Tool;

/// Returns the tools for behavior trees. A *tick* runs a tree once.
pub(super) fn tree_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "leader_tick",
            Role::LEADER,
            "Get the phase and the ready, active and stale tasks. Also prepares the most urgent \
             ready task without starting it: `dispatch` has its ticket, worktree and briefing. \
             Safe to repeat.",
            roles::leader_tick,
        )
        .core(),
        Tool::write(
            "lifecycle_tick",
            Role::LEADER,
            "Finish a started task whose work is committed. Writes a doc and a diary entry, \
             submits the task, applies your review decision, and prepares the next task.",
            roles::lifecycle_tick,
        ),
        Tool::write(
            "bt_tick",
            Role::LEADER,
            "Run (tick) a behavior tree once. If the tree fails, the call still succeeds, and \
             `errors` has the reasons.",
            roles::tick_tree,
        ),
        Tool::read(
            "bt_list_trees",
            Role::LEADER,
            "List the behavior trees: the three built-in ones, and the project's \
             .agentflow/trees/*.json.",
            roles::list_trees,
        ),
        Tool::read(
            "bt_show_tree",
            Role::LEADER,
            "Get the file of one behavior tree.",
            roles::show_tree,
        ),
        Tool::read(
            "bt_validate_tree",
            Role::LEADER,
            "List the errors in a behavior tree file, without saving or running it.",
            roles::validate_tree,
        ),
    ]
}

/// Returns the tools for workflows. There is no tool to approve a step, release a hold or stop all
/// workflows, because only a person may do those things.
pub(super) fn workflow_tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "workflow_save",
            Role::LEADER,
            "Save a workflow (a graph of commands, agents and human approvals) as an immutable \
             revision.",
            workflow::save,
        ),
        Tool::write(
            "workflow_start",
            Role::LEADER,
            "Run a saved workflow (or safe-default) until it has to wait. From then on, its task \
             or DAG can land only through the workflow.",
            workflow::start,
        )
        .with_external_effects(),
        Tool::read(
            "workflow_get",
            Role::LEADER,
            "Get a workflow run and its steps. Only the user can approve or deny a step, so give \
             them the step's `command`.",
            workflow::get,
        ),
        Tool::read(
            "workflow_list",
            Role::LEADER,
            "List the saved workflows and the workflow runs, newest first.",
            workflow::list,
        ),
        Tool::write(
            "workflow_control",
            Role::LEADER,
            "Control an unfinished workflow run, for example to pause, resume or cancel it. \
             Cancelling does not release its hold on the task or DAG.",
            workflow::control,
        )
        .with_external_effects(),
    ]
}
