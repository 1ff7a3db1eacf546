//! How replies show a worker, and whether it is busy.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Result;
use crate::model::{NamespaceId, Tally, Worker, WorkerId};
use crate::store::Db;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
    Idle,
}

/// How many active tasks each worker has, across the namespace.
pub struct Workload(BTreeMap<WorkerId, usize>);

impl Workload {
    pub fn of(tallies: &[Tally]) -> Self {
        let mut active = BTreeMap::new();
        for tally in tallies
            .iter()
            .filter(|tally| tally.state.is_active() && !tally.worker_id.is_empty())
        {
            *active.entry(tally.worker_id.clone()).or_default() += tally.tasks;
        }
        Self(active)
    }

    pub fn read(db: &Db, ns: &NamespaceId) -> Result<Self> {
        Ok(Self::of(&db.tallies(ns)?))
    }

    pub fn active_tasks(&self, worker: &WorkerId) -> usize {
        self.0.get(worker).copied().unwrap_or(0)
    }

    pub fn status(&self, worker: &WorkerId) -> Status {
        if self.active_tasks(worker) > 0 {
            Status::Busy
        } else {
            Status::Idle
        }
    }

    pub(super) fn view(&self, worker: Worker) -> WorkerView {
        WorkerView {
            status: self.status(&worker.id),
            worker,
        }
    }
}

#[derive(Serialize)]
pub struct WorkerView {
    #[serde(flatten)]
    pub worker: Worker,
    pub status: Status,
}

pub fn views(db: &Db, ns: &NamespaceId) -> Result<Vec<WorkerView>> {
    db.namespace(ns)?;
    let activity = Workload::read(db, ns)?;
    Ok(db
        .workers(ns)?
        .into_iter()
        .map(|worker| activity.view(worker))
        .collect())
}
