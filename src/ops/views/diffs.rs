//! Diffs of tasks, DAGs and commits.
//!
//! The board gets every changed file with its exact line counts, and the patch up to a size limit.
//! The `dag_diff` tool returns a DAG's whole patch in pages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::{ChangedFile, Repo};
use crate::model::provenance::{Commit, TracedCommit};
use crate::model::text::prefix;
use crate::model::{CommitId, DagId, NamespaceId, Task, TaskId};
use crate::ops::base::page::{read_cursor, write_cursor};
use crate::ops::base::project;
use crate::ops::{Context, landing, workspace};

/// The size of the patch in one page of `dag_diff`.
const PAGE_BYTES: usize = 24 * 1024;
/// The maximum amount of patch or file text in one reply to the board.
const MAX_PATCH_BYTES: usize = 4 << 20;

/// The difference between two commits or trees.
#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    /// The old commit or tree. `from`, `to` and `files` are all empty if only the stored patch
    /// remains and git can no longer compute the diff.
    pub from: String,
    /// The new commit or tree.
    pub to: String,
    pub files: Vec<ChangedFile>,
    /// The patch.
    pub text: String,
    /// Whether `text` is the complete patch. It is false if the patch was truncated.
    pub is_whole: bool,
}

/// Compares two commits or trees, limited to `paths` if any are given. If `from` is empty, `to` is
/// compared with its first parent.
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

/// Returns a range of lines of a file in the commit or tree `version`. The board uses this to show
/// the unchanged lines that a diff omits.
pub fn file_lines(
    cx: &Context,
    ns: &NamespaceId,
    version: &str,
    path: &str,
    wanted: std::ops::Range<u64>,
) -> Result<String> {
    let too_long = || {
        Error::new(
            Code::LimitExceeded,
            "The requested lines are too long to show on the board.",
            "Read the file with git instead.",
        )
    };
    repo_of(cx, ns)?
        .lines(version, path, wanted, MAX_PATCH_BYTES)?
        .ok_or_else(too_long)
}

fn repo_of(cx: &Context, ns: &NamespaceId) -> Result<Repo> {
    project::repo(cx, &cx.store.read(|db| db.namespace(ns))?)
}

fn compare_in(repo: &Repo, from: &str, to: &str, paths: &[&str]) -> Result<Comparison> {
    let diff = repo.compare(from, to, paths)?;
    let files = diff.files()?;
    let patch = diff.patch(0, MAX_PATCH_BYTES)?;
    Ok(Comparison {
        from: from.into(),
        to: to.into(),
        files,
        is_whole: patch.next.is_none(),
        text: patch.text,
    })
}

/// Which changes of a task to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DiffRange {
    /// All the changes in the latest submission.
    #[default]
    Submitted,
    /// The changes between the submission that was sent back and the latest submission.
    SinceReview,
    /// The current work in the task's branch and worktree, including uncommitted changes.
    Progress,
}

/// A task's diff and its submitted commit. They are read together so that they always match.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskChanges {
    pub commit: Option<CommitId>,
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// Returns the changes of a task, or an empty diff if it has none in that range.
pub fn task_changes(
    cx: &Context,
    ns: &NamespaceId,
    id: &TaskId,
    range: DiffRange,
) -> Result<TaskChanges> {
    let (namespace, task, stored) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.task(ns, id)?, db.diff(ns, id)?)))?;
    let repo = project::repo(cx, &namespace);
    let commit = task
        .work
        .review
        .as_ref()
        .map(|review| review.commit.clone());
    let comparison = match (range, stored.zip(commit.as_ref())) {
        (DiffRange::Progress, _) => work_in_progress(cx, &repo?, &task)?,
        (_, None) => None,
        (_, Some((mut stored, commit))) => {
            if let Some(since) = stored
                .since_review
                .take()
                .filter(|_| range == DiffRange::SinceReview)
            {
                stored = *since;
            }
            // The stored patch remains readable even if its commits or the repository are gone.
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

/// Returns the diff of a task's work in progress, or `None` if the task has not started or its
/// branch has been deleted.
fn work_in_progress(cx: &Context, repo: &Repo, task: &Task) -> Result<Option<Comparison>> {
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
        // The worktree is not available, so show only what was committed.
        Err(_) => tip.to_string(),
    };
    compare_in(repo, &from, &to, &[]).map(Some)
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct DagDiffArgs {
    pub namespace_id: NamespaceId,
    pub dag_id: DagId,
    /// One file or folder.
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub cursor: String,
}

/// One page of a DAG's diff. `commits`, `files` and `unreviewed` are filled only on the first page.
#[derive(Serialize)]
pub struct DagDiff {
    /// The tip of the DAG's branch.
    pub commit: CommitId,
    /// The commit that the diff starts from: the latest one that the branch shares with its base.
    pub from: CommitId,
    pub commits: Vec<TracedCommit>,
    pub files: Vec<ChangedFile>,
    /// The commits that did not come from a reviewed task.
    pub unreviewed: Vec<Commit>,
    pub diff: String,
    pub next_cursor: Option<String>,
}

/// Implements `dag_diff`: returns the changes that a DAG would merge into its base branch, or has
/// already merged.
pub fn dag_diff(cx: &Context, args: DagDiffArgs) -> Result<DagDiff> {
    dag_diff_page(cx, &args, PAGE_BYTES)
}

/// Returns one page of a DAG's diff, with at most `max_bytes` of patch. Refuses a cursor if the
/// branch has moved since the cursor was issued.
pub fn dag_diff_page(cx: &Context, args: &DagDiffArgs, max_bytes: usize) -> Result<DagDiff> {
    let ns = &args.namespace_id;
    let (namespace, dag) = cx
        .store
        .read(|db| Ok((db.namespace(ns)?, db.dag(ns, &args.dag_id)?)))?;
    let repo = project::repo(cx, &namespace)?;
    let span = landing::span(cx, &repo, &dag)?;
    let version = [prefix(&span.fork, 8), prefix(&span.tip, 8)].concat();
    let start = match read_cursor::<(String, u64)>(&args.cursor)? {
        Some((cursor_version, start)) if cursor_version == version => start,
        Some(_) => {
            let message = format!(
                "The branch {} has moved since that cursor was issued, so the diff has changed.",
                dag.branch
            );
            return Err(Error::new(
                Code::Superseded,
                message,
                "Call dag_diff again without cursor.",
            )
            .with_person_hint("Run `agentflow dag diff` again."));
        }
        None => 0,
    };
    let diff = repo.compare(&span.fork, &span.tip, &[&args.path])?;
    let patch = diff.patch(start, max_bytes)?;
    if patch.text.is_empty() && !args.path.is_empty() {
        cx.warn(
            "The DAG has no changes at that path. The path must be relative to the repository's \
             root.",
        );
    }
    let (commits, files) = match start {
        0 => (
            landing::traced_commits(cx, &repo, &dag, &span)?,
            diff.files()?,
        ),
        _ => Default::default(),
    };
    Ok(DagDiff {
        commit: span.tip,
        from: span.fork,
        unreviewed: commits
            .iter()
            .filter(|traced| traced.is_unreviewed())
            .map(|traced| traced.commit.clone())
            .collect(),
        commits,
        files,
        diff: patch.text,
        next_cursor: patch
            .next
            .map(|next| write_cursor(&(version, next)))
            .transpose()?,
    })
}
