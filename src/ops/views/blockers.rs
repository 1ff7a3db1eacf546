//! The `project_blockers` tool, which lists everything that keeps a task from making progress.

use serde::Serialize;
use serde_json::json;

use super::inbox::{Inbox, InboxItem};
use crate::error::{Audience, Result};
use crate::model::task::Blocker;
use crate::model::{DagId, NamespaceId, TaskId, TaskLine};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::holds::{self, PendingDecision};
use crate::ops::base::page::{Page, PageWriter};
use crate::ops::situation::ProjectSnapshot;
use crate::store::Db;

/// A dependency that is not done yet: the task `task_id` waits for the task `blocked_by`.
#[derive(Clone, Debug, Serialize)]
pub struct OpenDependency {
    pub task_id: TaskId,
    pub title: String,
    pub dag_id: DagId,
    /// Always "dependency".
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub blocked_by: TaskId,
    /// How to unblock the task. Present only if the dependency is cancelled or does not exist, and
    /// so will never be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// Returns one entry for each unfinished dependency of a waiting task.
fn open_dependencies_of(db: &Db, ns: &NamespaceId, task: &TaskLine) -> Result<Vec<OpenDependency>> {
    let dead = db.cancelled_or_missing(ns, &task.blocked_by)?;
    let describe = |id: &TaskId| OpenDependency {
        task_id: task.id.clone(),
        title: task.title.clone(),
        dag_id: task.dag_id.clone(),
        kind: "dependency",
        blocked_by: id.clone(),
        hint: dead.contains(id).then(|| {
            Blocker::DeadDependencies(Vec::new())
                .hint(&task.id)
                .render(Audience::Agent)
        }),
    };
    Ok(task.blocked_by.iter().map(describe).collect())
}

/// Returns up to `limit` open dependencies of the project, ordered by task and then by their
/// position in `depends_on`.
pub fn open_dependencies(db: &Db, ns: &NamespaceId, limit: usize) -> Result<Vec<OpenDependency>> {
    let mut all = Vec::new();
    db.each_blocked(ns, "", |task| {
        all.extend(open_dependencies_of(db, ns, &task)?);
        Ok(all.len() < limit)
    })?;
    all.truncate(limit);
    Ok(all)
}

/// The reply of `project_blockers`.
#[derive(Serialize)]
pub struct Blockers {
    /// The workflow steps that wait for a person's decision.
    waiting_approvals: Vec<PendingDecision>,
    #[serde(rename = "needs")]
    inbox: Vec<InboxItem>,
    /// One page of open dependencies, under the key `blockers`.
    #[serde(flatten)]
    page: Page,
}

/// Implements `project_blockers`.
pub fn blockers(cx: &Context, args: WholeListArgs) -> Result<Blockers> {
    let WholeListArgs {
        namespace_id: ns,
        page: args,
    } = args;
    // The cursor names the last task on the previous page, and how many of that task's dependencies
    // have been returned.
    let (last_task, already_returned): (TaskId, usize) = args.position()?.unwrap_or_default();
    let namespace = cx.store.read(|db| db.namespace(&ns))?;
    ProjectSnapshot::with(cx, &namespace, |db, snapshot| {
        let waiting_approvals = holds::pending_decisions(db, &ns)?;
        let inbox = Inbox::of(db, &ns, &snapshot)?.listed;
        let mut writer =
            PageWriter::new(cx, &args).reserving_room_for(&(&waiting_approvals, &inbox));
        db.each_blocked(&ns, &last_task, |task| {
            let skip = if task.id == last_task {
                already_returned
            } else {
                0
            };
            for (index, blocker) in open_dependencies_of(db, &ns, &task)?
                .iter()
                .enumerate()
                .skip(skip)
            {
                let position = (task.id.clone(), index + 1);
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
            waiting_approvals,
            inbox,
            page,
        })
    })
}
