//! Decides whether a DAG can be merged now. The board's review page, its Merge dialog and a
//! workflow's sign-off all get their answer from here.

use super::merge::{
    cannot_merge, check_merge, guard_mergeable, guard_not_only_on_origin, undone_error,
};
use super::preview::{MergePreview, preview_merge};
use super::span::span;
use super::target::LandingTarget;
use crate::error::{Code, Error, Fault, Result};
use crate::git::Repo;
use crate::model::check::Explanation;
use crate::model::text::short_list;
use crate::model::{CommitId, Dag, Namespace, Strategy};
use crate::ops::base::locks::BranchLock;
use crate::ops::base::project;
use crate::ops::base::trust::{self, Purpose};
use crate::ops::{Context, workspace};

/// Answers "can this DAG be merged?" without running anything. Returns the error with which a merge
/// would be refused now, including a check that has already failed on the merged files.
pub fn guard_can_merge(
    cx: &Context,
    namespace: &Namespace,
    dag: &Dag,
    preview: &MergePreview,
) -> Result<()> {
    let repo = project::repo(cx, namespace)?;
    let Some((base, source)) = guard_before_checks(cx, namespace, &repo, dag, preview)? else {
        return Ok(());
    };
    let tree = repo.merge(&base, &source)?.tree;
    let results = cx
        .store
        .read(|db| workspace::check_results(db, &namespace.id, Some(&tree)))?;
    let Some(failed) = results
        .into_iter()
        .find(|check| check.passed == Some(false))
    else {
        return Ok(());
    };
    let cause = Explanation {
        message: format!("The check {} failed on the merge.", failed.name),
        output: failed.output,
    };
    Err(cannot_merge(dag, Code::CheckFailed, cause))
}

/// Like [`guard_can_merge`], but runs the checks on the merge. The merge itself reuses their result.
pub fn rehearse_merge(cx: &Context, namespace: &Namespace, dag: &Dag) -> Result<()> {
    let last_check_at_start = cx.store.read(|db| db.latest_check_run())?;
    let repo = &project::repo(cx, namespace)?;
    let preview = preview_merge(cx, repo, dag)?;
    let Some((base, source)) = guard_before_checks(cx, namespace, repo, dag, &preview)? else {
        return Ok(());
    };
    let purpose = format!("the checks for the merge of DAG {}", dag.id);
    let target = LandingTarget {
        cx,
        namespace,
        repo,
        dag,
        config: trust::config_for(cx, namespace, Purpose::Merge)?,
        lock: &BranchLock::wait_for(cx, repo, &dag.base_branch, &purpose)?,
        last_check_at_start,
    };
    check_merge(&target, Strategy::Merge, &base, &source).map(drop)
}

/// Returns any refusal that does not depend on the checks. If there is none and a merge would make
/// a commit, returns the tips of the base branch and of the DAG's branch.
fn guard_before_checks(
    cx: &Context,
    namespace: &Namespace,
    repo: &Repo,
    dag: &Dag,
    preview: &MergePreview,
) -> Result<Option<(CommitId, CommitId)>> {
    let base = &dag.base_branch;
    match preview {
        MergePreview::Clean | MergePreview::NoChanges | MergePreview::AlreadyIn => {}
        MergePreview::Undone => return Err(undone_error(dag)),
        MergePreview::Rewritten => drop(workspace::dag_tip(repo, dag)?),
        MergePreview::Conflict(files) => {
            let cause = Explanation {
                message: format!("It conflicts with {base} in {}.", short_list(files)),
                output: String::new(),
            };
            return Err(cannot_merge(dag, Code::MergeConflict, cause));
        }
        MergePreview::LocalEdits(files) => {
            let message = format!(
                "Uncommitted changes block the merge: {}.",
                short_list(files)
            );
            let hint = format!("In the checkout of {base}, commit those files or move them away.");
            return Err(
                Error::new(Code::WorktreeDirty, message, hint).with_fault(Fault::NeedsPerson)
            );
        }
    }
    cx.store
        .read(|db| guard_mergeable(db, &namespace.id, &dag.id))?;
    trust::config_for(cx, namespace, Purpose::Merge)?;
    if *preview != MergePreview::Clean {
        return Ok(None);
    }
    let span = span(cx, repo, dag)?;
    guard_not_only_on_origin(cx, repo, dag, &span)?;
    Ok(Some((workspace::base_tip(repo, dag)?, span.tip)))
}
