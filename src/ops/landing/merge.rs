//! `dag_merge`: landing a finished DAG on its base.

use super::target::{Target, subject, until_settled};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::text::{command_on, some_of};
use crate::model::{CommitId, Dag, DagId, DagStatus, NamespaceId, Stage, Strategy, Timestamp};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::plan::dag::{counted, twins};
use crate::ops::workspace::{self, Combined};
use crate::store::{Db, TaskFilter};

pub struct MergeRequest {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub strategy: Strategy,
    /// The tip of the DAG's branch that a person approved.
    pub expected_source: Option<CommitId>,
}

/// Gives the commit that put the DAG on its base.
pub fn merge_dag(cx: &Context, request: &MergeRequest) -> Result<CommitId> {
    let (ns, id, began) = (&request.namespace_id, &request.dag_id, cx.store.read(|db| db.latest_check_run())?);
    let (namespace, dag) = &cx.store.read(|db| Ok((db.namespace(ns)?, guard_mergeable(db, ns, id)?)))?;
    if let Some(commit) = &dag.merged_commit {
        return Ok(commit.clone());
    }
    trust::config_for(cx, namespace, Purpose::Merge)?;
    let repo = &project::repo(cx, namespace)?;
    workspace::dag_tip(repo, dag)?;
    let guard = || {
        let holds = Holds::read(cx, namespace)?;
        cx.store.read(|db| {
            holds.guard_unheld(db, twins(db, dag)?.iter().map(|twin| &twin.dag))?;
            guard_mergeable(db, ns, id)?;
            holds.guard(db, Holdable::Dag(id), cx.caller.run())
        })
    };
    guard()?;

    let lock = BranchLock::wait_for(cx, repo, &dag.base_branch, &format!("the merge of DAG {id}"))?;
    if let Some(commit) = cx.store.read(|db| db.dag(ns, id))?.merged_commit {
        return Ok(commit);
    }
    let commit = until_settled(&lock, || {
        let config = trust::config_for(cx, namespace, Purpose::Merge)?;
        let target = Target { cx, namespace, repo, dag, config, lock: &lock, began };
        let (tip, source) = (workspace::base_tip(repo, dag)?, workspace::dag_tip(repo, dag)?);
        if request.expected_source.as_ref().is_some_and(|expected| *expected != source) {
            let message = format!("{} has moved since it was approved.", dag.branch);
            return Err(Error::new(Code::Superseded, message, "A person must approve what it holds now."));
        }
        if let Some(squash) = repo.find_trailer(&source, &tip, &trailer(&source))? {
            return Ok(Some(squash));
        }
        let merge = target.check(&tip, combine(repo, dag, request.strategy, &tip, &source)?)?;
        if let Some((code, cause)) = merge.trouble() {
            return Err(cannot_merge(dag, code, &cause));
        }
        guard()?;
        let has_moved = workspace::dag_tip(repo, dag)? == source && target.advance(&tip, merge.verified())?;
        Ok(has_moved.then(|| merge.verified().map_or(&tip, |verified| verified.commit()).clone()))
    })?;
    let is_closed = record(cx, dag, &commit)?;
    drop(lock);

    if is_closed {
        // The base holds the work now. Neither step's failure undoes that.
        let scratch = workspace::scratch_path(namespace, repo, &dag.branch);
        let lock = BranchLock::wait_for(cx, repo, &dag.branch, &format!("the merge of DAG {id}"));
        let removed = lock.and_then(|_lock| workspace::remove_check_worktree(cx, repo, &scratch).map(drop));
        for failure in [workspace::forget_landed(repo, dag), removed] {
            failure.unwrap_or_else(|failure| cx.warn(failure.message));
        }
    }
    Ok(commit)
}

/// The DAG, if it is merged, or if its tasks and those of every other DAG on its branch let it be.
pub fn guard_mergeable(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<Dag> {
    let counted = counted(db, ns, id)?;
    if counted.dag.merged_commit.is_some() {
        return Ok(counted.dag);
    } else if counted.counts.total() == 0 {
        let message = format!("The DAG {:?} has no tasks, so there is nothing to merge.", &**id);
        return Err(Error::new(Code::InvalidTransition, message, "Plan its work with task_create_batch.")
            .for_person("Plan its work with `agentflow task add TITLE`."));
    } else if counted.counts.unfinished() > 0 {
        return Err(unfinished(db, ns, id, counted.counts.unfinished())?);
    }
    if let Some(twin) = twins(db, &counted.dag)?.iter().find(|twin| twin.status() == DagStatus::InProgress) {
        let (other, branch) = (&*twin.dag.id, &counted.dag.branch);
        let message = format!("The DAG {other:?} is half done on the same branch, {branch}, and would be merged too.");
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Finish or cancel its tasks, then call dag_merge again.",
        )
        .for_person("Finish or cancel its tasks; `agentflow status` shows them."));
    }
    Ok(counted.dag)
}

fn unfinished(db: &Db, ns: &NamespaceId, id: &DagId, count: usize) -> Result<Error> {
    let mut open = Vec::new();
    for stage in [Stage::Running, Stage::Ready, Stage::Parked, Stage::Blocked] {
        open.extend(db.task_lines(ns, &TaskFilter { stage: Some(stage), ..TaskFilter::dag(id) }, 5)?);
    }
    let open = some_of(open.iter().map(|line| format!("{} ({})", line.id, line.state)));
    let message = format!("The DAG {:?} has {count} unfinished tasks, such as {open}.", &**id);
    let hint = "Finish or cancel them, then call dag_merge again. project_next_steps shows what is next.";
    Ok(Error::new(Code::InvalidTransition, message, hint)
        .for_person("Finish them with `agentflow run`, or give them up with `agentflow task cancel`."))
}

/// A squash leaves no ancestry, so this line is how a repeat recognises it.
fn trailer(source: &CommitId) -> String {
    format!("Agentflow-Source: {source}")
}

fn combine(repo: &Repo, dag: &Dag, strategy: Strategy, tip: &CommitId, source: &CommitId) -> Result<Combined> {
    if strategy == Strategy::Merge || repo.is_ancestor(source, tip)? {
        return workspace::combine(repo, tip, source, &format!("Merge {}: {}", dag.branch, subject(&dag.title)));
    }
    let merged = repo.merge(tip, source)?;
    if merged.conflicts.is_empty() && merged.tree == repo.tree_of(tip)? {
        return Ok(Combined::Commit(tip.clone()));
    }
    Combined::commit(repo, merged, &[tip], &format!("{}\n\n{}", subject(&dag.title), trailer(source)))
}

fn cannot_merge(dag: &Dag, code: Code, cause: &str) -> Error {
    let message = format!("{} cannot be merged into {}. {cause}", dag.branch, dag.base_branch);
    let hint = format!("Call dag_sync {{dag_id: {:?}}}, have the task it makes done, then dag_merge again.", &*dag.id);
    let sync = command_on("dag sync", &dag.id, "");
    Error::new(code, message, hint).for_person(format!("Run `{sync}`, have the task it makes done, then merge again."))
}

/// Records the merge, unless a task was added in the moment that the branch moved: that one still has to land.
fn record(cx: &Context, dag: &Dag, commit: &CommitId) -> Result<bool> {
    cx.store.write(|tx| {
        let by = cx.author(format!("{} into {}", dag.branch, dag.base_branch));
        let entry = Entry::now(Subject::Dag(dag.id.clone()), Action::Merged, by);
        tx.journal(&dag.namespace_id, [Entry { commit: Some(commit.clone()), ..entry }])?;
        let counted = counted(tx, &dag.namespace_id, &dag.id)?;
        if counted.counts.unfinished() > 0 {
            cx.warn("A task was added meanwhile, so the DAG stays open. Merge it again when that is done.");
            return Ok(false);
        }
        tx.save_dag(&Dag { merged_commit: Some(commit.clone()), updated_at: Timestamp::now(), ..counted.dag })?;
        Ok(true)
    })
}
