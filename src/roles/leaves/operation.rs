//! The `run_operation` action, which runs a trusted command from `agentflow.toml` as a step of any
//! tree.

use serde_json::json;

use super::common::{Leaf, missing_input};
use super::worker::{TASK_KEYS, named_task_id};
use crate::bt::Action;
use crate::error::{Code, Error, Fault, Result};
use crate::ops::workspace::operation;

/// How much of the end of the command's output is reported.
const OUTPUT_TAIL_BYTES: usize = 4_000;

/// Runs the operation that the node's properties name, or else the one that the blackboard names.
/// It runs in the task's worktree if the blackboard names a task. The action fails unless the
/// command succeeds.
pub fn run(mut leaf: Leaf, action: &Action) -> Result<()> {
    let name_in_node = ["operation", "operation_id", "name"]
        .iter()
        .find_map(|key| action.properties.get(*key)?.as_str());
    let name = name_in_node.or_else(|| leaf.blackboard.first_text(&["operation_id", "operation"]));
    let name = name
        .ok_or_else(|| {
            missing_input("operation_id, unless the node has the property \"operation\"")
        })?
        .to_owned();
    let outcome = operation::run_named(
        leaf.cx,
        &leaf.namespace_id()?,
        named_task_id(&leaf, &TASK_KEYS).as_ref(),
        &name,
    )?;
    let output = outcome.tail(OUTPUT_TAIL_BYTES);
    if !outcome.succeeded() {
        let message = format!("{name} failed ({}):", outcome.exit_reason);
        return Err(Error::new(
            Code::CheckFailed,
            message,
            "Fix the problem that the output reports, then tick the tree again.",
        )
        .with_output(output)
        .with_fault(Fault::Task));
    }
    leaf.put("last_operation_", json!({"id": name, "output": output}));
    Ok(())
}
