//! The situation of a whole project, at a cost that does not grow with its size.
//!
//! Most tasks are ready or wait for a dependency, and the store's tallies say how many. Only the exceptions are read
//! and judged one by one: every task that is running, asking or held, and the first few of each kind that is stuck.

use std::collections::{BTreeMap, HashSet};

use super::survey::Survey;
use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::task::{Blocker, Situation, staffing};
use crate::model::{
    DagId, Namespace, NamespaceId, Stage, State, Tally, Task, TaskId, TroubleKind, WorkerId,
};
use crate::ops::Context;
use crate::store::{Db, TaskFilter};

/// How many stuck tasks of one kind are read.
const MOST_OF_A_KIND: usize = 50;

pub struct Census {
    pub survey: Survey,
    pub tallies: Vec<Tally>,
    pub dags: Vec<CountedDag>,
    pub workers: HashSet<WorkerId>,
    /// The exceptions, by id.
    pub judged: BTreeMap<TaskId, (Task, Situation)>,
    /// Tasks that need a person but were only counted.
    pub unlisted: usize,
    pub most_of_a_kind: usize,
}

impl Census {
    /// Hands `read` the census and the snapshot that it was taken on.
    pub fn with<T>(
        cx: &Context,
        namespace: &Namespace,
        read: impl FnOnce(&Db, Self) -> Result<T>,
    ) -> Result<T> {
        Self::with_up_to(cx, namespace, MOST_OF_A_KIND, read)
    }

    pub fn with_up_to<T>(
        cx: &Context,
        namespace: &Namespace,
        most_of_a_kind: usize,
        read: impl FnOnce(&Db, Self) -> Result<T>,
    ) -> Result<T> {
        let survey = Survey::take(cx, namespace)?;
        cx.store
            .read(|db| read(db, Self::take(db, &namespace.id, survey, most_of_a_kind)?))
    }

    fn take(db: &Db, ns: &NamespaceId, survey: Survey, most_of_a_kind: usize) -> Result<Self> {
        let (tallies, workers) = (db.tallies(ns)?, db.worker_ids(ns)?.into_iter().collect());
        let dags = CountedDag::all(db.dags(ns)?, &tallies);
        let mut census = Self {
            survey,
            tallies,
            dags,
            workers,
            judged: BTreeMap::new(),
            unlisted: 0,
            most_of_a_kind,
        };
        let (exceptions, unlisted) = census.exceptions(db, ns)?;
        for task in exceptions {
            let situation = census.survey.situation(db, &task)?;
            census.judged.insert(task.id.clone(), (task, situation));
        }
        Ok(Self { unlisted, ..census })
    }

    fn exceptions(&self, db: &Db, ns: &NamespaceId) -> Result<(Vec<Task>, usize)> {
        let (mut tasks, mut unlisted) = (db.running_tasks(ns)?, 0);
        tasks.extend(db.asking_tasks(ns)?);
        for id in db
            .held_task_ids(ns)?
            .iter()
            .chain(self.survey.chores.keys())
        {
            tasks.extend(db.find_task(ns, id)?);
        }
        for red in self
            .survey
            .troubles
            .iter()
            .filter(|trouble| trouble.kind == TroubleKind::Red)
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
            let (stranded, total) = db.stranded_tasks(ns, self.most_of_a_kind)?;
            unlisted += total - stranded.len();
            tasks.extend(stranded);
        }
        // Where nothing at all can move, a dependency may name a task that does not exist.
        let is_all_blocked = |it: &&CountedDag| it.counts.blocked == it.counts.unfinished();
        let standing_still: HashSet<&DagId> = self
            .dags
            .iter()
            .filter(is_all_blocked)
            .map(|it| &it.dag.id)
            .collect();
        for tally in &self.tallies {
            let is_stuck = tally.stage == Stage::Parked || self.unstaffed(tally).is_some();
            if is_stuck || (tally.stage == Stage::Blocked && standing_still.contains(&tally.dag_id))
            {
                let first = db.tallied_tasks(ns, tally, self.most_of_a_kind)?;
                unlisted += if is_stuck {
                    tally.tasks.saturating_sub(first.len())
                } else {
                    0
                };
                tasks.extend(first);
            }
        }
        Ok((tasks, unlisted))
    }

    fn unstaffed(&self, tally: &Tally) -> Option<Blocker> {
        self.staffing(&tally.dag_id, &tally.worker_id)
            .filter(|_| tally.state.is_waiting())
    }

    /// What keeps every waiting task of that DAG and worker from starting.
    pub fn staffing(&self, dag: &DagId, worker: &WorkerId) -> Option<Blocker> {
        staffing(
            self.dags.iter().any(|it| it.dag.id == *dag),
            worker,
            self.workers.contains(worker),
        )
    }

    pub fn situation_of(&self, id: &TaskId) -> Option<&Situation> {
        self.judged.get(id).map(|(_, situation)| situation)
    }

    /// Each judged task that is blocked, by id.
    pub fn blocked(&self) -> impl Iterator<Item = (&Task, &Blocker)> {
        self.judged
            .values()
            .filter_map(|(task, situation)| Some((task, situation.blocker()?)))
    }

    /// The judged tasks among those that `tally` counts.
    pub fn judged_in<'a>(&'a self, tally: &'a Tally) -> impl Iterator<Item = &'a Situation> {
        let is_counted = |task: &Task| {
            (
                task.state,
                task.stage(),
                &task.dag_id,
                &task.assigned_worker,
            ) == (tally.state, tally.stage, &tally.dag_id, &tally.worker_id)
        };
        self.judged
            .values()
            .filter(move |(task, _)| is_counted(task))
            .map(|(_, situation)| situation)
    }

    /// How many of the tasks that `tally` counts a claim could be given.
    pub fn startable(&self, tally: &Tally) -> usize {
        if tally.stage != Stage::Ready || self.unstaffed(tally).is_some() {
            return 0;
        }
        tally.tasks
            - self
                .judged_in(tally)
                .filter(|situation| !matches!(situation, Situation::Startable))
                .count()
    }
}
