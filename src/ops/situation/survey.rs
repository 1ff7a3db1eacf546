//! The facts about one task. Those that lie outside the database are read first, so that the rest can be read, and the
//! task judged, inside any transaction.

use std::collections::HashMap;
use std::time::Duration;

use crate::error::Result;
use crate::git::Repo;
use crate::model::task::{Chore, Facts, Situation, situation};
use crate::model::{Dag, DagId, Namespace, State, Task, TaskId, Timestamp, Trouble, TroubleKind};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds};
use crate::ops::base::trust::{self, Purpose};
use crate::ops::base::{children, chore, project};
use crate::store::Db;

pub struct Survey {
    pub holds: Holds,
    /// Those that are still true of an open DAG.
    pub troubles: Vec<Trouble>,
    pub chores: HashMap<TaskId, (Chore, Timestamp)>,
    /// Those that an agent is reviewing as a whole.
    pub in_final_review: Vec<DagId>,
    stale_after: Duration,
    abandoned: Vec<TaskId>,
    /// Only of the tasks that would be stale without one.
    last_commits: HashMap<TaskId, Timestamp>,
}

impl Survey {
    pub fn take(cx: &Context, namespace: &Namespace) -> Result<Self> {
        let ns = &namespace.id;
        let holds = Holds::read(cx, namespace)?;
        let (running, chores, attempts, troubles) = cx.store.read(|db| {
            let with_dag = |trouble: Trouble| Ok((db.dag(ns, &trouble.dag_id)?, trouble));
            let troubles = db
                .troubles(ns)?
                .into_iter()
                .map(with_dag)
                .collect::<Result<Vec<_>>>()?;
            Ok((
                db.running_tasks(ns)?,
                chore::underway(cx, db, ns)?,
                db.open_attempts(ns)?,
                troubles,
            ))
        })?;
        let stale_after = holds.config.stale_after();
        if !running.is_empty() {
            trust::warn_unless_in_force(cx, namespace, Purpose::Staleness);
        }
        let repo = std::cell::LazyCell::new(|| project::repo(cx, namespace).ok());
        let is_silent = |task: &&Task| {
            let seen_at = task
                .work
                .holder
                .as_ref()
                .map_or(task.updated_at, |holder| holder.seen_at);
            task.state == State::Executing && Timestamp::now().since(seen_at) > stale_after
        };
        let last_commit =
            |task: &Task| Some((task.id.clone(), last_commit_at(repo.as_ref()?, task)?));
        let stands = |(dag, trouble): &(Dag, Trouble)| {
            let tip = || repo.as_ref()?.known_tip(&dag.branch).ok()?;
            !dag.has_ended()
                && (trouble.commit.is_none() || tip().is_none_or(|tip| Some(tip) == trouble.commit))
        };
        let (alive, abandoned): (Vec<_>, Vec<_>) = attempts
            .into_iter()
            .map(|open| open.attempt)
            .partition(|it| children::is_kept(cx, &it.agent_id));
        Ok(Self {
            last_commits: running
                .iter()
                .filter(is_silent)
                .filter_map(last_commit)
                .collect(),
            troubles: troubles
                .into_iter()
                .filter(stands)
                .map(|(_, trouble)| trouble)
                .collect(),
            abandoned: abandoned.into_iter().map(|it| it.task_id).collect(),
            in_final_review: alive
                .into_iter()
                .filter(|it| it.task_id.is_empty())
                .map(|it| it.dag_id)
                .collect(),
            holds,
            chores,
            stale_after,
        })
    }

    pub fn situation(&self, db: &Db, task: &Task) -> Result<Situation> {
        let (ns, id) = (&task.namespace_id, &task.id);
        let red = self
            .troubles
            .iter()
            .find(|it| it.kind == TroubleKind::Red && it.dag_id == task.dag_id);
        let mut facts = Facts {
            now: Timestamp::now(),
            stale_after: self.stale_after,
            chore: self.chores.get(id).copied(),
            red_since: red.map(|red| red.since),
            last_commit_at: self.last_commits.get(id).copied(),
            is_abandoned: self.abandoned.contains(id),
            ..Facts::default()
        };
        // The rest costs queries, so each is read only in the states that it bears on.
        if task.state.is_waiting() {
            facts.has_dag = db.find_dag(ns, &task.dag_id)?.is_some();
            facts.worker_is_registered = db.find_worker(ns, &task.assigned_worker)?.is_some();
            facts.dead_dependencies = db.dead_among(ns, &task.blocked_by)?;
        } else if task.state == State::ReviewPending {
            facts.is_approved = db
                .approval(ns, id)?
                .is_some_and(|approval| approval.settlement.is_none());
        }
        if task.state.is_waiting() || task.state == State::ReviewPending {
            facts.hold = self.holds.on(db, Holdable::Task(id))?;
        }
        Ok(situation(task, &facts))
    }
}

/// When the task's branch last got a commit, if it has had one since the task was started.
fn last_commit_at(repo: &Repo, task: &Task) -> Option<Timestamp> {
    let checkout = task.work.checkout.as_ref()?;
    let tip = repo
        .branch_tip(checkout.working_branch())
        .ok()?
        .filter(|tip| checkout.head_sha.as_ref() != Some(tip))?;
    // Git counts whole seconds; the end of that second gives the agent the benefit of the doubt.
    repo.commit_time(&tip)
        .ok()
        .map(|seconds| Timestamp::from_seconds(seconds.saturating_add(1)))
}
