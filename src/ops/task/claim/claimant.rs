//! One call's search for work.

use crate::error::{Code, Error, Result};
use crate::model::{AgentId, Namespace, Task, TaskId};
use crate::ops::Context;
use crate::store::ClaimScope;

pub(super) struct Claimant<'a> {
    pub cx: &'a Context,
    pub namespace: Namespace,
    pub agent: AgentId,
    pub scope: ClaimScope,
    /// The one task that it asks for.
    pub task_id: Option<TaskId>,
    /// False for an agent that agentflow spawns.
    pub has_tools: bool,
}

pub struct Claimed {
    pub task: Task,
    pub agent: AgentId,
    pub briefing: String,
    /// It held the task already.
    pub resumed: bool,
}

impl Claimant<'_> {
    /// A cancelled call's reply is dropped, so a task taken for it would be held by nobody.
    pub fn guard_still_listening(&self) -> Result<()> {
        if self.cx.call.cancelled() {
            return Err(Error::new(
                Code::Busy,
                "The claim was cancelled.",
                "Call task_claim again.",
            ));
        }
        Ok(())
    }

    /// `closing` names the tool call that ends the job.
    pub fn claimed(&self, task: Task, briefing: String, closing: &str, resumed: bool) -> Claimed {
        let briefing = if self.has_tools {
            briefing + closing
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

pub(super) fn held_by_another(task: &Task) -> Error {
    let message = format!("Another agent holds the task {:?}.", &*task.id);
    Error::new(
        Code::Superseded,
        message,
        "Claim without task_id. If that agent is gone, the leader can reassign it.",
    )
}
