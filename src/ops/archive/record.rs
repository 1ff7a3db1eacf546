//! One line of an export: an object whose only key says what it holds.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::comment::Comment;
use crate::model::goal::Goal;
use crate::model::journal::{self, Event};
use crate::model::memory::{DiaryEntry, Doc, Handbook, LeaderDay};
use crate::model::plan::StoredPlan;
use crate::model::provenance::Span;
use crate::model::{Dag, DagId, Namespace, NamespaceId, Task, TaskId, Worker, json};
use crate::ops::workflow::archive::Entry;
use crate::store::{self, StoredDiff};

pub const FORMAT: u32 = 2;

/// Lines leave it out, since it is the same on all of them.
const NAMESPACE_KEY: &str = "namespace_id";

/// The records are the model's own types, so a field added to one travels with no change here.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The first line, with the format's number.
    AgentflowExport(u32),
    Project(Namespace),
    Worker(Box<Worker>),
    Goal(Goal),
    Dag(Dag),
    Plan(StoredPlan),
    Span(DagSpan),
    Task(Box<Task>),
    Diff(TaskDiff),
    Journal(journal::Entry),
    /// What format 1 has in place of the journal.
    Event(Event),
    Draft(Comment),
    Comment(Comment),
    Doc(Doc),
    Handbook(Handbook),
    Diary(DiaryEntry),
    LeaderDay(LeaderDay),
    Workflow(Box<Entry>),
    /// The last line, which shows that the file was not cut short.
    End(bool),
}

#[derive(Serialize, Deserialize)]
pub struct TaskDiff {
    pub task_id: TaskId,
    #[serde(flatten)]
    pub diff: StoredDiff,
}

#[derive(Serialize, Deserialize)]
pub struct DagSpan {
    pub dag_id: DagId,
    #[serde(flatten)]
    pub span: Span,
}

impl Record {
    pub fn to_line(&self) -> Result<Value> {
        let mut line = serde_json::to_value(self).map_err(|cause| {
            Error::internal(format!("A record could not be written as JSON: {cause}."))
        })?;
        if let Some(fields) = own_fields(&mut line) {
            fields.shift_remove(NAMESPACE_KEY);
            // Most of a task's `work` is blank at any time, and would bury the rest of the line.
            if let Some(Value::Object(work)) = fields.get_mut("work") {
                work.retain(|_, value| !is_blank(value));
            }
        }
        Ok(line)
    }

    /// A failure says what is wrong with the line.
    pub fn from_line(mut line: Value, format: u32, ns: &NamespaceId) -> Result<Self, String> {
        if line.as_object().is_none_or(|object| object.len() != 1) {
            return Err("a record is an object with one key, such as {\"task\": {…}}".into());
        }
        if let Some(Value::Object(task)) = line.get_mut("task").filter(|_| format == 1) {
            store::upgrade_task(task);
        }
        let mut whole = line.clone();
        if let Some(fields) = own_fields(&mut whole) {
            fields.insert(NAMESPACE_KEY.into(), ns.to_string().into());
        }
        let whole = whole.to_string();
        let record: Self =
            serde_json::from_str(&whole).map_err(|cause| match json::path_of(&cause, &whole) {
                Some(path) => format!("{path}: {}", json::reason(&cause)),
                None => json::reason(&cause),
            })?;
        match lost_key(&line, &record.to_line().map_err(|error| error.message)?) {
            Some(key) => Err(format!("{key} is not a field that this agentflow knows")),
            None => Ok(record),
        }
    }

    /// What no two records of a project may share.
    pub fn identity(&self) -> Option<String> {
        let (kind, id) = match self {
            Self::Worker(worker) => ("worker", &*worker.id),
            Self::Goal(goal) => ("goal", &*goal.id),
            Self::Dag(dag) => ("DAG", &*dag.id),
            Self::Plan(plan) => ("the plan of", &*plan.dag_id),
            Self::Span(span) => ("the span of", &*span.dag_id),
            Self::Task(task) => ("task", &*task.id),
            Self::Diff(diff) => ("the diff of", &*diff.task_id),
            Self::Handbook(handbook) => ("the handbook of", &*handbook.worker_id),
            Self::LeaderDay(day) => ("the leader's day", &*day.date),
            Self::Doc(doc) => return Some(format!("doc {}", doc.id)),
            _ => return None,
        };
        Some(format!("{kind} {id:?}"))
    }
}

/// A workflow entry has a layout of its own.
fn own_fields(line: &mut Value) -> Option<&mut serde_json::Map<String, Value>> {
    let (_, body) = line
        .as_object_mut()?
        .iter_mut()
        .find(|(kind, _)| *kind != "workflow")?;
    body.as_object_mut()
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// The path of a key in `given` that did not survive being read: a typo, or a newer agentflow's field.
fn lost_key(given: &Value, kept: &Value) -> Option<String> {
    match given {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match kept.get(key) {
            Some(kept) => lost_key(value, kept).map(|rest| format!("{key}.{rest}")),
            None => (!is_blank(value)).then(|| key.clone()),
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(at, item)| lost_key(item, &kept[at])),
        _ => None,
    }
}
