//! Says on whose behalf a tree is ticked. The same tree can be ticked by a tool call, by the
//! runner, or for a spawned agent, and some actions behave differently in each case.

use serde_json::Value;

use crate::error::{Code, Error, Result};
use crate::model::job::{JobFailure, JobResult};
use crate::model::scheduler::PendingAgents;
use crate::ops::api::PreparedTask;
use crate::ops::job::{DiaryEntry, TaskJob};

/// The party that carries out a tree's actions, with the state that those actions use.
pub enum Executor<'a, 'job> {
    /// The caller of an MCP tool. It has its own agents, so actions only prepare and record work.
    Caller(&'a mut CallerState),
    /// The runner, ticking the leader's tree. Actions decide which pending agents may start.
    Runner(&'a mut PendingAgents),
    /// A worker or reviewer that the runner spawned. Actions run the agent and apply its result.
    Agent(&'a mut TreeJob<'job>),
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

/// A job whose steps a tree calls. The tree sees only whether a step succeeded. The job's typed
/// result stays here, and goes to the runner.
pub struct TreeJob<'job> {
    job: TaskJob<'job>,
    /// The first failure, or the success of the step that concluded the job.
    result: Option<JobResult>,
    /// The diary entry that the submission will write.
    diary: Option<DiaryEntry>,
}

impl<'job> TreeJob<'job> {
    pub fn new(job: TaskJob<'job>) -> Self {
        Self {
            job,
            result: None,
            diary: None,
        }
    }

    pub fn into_result(self) -> Option<JobResult> {
        self.result
    }

    /// Performs one step. Once a step has failed, all later ones fail too, so that a tree cannot
    /// submit the work of an agent that failed.
    pub fn step<T>(
        &mut self,
        step: impl FnOnce(&mut TaskJob) -> Result<T, JobFailure>,
    ) -> Result<T> {
        let result = match &self.result {
            Some(Err(earlier)) => Err(earlier.clone()),
            _ if self.job.job.is_told_to_stop() => Err(JobFailure::Interrupted),
            _ => step(&mut self.job),
        };
        result.map_err(|failure| {
            let message = format!("The job has ended. {}", failure.reason());
            self.result.get_or_insert(Err(failure));
            Error::new(Code::Stopped, message, "The runner decides what follows.")
        })
    }

    /// Performs the step that submits the task, or applies the verdict on it.
    pub fn conclude(&mut self, step: impl FnOnce(&mut TaskJob) -> JobResult) -> Result<()> {
        let success = self.step(step)?;
        self.result = Some(Ok(success));
        Ok(())
    }

    pub fn submit(&mut self) -> Result<()> {
        let diary = self.diary.take();
        self.conclude(|job| job.submit(diary.as_ref()))
    }

    /// Returns the entry to which the tree should add its diary text, or `None` if the job has
    /// succeeded and the text can be written at once.
    pub fn pending_diary(&mut self) -> Option<&mut DiaryEntry> {
        let has_succeeded = matches!(self.result, Some(Ok(_)));
        (!has_succeeded).then(|| self.diary.get_or_insert_default())
    }
}

impl<'job> Executor<'_, 'job> {
    /// Borrows the executor for one action, so that it can be used again for the next.
    pub fn reborrow(&mut self) -> Executor<'_, 'job> {
        match self {
            Self::Caller(caller_state) => Executor::Caller(caller_state),
            Self::Runner(pending) => Executor::Runner(pending),
            Self::Agent(job) => Executor::Agent(job),
        }
    }
}
