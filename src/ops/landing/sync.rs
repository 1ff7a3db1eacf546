//! `dag_sync`: merges the base branch into a DAG's branch. A pull request does the same with what
//! it has fetched: the remote's base, or commits that others have pushed to the DAG's branch.

use serde::Serialize;

use super::target::{LandingTarget, retry_on_race};
use crate::error::Result;
use crate::git::Repo;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::provenance::sync_subject;
use crate::model::{CommitId, Dag, DagId, NamespaceId, Task, TaskId, Timestamp, Work};
use crate::ops::base::args::DagArgs;
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::workspace::{self, Verified};
use crate::ops::{Context, plan};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum SyncReply {
    /// The DAG's branch contains its base, and is now at `commit`.
    Synced { commit: CommitId },
    /// The merge conflicts or fails a check, so a worker must do it in this *sync task*.
    NeedsWork { task_id: TaskId, hint: &'static str },
}

/// The fetched tip of a remote's branch.
pub struct RemoteCommit {
    /// The name of the remote-tracking branch, such as `origin/main`.
    pub branch: String,
    pub commit: CommitId,
    /// Whether that is the DAG's base branch, and not its own.
    pub is_base: bool,
}

/// Merges the base branch into the DAG's branch. If the merge conflicts or fails a check, the
/// branch does not move, and a task is created to resolve that.
pub fn sync_dag(cx: &Context, args: DagArgs) -> Result<SyncReply> {
    sync(cx, &args.namespace_id, &args.dag_id, None)
}

/// Like [`sync_dag`], but merges a fetched commit. The user's local base branch is left alone.
pub fn sync_with_remote(cx: &Context, dag: &Dag, incoming: &RemoteCommit) -> Result<SyncReply> {
    sync(cx, &dag.namespace_id, &dag.id, Some(incoming))
}

fn sync(
    cx: &Context,
    ns: &NamespaceId,
    dag_id: &DagId,
    remote: Option<&RemoteCommit>,
) -> Result<SyncReply> {
    let last_check_at_start = cx.store.read(|db| db.latest_check_run())?;
    let (namespace, dag) = &cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, dag_id)?)))?;
    plan::dag::guard_open(dag)?;
    trust::config_for(cx, namespace, Purpose::Sync)?;
    let repo = &project::repo(cx, namespace)?;
    // 1. Lock the DAG's branch.
    let lock = BranchLock::wait_for(cx, repo, &dag.branch, &format!("the sync of DAG {dag_id}"))?;
    // An earlier call may have died between steps 3 and 4.
    record_sync(cx, repo, dag, &dag.base_branch)?;
    let source = remote.map_or(&*dag.base_branch, |remote| &remote.branch);
    let message = match remote {
        Some(remote) if !remote.is_base => format!("Merge {source} into {}", dag.branch),
        _ => sync_subject(dag),
    };
    retry_on_race(&lock, || {
        let config = trust::config_for(cx, namespace, Purpose::Sync)?;
        let target = LandingTarget {
            cx,
            namespace,
            repo,
            dag,
            config,
            lock: &lock,
            last_check_at_start,
        };
        // 2. Build the merge and run the checks on it.
        let tip = workspace::dag_tip(repo, dag)?;
        let base = match remote {
            Some(remote) => remote.commit.clone(),
            None => workspace::base_tip(repo, dag)?,
        };
        let merge = target.check(&tip, workspace::combine(repo, &tip, &base, &message)?)?;
        // 3. Create a task if that failed. Otherwise move the branch, or return to step 2 if the
        //    branch has moved in the meantime.
        if let Some((_, cause)) = merge.failure() {
            let hint =
                "This task resolves the merge. Claim, submit and pass it like any other task.";
            let work = Work {
                merges_base: true,
                base_to_merge: Some(base),
                remote_to_merge: remote.map(|remote| remote.branch.clone()),
                ..Work::default()
            };
            return Ok(Some(SyncReply::NeedsWork {
                task_id: find_or_create_sync_task(cx, dag, &message, work, &cause.to_string())?,
                hint,
            }));
        }
        let new_tip = merge.verified().map(Verified::commit);
        if let Some(commit) = new_tip {
            repo.set_ref(&workspace::sync_ref(dag), commit)?;
        }
        let advanced = target.advance(&tip, merge.verified());
        // 4. Record the sync. Even after an error, the branch may have moved.
        record_sync(cx, repo, dag, source)?;
        let commit = new_tip.unwrap_or(&tip).clone();
        Ok(advanced?.then_some(SyncReply::Synced { commit }))
    })
}

/// Adds the sync that the DAG's sync ref names to the journal, if the branch did move to it, and
/// deletes that ref. `source` is the branch that was merged.
fn record_sync(cx: &Context, repo: &Repo, dag: &Dag, source: &str) -> Result<()> {
    let name = workspace::sync_ref(dag);
    let Some(commit) = repo.ref_tip(&name)? else {
        return Ok(());
    };
    if let Some(tip) = repo.branch_tip(&dag.branch)?
        && repo.is_ancestor(&commit, &tip)?
    {
        let ns = &dag.namespace_id;
        let by = cx.author(format!("{source} into {}", dag.branch));
        let entry = Entry::about_commit(Subject::Dag(dag.id.clone()), Action::Synced, by, &commit);
        cx.store.write(|tx| {
            if tx.has_journalled_sync(ns, &dag.id, &commit)? {
                return Ok(());
            }
            tx.append_to_journal(ns, [entry])
        })?;
    }
    repo.delete_ref(&name)
}

/// Returns the DAG's open sync task, and creates one if there is none.
fn find_or_create_sync_task(
    cx: &Context,
    dag: &Dag,
    title: &str,
    work: Work,
    cause: &str,
) -> Result<TaskId> {
    let source = work.sync_source(&dag.base_branch).to_owned();
    let ns = &dag.namespace_id;
    cx.store.write(|tx| {
        if let Some(open) = tx.open_sync_task(ns, &dag.id)? {
            return Ok(open.id);
        }
        let now = Timestamp::now();
        let new = Task {
            id: plan::task::free_id(tx, ns, "sync", &dag.id)?,
            namespace_id: ns.clone(),
            dag_id: dag.id.clone(),
            title: title.into(),
            description: format!(
                "{source} has new commits that {} does not have. {cause}",
                dag.branch
            ),
            assigned_worker: tx
                .latest_task(ns, &dag.id)?
                .map(|task| task.assigned_worker)
                .unwrap_or_default(),
            acceptance_criteria: vec![format!(
                "{source} is merged in, and the changes from both branches still work"
            )],
            work,
            created_at: now,
            updated_at: now,
            ..Task::default()
        };
        Ok(plan::task::insert(cx, tx, new)?.id)
    })
}
