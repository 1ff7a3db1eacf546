//! Who may land a task or a DAG that a run holds, or that `agentflow.toml` sends through a workflow.

use serde_json::json;

use super::tracked::observe;
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::workflow::{Header, Node, RunState, StepState};
use crate::model::{DagId, NamespaceId, TaskId};
use crate::ops::Context;
use crate::store::Db;
use crate::store::workflow::RunRow;

#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Task(&'a TaskId),
    Dag(&'a DagId),
}

/// One revision of one workflow.
pub(super) type Version<'a> = (&'a str, i64);

pub(super) fn version(header: &Header) -> Version<'_> {
    (&header.workflow_id, header.revision)
}

impl<'a> Target<'a> {
    /// What a run with that header holds.
    pub fn of(header: &'a Header) -> impl Iterator<Item = Self> {
        let dag = header.dag_id.as_ref().filter(|_| header.holds_dag);
        header.task_id.as_ref().map(Self::Task).into_iter().chain(dag.map(Self::Dag))
    }

    /// Newest first.
    pub fn runs(self, db: &Db, ns: &NamespaceId) -> Result<Vec<RunRow>> {
        match self {
            Self::Task(id) => db.task_runs(ns, id),
            Self::Dag(id) => db.dag_runs(ns, id),
        }
    }

    pub fn open_run(self, db: &Db, ns: &NamespaceId) -> Result<Option<RunRow>> {
        Ok(self.runs(db, ns)?.into_iter().find(|run| run.status.state.is_open()))
    }

    /// The workflow it must land through, at the revision a person trusted.
    pub fn required<'c>(self, db: &Db, ns: &NamespaceId, config: &'c ProjectConfig) -> Result<Option<Version<'c>>> {
        let name = match self {
            Self::Task(_) => &config.workflows.on_submit,
            Self::Dag(_) => &config.workflows.on_merge,
        };
        let Some(name) = name else { return Ok(None) };
        let revision = db.trust(ns)?.and_then(|trust| trust.workflows.get(name).copied()).ok_or_else(|| {
            let message = format!("No revision of the workflow {name:?} is trusted.");
            Error::new(Code::ConfigUntrusted, message, "Ask the user to run `agentflow trust`.")
        })?;
        Ok(Some((name, revision)))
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
            Self::Task(id) => db.task_standing(ns, id)?.is_none_or(|(state, _)| state.is_final()),
            Self::Dag(id) => db.find_dag(ns, id)?.is_none_or(|dag| dag.merged_commit.is_some()),
        })
    }

    fn start_call(self, workflow_id: &str) -> String {
        let arguments = match self {
            Self::Task(id) => json!({"workflow_id": workflow_id, "task_id": id}),
            Self::Dag(id) => json!({"workflow_id": workflow_id, "dag_id": id}),
        };
        format!("workflow_start {arguments}")
    }

    /// The refusal that names `holder`.
    pub fn held_by(self, holder: &RunRow) -> Error {
        let Header { run_id, workflow_id, .. } = &holder.header;
        let hint = if holder.status.state.is_open() {
            format!("workflow_get shows what run {run_id} waits for, and workflow_control `advance` moves it on.")
        } else {
            let again = self.start_call(workflow_id);
            format!("Call {again} for a new run, or ask the user to run `agentflow workflow release {run_id}`.")
        };
        let message = format!("{self} is held by run {run_id} of {workflow_id:?} ({}).", holder.status.state);
        Error::new(Code::HeldByWorkflow, message, hint)
    }

    /// Why a run of `lander`, or a caller outside any run, may not land it.
    pub fn obstacle(
        self,
        db: &Db,
        ns: &NamespaceId,
        config: &ProjectConfig,
        lander: Option<Version>,
    ) -> Result<Option<Error>> {
        let runs = self.runs(db, ns)?;
        let required = self.required(db, ns, config)?;
        if let Some(holder) = runs.iter().find(|run| run.status.holding && Some(version(&run.header)) != lander) {
            let (refusal, held_by) = (self.held_by(holder), version(&holder.header));
            // Once another revision is trusted, the holder's can no longer be started.
            let is_replaced = required.is_some_and(|required| required.0 == held_by.0 && required != held_by);
            if is_replaced && !holder.status.state.is_open() {
                let hint = format!("Ask the user to run `agentflow workflow release {}`.", holder.header.run_id);
                return Ok(Some(refusal.with_hint(hint)));
            }
            return Ok(Some(refusal));
        }
        let Some(required) = required else { return Ok(None) };
        if lander == Some(required) || self.is_cleared(db, &runs, required)? {
            return Ok(None);
        }
        let (workflow_id, revision) = required;
        Ok(Some(Error::new(
            Code::HeldByWorkflow,
            format!("{self} lands only through revision {revision} of {workflow_id:?}, as agentflow.toml says."),
            format!("Call {}.", self.start_call(workflow_id)),
        )))
    }

    /// A required workflow with no landing step of its own clears the way by succeeding on this very commit.
    pub fn is_cleared(self, db: &Db, runs: &[RunRow], required: Version) -> Result<bool> {
        let latest = runs.iter().find(|run| version(&run.header) == required);
        let Some(row) = latest.filter(|run| run.status.state == RunState::Succeeded) else { return Ok(false) };
        let run = db.whole_run(row)?;
        Ok(!run.workflow.has(|node| self.is_landed_by(node)) && run.still_stands(&observe(db, &run.header)?))
    }

    pub fn guard(self, cx: &Context, db: &Db, ns: &NamespaceId, config: &ProjectConfig) -> Result<()> {
        let caller = cx.caller.run.as_ref().map(|run_id| db.run_row(ns, run_id)).transpose()?;
        if let Some(row) = &caller {
            super::gate::guard_not_stopped(db)?;
            let mut run = db.whole_run(row)?;
            run.void_stale_decisions(&observe(db, &run.header)?);
            let running = run.steps_where(|step| step.state == StepState::Running);
            if !running.into_iter().any(|at| self.is_landed_by(&run.workflow.nodes()[at])) {
                let message = format!("Run {} has ended, or a decision in it is void.", row.header.run_id);
                return Err(Error::new(Code::HeldByWorkflow, message, "workflow_get shows where the run stands."));
            }
        }
        self.obstacle(db, ns, config, caller.as_ref().map(|run| version(&run.header)))?.map_or(Ok(()), Err)
    }
}

impl std::fmt::Display for Target<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Task(id) => write!(out, "Task {:?}", &***id),
            Self::Dag(id) => write!(out, "DAG {:?}", &***id),
        }
    }
}
