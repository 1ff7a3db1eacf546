//! What a run leaves in the project's journal: people's decisions, and steps that failed.

use crate::error::Result;
use crate::model::journal::{Action, Actor, Author, Entry, Subject};
use crate::model::text::clip;
use crate::model::workflow::{Run, Step, StepState};
use crate::store::Tx;

const REASON_BYTES: usize = 2_000;

/// Saves the run, whose steps were as `before`, unless another process has changed it. Says whether it did.
pub(super) fn save(tx: &Tx, run: &Run, before: &[Step]) -> Result<bool> {
    let is_saved = tx.save_run(run)?;
    if is_saved {
        let entries = before
            .iter()
            .enumerate()
            .filter_map(|(at, was)| entry(run, at, was));
        tx.journal(&run.header.namespace_id, entries)?;
    }
    Ok(is_saved)
}

fn entry(run: &Run, at: usize, was: &Step) -> Option<Entry> {
    let (header, step) = (&run.header, &run.steps[at]);
    let (action, actor, words) = match step
        .decision
        .as_ref()
        .filter(|_| step.decision != was.decision)
    {
        Some(decision) if decision.approved => (Action::Approved, Actor::Person, &decision.comment),
        Some(decision) => (Action::Denied, Actor::Person, &decision.comment),
        None if step.state == StepState::Failed && was.state != StepState::Failed => (
            Action::StepFailed,
            Actor::Run(header.run_id.clone()),
            &step.reason,
        ),
        None => return None,
    };
    let subject = match (&header.task_id, &header.dag_id) {
        (Some(task), _) => Subject::Task(task.clone()),
        (None, Some(dag)) => Subject::Dag(dag.clone()),
        (None, None) => Subject::Project,
    };
    let words = words
        .as_ref()
        .map(|words| format!(": {}", clip(words, REASON_BYTES)))
        .unwrap_or_default();
    let by = Author::new(
        actor,
        format!("step {} of {}{words}", run.node_id(at), header.workflow_id),
    );
    Some(Entry {
        commit: step.commit.clone(),
        run_id: Some(header.run_id.clone()),
        ..Entry::now(subject, action, by)
    })
}
