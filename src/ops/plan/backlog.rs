//! The backlog as a person keeps it, and as `agentflow run --backlog` works through it. The records
//! are the same goals that the tools in `goal` manage.

use serde::Serialize;

use super::goal::{self, CreateArgs, Details, UpdateArgs};
use crate::error::{Action, Code, Error, Result};
use crate::git::Lock;
use crate::model::cost::{Cost, Spending};
use crate::model::goal::{Goal, GoalStatus};
use crate::model::plan::{Request, title_of};
use crate::model::workflow::hash_of;
use crate::model::{Dag, DagId, NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::base::locks;
use crate::store::Db;

/// The keys in a goal's metadata for its planner's open question, for a hash of the text that the
/// question is about, and for the earlier questions with their answers.
const QUESTION: &str = "planner.question";
const QUESTION_ABOUT: &str = "planner.question_about";
const ANSWERS: &str = "planner.answers";

/// A goal that is waiting or being built, and its DAG once it has one.
#[derive(Serialize)]
pub struct OpenGoal {
    #[serde(flatten)]
    pub goal: Goal,
    #[serde(skip)]
    pub dag: Option<Dag>,
    pub question: Option<String>,
}

/// Returns the user's words in a goal.
pub fn request_of(goal: &Goal) -> Request {
    let title = Some(&goal.title).filter(|title| **title != title_of(&goal.description));
    let parts = title.into_iter().chain([&goal.description, &goal.context]);
    let parts = parts
        .map(|part| part.trim())
        .filter(|part| !part.is_empty());
    Request {
        answers: goal.metadata.get(ANSWERS).cloned().unwrap_or_default(),
        ..Request::new(Vec::from_iter(parts).join("\n\n"))
    }
}

/// Returns the planner's open question. Editing the goal makes a question void.
pub fn question_of(goal: &Goal) -> Option<String> {
    let question = goal.metadata.get(QUESTION)?;
    let is_current = goal.metadata.get(QUESTION_ABOUT) == Some(&hash_of(&request_of(goal)));
    let is_open = is_current && GoalStatus::OPEN.contains(&goal.status);
    is_open.then(|| question.clone())
}

/// Returns the pending and deferred goals and those whose DAG is open, most urgent first.
pub fn open_goals(db: &Db, ns: &NamespaceId) -> Result<Vec<OpenGoal>> {
    let mut open = Vec::new();
    for goal in db.goals(ns, GoalStatus::ALL)? {
        let dag = db.find_dag(ns, &goal.dag_id)?;
        let dag = dag.filter(|dag| goal.status == GoalStatus::Promoted && !dag.has_ended());
        if dag.is_some() || GoalStatus::OPEN.contains(&goal.status) {
            open.push(OpenGoal {
                question: question_of(&goal),
                goal,
                dag,
            });
        }
    }
    Ok(open)
}

/// Returns the goals that `run --backlog` takes. It leaves a deferred goal alone, and also a DAG
/// from `goal_promote`, which the agent that called that tool is working on.
pub fn runnable_goals(db: &Db, ns: &NamespaceId) -> Result<Vec<OpenGoal>> {
    let mut runnable = Vec::new();
    for open in open_goals(db, ns)? {
        let is_runnable = match &open.dag {
            Some(dag) => !db.request(ns, &dag.id)?.text.is_empty(),
            None => open.goal.status == GoalStatus::Pending,
        };
        runnable.extend(is_runnable.then_some(open));
    }
    Ok(runnable)
}

/// Adds a goal whose title is the start of `text`. Fails if an open goal has the same text.
pub fn add(cx: &Context, ns: &NamespaceId, text: &str, priority: i64) -> Result<Goal> {
    cx.guard_not_spawned("add a goal")?;
    let text = text.replace("\r\n", "\n");
    let text = text.trim();
    if text.is_empty() {
        let hint = "Describe what you want built, as in `agentflow goal add \"add a search box\"`.";
        return Err(Error::invalid("The goal is blank.", hint));
    }
    let open = cx.store.read(|db| open_goals(db, ns))?;
    if let Some(same) = open.iter().find(|it| request_of(&it.goal).text == text) {
        return Err(Error::new(
            Code::AlreadyExists,
            format!("The backlog already has this goal, as {}.", same.goal.id),
            "`agentflow goal list` shows the backlog.",
        ));
    }
    let title = title_of(text);
    let args = CreateArgs {
        namespace_id: ns.clone(),
        goal_id: String::new(),
        details: Details {
            description: (title != text).then(|| text.to_owned()),
            priority: Some(priority),
            ..Details::default()
        },
        title,
    };
    Ok(goal::create(cx, args)?.goal)
}

/// Returns the open goal that has this text. If there is none, it is added as deferred, so that no
/// run of the backlog takes it while a person plans it.
pub fn find_or_defer(cx: &Context, ns: &NamespaceId, text: &str) -> Result<Goal> {
    let open = cx.store.read(|db| open_goals(db, ns))?;
    let mut goals = open.into_iter().map(|open| open.goal);
    match goals.find(|goal| request_of(goal).text == text.trim()) {
        Some(goal) => Ok(goal),
        None => schedule(cx, &add(cx, ns, text, 0)?, 0, true),
    }
}

/// Returns the goal, or an error if it has been dropped or planned.
pub fn open_goal(cx: &Context, ns: &NamespaceId, id: &str) -> Result<Goal> {
    let goal = cx.store.read(|db| db.goal(ns, id))?;
    if GoalStatus::OPEN.contains(&goal.status) {
        return Ok(goal);
    }
    let status = <&str>::from(goal.status);
    Err(Error::new(
        Code::InvalidTransition,
        format!("The goal {id:?} has already been {status}."),
        "`agentflow goal list` shows the backlog.",
    ))
}

/// Sets a goal's priority, and whether a run of the backlog leaves it out.
pub fn schedule(cx: &Context, goal: &Goal, priority: i64, is_deferred: bool) -> Result<Goal> {
    let args = UpdateArgs {
        namespace_id: goal.namespace_id.clone(),
        goal_id: goal.id.clone(),
        title: None,
        status: Some(match is_deferred {
            true => GoalStatus::Deferred,
            false => GoalStatus::Pending,
        }),
        details: Details {
            priority: Some(priority),
            ..Details::default()
        },
    };
    Ok(goal::update(cx, args)?.goal)
}

/// Takes a goal off the backlog. Its record is kept.
pub fn drop_goal(cx: &Context, ns: &NamespaceId, id: &str) -> Result<Goal> {
    cx.guard_not_spawned("drop a goal")?;
    let promoted_to = cx.store.read(|db| db.goal(ns, id))?.dag_id;
    if let Some(dag_id) = promoted_to.non_empty().map(ToString::to_string) {
        let message = format!("The goal {id:?} has already become the DAG {dag_id:?}.");
        let hint = Action::CloseDag { dag_id }.introduced_by("To give it up,");
        return Err(Error::new(Code::InvalidTransition, message, hint));
    }
    let args = UpdateArgs {
        namespace_id: ns.clone(),
        goal_id: id.into(),
        title: None,
        status: Some(GoalStatus::Dropped),
        details: Details::default(),
    };
    Ok(goal::update(cx, args)?.goal)
}

/// Records the question that the goal's planner asked, so that no planner is paid to ask it again.
pub fn record_question(cx: &Context, planned: &Goal, question: &str) -> Result<()> {
    edit(cx, &planned.namespace_id, &planned.id, |goal| {
        let about = hash_of(&request_of(planned));
        goal.metadata.insert(QUESTION_ABOUT.into(), about);
        goal.metadata.insert(QUESTION.into(), question.into());
        Ok(())
    })
    .map(drop)
}

/// Answers the question of the goal's planner. The next planner gets both.
pub fn answer(cx: &Context, ns: &NamespaceId, id: &str, answer: &str) -> Result<Goal> {
    cx.guard_not_spawned("answer a question")?;
    edit(cx, ns, id, |goal| {
        if answer.trim().is_empty() {
            return Err(Error::invalid("The answer is blank.", "Give your answer."));
        }
        let Some(question) = question_of(goal) else {
            let message = format!("The goal {id:?} has no open question from its planner.");
            let hint = Action::ShowStatus.introduced_by("To see the questions of workers,");
            return Err(Error::new(Code::InvalidTransition, message, hint));
        };
        goal.metadata.remove(QUESTION);
        goal.metadata.remove(QUESTION_ABOUT);
        let answers = goal.metadata.entry(ANSWERS.into()).or_default();
        *answers += &format!("Asked: {question}\nAnswered: {}\n", answer.trim());
        Ok(())
    })
}

fn edit(
    cx: &Context,
    ns: &NamespaceId,
    id: &str,
    change: impl FnOnce(&mut Goal) -> Result<()>,
) -> Result<Goal> {
    cx.store.write(|tx| {
        let mut goal = tx.goal(ns, id)?;
        change(&mut goal)?;
        goal.updated_at = Timestamp::now_after(goal.updated_at);
        tx.save_goal(&goal).map(|()| goal)
    })
}

/// Returns whether the goal is still pending, and still has the words that it had in `planned`.
pub fn is_unchanged(cx: &Context, planned: &Goal) -> Result<bool> {
    let goal = cx
        .store
        .read(|db| db.goal(&planned.namespace_id, &planned.id))?;
    let has_same_words = hash_of(&request_of(&goal)) == hash_of(&request_of(planned));
    Ok(goal.status == GoalStatus::Pending && has_same_words)
}

/// Marks the goal as promoted to the DAG that was planned from it, and returns that DAG.
pub fn promote(cx: &Context, ns: &NamespaceId, id: &str, dag_id: &DagId) -> Result<Dag> {
    cx.store.write(|tx| {
        let goal = tx.goal(ns, id)?;
        let mut dag = tx.dag(ns, dag_id)?;
        dag.priority = goal.dag_priority();
        dag.metadata.insert("source_goal_id".into(), id.into());
        tx.save_dag(&dag)?;
        tx.save_goal(&Goal {
            status: GoalStatus::Promoted,
            dag_id: dag_id.clone(),
            updated_at: Timestamp::now_after(goal.updated_at),
            ..goal
        })?;
        Ok(dag)
    })
}

/// Sets aside the attempts of a planner that gave no DAG. They still count towards the run's budget,
/// but they are not charged to the next goal's DAG, and its planner does not hear of them.
pub fn set_aside_planners(cx: &Context, goal: &Goal, run_id: &str) -> Result<()> {
    // No DAG's id has a space.
    let owner = DagId::from(format!("goal {}", goal.id));
    cx.store
        .write(|tx| tx.assign_planner_attempts(&goal.namespace_id, run_id, &owner))
}

/// Adds a command to the backlog's budget, and returns what the commands that were killed before it
/// have spent. A crash must not renew the budget.
pub fn join_budget(cx: &Context, ns: &NamespaceId, run_id: &str) -> Result<Cost> {
    cx.store.write(|tx| {
        tx.add_backlog_run(ns, run_id)?;
        Ok(tx.spending_of_backlog(ns)?.cost())
    })
}

/// Ends the backlog's budget, so that the next command has a new one. Returns what was spent.
pub fn end_budget(cx: &Context, ns: &NamespaceId) -> Result<Spending> {
    cx.store.write(|tx| {
        let spending = tx.spending_of_backlog(ns)?;
        tx.clear_backlog_runs(ns).map(|()| spending)
    })
}

/// Takes the lock that lets only one command work through the project's backlog.
pub fn lock(cx: &Context, ns: &NamespaceId) -> Result<Lock> {
    let busy = "Another command is already running this backlog.";
    locks::take_or_refuse(cx, &format!("backlog of {:?}", &**ns), busy)
}
