//! Diffs for a page: every file with its true counts, and as much of the patch as a page can use.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::{ChangedFile, Repo};
use crate::model::{CommitId, NamespaceId, Task, TaskId};
use crate::ops::base::project;
use crate::ops::{Context, workspace};

const PATCH_BYTES: usize = 4 << 20;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// Commits or trees. Both are empty, as `files` is, for a diff that git cannot be asked for again.
    pub from: String,
    pub to: String,
    pub files: Vec<ChangedFile>,
    pub text: String,
    pub is_whole: bool,
}

/// Within `paths`, if there are any.
pub fn compare(cx: &Context, ns: &NamespaceId, from: &str, to: &str, paths: &[&str]) -> Result<Comparison> {
    compare_in(&project::repo(cx, &cx.store.read(|db| db.namespace(ns))?)?, from, to, paths)
}

fn compare_in(repo: &Repo, from: &str, to: &str, paths: &[&str]) -> Result<Comparison> {
    let diff = repo.compare(from, to, paths)?;
    let (files, patch) = (diff.files()?, diff.patch(0, PATCH_BYTES)?);
    Ok(Comparison { from: from.into(), to: to.into(), files, is_whole: patch.next.is_none(), text: patch.text })
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Range {
    #[default]
    Submitted,
    /// What the latest submission changed in one that was sent back.
    SinceReview,
    /// The task's branch and worktree as they are now.
    Progress,
}

/// A diff and the submission that it belongs to, read together so that they cannot disagree.
#[derive(Debug, Serialize)]
pub struct TaskChanges {
    pub commit: Option<CommitId>,
    #[serde(flatten)]
    pub comparison: Comparison,
}

pub fn task_changes(cx: &Context, ns: &NamespaceId, id: &TaskId, range: Range) -> Result<TaskChanges> {
    let (namespace, task, stored) = cx.store.read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?, db.diff(ns, id)?)))?;
    let (repo, commit) = (project::repo(cx, &namespace), task.work.review.as_ref().map(|it| it.commit.clone()));
    let comparison = match (range, stored.zip(commit.as_ref())) {
        (Range::Progress, _) => progress(cx, &repo?, &task)?,
        (_, None) => None,
        (_, Some((mut stored, commit))) => {
            if let Some(since) = stored.since_review.take().filter(|_| range == Range::SinceReview) {
                stored = *since;
            }
            // The stored text can be read even when its commits, or the repository, are gone.
            let listed = repo.and_then(|repo| repo.compare(&stored.origin, commit, &[])?.files());
            let known = listed.map(|files| (stored.origin, commit.to_string(), files));
            let (from, to, files) = known.unwrap_or_default();
            Some(Comparison { from, to, files, text: stored.text, is_whole: stored.is_whole })
        }
    };
    Ok(TaskChanges { commit, comparison: comparison.unwrap_or(Comparison { is_whole: true, ..Comparison::default() }) })
}

/// `None` before the task has started, and once its branch is gone.
fn progress(cx: &Context, repo: &Repo, task: &Task) -> Result<Option<Comparison>> {
    let Some(checkout) = &task.work.checkout else { return Ok(None) };
    let Some(tip) = repo.branch_tip(checkout.working_branch())? else { return Ok(None) };
    let dag = cx.store.read(|db| db.dag(&task.namespace_id, &task.dag_id))?;
    let Some(from) = workspace::fork_point(repo, &dag, &tip)? else { return Ok(None) };
    let to = match workspace::open_worktree(repo, task) {
        Ok((_, worktree)) => worktree.tree_of_work()?.to_string(),
        // Its commits outlast its worktree.
        Err(_) => tip.to_string(),
    };
    compare_in(repo, &from, &to, &[]).map(Some)
}
