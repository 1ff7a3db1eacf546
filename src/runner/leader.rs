//! A project's own leader tree has the last word on which of the agents that are due start.

use super::options::Run;
use crate::bt::{Status, TreeState};
use crate::error::{Error, Result};
use crate::ops::Context;
use crate::roles::PendingAgents;

#[derive(Default)]
pub struct Leader {
    memory: TreeState,
    /// Whether its tree wants another tick.
    pub is_running: bool,
    /// Why its last tick started nothing.
    pub failure: Option<Error>,
}

impl Leader {
    /// How many of the reviewers and of the workers that are due may start. The built-in tree would start them all.
    pub(super) fn admit(
        &mut self,
        cx: &Context,
        run: &Run,
        reviewers: usize,
        workers: usize,
    ) -> Result<(usize, usize)> {
        if run.trees.has_built_in_leader() {
            return Ok((reviewers, workers));
        }
        let mut left = PendingAgents { reviewers, workers };
        loop {
            let before = left;
            let mut tick =
                run.trees
                    .tick_leader(cx, &mut self.memory, &run.record.dag, &mut left)?;
            self.is_running = tick.status == Status::Running;
            let has_failed = tick.status == Status::Failure && left == before && !left.is_empty();
            self.failure = tick
                .errors
                .drain(..)
                .map(|failure| failure.error)
                .next()
                .filter(|_| has_failed);
            if left == before || left.is_empty() {
                return Ok((reviewers - left.reviewers, workers - left.workers));
            }
        }
    }
}
