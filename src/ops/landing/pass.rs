//! The `pass` transition and the landing queue.
//!
//! There is no background process that lands tasks. The callers of `pass` do it themselves:
//!
//! 1. Validate the pass, and add an *approval* to the queue in the database. The approval survives
//!    even if its caller dies.
//! 2. Wait for the branch's lock, or until another caller has given this approval an outcome.
//! 3. With the lock, land the queue in order and in batches (see [`batch`]). Continue until this
//!    approval has an outcome, and so has every approval whose caller is gone.
//! 4. Take the outcome out of the queue.
//! 5. If the task landed, remove its worktree.
//!
//! When many tasks are passed at once, most callers never get the lock and skip step 3.
//!
//! A person may also pass a submission that a reviewer sent back. Step 1 then puts it into review
//! again.
//!
//! A pass from a workflow run is not queued, because it is valid only while that workflow run is
//! active. It waits for the lock and lands alone.

use super::batch;
use super::target::{LandingTarget, MAX_ATTEMPTS, branch_keeps_moving_error};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::approval::{Approval, ApprovalResult};
use crate::model::check::CheckRunNumber;
use crate::model::journal::Actor;
use crate::model::task::{Change, FailedLanding, ServerActivity};
use crate::model::{
    CommitId, Fault, Namespace, NamespaceId, State, Task, TaskId, Timestamp, Transition, random_id,
};
use crate::ops::base::activity::{self, ChoreGuard};
use crate::ops::base::holds::{HoldTarget, Holds};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{change, project};
use crate::ops::task::TransitionRequest;
use crate::ops::{Context, attempt, workspace};

/// The outcome of a pass, and the task as it is afterwards.
pub struct PassResult {
    pub task: Task,
    pub outcome: PassOutcome,
}

pub enum PassOutcome {
    /// The task is done, and its work is on the branch as of `commit`. If its worktree and branch
    /// were not removed, `kept` says why.
    Landed {
        commit: CommitId,
        kept: Option<String>,
    },
    /// The task went back to its worker, because of a conflict or a failed check.
    SentBack(FailedLanding),
    /// The task stays in review. The error has a class if the landing failed, and none if the pass
    /// was not allowed.
    Refused(Error),
}

/// An approval whose outcome has not been delivered to a caller yet. If this value is dropped, the
/// approval stays in the queue and lands with the next landing on its branch.
#[must_use]
pub struct PendingPass {
    namespace: Namespace,
    approval: Approval,
    /// The number of the latest check run when this call began.
    last_check_at_start: CheckRunNumber,
    /// Shows the landing in views. It also tells other callers that someone is still waiting for
    /// this approval.
    _landing: ChoreGuard,
}

/// Approves the task's submitted commit, and waits until it has landed, been sent back or been
/// refused.
pub fn pass(request: &TransitionRequest) -> Result<PassResult> {
    request.cx.guard_not_spawned("pass a task")?;
    approve(request)?.land(request.cx)
}

/// Validates the pass and queues its approval (step 1). If an earlier call left an approval for the
/// task, this call takes that one over.
pub fn approve(request: &TransitionRequest) -> Result<PendingPass> {
    let TransitionRequest {
        cx,
        namespace,
        task_id,
        actor: mover,
        by,
        ..
    } = request;
    let ns = &namespace.id;
    attempt::end_orphans(cx, ns)?;
    let (task, earlier) = cx
        .store
        .read(|db| Ok((db.task(ns, task_id)?, db.approval(ns, task_id)?)))?;
    // An earlier call by the same actor got an outcome but never delivered it. Return that one.
    if let Some(undelivered) = earlier
        .filter(|earlier| earlier.author.actor == by.actor && is_outcome_current(&task, earlier))
    {
        return PendingPass::new(cx, namespace, undelivered);
    }
    let overrules = by.actor == Actor::Person && task.can_be_overruled();
    if !overrules {
        request.guard_transition(&task, Transition::Pass)?;
    }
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
                "Send the task back with rework, so that its worker submits it again.",
            )
            .with_fault(Fault::NeedsPerson)
        })?;
    trust::config_for(cx, namespace, Purpose::Review)?;
    let dag = cx.store.read(|db| db.dag(ns, &task.dag_id))?;
    let approval = Approval {
        token: random_id("pass-")?,
        task_id: task_id.clone(),
        branch: dag.branch.clone(),
        commit,
        actor: mover.clone(),
        author: by.clone(),
        approved_at: Timestamp::now(),
        result: None,
    };
    let holds = Holds::read(cx, namespace)?;
    let run = cx.caller.workflow_run_id();
    cx.store
        .read(|db| holds.guard(db, HoldTarget::Task(task_id), run))?;
    let repo = project::repo(cx, namespace)?;
    if !repo.has_commit(&approval.commit) {
        let message = format!(
            "The submitted commit {} is no longer in the repository.",
            approval.commit
        );
        return Err(Error::new(
            Code::Git,
            message,
            "Send the task back with rework, so that its worker submits it again.",
        )
        .with_fault(Fault::NeedsPerson));
    }
    workspace::guard_base_is_merged(&repo, &dag, &task, &approval.commit)?;
    let mut pending = PendingPass::new(cx, namespace, approval)?;
    if run.is_none() {
        let lock = overrules.then(|| request.lock()).transpose()?;
        cx.store.write(|tx| {
            if let Some(lock) = &lock
                && tx.task(ns, task_id)?.can_be_overruled()
            {
                let task = change::apply(tx, lock, by, Change::Overrule)?;
                request.guard_transition(&task, Transition::Pass)?;
            }
            batch::guard(tx, &holds, &pending.approval, None)?;
            match tx
                .approval(ns, task_id)?
                .filter(|earlier| earlier.result.is_none())
            {
                Some(waiting) => pending.approval = waiting,
                None => tx.enqueue_approval(ns, &pending.approval)?,
            }
            Ok(())
        })?;
    }
    Ok(pending)
}

/// Takes over the task's queued approval after its original caller has gone. Returns `None` if no
/// approval is waiting.
pub fn resume(cx: &Context, ns: &NamespaceId, id: &TaskId) -> Result<Option<PendingPass>> {
    cx.guard_not_spawned("pass a task")?;
    let (namespace, approval) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.approval(ns, id)?)))?;
    let waiting = approval.filter(|approval| approval.result.is_none());
    waiting
        .map(|approval| PendingPass::new(cx, &namespace, approval))
        .transpose()
}

/// Returns whether the task is still in the state in which this approval's outcome left it.
fn is_outcome_current(task: &Task, approval: &Approval) -> bool {
    match approval.result {
        Some(ApprovalResult::Landed(_)) => task.state == State::Done,
        Some(ApprovalResult::SentBack(_)) => {
            task.state == State::ReworkNeeded && task.work.failed_landing.is_some()
        }
        _ => false,
    }
}

impl PendingPass {
    fn new(cx: &Context, namespace: &Namespace, approval: Approval) -> Result<Self> {
        let _landing = activity::begin(
            cx,
            &namespace.id,
            &approval.task_id,
            ServerActivity::Landing,
        )?;
        Ok(Self {
            namespace: namespace.clone(),
            approval,
            last_check_at_start: cx.store.read(|db| db.latest_check_run())?,
            _landing,
        })
    }

    /// Lets the landing reuse a failed check run that is newer than `number`, such as one from
    /// [`check_ahead`](super::check_ahead), as if this call had made it.
    pub fn reusing_checks_after(self, number: CheckRunNumber) -> Self {
        Self {
            last_check_at_start: number,
            ..self
        }
    }

    /// Waits until the approval has an outcome, from this call or from another (steps 2 to 5).
    pub fn land(self, cx: &Context) -> Result<PassResult> {
        let repo = project::repo(cx, &self.namespace)?;
        let settlement = match cx.caller.workflow_run_id() {
            Some(_) => self.land_alone(cx, &repo)?,
            None => self.land_through_queue(cx, &repo)?,
        };
        let task = cx
            .store
            .read(|db| db.task(&self.namespace.id, &self.approval.task_id))?;
        if task.changed_nothing() {
            cx.warn(format!(
                "The task {} is done, but it changed nothing.",
                task.id
            ));
        }
        let outcome = match settlement {
            ApprovalResult::Landed(commit) => PassOutcome::Landed {
                commit,
                kept: workspace::clean_up(cx, &self.namespace, &repo, &task),
            },
            ApprovalResult::SentBack(failure) => PassOutcome::SentBack(failure),
            ApprovalResult::Refused(error) => PassOutcome::Refused(error),
        };
        Ok(PassResult { task, outcome })
    }

    /// Lands a workflow run's pass directly, without the queue.
    fn land_alone(&self, cx: &Context, repo: &Repo) -> Result<ApprovalResult> {
        let lock = BranchLock::wait_for(cx, repo, &self.approval.branch, &self.purpose())?;
        for _ in 0..MAX_ATTEMPTS {
            if let Some((_, settlement)) = self
                .land_batch(cx, repo, &lock, std::slice::from_ref(&self.approval))?
                .pop()
            {
                return Ok(settlement);
            }
        }
        Err(branch_keeps_moving_error(&lock))
    }

    /// Waits for the branch's lock and processes the queue, unless another caller gives this
    /// approval an outcome first.
    fn land_through_queue(&self, cx: &Context, repo: &Repo) -> Result<ApprovalResult> {
        let branch = &self.approval.branch;
        let keep_waiting = || {
            self.is_waiting(cx)
                && cx
                    .call
                    .keep_waiting(&format!("waiting for a landing on {branch}"))
        };
        if self.is_waiting(cx) {
            match BranchLock::take(repo, branch, &self.purpose(), keep_waiting) {
                // Once a landing has begun, it continues even if this call is cancelled, because
                // other callers may be waiting for it.
                Ok(lock) => self.process_queue(&cx.ignoring_cancellation(), repo, &lock)?,
                Err(error) if self.is_waiting(cx) => return Err(error),
                // The wait ended because another caller gave this approval an outcome.
                Err(_) => {}
            }
        }
        self.take_outcome(cx)
    }

    /// Lands the queue in order (step 3), until it contains neither this approval nor an orphan. An
    /// *orphan* is an approval that no caller is waiting for.
    fn process_queue(&self, cx: &Context, repo: &Repo, lock: &BranchLock) -> Result<()> {
        let ns = &self.namespace.id;
        let mut empty_rounds = 0;
        loop {
            let (mut queue, running_chores) = cx.store.read(|db| {
                Ok((
                    db.landing_queue(ns)?,
                    activity::running_by_task(cx, db, ns)?,
                ))
            })?;
            queue.retain(|approval| approval.branch == lock.branch);
            let is_orphan = |approval: &Approval| !running_chores.contains_key(&approval.task_id);
            let has_work = queue
                .iter()
                .any(|approval| approval.token == self.approval.token || is_orphan(approval));
            if !has_work {
                return Ok(());
            }
            let batch = self.next_batch(cx, &queue)?;
            let settled = match self.land_batch(cx, repo, lock, batch) {
                Ok(settled) if settled.is_empty() && empty_rounds + 1 == MAX_ATTEMPTS => {
                    Err(branch_keeps_moving_error(lock))
                }
                settled => settled,
            };
            match settled {
                Ok(settled) => {
                    empty_rounds = if settled.is_empty() {
                        empty_rounds + 1
                    } else {
                        0
                    };
                    // An orphan has no caller to remove its worktree, so do that here.
                    let landed = settled
                        .iter()
                        .filter(|(_, settlement)| matches!(settlement, ApprovalResult::Landed(_)));
                    for (orphan, _) in landed.filter(|(approval, _)| is_orphan(approval)) {
                        let task = cx.store.read(|db| db.task(ns, &orphan.task_id))?;
                        workspace::clean_up(cx, &self.namespace, repo, &task)
                            .into_iter()
                            .for_each(|kept| cx.warn(kept));
                    }
                }
                // On shutdown, leave the approvals queued for a later call.
                Err(stopped) if cx.call.shutting_down() => return Err(stopped),
                // The round failed as a whole. Refuse its approvals, so that their callers learn
                // why and the queue can continue.
                Err(error) => {
                    let refusal = ApprovalResult::Refused(error);
                    cx.store.write(|tx| {
                        batch
                            .iter()
                            .try_for_each(|approval| tx.save_approval_outcome(approval, &refusal))
                    })?;
                    empty_rounds = 0;
                }
            }
        }
    }

    /// Returns the next batch from the front of the queue: up to `[review] batch` approvals, all of
    /// the same DAG.
    fn next_batch<'q>(&self, cx: &Context, queue: &'q [Approval]) -> Result<&'q [Approval]> {
        let ns = &self.namespace.id;
        cx.store.read(|db| {
            let max_size = queue
                .len()
                .min(trust::stored(db, ns)?.review.batch as usize);
            let dag_of = |approval: &Approval| {
                Ok(db
                    .task_state_and_dag(ns, &approval.task_id)?
                    .map(|(_, dag)| dag))
            };
            let dags = queue[..max_size]
                .iter()
                .map(dag_of)
                .collect::<Result<Vec<_>>>()?;
            let same_dag = dags.iter().take_while(|dag| **dag == dags[0]).count();
            Ok(&queue[..same_dag])
        })
    }

    /// Runs one round of [`batch::land`], with the DAG and the configuration read again.
    /// `approvals` must not be empty.
    fn land_batch(
        &self,
        cx: &Context,
        repo: &Repo,
        lock: &BranchLock,
        approvals: &[Approval],
    ) -> Result<Vec<(Approval, ApprovalResult)>> {
        let Self {
            namespace,
            last_check_at_start,
            ..
        } = self;
        let dag = cx.store.read(|db| {
            let first_task = db.task(&namespace.id, &approvals[0].task_id)?;
            db.dag(&namespace.id, &first_task.dag_id)
        })?;
        let config = trust::config_for(cx, namespace, Purpose::Review)?;
        let target = LandingTarget {
            cx,
            namespace,
            repo,
            dag: &dag,
            config,
            lock,
            last_check_at_start: *last_check_at_start,
        };
        let settled = batch::land(&target, approvals)?;
        Ok(settled
            .into_iter()
            .map(|(approval, settlement)| (approval.clone(), settlement))
            .collect())
    }

    /// Returns whether this approval is still in the queue without an outcome.
    fn is_waiting(&self, cx: &Context) -> bool {
        let queued = cx
            .store
            .read(|db| db.approval(&self.namespace.id, &self.approval.task_id));
        queued.is_ok_and(|queued| {
            queued.is_some_and(|entry| entry.token == self.approval.token && entry.result.is_none())
        })
    }

    /// Takes this approval's outcome out of the queue (step 4).
    ///
    /// The reply to a cancelled call is never delivered. So if the task landed or was sent back, a
    /// cancelled call leaves the outcome in the queue for the repeated call to find.
    fn take_outcome(&self, cx: &Context) -> Result<ApprovalResult> {
        let ns = &self.namespace.id;
        let ours = &self.approval;
        let holds = Holds::read(cx, &self.namespace)?;
        cx.store.write(|tx| {
            let queued = tx
                .approval(ns, &ours.task_id)?
                .filter(|entry| entry.token == ours.token);
            if let Some(settlement) = queued.and_then(|entry| entry.result) {
                if !cx.call.cancelled() || matches!(settlement, ApprovalResult::Refused(_)) {
                    tx.delete_approval(ours)?;
                }
                return Ok(settlement);
            }
            // The outcome is not in the queue. Either the approval was withdrawn, or a duplicate of
            // this call collected it: a host that times out during the checks may repeat the call.
            // Both calls should get the same outcome, so read it from the task.
            let task = tx.task(ns, &ours.task_id)?;
            let may_be_repeat = !holds.config.review.checks.is_empty();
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
                    (State::Done, Some(commit), _) if is_ours => ApprovalResult::Landed(commit),
                    (State::ReworkNeeded, _, Some(failure)) if is_ours => {
                        ApprovalResult::SentBack(failure)
                    }
                    _ => {
                        let error = batch::guard(tx, &holds, ours, None)
                            .err()
                            .unwrap_or_else(|| batch::withdrawn_error(ours));
                        ApprovalResult::Refused(error)
                    }
                },
            )
        })
    }

    /// Returns the text that `agentflow status` shows while this call has the branch's lock.
    fn purpose(&self) -> String {
        format!("the pass of task {}", self.approval.task_id)
    }
}
