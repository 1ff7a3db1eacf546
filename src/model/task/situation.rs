//! Determines a task's situation: whether it can be claimed, is being worked on, is blocked or is
//! finished.
//!
//! Claims, the `start` transition, the runner and every view all call `situation`, so they always
//! agree. `ops::situation` collects the facts that it needs.

use std::time::Duration;

use serde::Serialize;

use super::blocker::{Blocker, Hold, HoldState, StaleCause};
use super::record::Task;
use crate::model::{AgentId, State, TaskId, Timestamp, WorkerId};

/// What is happening with a task right now.
#[derive(Clone, Debug)]
pub enum Situation {
    /// A worker can claim the task.
    Startable,
    /// A reviewer can claim the task. If `is_approved`, the task has already passed its review but
    /// its landing was interrupted; the next landing on the branch will include it.
    Reviewable { is_approved: bool },
    /// An agent, or agentflow itself, is working on the task.
    Working(WorkInProgress),
    /// The task cannot make progress.
    Blocked(Blocker),
    /// The task is done or cancelled.
    Finished,
}

/// Who is working on a task, and since when.
#[derive(Clone, Debug)]
pub struct WorkInProgress {
    /// The task's owner or, if the task is in review, its reviewer.
    pub agent: Option<AgentId>,
    /// What agentflow itself is running for the task, if anything.
    pub server_activity: Option<ServerActivity>,
    pub since: Timestamp,
}

/// Work that agentflow itself, and not an agent, does for a task. A task is never stale during such
/// work.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ServerActivity {
    /// Running the setup commands in the task's worktree.
    Setup,
    /// Running git hooks.
    Hook,
    /// Running the project's checks.
    Check,
    /// Landing the task on the DAG's branch.
    Landing,
    /// Running the steps of the workflow run that holds the task.
    Workflow,
}

/// Everything outside the task's own record that affects its situation.
#[derive(Clone, Debug, Default)]
pub struct SituationFacts {
    pub now: Timestamp,
    /// How long an owner or a reviewer may be inactive before it is considered gone.
    pub stale_after: Duration,
    pub has_dag: bool,
    pub worker_is_registered: bool,
    /// The task's dependencies that are cancelled or do not exist.
    pub dead_dependencies: Vec<TaskId>,
    /// The workflow's hold on the task, if there is one.
    pub hold: Option<Hold>,
    /// What agentflow itself is running for the task, and when that started.
    pub server_activity: Option<(ServerActivity, Timestamp)>,
    /// Whether the landing queue contains an approval of the task.
    pub is_approved: bool,
    /// If the DAG's branch is red (it fails the checks on its own), the time when that was found.
    pub red_since: Option<Timestamp>,
    /// The time of the latest commit on the task's branch, if there has been one since the task
    /// started.
    pub last_commit_at: Option<Timestamp>,
    /// Whether the process that spawned the task's worker or reviewer has died.
    pub is_abandoned: bool,
}

/// Returns the situation of `task`. If several blockers apply, only the most important is returned.
pub fn situation(task: &Task, facts: &SituationFacts) -> Situation {
    if task.state.is_final() {
        return Situation::Finished;
    } else if let Some(reason) = &task.parked {
        return Situation::Blocked(Blocker::Parked(reason.clone()));
    } else if let Some(question) = task.open_question() {
        return Situation::Blocked(Blocker::Question(question.to_owned()));
    }
    match task.state {
        State::Executing => executing(task, facts),
        State::ReviewPending => in_review(task, facts),
        _ => waiting(task, facts),
    }
}

/// Returns the blocker for a task that has no DAG, no worker or an unregistered worker.
///
/// The result is the same for all waiting tasks with the same DAG and worker, so views can call
/// this once for thousands of tasks.
pub fn assignment_blocker(
    has_dag: bool,
    worker: &WorkerId,
    is_registered: bool,
) -> Option<Blocker> {
    match worker.non_empty() {
        _ if !has_dag => Some(Blocker::NoDag),
        None => Some(Blocker::NoWorker),
        Some(worker) => (!is_registered).then(|| Blocker::UnknownWorker(worker.clone())),
    }
}

/// Returns the situation of a task that is `assigned` or `rework_needed`.
fn waiting(task: &Task, facts: &SituationFacts) -> Situation {
    // On a red branch, only tasks that might fix it can start: a sync with the base branch, a
    // revert, or a task that was added after the branch became red.
    let may_fix_branch = |red_since| {
        task.work.merges_base || task.work.reverts.is_some() || task.created_at > red_since
    };
    let blocker = if let Some(blocker) = assignment_blocker(
        facts.has_dag,
        &task.assigned_worker,
        facts.worker_is_registered,
    ) {
        blocker
    } else if !facts.dead_dependencies.is_empty() {
        Blocker::DeadDependencies(facts.dead_dependencies.clone())
    } else if !task.blocked_by.is_empty() {
        Blocker::Dependencies(task.blocked_by.clone())
    } else if let Some(hold) = facts.hold.as_ref().filter(|hold| hold.spawns_agent) {
        Blocker::Held(Box::new(hold.clone()))
    } else if facts.red_since.is_some_and(|since| !may_fix_branch(since)) {
        Blocker::Red
    } else {
        return facts
            .server_activity
            .map_or(Situation::Startable, |activity| busy(None, activity));
    };
    Situation::Blocked(blocker)
}

/// Returns the situation of an executing task, which is either being worked on or stale.
fn executing(task: &Task, facts: &SituationFacts) -> Situation {
    let agent = task.agent().cloned();
    let owner = task.work.owner.as_ref();
    if let Some(activity) = facts.server_activity {
        return busy(agent, activity);
    }
    let seen_at = owner
        .map_or(task.updated_at, |owner| owner.seen_at)
        .max(facts.last_commit_at.unwrap_or_default());
    let cause = match owner.and_then(|owner| owner.report.failure_status()) {
        Some(status) => StaleCause::Reported(status.to_owned()),
        None if facts.is_abandoned => StaleCause::RunnerDied,
        None if facts.now.since(seen_at) > facts.stale_after => {
            StaleCause::Inactive(facts.now.since(seen_at))
        }
        None => {
            let since = owner.map_or(task.updated_at, |owner| owner.since);
            return Situation::Working(WorkInProgress {
                agent,
                server_activity: None,
                since,
            });
        }
    };
    Situation::Blocked(Blocker::Stale {
        since: seen_at,
        cause,
    })
}

/// Returns the situation of a task that is `review_pending`.
fn in_review(task: &Task, facts: &SituationFacts) -> Situation {
    let claim = task
        .work
        .review_claim
        .as_ref()
        .filter(|claim| claim.is_active(facts.now, facts.stale_after) && !facts.is_abandoned);
    let agent = claim.map(|claim| claim.agent_id.clone());
    match (facts.server_activity, &facts.hold, claim) {
        (Some(activity), ..) => busy(agent, activity),
        (_, Some(hold), _) if matches!(hold.state, HoldState::Active) => {
            busy(agent, (ServerActivity::Workflow, task.updated_at))
        }
        (_, Some(hold), _) => Situation::Blocked(Blocker::Held(Box::new(hold.clone()))),
        (_, _, Some(claim)) => Situation::Working(WorkInProgress {
            agent,
            server_activity: None,
            since: claim.seen_at,
        }),
        (None, None, None) => Situation::Reviewable {
            is_approved: facts.is_approved,
        },
    }
}

/// Returns the situation of a task for which agentflow itself is running something.
fn busy(agent: Option<AgentId>, (activity, since): (ServerActivity, Timestamp)) -> Situation {
    Situation::Working(WorkInProgress {
        agent,
        server_activity: Some(activity),
        since,
    })
}

impl Situation {
    /// Returns whether the task is making progress or can be claimed, without first needing a
    /// person or another task.
    pub fn can_progress(&self) -> bool {
        match self {
            Self::Startable | Self::Reviewable { .. } | Self::Working(_) => true,
            Self::Blocked(Blocker::Held(hold)) => matches!(hold.state, HoldState::Active),
            Self::Blocked(_) | Self::Finished => false,
        }
    }

    /// Returns what agentflow itself is running for the task, if anything.
    pub fn server_activity(&self) -> Option<ServerActivity> {
        if let Self::Working(work) = self {
            work.server_activity
        } else {
            None
        }
    }

    pub fn blocker(&self) -> Option<&Blocker> {
        if let Self::Blocked(blocker) = self {
            Some(blocker)
        } else {
            None
        }
    }
}
