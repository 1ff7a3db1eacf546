//! The stored record of a task. `Task` contains what was planned and the current state. Its `Work`
//! contains what the server records while agents work on it: the owner, the worktree, the launch
//! ticket and the submission.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::owner::{Owner, ReviewClaim};
use crate::error::Fault;
use crate::model::flag::Flag;
use crate::model::text::clip;
use crate::model::{
    AgentId, BranchName, CommitId, DagId, Metadata, NamespaceId, Rule, State, TaskId, Timestamp,
    Transition, WorkerId,
};

/// One piece of work in a DAG.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub title: String,
    pub description: String,
    pub state: State,
    pub assigned_worker: WorkerId,
    pub acceptance_criteria: Vec<String>,
    /// The files that the task is expected to change. The runner uses them to keep tasks apart.
    pub output_files: Vec<String>,
    pub depends_on: Vec<TaskId>,
    /// The dependencies that are not done, in the order of `depends_on`. The store keeps this up to
    /// date.
    #[serde(skip)]
    pub blocked_by: Vec<TaskId>,
    pub tags: Vec<String>,
    /// The urgency. A task with a higher number starts first.
    pub priority: i64,
    pub estimated_hours: f64,
    /// How many times the task has been sent back for rework.
    pub review_cycle: u32,
    /// The reason why the task is parked, if it is. A parked task is set aside, and claims skip it.
    pub parked: Option<String>,
    /// The worker's question, until a person answers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The keys that callers have set. The server's own data is in `work`.
    pub metadata: Metadata,
    pub work: Work,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// A rough classification of a task that depends only on the task's own record.
///
/// The store indexes and counts tasks by stage, so that the full `Situation` has to be computed for
/// only a few tasks. Lists of waiting tasks are sorted in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::FromRepr)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Stage {
    /// Waiting to start, with no unfinished dependency and no open question.
    Ready = 0,
    /// Set aside until someone retries it.
    Parked = 1,
    /// Waiting for a dependency, or for the answer to a question.
    Blocked = 2,
    /// Executing or in review.
    Running = 3,
    /// Done or cancelled.
    Finished = 4,
}

impl Task {
    pub fn stage(&self) -> Stage {
        match self.state {
            State::Done | State::Cancelled => Stage::Finished,
            _ if self.parked.is_some() => Stage::Parked,
            State::Executing | State::ReviewPending => Stage::Running,
            _ if self.blocked_by.is_empty() && self.question.is_none() => Stage::Ready,
            _ => Stage::Blocked,
        }
    }

    /// Returns whether the state machine allows `transition` from the task's current state.
    pub fn allows(&self, transition: Transition) -> bool {
        transition.rule().allows(self.state, self.needs_release())
    }

    /// Returns the transitions that replies suggest for this task.
    pub fn offered_transitions(&self) -> impl Iterator<Item = &'static Rule> + use<> {
        Rule::offered(self.state, self.needs_release())
    }

    /// Returns whether the latest submission was sent back by a reviewer, so that a person may
    /// still pass it. A submission that failed to land cannot be overruled.
    pub fn can_be_overruled(&self) -> bool {
        let was_sent_back =
            |review: &Review| review.was_sent_back || self.state == State::ReworkNeeded;
        !self.state.is_final()
            && self.work.failed_landing.is_none()
            && self.work.review.as_ref().is_some_and(was_sent_back)
    }

    /// Returns whether there is a message that an agent which started at `time` has not seen.
    pub fn has_message_after(&self, time: Timestamp) -> bool {
        self.work.messages.iter().any(|message| message.at > time)
    }

    /// Returns whether the task is done without having changed any file.
    pub fn changed_nothing(&self) -> bool {
        let is_empty = |review: &Review| review.changes_nothing || review.is_empty();
        self.state == State::Done && self.work.review.as_ref().is_some_and(is_empty)
    }

    /// Returns whether the task is parked, has an open question or has an agent. Such a task can be
    /// reassigned even before it has started.
    fn needs_release(&self) -> bool {
        self.parked.is_some() || self.question.is_some() || self.agent().is_some()
    }

    /// Returns the agent that owns the task, or that owned it last.
    pub fn agent(&self) -> Option<&AgentId> {
        self.work.owner.as_ref()?.agent.as_ref()
    }

    /// Returns whether this agent owns the task or submitted it. Such an agent may not pass it.
    pub fn is_work_of(&self, agent: &AgentId) -> bool {
        self.agent() == Some(agent) || self.submitter() == Some(agent)
    }

    /// Returns the agent that made the latest submission.
    pub fn submitter(&self) -> Option<&AgentId> {
        self.work.review.as_ref()?.submitted_by.as_ref()
    }
}

/// The few fields of a task that overviews list. The store can read them without loading the whole
/// record.
#[derive(Clone, Debug)]
pub struct TaskLine {
    pub id: TaskId,
    pub dag_id: DagId,
    pub title: String,
    pub state: State,
    pub stage: Stage,
    pub assigned_worker: WorkerId,
    pub priority: i64,
    pub blocked_by: Vec<TaskId>,
    pub parked: Option<String>,
}

/// What the server records about the work on a task. Callers cannot set these fields directly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The agent that is working on the task, or that worked on it last.
    #[serde(rename = "holder")]
    pub owner: Option<Owner>,
    /// The agents that once owned the task and no longer do. Their calls are refused.
    pub former_agents: Vec<AgentId>,
    pub checkout: Option<Checkout>,
    pub ticket: Option<Ticket>,
    /// The latest submission.
    pub review: Option<Review>,
    /// The reviewer that has claimed the submission.
    pub review_claim: Option<ReviewClaim>,
    /// The commit that each reviewer last claimed. It prevents a reviewer from passing a newer
    /// commit that it has not seen.
    pub claimed_commits: BTreeMap<AgentId, CommitId>,
    /// Why the task last failed to land. While this is set, the DAG's branch must be merged into
    /// the task's branch before the next submission, which clears it.
    pub failed_landing: Option<FailedLanding>,
    /// The latest failures of checks that the task's work caused, oldest first. A reviewer is told
    /// of them, because a check can be made to pass by weakening it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    /// The answered questions, oldest first.
    pub answers: Vec<AnsweredQuestion>,
    /// The messages for the task's next agents, oldest first. A submission clears those that its
    /// worker was given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// Whether `dag_sync` created this task to merge the base branch into the DAG's branch.
    pub merges_base: bool,
    /// For such a sync task, the tip of the base branch when the task was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_to_merge: Option<CommitId>,
    /// The remote-tracking branch that `base_to_merge` was fetched from, if the sync is for a pull
    /// request. The task then merges that commit instead of the local base branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_to_merge: Option<String>,
    /// The task whose changes this task is meant to undo.
    pub reverts: Option<TaskId>,
    /// The first commit on the DAG's branch that contained the task's work.
    pub landed_commit: Option<CommitId>,
    /// The commit on the DAG's branch after which the task's own commits start. It is set only for
    /// a task that was imported from the Go release while it was in progress.
    #[serde(rename = "began_at")]
    pub start_commit: Option<CommitId>,
}

impl Work {
    /// Records a failed check by the first line of its message, which names it, and the end of its
    /// output. It replaces an earlier failure with the same first line.
    pub(super) fn add_failed_check(&mut self, message: &str) {
        const MAX_FAILURES: usize = 10;
        const MAX_LINES: usize = 15;
        const MAX_LINE_BYTES: usize = 200;
        let mut lines = Vec::from_iter(message.lines().map(|line| clip(line, MAX_LINE_BYTES)));
        if lines.len() > MAX_LINES {
            lines.splice(1..=lines.len() - MAX_LINES, ["[…]".into()]);
        }
        let failure = lines.join("\n");
        let failures = &mut self.failed_checks;
        failures.retain(|earlier| earlier.lines().next() != failure.lines().next());
        failures.push(failure);
        failures.drain(..failures.len().saturating_sub(MAX_FAILURES));
    }

    /// Returns the name of the branch that a sync task merges, in a DAG with this `base`.
    pub fn sync_source<'a>(&'a self, base: &'a BranchName) -> &'a str {
        self.remote_to_merge.as_deref().unwrap_or(base)
    }

    /// Returns the submitted commit, if finding it on the DAG's branch would show that the task has
    /// landed. Returns `None` for an empty submission, and for a task that commits directly to the
    /// DAG's branch.
    pub fn own_commit(&self) -> Option<&CommitId> {
        let checkout = self.checkout.as_ref()?;
        let review = self.review.as_ref()?;
        (!checkout.is_shared() && !review.is_empty()).then_some(&review.commit)
    }
}

/// The git worktree in which a task is done, and the branches that are involved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    /// The DAG's branch, on which the task will land.
    pub branch: BranchName,
    pub base_branch: BranchName,
    /// The task's private branch. It is `None` for a task that was imported from the Go release
    /// while it was in progress. Such a task works directly on the DAG's branch, in a shared
    /// worktree.
    pub task_branch: Option<BranchName>,
    pub repo_path: PathBuf,
    pub worktree_path: PathBuf,
    /// The worktree's `HEAD` when it was last prepared.
    pub head_sha: Option<CommitId>,
    /// Whether the worktree was `clean` or `dirty` when it was last prepared.
    #[serde(default)]
    pub status: String,
}

impl Checkout {
    /// Returns whether the task works directly on the DAG's branch, without a private branch.
    pub fn is_shared(&self) -> bool {
        self.task_branch.is_none()
    }

    /// Returns the branch that should be checked out in the worktree.
    pub fn working_branch(&self) -> &BranchName {
        self.task_branch.as_ref().unwrap_or(&self.branch)
    }
}

/// A launch ticket: a single-use token for starting a task. It is for agents that cannot claim
/// tasks themselves. The leader gets the ticket from `task_prepare_start`, spawns the agent, and
/// then sends the ticket with the `start` transition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub value: String,
    pub state: TicketState,
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TicketState {
    /// The ticket has not been used yet.
    Issued,
    /// The task was started with this ticket.
    Consumed,
    /// The task was started without this ticket, by a claim.
    Voided,
}

impl Ticket {
    /// Returns whether the ticket is unused and has not expired.
    pub fn is_valid(&self, now: Timestamp) -> bool {
        self.state == TicketState::Issued && now <= self.expires_at
    }
}

/// A submission: the commit that a worker has submitted for review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub commit: CommitId,
    /// The commit of the DAG's branch that the task's commits are based on. It is `None` for a
    /// submission that was made with the Go release.
    pub base: Option<CommitId>,
    pub submitted_by: Option<AgentId>,
    /// The changed files, as one line of text for the briefings of dependent tasks.
    #[serde(default)]
    pub files: String,
    /// The squash commit that represents the submission on the DAG's branch. It is recorded before
    /// the branch moves. A squash commit does not descend from the submitted commit, so after a
    /// crash there would be no other way to tell that the task has landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub squash: Option<CommitId>,
    /// Whether the DAG's branch already contained the commit when it was submitted. In that case,
    /// finding the commit on the branch does not show that the task passed its review.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped_review: bool,
    /// Whether the commit has the same files as `base`, even if the task made commits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_nothing: bool,
    /// Whether a reviewer has sent this submission back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_sent_back: bool,
    /// The most serious flags of the submission.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<Flag>,
    /// Whether the task's earlier commits hold a secret or a large file that `commit` lacks, so
    /// that they must not land.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_squash: bool,
}

impl Review {
    /// Creates the record of a submission of which only the commit is known.
    pub fn of(commit: CommitId) -> Self {
        Self {
            commit,
            base: None,
            submitted_by: None,
            files: String::new(),
            squash: None,
            skipped_review: false,
            changes_nothing: false,
            was_sent_back: false,
            flags: Vec::new(),
            must_squash: false,
        }
    }

    /// Returns whether the task has no commits of its own.
    pub fn is_empty(&self) -> bool {
        self.base.as_ref() == Some(&self.commit)
    }

    /// Returns the submitted commit and its squash commit, if there is one. A branch that contains
    /// either of them contains the work.
    pub fn equivalent_commits(&self) -> impl Iterator<Item = &CommitId> {
        std::iter::once(&self.commit).chain(&self.squash)
    }
}

/// The record of a submission that passed its review but could not land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedLanding {
    pub cause: LandingFailure,
    /// Whether other work had landed on the DAG's branch since the task's branch was last updated
    /// from it.
    #[serde(default)]
    pub branch_had_moved: bool,
}

impl FailedLanding {
    /// Returns whether the submission lost a race with other work, or is wrong by itself.
    pub fn fault(&self) -> Fault {
        if self.branch_had_moved {
            Fault::Race
        } else {
            Fault::Task
        }
    }
}

/// Why a submission could not land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LandingFailure {
    /// These files have merge conflicts.
    Conflict(Vec<String>),
    /// A check failed with this output.
    CheckFailed(String),
}

/// What a person or a leader said when they retried, reassigned, approved or denied a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The text, exactly as it was written.
    pub text: String,
    pub at: Timestamp,
}

/// A worker's question, and a person's answer to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AnsweredQuestion {
    pub question: String,
    pub answer: String,
}
