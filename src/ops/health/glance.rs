//! Where a project stands, in the few figures that a status line or a fresh agent needs.

use std::collections::BTreeSet;
use std::path::Path;

use crate::error::Result;
use crate::model::phase::{CountedDag, Phase};
use crate::model::{Counts, Namespace, Stage, Tally, TaskLine, WorkerId};
use crate::ops::{self, Context};
use crate::store::TaskFilter;

const MOST_RUNNING: usize = 200;

pub struct Glance {
    pub namespace: Namespace,
    /// Whether a DAG was asked for and exists. `counts` and `phase` are then its own.
    pub has_dag: bool,
    pub counts: Counts,
    pub phase: Phase,
    pub progress: String,
    pub next_steps: Vec<String>,
    /// Most urgent first.
    pub open_dags: Vec<CountedDag>,
    pub running: Vec<TaskLine>,
    pub workers: usize,
    pub busy_workers: Vec<WorkerId>,
}

/// Of the named project, else of the one that `dir` lies in. `None` if there is no such project.
pub fn glance(
    cx: &Context,
    dir: &Path,
    namespace: Option<&str>,
    dag: Option<&str>,
) -> Result<Option<Glance>> {
    if !cx.store.location().is_ready()? {
        return Ok(None);
    }
    let id = namespace
        .map_or_else(|| ops::base::project::at(cx, dir), |id| Ok(Some(id.into())))?
        .unwrap_or_default();
    let Some(namespace) = cx.store.read(|db| db.find_namespace(&id))? else {
        return Ok(None);
    };
    let running = TaskFilter {
        stage: Some(Stage::Running),
        ..TaskFilter::default()
    };
    let (dags, tallies, workers, running) = cx.store.read(|db| {
        Ok((
            db.dags(&id)?,
            db.tallies(&id)?,
            db.worker_ids(&id)?,
            db.task_lines(&id, &running, MOST_RUNNING)?,
        ))
    })?;
    let dags = CountedDag::all(dags, &tallies);
    let chosen = dags.iter().find(|it| Some(&*it.dag.id) == dag);
    let outlook = ops::views::outlook(
        cx,
        &namespace,
        &chosen.map(|it| it.dag.id.clone()).unwrap_or_default(),
    )?;
    let is_active = |tally: &&Tally| Counts::of([*tally]).active() > 0;
    let busy: BTreeSet<&WorkerId> = tallies
        .iter()
        .filter(is_active)
        .map(|tally| &tally.worker_id)
        .collect();
    Ok(Some(Glance {
        namespace,
        has_dag: chosen.is_some(),
        counts: chosen.map_or_else(|| Counts::of(&tallies), |it| it.counts),
        phase: outlook.phase,
        progress: outlook.progress,
        next_steps: outlook.next_steps,
        open_dags: dags
            .into_iter()
            .filter(|it| it.status().is_open())
            .collect(),
        running,
        workers: workers.len(),
        busy_workers: workers
            .into_iter()
            .filter(|worker| busy.contains(worker))
            .collect(),
    }))
}
