//! Why a task is, or is not, moving. Claims, `start`, the runner and every view ask here, so they cannot disagree.

use std::time::Duration;

use serde::Serialize;

use super::blocker::{Blocker, Hold, HoldState, Silence};
use super::record::Task;
use crate::model::{AgentId, State, TaskId, Timestamp, WorkerId};

#[derive(Clone, Debug)]
pub enum Situation {
    /// A worker's claim would be given it.
    Startable,
    /// A reviewer's claim would be given it. If it `is_approved`, a pass was cut off, and any landing will take it.
    Reviewable {
        is_approved: bool,
    },
    Working(Doing),
    Blocked(Blocker),
    Finished,
}

#[derive(Clone, Debug)]
pub struct Doing {
    /// The worker or, in review, the reviewer.
    pub agent: Option<AgentId>,
    /// What agentflow itself is running for it.
    pub chore: Option<Chore>,
    pub since: Timestamp,
}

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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Chore {
    Setup,
    Hook,
    Check,
    Landing,
    /// The steps of a run that holds it.
    Workflow,
}

/// All that bears on a task's situation besides its own record.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub now: Timestamp,
    pub stale_after: Duration,
    pub has_dag: bool,
    pub worker_is_registered: bool,
    /// Its dependencies that are cancelled or do not exist.
    pub dead_dependencies: Vec<TaskId>,
    pub hold: Option<Hold>,
    /// With the time it began.
    pub chore: Option<(Chore, Timestamp)>,
    pub is_approved: bool,
    /// Since when its DAG's branch has failed the checks by itself.
    pub red_since: Option<Timestamp>,
    /// When its branch last got a commit, if it has had one since the start.
    pub last_commit_at: Option<Timestamp>,
    /// Its agent was spawned by a process that has died.
    pub is_abandoned: bool,
}

pub fn situation(task: &Task, facts: &Facts) -> Situation {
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

/// What keeps every waiting task of one DAG and worker from starting, so that views can judge those by the thousand.
pub fn staffing(has_dag: bool, worker: &WorkerId, is_registered: bool) -> Option<Blocker> {
    match worker.given() {
        _ if !has_dag => Some(Blocker::NoDag),
        None => Some(Blocker::NoWorker),
        Some(worker) => (!is_registered).then(|| Blocker::UnknownWorker(worker.clone())),
    }
}

fn waiting(task: &Task, facts: &Facts) -> Situation {
    let may_mend = |red_since| {
        task.work.merges_base || task.work.reverts.is_some() || task.created_at > red_since
    };
    let blocker = if let Some(blocker) = staffing(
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
    } else if facts.red_since.is_some_and(|since| !may_mend(since)) {
        Blocker::Red
    } else {
        return facts
            .chore
            .map_or(Situation::Startable, |chore| busy(None, chore));
    };
    Situation::Blocked(blocker)
}

fn executing(task: &Task, facts: &Facts) -> Situation {
    let (agent, holder) = (task.agent().cloned(), task.work.holder.as_ref());
    if let Some(chore) = facts.chore {
        return busy(agent, chore);
    }
    let seen_at = holder
        .map_or(task.updated_at, |holder| holder.seen_at)
        .max(facts.last_commit_at.unwrap_or_default());
    let silence = match holder.and_then(|holder| holder.report.loss()) {
        Some(status) => Silence::Reported(status.to_owned()),
        None if facts.is_abandoned => Silence::Abandoned,
        None if facts.now.since(seen_at) > facts.stale_after => {
            Silence::Lasting(facts.now.since(seen_at))
        }
        None => {
            let since = holder.map_or(task.updated_at, |holder| holder.since);
            return Situation::Working(Doing {
                agent,
                chore: None,
                since,
            });
        }
    };
    Situation::Blocked(Blocker::Stale {
        since: seen_at,
        silence,
    })
}

fn in_review(task: &Task, facts: &Facts) -> Situation {
    let claim = task
        .work
        .review_claim
        .as_ref()
        .filter(|claim| claim.stands(facts.now, facts.stale_after));
    let agent = claim.map(|claim| claim.agent_id.clone());
    match (facts.chore, &facts.hold, claim) {
        (Some(chore), ..) => busy(agent, chore),
        (_, Some(hold), _) if matches!(hold.state, HoldState::Moving) => {
            busy(agent, (Chore::Workflow, task.updated_at))
        }
        (_, Some(hold), _) => Situation::Blocked(Blocker::Held(Box::new(hold.clone()))),
        (_, _, Some(claim)) => Situation::Working(Doing {
            agent,
            chore: None,
            since: claim.seen_at,
        }),
        (None, None, None) => Situation::Reviewable {
            is_approved: facts.is_approved,
        },
    }
}

fn busy(agent: Option<AgentId>, (chore, since): (Chore, Timestamp)) -> Situation {
    Situation::Working(Doing {
        agent,
        chore: Some(chore),
        since,
    })
}

impl Situation {
    /// Whether it goes on, or can be taken, with no person and no other task needed first.
    pub fn can_move(&self) -> bool {
        match self {
            Self::Startable | Self::Reviewable { .. } | Self::Working(_) => true,
            Self::Blocked(Blocker::Held(hold)) => matches!(hold.state, HoldState::Moving),
            Self::Blocked(_) | Self::Finished => false,
        }
    }

    pub fn chore(&self) -> Option<Chore> {
        if let Self::Working(doing) = self {
            doing.chore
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
