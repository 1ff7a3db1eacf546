//! A DAG's current tasks, written as a plan for a planner to revise.
//!
//! The plan is written from the tasks, and not taken from the stored text, because a person may
//! have added, edited or cancelled tasks since.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::model::plan::{Links, Plan, PlannedTask, StoredPlan, write_plan};
use crate::model::{Dag, DagId, MAX_GENERATED_CHARS, State, Task, TaskId, generate_id};
use crate::ops::plan::task;
use crate::store::{Db, TaskFilter};

/// What a planner is shown of a DAG. Its revised plan is compared with this.
#[derive(Clone)]
pub struct Revision {
    goal: String,
    /// The tasks that are not cancelled, in the order of their creation.
    tasks: Vec<ShownTask>,
    /// The index in `tasks` for each id in the plan.
    positions: HashMap<String, usize>,
    /// The titles of the cancelled tasks.
    pub cancelled: Vec<String>,
}

#[derive(Clone)]
pub struct ShownTask {
    pub task_id: TaskId,
    pub task: PlannedTask,
    state: State,
    is_unstarted: bool,
    is_from_plan: bool,
}

/// What a revised plan would do to one task.
#[derive(Clone, Copy, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TaskChange {
    New,
    Changed,
    Unchanged,
    Cancelled,
    /// The task has started, so it stays as it is.
    Started,
}

impl Revision {
    pub fn read(db: &Db, dag: &Dag, stored: &StoredPlan) -> Result<Self> {
        let links = stored.task_links();
        let (cancelled, tasks): (Vec<_>, Vec<_>) = db
            .tasks(&dag.namespace_id, &TaskFilter::dag(&dag.id))?
            .into_iter()
            .partition(|task| task.state == State::Cancelled);
        let ids = ids_in_plan(&dag.id, &links, &tasks)?;
        let mut shown = Vec::new();
        for task in &tasks {
            let id = ids[&task.id].clone();
            let after = task.depends_on.iter().filter_map(|id| ids.get(id));
            shown.push(ShownTask {
                task_id: task.id.clone(),
                state: task.state,
                is_unstarted: task::is_unstarted(db, task)?,
                is_from_plan: links.contains_key(&id),
                task: PlannedTask {
                    id,
                    after: after.cloned().collect(),
                    ..PlannedTask::of(task)
                },
            });
        }
        let ids = shown.iter().map(|shown| shown.task.id.clone());
        Ok(Self {
            goal: match stored.goal.trim() {
                "" => format!("# {}", dag.title),
                _ => stored.goal.clone(),
            },
            positions: ids.zip(0..).collect(),
            tasks: shown,
            cancelled: cancelled.into_iter().map(|task| task.title).collect(),
        })
    }

    /// Returns the task that has this id in the plan.
    pub fn shown(&self, id: &str) -> Option<&ShownTask> {
        self.tasks.get(*self.positions.get(id)?)
    }

    /// Returns what a revised plan does to the task that it describes as `revised`.
    pub fn change_to(&self, revised: &PlannedTask) -> TaskChange {
        match self.shown(&revised.id) {
            None => TaskChange::New,
            Some(shown) if !shown.is_unstarted => TaskChange::Started,
            Some(ShownTask { task, .. })
                if task.version().work == revised.version().work && task.after == revised.after =>
            {
                TaskChange::Unchanged
            }
            Some(_) => TaskChange::Changed,
        }
    }

    /// Returns the tasks that `revised` cancels by leaving them out.
    pub fn cancelled_by(&self, revised: &Plan) -> Vec<&PlannedTask> {
        let kept: HashSet<&String> = revised.tasks.iter().map(|task| &task.id).collect();
        let cancelled = self.tasks.iter().filter(|shown| {
            shown.is_unstarted && shown.is_from_plan && !kept.contains(&shown.task.id)
        });
        cancelled.map(|shown| &shown.task).collect()
    }

    pub fn to_markdown(&self) -> String {
        write_plan(&self.goal, self.tasks.iter().map(|shown| &shown.task))
    }

    /// Returns one line for each task, with its id in the plan and its state.
    pub fn states(&self) -> impl Iterator<Item = String> {
        self.tasks.iter().map(|shown| {
            let state = match shown.state {
                _ if shown.is_unstarted && shown.is_from_plan => "not started",
                _ if shown.is_unstarted => "not started; it was added later, and must be kept",
                State::Done => "done, and in your checkout",
                State::ReviewPending => "started, and in review",
                _ => "started",
            };
            format!("{}: {state}", shown.task.id)
        })
    }
}

/// Returns each task's id in the plan. A task that did not come from the plan gets its stored id
/// without the DAG's prefix.
fn ids_in_plan(dag: &DagId, links: &Links, tasks: &[Task]) -> Result<HashMap<TaskId, String>> {
    let linked: HashMap<&TaskId, &String> =
        links.iter().map(|(id, link)| (&link.task_id, id)).collect();
    let mut taken: HashSet<String> = links.keys().cloned().collect();
    let prefix = format!("{dag}-");
    let mut ids = HashMap::new();
    for task in tasks {
        let short = task.id.strip_prefix(&prefix).unwrap_or(&task.id);
        let id = match linked.get(&task.id) {
            Some(&id) => id.clone(),
            None => generate_id("", short, MAX_GENERATED_CHARS, |id| {
                Ok(!id.is_empty() && taken.insert(id.to_owned()))
            })?,
        };
        ids.insert(task.id.clone(), id);
    }
    Ok(ids)
}
