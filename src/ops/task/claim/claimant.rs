//! The types and helpers that a worker's claim and a reviewer's claim share.

use crate::error::{Code, Error, Fault, Result};
use crate::model::{AgentId, Namespace, Task, TaskId};
use crate::ops::Context;
use crate::store::ClaimScope;

/// An agent that is asking for a task, and the limits of its request.
pub(super) struct Claimant<'a> {
    pub cx: &'a Context,
    pub namespace: Namespace,
    pub agent: AgentId,
    /// The DAG and the worker that the claim is limited to, if any.
    pub scope: ClaimScope,
    /// The specific task that the agent asked for, if any.
    pub task_id: Option<TaskId>,
    /// Whether the agent can call agentflow's tools. An agent that agentflow spawns cannot.
    pub has_tools: bool,
}

/// The result of a successful claim.
pub struct Claimed {
    pub task: Task,
    pub agent: AgentId,
    pub briefing: String,
    /// Whether the agent had already claimed this task before this call.
    pub resumed: bool,
}

impl Claimant<'_> {
    /// Returns an error if the call was cancelled. The reply to a cancelled call is never
    /// delivered, so the agent would not know that it owns the task.
    pub fn guard_not_cancelled(&self) -> Result<()> {
        if self.cx.call.cancelled() {
            return Err(Error::new(
                Code::Busy,
                "The claim was cancelled.",
                "Call task_claim again.",
            )
            .with_fault(Fault::Environment));
        }
        Ok(())
    }

    /// Builds the claim's result. `final_section` names the tool call that finishes the job, so it
    /// is added to the briefing only for an agent that has tools.
    pub fn claimed(
        &self,
        task: Task,
        briefing: String,
        final_section: &str,
        resumed: bool,
    ) -> Claimed {
        let briefing = if self.has_tools {
            briefing + final_section
        } else {
            briefing
        };
        Claimed {
            task,
            agent: self.agent.clone(),
            briefing,
            resumed,
        }
    }
}

pub(super) fn claimed_by_another_error(task: &Task) -> Error {
    let message = format!("Another agent has claimed the task {:?}.", &*task.id);
    Error::new(
        Code::Superseded,
        message,
        "Claim without task_id. If that agent is gone, the leader can reassign the task.",
    )
}
