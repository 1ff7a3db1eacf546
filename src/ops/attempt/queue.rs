//! What a runner may take on next, and whether a task has tries left.

use std::time::{Duration, Instant};

use super::Attempt;
use crate::error::{Code, Error, Result};
use crate::git::Lock;
use crate::model::attempt::{last_failure, tries_used};
use crate::model::task::Situation;
use crate::model::text::some_of;
use crate::model::{Counts, Dag, DagId, DagStatus, NamespaceId, Role, Stage, TaskId, Transition, WorkerId};
use crate::ops::base::project;
use crate::ops::situation::Survey;
use crate::ops::{Context, task};
use crate::process::Group;
use crate::store::{ClaimScope, Db, TaskFilter};

/// How many ready tasks are read at a time.
const PAGE: u32 = 64;

const HANDOVER: Duration = Duration::from_millis(500);

/// The DAG to run, and the lock that makes the caller its only runner for as long as it lives.
pub fn take_dag(cx: &Context, ns: &NamespaceId, named: Option<&DagId>) -> Result<(Dag, Lock)> {
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, named.map_or_else(|| only_open_dag(db, ns), |id| db.dag(ns, id))?)))?;
    // A child that a killed runner was just starting shares its lock for a moment.
    let began = Instant::now();
    let name = format!("runner of {:?} in {:?}", &*dag.id, &**ns);
    let lock = project::repo(cx, &namespace)?.lock(&name, || began.elapsed() < HANDOVER).map_err(|error| {
        if error.code != Code::Busy {
            return error;
        }
        let message = format!("Another runner is already at work on the DAG {:?}.", &*dag.id);
        Error::new(Code::Busy, message, "Follow it with `agentflow status --watch`, or end it first.")
    })?;
    Ok((dag, lock))
}

/// With none open, the one that changed last: running it again reports that it is done.
fn only_open_dag(db: &Db, ns: &NamespaceId) -> Result<Dag> {
    let (dags, tallies) = (db.dags(ns)?, db.tallies(ns)?);
    let is_open = |dag: &&Dag| DagStatus::of(&Counts::of(tallies.iter().filter(|it| it.dag_id == dag.id))).is_open();
    let mut open: Vec<&Dag> = dags.iter().filter(is_open).collect();
    if open.iter().any(|dag| !dag.is_sidelined()) {
        open.retain(|dag| !dag.is_sidelined());
    }
    if open.len() > 1 {
        let message = format!("Several DAGs are open: {}.", some_of(open.iter().map(|dag| &dag.id)));
        return Err(Error::invalid(message, "Choose one with --dag ID."));
    }
    open.pop().or_else(|| dags.iter().max_by_key(|dag| dag.updated_at)).cloned().ok_or_else(|| {
        Error::new(Code::NotFound, "The project has no DAG.", "Plan one first, with dag_create and task_create_batch.")
    })
}

/// The worker that reviewers act as: the named one, else the first of kind `reviewer`.
pub fn reviewer(cx: &Context, ns: &NamespaceId, named: Option<&WorkerId>) -> Result<Option<WorkerId>> {
    cx.store.read(|db| match named {
        Some(id) => db.worker(ns, id).map(|worker| Some(worker.id)),
        None => {
            Ok(db.workers(ns)?.into_iter().find(|it| it.profile.kind.eq_ignore_ascii_case("reviewer")).map(|it| it.id))
        }
    })
}

/// The DAG's tasks, and what the agents spawned by this process have cost.
pub fn standing(cx: &Context, ns: &NamespaceId, dag: &DagId) -> Result<(Counts, Option<f64>)> {
    cx.store.read(|db| {
        let counts = Counts::of(db.tallies(ns)?.iter().filter(|tally| tally.dag_id == *dag));
        Ok((counts, db.cost_of(ns, &Group::current())?))
    })
}

/// Up to `most` of the `wanted` tasks on which an agent in `role` could start now, best first.
pub fn waiting_for(
    cx: &Context,
    ns: &NamespaceId,
    dag: &DagId,
    role: Role,
    wanted: impl Fn(&TaskId) -> bool,
    most: usize,
) -> Result<Vec<TaskId>> {
    let survey = Survey::take(cx, &cx.store.read(|db| db.namespace(ns))?)?;
    let mut found = cx.store.read(|db| match role {
        Role::Reviewer => reviewable(db, &survey, ns, dag, wanted),
        _ => startable(db, &survey, ns, dag, wanted, most),
    })?;
    found.truncate(most);
    Ok(found)
}

fn startable(
    db: &Db,
    survey: &Survey,
    ns: &NamespaceId,
    dag: &DagId,
    wanted: impl Fn(&TaskId) -> bool,
    enough: usize,
) -> Result<Vec<TaskId>> {
    let (scope, mut found) = (ClaimScope { dag_id: dag.clone(), ..ClaimScope::default() }, Vec::new());
    for skip in (0..).step_by(PAGE as usize) {
        let page = db.claimable(ns, &scope, skip, PAGE)?;
        for id in page.iter().filter(|id| wanted(id)) {
            if found.len() < enough && matches!(survey.situation(db, &db.task(ns, id)?)?, Situation::Startable) {
                found.push(id.clone());
            }
        }
        if found.len() >= enough || page.len() < PAGE as usize {
            break;
        }
    }
    Ok(found)
}

fn reviewable(
    db: &Db,
    survey: &Survey,
    ns: &NamespaceId,
    dag: &DagId,
    wanted: impl Fn(&TaskId) -> bool,
) -> Result<Vec<TaskId>> {
    let mut found = Vec::new();
    for task in db.running_tasks(ns)?.into_iter().filter(|task| task.dag_id == *dag && wanted(&task.id)) {
        if matches!(survey.situation(db, &task)?, Situation::Reviewable { .. }) {
            found.push(task.id);
        }
    }
    Ok(found)
}

pub enum NextTry {
    /// Counted from 1.
    Number(usize),
    Parked(String),
}

/// Parks the task if `role` has had `limit` tries at it.
pub fn next_try(cx: &Context, ns: &NamespaceId, id: &TaskId, role: Role, limit: usize) -> Result<NextTry> {
    let attempts = cx.store.read(|db| db.counted_attempts(ns, id))?;
    let used = tries_used(&attempts, role);
    if used < limit {
        return Ok(NextTry::Number(used + 1));
    }
    let why = cx.store.read(|db| why_it_came_back(db, ns, id, &attempts, role))?;
    let (who, tries) =
        (if role == Role::Reviewer { "No verdict" } else { "Not landed" }, if used == 1 { "try" } else { "tries" });
    let reason = format!("{who} after {used} {tries}. {why}");
    task::park(cx, ns, id, &reason)?;
    cx.store.write(|tx| tx.stop_counting_attempts(ns, id))?;
    Ok(NextTry::Parked(reason))
}

fn why_it_came_back(db: &Db, ns: &NamespaceId, id: &TaskId, attempts: &[Attempt], role: Role) -> Result<String> {
    if let Some(failed) = last_failure(attempts, role) {
        return Ok(failed.summary.clone());
    }
    let rework = db.history(ns, id)?.into_iter().rfind(|event| event.transition == Transition::Rework);
    Ok(rework.map(|event| format!("It was sent back: {}", event.reason)).unwrap_or_default())
}

pub fn free_parked(cx: &Context, ns: &NamespaceId, dag: &DagId) -> Result<()> {
    let filter = TaskFilter { stage: Some(Stage::Parked), ..TaskFilter::dag(dag) };
    cx.store.read(|db| db.tasks(ns, &filter))?.iter().try_for_each(|parked| {
        cx.store.write(|tx| tx.stop_counting_attempts(ns, &parked.id))?;
        task::free(cx, ns, &parked.id).map(drop)
    })
}
