//! A short summary of a project, for a host's status line and for the first briefing of a new agent
//! session.

use std::collections::BTreeSet;
use std::path::Path;

use crate::error::Result;
use crate::model::phase::{CountedDag, Phase};
use crate::model::{Counts, Namespace, Stage, Tally, TaskLine, WorkerId};
use crate::ops::{self, Context};
use crate::store::TaskFilter;

/// The maximum number of running tasks that a summary lists.
const MAX_RUNNING_TASKS: usize = 200;

/// The current state of a project in a few figures.
pub struct ProjectSummary {
    pub namespace: Namespace,
    /// Whether the caller named a DAG that exists. If so, `counts` and `phase` describe that DAG.
    pub has_dag: bool,
    pub counts: Counts,
    pub phase: Phase,
    /// The share of the project's tasks that are done, such as "33%".
    pub progress: String,
    pub next_steps: Vec<String>,
    /// The DAGs that are still open, most urgent first.
    pub open_dags: Vec<CountedDag>,
    pub running: Vec<TaskLine>,
    /// The number of registered workers.
    pub workers: usize,
    pub busy_workers: Vec<WorkerId>,
}

/// Summarizes the project named by `namespace`, or else the project that contains `dir`.
///
/// Returns `None` if there is no such project, or if the database has not been created or upgraded
/// yet.
pub fn project_summary(
    cx: &Context,
    dir: &Path,
    namespace: Option<&str>,
    dag: Option<&str>,
) -> Result<Option<ProjectSummary>> {
    if !cx.store.location().is_ready()? {
        return Ok(None);
    }
    let id = namespace
        .map_or_else(
            || ops::base::project::id_at(cx, dir),
            |id| Ok(Some(id.into())),
        )?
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
            db.task_lines(&id, &running, MAX_RUNNING_TASKS)?,
        ))
    })?;
    let dags = CountedDag::all(dags, &tallies);
    let chosen = dags.iter().find(|counted| Some(&*counted.dag.id) == dag);
    let steps = ops::views::next_steps_with_default_focus(
        cx,
        &namespace,
        &chosen
            .map(|counted| counted.dag.id.clone())
            .unwrap_or_default(),
    )?;
    let is_active = |tally: &&Tally| Counts::of([*tally]).active() > 0;
    let busy: BTreeSet<&WorkerId> = tallies
        .iter()
        .filter(is_active)
        .map(|tally| &tally.worker_id)
        .collect();
    Ok(Some(ProjectSummary {
        namespace,
        has_dag: chosen.is_some(),
        counts: chosen.map_or_else(|| Counts::of(&tallies), |counted| counted.counts),
        phase: steps.phase,
        progress: steps.progress,
        next_steps: steps.next_steps,
        open_dags: dags
            .into_iter()
            .filter(|counted| counted.status().is_open())
            .collect(),
        running,
        workers: workers.len(),
        busy_workers: workers
            .into_iter()
            .filter(|worker| busy.contains(worker))
            .collect(),
    }))
}
