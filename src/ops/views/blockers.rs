//! `project_blockers`: everything that keeps a task from moving.

use serde::Serialize;
use serde_json::json;

use super::MOST_LISTED;
use super::needs::{Need, Needs};
use crate::error::Result;
use crate::model::task::{Blocker, HoldState};
use crate::model::{DagId, NamespaceId, State, TaskId, TaskLine, Timestamp, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::holds::{self, Waiting};
use crate::ops::base::page::{Page, PageWriter};
use crate::ops::situation::Census;
use crate::store::Db;

#[derive(Clone, Debug, Serialize)]
pub struct OpenDependency {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub blocked_by: TaskId,
    /// Given when the dependency is cancelled, and so will never be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// One for each open dependency of a waiting task.
fn blockers_of(db: &Db, ns: &NamespaceId, task: &TaskLine) -> Result<Vec<OpenDependency>> {
    let dead = db.dead_among(ns, &task.blocked_by)?;
    let describe = |id: &TaskId| OpenDependency {
        task_id: task.id.clone(),
        title: task.title.clone(),
        dag_id: task.dag_id.clone(),
        kind: "dependency",
        blocked_by: id.clone(),
        hint: dead
            .contains(id)
            .then(|| Blocker::DeadDependencies(Vec::new()).hint()),
    };
    Ok(task.blocked_by.iter().map(describe).collect())
}

/// The first `most`: by task, then in `depends_on` order.
pub fn open_dependencies(db: &Db, ns: &NamespaceId, most: usize) -> Result<Vec<OpenDependency>> {
    let mut all = Vec::new();
    db.each_blocked(ns, "", |task| {
        all.extend(blockers_of(db, ns, &task)?);
        Ok(all.len() < most)
    })?;
    all.truncate(most);
    Ok(all)
}

#[derive(Clone, Debug, Serialize)]
pub struct StaleTask {
    task_id: TaskId,
    title: String,
    dag_id: DagId,
    assigned_worker: WorkerId,
    agent_id: String,
    /// Its last sign of life.
    since: Timestamp,
    reason: String,
    hint: String,
}

#[derive(Serialize)]
struct ParkedTask {
    task_id: TaskId,
    title: String,
    dag_id: DagId,
    state: State,
    reason: String,
    hint: String,
}

/// Held by a workflow that nothing will move.
#[derive(Serialize)]
struct HeldTask {
    task_id: TaskId,
    reason: String,
    hint: String,
}

/// The blocked tasks under the keys that each kind has in replies, by id.
#[derive(Default, Serialize)]
pub(super) struct ByKind {
    pub stale_tasks: Vec<StaleTask>,
    parked_tasks: Vec<ParkedTask>,
    held_tasks: Vec<HeldTask>,
}

impl ByKind {
    pub fn of(census: &Census) -> Self {
        let mut lists = Self::default();
        for (task, blocker) in census.blocked() {
            let (task_id, title, dag_id) =
                (task.id.clone(), task.title.clone(), task.dag_id.clone());
            let (reason, hint) = (blocker.why(), blocker.hint());
            match blocker {
                &Blocker::Stale { since, .. } => {
                    let assigned_worker = task.assigned_worker.clone();
                    let agent_id = task.agent().map(ToString::to_string).unwrap_or_default();
                    let stale = StaleTask {
                        task_id,
                        title,
                        dag_id,
                        assigned_worker,
                        agent_id,
                        since,
                        reason,
                        hint,
                    };
                    lists.stale_tasks.push(stale);
                }
                Blocker::Parked(_) if lists.parked_tasks.len() < MOST_LISTED => {
                    lists.parked_tasks.push(ParkedTask {
                        task_id,
                        title,
                        dag_id,
                        state: task.state,
                        reason,
                        hint,
                    });
                }
                Blocker::Held(hold) if matches!(hold.state, HoldState::Halted(_)) => {
                    lists.held_tasks.push(HeldTask {
                        task_id,
                        reason: hold.refusal.message.clone(),
                        hint,
                    });
                }
                _ => {}
            }
        }
        lists
    }
}

#[derive(Serialize)]
pub struct Blockers {
    #[serde(flatten)]
    by_kind: ByKind,
    waiting_approvals: Vec<Waiting>,
    needs: Vec<Need>,
    #[serde(flatten)]
    page: Page,
}

pub fn blockers(
    cx: &Context,
    WholeListArgs {
        namespace_id: ns,
        page: args,
    }: WholeListArgs,
) -> Result<Blockers> {
    // The last blocker given: its task, and how many of that task's it makes.
    let (last_task, given): (TaskId, usize) = args.position()?.unwrap_or_default();
    Census::with(cx, &cx.store.read(|db| db.namespace(&ns))?, |db, census| {
        let (by_kind, waiting_approvals) = (ByKind::of(&census), holds::waiting(db, &ns)?);
        let needs = Needs::of(db, &ns, &census)?.listed;
        let mut writer = PageWriter::new(cx, &args).beside(&(&by_kind, &waiting_approvals, &needs));
        db.each_blocked(&ns, &last_task, |task| {
            let skip = if task.id == last_task { given } else { 0 };
            for (at, blocker) in blockers_of(db, &ns, &task)?.iter().enumerate().skip(skip) {
                let position = (task.id.clone(), at + 1);
                let has_room = if args.brief {
                    writer.push(
                        &json!({"task_id": blocker.task_id, "blocked_by": blocker.blocked_by}),
                        position,
                    )?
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
        Ok(Blockers {
            by_kind,
            waiting_approvals,
            needs,
            page,
        })
    })
}
