//! Who may land a task or a DAG that a run holds, or that `agentflow.toml` sends through a workflow.

use std::collections::HashMap;

use super::holdable::{Holdable, Version, version};
use super::runs::{dag_tip, observe};
use crate::error::{Code, Error, Result};
use crate::model::task::{Halt, Hold, HoldState, HoldingRun};
use crate::model::text::clip;
use crate::model::workflow::{Awaiting, Header, Run, RunFacts, RunState, Step, StepState};
use crate::model::{CommitId, Dag, DagId, Namespace, NamespaceId};
use crate::ops::base::context::Context;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::base::trust::{self, Trusted};
use crate::store::Db;
use crate::store::workflow::RunRow;

const FAILURE_BYTES: usize = 300;

/// What a question about holds needs from git and the configuration, so that it can be asked inside a transaction.
pub struct Holds {
    ns: NamespaceId,
    pub config: Trusted,
    /// Of the open DAGs that have had a run.
    dag_tips: HashMap<DagId, Result<Option<CommitId>>>,
}

impl Holds {
    pub fn read(cx: &Context, namespace: &Namespace) -> Result<Self> {
        let ns = &namespace.id;
        let (config, dags) = cx.store.read(|db| {
            let dags = db
                .dags_with_runs(ns)?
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

    fn observe(&self, db: &Db, header: &Header) -> Result<RunFacts> {
        let tip = header
            .dag_id
            .as_ref()
            .filter(|_| header.holds_dag)
            .and_then(|id| self.dag_tips.get(id));
        observe(db, header, tip.cloned().unwrap_or(Ok(None))?.as_ref())
    }

    /// The workflow it must land through, at the revision a person trusted.
    pub fn required(&self, target: Holdable) -> Result<Option<Version<'_>>> {
        let name = match target {
            Holdable::Task(_) => &self.config.workflows.on_submit,
            Holdable::Dag(_) => &self.config.workflows.on_merge,
        };
        let Some(name) = name else { return Ok(None) };
        let revision = self.config.workflow_revision(name).ok_or_else(|| {
            let message = format!("No revision of the workflow {name:?} is trusted.");
            Error::new(
                Code::ConfigUntrusted,
                message,
                "Ask the user to run `agentflow trust`.",
            )
            .for_person("Run `agentflow trust`.")
        })?;
        Ok(Some((name, revision)))
    }

    /// Why a run of `lander`, or a caller outside any run, may not land it.
    pub fn obstacle(
        &self,
        db: &Db,
        target: Holdable,
        lander: Option<Version>,
    ) -> Result<Option<Error>> {
        self.obstacle_among(db, target, &target.runs(db, &self.ns)?, lander)
    }

    fn obstacle_among(
        &self,
        db: &Db,
        target: Holdable,
        runs: &[RunRow],
        lander: Option<Version>,
    ) -> Result<Option<Error>> {
        let required = self.required(target)?;
        if let Some(holder) = runs
            .iter()
            .find(|run| run.status.holding && Some(version(&run.header)) != lander)
        {
            let (refusal, held_by) = (target.held_by(holder), version(&holder.header));
            // Once another revision is trusted, the holder's can no longer be started.
            let is_replaced =
                required.is_some_and(|required| required.0 == held_by.0 && required != held_by);
            if is_replaced && !holder.status.state.is_open() {
                let release = format!("`agentflow workflow release {}`.", holder.header.run_id);
                let refusal = refusal.with_hint(format!("Ask the user to run {release}"));
                return Ok(Some(refusal.for_person(format!("Run {release}"))));
            }
            return Ok(Some(refusal));
        }
        match required {
            Some(required)
                if lander != Some(required) && !self.is_cleared(db, target, runs, required)? =>
            {
                Ok(Some(target.lands_only_through(required)))
            }
            _ => Ok(None),
        }
    }

    /// A required workflow with no landing step of its own clears the way by succeeding on this very commit.
    pub fn is_cleared(
        &self,
        db: &Db,
        target: Holdable,
        runs: &[RunRow],
        required: Version,
    ) -> Result<bool> {
        let latest = runs.iter().find(|run| version(&run.header) == required);
        let Some(row) = latest.filter(|run| run.status.state == RunState::Succeeded) else {
            return Ok(false);
        };
        let run = db.whole_run(row)?;
        Ok(!run.workflow.has(|node| target.is_landed_by(node))
            && run.still_stands(&self.observe(db, &run.header)?))
    }

    /// Refuses unless `target` may land now, by the run `caller` or from outside any.
    pub fn guard(&self, db: &Db, target: Holdable, caller: Option<&str>) -> Result<()> {
        let caller = caller
            .map(|run_id| db.run_row(&self.ns, run_id))
            .transpose()?;
        if let Some(row) = &caller {
            guard_not_stopped(db)?;
            let mut run = db.whole_run(row)?;
            run.void_stale_decisions(&self.observe(db, &run.header)?);
            let running = run.steps_where(|step| step.state == StepState::Running);
            if !running
                .into_iter()
                .any(|at| target.is_landed_by(&run.workflow.nodes()[at]))
            {
                let message = format!(
                    "Run {} has ended, or a decision in it is void.",
                    row.header.run_id
                );
                return Err(Error::new(
                    Code::HeldByWorkflow,
                    message,
                    "workflow_get shows where the run stands.",
                )
                .for_person("`agentflow workflow list` shows where the run stands."));
            }
        }
        self.obstacle(db, target, caller.as_ref().map(|run| version(&run.header)))?
            .map_or(Ok(()), Err)
    }

    /// A hold on a DAG covers its branch. Refuses if a run holds any of these DAGs.
    pub fn guard_unheld<'a>(&self, db: &Db, dags: impl IntoIterator<Item = &'a Dag>) -> Result<()> {
        for dag in dags {
            if let Some(holder) = db
                .dag_runs(&self.ns, &dag.id)?
                .iter()
                .find(|run| run.status.holding)
            {
                return Err(Holdable::Dag(&dag.id).held_by(holder));
            }
        }
        Ok(())
    }

    /// The hold on it, if a caller outside any run could not land it.
    pub fn on(&self, db: &Db, target: Holdable) -> Result<Option<Hold>> {
        let runs = target.runs(db, &self.ns)?;
        let Some(refusal) = self.obstacle_among(db, target, &runs, None)? else {
            return Ok(None);
        };
        let Some(row) = runs.iter().find(|run| run.status.holding) else {
            let workflow_id = self
                .required(target)?
                .map(|(name, _)| name.to_owned())
                .unwrap_or_default();
            let state = HoldState::Halted(Halt::NotStarted);
            return Ok(Some(Hold {
                workflow_id,
                run: None,
                state,
                spawns_agent: false,
                refusal,
            }));
        };
        let (state, spawns_agent, failure) = match db.whole_run(row) {
            Ok(mut run) => {
                run.apply_deadlines();
                let is_agent = |at: &usize| run.workflow.nodes()[*at].is_agent();
                let spawns_agent = run.is_open()
                    && run
                        .steps_where(|step| step.state.is_open())
                        .iter()
                        .any(is_agent);
                let failed = run
                    .steps
                    .iter()
                    .find(|step| step.state == StepState::Failed);
                let failure = failed
                    .and_then(|step| step.reason.as_ref())
                    .map(|why| clip(why, FAILURE_BYTES).into_owned());
                (self.state_of(db, &run)?, spawns_agent, failure)
            }
            Err(_) => (HoldState::Halted(Halt::Damaged), false, None),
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

    /// Whether the task's next submit starts the run that takes this hold over, so that nobody has to.
    pub fn passes_on_at_submit(&self, hold: &Hold) -> bool {
        let is_required = self.config.workflows.on_submit.as_ref() == Some(&hold.workflow_id);
        is_required
            && matches!(
                hold.state,
                HoldState::Halted(Halt::Ended | Halt::NotStarted)
            )
    }

    /// Whether some run, of this DAG if one is named, will move on with nobody's help.
    pub fn any_run_moves(&self, db: &Db, dag: Option<&DagId>) -> Result<bool> {
        for row in db.open_runs(Some(&self.ns))? {
            let Ok(mut run) = db.whole_run(&row) else {
                continue;
            };
            run.apply_deadlines();
            let is_wanted = dag.is_none_or(|dag| run.header.dag_id.as_ref() == Some(dag));
            if is_wanted && has_work(&run) && self.halt_of(db, &run)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn state_of(&self, db: &Db, run: &Run) -> Result<HoldState> {
        let awaits = |what| {
            run.steps
                .iter()
                .any(|step| step.state.is_open() && step.awaiting == Some(what))
        };
        Ok(match self.halt_of(db, run)? {
            Some(Halt::Ended) => HoldState::Halted(Halt::Ended),
            None if has_work(run) => HoldState::Moving,
            _ if run.steps.iter().any(|step| step.question().is_some()) => HoldState::Deciding,
            Some(halt) => HoldState::Halted(halt),
            None if awaits(Awaiting::Runtime) => HoldState::Halted(Halt::NoRuntime),
            None if awaits(Awaiting::Wake) => HoldState::Halted(Halt::Asleep),
            // It waits for the task's submit.
            None => HoldState::Moving,
        })
    }

    /// What keeps all of its steps from running.
    fn halt_of(&self, db: &Db, run: &Run) -> Result<Option<Halt>> {
        Ok(if !run.is_open() {
            Some(Halt::Ended)
        } else if run.status.paused {
            Some(Halt::Paused)
        } else if db.verify_run(&self.ns, &run.header.run_id).is_err()
            || self.observe(db, &run.header).is_err()
        {
            Some(Halt::Damaged)
        } else if !self.config.workflows.enabled || db.stopped_since()?.is_some() {
            Some(Halt::SwitchedOff)
        } else {
            None
        })
    }
}

/// Whether a step runs, can start, or will when its time comes.
fn has_work(run: &Run) -> bool {
    let moves = |step: &Step| match step.awaiting {
        Some(Awaiting::Retry | Awaiting::Wake) => step.due_at.is_some(),
        _ => step.state == StepState::Running,
    };
    run.steps.iter().any(moves) || !run.startable().is_empty()
}

/// Refuses while deleting the project would lift a hold that still matters.
pub fn guard_delete(db: &Db, ns: &NamespaceId) -> Result<()> {
    for run in db.holding_runs(ns)? {
        for target in Holdable::of(&run.header) {
            if run.status.state.is_open() || !target.is_finished(db, ns)? {
                return Err(target.held_by(&run));
            }
        }
    }
    Ok(())
}
