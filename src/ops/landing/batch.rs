//! Lands several approved tasks together, with a single check run if all of them are good.
//!
//! 1. Build a *chain*. Merge the first task onto the branch's tip, the second onto that result, and
//!    so on. No ref points at these commits. A task that conflicts with the branch itself is sent
//!    back to its worker.
//! 2. Run the checks on the last commit of the chain. If they pass, move the branch there, which
//!    lands all of the tasks.
//! 3. If they fail, bisect the chain. Whenever a part passes, land that part at once.
//! 4. Stop when one link fails directly on top of the branch, and find out whose fault that is. If
//!    it is the task's fault, send the task back.
//! 5. Leave the tasks after that link in the queue, for the next round.
//!
//! The branch therefore only ever points at a commit that has itself passed the checks.
//! `Batch::publish` describes how the branch moves safely.

use super::candidate::{self, Candidate};
use super::target::LandingTarget;
use crate::error::{Action, Code, Error, Result};
use crate::git;
use crate::model::approval::{Approval, ApprovalResult};
use crate::model::check::Explanation;
use crate::model::journal::Author;
use crate::model::task::{Change, FailedLanding, LandingFailure, TransitionActor};
use crate::model::text::short_list;
use crate::model::{CommitId, DagId, Fault, Review, Task, Timestamp, Transition};
use crate::ops::base::change;
use crate::ops::base::holds::{HoldTarget, Holds};
use crate::ops::base::locks::TaskLock;
use crate::ops::workspace::{self, Blame, Checked, Combined, Verified};
use crate::store::Db;

/// One approved task in the chain.
struct Link<'a> {
    approval: &'a Approval,
    review: Review,
    /// The branch's tip with this task and all earlier links merged in.
    commit: CommitId,
    is_squash: bool,
}

/// The state of one round of landing.
pub(super) struct Batch<'a> {
    target: &'a LandingTarget<'a>,
    /// The branch's current tip.
    tip: CommitId,
    /// The approvals that have an outcome so far: landed, sent back or refused.
    settled: Vec<(&'a Approval, ApprovalResult)>,
}

/// Runs one round, and returns the approvals that now have an outcome. The others remain queued.
///
/// The result is empty only if the branch or the trusted configuration changed during the round.
pub(super) fn land<'a>(
    target: &'a LandingTarget,
    approvals: &'a [Approval],
) -> Result<Vec<(&'a Approval, ApprovalResult)>> {
    let mut batch = Batch {
        target,
        tip: workspace::dag_tip(target.repo, target.dag)?,
        settled: Vec::new(),
    };
    git::retry_if_object_pruned(|| {
        let chain = batch.build_chain(approvals)?;
        batch.land_passing_part(&chain)
    })?;
    Ok(batch.settled)
}

/// Returns the task if this approval may still land it, and an error otherwise. `run` is the id of
/// the workflow run that made the pass, if any.
pub(super) fn guard(
    db: &Db,
    holds: &Holds,
    approval: &Approval,
    run: Option<&str>,
) -> Result<Task> {
    let task = db.task(holds.namespace_id(), &approval.task_id)?;
    let actor = TransitionActor {
        commit: Some(approval.commit.to_string()),
        ..approval.actor.clone()
    };
    actor.check_allowed(
        &task,
        Transition::Pass,
        Timestamp::now(),
        holds.config.stale_after(),
    )?;
    holds.guard(db, HoldTarget::Task(&task.id), run)?;
    Ok(task)
}

/// Returns the error for an approval that was removed from the queue before it could land.
pub(super) fn withdrawn_error(approval: &Approval) -> Error {
    let message = format!(
        "The pass of the task {:?} was withdrawn while it waited to land.",
        &*approval.task_id
    );
    Error::new(
        Code::Superseded,
        message,
        "A new version of agentflow.toml may have been trusted. If the work is still acceptable, \
         pass the task again.",
    )
}

impl<'a> Batch<'a> {
    /// Builds the chain of merged commits (step 1 in the module's description). A task that cannot
    /// join the chain is sent back, refused, or left in the queue.
    fn build_chain(&mut self, approvals: &'a [Approval]) -> Result<Vec<Link<'a>>> {
        let mut chain: Vec<Link> = Vec::new();
        let holds = Holds::read(self.target.cx, self.target.namespace)?;
        for approval in approvals {
            let is_settled = self
                .settled
                .iter()
                .any(|(settled, _)| settled.token == approval.token);
            if is_settled {
                continue;
            }
            let Some(task) = self.validate(&holds, approval)? else {
                continue;
            };
            let Some(review) = task.work.review.clone() else {
                continue;
            };
            let onto = chain.last().map_or(&self.tip, |link| &link.commit);
            let build = |onto| candidate::build(self.target, onto, &task, &review);
            let conflict = match build(onto) {
                Ok(Candidate {
                    combined: Combined::Commit(commit),
                    is_squash,
                }) => {
                    chain.push(Link {
                        approval,
                        review,
                        commit,
                        is_squash,
                    });
                    continue;
                }
                Ok(conflict) if *onto == self.tip => Ok(conflict),
                // The task conflicts with the chain, so try it on the branch alone. If it conflicts
                // only with another task of this batch, it waits for the next round.
                Ok(_) => build(&self.tip),
                Err(error) => Err(error),
            };
            match conflict.map(|candidate| candidate.combined) {
                Ok(Combined::Conflict(files)) => {
                    self.send_back(approval, &review, LandingFailure::Conflict(files))?
                }
                Ok(Combined::Commit(_)) => {}
                // `git gc` pruned a commit of the chain. The caller builds the chain again.
                Err(error)
                    if error.is_missing_object && self.target.repo.has_commit(&review.commit) =>
                {
                    return Err(error);
                }
                Err(error) => self.refuse(approval, error)?,
            }
        }
        Ok(chain)
    }

    /// Lands the longest prefix of the chain that passes the checks (steps 2 to 4 in the module's
    /// description).
    fn land_passing_part(&mut self, chain: &[Link<'a>]) -> Result<()> {
        // `chain[..landed]` is on the branch. Leading links that add no commit need no check: their
        // work is already on the branch, or they have no commits.
        let mut landed = chain
            .iter()
            .take_while(|link| link.commit == self.tip)
            .count();
        if landed > 0 && !self.publish(&chain[..landed], None)? {
            return Ok(());
        }
        // `chain[..end]` is the part to check next.
        let mut end = chain.len();
        // The length of the shortest part that is known to fail, and its failure.
        let mut shortest_failure = None;
        while end > landed {
            let links = &chain[landed..end];
            let only_task = if let [only] = links {
                Some(&only.approval.task_id)
            } else {
                None
            };
            match self
                .target
                .checks()
                .verify(&self.target.site(only_task), &chain[end - 1].commit)?
            {
                Checked::Passed(verified) if self.publish(links, Some(&verified))? => landed = end,
                Checked::Passed(_) => return Ok(()),
                Checked::Failed(failure) => shortest_failure = Some((end, failure)),
            }
            match shortest_failure.take() {
                Some((failing, failure)) if failing == landed + 1 => {
                    return self.handle_failure(&chain[landed..], failure);
                }
                Some((failing, failure)) => {
                    // Bisect: check the first half of the links that are still in doubt.
                    end = landed.midpoint(failing);
                    shortest_failure = Some((failing, failure));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Handles the failure of `rest[0]` directly on top of the branch.
    ///
    /// A flaky failure lands that task, and a failure of its own work sends it back. If the branch
    /// or the environment is at fault, every approval in `rest` is refused.
    fn handle_failure(
        &mut self,
        rest: &[Link<'a>],
        failure: workspace::CheckFailure,
    ) -> Result<()> {
        let Link {
            approval,
            review,
            commit,
            ..
        } = &rest[0];
        let site = self.target.site(Some(&approval.task_id));
        let error = match self
            .target
            .checks()
            .blame(&site, commit, &self.tip, failure)?
        {
            Blame::Flaky(verified) => return self.publish(&rest[..1], Some(&verified)).map(drop),
            Blame::Work(why) => {
                let cause = LandingFailure::CheckFailed(why.to_string());
                return self.send_back(approval, review, cause);
            }
            Blame::Branch(why) => red_branch_error(&self.target.dag.id, why),
            Blame::Environment(error) => error,
        };
        rest.iter()
            .try_for_each(|link| self.refuse(link.approval, error.clone()))
    }

    /// Moves the branch to the last of `links`, and records all of them as landed. Returns false if
    /// nothing was landed and the chain must be built again.
    ///
    /// `to` is the last link's verified commit, or `None` if the links add no commit.
    fn publish(&mut self, links: &[Link<'a>], to: Option<&Verified>) -> Result<bool> {
        let LandingTarget {
            cx,
            repo,
            dag,
            namespace,
            ..
        } = self.target;
        // 1. Lock the tasks, so that none can be cancelled or reassigned until step 6 is done.
        let lock = |link: &Link| TaskLock::wait_for(cx, &namespace.id, &link.approval.task_id);
        let locks = links.iter().map(lock).collect::<Result<Vec<_>>>()?;
        // 2. Validate each approval again. Things may have changed while the checks ran.
        let holds = Holds::read(cx, namespace)?;
        for link in links {
            if self.validate(&holds, link.approval)?.is_none() {
                return Ok(false);
            }
        }
        // 3. Record the squash commits before the branch moves. A squash commit does not descend
        //    from the reviewed commit, so crash recovery could not recognize it otherwise.
        self.record_squashes(links, &locks, true)?;
        // 4. Move the branch with a compare-and-swap. If it did not move, undo step 3. After an
        //    error it may have moved anyway, and recovery then needs those records.
        let advanced = self.target.advance(&self.tip, to);
        let branch_is_unchanged = || {
            repo.local_or_origin_tip(&dag.branch)
                .is_ok_and(|tip| tip.is_none_or(|tip| tip == self.tip))
        };
        if matches!(advanced, Ok(false)) || (advanced.is_err() && branch_is_unchanged()) {
            self.record_squashes(links, &locks, false)?;
        }
        if !advanced? {
            return Ok(false);
        }
        self.tip = to.map_or(&self.tip, Verified::commit).clone();
        // 5. Advance agentflow's own ref, which keeps the landed work reachable.
        workspace::advance_landed_ref(repo, dag, &self.tip)?;
        // 6. Record all of the tasks as done, in one transaction.
        let settlements = links
            .iter()
            .map(|link| (link.approval, ApprovalResult::Landed(link.commit.clone())));
        cx.store.write(|tx| {
            for ((link, lock), (_, settlement)) in links.iter().zip(&locks).zip(settlements.clone())
            {
                tx.save_approval_outcome(link.approval, &settlement)?;
                change::apply(
                    tx,
                    lock,
                    &link.approval.author,
                    Change::Land(link.commit.clone()),
                )?;
            }
            Ok(())
        })?;
        self.settled.extend(settlements);
        Ok(true)
    }

    /// Stores the squash commit in the record of each squashed task, or clears it if `store` is
    /// false.
    fn record_squashes(&self, links: &[Link], locks: &[TaskLock], store: bool) -> Result<()> {
        if !links.iter().any(|link| link.is_squash) {
            return Ok(());
        }
        self.target.cx.store.write(|tx| {
            for (link, lock) in links.iter().zip(locks).filter(|(link, _)| link.is_squash) {
                let review = Review {
                    squash: store.then(|| link.commit.clone()),
                    ..link.review.clone()
                };
                change::apply(
                    tx,
                    lock,
                    &link.approval.author,
                    Change::UpdateReview(review),
                )?;
            }
            Ok(())
        })
    }

    /// Sends a task back to its worker because of a conflict or a failed check. The reason tells
    /// the worker what to do.
    fn send_back(
        &mut self,
        approval: &'a Approval,
        review: &Review,
        cause: LandingFailure,
    ) -> Result<()> {
        let LandingTarget {
            cx, namespace, dag, ..
        } = self.target;
        let lock = TaskLock::wait_for(cx, &namespace.id, &approval.task_id)?;
        if self
            .validate(&Holds::read(cx, namespace)?, approval)?
            .is_none()
        {
            return Ok(());
        }
        let problem = match &cause {
            LandingFailure::Conflict(files) => {
                format!("It conflicts with {} in {}.", dag.branch, short_list(files))
            }
            LandingFailure::CheckFailed(output) => {
                format!(
                    "It fails a check after it is merged with {}. {output}\n",
                    dag.branch
                )
            }
        };
        let mut reason = format!(
            "The review passed, but the work could not land. {problem} Merge {} into your \
             worktree, fix the problem, and submit again.",
            dag.branch
        );
        if !approval.author.reason.trim().is_empty() {
            reason.extend(["\nThe review said: ", &approval.author.reason]);
        }
        let failure = FailedLanding {
            cause,
            branch_had_moved: review.base.as_ref() != Some(&self.tip),
        };
        let settlement = ApprovalResult::SentBack(failure.clone());
        cx.store.write(|tx| {
            tx.save_approval_outcome(approval, &settlement)?;
            let change = Change::FailLanding {
                failure,
                reviewer: approval.actor.agent.clone(),
            };
            change::apply(
                tx,
                &lock,
                &Author {
                    reason,
                    ..approval.author.clone()
                },
                change,
            )
        })?;
        self.settled.push((approval, settlement));
        Ok(())
    }

    /// Returns the task if the approval is still valid. Otherwise it records the approval as
    /// refused and returns `None`.
    fn validate(&mut self, holds: &Holds, approval: &'a Approval) -> Result<Option<Task>> {
        let cx = self.target.cx;
        let run = self.target.cx.caller.workflow_run_id();
        let validated = cx.store.read(|db| {
            let queued = db.approval(holds.namespace_id(), &approval.task_id)?;
            // A pass from a workflow run is never queued, so it has no queue entry to compare.
            let is_still_queued = run.is_some()
                || queued
                    .is_some_and(|entry| entry.token == approval.token && entry.result.is_none());
            Ok(guard(db, holds, approval, run).and_then(|task| {
                is_still_queued
                    .then_some(task)
                    .ok_or_else(|| withdrawn_error(approval))
            }))
        })?;
        match validated {
            Ok(task) => Ok(Some(task)),
            Err(error) => self.refuse(approval, error).map(|()| None),
        }
    }

    /// Records the approval as refused. The task stays in review.
    fn refuse(&mut self, approval: &'a Approval, error: Error) -> Result<()> {
        let settlement = ApprovalResult::Refused(error);
        self.target
            .cx
            .store
            .write(|tx| tx.save_approval_outcome(approval, &settlement))?;
        self.settled.push((approval, settlement));
        Ok(())
    }
}

/// Returns the error for a *red* branch: one that fails the checks without the task's changes.
fn red_branch_error(dag: &DagId, why: Explanation) -> Error {
    let hint = Action::AddTask {
        dag_id: Some(dag.to_string()),
    }
    .introduced_by(
        "The branch must be fixed before you pass this task again. To add a task that fixes it,",
    );
    why.introduced_by("Nothing was landed, and the task stays in review.")
        .into_error(Code::CheckFailed, hint, Fault::Branch)
}
