use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::TaskView;
use super::create::{distinct, guard_acyclic, guard_known};
use crate::error::{Code, Error, Result};
use crate::model::text::replace_if_given;
use crate::model::{NamespaceId, Task, TaskId, Timestamp, WorkerId};
use crate::ops::Context;
use crate::store::Db;

#[derive(Default, Deserialize, JsonSchema)]
pub struct UpdateArgs {
    pub namespace_id: NamespaceId,
    pub task_id: TaskId,
    #[serde(default)]
    pub title: String,
    pub description: Option<String>,
    pub acceptance_criteria: Option<Vec<String>>,
    pub tags: Option<Vec<String>>,
    pub priority: Option<i64>,
    #[serde(default)]
    pub assigned_worker: WorkerId,
    pub depends_on: Option<Vec<TaskId>>,
}

pub fn update(cx: &Context, args: UpdateArgs) -> Result<TaskView> {
    cx.store.write(|tx| {
        let mut task = tx.task(&args.namespace_id, &args.task_id)?;
        if task.state.is_final() {
            let message = format!("The task {:?} is {}, which is final.", &*task.id, task.state);
            return Err(Error::new(Code::InvalidTransition, message, "Plan further work with task_create."));
        }
        replace_if_given(&mut task.title, args.title);
        task.description = args.description.unwrap_or(task.description);
        task.acceptance_criteria = args.acceptance_criteria.unwrap_or(task.acceptance_criteria);
        task.tags = args.tags.unwrap_or(task.tags);
        task.priority = args.priority.unwrap_or(task.priority);
        task.assigned_worker = args.assigned_worker.given().cloned().unwrap_or(task.assigned_worker);
        task.updated_at = Timestamp::now();
        match args.depends_on.map(distinct) {
            Some(depends_on) => {
                guard_dependencies(tx, &task, &depends_on)?;
                tx.set_dependencies(&mut task, depends_on)?;
                if !task.state.is_waiting() && !task.blocked_by.is_empty() {
                    cx.warn("The task has started already and goes on. To make it wait, reassign it.");
                }
            }
            None => tx.save_task(&task)?,
        }
        Ok(task.into())
    })
}

fn guard_dependencies(db: &Db, task: &Task, depends_on: &[TaskId]) -> Result<()> {
    depends_on.iter().try_for_each(|dependency| guard_known(db, task, dependency))?;
    // A new cycle would run through the tasks that wait for this one, so only those are read.
    let mut edges: Vec<(TaskId, TaskId)> = depends_on.iter().map(|id| (task.id.clone(), id.clone())).collect();
    let (mut seen, mut unread) = (HashSet::from([task.id.clone()]), vec![task.id.clone()]);
    while let Some(id) = unread.pop() {
        for dependent in db.dependents(&task.namespace_id, &id)?.into_iter().filter(|other| *other != task.id) {
            if seen.insert(dependent.clone()) {
                unread.push(dependent.clone());
            }
            edges.push((dependent, id.clone()));
        }
    }
    guard_acyclic(edges.iter().map(|(from, to)| (&**from, &**to)))
}
