//! How replies show a task.

use std::borrow::Borrow;

use serde::{Serialize, Serializer};

use crate::model::task::go_keys;
use crate::model::text::{clip, prefix};
use crate::model::{DeclaredRoute, Metadata, Route, Rule, State, Task, TaskId, Timestamp};
use crate::ops::plan::dag::plain_number;
use crate::ops::task::ShownDiff;

const VALUE_BYTES: usize = 100 * 1024;
const VALUE_BYTES_IN_LISTS: usize = 32 * 1024;

pub struct TaskView<T = Task> {
    pub task: T,
    pub diff: Option<ShownDiff>,
    is_brief: bool,
    /// Longer metadata values are cut.
    value_bytes: usize,
}

impl From<Task> for TaskView {
    fn from(task: Task) -> Self {
        Self {
            task,
            diff: None,
            is_brief: false,
            value_bytes: VALUE_BYTES,
        }
    }
}

impl<T: Borrow<Task>> TaskView<T> {
    pub fn listed(task: T) -> Self {
        Self {
            task,
            diff: None,
            is_brief: false,
            value_bytes: VALUE_BYTES_IN_LISTS,
        }
    }

    pub fn with_diff(self, diff: Option<ShownDiff>) -> Self {
        Self { diff, ..self }
    }

    /// Id, title and state only.
    pub fn brief(self, is_brief: bool) -> Self {
        Self { is_brief, ..self }
    }

    pub fn metadata(&self) -> Metadata {
        let mut metadata = go_keys::shown(self.task.borrow());
        for value in metadata
            .values_mut()
            .filter(|value| value.len() > self.value_bytes)
        {
            let notice = format!("… [cut; {} bytes in all]", value.len());
            *value = prefix(value, self.value_bytes - notice.len()).to_owned() + &notice;
        }
        if let Some(diff) = &self.diff {
            metadata.insert(go_keys::DIFF.into(), diff.text.clone());
            if diff.is_cut {
                metadata.insert(go_keys::DIFF_IS_CUT.into(), "true".into());
                if !diff.listing.is_empty() {
                    metadata.insert(
                        go_keys::DIFF_FILES.into(),
                        clip(&diff.listing, self.value_bytes).into_owned(),
                    );
                }
            }
        }
        metadata
    }
}

#[derive(Serialize)]
struct Brief<'a> {
    id: &'a str,
    title: &'a str,
    state: State,
}

#[derive(Serialize)]
struct Whole<'a> {
    id: &'a str,
    namespace_id: &'a str,
    title: &'a str,
    description: &'a str,
    state: State,
    assigned_worker: &'a str,
    acceptance_criteria: &'a [String],
    output_files: &'a [String],
    dag_id: &'a str,
    depends_on: &'a [TaskId],
    tags: &'a [String],
    priority: i64,
    #[serde(serialize_with = "plain_number")]
    estimated_hours: f64,
    actual_hours: u8,
    worker_agent_id: &'a str,
    review_cycle: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    parked: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<&'a str>,
    metadata: Metadata,
    declared_route: DeclaredRoute,
    observed_route: Route,
    created_at: Timestamp,
    updated_at: Timestamp,
    available_transitions: Vec<&'static Rule>,
}

impl<T: Borrow<Task>> Serialize for TaskView<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let task = self.task.borrow();
        if self.is_brief {
            return Brief {
                id: &task.id,
                title: &task.title,
                state: task.state,
            }
            .serialize(serializer);
        }
        let whole = Whole {
            id: &task.id,
            namespace_id: &task.namespace_id,
            title: &task.title,
            description: &task.description,
            state: task.state,
            assigned_worker: &task.assigned_worker,
            acceptance_criteria: &task.acceptance_criteria,
            output_files: &task.output_files,
            dag_id: &task.dag_id,
            depends_on: &task.depends_on,
            tags: &task.tags,
            priority: task.priority,
            estimated_hours: task.estimated_hours,
            actual_hours: 0,
            worker_agent_id: task.agent().map_or("", |agent| agent),
            review_cycle: task.review_cycle,
            parked: task.parked.as_deref(),
            question: task.question.as_deref(),
            metadata: self.metadata(),
            declared_route: DeclaredRoute::of_task(&task.metadata),
            observed_route: Route::observed_on(task),
            created_at: task.created_at,
            updated_at: task.updated_at,
            available_transitions: task.offered_transitions().collect(),
        };
        whole.serialize(serializer)
    }
}
