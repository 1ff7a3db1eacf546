use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{DagId, NamespaceId, TaskId, Timestamp, WorkerId};

/// One write to a worker's diary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiaryEntry {
    pub worker_id: WorkerId,
    pub date: String,
    pub task_id: TaskId,
    pub content: String,
    pub tags: Vec<String>,
    pub created_at: Timestamp,
}

/// A worker's entries of one date: merged into one text, and one by one.
#[derive(Debug, Serialize)]
pub struct WorkerDay {
    worker_id: WorkerId,
    namespace_id: NamespaceId,
    date: String,
    task_id: TaskId,
    content: String,
    tags: Vec<String>,
    created_at: Timestamp,
    entries: Vec<DayEntry>,
}

#[derive(Debug, Serialize)]
struct DayEntry {
    task_id: TaskId,
    content: String,
    tags: Vec<String>,
    created_at: Timestamp,
}

impl WorkerDay {
    /// `entries` are of one worker and date, oldest first. With none there is no day.
    pub fn of(ns: &NamespaceId, entries: Vec<DiaryEntry>) -> Option<Self> {
        let first = entries.first()?;
        Some(Self {
            worker_id: first.worker_id.clone(),
            namespace_id: ns.clone(),
            date: first.date.clone(),
            task_id: entries
                .iter()
                .rev()
                .find_map(|entry| entry.task_id.given())
                .cloned()
                .unwrap_or_default(),
            content: entries
                .iter()
                .map(|entry| entry.content.as_str())
                .collect::<Vec<_>>()
                .join("\n---\n"),
            tags: entries
                .iter()
                .flat_map(|entry| entry.tags.clone())
                .collect(),
            created_at: first.created_at,
            entries: entries
                .into_iter()
                .map(
                    |DiaryEntry {
                         task_id,
                         content,
                         tags,
                         created_at,
                         ..
                     }| DayEntry {
                        task_id,
                        content,
                        tags,
                        created_at,
                    },
                )
                .collect(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaderDay {
    pub namespace_id: NamespaceId,
    pub date: String,
    pub entries: Vec<LeaderEntry>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaderEntry {
    #[serde(flatten)]
    pub note: LeaderNote,
    pub timestamp: Timestamp,
}

/// The part of an entry that the leader writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LeaderNote {
    /// Usually decision, rework, dag_complete or note.
    #[serde(rename = "type")]
    pub kind: String,
    pub dag_id: DagId,
    pub task_id: TaskId,
    pub title: String,
    pub content: String,
    pub tags: Vec<String>,
}
