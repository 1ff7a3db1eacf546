//! Collects the facts that decide a task's situation.
//!
//! Facts that come from git and from file locks are read first, for the whole project. The
//! remaining facts come from the database, so a task's situation can then be computed inside any
//! transaction.

use std::collections::HashMap;
use std::time::Duration;

use crate::error::Result;
use crate::git::Repo;
use crate::model::attempt::Attempt;
use crate::model::job::AgentRole;
use crate::model::live_run::LiveRun;
use crate::model::task::{ServerActivity, Situation, SituationFacts, situation};
use crate::model::{
    Dag, DagId, DagProblem, DagProblemKind, Namespace, State, Task, TaskId, Timestamp,
};
use crate::ops::Context;
use crate::ops::base::holds::{HoldTarget, Holds};
use crate::ops::base::locks::AmendmentLock;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{activity, children, project, runners};
use crate::store::Db;

/// The facts about a project that must be read outside a database transaction.
pub struct ProjectFacts {
    pub holds: Holds,
    /// The recorded problems of open DAGs, such as a red branch, that still apply.
    pub troubles: Vec<DagProblem>,
    /// The setup, hook, check or landing that is running for each task, and its start time.
    pub chores: HashMap<TaskId, (ServerActivity, Timestamp)>,
    /// The DAGs that are not ready to merge even if their tasks are done, because an agent is
    /// reviewing them as a whole or because an amendment is pending.
    pub unsettled_dags: Vec<DagId>,
    /// What the project's runners are doing.
    pub live_runs: Vec<LiveRun>,
    stale_after: Duration,
    /// The open attempts whose runner has died.
    abandoned: Vec<Attempt>,
    /// The time of the latest commit on a task's branch. It is read only for tasks whose agent has
    /// made no recent call, because a recent commit keeps those from becoming stale.
    last_commits: HashMap<TaskId, Timestamp>,
}

impl ProjectFacts {
    /// Reads the project's current facts.
    pub fn read(cx: &Context, namespace: &Namespace) -> Result<Self> {
        let ns = &namespace.id;
        let holds = Holds::read(cx, namespace)?;
        let (running, chores, attempts, mut troubles, amended) = cx.store.read(|db| {
            let with_dag = |trouble: DagProblem| Ok((db.dag(ns, &trouble.dag_id)?, trouble));
            let troubles = db
                .dag_problems(ns)?
                .into_iter()
                .map(with_dag)
                .collect::<Result<Vec<_>>>()?;
            Ok((
                db.running_tasks(ns)?,
                activity::running_by_task(cx, db, ns)?,
                db.open_attempts(ns)?,
                troubles,
                db.dags_with_pending_amendment(ns)?,
            ))
        })?;
        for dag in &amended {
            // A run that stopped for the amendment has recorded the same problem.
            let is_halted = troubles.iter().any(|(_, trouble)| {
                trouble.dag_id == dag.id && trouble.kind == DagProblemKind::Halted
            });
            if !is_halted && !AmendmentLock::is_taken(cx, dag) {
                troubles.push((dag.clone(), DagProblem::unplanned_amendment(dag)));
            }
        }
        let stale_after = holds.config.stale_after();
        if !running.is_empty() {
            trust::warn_if_untrusted(cx, namespace, Purpose::Staleness);
        }
        let repo = std::cell::LazyCell::new(|| project::repo(cx, namespace).ok());
        let is_inactive = |task: &&Task| {
            let seen_at = task
                .work
                .owner
                .as_ref()
                .map_or(task.updated_at, |owner| owner.seen_at);
            task.state == State::Executing && Timestamp::now().since(seen_at) > stale_after
        };
        let last_commit =
            |task: &Task| Some((task.id.clone(), last_commit_at(repo.as_ref()?, task)?));
        // A problem that was found at one commit no longer applies once the branch has moved.
        let still_applies = |(dag, trouble): &(Dag, DagProblem)| {
            let tip = || repo.as_ref()?.local_or_origin_tip(&dag.branch).ok()?;
            !dag.has_ended()
                && (trouble.commit.is_none() || tip().is_none_or(|tip| Some(tip) == trouble.commit))
        };
        let (alive, abandoned): (Vec<_>, Vec<_>) = attempts
            .into_iter()
            .map(|open| open.attempt)
            .partition(|attempt| children::is_supervisor_alive(cx, &attempt.agent_id));
        Ok(Self {
            last_commits: running
                .iter()
                .filter(is_inactive)
                .filter_map(last_commit)
                .collect(),
            troubles: troubles
                .into_iter()
                .filter(still_applies)
                .map(|(_, trouble)| trouble)
                .collect(),
            abandoned,
            unsettled_dags: alive
                .into_iter()
                .filter(|attempt| attempt.role == AgentRole::FinalReview)
                .filter_map(|attempt| attempt.dag_id)
                .chain(amended.into_iter().map(|dag| dag.id))
                .collect(),
            live_runs: runners::live_runs(cx, ns)?,
            holds,
            chores,
            stale_after,
        })
    }

    /// Returns whether a runner is working on the DAG.
    pub fn has_runner(&self, dag: &DagId) -> bool {
        self.live_runs.iter().any(|run| run.dag_id == *dag)
    }

    /// Returns the situation of `task`.
    pub fn situation(&self, db: &Db, task: &Task) -> Result<Situation> {
        let ns = &task.namespace_id;
        let id = &task.id;
        let red = self
            .troubles
            .iter()
            .find(|trouble| trouble.kind == DagProblemKind::Red && trouble.dag_id == task.dag_id);
        let mut facts = SituationFacts {
            now: Timestamp::now(),
            stale_after: self.stale_after,
            server_activity: self.chores.get(id).copied(),
            red_since: red.map(|red| red.since),
            last_commit_at: self.last_commits.get(id).copied(),
            is_abandoned: self
                .abandoned
                .iter()
                .any(|attempt| attempt.has_claim_on(task)),
            ..SituationFacts::default()
        };
        // Each remaining fact costs a query, so it is read only in the states where it matters.
        if task.state.is_waiting() {
            facts.has_dag = db.find_dag(ns, &task.dag_id)?.is_some();
            facts.worker_is_registered = db.find_worker(ns, &task.assigned_worker)?.is_some();
            facts.dead_dependencies = db.cancelled_or_missing(ns, &task.blocked_by)?;
        } else if task.state == State::ReviewPending {
            facts.is_approved = db
                .approval(ns, id)?
                .is_some_and(|approval| approval.result.is_none());
        }
        if task.state.is_waiting() || task.state == State::ReviewPending {
            facts.hold = self.holds.hold_on(db, HoldTarget::Task(id))?;
        }
        Ok(situation(task, &facts))
    }
}

/// Returns the time of the latest commit on the task's branch, or `None` if there has been no
/// commit since the task was started.
fn last_commit_at(repo: &Repo, task: &Task) -> Option<Timestamp> {
    let checkout = task.work.checkout.as_ref()?;
    let tip = repo
        .branch_tip(checkout.working_branch())
        .ok()?
        .filter(|tip| checkout.head_sha.as_ref() != Some(tip))?;
    // Git stores whole seconds. Round up, so that the task never becomes stale too early.
    repo.commit_time(&tip)
        .ok()
        .map(|seconds| Timestamp::from_seconds(seconds.saturating_add(1)))
}
