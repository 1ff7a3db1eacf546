//! Pause, resume, wake, cancel, and the end of a hold.

use serde_json::json;

use super::run::Run;
use super::state::{Awaiting, RunState, Status, StepState};
use crate::error::{Code, Error, Result};

impl Run {
    /// A step that is running finishes; no other starts.
    pub fn set_paused(&mut self, paused: bool) -> Result<()> {
        self.require_open()?;
        self.set_status(Status {
            paused,
            ..self.status.clone()
        });
        self.sum_up();
        Ok(())
    }

    /// Ends the wait of that node, or of the only one that waits.
    pub fn wake(&mut self, node_id: Option<&str>) -> Result<()> {
        self.require_open()?;
        let asleep = self.steps_where(|step| step.awaiting == Some(Awaiting::Wake));
        let names: Vec<&str> = asleep.iter().take(20).map(|&at| self.node_id(at)).collect();
        let at = match (node_id, asleep.as_slice()) {
            (Some(node_id), _) => Some(self.position(node_id)?).filter(|at| asleep.contains(at)),
            (None, []) => None,
            (None, [only]) => Some(*only),
            (None, _) => {
                let message = format!("node_id is needed, since several steps wait: {names:?}.");
                return Err(Error::invalid(
                    message,
                    "Repeat workflow_control with one of them as node_id.",
                )
                .for_person("Name one of them."));
            }
        };
        let Some(at) = at else {
            return Err(Error::new(
                Code::InvalidTransition,
                format!("Only a `wait` step that is waiting can be woken; this run has {names:?}."),
                "workflow_get shows what each step needs. Reviews and approvals are for the user to decide.",
            )
            .for_person(format!("`agentflow workflow show {}` shows what each step needs.", self.header.run_id)));
        };
        self.succeed(at, &json!({"woken": true}));
        self.sum_up();
        Ok(())
    }

    /// The hold stays.
    pub fn cancel(&mut self, note: &str) -> Result<()> {
        self.require_open()?;
        for at in self.steps_where(|step| step.state.is_open()) {
            self.set_step(at, self.steps[at].moved(StepState::Cancelled, None));
        }
        let note = Some(note.into());
        self.set_status(Status {
            state: RunState::Cancelled,
            note,
            paused: false,
            ..self.status.clone()
        });
        Ok(())
    }

    pub fn release(&mut self, note: &str) -> Result<()> {
        let run_id = &self.header.run_id;
        if self.is_open() {
            let hint = format!("End it first with `agentflow workflow cancel {run_id}`.");
            return Err(Error::new(
                Code::InvalidTransition,
                format!("Run {run_id} is still open."),
                hint,
            ));
        }
        let earlier = self.status.note.clone().unwrap_or_default();
        if !self.status.holding {
            let message = format!("Run {run_id} holds nothing. {earlier}");
            let hint = "`agentflow workflow list` shows the runs that do.";
            return Err(Error::new(
                Code::InvalidTransition,
                message.trim_end(),
                hint,
            ));
        }
        self.set_status(Status {
            holding: false,
            note: Some(format!("{earlier} {note}")),
            ..self.status.clone()
        });
        Ok(())
    }
}
