//! Determines where each commit on a DAG's branch came from: a reviewed task, a sync with the base
//! branch, or neither. This lets agentflow warn about commits that nobody reviewed.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::text::{clip, prefix};
use super::{CommitId, Dag, Review, Task, TaskId, Timestamp};

/// The range of commits that belong to a DAG: `fork..tip` in git's notation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitRange {
    /// The latest commit of the base branch that the DAG's branch contains.
    pub fork: CommitId,
    /// The tip of the DAG's branch.
    pub tip: CommitId,
}

/// The details of a git commit that are needed to trace it and to show it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Commit {
    pub id: CommitId,
    #[serde(skip)]
    pub parents: Vec<CommitId>,
    pub subject: String,
    pub author: String,
    pub at: Timestamp,
}

/// A commit together with its origin.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracedCommit {
    #[serde(flatten)]
    pub commit: Commit,
    #[serde(flatten)]
    pub origin: Origin,
}

/// How a commit came to be on the DAG's branch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "origin", content = "task_id", rename_all = "snake_case")]
pub enum Origin {
    /// The commit was reviewed as part of this task, or is the merge or squash that landed it.
    Task(TaskId),
    /// The commit merged the base branch into the DAG's branch.
    Sync,
    /// The commit was added in some other way, for example by hand.
    Unreviewed,
}

impl TracedCommit {
    pub fn is_unreviewed(&self) -> bool {
        self.origin == Origin::Unreviewed
    }
}

impl Commit {
    /// Returns the abbreviated id and the subject on one line.
    pub fn short_description(&self) -> String {
        format!("{} {}", prefix(&self.id, 10), clip(&self.subject, 200))
    }
}

/// Returns the message of a commit that merges the base branch into the DAG's branch. `trace`
/// recognizes existing sync commits by this text, so it must not change.
pub fn sync_subject(dag: &Dag) -> String {
    format!("Merge {} into {}", dag.base_branch, dag.branch)
}

/// Finds the origin of each commit. `commits` must list children before their parents. `landed`
/// contains the tasks that have landed on the DAG's branch.
///
/// `is_plain_merge` says whether a merge commit adds nothing to what it merges. It also receives
/// the submission that was merged, if there is one. Any other merge is unreviewed.
pub fn trace(
    dag: &Dag,
    commits: Vec<Commit>,
    landed: &[Task],
    is_plain_merge: impl Fn(&Commit, Option<&Review>) -> bool,
) -> Vec<TracedCommit> {
    let origins = origins(&commits, landed, &sync_subject(dag), is_plain_merge);
    commits
        .into_iter()
        .zip(origins)
        .map(|(commit, origin)| TracedCommit { commit, origin })
        .collect()
}

/// Returns the origin of each entry of `commits`, in the same order.
fn origins(
    commits: &[Commit],
    landed: &[Task],
    sync_subject: &str,
    is_plain_merge: impl Fn(&Commit, Option<&Review>) -> bool,
) -> Vec<Origin> {
    let index_by_id: HashMap<&CommitId, usize> = commits
        .iter()
        .enumerate()
        .map(|(index, commit)| (&commit.id, index))
        .collect();
    let mut origins = vec![Origin::Unreviewed; commits.len()];
    let mut submitted = HashMap::new();
    // 1. Attribute each task's reviewed commits, and its squash commit, to that task.
    for task in landed {
        let Some(review) = task
            .work
            .review
            .as_ref()
            .filter(|review| !review.is_empty())
        else {
            continue;
        };
        submitted.insert(&review.commit, (&task.id, review));
        let mut reviewed = match review.base.as_ref().or(task.work.start_commit.as_ref()) {
            Some(base) => commits_between(commits, &index_by_id, base, &review.commit),
            // The Go release did not record where a task's commits begin.
            None => index_by_id
                .get(&review.commit)
                .copied()
                .into_iter()
                .collect(),
        };
        // The reviewer of a sync task sees only how the merge was resolved, not what it brings in.
        if let Some((base, incoming)) = review.base.as_ref().zip(task.work.base_to_merge.as_ref()) {
            let merged = commits_between(commits, &index_by_id, base, incoming);
            reviewed.retain(|index| !merged.contains(index));
        }
        let squash = review
            .squash
            .as_ref()
            .and_then(|squash| index_by_id.get(squash).copied());
        for index in reviewed.into_iter().chain(squash) {
            origins[index] = Origin::Task(task.id.clone());
        }
    }
    // 2. Among the remaining commits, recognize the merges that landed a task or synced the base.
    for (commit, origin) in commits
        .iter()
        .zip(&mut origins)
        .filter(|(_, origin)| **origin == Origin::Unreviewed)
    {
        let [_, merged] = &commit.parents[..] else {
            continue;
        };
        let submission = submitted.get(merged).copied();
        let claimed = match submission {
            Some((task_id, _)) => Origin::Task(task_id.clone()),
            None if !index_by_id.contains_key(merged) && commit.subject == sync_subject => {
                Origin::Sync
            }
            None => continue,
        };
        if is_plain_merge(commit, submission.map(|(_, review)| review)) {
            *origin = claimed;
        }
    }
    origins
}

/// Returns the indexes of the commits that are reachable from `tip` but not from `base`.
///
/// The walk stops as soon as every pending commit is reachable from `base`. Its cost therefore
/// depends on the size of the task, and not on the length of the branch.
fn commits_between(
    commits: &[Commit],
    index_by_id: &HashMap<&CommitId, usize>,
    base: &CommitId,
    tip: &CommitId,
) -> Vec<usize> {
    let ends = [(tip, false), (base, true)].into_iter();
    // Maps each commit that is still to be visited to whether it is reachable from `base`.
    let mut pending: BTreeMap<usize, bool> = ends
        .filter_map(|(id, in_base)| Some((*index_by_id.get(id)?, in_base)))
        .collect();
    let mut found = Vec::new();
    while pending.values().any(|in_base| !in_base)
        && let Some((index, in_base)) = pending.pop_first()
    {
        found.extend((!in_base).then_some(index));
        for &parent in commits[index]
            .parents
            .iter()
            .filter_map(|parent| index_by_id.get(parent))
        {
            *pending.entry(parent).or_default() |= in_base;
        }
    }
    found
}
