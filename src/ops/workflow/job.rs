//! One attempt at a step.

use crate::error::Result;
use crate::model::workflow::{Command, Header, Node, Run, RunFacts};
use crate::model::{CommitId, Task};
use crate::ops::Context;
use crate::ops::base::trust::Trusted;

/// All that an attempt needs, fixed at the moment its decisions were found valid.
pub(super) struct Job {
    pub run: Header,
    pub node: Node,
    pub config: Trusted,
    /// The commit that would land.
    pub commit: Option<CommitId>,
    pub is_after_approval: bool,
    /// An earlier attempt was cut off, and may have got as far as its effect.
    pub resumes: bool,
}

impl Job {
    /// Records the start of an attempt.
    pub fn begin(run: &mut Run, at: usize, facts: &RunFacts, config: &Trusted) -> Self {
        let node = run.workflow.nodes()[at].clone();
        let operation = match node.command() {
            Some(Command::Registered(name)) => config.operations.get(name),
            _ => None,
        };
        let resumes = run.steps[at].interrupted;
        run.begin(
            at,
            facts,
            operation.is_some_and(|operation| operation.external),
        );
        Self {
            run: run.header.clone(),
            node,
            config: config.clone(),
            commit: run.steps[at].commit.clone(),
            is_after_approval: run.workflow.after_approval()[at],
            resumes,
        }
    }

    pub fn task(&self, cx: &Context) -> Result<Task> {
        let id = self.run.task_id.clone().unwrap_or_default();
        cx.store.read(|db| db.task(&self.run.namespace_id, &id))
    }
}
