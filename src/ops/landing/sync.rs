//! `dag_sync`: bringing the base into a DAG's branch.

use serde::Serialize;

use super::target::{Target, until_settled};
use crate::error::Result;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::provenance::sync_subject;
use crate::model::{CommitId, Dag, Task, TaskId, Timestamp, Work};
use crate::ops::base::args::DagArgs;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::{Context, plan, workspace};

#[derive(Serialize)]
#[serde(untagged)]
pub enum SyncReply {
    Synced { commit: CommitId },
    NeedsWork { task_id: TaskId, hint: &'static str },
}

pub fn sync_dag(
    cx: &Context,
    DagArgs {
        namespace_id: ns,
        dag_id,
    }: DagArgs,
) -> Result<SyncReply> {
    let began = cx.store.read(|db| db.latest_check_run())?;
    let (namespace, dag) = &cx
        .store
        .read(|db| Ok((db.namespace(&ns)?, db.dag(&ns, &dag_id)?)))?;
    plan::dag::guard_open(dag)?;
    trust::config_for(cx, namespace, Purpose::Sync)?;
    let repo = &project::repo(cx, namespace)?;
    let lock = BranchLock::wait_for(cx, repo, &dag.branch, &format!("the sync of DAG {dag_id}"))?;
    until_settled(&lock, || {
        let config = trust::config_for(cx, namespace, Purpose::Sync)?;
        let target = Target {
            cx,
            namespace,
            repo,
            dag,
            config,
            lock: &lock,
            began,
        };
        let (tip, base) = (
            workspace::dag_tip(repo, dag)?,
            workspace::base_tip(repo, dag)?,
        );
        let message = sync_subject(dag);
        let merge = target.check(&tip, workspace::combine(repo, &tip, &base, &message)?)?;
        if let Some((_, trouble)) = merge.trouble() {
            let hint = "Have this task claimed, done and passed like any other.";
            return Ok(Some(SyncReply::NeedsWork {
                task_id: resolving_task(cx, dag, message, &trouble)?,
                hint,
            }));
        } else if !target.advance(&tip, merge.verified())? {
            return Ok(None);
        }
        let Some(commit) = merge.verified().map(|verified| verified.commit().clone()) else {
            return Ok(Some(SyncReply::Synced { commit: tip }));
        };
        let by = cx.author(format!("{} into {}", dag.base_branch, dag.branch));
        let entry = Entry::now(Subject::Dag(dag.id.clone()), Action::Synced, by);
        cx.store.write(|tx| {
            tx.journal(
                &ns,
                [Entry {
                    commit: Some(commit.clone()),
                    ..entry
                }],
            )
        })?;
        Ok(Some(SyncReply::Synced { commit }))
    })
}

/// The open task that merges the base in: a new one, unless an earlier call made it.
fn resolving_task(cx: &Context, dag: &Dag, title: String, trouble: &str) -> Result<TaskId> {
    let ns = &dag.namespace_id;
    cx.store.write(|tx| {
        if let Some(open) = tx.open_sync_task(ns, &dag.id)? {
            return Ok(open.id);
        }
        let now = Timestamp::now();
        let new = Task {
            id: plan::task::free_id(tx, ns, &format!("sync-{}", dag.id))?,
            namespace_id: ns.clone(),
            dag_id: dag.id.clone(),
            title,
            description: format!(
                "{} has moved on since {} left it. {trouble}",
                dag.base_branch, dag.branch
            ),
            assigned_worker: tx
                .latest_task(ns, &dag.id)?
                .map(|task| task.assigned_worker)
                .unwrap_or_default(),
            acceptance_criteria: vec![format!(
                "{} is merged in, and what both sides did still works",
                dag.base_branch
            )],
            work: Work {
                merges_base: true,
                ..Work::default()
            },
            created_at: now,
            updated_at: now,
            ..Task::default()
        };
        Ok(plan::task::insert(cx, tx, new)?.id)
    })
}
