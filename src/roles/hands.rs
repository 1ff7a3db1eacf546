//! Who does the work that a tree's leaves stand for. The leaves that depend on it ask here.

use serde_json::Value;

use crate::ops::api::PreparedTask;
use crate::ops::attempt::Session;

pub enum Hands<'a> {
    /// The caller of a tool has agents of its own, so leaves only prepare and record.
    Caller(&'a mut Notes),
    /// A runner's leader tree starts agents.
    Runner(&'a mut Roster),
    /// A spawned worker or reviewer.
    Agent(&'a mut Session),
}

/// What passes between a tick and its caller beside the blackboard, which a subtree's writes never reach.
#[derive(Default)]
pub struct Notes {
    /// The reply of `project_next_steps`, for as long as no action has run since.
    pub next_steps: Option<Value>,
    pub dispatched: Option<PreparedTask>,
}

/// How many agents are due and have not been let start yet.
#[derive(Clone, Copy, PartialEq)]
pub struct Roster {
    pub reviewers: usize,
    pub workers: usize,
}

impl Roster {
    pub fn is_empty(self) -> bool {
        self.reviewers + self.workers == 0
    }
}

impl Hands<'_> {
    pub fn lend(&mut self) -> Hands<'_> {
        match self {
            Self::Caller(notes) => Hands::Caller(notes),
            Self::Runner(roster) => Hands::Runner(roster),
            Self::Agent(session) => Hands::Agent(session),
        }
    }
}
