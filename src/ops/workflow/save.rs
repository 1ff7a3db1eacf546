//! `workflow_save`: validates a workflow definition and stores it as a revision.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::ProjectConfig;
use crate::error::{Action, Error, Result};
use crate::model::workflow::{self, Command, SAFE_DEFAULT, Workflow};
use crate::model::{Namespace, NamespaceId, text};
use crate::ops::Context;
use crate::ops::base::trust;
use crate::store::workflow::Revision;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SaveArgs {
    pub namespace_id: NamespaceId,
    /// {workflow_id, nodes:[{node_id,type,…}], edges:[{from,to}]}. Types: task {await?:"submitted"}, deterministic_command {operation_id: registered|identity|task_pass|dag_merge, retry?:{max_attempts,backoff}}, agent {agent_id,runtime}, review, approval {required_role,expires_after_seconds}, wait {timeout_seconds?}.
    // The line above is one schema description. Wrapping it would add newlines to the tool list.
    pub workflow: Map<String, Value>,
}

/// Validates and saves a workflow. Warns if the user has trusted a different revision, because that
/// revision remains in use.
pub fn save(cx: &Context, args: SaveArgs) -> Result<Revision> {
    let namespace = cx.store.read(|db| db.namespace(&args.namespace_id))?;
    let mut warnings = Vec::new();
    let workflow = parse_workflow(Value::Object(args.workflow), &mut warnings)?;
    if workflow.has_node(|node| matches!(node.command(), Some(Command::Registered(_)))) {
        check_operations(
            &workflow,
            &config_for_validation(cx, &namespace, workflow.id())?,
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
            "Revision {pinned} is the trusted one, and remains in use until a person runs \
             `agentflow trust` again."
        ));
    }
    warnings.into_iter().for_each(|warning| cx.warn(warning));
    Ok(saved)
}

/// Parses a definition, and makes every check that does not need the project's configuration.
pub(super) fn parse_workflow(value: Value, warnings: &mut Vec<String>) -> Result<Workflow> {
    let workflow = Workflow::new(workflow::parse(value, warnings)?)?;
    if workflow.id() == SAFE_DEFAULT {
        let message = format!(
            "workflow.workflow_id is {SAFE_DEFAULT:?}, which is built in and cannot be replaced."
        );
        return Err(
            Error::invalid(message, "Call workflow_save with another workflow_id.")
                .with_person_hint("Change the workflow_id in the file."),
        );
    }
    Ok(workflow)
}

/// Returns the configuration that lists the operations which the workflow may use.
///
/// This is normally the trusted configuration. But if `agentflow.toml` names this workflow in
/// `on_submit` or `on_merge`, the file cannot be trusted until the workflow is saved, so the file
/// on disk is used. That is safe, because only trusted commands are ever executed.
fn config_for_validation(
    cx: &Context,
    namespace: &Namespace,
    workflow_id: &str,
) -> Result<ProjectConfig> {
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
    match file {
        Some(file) => Ok(file),
        None => Ok(ProjectConfig::clone(&*trust::effective_config(
            cx, namespace,
        )?)),
    }
}

/// Refuses a workflow that uses an unknown operation, or an `external` operation with no approval
/// before it. Warns about a node whose timeout is longer than its operation allows.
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
                    "Node {node_id:?} has the unknown operation_id {name:?}. The known operations \
                     are {}.",
                    text::short_list(known)
                ),
                Action::Trust.after(format!(
                    "Before you save the workflow again, add [operations.{name}] to agentflow.toml"
                )),
            ));
        };
        if operation.external && !after_approval {
            return Err(Error::invalid(
                format!(
                    "Node {node_id:?} runs {name:?}, which is marked `external` and so needs an \
                     approval first, but no approval comes before it."
                ),
                Action::Repeat.after("Add an `approval` node with an edge to this node"),
            ));
        }
        if node
            .timeout_seconds
            .is_some_and(|seconds| seconds > operation.timeout_seconds)
        {
            let limit = operation.timeout_seconds;
            warnings.push(format!(
                "Node {node_id:?} asks for a longer timeout than agentflow.toml allows for \
                 {name:?}, so it times out after {limit} s."
            ));
        }
    }
    Ok(())
}
