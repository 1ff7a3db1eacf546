//! What a workflow run can hold.

use serde_json::json;

use crate::error::{Code, Error, Result};
use crate::model::text::{command_on, shell_word};
use crate::model::workflow::{Header, Node};
use crate::model::{DagId, NamespaceId, TaskId};
use crate::store::Db;
use crate::store::workflow::RunRow;

#[derive(Clone, Copy)]
pub enum Holdable<'a> {
    Task(&'a TaskId),
    Dag(&'a DagId),
}

/// One revision of one workflow.
pub type Version<'a> = (&'a str, i64);

pub fn version(header: &Header) -> Version<'_> {
    (&header.workflow_id, header.revision)
}

impl<'a> Holdable<'a> {
    /// What a run with that header holds.
    pub fn of(header: &'a Header) -> impl Iterator<Item = Self> {
        let dag = header.dag_id.as_ref().filter(|_| header.holds_dag);
        header
            .task_id
            .as_ref()
            .map(Self::Task)
            .into_iter()
            .chain(dag.map(Self::Dag))
    }

    /// Newest first.
    pub fn runs(self, db: &Db, ns: &NamespaceId) -> Result<Vec<RunRow>> {
        match self {
            Self::Task(id) => db.task_runs(ns, id),
            Self::Dag(id) => db.dag_runs(ns, id),
        }
    }

    pub fn open_run(self, db: &Db, ns: &NamespaceId) -> Result<Option<RunRow>> {
        Ok(self
            .runs(db, ns)?
            .into_iter()
            .find(|run| run.status.state.is_open()))
    }

    pub fn is_landed_by(self, node: &Node) -> bool {
        match self {
            Self::Task(_) => node.passes(),
            Self::Dag(_) => node.merges(),
        }
    }

    /// Whether it can no longer land, which makes a hold on it moot.
    pub fn is_finished(self, db: &Db, ns: &NamespaceId) -> Result<bool> {
        Ok(match self {
            Self::Task(id) => db
                .task_state_and_dag(ns, id)?
                .is_none_or(|(state, _)| state.is_final()),
            Self::Dag(id) => db.find_dag(ns, id)?.is_none_or(|dag| dag.has_ended()),
        })
    }

    /// How `agentflow workflow start` names it.
    pub fn flag(self) -> String {
        match self {
            Self::Task(id) => format!("--task={}", shell_word(id)),
            Self::Dag(id) => format!("--dag={}", shell_word(id)),
        }
    }

    /// The tool call, and the command, that start a run of that workflow on it.
    fn start(self, workflow_id: &str) -> (String, String) {
        let arguments = match self {
            Self::Task(id) => json!({"workflow_id": workflow_id, "task_id": id}),
            Self::Dag(id) => json!({"workflow_id": workflow_id, "dag_id": id}),
        };
        (
            format!("workflow_start {arguments}"),
            command_on("workflow start", workflow_id, &self.flag()),
        )
    }

    /// The refusal that names `holder`.
    pub fn held_by(self, holder: &RunRow) -> Error {
        let Header {
            run_id,
            workflow_id,
            ..
        } = &holder.header;
        let message = format!(
            "{self} is held by run {run_id} of {workflow_id:?} ({}).",
            holder.status.state
        );
        if holder.status.state.is_open() {
            let hint = format!(
                "workflow_get shows what run {run_id} waits for, and workflow_control `advance` moves it on."
            );
            return Error::new(Code::HeldByWorkflow, message, hint).for_person(format!(
                "`agentflow workflow show {run_id}` shows what it waits for."
            ));
        }
        let ((call, command), release) = (
            self.start(workflow_id),
            format!("`agentflow workflow release {run_id}`"),
        );
        Error::new(
            Code::HeldByWorkflow,
            message,
            format!("Call {call} for a new run, or ask the user to run {release}."),
        )
        .for_person(format!("Run `{command}` for a new run, or {release}."))
    }

    /// The refusal for when agentflow.toml asks for a run that has not been started.
    pub(super) fn lands_only_through(self, (workflow_id, revision): Version) -> Error {
        let message = format!(
            "{self} lands only through revision {revision} of {workflow_id:?}, as agentflow.toml says."
        );
        let (call, command) = self.start(workflow_id);
        Error::new(Code::HeldByWorkflow, message, format!("Call {call}."))
            .for_person(format!("Run `{command}`."))
    }
}

impl std::fmt::Display for Holdable<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Task(id) => write!(out, "Task {:?}", &***id),
            Self::Dag(id) => write!(out, "DAG {:?}", &***id),
        }
    }
}
