//! Landing several approved tasks for the price of one check.
//!
//! Each task is merged onto the one before it, which gives a chain of commits that nothing points at. If the last is
//! green, the branch moves there once. If not, the chain is halved until one link fails right after a green one: that
//! task is tried for blame. The green part lands as it is found, and the rest waits for the next round, so the branch
//! only ever points at a commit that was itself checked.

use super::candidate::{self, Candidate};
use super::target::Target;
use crate::error::{Code, Error, Result};
use crate::git;
use crate::model::approval::{Approval, Settlement};
use crate::model::journal::Author;
use crate::model::task::{Change, FailedLanding, LandingFailure, Mover};
use crate::model::text::some_of;
use crate::model::{CommitId, Fault, Review, Task, Timestamp, Transition};
use crate::ops::base::change;
use crate::ops::base::holds::{Holdable, Holds};
use crate::ops::base::locks::TaskLock;
use crate::ops::workspace::{self, Blame, Checked, Combined, Verified};
use crate::store::Db;

/// One approved task in the chain.
struct Link<'a> {
    approval: &'a Approval,
    review: Review,
    /// The branch with this task and all before it.
    commit: CommitId,
    is_squash: bool,
}

pub(super) struct Batch<'a> {
    target: &'a Target<'a>,
    /// Where the branch is.
    tip: CommitId,
    settled: Vec<(&'a Approval, Settlement)>,
}

/// Settles some of `approvals`, and none only if the branch or a rule changed under it. The others go on waiting.
pub(super) fn land<'a>(
    target: &'a Target,
    approvals: &'a [Approval],
) -> Result<Vec<(&'a Approval, Settlement)>> {
    let mut batch = Batch {
        target,
        tip: workspace::dag_tip(target.repo, target.dag)?,
        settled: Vec::new(),
    };
    git::outlasting_gc(|| {
        let chain = batch.chain(approvals)?;
        batch.land_green_part(&chain)
    })?;
    Ok(batch.settled)
}

/// The task, if every rule still lets this approval land it.
pub(super) fn guard(
    db: &Db,
    holds: &Holds,
    approval: &Approval,
    run: Option<&str>,
) -> Result<Task> {
    let task = db.task(holds.namespace_id(), &approval.task_id)?;
    let mover = Mover {
        commit: Some(approval.commit.to_string()),
        ..approval.mover.clone()
    };
    mover.admit(
        &task,
        Transition::Pass,
        Timestamp::now(),
        holds.config.stale_after(),
    )?;
    holds.guard(db, Holdable::Task(&task.id), run)?;
    Ok(task)
}

pub(super) fn withdrawn(approval: &Approval) -> Error {
    let message = format!(
        "The pass of the task {:?} was withdrawn while it waited to land.",
        &*approval.task_id
    );
    Error::new(
        Code::Superseded,
        message,
        "agentflow.toml may have been trusted anew. If the work still stands, pass it again.",
    )
}

impl<'a> Batch<'a> {
    fn chain(&mut self, approvals: &'a [Approval]) -> Result<Vec<Link<'a>>> {
        let mut chain: Vec<Link> = Vec::new();
        let holds = Holds::read(self.target.cx, self.target.namespace)?;
        for approval in approvals {
            if self
                .settled
                .iter()
                .any(|(settled, _)| settled.token == approval.token)
            {
                continue;
            }
            let Some(task) = self.admit(&holds, approval)? else {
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
                // If it conflicts only with another of the batch, it waits for that one's outcome.
                Ok(_) => build(&self.tip),
                Err(error) => Err(error),
            };
            match conflict.map(|candidate| candidate.combined) {
                Ok(Combined::Conflict(files)) => {
                    self.send_back(approval, &review, LandingFailure::Conflict(files))?
                }
                Ok(Combined::Commit(_)) => {}
                Err(error)
                    if git::is_about_lost_object(&error)
                        && self.target.repo.has_commit(&review.commit) =>
                {
                    return Err(error);
                }
                Err(error) => self.refuse(approval, error, None)?,
            }
        }
        Ok(chain)
    }

    fn land_green_part(&mut self, chain: &[Link<'a>]) -> Result<()> {
        // Work that the branch has already, and tasks with no commits, need no check.
        let mut landed = chain
            .iter()
            .take_while(|link| link.commit == self.tip)
            .count();
        if landed > 0 && !self.publish(&chain[..landed], None)? {
            return Ok(());
        }
        let (mut end, mut shortest_failure) = (chain.len(), None);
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
                    return self.blame(&chain[landed..], failure);
                }
                Some((failing, failure)) => {
                    (end, shortest_failure) = (landed.midpoint(failing), Some((failing, failure)))
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The first of `rest` has failed on top of the branch.
    fn blame(&mut self, rest: &[Link<'a>], failure: workspace::CheckFailure) -> Result<()> {
        let Link {
            approval,
            review,
            commit,
            ..
        } = &rest[0];
        let site = self.target.site(Some(&approval.task_id));
        let (error, fault) = match self
            .target
            .checks()
            .blame(&site, commit, &self.tip, failure)?
        {
            Blame::Flaky(verified) => return self.publish(&rest[..1], Some(&verified)).map(drop),
            Blame::Work(output) => {
                return self.send_back(approval, review, LandingFailure::CheckFailed(output));
            }
            Blame::Branch(output) => (red_branch(&output), Fault::Branch),
            Blame::Surroundings(error) => (error, Fault::Surroundings),
        };
        rest.iter()
            .try_for_each(|link| self.refuse(link.approval, error.clone(), Some(fault)))
    }

    /// Moves the branch to the last of `links`, and records them all. False if the chain has to be built again.
    fn publish(&mut self, links: &[Link<'a>], to: Option<&Verified>) -> Result<bool> {
        let Target {
            cx,
            repo,
            dag,
            namespace,
            ..
        } = self.target;
        let lock = |link: &Link| TaskLock::wait_for(cx, &namespace.id, &link.approval.task_id);
        let locks = links.iter().map(lock).collect::<Result<Vec<_>>>()?;
        let holds = Holds::read(cx, namespace)?;
        for link in links {
            if self.admit(&holds, link.approval)?.is_none() {
                return Ok(false);
            }
        }
        self.tie_squashes(links, &locks, true)?;
        let advanced = self.target.advance(&self.tip, to);
        // After an error the branch may have moved all the same, and then the ties are what shows it.
        let has_stayed = || {
            repo.known_tip(&dag.branch)
                .is_ok_and(|tip| tip.is_none_or(|tip| tip == self.tip))
        };
        if matches!(advanced, Ok(false)) || (advanced.is_err() && has_stayed()) {
            self.tie_squashes(links, &locks, false)?;
        }
        if !advanced? {
            return Ok(false);
        }
        self.tip = to.map_or(&self.tip, Verified::commit).clone();
        workspace::remember_landed(repo, dag, &self.tip)?;
        let settlements = links
            .iter()
            .map(|link| (link.approval, Settlement::Landed(link.commit.clone())));
        cx.store.write(|tx| {
            for ((link, lock), (_, settlement)) in links.iter().zip(&locks).zip(settlements.clone())
            {
                tx.settle(link.approval, &settlement)?;
                change::apply(
                    tx,
                    lock,
                    &link.approval.by,
                    Change::Land(link.commit.clone()),
                )?;
            }
            Ok(())
        })?;
        self.settled.extend(settlements);
        Ok(true)
    }

    /// Records, or takes back, which commit stands for each squashed task.
    fn tie_squashes(&self, links: &[Link], locks: &[TaskLock], tied: bool) -> Result<()> {
        if !links.iter().any(|link| link.is_squash) {
            return Ok(());
        }
        self.target.cx.store.write(|tx| {
            for (link, lock) in links.iter().zip(locks).filter(|(link, _)| link.is_squash) {
                let review = Review {
                    squash: tied.then(|| link.commit.clone()),
                    ..link.review.clone()
                };
                change::apply(tx, lock, &link.approval.by, Change::NoteReview(review))?;
            }
            Ok(())
        })
    }

    fn send_back(
        &mut self,
        approval: &'a Approval,
        review: &Review,
        cause: LandingFailure,
    ) -> Result<()> {
        let Target {
            cx, namespace, dag, ..
        } = self.target;
        let lock = TaskLock::wait_for(cx, &namespace.id, &approval.task_id)?;
        if self
            .admit(&Holds::read(cx, namespace)?, approval)?
            .is_none()
        {
            return Ok(());
        }
        let what = match &cause {
            LandingFailure::Conflict(files) => {
                format!("It conflicts with {} in {}.", dag.branch, some_of(files))
            }
            LandingFailure::CheckFailed(output) => {
                format!(
                    "It fails a check once merged with {}. {output}\n",
                    dag.branch
                )
            }
        };
        let mut reason = format!(
            "The review passed, but the work could not land. {what} Merge {} in, mend that, and submit again.",
            dag.branch
        );
        if !approval.by.reason.trim().is_empty() {
            reason.extend(["\nThe review said: ", &approval.by.reason]);
        }
        let failure = FailedLanding {
            cause,
            branch_had_moved: review.base.as_ref() != Some(&self.tip),
        };
        let settlement = Settlement::SentBack(failure.clone());
        cx.store.write(|tx| {
            tx.settle(approval, &settlement)?;
            let change = Change::FailLanding {
                failure,
                reviewer: approval.mover.agent.clone(),
            };
            change::apply(
                tx,
                &lock,
                &Author {
                    reason,
                    ..approval.by.clone()
                },
                change,
            )
        })?;
        self.settled.push((approval, settlement));
        Ok(())
    }

    /// The task, unless a rule now forbids its pass; then that is refused.
    fn admit(&mut self, holds: &Holds, approval: &'a Approval) -> Result<Option<Task>> {
        let (cx, run) = (self.target.cx, self.target.cx.caller.run());
        let admitted = cx.store.read(|db| {
            let queued = db.approval(holds.namespace_id(), &approval.task_id)?;
            // A workflow's pass is never queued.
            let stands = run.is_some()
                || queued.is_some_and(|it| it.token == approval.token && it.settlement.is_none());
            Ok(guard(db, holds, approval, run)
                .and_then(|task| stands.then_some(task).ok_or_else(|| withdrawn(approval))))
        })?;
        match admitted {
            Ok(task) => Ok(Some(task)),
            Err(error) => self.refuse(approval, error, None).map(|()| None),
        }
    }

    fn refuse(&mut self, approval: &'a Approval, error: Error, fault: Option<Fault>) -> Result<()> {
        let settlement = Settlement::Refused { error, fault };
        self.target
            .cx
            .store
            .write(|tx| tx.settle(approval, &settlement))?;
        self.settled.push((approval, settlement));
        Ok(())
    }
}

fn red_branch(output: &str) -> Error {
    let message = format!("Nothing was landed, and the task stays in review. {output}");
    Error::new(
        Code::CheckFailed,
        message,
        "Have the branch mended, by a task from task_create if need be; then pass again.",
    )
    .for_person("Mend the branch, or add a task that does with `agentflow task add TITLE`; then pass again.")
}
