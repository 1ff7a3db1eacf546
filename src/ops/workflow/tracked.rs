//! Loads, updates and saves a workflow run that other processes may change at the same time.
//!
//! Updates use optimistic concurrency: a save fails if another process saved first, and the update
//! is then repeated on the newer state.

use super::agent_step;
use super::args::RunArgs;
use crate::config::ProjectConfig;
use crate::error::{self, Code, Error, Fault, Result};
use crate::model::journal::{Action, Actor, Author, Entry, Subject};
use crate::model::text::clip;
use crate::model::workflow::{Awaiting, RunFacts, RunHeader, Step, StepState, WorkflowRun};
use crate::model::{NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::base::trust::{self, TrustedConfig};
use crate::ops::base::{change, holds};
use crate::store::Tx;

/// The maximum length of a comment or failure reason in a journal entry.
const MAX_REASON_BYTES: usize = 2_000;

/// This process's copy of a workflow run, with the outside state that its steps depend on.
pub(super) struct TrackedRun<'a> {
    pub cx: &'a Context,
    pub run: WorkflowRun,
    /// The outside state as last read, such as the commits that would land.
    pub facts: RunFacts,
    /// The trusted configuration, or the error that explains why no step may start.
    pub trusted: Result<TrustedConfig>,
}

impl<'a> TrackedRun<'a> {
    /// Loads a workflow run and brings it up to date.
    pub fn open(cx: &'a Context, args: &RunArgs) -> Result<Self> {
        let run = load(cx, args)?;
        let mut tracked = Self {
            cx,
            trusted: Err(Error::internal("The workflow run has ended.")),
            run,
            facts: RunFacts::default(),
        };
        tracked.refresh()?;
        Ok(tracked)
    }

    /// Reads the changes of other processes, and applies deadlines and changes in the outside
    /// state.
    pub fn refresh(&mut self) -> Result<()> {
        self.update(|_, _, _| Ok(()))
    }

    /// Applies `change` to the latest state of the workflow run and saves the result.
    ///
    /// 1. Read the changes of other processes, and the outside state.
    /// 2. Apply deadlines, and then `change`.
    /// 3. Unless the workflow run is halted, advance the steps that need no work.
    /// 4. Save. If another process saved first, reload and start again from step 1.
    ///
    /// `change` may therefore be called more than once. The effects of deadlines are saved even if
    /// `change` returns an error.
    pub fn update<T>(
        &mut self,
        mut change: impl FnMut(&mut WorkflowRun, &RunFacts, &Result<TrustedConfig>) -> Result<T>,
    ) -> Result<T> {
        loop {
            self.catch_up()?;
            let before = self.run.steps.clone();
            self.run.apply_deadlines();
            let outcome = change(&mut self.run, &self.facts, &self.trusted);
            if self.trusted.is_ok() {
                self.run.settle(&self.facts);
            }
            if self.run.unsaved_records.is_empty()
                || self
                    .cx
                    .store
                    .write(|tx| save_with_journal(tx, &self.run, &before))?
            {
                self.run.mark_saved();
                return outcome;
            }
            self.run = load(self.cx, &(&self.run.header).into())?;
        }
    }

    /// Returns an error if the workflow run is open but may not advance, for example because of the
    /// emergency stop or the configuration.
    pub fn require_not_halted(&self) -> Result<()> {
        match &self.trusted {
            Err(halt) if self.run.is_open() => Err(halt.clone()),
            _ => Ok(()),
        }
    }

    /// Reads the records that other processes have added, and updates `facts` and `trusted`.
    fn catch_up(&mut self) -> Result<()> {
        let Self { cx, run, .. } = self;
        if !run.is_open()
            && run.head
                == cx
                    .store
                    .read(|db| db.workflow_run_row(&run.header.namespace_id, &run.header.run_id))?
                    .head
        {
            run.now = Timestamp::now();
            return Ok(());
        }
        // Read the configuration before the facts. If the user trusts a new configuration between
        // the two reads, the newer facts void the decisions made under the old one.
        self.trusted = config_if_allowed(cx, &run.header.namespace_id);
        let dag_tip = dag_tip(cx, &run.header)?;
        self.facts = cx.store.read(|db| {
            let row = db.workflow_run_row(&run.header.namespace_id, &run.header.run_id)?;
            run.replay(&db.workflow_run_records(&row, run.position)?, &row.head);
            match dag_tip {
                Ok(tip) => holds::current_facts(db, &run.header, tip.as_ref()),
                // A missing repository halts the workflow run, but the user must still be able to
                // read or cancel it.
                Err(halt) => {
                    self.trusted = Err(halt);
                    Ok(RunFacts::default())
                }
            }
        })?;
        if let Err(halt) = run.require_intact() {
            self.trusted = Err(halt);
        }
        self.facts.agent_problems = agent_step::problems(cx, run);
        run.now = Timestamp::now();
        Ok(())
    }
}

/// Returns the tip of the DAG's branch if the workflow run holds a DAG. The outer error comes from
/// the database, and the inner error from the repository.
fn dag_tip(cx: &Context, header: &RunHeader) -> Result<Result<Option<holds::DagTip>>> {
    let Some(id) = header.dag_id.as_ref().filter(|_| header.holds_dag) else {
        return Ok(Ok(None));
    };
    let (namespace, dag) = cx.store.read(|db| {
        Ok((
            db.namespace(&header.namespace_id)?,
            db.dag(&header.namespace_id, id)?,
        ))
    })?;
    Ok(holds::dag_tip(cx, &namespace, &dag))
}

fn load(cx: &Context, args: &RunArgs) -> Result<WorkflowRun> {
    cx.store
        .read(|db| db.load_workflow_run(&db.workflow_run_row(&args.namespace_id, &args.run_id)?))
}

/// Returns the trusted configuration, or an error if workflows may not execute in this project now.
pub(super) fn config_if_allowed(cx: &Context, ns: &NamespaceId) -> Result<TrustedConfig> {
    let namespace = cx
        .store
        .read(|db| guard_not_stopped(db).and_then(|()| db.namespace(ns)))?;
    let trusted = trust::effective_config(cx, &namespace)?;
    require_enabled(&trusted)?;
    Ok(trusted)
}

/// Returns an error if `agentflow.toml` disables workflows.
pub(super) fn require_enabled(config: &ProjectConfig) -> Result<()> {
    if config.workflows.enabled {
        return Ok(());
    }
    Err(Error::new(
        Code::ConfigInvalid,
        "Workflows are disabled: agentflow.toml has `enabled = false` under [workflows].",
        error::Action::Trust.after_person("set `enabled` to true"),
    )
    .with_fault(Fault::NeedsPerson))
}

/// Saves a workflow run, and adds its new decisions and failed steps to the project's journal.
/// The comment on a decision also becomes a message for the task's next agent. `before` is the list
/// of steps before the change.
///
/// Returns false, and saves nothing, if another process has changed the workflow run meanwhile.
fn save_with_journal(tx: &Tx, run: &WorkflowRun, before: &[Step]) -> Result<bool> {
    let is_saved = tx.save_workflow_run(run)?;
    if is_saved {
        let entries = before
            .iter()
            .enumerate()
            .filter_map(|(index, previous)| journal_entry(run, index, previous));
        let ns = &run.header.namespace_id;
        tx.append_to_journal(ns, entries)?;
        if let Some(task_id) = &run.header.task_id {
            for comment in comments_for_next_agent(run, before) {
                change::add_message(tx, ns, task_id, comment)?;
            }
        }
    }
    Ok(is_saved)
}

/// Returns the comments on new denials, and on new approvals if an agent step is still to run.
fn comments_for_next_agent<'a>(run: &'a WorkflowRun, before: &[Step]) -> Vec<&'a String> {
    let mut steps = run.workflow.nodes().iter().zip(&run.steps);
    let will_run_agent = steps.any(|(node, step)| node.is_agent() && step.state.is_open());
    run.steps
        .iter()
        .zip(before)
        .filter(|(step, previous)| step.decision != previous.decision)
        .filter_map(|(step, _)| step.decision.as_ref())
        .filter(|decision| !decision.approved || will_run_agent)
        .filter_map(|decision| decision.comment.as_ref())
        .collect()
}

/// Returns the journal entry for a step that has just been decided, lost its approval, failed or met
/// an outage.
fn journal_entry(run: &WorkflowRun, index: usize, previous: &Step) -> Option<Entry> {
    let header = &run.header;
    let step = &run.steps[index];
    let new_decision = step
        .decision
        .as_ref()
        .filter(|_| step.decision != previous.decision);
    let since = |step: &Step| step.backoff.map(|backoff| backoff.since);
    let new_wait = step
        .outage_wait()
        .filter(|_| since(step) != since(previous));
    let new_wait = new_wait.map(|wait| wait.journal_text());
    // A step that is interrupted loses its decision too, but it is not reset.
    let is_voided = previous.decision.is_some()
        && step.decision.is_none()
        && step.awaiting != Some(Awaiting::External);
    let (action, actor, text) = match new_decision {
        Some(decision) if decision.approved => (Action::Approved, Actor::Person, &decision.comment),
        Some(decision) => (Action::Denied, Actor::Person, &decision.comment),
        None if is_voided => (
            Action::ApprovalVoided,
            Actor::WorkflowRun(header.run_id.clone()),
            &run.status.note,
        ),
        None if step.state == StepState::Failed && previous.state != StepState::Failed => (
            Action::StepFailed,
            Actor::WorkflowRun(header.run_id.clone()),
            &step.reason,
        ),
        None if new_wait.is_some() => (
            Action::Waited,
            Actor::WorkflowRun(header.run_id.clone()),
            &new_wait,
        ),
        None => return None,
    };
    let subject = match (&header.task_id, &header.dag_id) {
        (Some(task), _) => Subject::Task(task.clone()),
        (None, Some(dag)) => Subject::Dag(dag.clone()),
        (None, None) => Subject::Project,
    };
    let text = text
        .as_ref()
        .map(|text| format!(": {}", clip(text, MAX_REASON_BYTES)))
        .unwrap_or_default();
    let author = Author::new(
        actor,
        format!(
            "step {} of {}{text}",
            run.node_id(index),
            header.workflow_id
        ),
    );
    Some(Entry {
        commit: step.commit.clone(),
        run_id: Some(header.run_id.clone()),
        ..Entry::now(subject, action, author)
    })
}
