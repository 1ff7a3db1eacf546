//! The `Role` trait, which says what differs between the planner, a worker, a reviewer and the final
//! review, and the parts of briefings and answers that several roles share.

use super::lifecycle::Job;
use crate::agents::Closing;
use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::{FinishedWork, Verdict};
use crate::model::job::JobFailure;
use crate::model::live_run::Activity;
use crate::model::text::clip;
pub use crate::model::text::command_list;
use crate::model::verification::Assessment;
use crate::model::{BranchName, CommitId, TaskId};
use crate::process::tail;

/// The two closing objects with which a reviewer can end.
pub const VERDICTS: &str =
    r#"{"decision": "pass", "reason": "…"} or {"decision": "rework", "reason": "…"}"#;
/// An agent may have agentflow's tools from the user's own settings.
pub const NO_TOOLS: &str = "If you have agentflow's tools, call none.";
const MAX_VERDICT_BYTES: usize = 32_000;
const MAX_SUMMARY_BYTES: usize = 8_000;
const MAX_REMARK_BYTES: usize = 1_000;
const MAX_REMARKS: usize = 20;

/// What a role contributes to a job. [`Job::ask`] does everything else.
pub trait Role {
    /// What the job learns from the agent.
    type Answer;

    /// What the job shows while the agent runs.
    const ACTIVITY: Activity;

    /// Whether the project's setups run in a temporary checkout before the agent starts.
    const NEEDS_SETUP: bool = false;

    /// Returns where the agent works.
    fn checkout(&self, job: &Job) -> Result<Checkout>;

    fn briefing(&self, job: &Job) -> Result<RoleBriefing>;

    /// Reads the reply of an agent that ended normally, and records in the attempt what should be
    /// kept of it.
    fn read_reply(&self, job: &mut Job, reply: Reply) -> Result<Self::Answer, JobFailure>;
}

/// The directory in which an agent works, and what happens to its changes there.
pub enum Checkout {
    /// The task's worktree, on this branch. The agent's changes are the job's work.
    Editable(Repo, BranchName),
    /// This task's worktree, for reading. Any changes are moved to a ref afterwards.
    Protected(Repo, TaskId),
    /// A new checkout of this commit, which is deleted afterwards.
    Temporary(CommitId),
}

/// What an agent is told.
pub struct RoleBriefing {
    /// The description of the work.
    pub body: String,
    /// The last section, which says how to answer. It must end in prose, so that a program which
    /// only echoes its input gives no closing object.
    pub instructions: String,
    /// The command lines that the agent may run in addition to the checks.
    pub commands: Vec<String>,
}

/// What an agent said when it ended normally. None of it is redacted.
pub struct Reply {
    pub final_message: String,
    pub closing: Closing,
    /// The tool calls for which the agent was denied permission.
    pub denied: Vec<String>,
}

impl Job {
    /// Returns the verdict on `commit` that this job's attempt already has, if any.
    pub(super) fn saved_verdict(&self, commit: &CommitId) -> Option<Verdict> {
        let is_current = self.is_resumed && self.attempt.commit.as_ref() == Some(commit);
        self.attempt.verdict.clone().filter(|_| is_current)
    }

    /// Reads a reviewer's verdict on `commit`, and stores it as the attempt's finished work. Only a
    /// final review has a summary and requirements.
    pub(super) fn read_verdict(
        &mut self,
        reply: &Reply,
        commit: &CommitId,
        is_final: bool,
    ) -> Result<Verdict, JobFailure> {
        let closing = &reply.closing;
        let Some(given) = &closing.verdict else {
            let message = self.secrets.redact(&reply.final_message);
            let ending = tail(&message, 300);
            return Err(JobFailure::failed(format!(
                "The reviewer ended with {ending:?}, and it must end with {VERDICTS}."
            )));
        };
        let mut assessment = Assessment {
            notes: self.storable_remarks(&closing.notes),
            ..Assessment::default()
        };
        if is_final {
            let summary = closing.summary.as_deref().unwrap_or_default();
            assessment.summary = self.storable(summary, MAX_SUMMARY_BYTES);
            assessment.requirements = self.read_requirements(closing);
        }
        let verdict = Verdict {
            decision: given.decision,
            reason: self.storable(&given.reason, MAX_VERDICT_BYTES),
            assessment,
        };
        self.attempt.record_verdict(verdict.clone());
        self.save_finished_work(commit.clone(), FinishedWork::default())?;
        Ok(verdict)
    }

    /// Redacts and truncates an agent's text, so that it can be stored and shown.
    pub(super) fn storable(&self, text: &str, max_bytes: usize) -> String {
        clip(&self.secrets.redact(text), max_bytes).into_owned()
    }

    /// Like [`Self::storable`], for a list of concerns, notes or denied calls.
    pub(super) fn storable_remarks(&self, texts: &[String]) -> Vec<String> {
        let first = texts.iter().take(MAX_REMARKS);
        Vec::from_iter(first.map(|text| self.storable(text, MAX_REMARK_BYTES)))
    }
}
