//! `dag_merge` lands a finished DAG on its base; `dag_sync` brings the base into the DAG.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Candidate, Strategy, Target, subject};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::text::some_of;
use crate::model::{Dag, DagId, NamespaceId, Stage, Task, TaskId, Timestamp, Work};
use crate::ops::checks::Checks;
use crate::ops::dag::{DagArgs, counted};
use crate::ops::trust::{self, Purpose};
use crate::ops::workflow::gate;
use crate::ops::workspace::{self, Combined};
use crate::ops::{Context, task};
use crate::store::{Db, TaskFilter};

#[derive(Default, Deserialize, JsonSchema)]
pub struct MergeArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub strategy: Option<Strategy>,
    /// The tip of the DAG's branch that a person approved.
    #[serde(skip)]
    pub expected_source: Option<String>,
}

#[derive(Default, Serialize)]
pub struct MergeReply {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The `on_merge` run that has taken the merge over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

pub fn merge_dag(cx: &Context, args: MergeArgs) -> Result<MergeReply> {
    let (ns, id, strategy, began) =
        (&args.namespace_id, &args.dag_id, args.strategy.unwrap_or_default(), Timestamp::now());
    let merged_commit = || Ok::<_, Error>(cx.store.read(|db| db.dag(ns, id))?.merged_commit);
    let (namespace, dag) = cx.store.read(|db| Ok((db.namespace(ns)?, guard_finished(db, ns, id)?)))?;
    if dag.merged_commit.is_some() {
        return Ok(MergeReply { commit: dag.merged_commit, run_id: None });
    }
    let config = trust::config_for(cx, &namespace, Purpose::Merge)?;
    let repo = workspace::repo(&namespace)?;
    workspace::dag_tip(&repo, &dag)?;
    if let Some(run_id) = gate::merge_run(cx, &dag, &config, strategy)? {
        return Ok(MergeReply { commit: merged_commit()?, run_id: Some(run_id) });
    }
    let guard = |db: &Db| guard_finished(db, ns, id).and_then(|dag| gate::guard_merge(cx, db, &dag, &config));
    cx.store.read(guard)?;
    let base_turn = workspace::lock_branch(cx, &repo, &dag.base_branch)?;
    if let Some(commit) = merged_commit()? {
        return Ok(MergeReply { commit: Some(commit), run_id: None });
    }
    let checks = Checks { cx, repo: &repo, config: &config, began };
    let target = Target::new(checks, &namespace, &dag, TaskId::default(), &dag.base_branch);
    let commit = target.until_settled(|| {
        let (tip, source) = (workspace::base_tip(&repo, &dag)?, workspace::dag_tip(&repo, &dag)?);
        if args.expected_source.as_ref().is_some_and(|expected| *expected != source) {
            let message = format!("{} has moved since it was approved.", dag.branch);
            return Err(Error::new(Code::Superseded, message, "A person must approve what it holds now."));
        }
        if let Some(squash) = repo.find_trailer(&source, &tip, &trailer(&source))? {
            return Ok(Some(squash));
        }
        let commit = merged_or_refused(&dag, target.check(&tip, combine(&repo, &dag, strategy, &tip, &source)?)?)?;
        cx.store.read(guard)?;
        let is_current = workspace::dag_tip(&repo, &dag)? == source;
        Ok((is_current && target.advance(&tip, &commit)?).then_some(commit))
    })?;
    let is_closed = close(cx, &dag, &commit)?;
    drop(base_turn);
    if is_closed {
        // The base holds the work now. Neither step's failure undoes that.
        let scratch = workspace::scratch_path(&namespace, &repo, &dag.branch);
        let turn = workspace::lock_branch(cx, &repo, &dag.branch);
        let removed = turn.and_then(|_turn| repo.remove_scratch_worktree(&scratch));
        for failure in [workspace::forget_landed(&repo, &dag), removed] {
            failure.unwrap_or_else(|failure| cx.warn(failure.message));
        }
    }
    Ok(MergeReply { commit: Some(commit), run_id: None })
}

fn guard_finished(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<Dag> {
    let counted = counted(db, ns, id)?;
    if counted.counts.total() == 0 {
        let message = format!("The DAG {:?} has no tasks, so there is nothing to merge.", &**id);
        return Err(Error::new(Code::InvalidTransition, message, "Plan its work with task_create_batch."));
    } else if counted.counts.unfinished() == 0 {
        return Ok(counted.dag);
    }
    let mut open = Vec::new();
    for stage in [Stage::Running, Stage::Ready, Stage::Parked, Stage::Blocked] {
        open.extend(db.task_lines(ns, &TaskFilter { stage: Some(stage), ..TaskFilter::dag(id) }, 5)?);
    }
    let open = some_of(open.iter().map(|line| format!("{} ({})", line.id, line.state)));
    Err(Error::new(
        Code::InvalidTransition,
        format!("The DAG {:?} has {} unfinished tasks, such as {open}.", &**id, counted.counts.unfinished()),
        "Finish or cancel them, then call dag_merge again. project_next_steps shows what is next.",
    ))
}

/// A squash leaves no ancestry, so this line is how a repeat recognises it.
fn trailer(source: &str) -> String {
    format!("Agentflow-Source: {source}")
}

fn combine(repo: &Repo, dag: &Dag, strategy: Strategy, tip: &str, source: &str) -> Result<Combined> {
    if strategy == Strategy::Merge || repo.is_ancestor(source, tip)? {
        return workspace::combine(repo, tip, source, &format!("Merge {}: {}", dag.branch, subject(&dag.title)));
    }
    let merged = repo.merge(tip, source)?;
    if merged.conflicts.is_empty() && merged.tree == repo.tree_of(tip)? {
        return Ok(Combined::Commit(tip.to_owned()));
    }
    Combined::commit(repo, merged, &[tip], &format!("{}\n\n{}", subject(&dag.title), trailer(source)))
}

fn merged_or_refused(dag: &Dag, candidate: Candidate) -> Result<String> {
    let (code, cause) = match candidate {
        Candidate::Ready(commit) => return Ok(commit),
        Candidate::Conflict(files) => (Code::MergeConflict, format!("They conflict in {}.", some_of(&files))),
        Candidate::CheckFailed(output) => (Code::CheckFailed, format!("Together they fail a check. {output}")),
    };
    Err(Error::new(
        code,
        format!("{} cannot be merged into {}. {cause}", dag.branch, dag.base_branch),
        format!("Call dag_sync {{dag_id: {:?}}}, have the task it makes done, then dag_merge again.", &*dag.id),
    ))
}

/// Records the merge, unless a task was added in the moment that the branch moved: that one still has to land.
fn close(cx: &Context, dag: &Dag, commit: &str) -> Result<bool> {
    cx.store.write(|tx| {
        let counted = counted(tx, &dag.namespace_id, &dag.id)?;
        if counted.counts.unfinished() > 0 {
            cx.warn("A task was added meanwhile, so the DAG stays open. Call dag_merge again when it is done.");
            return Ok(false);
        }
        tx.save_dag(&Dag { merged_commit: Some(commit.to_owned()), updated_at: Timestamp::now(), ..counted.dag })?;
        Ok(true)
    })
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum SyncReply {
    Synced { commit: String },
    NeedsWork { task_id: TaskId, hint: &'static str },
}

pub fn sync_dag(cx: &Context, DagArgs { namespace_id: ns, dag_id }: DagArgs) -> Result<SyncReply> {
    let began = Timestamp::now();
    let (namespace, dag) = cx.store.read(|db| Ok((db.namespace(&ns)?, db.dag(&ns, &dag_id)?)))?;
    if dag.merged_commit.is_some() {
        let message = format!("The DAG {:?} is merged already.", &*dag_id);
        return Err(Error::new(Code::InvalidTransition, message, "Plan further work in a new one, with dag_create."));
    }
    let config = trust::config_for(cx, &namespace, Purpose::Sync)?;
    let repo = workspace::repo(&namespace)?;
    let _turn = workspace::lock_branch(cx, &repo, &dag.branch)?;
    let checks = Checks { cx, repo: &repo, config: &config, began };
    let target = Target::new(checks, &namespace, &dag, TaskId::default(), &dag.branch);
    target.until_settled(|| {
        let (tip, base) = (workspace::dag_tip(&repo, &dag)?, workspace::base_tip(&repo, &dag)?);
        let message = format!("Merge {} into {}", dag.base_branch, dag.branch);
        let trouble = match target.check(&tip, workspace::combine(&repo, &tip, &base, &message)?)? {
            Candidate::Ready(commit) => {
                return Ok(target.advance(&tip, &commit)?.then_some(SyncReply::Synced { commit }));
            }
            Candidate::Conflict(files) => format!("They conflict in {}.", some_of(&files)),
            Candidate::CheckFailed(output) => format!("Together they fail a check. {output}"),
        };
        let hint = "Have this task claimed, done and passed like any other.";
        Ok(Some(SyncReply::NeedsWork { task_id: resolving_task(cx, &dag, message, &trouble)?, hint }))
    })
}

/// The open task that merges the base in: a new one, unless an earlier call made it.
fn resolving_task(cx: &Context, dag: &Dag, title: String, trouble: &str) -> Result<TaskId> {
    let ns = &dag.namespace_id;
    cx.store.write(|tx| {
        if let Some(open) = tx.open_sync_task(ns, &dag.id)? {
            return Ok(open.id);
        }
        let stem: String = dag.id.chars().take(100).collect();
        let mut id = TaskId::from(format!("sync-{stem}"));
        for number in 2.. {
            if tx.task_standing(ns, &id)?.is_none() {
                break;
            }
            id = format!("sync-{stem}-{number}").into();
        }
        let now = Timestamp::now();
        let new = Task {
            id,
            namespace_id: ns.clone(),
            dag_id: dag.id.clone(),
            title,
            description: format!("{} has moved on since {} left it. {trouble}", dag.base_branch, dag.branch),
            assigned_worker: tx.latest_task(ns, &dag.id)?.map(|task| task.assigned_worker).unwrap_or_default(),
            acceptance_criteria: vec![format!("{} is merged in, and what both sides did still works", dag.base_branch)],
            work: Work { merges_base: true, ..Work::default() },
            created_at: now,
            updated_at: now,
            ..Task::default()
        };
        Ok(task::insert(cx, tx, new)?.id)
    })
}
