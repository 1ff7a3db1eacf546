//! Saving a workflow.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::ProjectConfig;
use crate::error::{Error, Result};
use crate::model::workflow::{self, Command, SAFE_DEFAULT, Workflow};
use crate::model::{Namespace, NamespaceId, text};
use crate::ops::Context;
use crate::ops::base::trust;
use crate::store::workflow::Revision;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SaveArgs {
    pub namespace_id: NamespaceId,
    /// {workflow_id, nodes:[{node_id,type,…}], edges:[{from,to}]}. Types: task {await?:"submitted"}, deterministic_command {operation_id: registered|identity|task_pass|dag_merge, retry?:{max_attempts,backoff}}, agent {agent_id,runtime}, review, approval {required_role,expires_after_seconds}, wait {timeout_seconds?}.
    pub workflow: Map<String, Value>,
}

pub fn save(cx: &Context, args: SaveArgs) -> Result<Revision> {
    let namespace = cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let mut warnings = Vec::new();
    let workflow = checked(Value::Object(args.workflow), &mut warnings)?;
    if workflow.has(|node| matches!(node.command(), Some(Command::Registered(_)))) {
        check_operations(
            &workflow,
            &registry(cx, &namespace, workflow.id())?,
            &mut warnings,
        )?;
    }
    let (saved, trusted) = cx.store.write(|tx| {
        Ok((
            tx.save_workflow(&namespace.id, &workflow.definition, None)?,
            tx.trust(&namespace.id)?,
        ))
    })?;
    let pinned = trusted.and_then(|trusted| trusted.workflows.get(workflow.id()).copied());
    if let Some(pinned) = pinned.filter(|pinned| *pinned != saved.revision) {
        warnings.push(format!(
            "Work lands through revision {pinned} until a person runs `agentflow trust` again."
        ));
    }
    warnings.into_iter().for_each(|warning| cx.warn(warning));
    Ok(saved)
}

/// Everything that can be judged without the project's configuration.
pub(super) fn checked(value: Value, warnings: &mut Vec<String>) -> Result<Workflow> {
    let workflow = Workflow::new(workflow::parse(value, warnings)?)?;
    if workflow.id() == SAFE_DEFAULT {
        let message = format!(
            "workflow.workflow_id is {SAFE_DEFAULT:?}, which is built in and cannot be replaced."
        );
        return Err(
            Error::invalid(message, "Call workflow_save with another workflow_id.")
                .for_person("Give it another workflow_id in the file."),
        );
    }
    Ok(workflow)
}

/// The configuration whose operations a workflow may name. A file that names the workflow cannot be trusted until the
/// workflow is saved, so there the file itself counts; only trusted commands ever run.
fn registry(cx: &Context, namespace: &Namespace, workflow_id: &str) -> Result<ProjectConfig> {
    let text = namespace
        .workdir()
        .and_then(|root| ProjectConfig::read_text(root).ok().flatten());
    let file = text
        .and_then(|text| ProjectConfig::parse(&text).ok())
        .filter(|file| {
            [&file.workflows.on_submit, &file.workflows.on_merge]
                .iter()
                .any(|name| name.as_deref() == Some(workflow_id))
        });
    file.map_or_else(
        || Ok(ProjectConfig::clone(&*trust::in_force(cx, namespace)?)),
        Ok,
    )
}

fn check_operations(
    workflow: &Workflow,
    config: &ProjectConfig,
    warnings: &mut Vec<String>,
) -> Result<()> {
    for (node, after_approval) in workflow.nodes().iter().zip(workflow.after_approval()) {
        let Some(Command::Registered(name)) = node.command() else {
            continue;
        };
        let node_id = &node.node_id;
        let Some(operation) = config.operations.get(name) else {
            let known = config.operations.keys().map(String::as_str).chain([
                "identity",
                "task_pass",
                "dag_merge",
            ]);
            return Err(Error::invalid(
                format!(
                    "The operation_id {name:?} of node {node_id:?} is none of {}.",
                    text::some_of(known)
                ),
                format!(
                    "Add [operations.{name}] to agentflow.toml, ask the user to run `agentflow trust`, then save."
                ),
            ));
        };
        if operation.external && !after_approval {
            return Err(Error::invalid(
                format!("Node {node_id:?} runs {name:?}, which is `external`, and no approval comes before it."),
                "Add an `approval` node with an edge that leads to it, then call workflow_save again.",
            )
            .for_person(
                "Add an `approval` node with an edge that leads to it, then run `agentflow workflow save FILE` again.",
            ));
        }
        if node
            .timeout_seconds
            .is_some_and(|seconds| seconds > operation.timeout_seconds)
        {
            let limit = operation.timeout_seconds;
            warnings
                .push(format!("Node {node_id:?} times out after {limit} s, the limit agentflow.toml gives {name:?}."));
        }
    }
    Ok(())
}
