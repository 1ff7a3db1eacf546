//! The JSON forms of a DAG and its progress in tool replies. The keys match the Go release's.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::model::phase::CountedDag;
use crate::model::{
    BranchName, CommitId, Counts, DagId, DagPriority, DagStatus, Metadata, NamespaceId, Tally,
    Timestamp, WorkerId,
};
use crate::ops::plan::worker::{Status, Workload};

/// The short form of a DAG.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagSummary {
    pub id: DagId,
    pub title: String,
    pub branch: BranchName,
    /// The same value as `branch`. Clients of the Go release read either key.
    pub execution_branch: BranchName,
    pub base_branch: BranchName,
    pub status: DagStatus,
}

impl From<&CountedDag> for DagSummary {
    fn from(counted: &CountedDag) -> Self {
        let dag = &counted.dag;
        Self {
            id: dag.id.clone(),
            title: dag.title.clone(),
            branch: dag.branch.clone(),
            execution_branch: dag.branch.clone(),
            base_branch: dag.base_branch.clone(),
            status: counted.status(),
        }
    }
}

/// The full form of a DAG, without its tasks.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagView {
    #[serde(flatten)]
    pub summary: DagSummary,
    pub namespace_id: NamespaceId,
    pub priority: DagPriority,
    pub legacy: bool,
    pub resume_priority: &'static str,
    pub superseded_by: String,
    pub metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_commit: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl From<&CountedDag> for DagView {
    fn from(counted: &CountedDag) -> Self {
        let dag = &counted.dag;
        Self {
            summary: counted.into(),
            namespace_id: dag.namespace_id.clone(),
            priority: dag.priority,
            legacy: dag.is_legacy(),
            resume_priority: dag.resume_priority(),
            superseded_by: dag.superseded_by().to_owned(),
            metadata: dag.metadata.clone(),
            merged_commit: dag.merged_commit.clone(),
            closed_at: dag.closed_at,
            created_at: dag.created_at,
            updated_at: dag.updated_at,
        }
    }
}

/// The numbers of tasks in each state, and the percentage that is complete.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CountsView {
    total_tasks: usize,
    done_tasks: usize,
    /// The number of active tasks. Only reports use this key.
    #[serde(skip_serializing_if = "Option::is_none")]
    executing_tasks: Option<usize>,
    /// The same number, under the key that `project_inspect` uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    running_tasks: Option<usize>,
    pending_tasks: usize,
    cancelled_tasks: usize,
    #[serde(serialize_with = "plain_number")]
    completion_pct: f64,
}

impl CountsView {
    /// Returns the counts with the keys that reports use.
    pub fn for_report(counts: &Counts) -> Self {
        Self {
            total_tasks: counts.total(),
            done_tasks: counts.done,
            executing_tasks: Some(counts.active()),
            running_tasks: None,
            pending_tasks: counts.assigned,
            cancelled_tasks: counts.cancelled,
            completion_pct: counts.percent_done(),
        }
    }

    /// Returns the counts with the keys that `project_inspect` uses.
    pub fn for_inspect(counts: &Counts) -> Self {
        Self {
            executing_tasks: None,
            running_tasks: Some(counts.active()),
            ..Self::for_report(counts)
        }
    }
}

/// One worker's task counts and status in a report.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WorkerProgress {
    worker_id: WorkerId,
    total_tasks: usize,
    done_tasks: usize,
    status: Status,
}

impl WorkerProgress {
    /// Sums the counts in `in_scope` for each worker. Tasks without a worker are left out.
    pub fn of<'a>(in_scope: impl IntoIterator<Item = &'a Tally>, workload: &Workload) -> Vec<Self> {
        let mut by_worker: BTreeMap<&WorkerId, Counts> = BTreeMap::new();
        for tally in in_scope
            .into_iter()
            .filter(|tally| !tally.worker_id.is_empty())
        {
            by_worker.entry(&tally.worker_id).or_default().add(tally);
        }
        let progress = |(worker, counts): (&WorkerId, Counts)| Self {
            worker_id: worker.clone(),
            total_tasks: counts.total(),
            done_tasks: counts.done,
            status: workload.status(worker),
        };
        by_worker.into_iter().map(progress).collect()
    }
}

/// A DAG with its overall progress and the progress of each worker.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DagReport {
    dag: DagView,
    #[serde(flatten)]
    counts: CountsView,
    workers: Vec<WorkerProgress>,
}

impl DagReport {
    pub fn new(counted: &CountedDag, tallies: &[Tally], workload: &Workload) -> Self {
        Self {
            dag: counted.into(),
            counts: CountsView::for_report(&counted.counts),
            workers: WorkerProgress::of(
                tallies
                    .iter()
                    .filter(|tally| tally.dag_id == counted.dag.id),
                workload,
            ),
        }
    }
}

/// Serializes a whole number without a fraction (`25`, not `25.0`), as the Go release does. A
/// client may parse the value as an integer.
pub fn plain_number<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match *number as i64 {
        whole if whole as f64 == *number => serializer.serialize_i64(whole),
        _ => serializer.serialize_f64(*number),
    }
}
