use super::Tool;
use crate::model::Role;
use crate::roles;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::write(
            "leader_tick",
            Role::LEADER,
            "The phase, with ready, active and stale tasks. Prepares the most urgent ready task without starting it: \
             `dispatch` has its ticket, worktree and briefing. Safe to repeat.",
            roles::leader_tick,
        )
        .core(),
        Tool::write(
            "lifecycle_tick",
            Role::LEADER,
            "For a started task whose work is committed: writes a doc and a diary entry, submits, applies your review \
             decision and prepares the next task.",
            roles::lifecycle_tick,
        ),
        Tool::write(
            "bt_tick",
            Role::LEADER,
            "Ticks a behavior tree once. A failure is a normal reply, with the reasons in `errors`.",
            roles::tick_tree,
        ),
        Tool::read(
            "bt_list_trees",
            Role::LEADER,
            "The behavior trees: three built in, and the project's .agentflow/trees/*.json.",
            roles::list_trees,
        ),
        Tool::read("bt_show_tree", Role::LEADER, "One behavior tree's file.", roles::show_tree),
        Tool::read(
            "bt_validate_tree",
            Role::LEADER,
            "Lists the faults in a behavior tree file, without saving or running it.",
            roles::validate_tree,
        ),
    ]
}
