//! An agent that is about no task, and only reads: a planner, or the final review.

use std::path::Path;

use super::agent::{Agent, Answer};
use super::instructions;
use super::order::Order;
use super::recovery::recover;
use super::setback::Setback;
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::attempt::{AgentRole, Attempt, Outcome};
use crate::ops::Context;

pub struct Consulted {
    pub attempt: Attempt,
    /// A reviewer's answer always has a verdict.
    pub answer: Result<Answer, Setback>,
}

/// Runs it once in `dir`, a checkout that the caller makes and throws away.
pub fn consult(cx: &Context, order: Order, dir: &Path, briefing: &str) -> Result<Consulted> {
    recover(cx, &order.namespace_id)?;
    let mut agent = Agent::enlist(cx, order)?;
    let answer = agent.run(dir, briefing.to_owned(), &mut || false).and_then(|answer| {
        if agent.order.role == AgentRole::Reviewer {
            agent.attempt.note_verdict(instructions::verdict_in(&answer)?);
        }
        Ok(answer)
    });
    let mut attempt =
        Attempt { outcome: Outcome::Succeeded, ended_at: Some(Timestamp::now()), ..agent.attempt.clone() };
    if let Err(setback) = &answer {
        (attempt.outcome, attempt.summary) = (setback.outcome(), setback.why());
    }
    cx.store.write(|tx| tx.save_attempt(&attempt))?;
    Ok(Consulted { attempt, answer })
}
