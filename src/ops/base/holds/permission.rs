//! Decides who may land a task or a DAG.
//!
//! Two things can restrict a landing: a workflow run that holds the target, and an `on_submit` or
//! `on_merge` setting in `agentflow.toml` that requires a workflow.

use std::collections::HashMap;

use super::runs::{DagTip, current_facts, dag_tip};
use super::target::{HoldTarget, WorkflowRevision, revision_of};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::task::{HaltReason, Hold, HoldState, HoldingRun};
use crate::model::text::clip;
use crate::model::workflow::{
    Awaiting, RunFacts, RunHeader, RunState, Step, StepState, WorkflowRun,
};
use crate::model::{Dag, DagId, Namespace, NamespaceId};
use crate::ops::base::context::Context;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::store::Db;
use crate::store::workflow::WorkflowRunRow;

/// The maximum length of a failed step's reason in the description of a hold.
const MAX_FAILURE_BYTES: usize = 300;

/// Answers questions about the holds in one project.
///
/// It reads what it needs from git and from the configuration in advance, so that its methods can
/// be called inside a database transaction.
pub struct Holds {
    ns: NamespaceId,
    pub config: TrustedConfig,
    /// The branch tip of each open DAG that has had a workflow run.
    dag_tips: HashMap<DagId, Result<Option<DagTip>>>,
}

impl Holds {
    pub fn read(cx: &Context, namespace: &Namespace) -> Result<Self> {
        let ns = &namespace.id;
        let (config, dags) = cx.store.read(|db| {
            let dags = db
                .dags_with_workflow_runs(ns)?
                .iter()
                .map(|id| db.find_dag(ns, id))
                .collect::<Result<Vec<_>>>()?;
            Ok((trust::stored(db, ns)?, dags))
        })?;
        let open = dags.into_iter().flatten().filter(|dag| !dag.has_ended());
        let dag_tips = open
            .map(|dag| (dag.id.clone(), dag_tip(cx, namespace, &dag)))
            .collect();
        Ok(Self {
            ns: ns.clone(),
            config,
            dag_tips,
        })
    }

    pub fn namespace_id(&self) -> &NamespaceId {
        &self.ns
    }

    /// Returns the current facts for a workflow run, using the branch tips that were read earlier.
    fn facts_of(&self, db: &Db, header: &RunHeader) -> Result<RunFacts> {
        let tip = header
            .dag_id
            .as_ref()
            .filter(|_| header.holds_dag)
            .and_then(|id| self.dag_tips.get(id));
        current_facts(db, header, tip.cloned().unwrap_or(Ok(None))?.as_ref())
    }

    /// Returns the workflow that `target` must land through, at the revision that a person trusted.
    /// Returns `None` if agentflow.toml requires no workflow.
    pub fn required_workflow(&self, target: HoldTarget) -> Result<Option<WorkflowRevision<'_>>> {
        let name = match target {
            HoldTarget::Task(_) => &self.config.workflows.on_submit,
            HoldTarget::Dag(_) => &self.config.workflows.on_merge,
        };
        let Some(name) = name else { return Ok(None) };
        let revision = self.config.workflow_revision(name).ok_or_else(|| {
            let message = format!("No revision of the workflow {name:?} is trusted.");
            Error::new(Code::ConfigUntrusted, message, Action::Trust).with_fault(Fault::NeedsPerson)
        })?;
        Ok(Some((name, revision)))
    }

    /// Returns the reason why `lander` may not land `target`, or `None` if it may.
    ///
    /// `lander` is the workflow revision that wants to land the target, or `None` for a caller
    /// outside any workflow run.
    pub fn landing_refusal(
        &self,
        db: &Db,
        target: HoldTarget,
        lander: Option<WorkflowRevision>,
    ) -> Result<Option<Error>> {
        self.refusal_given_runs(db, target, &target.runs(db, &self.ns)?, lander)
    }

    /// Like `landing_refusal`, for a caller that has already read the target's workflow runs.
    fn refusal_given_runs(
        &self,
        db: &Db,
        target: HoldTarget,
        runs: &[WorkflowRunRow],
        lander: Option<WorkflowRevision>,
    ) -> Result<Option<Error>> {
        let required = self.required_workflow(target)?;
        if let Some(holding_run) = runs
            .iter()
            .find(|run| run.status.holding && Some(revision_of(&run.header)) != lander)
        {
            let refusal = target.held_error(holding_run);
            let holding_revision = revision_of(&holding_run.header);
            // Once another revision is trusted, the holding run's revision can no longer be
            // started. The hint must then offer only a release.
            let is_replaced = required.is_some_and(|required| {
                required.0 == holding_revision.0 && required != holding_revision
            });
            if is_replaced && !holding_run.status.state.is_open() {
                let run_id = holding_run.header.run_id.clone();
                return Ok(Some(refusal.with_hint(Action::ReleaseHold { run_id })));
            }
            return Ok(Some(refusal));
        }
        match required {
            Some(required)
                if lander != Some(required)
                    && !self.is_requirement_met(db, target, runs, required)? =>
            {
                Ok(Some(target.lands_only_through(required)))
            }
            _ => Ok(None),
        }
    }

    /// Returns whether the required workflow has already approved the target's current commit.
    ///
    /// This applies only to a workflow that has no landing step of its own. After such a workflow
    /// has succeeded on the current commit, any caller may land the target.
    pub fn is_requirement_met(
        &self,
        db: &Db,
        target: HoldTarget,
        runs: &[WorkflowRunRow],
        required: WorkflowRevision,
    ) -> Result<bool> {
        let latest = runs.iter().find(|run| revision_of(&run.header) == required);
        let Some(row) = latest.filter(|run| run.status.state == RunState::Succeeded) else {
            return Ok(false);
        };
        let run = db.load_workflow_run(row)?;
        Ok(!run.workflow.has_node(|node| target.is_landed_by(node))
            && run.is_still_valid(&self.facts_of(db, &run.header)?))
    }

    /// Returns an error unless `target` may land now.
    ///
    /// `caller` is the id of the workflow run that wants to land it, or `None` for a caller outside
    /// any workflow run. A workflow run may land only while its landing step is running and the
    /// decisions made in it are still valid.
    pub fn guard(&self, db: &Db, target: HoldTarget, caller: Option<&str>) -> Result<()> {
        let caller = caller
            .map(|run_id| db.workflow_run_row(&self.ns, run_id))
            .transpose()?;
        if let Some(row) = &caller {
            guard_not_stopped(db)?;
            let mut run = db.load_workflow_run(row)?;
            run.void_stale_decisions(&self.facts_of(db, &run.header)?);
            let running = run.steps_where(|step| step.state == StepState::Running);
            if !running
                .into_iter()
                .any(|index| target.is_landed_by(&run.workflow.nodes()[index]))
            {
                let message = format!(
                    "The workflow run {} has ended, or a decision made in it is no longer valid.",
                    row.header.run_id
                );
                return Err(Error::new(
                    Code::HeldByWorkflow,
                    message,
                    Action::ShowWorkflowRun {
                        run_id: row.header.run_id.clone(),
                    }
                    .introduced_by("To see the state of the workflow run,"),
                ));
            }
        }
        self.landing_refusal(
            db,
            target,
            caller.as_ref().map(|run| revision_of(&run.header)),
        )?
        .map_or(Ok(()), Err)
    }

    /// Returns an error if a workflow run holds any of `dags`. A hold on a DAG covers its whole
    /// branch, so callers pass the DAGs that share a branch.
    pub fn guard_unheld<'a>(&self, db: &Db, dags: impl IntoIterator<Item = &'a Dag>) -> Result<()> {
        for dag in dags {
            if let Some(holding_run) = db
                .workflow_runs_of_dag(&self.ns, &dag.id)?
                .iter()
                .find(|run| run.status.holding)
            {
                return Err(HoldTarget::Dag(&dag.id).held_error(holding_run));
            }
        }
        Ok(())
    }

    /// Describes the hold on `target`. Returns `None` if a caller outside any workflow run may land
    /// it.
    pub fn hold_on(&self, db: &Db, target: HoldTarget) -> Result<Option<Hold>> {
        let runs = target.runs(db, &self.ns)?;
        let Some(refusal) = self.refusal_given_runs(db, target, &runs, None)? else {
            return Ok(None);
        };
        let Some(row) = runs.iter().find(|run| run.status.holding) else {
            let workflow_id = self
                .required_workflow(target)?
                .map(|(name, _)| name.to_owned())
                .unwrap_or_default();
            let state = HoldState::Halted(HaltReason::NotStarted);
            return Ok(Some(Hold {
                workflow_id,
                run: None,
                state,
                spawns_agent: false,
                refusal,
            }));
        };
        let (state, spawns_agent, failure) = match db.load_workflow_run(row) {
            Ok(mut run) => {
                run.apply_deadlines();
                let is_agent = |index: &usize| run.workflow.nodes()[*index].is_agent();
                let spawns_agent = run.is_open()
                    && run
                        .steps_where(|step| step.state.is_open())
                        .iter()
                        .any(is_agent);
                // A pending step has a reason if its last attempt has paused the workflow run.
                let failed = run.steps.iter().find(|step| match step.state {
                    StepState::Pending => run.status.paused && step.reason.is_some(),
                    state => state == StepState::Failed,
                });
                let failure = failed
                    .and_then(|step| step.reason.as_ref())
                    .map(|why| clip(why, MAX_FAILURE_BYTES).into_owned());
                (self.state_of(db, &run)?, spawns_agent, failure)
            }
            Err(_) => (HoldState::Halted(HaltReason::Damaged), false, None),
        };
        let run = Some(HoldingRun {
            id: row.header.run_id.clone(),
            updated_at: row.updated_at,
            failure,
        });
        Ok(Some(Hold {
            workflow_id: row.header.workflow_id.clone(),
            run,
            state,
            spawns_agent,
            refusal,
        }))
    }

    /// Returns whether the task's next submission starts a workflow run that takes over this hold.
    /// In that case, nobody has to start one by hand.
    pub fn is_taken_over_at_submit(&self, hold: &Hold) -> bool {
        let is_required = self.config.workflows.on_submit.as_ref() == Some(&hold.workflow_id);
        is_required
            && matches!(
                hold.state,
                HoldState::Halted(HaltReason::Ended | HaltReason::NotStarted)
            )
    }

    /// Returns whether any workflow run will make progress without help. If `dag` is given, only
    /// the workflow runs on that DAG count.
    pub fn any_run_can_progress(&self, db: &Db, dag: Option<&DagId>) -> Result<bool> {
        for row in db.open_workflow_runs(Some(&self.ns))? {
            let Ok(mut run) = db.load_workflow_run(&row) else {
                continue;
            };
            run.apply_deadlines();
            let is_wanted = dag.is_none_or(|dag| run.header.dag_id.as_ref() == Some(dag));
            if is_wanted && has_work(&run) && self.halt_reason(db, &run)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether the workflow run is progressing, waiting for a decision, or halted.
    fn state_of(&self, db: &Db, run: &WorkflowRun) -> Result<HoldState> {
        let awaits = |what| {
            run.steps
                .iter()
                .any(|step| step.state.is_open() && step.awaiting == Some(what))
        };
        Ok(match self.halt_reason(db, run)? {
            Some(HaltReason::Ended) => HoldState::Halted(HaltReason::Ended),
            None if has_work(run) => HoldState::Active,
            _ if run.steps.iter().any(|step| step.question().is_some()) => {
                HoldState::AwaitingDecision
            }
            Some(halt) => HoldState::Halted(halt),
            None if awaits(Awaiting::Runtime) => HoldState::Halted(HaltReason::NoRuntime),
            None if awaits(Awaiting::Wake) => HoldState::Halted(HaltReason::WaitingForWake),
            // The workflow run is waiting for the task to be submitted, or its question answered.
            None => HoldState::Active,
        })
    }

    /// Returns the reason why none of the workflow run's steps can execute, if there is one.
    fn halt_reason(&self, db: &Db, run: &WorkflowRun) -> Result<Option<HaltReason>> {
        Ok(if !run.is_open() {
            Some(HaltReason::Ended)
        } else if run.status.paused {
            Some(HaltReason::Paused)
        } else if db
            .verify_workflow_run(&self.ns, &run.header.run_id)
            .is_err()
            || self.facts_of(db, &run.header).is_err()
        {
            Some(HaltReason::Damaged)
        } else if !self.config.workflows.enabled || db.stopped_since()?.is_some() {
            Some(HaltReason::Disabled)
        } else {
            None
        })
    }
}

/// Returns whether any step is running, can start now, or is scheduled for a later time.
fn has_work(run: &WorkflowRun) -> bool {
    let is_active = |step: &Step| match step.awaiting {
        Some(Awaiting::Retry | Awaiting::Wake) => step.due_at.is_some(),
        _ => step.state == StepState::Running,
    };
    run.steps.iter().any(is_active) || !run.startable().is_empty()
}

/// Returns an error if deleting the project would remove a hold that still matters.
pub fn guard_delete(db: &Db, ns: &NamespaceId) -> Result<()> {
    for run in db.holding_workflow_runs(ns)? {
        for target in HoldTarget::held_by_run(&run.header) {
            if run.status.state.is_open() || !target.is_finished(db, ns)? {
                return Err(target.held_error(&run));
            }
        }
    }
    Ok(())
}
