//! `pass`: a task's approval joins the landing queue, and its caller waits for the outcome.
//!
//! The approval is recorded first, so that it outlives its caller. There is no daemon: each caller waits for the
//! branch's lock, and whoever gets it lands what is waiting, in order, until its own task is settled. Most callers
//! therefore never get the lock, and find their outcome in the queue.

use super::batch;
use super::target::{MOST_TRIES, Target, keeps_moving};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::approval::{Approval, Settlement};
use crate::model::check::RunNumber;
use crate::model::task::{Chore, FailedLanding};
use crate::model::{
    CommitId, Fault, Namespace, NamespaceId, State, Task, TaskId, Timestamp, Transition, random_id,
};
use crate::ops::base::chore::{self, Underway};
use crate::ops::base::holds::Holds;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::task::Move;
use crate::ops::{Context, workspace};

pub struct Passed {
    pub task: Task,
    pub outcome: PassOutcome,
}

pub enum PassOutcome {
    /// `kept` names a worktree and branch that were not removed, and why.
    Landed {
        commit: CommitId,
        kept: Option<String>,
    },
    SentBack(FailedLanding),
    /// The task stays in review. With no `fault`, a rule forbade the pass.
    Refused {
        error: Error,
        fault: Option<Fault>,
    },
}

/// An approval whose outcome nobody has been told yet. If this is dropped, it lands with the next landing.
#[must_use]
pub struct Pending {
    namespace: Namespace,
    approval: Approval,
    began: RunNumber,
    /// Also what tells a lander that somebody waits for this approval.
    _landing: Underway,
}

pub fn pass(request: &Move) -> Result<Passed> {
    approve(request)?.land(request.cx)
}

/// Records the approval, or joins the one that an earlier call has left.
fn approve(request: &Move) -> Result<Pending> {
    let Move {
        cx,
        namespace,
        task_id,
        mover,
        by,
        ..
    } = request;
    let ns = &namespace.id;
    let (task, earlier) = cx
        .store
        .read(|db| Ok((db.task(ns, task_id)?, db.approval(ns, task_id)?)))?;
    if let Some(untold) =
        earlier.filter(|earlier| earlier.by.actor == by.actor && has_just_moved(&task, earlier))
    {
        return Pending::new(cx, namespace, untold);
    }
    request.admit(&task, Transition::Pass)?;
    let commit = task
        .work
        .review
        .as_ref()
        .map(|review| review.commit.clone())
        .ok_or_else(|| {
            let message = format!(
                "The task {:?} has no submitted commit on record.",
                &*task.id
            );
            Error::new(
                Code::InvalidTransition,
                message,
                "Send it back with rework, and have it submitted again.",
            )
        })?;
    trust::config_for(cx, namespace, Purpose::Review)?;
    let approval = Approval {
        token: random_id("pass-")?,
        task_id: task_id.clone(),
        branch: cx.store.read(|db| db.dag(ns, &task.dag_id))?.branch,
        commit,
        mover: mover.clone(),
        by: by.clone(),
        approved_at: Timestamp::now(),
        settlement: None,
    };
    let (holds, run) = (Holds::read(cx, namespace)?, cx.caller.run());
    cx.store
        .read(|db| batch::guard(db, &holds, &approval, run))?;
    if !project::repo(cx, namespace)?.has_commit(&approval.commit) {
        let message = format!(
            "The submitted commit {} is no longer in the repository.",
            approval.commit
        );
        return Err(Error::new(
            Code::Git,
            message,
            "Send the task back with rework, and have it submitted again.",
        ));
    }
    let mut pending = Pending::new(cx, namespace, approval)?;
    if run.is_none() {
        cx.store.write(|tx| {
            batch::guard(tx, &holds, &pending.approval, None)?;
            match tx
                .approval(ns, task_id)?
                .filter(|earlier| earlier.settlement.is_none())
            {
                Some(waiting) => pending.approval = waiting,
                None => tx.enqueue(ns, &pending.approval)?,
            }
            Ok(())
        })?;
    }
    Ok(pending)
}

/// Takes up the task's approval, if one waits whose caller has gone.
pub fn resume(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Option<Pending>> {
    let (namespace, approval) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.approval(ns, id)?)))?;
    let waiting = approval.filter(|approval| approval.settlement.is_none());
    waiting
        .map(|approval| Pending::new(cx, &namespace, approval))
        .transpose()
}

/// Whether the task is as that approval's landing left it.
fn has_just_moved(task: &Task, approval: &Approval) -> bool {
    match approval.settlement {
        Some(Settlement::Landed(_)) => task.state == State::Done,
        Some(Settlement::SentBack(_)) => {
            task.state == State::ReworkNeeded && task.work.failed_landing.is_some()
        }
        _ => false,
    }
}

impl Pending {
    fn new(cx: &Context, namespace: &Namespace, approval: Approval) -> Result<Self> {
        let _landing = chore::begin(cx, &namespace.id, &approval.task_id, Chore::Landing)?;
        Ok(Self {
            namespace: namespace.clone(),
            approval,
            began: cx.store.read(|db| db.latest_check_run())?,
            _landing,
        })
    }

    /// Waits until the approval is settled, by this call or by another.
    pub fn land(self, cx: &Context) -> Result<Passed> {
        let repo = project::repo(cx, &self.namespace)?;
        let settlement = match cx.caller.run() {
            Some(_) => self.land_alone(cx, &repo)?,
            None => self.land_in_turn(cx, &repo)?,
        };
        let task = cx
            .store
            .read(|db| db.task(&self.namespace.id, &self.approval.task_id))?;
        let outcome = match settlement {
            Settlement::Landed(commit) => PassOutcome::Landed {
                commit,
                kept: workspace::tidy(cx, &self.namespace, &repo, &task),
            },
            Settlement::SentBack(failure) => PassOutcome::SentBack(failure),
            Settlement::Refused { error, fault } => PassOutcome::Refused { error, fault },
        };
        Ok(Passed { task, outcome })
    }

    /// A workflow's pass, which counts only while its run does.
    fn land_alone(&self, cx: &Context, repo: &Repo) -> Result<Settlement> {
        let lock = BranchLock::wait_for(cx, repo, &self.approval.branch, &self.purpose())?;
        for _ in 0..MOST_TRIES {
            if let Some((_, settlement)) = self
                .round(cx, repo, &lock, std::slice::from_ref(&self.approval))?
                .pop()
            {
                return Ok(settlement);
            }
        }
        Err(keeps_moving(&lock))
    }

    fn land_in_turn(&self, cx: &Context, repo: &Repo) -> Result<Settlement> {
        let branch = &self.approval.branch;
        let go_on = || {
            self.is_waiting(cx)
                && cx
                    .call
                    .keep_waiting(&format!("waiting for a landing on {branch}"))
        };
        if self.is_waiting(cx) {
            match BranchLock::take(repo, branch, &self.purpose(), go_on) {
                // Once begun, a landing goes on though its caller has given up: others may be waiting for it.
                Ok(lock) => self.work_off_queue(&cx.outliving_its_call(), repo, &lock)?,
                Err(gave_up) if self.is_waiting(cx) => return Err(gave_up),
                Err(_) => {}
            }
        }
        self.collect(cx)
    }

    /// Lands what is ahead of this approval, this one, and any behind it that nobody waits for.
    fn work_off_queue(&self, cx: &Context, repo: &Repo, lock: &BranchLock) -> Result<()> {
        let (ns, mut rounds_in_vain) = (&self.namespace.id, 0);
        loop {
            let (mut queue, attended) = cx
                .store
                .read(|db| Ok((db.landing_queue(ns)?, chore::underway(cx, db, ns)?)))?;
            queue.retain(|approval| approval.branch == lock.branch);
            let is_orphan = |approval: &Approval| !attended.contains_key(&approval.task_id);
            if !queue
                .iter()
                .any(|approval| approval.token == self.approval.token || is_orphan(approval))
            {
                return Ok(());
            }
            let batch = self.next_batch(cx, &queue)?;
            let settled = match self.round(cx, repo, lock, batch) {
                Ok(settled) if settled.is_empty() && rounds_in_vain + 1 == MOST_TRIES => {
                    Err(keeps_moving(lock))
                }
                settled => settled,
            };
            match settled {
                Ok(settled) => {
                    rounds_in_vain = if settled.is_empty() {
                        rounds_in_vain + 1
                    } else {
                        0
                    };
                    let landed = settled
                        .iter()
                        .filter(|(_, settlement)| matches!(settlement, Settlement::Landed(_)));
                    for (orphan, _) in landed.filter(|(approval, _)| is_orphan(approval)) {
                        let task = cx.store.read(|db| db.task(ns, &orphan.task_id))?;
                        workspace::tidy(cx, &self.namespace, repo, &task)
                            .into_iter()
                            .for_each(|kept| cx.warn(kept));
                    }
                }
                Err(stopped) if cx.call.shutting_down() => return Err(stopped),
                Err(error) => {
                    let refusal = Settlement::Refused {
                        error,
                        fault: Some(Fault::Surroundings),
                    };
                    cx.store.write(|tx| {
                        batch
                            .iter()
                            .try_for_each(|approval| tx.settle(approval, &refusal))
                    })?;
                    rounds_in_vain = 0;
                }
            }
        }
    }

    /// The head of the queue: up to `[review] batch` approvals, all of one DAG.
    fn next_batch<'q>(&self, cx: &Context, queue: &'q [Approval]) -> Result<&'q [Approval]> {
        let ns = &self.namespace.id;
        cx.store.read(|db| {
            let most = queue
                .len()
                .min(trust::stored(db, ns)?.review.batch as usize);
            let dag_of = |approval: &Approval| {
                Ok(db
                    .task_state_and_dag(ns, &approval.task_id)?
                    .map(|(_, dag)| dag))
            };
            let dags = queue[..most]
                .iter()
                .map(dag_of)
                .collect::<Result<Vec<_>>>()?;
            Ok(&queue[..dags.iter().take_while(|dag| **dag == dags[0]).count()])
        })
    }

    /// `approvals` is not empty.
    fn round(
        &self,
        cx: &Context,
        repo: &Repo,
        lock: &BranchLock,
        approvals: &[Approval],
    ) -> Result<Vec<(Approval, Settlement)>> {
        let Self {
            namespace, began, ..
        } = self;
        let dag = cx.store.read(|db| {
            db.dag(
                &namespace.id,
                &db.task(&namespace.id, &approvals[0].task_id)?.dag_id,
            )
        })?;
        let config = trust::config_for(cx, namespace, Purpose::Review)?;
        let target = Target {
            cx,
            namespace,
            repo,
            dag: &dag,
            config,
            lock,
            began: *began,
        };
        let settled = batch::land(&target, approvals)?;
        Ok(settled
            .into_iter()
            .map(|(approval, settlement)| (approval.clone(), settlement))
            .collect())
    }

    fn is_waiting(&self, cx: &Context) -> bool {
        let queued = cx
            .store
            .read(|db| db.approval(&self.namespace.id, &self.approval.task_id));
        queued.is_ok_and(|queued| {
            queued.is_some_and(|it| it.token == self.approval.token && it.settlement.is_none())
        })
    }

    /// Takes the outcome out of the queue. A cancelled call's reply is dropped, so it leaves it for the repeat.
    fn collect(&self, cx: &Context) -> Result<Settlement> {
        let (ns, ours) = (&self.namespace.id, &self.approval);
        let holds = Holds::read(cx, &self.namespace)?;
        cx.store.write(|tx| {
            let queued = tx
                .approval(ns, &ours.task_id)?
                .filter(|it| it.token == ours.token);
            if let Some(settlement) = queued.and_then(|it| it.settlement) {
                if !cx.call.cancelled() || matches!(settlement, Settlement::Refused { .. }) {
                    tx.forget_approval(ours)?;
                }
                return Ok(settlement);
            }
            // A host that timed the first call out may have repeated it while the checks ran. Both get the outcome.
            let (task, may_be_repeat) = (
                tx.task(ns, &ours.task_id)?,
                !holds.config.review.checks.is_empty(),
            );
            let is_ours = may_be_repeat
                && task
                    .work
                    .review
                    .as_ref()
                    .is_some_and(|review| review.commit == ours.commit);
            Ok(
                match (
                    task.state,
                    task.work.landed_commit,
                    task.work.failed_landing,
                ) {
                    (State::Done, Some(commit), _) if is_ours => Settlement::Landed(commit),
                    (State::ReworkNeeded, _, Some(failure)) if is_ours => {
                        Settlement::SentBack(failure)
                    }
                    _ => {
                        let error = batch::guard(tx, &holds, ours, None)
                            .err()
                            .unwrap_or_else(|| batch::withdrawn(ours));
                        Settlement::Refused { error, fault: None }
                    }
                },
            )
        })
    }

    fn purpose(&self) -> String {
        format!("the pass of task {}", self.approval.task_id)
    }
}
