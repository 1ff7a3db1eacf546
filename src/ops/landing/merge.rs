//! `dag_merge`: landing a finished DAG on its base.

use super::span::{commits, has_changes, span_against};
use super::target::{Target, subject, until_settled};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::journal::{Action, Entry, Subject};
use crate::model::provenance::Span;
use crate::model::text::{clip, command_on, counted, some_of};
use crate::model::{
    CommitId, Dag, DagId, DagStatus, NamespaceId, Stage, Strategy, Timestamp, Trouble, TroubleKind,
};
use crate::ops::Context;
use crate::ops::base::holds::{Holdable, Holds};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::plan::dag::{counted_dag, guard_open, twins};
use crate::ops::workspace::{self, Combined};
use crate::store::{Db, TaskFilter};

/// Git takes no shorter start of an id either.
const SHORTEST_ID: usize = 4;

pub struct MergeRequest {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub strategy: Strategy,
    /// The tip of the DAG's branch that was read or approved, or the start of its id.
    pub expected_source: Option<CommitId>,
}

/// Gives the commit that put the DAG on its base.
pub fn merge_dag(cx: &Context, request: &MergeRequest) -> Result<CommitId> {
    let (ns, id, began) = (
        &request.namespace_id,
        &request.dag_id,
        cx.store.read(|db| db.latest_check_run())?,
    );
    let (namespace, dag) = &cx
        .store
        .read(|db| Ok((db.namespace(ns)?, guard_mergeable(db, ns, id)?)))?;
    if let Some(commit) = &dag.merged_commit {
        return Ok(commit.clone());
    }
    trust::config_for(cx, namespace, Purpose::Merge)?;
    let repo = &project::repo(cx, namespace)?;
    let guard = || {
        let holds = Holds::read(cx, namespace)?;
        cx.store.read(|db| {
            holds.guard_unheld(db, twins(db, dag)?.iter().map(|twin| &twin.dag))?;
            guard_mergeable(db, ns, id)?;
            holds.guard(db, Holdable::Dag(id), cx.caller.run())
        })
    };
    guard()?;

    let lock = BranchLock::wait_for(
        cx,
        repo,
        &dag.base_branch,
        &format!("the merge of DAG {id}"),
    )?;
    if let Some(commit) = cx.store.read(|db| db.dag(ns, id))?.merged_commit {
        return Ok(commit);
    }
    let (commit, span) = until_settled(&lock, || {
        let config = trust::config_for(cx, namespace, Purpose::Merge)?;
        let target = Target {
            cx,
            namespace,
            repo,
            dag,
            config,
            lock: &lock,
            began,
        };
        let tip = workspace::base_tip(repo, dag)?;
        // A forge deletes the branch that it has merged, so a lost branch is refused only further down.
        let source = workspace::landed_tip(repo, dag)?;
        guard_commit(dag, request.expected_source.as_ref(), &source)?;
        let span = span_against(cx, repo, dag, &tip, source.clone())?;
        if let Some(squash) = repo.find_trailer(&source, &tip, &trailer(&source))? {
            return Ok(Some((squash, span)));
        } else if has_changes(repo, &tip, &source)? {
            return Ok(Some((tip, span)));
        }
        workspace::dag_tip(repo, dag)?;
        guard_not_only_on_origin(repo, dag, &source)?;
        let merge = target.check(&tip, combine(repo, dag, request.strategy, &tip, &source)?)?;
        if let Some((code, cause)) = merge.trouble() {
            let refusal = cannot_merge(dag, code, &cause);
            note_unmergeable(cx, dag, &source, &refusal)?;
            return Err(refusal);
        }
        guard()?;
        let has_moved =
            workspace::dag_tip(repo, dag)? == source && target.advance(&tip, merge.verified())?;
        if has_moved {
            warn_of_unreviewed(cx, repo, dag, &span)?;
        }
        Ok(has_moved.then(|| {
            (
                merge
                    .verified()
                    .map_or(&tip, |verified| verified.commit())
                    .clone(),
                span,
            )
        }))
    })?;
    let is_closed = record(cx, dag, &commit, &span)?;
    drop(lock);

    if is_closed {
        // The base holds the work now. Neither step's failure undoes that.
        let scratch = workspace::scratch_path(namespace, repo, &dag.branch);
        let lock = BranchLock::wait_for(cx, repo, &dag.branch, &format!("the merge of DAG {id}"));
        let removed =
            lock.and_then(|_lock| workspace::remove_check_worktree(cx, repo, &scratch).map(drop));
        for failure in [workspace::forget_landed(repo, dag), removed] {
            failure.unwrap_or_else(|failure| cx.warn(failure.message));
        }
    }
    Ok(commit)
}

/// The DAG, if it is merged, or if its tasks and those of every other DAG on its branch let it be.
pub fn guard_mergeable(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<Dag> {
    let counted = counted_dag(db, ns, id)?;
    if counted.dag.merged_commit.is_some() {
        return Ok(counted.dag);
    }
    guard_open(&counted.dag)?;
    if counted.counts.total() == 0 {
        let message = format!(
            "The DAG {:?} has no tasks, so there is nothing to merge.",
            &**id
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Plan its work with task_create_batch.",
        )
        .for_person("Plan its work with `agentflow task add TITLE`."));
    } else if counted.counts.unfinished() > 0 {
        return Err(unfinished(db, ns, id, counted.counts.unfinished())?);
    }
    if let Some(twin) = twins(db, &counted.dag)?
        .iter()
        .find(|twin| twin.status() == DagStatus::InProgress)
    {
        let (other, branch) = (&*twin.dag.id, &counted.dag.branch);
        let message = format!(
            "The DAG {other:?} is half done on the same branch, {branch}, and would be merged too."
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            "Finish or cancel its tasks, then call dag_merge again.",
        )
        .for_person("Finish or cancel its tasks; `agentflow status` shows them."));
    }
    Ok(counted.dag)
}

/// Refuses unless `expected`, if it is given, is `tip` or the start of its id.
pub fn guard_commit(dag: &Dag, expected: Option<&CommitId>, tip: &CommitId) -> Result<()> {
    let names_tip =
        |id: &&CommitId| id.len() >= SHORTEST_ID && tip.starts_with(&id.to_ascii_lowercase());
    let Some(expected) = expected.filter(|id| !names_tip(id)) else {
        return Ok(());
    };
    let message = format!(
        "{} is at {tip}, not at {}.",
        dag.branch,
        clip(expected, 100)
    );
    Err(Error::new(
        Code::Superseded,
        message,
        "Read what it holds now with dag_diff, and ask the user again.",
    )
    .for_person(format!(
        "Read what it holds now with `{}`, then merge again.",
        command_on("dag diff", &dag.id, "")
    )))
}

/// A second, local merge of what the forge has merged would make the base diverge from its remote.
fn guard_not_only_on_origin(repo: &Repo, dag: &Dag, source: &CommitId) -> Result<()> {
    let base = &dag.base_branch;
    match repo.origin_tip(base)? {
        Some(remote) if has_changes(repo, &remote, source)? => {
            let message = format!(
                "origin/{base} has the changes of {} already, and {base} is behind it.",
                dag.branch
            );
            let close = command_on("dag close", &dag.id, "");
            Err(Error::new(
                Code::InvalidTransition,
                message,
                "It was merged elsewhere: end it with dag_close.",
            )
            .for_person(format!("Run `git pull` on {base}, and `{close}`.")))
        }
        _ => Ok(()),
    }
}

fn warn_of_unreviewed(cx: &Context, repo: &Repo, dag: &Dag, span: &Span) -> Result<()> {
    let commits = commits(cx, repo, dag, span)?;
    let unreviewed = some_of(
        commits
            .iter()
            .filter(|it| it.is_unreviewed())
            .map(|it| it.commit.line()),
    );
    if !unreviewed.is_empty() {
        cx.warn(format!(
            "The merge brought unreviewed commits, which no landing put on {}: {unreviewed}.",
            dag.branch
        ));
    }
    Ok(())
}

fn unfinished(db: &Db, ns: &NamespaceId, id: &DagId, count: usize) -> Result<Error> {
    let mut open = Vec::new();
    for stage in [Stage::Running, Stage::Ready, Stage::Parked, Stage::Blocked] {
        open.extend(db.task_lines(
            ns,
            &TaskFilter {
                stage: Some(stage),
                ..TaskFilter::dag(id)
            },
            5,
        )?);
    }
    let open = some_of(
        open.iter()
            .map(|line| format!("{} ({})", line.id, line.state)),
    );
    let message = format!(
        "The DAG {:?} has {}, such as {open}.",
        &**id,
        counted(count, "unfinished task")
    );
    let hint =
        "Finish or cancel them, then call dag_merge again. project_next_steps shows what is next.";
    Ok(
        Error::new(Code::InvalidTransition, message, hint).for_person(
            "Finish them with `agentflow run`, or give them up with `agentflow task cancel`.",
        ),
    )
}

/// A squash leaves no ancestry, so this line is how a repeat recognises it.
fn trailer(source: &CommitId) -> String {
    format!("Agentflow-Source: {source}")
}

fn combine(
    repo: &Repo,
    dag: &Dag,
    strategy: Strategy,
    tip: &CommitId,
    source: &CommitId,
) -> Result<Combined> {
    if strategy == Strategy::Merge || repo.is_ancestor(source, tip)? {
        return workspace::combine(
            repo,
            tip,
            source,
            &format!("Merge {}: {}", dag.branch, subject(&dag.title)),
        );
    }
    let merged = repo.merge(tip, source)?;
    if merged.conflicts.is_empty() && merged.tree == repo.tree_of(tip)? {
        return Ok(Combined::Commit(tip.clone()));
    }
    Combined::commit(
        repo,
        merged,
        &[tip],
        &format!("{}\n\n{}", subject(&dag.title), trailer(source)),
    )
}

/// So that no view says that this commit can go in.
fn note_unmergeable(cx: &Context, dag: &Dag, source: &CommitId, refusal: &Error) -> Result<()> {
    let trouble = Trouble {
        dag_id: dag.id.clone(),
        kind: TroubleKind::Unmergeable,
        detail: refusal.message.clone(),
        command: command_on("dag sync", &dag.id, ""),
        commit: Some(source.clone()),
        since: Timestamp::now(),
    };
    cx.store
        .write(|tx| tx.save_trouble(&dag.namespace_id, &trouble))
}

fn cannot_merge(dag: &Dag, code: Code, cause: &str) -> Error {
    let message = format!(
        "{} cannot be merged into {}. {cause}",
        dag.branch, dag.base_branch
    );
    let hint = format!(
        "Call dag_sync {{dag_id: {:?}}}, have the task it makes done, then dag_merge again.",
        &*dag.id
    );
    let sync = command_on("dag sync", &dag.id, "");
    Error::new(code, message, hint).for_person(format!(
        "Run `{sync}`, have the task it makes done, then merge again."
    ))
}

/// Records the merge, unless a task was added in the moment that the branch moved: that one still has to land.
fn record(cx: &Context, dag: &Dag, commit: &CommitId, span: &Span) -> Result<bool> {
    cx.store.write(|tx| {
        let by = cx.author(format!("{} into {}", dag.branch, dag.base_branch));
        let entry = Entry::now(Subject::Dag(dag.id.clone()), Action::Merged, by);
        tx.journal(&dag.namespace_id, [Entry { commit: Some(commit.clone()), ..entry }])?;
        let counted = counted_dag(tx, &dag.namespace_id, &dag.id)?;
        if counted.counts.unfinished() > 0 {
            cx.warn("A task was added meanwhile, so the DAG stays open. Merge it again when that is done.");
            return Ok(false);
        }
        tx.save_dag(&Dag { merged_commit: Some(commit.clone()), updated_at: Timestamp::now(), ..counted.dag })?;
        tx.save_dag_span(&dag.namespace_id, &dag.id, span)?;
        Ok(true)
    })
}
