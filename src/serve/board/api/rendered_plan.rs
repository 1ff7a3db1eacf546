//! A planner's plan, as the board shows it to the person who has to accept it.

use serde::Serialize;

use crate::error::Result;
use crate::model::plan::{Plan, PlannedTask};
use crate::ops::plan::markdown::{Revision, TaskChange};
use crate::serve::board::markdown::{self, Newlines};

/// A plan that waits for the person, with its Markdown rendered as HTML.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RenderedPlan {
    /// The Markdown, for editing.
    text: String,
    title: String,
    goal_html: String,
    /// The plan's tasks, followed by those that it would cancel.
    tasks: Vec<RenderedPlanTask>,
    warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RenderedPlanTask {
    id: String,
    title: String,
    description_html: String,
    criteria: Vec<String>,
    files: Vec<String>,
    after: Vec<String>,
    /// What a revised plan does to the task. `None` in a first plan.
    change: Option<TaskChange>,
}

impl RenderedPlan {
    pub fn new(text: &str, revision: Option<&Revision>) -> Result<Self> {
        let plan = Plan::parse(text)?;
        let render = |task: &PlannedTask, change| RenderedPlanTask {
            id: task.id.clone(),
            title: task.title.clone(),
            description_html: markdown::render(&task.description, Newlines::Space),
            criteria: task.criteria.clone(),
            files: task.files.clone(),
            after: task.after.clone(),
            change,
        };
        let kept = plan.tasks.iter();
        let kept = kept.map(|task| render(task, revision.map(|it| it.change_to(task))));
        let cancelled = revision.into_iter().flat_map(|it| it.cancelled_by(&plan));
        let cancelled = cancelled.map(|task| render(task, Some(TaskChange::Cancelled)));
        Ok(Self {
            tasks: kept.chain(cancelled).collect(),
            text: text.to_owned(),
            goal_html: markdown::render(&plan.goal, Newlines::Space),
            title: plan.title,
            warnings: plan.warnings,
        })
    }
}
