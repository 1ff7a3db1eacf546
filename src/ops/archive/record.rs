//! The format of an export file. Each line is a JSON object with one key, which names the kind of
//! record, such as `{"task": {…}}`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::comment::Comment;
use crate::model::goal::Goal;
use crate::model::journal::{self, TransitionEvent};
use crate::model::memory::{DiaryEntry, Doc, Handbook, LeaderDay};
use crate::model::plan::StoredPlan;
use crate::model::provenance::CommitRange;
use crate::model::pull_request::PullRequest;
use crate::model::{Dag, DagId, Namespace, NamespaceId, Task, TaskId, Worker, json};
use crate::ops::workflow::archive::Entry;
use crate::store::{self, StoredDiff};

/// The format number of the exports that this build writes.
pub const FORMAT: u32 = 2;

/// The field that is left out of every line, because it is the same for the whole file.
const NAMESPACE_KEY: &str = "namespace_id";

/// One line of an export.
///
/// The variants contain the model's own types, so a field that is added to the model is exported
/// and imported without a change here.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The first line, which contains the format number.
    AgentflowExport(u32),
    Project(Namespace),
    Worker(Box<Worker>),
    Goal(Goal),
    Dag(Dag),
    Plan(StoredPlan),
    Span(DagSpan),
    PullRequest(PullRequest),
    Task(Box<Task>),
    Diff(TaskDiff),
    Journal(journal::Entry),
    /// A task transition. Format 1 has these instead of journal entries.
    Event(TransitionEvent),
    /// A review comment that has not been sent.
    Draft(Comment),
    /// A review comment that has been sent.
    Comment(Comment),
    Doc(Doc),
    Handbook(Handbook),
    Diary(DiaryEntry),
    LeaderDay(LeaderDay),
    Workflow(Box<Entry>),
    /// The last line, `{"end": true}`. It shows that the file is complete; the value is not used.
    End(bool),
}

/// The diff of a task's latest submission.
#[derive(Serialize, Deserialize)]
pub struct TaskDiff {
    pub task_id: TaskId,
    #[serde(flatten)]
    pub diff: StoredDiff,
}

/// The range of commits that a DAG had when it ended.
#[derive(Serialize, Deserialize)]
pub struct DagSpan {
    pub dag_id: DagId,
    #[serde(flatten)]
    pub span: CommitRange,
}

impl Record {
    /// Converts the record to the JSON value that is written to the file.
    pub fn to_line(&self) -> Result<Value> {
        let mut line = serde_json::to_value(self).map_err(|cause| {
            Error::internal(format!("A record could not be written as JSON: {cause}."))
        })?;
        if let Some(fields) = record_fields(&mut line) {
            fields.shift_remove(NAMESPACE_KEY);
            // Most fields of a task's `work` are empty. Leaving them out keeps the line readable.
            if let Some(Value::Object(work)) = fields.get_mut("work") {
                work.retain(|_, value| !is_blank(value));
            }
        }
        Ok(line)
    }

    /// Parses one line of a file in the given `format`, and puts the record in the namespace `ns`.
    /// The error says what is wrong with the line.
    pub fn from_line(mut line: Value, format: u32, ns: &NamespaceId) -> Result<Self, String> {
        if line.as_object().is_none_or(|object| object.len() != 1) {
            return Err("a record must be an object with one key, such as {\"task\": {…}}".into());
        }
        if let Some(Value::Object(task)) = line.get_mut("task").filter(|_| format == 1) {
            store::upgrade_task(task);
        }
        let mut with_namespace = line.clone();
        if let Some(fields) = record_fields(&mut with_namespace) {
            fields.insert(NAMESPACE_KEY.into(), ns.to_string().into());
        }
        let with_namespace = with_namespace.to_string();
        let record: Self = serde_json::from_str(&with_namespace).map_err(|cause| {
            match json::error_path(&cause, &with_namespace) {
                Some(path) => format!("{path}: {}", json::message_without_position(&cause)),
                None => json::message_without_position(&cause),
            }
        })?;
        // Serde ignores unknown fields. To find them, serialize the record again and compare.
        let round_trip = record.to_line().map_err(|error| error.message)?;
        match find_unknown_field(&line, &round_trip) {
            Some(key) => Err(format!(
                "{key} is not a field that this version of agentflow knows"
            )),
            None => Ok(record),
        }
    }

    /// Returns a label such as `task "a"`, which must be unique in the file. Returns `None` for
    /// kinds of record that are not checked for duplicates.
    pub fn identity(&self) -> Option<String> {
        let (kind, id) = match self {
            Self::Worker(worker) => ("worker", &*worker.id),
            Self::Goal(goal) => ("goal", &*goal.id),
            Self::Dag(dag) => ("DAG", &*dag.id),
            Self::Plan(plan) => ("the plan of", &*plan.dag_id),
            Self::Span(span) => ("the commit range of", &*span.dag_id),
            Self::PullRequest(record) => ("the pull request of", &*record.dag_id),
            Self::Task(task) => ("task", &*task.id),
            Self::Diff(diff) => ("the diff of", &*diff.task_id),
            Self::Handbook(handbook) => ("the handbook of", &*handbook.worker_id),
            Self::LeaderDay(day) => ("the leader's diary for", &*day.date),
            Self::Doc(doc) => return Some(format!("doc {}", doc.id)),
            _ => return None,
        };
        Some(format!("{kind} {id:?}"))
    }
}

/// Returns the fields of the record in `line`. Returns `None` for a workflow entry, which has its
/// own layout and must not be changed.
fn record_fields(line: &mut Value) -> Option<&mut serde_json::Map<String, Value>> {
    let (_, body) = line
        .as_object_mut()?
        .iter_mut()
        .find(|(kind, _)| *kind != "workflow")?;
    body.as_object_mut()
}

/// Returns whether a value is null, false, an empty list or an empty object.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Returns the path of the first non-blank field that is in `given` but not in `kept`. Such a field
/// is a typo, or comes from a newer agentflow.
fn find_unknown_field(given: &Value, kept: &Value) -> Option<String> {
    match given {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match kept.get(key) {
            Some(kept) => find_unknown_field(value, kept).map(|rest| format!("{key}.{rest}")),
            None => (!is_blank(value)).then(|| key.clone()),
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| find_unknown_field(item, &kept[index])),
        _ => None,
    }
}
