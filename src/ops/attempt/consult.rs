//! An agent that is about no task, and only reads: a planner, or the final review.

use super::agent::{Agent, Answer};
use super::instructions;
use super::order::Order;
use super::recovery::recover;
use super::set_aside::scratch_path;
use super::setback::Setback;
use crate::error::Result;
use crate::git::KeepList;
use crate::model::attempt::{AgentRole, Attempt, Outcome};
use crate::model::{CommitId, Timestamp};
use crate::ops::Context;
use crate::ops::base::project;

pub struct Consulted {
    /// A reviewer's has a verdict, if it answered.
    pub attempt: Attempt,
    pub answer: Result<Answer, Setback>,
}

/// Runs it once, in a checkout of `commit` that is thrown away with whatever it did there.
pub fn consult(cx: &Context, order: Order, commit: &CommitId, briefing: &str) -> Result<Consulted> {
    recover(cx, &order.namespace_id)?;
    let namespace = cx.store.read(|db| db.namespace(&order.namespace_id))?;
    let repo = project::repo(cx, &namespace)?;
    let mut agent = Agent::enlist(cx, order)?;
    let dir = scratch_path(&namespace, &repo, &agent.attempt);
    let answer = match repo.clean_checkout(
        &dir,
        commit,
        KeepList {
            copy: &agent.order.runtime.copy,
            cache: &[],
        },
    ) {
        Ok(_) => agent.run(&dir, briefing.to_owned(), &mut || false),
        Err(_) if agent.is_told_to_stop() => Err(Setback::Interrupted),
        Err(refusal) => Err(Setback::of_refusal(refusal)),
    };
    let answer = answer.and_then(|answer| {
        if agent.order.role == AgentRole::Reviewer {
            agent
                .attempt
                .record_verdict(instructions::verdict_in(&answer)?);
            agent.attempt.commit = Some(commit.clone());
        }
        Ok(answer)
    });
    // While the attempt is open, whoever recovers it after a crash removes the checkout.
    repo.remove_scratch_worktree(&dir)
        .unwrap_or_else(|refusal| cx.warn_about(&refusal));
    let mut attempt = Attempt {
        outcome: Outcome::Succeeded,
        ended_at: Some(Timestamp::now()),
        ..agent.attempt.clone()
    };
    if let Err(setback) = &answer {
        (attempt.outcome, attempt.summary) = (setback.outcome(), setback.why());
    }
    cx.store.write(|tx| tx.save_attempt(&attempt))?;
    Ok(Consulted { attempt, answer })
}
