//! `run_operation`: a command that a person registered, as a step of a tree.

use serde_json::json;

use super::leaf::{Leaf, lacks};
use super::worker::{TASK_KEYS, named_task};
use crate::bt::Action;
use crate::error::{Code, Error, Fault, Result};
use crate::ops::workspace::operation;

const OUTPUT_TAIL_BYTES: usize = 4_000;

pub fn run(mut leaf: Leaf, action: &Action) -> Result<()> {
    let in_node = ["operation", "operation_id", "name"]
        .iter()
        .find_map(|key| action.properties.get(*key)?.as_str());
    let name = in_node.or_else(|| leaf.board.first_text(&["operation_id", "operation"]));
    let name = name
        .ok_or_else(|| lacks("operation_id, unless the node has the property \"operation\""))?
        .to_owned();
    let outcome = operation::run_named(
        leaf.cx,
        &leaf.namespace_id()?,
        named_task(&leaf, &TASK_KEYS).as_ref(),
        &name,
    )?;
    let output = outcome.tail(OUTPUT_TAIL_BYTES);
    if !outcome.succeeded() {
        let message = format!("{name} failed ({}):\n{output}", outcome.end);
        return Err(Error::new(
            Code::CheckFailed,
            message,
            "Mend what it reports, then tick again.",
        )
        .blaming(Fault::Work));
    }
    leaf.put("last_operation_", json!({"id": name, "output": output}));
    Ok(())
}
