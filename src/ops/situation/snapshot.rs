//! Computes the situation of a whole project, at a cost that does not grow with the number of
//! tasks.
//!
//! Most tasks are either ready or waiting for a dependency. The store keeps *tallies* of them:
//! counts by DAG, worker, state and stage. Only the exceptions are read and examined one by one.
//! These are all tasks that are running, held or waiting for an answer, and the first few tasks of
//! each kind that is stuck.
//!
//! The snapshot also explains why a claim found no task; see [`IdleReason`].

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::facts::ProjectFacts;
use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::task::{Blocker, Situation, assignment_blocker};
use crate::model::text::short_list;
use crate::model::{
    DagId, DagProblemKind, Namespace, NamespaceId, Stage, State, Tally, Task, TaskId, WorkerId,
};
use crate::ops::Context;
use crate::store::{ClaimScope, Db, TaskFilter};

/// The default number of stuck tasks of one kind that are read.
const DEFAULT_LIMIT_PER_KIND: usize = 50;

/// The situation of all tasks in a project at one moment.
pub struct ProjectSnapshot {
    pub facts: ProjectFacts,
    pub tallies: Vec<Tally>,
    pub dags: Vec<CountedDag>,
    /// The ids of the registered workers.
    pub workers: HashSet<WorkerId>,
    /// The tasks that were examined one by one, with their situations.
    pub examined: BTreeMap<TaskId, (Task, Situation)>,
    /// The number of tasks that need a person but were only counted, because of `limit_per_kind`.
    pub unlisted_count: usize,
    /// The maximum number of stuck tasks of one kind that were read.
    pub limit_per_kind: usize,
}

impl ProjectSnapshot {
    /// Takes a snapshot and passes it to `read`, together with the read transaction in which it was
    /// taken. Further queries in `read` therefore agree with the snapshot.
    pub fn with<T>(
        cx: &Context,
        namespace: &Namespace,
        read: impl FnOnce(&Db, Self) -> Result<T>,
    ) -> Result<T> {
        Self::with_limit(cx, namespace, DEFAULT_LIMIT_PER_KIND, read)
    }

    /// Like [`Self::with`], but with a given limit on the stuck tasks of one kind.
    pub fn with_limit<T>(
        cx: &Context,
        namespace: &Namespace,
        most_of_a_kind: usize,
        read: impl FnOnce(&Db, Self) -> Result<T>,
    ) -> Result<T> {
        let survey = ProjectFacts::read(cx, namespace)?;
        cx.store
            .read(|db| read(db, Self::take(db, &namespace.id, survey, most_of_a_kind)?))
    }

    fn take(
        db: &Db,
        ns: &NamespaceId,
        survey: ProjectFacts,
        most_of_a_kind: usize,
    ) -> Result<Self> {
        let tallies = db.tallies(ns)?;
        let workers = db.worker_ids(ns)?.into_iter().collect();
        let dags = CountedDag::all(db.dags(ns)?, &tallies);
        let mut snapshot = Self {
            facts: survey,
            tallies,
            dags,
            workers,
            examined: BTreeMap::new(),
            unlisted_count: 0,
            limit_per_kind: most_of_a_kind,
        };
        let (tasks, unlisted) = snapshot.tasks_to_examine(db, ns)?;
        for task in tasks {
            let situation = snapshot.facts.situation(db, &task)?;
            snapshot.examined.insert(task.id.clone(), (task, situation));
        }
        Ok(Self {
            unlisted_count: unlisted,
            ..snapshot
        })
    }

    /// Returns the tasks that must be examined one by one, and the number of stuck tasks that were
    /// left out because of the limit.
    fn tasks_to_examine(&self, db: &Db, ns: &NamespaceId) -> Result<(Vec<Task>, usize)> {
        let mut tasks = db.running_tasks(ns)?;
        let mut unlisted = 0;
        tasks.extend(db.tasks_with_questions(ns)?);
        for id in db.held_task_ids(ns)?.iter().chain(self.facts.chores.keys()) {
            tasks.extend(db.find_task(ns, id)?);
        }
        for red in self
            .facts
            .troubles
            .iter()
            .filter(|trouble| trouble.kind == DagProblemKind::Red)
        {
            tasks.extend(db.tasks(
                ns,
                &TaskFilter {
                    stage: Some(Stage::Ready),
                    ..TaskFilter::dag(&red.dag_id)
                },
            )?);
        }
        if self
            .tallies
            .iter()
            .any(|tally| tally.state == State::Cancelled)
        {
            let (stranded, total) = db.tasks_blocked_by_cancelled(ns, self.limit_per_kind)?;
            unlisted += total - stranded.len();
            tasks.extend(stranded);
        }
        // If every unfinished task of a DAG is blocked, a dependency may name a task that does not
        // exist. Examine the blocked tasks of such a DAG to find out.
        let is_all_blocked =
            |counted: &&CountedDag| counted.counts.blocked == counted.counts.unfinished();
        let fully_blocked_dags: HashSet<&DagId> = self
            .dags
            .iter()
            .filter(is_all_blocked)
            .map(|counted| &counted.dag.id)
            .collect();
        for tally in &self.tallies {
            let is_stuck =
                tally.stage == Stage::Parked || self.staffing_blocker_of_tally(tally).is_some();
            if is_stuck
                || (tally.stage == Stage::Blocked && fully_blocked_dags.contains(&tally.dag_id))
            {
                let first = db.tallied_tasks(ns, tally, self.limit_per_kind)?;
                if is_stuck {
                    unlisted += tally.tasks.saturating_sub(first.len());
                }
                tasks.extend(first);
            }
        }
        Ok((tasks, unlisted))
    }

    /// Returns the staffing blocker of the tasks that `tally` counts, if they are waiting to start.
    fn staffing_blocker_of_tally(&self, tally: &Tally) -> Option<Blocker> {
        self.staffing_blocker(&tally.dag_id, &tally.worker_id)
            .filter(|_| tally.state.is_waiting())
    }

    /// Returns the blocker that all waiting tasks of this DAG and worker share, if there is one: a
    /// missing DAG, or a missing or unregistered worker.
    pub fn staffing_blocker(&self, dag: &DagId, worker: &WorkerId) -> Option<Blocker> {
        assignment_blocker(
            self.dags.iter().any(|counted| counted.dag.id == *dag),
            worker,
            self.workers.contains(worker),
        )
    }

    /// Returns the situation of a task, if it is one of the examined tasks.
    pub fn situation_of(&self, id: &TaskId) -> Option<&Situation> {
        self.examined.get(id).map(|(_, situation)| situation)
    }

    /// Returns each examined task that is blocked, in order of id.
    fn blocked(&self) -> impl Iterator<Item = (&Task, &Blocker)> {
        self.examined
            .values()
            .filter_map(|(task, situation)| Some((task, situation.blocker()?)))
    }

    /// Returns the situations of the examined tasks among those that `tally` counts.
    pub fn examined_in<'a>(&'a self, tally: &'a Tally) -> impl Iterator<Item = &'a Situation> {
        let is_counted = |task: &Task| {
            task.state == tally.state
                && task.stage() == tally.stage
                && task.dag_id == tally.dag_id
                && task.assigned_worker == tally.worker_id
        };
        self.examined
            .values()
            .filter(move |(task, _)| is_counted(task))
            .map(|(_, situation)| situation)
    }

    /// Returns how many of the tasks that `tally` counts could be claimed now.
    pub fn startable_count(&self, tally: &Tally) -> usize {
        if tally.stage != Stage::Ready || self.staffing_blocker_of_tally(tally).is_some() {
            return 0;
        }
        let not_startable = self
            .examined_in(tally)
            .filter(|situation| !matches!(situation, Situation::Startable))
            .count();
        tally.tasks - not_startable
    }
}

/// The reason why a claim found no task. It tells the agent whether to wait or to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IdleReason {
    /// Work is in progress that may lead to a task for this agent.
    Wait,
    /// No unfinished task is in the claim's scope.
    Finished,
    /// Unfinished tasks remain, but none can progress until a person acts.
    NeedsPerson,
}

impl ProjectSnapshot {
    /// Returns why a claim with this scope found no task, and a hint that tells the agent what to
    /// do.
    pub fn idle_reason(
        &self,
        db: &Db,
        ns: &NamespaceId,
        scope: &ClaimScope,
    ) -> Result<(IdleReason, String)> {
        let in_scope = self
            .tallies
            .iter()
            .filter(|tally| scope.covers(&tally.dag_id, &tally.worker_id));
        if in_scope.clone().all(|tally| tally.state.is_final()) {
            return Ok((
                IdleReason::Finished,
                "No task is left for you. Stop and report.".to_owned(),
            ));
        }
        // Work outside the scope counts only if a task inside the scope depends on it.
        if self.can_progress(scope)
            || (self.can_progress(&ClaimScope::default())
                && self.depends_on_active_work(db, ns, scope)?)
        {
            return Ok((
                IdleReason::Wait,
                "Other work is in progress. Claim again with wait_seconds: 50.".to_owned(),
            ));
        }
        let causes: BTreeSet<_> = self
            .blocked()
            .filter_map(|(_, blocker)| blocker.inbox_kind())
            .collect();
        let hint = format!(
            "No task can progress without a person ({}). Stop and report; project_blockers lists \
             what is needed.",
            short_list(causes)
        );
        Ok((IdleReason::NeedsPerson, hint))
    }

    /// Returns whether any task in the scope is in progress, or could be claimed by any agent.
    pub fn can_progress(&self, scope: &ClaimScope) -> bool {
        let mut tallies = self
            .tallies
            .iter()
            .filter(|tally| scope.covers(&tally.dag_id, &tally.worker_id));
        tallies.any(|tally| {
            self.startable_count(tally) > 0 || self.examined_in(tally).any(Situation::can_progress)
        })
    }

    /// Returns whether a blocked task in the scope depends, directly or indirectly, on a task that
    /// can progress.
    fn depends_on_active_work(
        &self,
        db: &Db,
        ns: &NamespaceId,
        scope: &ClaimScope,
    ) -> Result<bool> {
        let ClaimScope { dag_id, worker_id } = scope.clone();
        let blocked = TaskFilter {
            dag_id,
            worker_id,
            stage: Some(Stage::Blocked),
            ..TaskFilter::default()
        };
        let mut to_visit: Vec<TaskId> = db
            .task_lines(ns, &blocked, usize::MAX)?
            .into_iter()
            .map(|line| line.id)
            .collect();
        let mut seen: HashSet<TaskId> = to_visit.iter().cloned().collect();
        while let Some(id) = to_visit.pop() {
            let Some(task) = db.find_task(ns, &id)? else {
                continue;
            };
            match self.facts.situation(db, &task)? {
                Situation::Blocked(Blocker::Dependencies(ids)) => {
                    to_visit.extend(ids.into_iter().filter(|id| seen.insert(id.clone())));
                }
                situation if situation.can_progress() => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }
}
