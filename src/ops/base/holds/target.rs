//! The target of a workflow hold, which is a task or a DAG, and the errors that explain a hold to a
//! caller.

use serde_json::json;

use crate::error::{Code, Error, Result};
use crate::model::text::{cli_command, shell_quote};
use crate::model::workflow::{Node, RunHeader};
use crate::model::{DagId, NamespaceId, TaskId};
use crate::store::Db;
use crate::store::workflow::WorkflowRunRow;

/// A task or a DAG that a workflow run can hold.
#[derive(Clone, Copy)]
pub enum HoldTarget<'a> {
    Task(&'a TaskId),
    Dag(&'a DagId),
}

/// A workflow's id and one of its revision numbers.
pub type WorkflowRevision<'a> = (&'a str, i64);

/// Returns the workflow revision that the workflow run with this header executes.
pub fn revision_of(header: &RunHeader) -> WorkflowRevision<'_> {
    (&header.workflow_id, header.revision)
}

impl<'a> HoldTarget<'a> {
    /// Returns the targets that the workflow run with this header holds.
    pub fn held_by_run(header: &'a RunHeader) -> impl Iterator<Item = Self> {
        let task = header.task_id.as_ref().map(Self::Task);
        let dag = header.dag_id.as_ref().filter(|_| header.holds_dag);
        task.into_iter().chain(dag.map(Self::Dag))
    }

    /// Returns all workflow runs on this target, newest first.
    pub fn runs(self, db: &Db, ns: &NamespaceId) -> Result<Vec<WorkflowRunRow>> {
        match self {
            Self::Task(id) => db.workflow_runs_of_task(ns, id),
            Self::Dag(id) => db.workflow_runs_of_dag(ns, id),
        }
    }

    /// Returns the newest workflow run on this target that has not ended.
    pub fn open_run(self, db: &Db, ns: &NamespaceId) -> Result<Option<WorkflowRunRow>> {
        Ok(self
            .runs(db, ns)?
            .into_iter()
            .find(|run| run.status.state.is_open()))
    }

    /// Returns whether the workflow step `node` lands this kind of target: it passes a task or
    /// merges a DAG.
    pub fn is_landed_by(self, node: &Node) -> bool {
        match self {
            Self::Task(_) => node.is_task_pass(),
            Self::Dag(_) => node.is_dag_merge(),
        }
    }

    /// Returns whether the target has ended or no longer exists. It can then never land, so a hold
    /// on it no longer matters.
    pub fn is_finished(self, db: &Db, ns: &NamespaceId) -> Result<bool> {
        Ok(match self {
            Self::Task(id) => db
                .task_state_and_dag(ns, id)?
                .is_none_or(|(state, _)| state.is_final()),
            Self::Dag(id) => db.find_dag(ns, id)?.is_none_or(|dag| dag.has_ended()),
        })
    }

    /// Returns the flag that names this target in `agentflow workflow start`.
    pub fn flag(self) -> String {
        match self {
            Self::Task(id) => format!("--task={}", shell_quote(id)),
            Self::Dag(id) => format!("--dag={}", shell_quote(id)),
        }
    }

    /// Returns the tool call (for an agent) and the shell command (for a person) that start the
    /// workflow on this target.
    fn start_instructions(self, workflow_id: &str) -> (String, String) {
        let arguments = match self {
            Self::Task(id) => json!({"workflow_id": workflow_id, "task_id": id}),
            Self::Dag(id) => json!({"workflow_id": workflow_id, "dag_id": id}),
        };
        (
            format!("workflow_start {arguments}"),
            cli_command("workflow start", workflow_id, &self.flag()),
        )
    }

    /// Returns the error which says that the workflow run `run` holds this target.
    pub fn held_error(self, run: &WorkflowRunRow) -> Error {
        let RunHeader {
            run_id,
            workflow_id,
            ..
        } = &run.header;
        let message = format!(
            "{self} is held by the workflow run {run_id} of {workflow_id:?} ({}).",
            run.status.state
        );
        if run.status.state.is_open() {
            let hint = format!(
                "Call workflow_get to see what the workflow run {run_id} is waiting for, and \
                 workflow_control `advance` to continue it."
            );
            return Error::new(Code::HeldByWorkflow, message, hint).with_person_hint(format!(
                "Run `agentflow workflow show {run_id}` to see what the workflow run is waiting \
                 for."
            ));
        }
        let (call, command) = self.start_instructions(workflow_id);
        let release = format!("`agentflow workflow release {run_id}`");
        Error::new(
            Code::HeldByWorkflow,
            message,
            format!(
                "Call {call} to start a new workflow run, or ask the user to run {release} to \
                 remove the hold."
            ),
        )
        .with_person_hint(format!(
            "Run `{command}` to start a new workflow run, or {release} to remove the hold."
        ))
    }

    /// Returns the error which says that agentflow.toml requires a workflow run that has not been
    /// started.
    pub(super) fn lands_only_through(self, (workflow_id, revision): WorkflowRevision) -> Error {
        let message = format!(
            "{self} can land only through revision {revision} of the workflow {workflow_id:?}, \
             because agentflow.toml requires that workflow."
        );
        let (call, command) = self.start_instructions(workflow_id);
        Error::new(Code::HeldByWorkflow, message, format!("Call {call}."))
            .with_person_hint(format!("Run `{command}`."))
    }
}

impl std::fmt::Display for HoldTarget<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Task(id) => write!(out, "Task {:?}", &***id),
            Self::Dag(id) => write!(out, "DAG {:?}", &***id),
        }
    }
}
