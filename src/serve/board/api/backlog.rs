//! The API for the goals in the backlog, which does the same as `agentflow goal`.

use serde::{Deserialize, Serialize};

use super::endpoint::Done;
use super::shown::outdated;
use crate::error::Result;
use crate::model::goal::GoalStatus;
use crate::model::{DagId, NamespaceId};
use crate::ops::Context;
use crate::ops::plan::backlog::{self, OpenGoal};

/// The arguments of all backlog endpoints. Each endpoint uses only the fields that it needs.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Args {
    project: NamespaceId,
    goal: String,
    /// The words of a new goal.
    text: String,
    priority: i64,
    is_deferred: bool,
    /// The planner's question as the page showed it.
    question: String,
    answer: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BacklogGoal {
    id: String,
    title: String,
    /// All of the user's words, with the title.
    text: String,
    priority: i64,
    is_deferred: bool,
    /// Empty until the goal has been planned.
    dag_id: DagId,
    question: Option<String>,
}

/// Returns the goals that are waiting or being built, most urgent first.
pub fn list(cx: &Context, args: Args) -> Result<Vec<BacklogGoal>> {
    let describe = |OpenGoal { goal, question, .. }| BacklogGoal {
        text: backlog::request_of(&goal).text,
        is_deferred: goal.status == GoalStatus::Deferred,
        id: goal.id,
        title: goal.title,
        priority: goal.priority,
        dag_id: goal.dag_id,
        question,
    };
    let goals = cx.store.read(|db| backlog::open_goals(db, &args.project))?;
    Ok(goals.into_iter().map(describe).collect())
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AddedGoal {
    goal_id: String,
}

pub fn add(cx: &Context, args: Args) -> Result<AddedGoal> {
    let goal = backlog::add(cx, &args.project, &args.text, args.priority)?;
    Ok(AddedGoal { goal_id: goal.id })
}

pub fn schedule(cx: &Context, args: Args) -> Result<Done> {
    let goal = backlog::open_goal(cx, &args.project, &args.goal)?;
    backlog::schedule(cx, &goal, args.priority, args.is_deferred).map(|_| Done {})
}

pub fn drop_goal(cx: &Context, args: Args) -> Result<Done> {
    backlog::drop_goal(cx, &args.project, &args.goal).map(|_| Done {})
}

pub fn answer(cx: &Context, args: Args) -> Result<Done> {
    let goal = backlog::open_goal(cx, &args.project, &args.goal)?;
    if backlog::question_of(&goal) != Some(args.question) {
        return Err(outdated("The planner no longer asks this.".into()));
    }
    backlog::answer(cx, &args.project, &args.goal, &args.answer).map(|_| Done {})
}
