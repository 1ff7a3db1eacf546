//! Says on whose behalf a tree is ticked. The same tree can be ticked by a tool call, by the
//! runner, or for a spawned agent, and some actions behave differently in each case.

use serde_json::Value;

use crate::ops::api::PreparedTask;
use crate::ops::attempt::Session;

/// The party that carries out a tree's actions, with the state that those actions use.
pub enum Executor<'a> {
    /// The caller of an MCP tool. It has its own agents, so actions only prepare and record work.
    Caller(&'a mut CallerState),
    /// The runner, ticking the leader's tree. Actions decide which pending agents may start.
    Runner(&'a mut PendingAgents),
    /// A worker or reviewer that the runner spawned. Actions run the agent and apply its result.
    Agent(&'a mut Session),
}

/// The data that a tool and a tree's actions exchange outside the blackboard. The blackboard cannot
/// be used for this, because what a subtree writes to it is discarded.
#[derive(Default)]
pub struct CallerState {
    /// A cached reply of `project_next_steps`. It is cleared as soon as any action has run, because
    /// that action may have changed the project.
    pub next_steps: Option<Value>,
    /// The task that the `dispatch_task` action prepared, if any.
    pub dispatched: Option<PreparedTask>,
}

/// The number of agents that the runner could start and that the leader's tree has not allowed to
/// start yet.
#[derive(Clone, Copy, PartialEq)]
pub struct PendingAgents {
    pub reviewers: usize,
    pub workers: usize,
}

impl PendingAgents {
    pub fn is_empty(self) -> bool {
        self.reviewers + self.workers == 0
    }
}

impl Executor<'_> {
    /// Borrows the executor for one action, so that it can be used again for the next.
    pub fn reborrow(&mut self) -> Executor<'_> {
        match self {
            Self::Caller(caller_state) => Executor::Caller(caller_state),
            Self::Runner(pending) => Executor::Runner(pending),
            Self::Agent(session) => Executor::Agent(session),
        }
    }
}
