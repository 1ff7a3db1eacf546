//! Diffs for a page: every file with its true counts, and as much of the patch as a page can use.

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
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

/// Within `paths`, if there are any. With an empty `from`, what the commit `to` changed.
pub fn compare(
    cx: &Context,
    ns: &NamespaceId,
    from: &str,
    to: &str,
    paths: &[&str],
) -> Result<Comparison> {
    let repo = repo_of(cx, ns)?;
    let parent = if from.is_empty() {
        repo.first_parent(&to.into())?
    } else {
        None
    };
    compare_in(&repo, parent.as_deref().unwrap_or(from), to, paths)
}

/// Lines that a diff leaves out, as the commit or tree `version` has them.
pub fn lines(
    cx: &Context,
    ns: &NamespaceId,
    version: &str,
    path: &str,
    wanted: std::ops::Range<u64>,
) -> Result<String> {
    let too_long = || {
        Error::new(
            Code::LimitExceeded,
            "These lines are too long for a page.",
            "Read them with git.",
        )
    };
    repo_of(cx, ns)?
        .lines(version, path, wanted, PATCH_BYTES)?
        .ok_or_else(too_long)
}

fn repo_of(cx: &Context, ns: &NamespaceId) -> Result<Repo> {
    project::repo(cx, &cx.store.read(|db| db.namespace(ns))?)
}

fn compare_in(repo: &Repo, from: &str, to: &str, paths: &[&str]) -> Result<Comparison> {
    let diff = repo.compare(from, to, paths)?;
    let (files, patch) = (diff.files()?, diff.patch(0, PATCH_BYTES)?);
    Ok(Comparison {
        from: from.into(),
        to: to.into(),
        files,
        is_whole: patch.next.is_none(),
        text: patch.text,
    })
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

pub fn task_changes(
    cx: &Context,
    ns: &NamespaceId,
    id: &TaskId,
    range: Range,
) -> Result<TaskChanges> {
    let (namespace, task, stored) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?, db.diff(ns, id)?)))?;
    let (repo, commit) = (
        project::repo(cx, &namespace),
        task.work.review.as_ref().map(|it| it.commit.clone()),
    );
    let comparison = match (range, stored.zip(commit.as_ref())) {
        (Range::Progress, _) => progress(cx, &repo?, &task)?,
        (_, None) => None,
        (_, Some((mut stored, commit))) => {
            if let Some(since) = stored
                .since_review
                .take()
                .filter(|_| range == Range::SinceReview)
            {
                stored = *since;
            }
            // The stored text can be read even when its commits, or the repository, are gone.
            let listed = repo.and_then(|repo| repo.compare(&stored.origin, commit, &[])?.files());
            let known = listed.map(|files| (stored.origin, commit.to_string(), files));
            let (from, to, files) = known.unwrap_or_default();
            Some(Comparison {
                from,
                to,
                files,
                text: stored.text,
                is_whole: stored.is_whole,
            })
        }
    };
    Ok(TaskChanges {
        commit,
        comparison: comparison.unwrap_or(Comparison {
            is_whole: true,
            ..Comparison::default()
        }),
    })
}

/// `None` before the task has started, and once its branch is gone.
fn progress(cx: &Context, repo: &Repo, task: &Task) -> Result<Option<Comparison>> {
    let Some(checkout) = &task.work.checkout else {
        return Ok(None);
    };
    let Some(tip) = repo.branch_tip(checkout.working_branch())? else {
        return Ok(None);
    };
    let dag = cx
        .store
        .read(|db| db.dag(&task.namespace_id, &task.dag_id))?;
    let Some(from) = workspace::fork_point(repo, &dag, &tip)? else {
        return Ok(None);
    };
    let to = match workspace::open_worktree(repo, task) {
        Ok((_, worktree)) => worktree.tree_of_work()?.to_string(),
        // Its commits outlast its worktree.
        Err(_) => tip.to_string(),
    };
    compare_in(repo, &from, &to, &[]).map(Some)
}
