//! `project_blockers`: everything that keeps a task from moving.

use serde::Serialize;
use serde_json::json;

use super::MOST_LISTED;
use crate::error::Result;
use crate::model::{DagId, NamespaceId, Stage, State, TaskId, TaskLine};
use crate::ops::Context;
use crate::ops::namespace::WholeListArgs;
use crate::ops::page::{Page, PageWriter};
use crate::ops::task::{StaleTask, stale_tasks};
use crate::ops::workflow::gate::{self, Stalled, Waiting};
use crate::store::{Db, TaskFilter};

#[derive(Clone, Debug, Serialize)]
pub struct Blocker {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub blocked_by: TaskId,
    /// Given when the dependency is cancelled, and so will never be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<&'static str>,
}

/// One for each open dependency of a waiting task.
fn blockers_of(db: &Db, ns: &NamespaceId, task: &TaskLine) -> Result<Vec<Blocker>> {
    let describe = |id: &TaskId| {
        let is_dead_end = db.task_standing(ns, id)?.is_none_or(|(state, _)| state == State::Cancelled);
        Ok(Blocker {
            task_id: task.id.clone(),
            title: task.title.clone(),
            dag_id: task.dag_id.clone(),
            kind: "dependency",
            blocked_by: id.clone(),
            hint: is_dead_end
                .then_some("That task is cancelled or missing. Take it out with task_update {depends_on}."),
        })
    };
    task.blocked_by.iter().map(describe).collect()
}

/// The first `most`: by task, then in `depends_on` order.
pub fn all_blockers(db: &Db, ns: &NamespaceId, most: usize) -> Result<Vec<Blocker>> {
    let mut all = Vec::new();
    db.each_blocked(ns, "", |task| {
        all.extend(blockers_of(db, ns, &task)?);
        Ok(all.len() < most)
    })?;
    all.truncate(most);
    Ok(all)
}

#[derive(Clone, Debug, Serialize)]
pub struct ParkedTask {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    pub state: State,
    pub reason: String,
    hint: &'static str,
}

/// The first `most`, by id.
pub fn parked_tasks(db: &Db, ns: &NamespaceId, most: usize) -> Result<Vec<ParkedTask>> {
    let lines = db.task_lines(ns, &TaskFilter { stage: Some(Stage::Parked), ..TaskFilter::default() }, most)?;
    let describe = |TaskLine { id: task_id, title, dag_id, state, parked, .. }| {
        let hint = "Mend the cause; then task_transition reassign, or `agentflow run --retry`, frees it.";
        ParkedTask { task_id, title, dag_id, state, reason: parked.unwrap_or_default(), hint }
    };
    Ok(lines.into_iter().map(describe).collect())
}

#[derive(Serialize)]
pub struct Blockers {
    stale_tasks: Vec<StaleTask>,
    parked_tasks: Vec<ParkedTask>,
    waiting_approvals: Vec<Waiting>,
    /// Submitted, but held by a workflow that is no longer running.
    held_tasks: Vec<Stalled>,
    #[serde(flatten)]
    page: Page,
}

pub fn blockers(cx: &Context, WholeListArgs { namespace_id: ns, page: args }: WholeListArgs) -> Result<Blockers> {
    let stale_tasks = stale_tasks(cx, &cx.store.read(|db| db.namespace(&ns))?)?;
    // The last blocker given: its task, and how many of that task's it makes.
    let (last_task, given): (TaskId, usize) = args.position()?.unwrap_or_default();
    cx.store.read(|db| {
        let (parked_tasks, waiting_approvals) = (parked_tasks(db, &ns, MOST_LISTED as usize)?, gate::waiting(db, &ns)?);
        let held_tasks = gate::stalled(db, &ns)?;
        let mut writer =
            PageWriter::new(cx, &args).beside(&(&stale_tasks, &parked_tasks, &waiting_approvals, &held_tasks));
        db.each_blocked(&ns, &last_task, |task| {
            let skip = if task.id == last_task { given } else { 0 };
            for (at, blocker) in blockers_of(db, &ns, &task)?.iter().enumerate().skip(skip) {
                let position = (task.id.clone(), at + 1);
                let has_room = if args.brief {
                    writer.push(&json!({"task_id": blocker.task_id, "blocked_by": blocker.blocked_by}), position)?
                } else {
                    writer.push(blocker, position)?
                };
                if !has_room {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        let page = writer.finish("blockers", db.count_blockers(&ns)?)?;
        Ok(Blockers { stale_tasks, parked_tasks, waiting_approvals, held_tasks, page })
    })
}
