//! Who may make a transition: the table's rule, fencing, four eyes, and a verdict only on the commit that was seen.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::Task;
use crate::error::{Code, Error, Result};
use crate::model::text::{command_on, some_of};
use crate::model::{AgentId, Role, State, Timestamp, Transition};

/// The fewest characters of a commit id that a verdict may give.
const SHORTEST_COMMIT: usize = 7;

/// What a caller says of itself. With no agent the Go release's rules apply, which fence nobody off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mover {
    pub agent: Option<AgentId>,
    /// The id, or the start of it, of the commit that a verdict is on.
    pub commit: Option<String>,
}

impl Mover {
    /// Refuses unless this caller may make `transition`. `lapse` is how long a silent reviewer keeps its claim.
    pub fn admit(
        &self,
        task: &Task,
        transition: Transition,
        now: Timestamp,
        lapse: Duration,
    ) -> Result<()> {
        if let Some(agent) = self.agent.as_ref().filter(|_| !task.state.is_final()) {
            fence(agent, task, transition, now, lapse)?;
        }
        if !task.allows(transition) {
            return Err(out_of_order(task, transition));
        }
        match &self.commit {
            Some(commit) if transition.rule().role == Role::Reviewer => guard_commit(task, commit),
            _ => Ok(()),
        }
    }
}

fn fence(
    agent: &AgentId,
    task: &Task,
    transition: Transition,
    now: Timestamp,
    lapse: Duration,
) -> Result<()> {
    let superseded = |why: &str| {
        let hint = "Stop working on it; nothing was lost. task_claim gives you your next task.";
        Err(Error::new(
            Code::Superseded,
            format!("The task {:?} {why}.", &*task.id),
            hint,
        ))
    };
    let (role, work) = (transition.rule().role, &task.work);
    if role == Role::Reviewer && task.state == State::ReviewPending {
        if transition == Transition::Pass && task.is_work_of(agent) {
            let hint =
                "Leave it to another agent, which takes it with task_claim {role: \"reviewer\"}.";
            return Err(Error::new(
                Code::WrongRole,
                "An agent cannot pass its own work.",
                hint,
            ));
        }
        if work
            .review_claim
            .as_ref()
            .is_some_and(|claim| claim.stands(now, lapse) && claim.agent_id != *agent)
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
                return superseded("has another commit under review now");
            }
            Some(_) => return Ok(()),
            None => {}
        }
    }
    let is_held_by_another =
        role == Role::Worker && task.agent().is_some_and(|holder| holder != agent);
    if is_held_by_another || work.former_agents.contains(agent) {
        return superseded(&format!("is not held by {:?} now", &**agent));
    }
    Ok(())
}

fn guard_commit(task: &Task, named: &str) -> Result<()> {
    let named = named.trim().to_lowercase();
    match &task.work.review {
        Some(review) if *review.commit == named => Ok(()),
        _ if named.len() < SHORTEST_COMMIT => Err(Error::invalid(
            "commit is too short to name a commit.",
            "Give the task's review.commit.",
        )),
        Some(review) if !review.commit.starts_with(&named) => {
            let message = format!("The commit under review is {}, not {named}.", review.commit);
            let refusal = Error::new(
                Code::Superseded,
                message,
                "Review that one: task_get and task_diff show it.",
            );
            Err(refusal.for_person(format!(
                "Review that one: `{}` shows it.",
                command_on("show", &task.id, "")
            )))
        }
        _ => Ok(()),
    }
}

fn out_of_order(task: &Task, transition: Transition) -> Error {
    let message = format!(
        "The task {:?} is {}, so it cannot {transition}.",
        &*task.id, task.state
    );
    let hint = match (task.state, transition) {
        (State::Done | State::Cancelled, _) => return task.finality(message),
        (State::ReviewPending, Transition::Submit) => {
            "It is submitted already; a reviewer takes it from here.".to_owned()
        }
        (State::Assigned | State::ReworkNeeded, Transition::Submit) => {
            "Take it first, with task_claim.".to_owned()
        }
        _ => format!(
            "From here it can go: {}.",
            some_of(task.offered_transitions().map(|rule| rule.transition))
        ),
    };
    let person_hint = format!(
        "`{}` shows where it stands.",
        command_on("show", &task.id, "")
    );
    Error::new(Code::InvalidTransition, message, hint).for_person(person_hint)
}

impl Task {
    pub fn guard_unfinished(&self) -> Result<()> {
        if self.state.is_final() {
            return Err(self.finality(format!(
                "The task {:?} is {}, which is final.",
                &*self.id, self.state
            )));
        }
        Ok(())
    }

    fn finality(&self, message: String) -> Error {
        Error::new(
            Code::InvalidTransition,
            message,
            "That is final. Plan further work with task_create.",
        )
        .for_person("That is final. Plan further work with `agentflow task add TITLE`.")
    }
}
