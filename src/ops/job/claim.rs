//! Claims a job's task. The worker's and the reviewer's steps are methods of the resulting
//! [`TaskJob`].

use super::lifecycle::Job;
use crate::error::{Error, Result};
use crate::model::Task;
use crate::model::check::CheckRunNumber;
use crate::model::job::{AgentRole, JobFailure};
use crate::model::live_run::Activity;
use crate::model::task::Situation;
use crate::ops::Context;
use crate::ops::situation::ProjectFacts;
use crate::ops::task::{self, Claim, ClaimArgs, ClaimRole, PromptArgs, TransitionRequest};

/// A job that has claimed its task.
pub struct TaskJob<'a> {
    pub job: &'a mut Job,
    /// The task as it was when it was claimed.
    pub task: Task,
    /// The briefing from the claim, after the persona's prompt.
    pub(super) briefing: String,
    /// The number of the latest check run at the time of the claim.
    pub(super) last_check_at_start: CheckRunNumber,
}

impl Job {
    /// Claims the task as its worker or its reviewer. A worker's claim also prepares the worktree.
    pub fn claim(&mut self) -> Result<TaskJob<'_>, JobFailure> {
        let task_id = self.spec.subject.task_id().cloned();
        let task_id =
            task_id.ok_or_else(|| Error::internal("A job without a task made a claim."))?;
        let as_reviewer = self.spec.role == AgentRole::Reviewer;
        let args = ClaimArgs {
            namespace_id: self.namespace.id.clone(),
            task_id: task_id.clone(),
            agent_id: self.attempt.agent_id.to_string(),
            role: Some(if as_reviewer {
                ClaimRole::Reviewer
            } else {
                ClaimRole::Worker
            }),
            spawned: true,
            ..ClaimArgs::default()
        };
        self.begins(Activity::Preparing);
        let claimed = match task::claim(&self.cx, args.clone()) {
            Ok(Claim::Taken(claimed)) => claimed,
            Ok(Claim::Nothing { .. }) => return Err(self.superseded()),
            Err(error) if error.fault.is_none() && self.is_taken(&args)? => {
                return Err(self.superseded());
            }
            Err(error) => return Err(error.into()),
        };
        self.has_claimed = true;
        let mut briefing = claimed.briefing;
        let persona = self.spec.persona.clone();
        // A worker's briefing already begins with the prompt of the task's own worker.
        if let Some(worker_id) =
            persona.filter(|id| as_reviewer || *id != claimed.task.assigned_worker)
        {
            let prompt_args = PromptArgs {
                namespace_id: args.namespace_id,
                worker_id,
                task_id,
                as_reviewer,
                ..PromptArgs::default()
            };
            briefing = format!(
                "{}\n\n{briefing}",
                task::prompt(&self.cx, prompt_args)?.prompt
            );
        }
        Ok(TaskJob {
            last_check_at_start: self.cx.store.read(|db| db.latest_check_run())?,
            job: self,
            task: claimed.task,
            briefing,
        })
    }

    /// Returns whether a claim was refused because the task is no longer available to the runner.
    /// A workflow run's task is never available in that sense, so its refusal stays an error.
    fn is_taken(&self, args: &ClaimArgs) -> Result<bool> {
        let facts = ProjectFacts::read(&self.cx, &self.namespace)?;
        let situation = self
            .cx
            .store
            .read(|db| facts.situation(db, &db.task(&args.namespace_id, &args.task_id)?))?;
        let is_available = match self.spec.role {
            AgentRole::Reviewer => matches!(situation, Situation::Reviewable { .. }),
            _ => matches!(situation, Situation::Startable),
        };
        Ok(!is_available && self.cx.caller.workflow_run_id().is_none())
    }
}

impl TaskJob<'_> {
    /// Creates a request to change the task on behalf of the job's agent.
    pub(super) fn request<'c>(&self, cx: &'c Context) -> Result<TransitionRequest<'c>> {
        let request = TransitionRequest::new(cx, &self.task.namespace_id, &self.task.id)?;
        Ok(request.by_agent(Some(self.job.attempt.agent_id.clone())))
    }
}
