//! The manual controls of a workflow run: pause, resume, wake, cancel, and release of its hold.

use serde_json::json;

use super::run::WorkflowRun;
use super::state::{Awaiting, RunState, RunStatus, StepState};
use crate::error::{Action, Code, Error, Result};

impl WorkflowRun {
    /// Pauses or resumes the workflow run. While it is paused, running steps finish but no new step
    /// starts.
    pub fn set_paused(&mut self, paused: bool) -> Result<()> {
        self.require_open()?;
        self.set_status(RunStatus {
            paused,
            ..self.status.clone()
        });
        self.update_state();
        Ok(())
    }

    /// Completes a `wait` step that is waiting. `node_id` may be omitted if only one step is
    /// waiting.
    pub fn wake(&mut self, node_id: Option<&str>) -> Result<()> {
        self.require_open()?;
        let waiting = self.steps_where(|step| step.awaiting == Some(Awaiting::Wake));
        let names: Vec<&str> = waiting
            .iter()
            .take(20)
            .map(|&index| self.node_id(index))
            .collect();
        let index = match (node_id, waiting.as_slice()) {
            (Some(node_id), _) => {
                Some(self.node_index(node_id)?).filter(|index| waiting.contains(index))
            }
            (None, []) => None,
            (None, [only]) => Some(*only),
            (None, _) => {
                let message =
                    format!("node_id is required, because several steps are waiting: {names:?}.");
                return Err(Error::invalid(
                    message,
                    "Call workflow_control again with one of these steps as node_id.",
                )
                .with_person_hint("Name the step to wake."));
            }
        };
        let Some(index) = index else {
            return Err(Error::new(
                Code::InvalidTransition,
                format!(
                    "Only a `wait` step that is waiting can be woken. In this workflow run, \
                     those steps are {names:?}."
                ),Action::ShowWorkflowRun { run_id: self.header.run_id.clone() }.introduced_by("Only a person can decide reviews and approvals. To see what each step is waiting for,"),
            ));
        };
        self.succeed(index, &json!({"woken": true}));
        self.update_state();
        Ok(())
    }

    /// Cancels the workflow run and its unfinished steps. The task or DAG remains held until a
    /// person releases it.
    pub fn cancel(&mut self, note: &str) -> Result<()> {
        self.require_open()?;
        for index in self.steps_where(|step| step.state.is_open()) {
            self.set_step(
                index,
                self.steps[index].with_state(StepState::Cancelled, None),
            );
        }
        let note = Some(note.into());
        self.set_status(RunStatus {
            state: RunState::Cancelled,
            note,
            paused: false,
            ..self.status.clone()
        });
        Ok(())
    }

    /// Releases the hold of a finished workflow run, so that its task or DAG can land in another
    /// way.
    pub fn release(&mut self, note: &str) -> Result<()> {
        let run_id = &self.header.run_id;
        if self.is_open() {
            let hint = format!("Cancel it first with `agentflow workflow cancel {run_id}`.");
            return Err(Error::new(
                Code::InvalidTransition,
                format!(
                    "The workflow run {run_id} has not finished, so its hold cannot be released."
                ),
                hint,
            ));
        }
        let earlier_note = self.status.note.clone().unwrap_or_default();
        if !self.status.holding {
            let message =
                format!("The workflow run {run_id} does not hold a task or a DAG. {earlier_note}");
            let hint = "Run `agentflow workflow list` to see which workflow runs have a hold.";
            return Err(Error::new(
                Code::InvalidTransition,
                message.trim_end(),
                hint,
            ));
        }
        self.set_status(RunStatus {
            holding: false,
            note: Some(format!("{earlier_note} {note}")),
            ..self.status.clone()
        });
        Ok(())
    }
}
