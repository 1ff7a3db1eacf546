//! The target of a workflow hold, which is a task or a DAG, and the errors that explain a hold to a
//! caller.

use crate::error::{Action, Code, Error, Result, WorkflowTarget};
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

    /// Returns the action that starts the workflow on this target.
    fn start_action(self, workflow_id: &str) -> Action {
        Action::StartWorkflow {
            workflow_id: workflow_id.to_owned(),
            on: self.into(),
        }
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
        let hint = if run.status.state.is_open() {
            let show = Action::ShowWorkflowRun {
                run_id: run_id.clone(),
            };
            show.introduced_by("To see what the workflow run is waiting for,")
        } else {
            self.start_action(workflow_id).introduced_by(format!(
                "A person can remove the hold with `agentflow workflow release {run_id}`. To \
                 start a new workflow run instead,"
            ))
        };
        Error::new(Code::HeldByWorkflow, message, hint)
    }

    /// Returns the error which says that agentflow.toml requires a workflow run that has not been
    /// started.
    pub(super) fn lands_only_through(self, (workflow_id, revision): WorkflowRevision) -> Error {
        let message = format!(
            "{self} can land only through revision {revision} of the workflow {workflow_id:?}, \
             because agentflow.toml requires that workflow."
        );
        Error::new(
            Code::HeldByWorkflow,
            message,
            self.start_action(workflow_id),
        )
    }
}

impl From<HoldTarget<'_>> for WorkflowTarget {
    fn from(target: HoldTarget) -> Self {
        match target {
            HoldTarget::Task(id) => Self::Task(id.to_string()),
            HoldTarget::Dag(id) => Self::Dag(id.to_string()),
        }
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
