//! `dag_merge`: lands a finished DAG on its base branch.

use super::in_base::{InBase, compare_with_base, in_base, trailer};
use super::preview::{MergePreview, preview_merge};
use super::span::traced_commits;
use super::target::{CheckedMerge, LandingTarget, retry_on_race, subject};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::git::Repo;
use crate::model::check::Explanation;
use crate::model::journal::{self, Entry, Subject};
use crate::model::provenance::CommitRange;
use crate::model::text::{clip, pluralize, short_list};
use crate::model::{
    CommitId, Dag, DagId, DagProblem, DagProblemKind, DagStatus, NamespaceId, Stage, Strategy,
    Timestamp,
};
use crate::ops::Context;
use crate::ops::base::holds::{HoldTarget, Holds};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::plan::dag::{counted_dag, dags_on_same_branch, guard_open};
use crate::ops::workspace::{self, Combined};
use crate::store::{Db, TaskFilter};

/// The minimum length of an abbreviated commit id, as in git.
const MIN_COMMIT_ID_LENGTH: usize = 4;

pub struct MergeRequest {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    pub strategy: Strategy,
    /// The tip of the DAG's branch that the caller reviewed or approved, as a full or abbreviated
    /// id. The merge is refused if the branch is at another commit.
    pub expected_source: Option<CommitId>,
}

/// Merges the DAG into its base branch, and returns the base's commit that contains it. A DAG
/// without changes is only closed, and the result is then the base's tip.
///
/// The call can be repeated safely. After a crash between steps 6 and 7, step 4 finds the work on
/// the base, so the repeated call only records it.
pub fn merge_dag(cx: &Context, request: &MergeRequest) -> Result<CommitId> {
    cx.guard_not_spawned("merge a DAG")?;
    let ns = &request.namespace_id;
    let id = &request.dag_id;
    let last_check_at_start = cx.store.read(|db| db.latest_check_run())?;
    // 1. Validate the request before waiting for any lock.
    let (namespace, dag) = &cx
        .store
        .read(|db| Ok((db.namespace(ns)?, guard_mergeable(db, ns, id)?)))?;
    if let Some(commit) = &dag.merged_commit {
        // The record is still the answer if the repository can no longer be read.
        let preview = project::repo(cx, namespace).and_then(|repo| preview_merge(cx, &repo, dag));
        return match preview {
            Ok(MergePreview::Undone) => Err(undone_error(dag)),
            _ => Ok(commit.clone()),
        };
    } else if dag.has_ended() {
        return workspace::base_tip(&project::repo(cx, namespace)?, dag);
    }
    trust::config_for(cx, namespace, Purpose::Merge)?;
    let repo = &project::repo(cx, namespace)?;
    let guard = || {
        let holds = Holds::read(cx, namespace)?;
        cx.store.read(|db| {
            holds.guard_unheld(
                db,
                dags_on_same_branch(db, dag)?
                    .iter()
                    .map(|other_dag| &other_dag.dag),
            )?;
            guard_mergeable(db, ns, id)?;
            holds.guard(db, HoldTarget::Dag(id), cx.caller.workflow_run_id())
        })
    };
    guard()?;

    // 2. Lock the base branch. Another call may have merged the DAG while this one waited.
    let lock = BranchLock::wait_for(
        cx,
        repo,
        &dag.base_branch,
        &format!("the merge of DAG {id}"),
    )?;
    if let Some(commit) = cx.store.read(|db| db.dag(ns, id))?.merged_commit {
        return Ok(commit);
    }
    let (commit, span, action) = retry_on_race(&lock, || {
        let config = trust::config_for(cx, namespace, Purpose::Merge)?;
        let target = LandingTarget {
            cx,
            namespace,
            repo,
            dag,
            config,
            lock: &lock,
            last_check_at_start,
        };
        // 3. Read both tips. A hosting service may delete a branch after merging it, so a missing
        //    or rewritten branch is not an error until step 5.
        let tip = workspace::base_tip(repo, dag)?;
        let (span, found) = compare_with_base(cx, repo, dag, &tip)?;
        let source = span.tip.clone();
        guard_commit(dag, request.expected_source.as_ref(), &source)?;
        // 4. If the base lacks none of the DAG's changes, make no new commit.
        match found {
            InBase::NoChanges => return Ok(Some((tip, span, journal::Action::Closed))),
            InBase::Present(commit) => return Ok(Some((commit, span, journal::Action::Merged))),
            InBase::Undone => return Err(undone_error(dag)),
            InBase::Missing => {}
        }
        // 5. Verify that the branch still has all landed work, then build and check the merge.
        workspace::dag_tip(repo, dag)?;
        guard_not_only_on_origin(cx, repo, dag, &span)?;
        let merge = check_merge(&target, request.strategy, &tip, &source)?;
        // 6. Validate again, and move the base. If either branch has moved, return to step 3.
        guard()?;
        let has_moved =
            workspace::dag_tip(repo, dag)? == source && target.advance(&tip, merge.verified())?;
        if has_moved {
            warn_about_unreviewed(cx, repo, dag, &span)?;
            warn_about_submodules(cx, repo, dag, &span)?;
        }
        let new_tip = merge.verified().map_or(&tip, |verified| verified.commit());
        Ok(has_moved.then(|| (new_tip.clone(), span, journal::Action::Merged)))
    })?;
    // 7. Record the merge.
    let is_closed = record_merge(cx, dag, &commit, &span, action)?;
    drop(lock);

    if is_closed {
        // 8. Clean up. The base has the work now, so a failure here is only a warning.
        let check_worktree = workspace::check_worktree_path(namespace, repo, &dag.branch);
        let lock = BranchLock::wait_for(cx, repo, &dag.branch, &format!("the merge of DAG {id}"));
        let removed = lock.and_then(|_lock| {
            workspace::remove_check_worktree(cx, repo, &check_worktree).map(drop)
        });
        for failure in [workspace::delete_landed_ref(repo, dag), removed] {
            failure.unwrap_or_else(|failure| cx.warn(failure.to_string()));
        }
    }
    Ok(commit)
}

/// Builds the merge of `source` onto the base's `tip`, and runs the checks on it. A conflict or a
/// failed check is recorded, and returned as an error.
pub(super) fn check_merge(
    target: &LandingTarget,
    strategy: Strategy,
    tip: &CommitId,
    source: &CommitId,
) -> Result<CheckedMerge> {
    let dag = target.dag;
    let merge = target.check(tip, combine(target.repo, dag, strategy, tip, source)?)?;
    if let Some((code, cause)) = merge.failure() {
        let refusal = cannot_merge(dag, code, cause);
        record_unmergeable(target.cx, dag, source, &refusal)?;
        return Err(refusal);
    }
    Ok(merge)
}

/// Returns the DAG if it is ready to merge, or if the merge is only being repeated. Otherwise
/// returns an error.
///
/// A DAG is ready when it is open, it has tasks, all of them are finished, and no other DAG on its
/// branch is partly done.
pub fn guard_mergeable(db: &Db, ns: &NamespaceId, id: &DagId) -> Result<Dag> {
    let counted = counted_dag(db, ns, id)?;
    let was_closed_without_changes = counted.dag.closed_at.is_some()
        && counted.counts.done > 0
        && db.dag_span(ns, id)?.is_some_and(|it| it.fork == it.tip);
    if counted.dag.merged_commit.is_some() || was_closed_without_changes {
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
            Action::AddTask {
                dag_id: Some(id.to_string()),
            }
            .introduced_by("To plan its work,"),
        ));
    } else if counted.counts.unfinished() > 0 {
        return Err(unfinished_error(db, ns, id, counted.counts.unfinished())?);
    }
    if let Some(other_dag) = dags_on_same_branch(db, &counted.dag)?
        .iter()
        .find(|other_dag| other_dag.status() == DagStatus::InProgress)
    {
        let other = &*other_dag.dag.id;
        let branch = &counted.dag.branch;
        let message = format!(
            "The DAG {other:?} uses the same branch, {branch}, and is only partly done. Its work \
             would be merged too."
        );
        return Err(Error::new(
            Code::InvalidTransition,
            message,
            Action::Repeat.after("Finish or cancel that DAG's tasks"),
        ));
    }
    Ok(counted.dag)
}

/// Returns an error if `expected` is given and is neither `tip` nor an abbreviation of it.
pub fn guard_commit(dag: &Dag, expected: Option<&CommitId>, tip: &CommitId) -> Result<()> {
    let matches_tip = |id: &&CommitId| {
        id.len() >= MIN_COMMIT_ID_LENGTH && tip.starts_with(&id.to_ascii_lowercase())
    };
    let Some(expected) = expected.filter(|id| !matches_tip(id)) else {
        return Ok(());
    };
    let message = format!(
        "The branch {} is at {tip}, not at {}.",
        dag.branch,
        clip(expected, 100)
    );
    Err(Error::new(
        Code::Superseded,
        message,
        Action::ShowDagDiff {
            dag_id: dag.id.to_string(),
        }
        .introduced_by(
            "The branch's current changes must be approved before a merge. To read them,",
        ),
    ))
}

/// Returns an error if the base branch on origin already has the DAG's changes. Merging them again
/// locally would make the base diverge from origin.
pub(super) fn guard_not_only_on_origin(
    cx: &Context,
    repo: &Repo,
    dag: &Dag,
    span: &CommitRange,
) -> Result<()> {
    let base = &dag.base_branch;
    match repo.origin_tip(base)? {
        Some(remote) if matches!(in_base(cx, repo, dag, &remote, span)?, InBase::Present(_)) => {
            let message = format!(
                "origin/{base} already has the changes of {}, and the local {base} is behind it.",
                dag.branch
            );
            Err(Error::new(
                Code::InvalidTransition,
                message,
                Action::CloseDag {
                    dag_id: dag.id.to_string(),
                }
                .after(format!(
                    "The DAG was merged elsewhere. Run `git pull` on {base}"
                )),
            ))
        }
        _ => Ok(()),
    }
}

/// Adds a warning if the merge included commits that were put on the DAG's branch by hand.
fn warn_about_unreviewed(cx: &Context, repo: &Repo, dag: &Dag, span: &CommitRange) -> Result<()> {
    let commits = traced_commits(cx, repo, dag, span)?;
    let unreviewed = short_list(
        commits
            .iter()
            .filter(|traced| traced.is_unreviewed())
            .map(|traced| traced.commit.short_description()),
    );
    if !unreviewed.is_empty() {
        cx.warn(format!(
            "The merge included unreviewed commits, which were added to {} outside agentflow's \
             review: {unreviewed}.",
            dag.branch
        ));
    }
    Ok(())
}

/// Adds a warning for each submodule commit that the base now needs, and that others cannot fetch.
fn warn_about_submodules(cx: &Context, repo: &Repo, dag: &Dag, span: &CommitRange) -> Result<()> {
    for pointer in repo.unpushed_pointers(&span.fork, &span.tip)? {
        cx.warn(format!(
            "{base} now points the submodule {} at the commit {}, which no remote of that \
             submodule is known to have. Make sure that it is pushed before you push {base}.",
            pointer.path,
            pointer.commit,
            base = dag.base_branch
        ));
    }
    Ok(())
}

/// Returns the error for a DAG that was merged once, but whose changes the base no longer has.
pub(super) fn undone_error(dag: &Dag) -> Error {
    let base = &dag.base_branch;
    let message = format!(
        "{} was merged into {base} before, but {base} no longer has all of its changes. They were \
         reverted or removed since, and merging again would not bring them back.",
        dag.branch
    );
    let restore = format!("A person can restore them on {base} with git, if they are wanted.");
    let hint = if dag.has_ended() {
        restore.into()
    } else {
        Action::CloseDag {
            dag_id: dag.id.to_string(),
        }
        .introduced_by(restore + " Otherwise,")
    };
    Error::new(Code::InvalidTransition, message, hint)
}

/// Returns the error for a DAG with `count` unfinished tasks. It names a few of them.
fn unfinished_error(db: &Db, ns: &NamespaceId, id: &DagId, count: usize) -> Result<Error> {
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
    let open = short_list(
        open.iter()
            .map(|line| format!("{} ({})", line.id, line.state)),
    );
    let message = format!(
        "The DAG {:?} has {}, such as {open}.",
        &**id,
        pluralize(count, "unfinished task")
    );
    let hint =
        "Finish or cancel them, then call dag_merge again. project_next_steps shows what is next.";
    Ok(
        Error::new(Code::InvalidTransition, message, hint).with_person_hint(
            "Finish them with `agentflow run`, or cancel them with `agentflow task cancel`.",
        ),
    )
}

/// Builds the commit that merges or squashes `source` onto the base branch's `tip`.
fn combine(
    repo: &Repo,
    dag: &Dag,
    strategy: Strategy,
    tip: &CommitId,
    source: &CommitId,
) -> Result<Combined> {
    if strategy == Strategy::Merge {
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

/// Records that `source` could not be merged, so that views stop showing it as ready to merge.
fn record_unmergeable(cx: &Context, dag: &Dag, source: &CommitId, refusal: &Error) -> Result<()> {
    let trouble = DagProblem {
        dag_id: dag.id.clone(),
        kind: DagProblemKind::Unmergeable,
        detail: refusal.to_string(),
        action: Action::SyncDag {
            dag_id: dag.id.to_string(),
        },
        commit: Some(source.clone()),
        since: Timestamp::now(),
    };
    cx.store
        .write(|tx| tx.save_dag_problem(&dag.namespace_id, &trouble))
}

/// Returns the error for a DAG that clashes with work that reached its base branch first.
pub(super) fn cannot_merge(dag: &Dag, code: Code, cause: Explanation) -> Error {
    let summary = format!("{} cannot be merged into {}.", dag.branch, dag.base_branch);
    let hint = Action::SyncDag {
        dag_id: dag.id.to_string(),
    }
    .introduced_by("A task must fix this before the next merge. To create that task,");
    cause
        .introduced_by(&summary)
        .into_error(code, hint, Fault::Race)
}

/// Records the merge, and returns whether the DAG is now closed. The DAG stays open if a task was
/// added just as the base moved, because that task still has to land.
///
/// `action` is what the journal says: `Merged`, or `Closed` for a DAG with no changes.
fn record_merge(
    cx: &Context,
    dag: &Dag,
    commit: &CommitId,
    span: &CommitRange,
    action: journal::Action,
) -> Result<bool> {
    let branch = &dag.branch;
    let reason = if action == journal::Action::Merged {
        format!("{branch} into {}", dag.base_branch)
    } else {
        format!("{branch} has no changes, so nothing was merged.")
    };
    cx.store.write(|tx| {
        let unchanged = short_list(tx.tasks_that_changed_nothing(&dag.namespace_id, &dag.id)?);
        if action == journal::Action::Closed {
            cx.warn(&reason);
        } else if !unchanged.is_empty() {
            cx.warn(format!("These tasks changed nothing: {unchanged}."));
        }
        let subject = Subject::Dag(dag.id.clone());
        let entry = Entry::about_commit(subject, action, cx.author(&reason), commit);
        tx.append_to_journal(&dag.namespace_id, [entry])?;
        let counted = counted_dag(tx, &dag.namespace_id, &dag.id)?;
        if counted.counts.unfinished() > 0 {
            cx.warn(
                "A task was added during the merge, so the DAG stays open. Merge it again when \
                 that task is done.",
            );
            return Ok(false);
        }
        let now = Timestamp::now();
        let is_merged = action == journal::Action::Merged;
        tx.save_dag(&Dag {
            merged_commit: is_merged.then(|| commit.clone()),
            closed_at: (!is_merged).then_some(now),
            updated_at: now,
            ..counted.dag
        })?;
        tx.save_dag_span(&dag.namespace_id, &dag.id, span)?;
        Ok(true)
    })
}
