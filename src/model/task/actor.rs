//! Decides whether a caller may make a transition. Besides the state machine's table, there are
//! four rules:
//!
//! - An agent that no longer owns a task cannot act on it. This is known as fencing.
//! - An agent cannot pass its own work.
//! - Only the reviewer that has claimed a submission can give a verdict on it.
//! - A verdict must be about the commit that is under review now.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::Task;
use crate::error::{Action, Audience, Code, Error, Result};
use crate::model::text::{cli_command, short_list};
use crate::model::{AgentId, Role, State, Timestamp, Transition};

/// The minimum length of an abbreviated commit id in a verdict.
const MIN_COMMIT_CHARS: usize = 7;

/// The caller that makes a transition, as it identifies itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TransitionActor {
    /// The calling agent. If this is `None`, the rules about agents are skipped, as in the Go
    /// release.
    pub agent: Option<AgentId>,
    /// The full or abbreviated id of the commit that a verdict is about.
    pub commit: Option<String>,
}

impl TransitionActor {
    /// Returns an error unless this caller may make `transition` on `task`. `claim_timeout` is how
    /// long an inactive reviewer keeps its claim.
    pub fn check_allowed(
        &self,
        task: &Task,
        transition: Transition,
        now: Timestamp,
        claim_timeout: Duration,
    ) -> Result<()> {
        if let Some(agent) = self.agent.as_ref().filter(|_| !task.state.is_final()) {
            check_agent(agent, task, transition, now, claim_timeout)?;
        }
        if !task.allows(transition) {
            return Err(invalid_transition_error(task, transition));
        }
        match &self.commit {
            Some(commit) if transition.rule().role == Role::Reviewer => check_commit(task, commit),
            _ => Ok(()),
        }
    }
}

/// Applies the rules about which agent may act on the task.
fn check_agent(
    agent: &AgentId,
    task: &Task,
    transition: Transition,
    now: Timestamp,
    claim_timeout: Duration,
) -> Result<()> {
    let superseded = |reason: &str| {
        let hint =
            "Stop working on this task. No work was lost. Call task_claim to get your next task.";
        Err(Error::new(
            Code::Superseded,
            format!("The task {:?} {reason}.", &*task.id),
            hint,
        ))
    };
    let role = transition.rule().role;
    let work = &task.work;
    if role == Role::Reviewer && task.state == State::ReviewPending {
        if transition == Transition::Pass && task.is_work_of(agent) {
            let hint = "Leave the review to another agent, which can claim it with task_claim \
                {role: \"reviewer\"}.";
            return Err(Error::new(
                Code::WrongRole,
                "An agent cannot pass its own work.",
                hint,
            ));
        }
        if work
            .review_claim
            .as_ref()
            .is_some_and(|claim| claim.is_active(now, claim_timeout) && claim.agent_id != *agent)
        {
            return superseded("is being reviewed by another agent");
        }
        match work.claimed_commits.get(agent) {
            Some(commit)
                if work
                    .review
                    .as_ref()
                    .is_some_and(|review| review.commit != *commit) =>
            {
                return superseded(
                    "has a different commit under review than the one that you claimed",
                );
            }
            // The agent claimed the current commit for review, so it may give a verdict even if it
            // once owned the task.
            Some(_) => return Ok(()),
            None => {}
        }
    }
    let is_owned_by_another =
        role == Role::Worker && task.agent().is_some_and(|owner| owner != agent);
    if is_owned_by_another || work.former_agents.contains(agent) {
        return superseded(&format!(
            "is not currently owned by the agent {:?}",
            &**agent
        ));
    }
    Ok(())
}

/// Returns an error unless `named` is the id of the commit under review, or a prefix of that id.
fn check_commit(task: &Task, named: &str) -> Result<()> {
    let named = named.trim().to_lowercase();
    match &task.work.review {
        Some(review) if *review.commit == named => Ok(()),
        _ if named.len() < MIN_COMMIT_CHARS => Err(Error::invalid(
            "The commit argument is too short to identify a commit.",
            "Use the value of the task's review.commit.",
        )),
        Some(review) if !review.commit.starts_with(&named) => {
            let message = format!("The commit under review is {}, not {named}.", review.commit);
            let refusal = Error::new(
                Code::Superseded,
                message,
                Action::ShowTask {
                    task_id: task.id.to_string(),
                }
                .introduced_by("Review the current commit. To see it,"),
            );
            Err(refusal.with_person_hint(format!(
                "Review the current commit. Run `{}` to see it.",
                cli_command("show", &task.id, "")
            )))
        }
        _ => Ok(()),
    }
}

/// Builds the error for a transition that is not possible from the task's current state.
///
/// The message must not contain "not allowed". Clients of the Go release take that phrase to mean
/// that the caller has the wrong role.
fn invalid_transition_error(task: &Task, transition: Transition) -> Error {
    let message = format!(
        "The task {:?} is {}, so the transition {transition} is not possible.",
        &*task.id, task.state
    );
    let hint = match (task.state, transition) {
        (State::Done | State::Cancelled, _) => return task.final_state_error(message),
        (State::ReviewPending, Transition::Submit) => {
            "The task has already been submitted. The next step is a review.".to_owned()
        }
        (State::Assigned | State::ReworkNeeded, Transition::Submit) => {
            "Claim the task with task_claim before you submit it.".to_owned()
        }
        _ => format!(
            "Use one of these transitions instead: {}.",
            short_list(task.offered_transitions().map(|rule| rule.transition))
        ),
    };
    let show = Action::ShowTask {
        task_id: task.id.to_string(),
    };
    let person_hint = show
        .introduced_by("To see the task's current state,")
        .render(Audience::Person);
    Error::new(Code::InvalidTransition, message, hint).with_person_hint(person_hint)
}

impl Task {
    /// Returns an error if the task is done or cancelled.
    pub fn guard_unfinished(&self) -> Result<()> {
        if self.state.is_final() {
            return Err(self.final_state_error(format!(
                "The task {:?} is {}, which is a final state.",
                &*self.id, self.state
            )));
        }
        Ok(())
    }

    /// Builds the error for a call that tries to change a finished task.
    fn final_state_error(&self, message: String) -> Error {
        Error::new(
            Code::InvalidTransition,
            message,
            Action::AddTask { dag_id: None }
                .introduced_by("A finished task cannot be changed. For further work,"),
        )
    }
}
