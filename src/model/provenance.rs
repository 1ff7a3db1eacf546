//! Which landing put each commit on a DAG's branch.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::text::{clip, prefix};
use super::{CommitId, Dag, Task, TaskId, Timestamp};

/// A DAG's own stretch of history: from where it last had its base, to its tip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub fork: CommitId,
    pub tip: CommitId,
}

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    pub id: CommitId,
    #[serde(skip)]
    pub parents: Vec<CommitId>,
    pub subject: String,
    pub author: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct Traced {
    #[serde(flatten)]
    pub commit: Commit,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "origin", content = "task_id", rename_all = "snake_case")]
pub enum Origin {
    /// It was reviewed as part of this task, or landed it.
    Task(TaskId),
    /// It brought the base in.
    Sync,
    Unreviewed,
}

impl Traced {
    pub fn is_unreviewed(&self) -> bool {
        self.origin == Origin::Unreviewed
    }
}

impl Commit {
    /// Its short id and its subject.
    pub fn line(&self) -> String {
        format!("{} {}", prefix(&self.id, 10), clip(&self.subject, 200))
    }
}

/// The message of the commit that brings the base into the DAG's branch.
pub fn sync_subject(dag: &Dag) -> String {
    format!("Merge {} into {}", dag.base_branch, dag.branch)
}

/// `commits` has children before their parents, and `landed` the tasks that are done on the DAG's branch.
pub fn trace(dag: &Dag, commits: Vec<Commit>, landed: &[Task]) -> Vec<Traced> {
    let origins = origins(&commits, landed, &sync_subject(dag));
    commits
        .into_iter()
        .zip(origins)
        .map(|(commit, origin)| Traced { commit, origin })
        .collect()
}

fn origins(commits: &[Commit], landed: &[Task], sync_subject: &str) -> Vec<Origin> {
    let places: HashMap<&CommitId, usize> = commits
        .iter()
        .enumerate()
        .map(|(at, commit)| (&commit.id, at))
        .collect();
    let (mut origins, mut submitted) = (vec![Origin::Unreviewed; commits.len()], HashMap::new());
    for task in landed {
        let Some(review) = task
            .work
            .review
            .as_ref()
            .filter(|review| !review.is_empty())
        else {
            continue;
        };
        submitted.insert(&review.commit, &task.id);
        let own = match review.base.as_ref().or(task.work.began_at.as_ref()) {
            Some(base) => between(commits, &places, base, &review.commit),
            // The Go release did not record where a task's commits begin.
            None => places.get(&review.commit).copied().into_iter().collect(),
        };
        for at in own.into_iter().chain(
            review
                .squash
                .as_ref()
                .and_then(|squash| places.get(squash).copied()),
        ) {
            origins[at] = Origin::Task(task.id.clone());
        }
    }
    for (commit, origin) in commits
        .iter()
        .zip(&mut origins)
        .filter(|(_, origin)| **origin == Origin::Unreviewed)
    {
        let [_, merged] = &commit.parents[..] else {
            continue;
        };
        if let Some(&task_id) = submitted.get(merged) {
            *origin = Origin::Task(task_id.clone());
        } else if !places.contains_key(merged) && commit.subject == sync_subject {
            *origin = Origin::Sync;
        }
    }
    origins
}

/// The places of the commits that `tip` has and `base` lacks. The walk ends as soon as only those of `base` are left,
/// so a task costs what lies between its two ends, and not the whole branch.
fn between(
    commits: &[Commit],
    places: &HashMap<&CommitId, usize>,
    base: &CommitId,
    tip: &CommitId,
) -> Vec<usize> {
    let ends = [(tip, false), (base, true)].into_iter();
    let mut due: BTreeMap<usize, bool> = ends
        .filter_map(|(id, in_base)| Some((*places.get(id)?, in_base)))
        .collect();
    let mut found = Vec::new();
    while due.values().any(|in_base| !in_base)
        && let Some((at, in_base)) = due.pop_first()
    {
        found.extend((!in_base).then_some(at));
        for &parent in commits[at]
            .parents
            .iter()
            .filter_map(|parent| places.get(parent))
        {
            *due.entry(parent).or_default() |= in_base;
        }
    }
    found
}
