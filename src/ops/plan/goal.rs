//! The goal tools. A goal is an item in a project's backlog, and promoting a goal creates a DAG for
//! it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::dag::{self, DagView};
use crate::error::{Code, Error, Result};
use crate::model::goal::{Goal, GoalStatus, next_goal_id};
use crate::model::{DagId, DagPriority, Metadata, NamespaceId, Timestamp, check_id, generate_id};
use crate::ops::Context;
use crate::ops::base::page::{Page, PageArgs};
use crate::store::Db;

/// The reply of `goal_create`, `goal_get` and `goal_update`.
#[derive(Serialize)]
pub struct GoalReply {
    pub goal: Goal,
}

/// The optional fields that `goal_create` and `goal_update` share.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Details {
    pub description: Option<String>,
    /// Higher is more urgent.
    pub priority: Option<i64>,
    pub tags: Option<Vec<String>>,
    pub context: Option<String>,
    pub metadata: Metadata,
}

impl Details {
    /// Returns `goal` with these fields applied. A field that was left out keeps its value, and
    /// metadata is merged.
    fn applied_to(self, mut goal: Goal) -> Goal {
        goal.metadata.extend(self.metadata);
        Goal {
            description: self.description.unwrap_or(goal.description),
            priority: self.priority.unwrap_or(goal.priority),
            tags: self.tags.unwrap_or(goal.tags),
            context: self.context.unwrap_or(goal.context),
            ..goal
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct CreateArgs {
    pub namespace_id: NamespaceId,
    pub title: String,
    /// Default: the next G-n.
    #[serde(default)]
    pub goal_id: String,
    #[serde(flatten)]
    pub details: Details,
}

/// Adds a goal to the backlog.
pub fn create(
    cx: &Context,
    CreateArgs {
        namespace_id,
        title,
        goal_id,
        details,
    }: CreateArgs,
) -> Result<GoalReply> {
    cx.store.write(|tx| {
        tx.namespace(&namespace_id)?;
        let taken = tx.goal_ids(&namespace_id)?;
        let id = if goal_id.trim().is_empty() {
            next_goal_id(&taken)
        } else {
            goal_id
        };
        check_id("goal_id", &id)?;
        if taken.contains(&id) {
            let hint = "Change it with goal_update, or leave goal_id out to have an id generated.";
            return Err(Error::new(
                Code::AlreadyExists,
                format!("The goal {id:?} already exists."),
                hint,
            ));
        }
        // Goals of equal priority are ordered by creation time, so each must have a different one.
        let now = Timestamp::now_after(tx.latest_goal_time(&namespace_id)?.unwrap_or_default());
        let blank = Goal {
            id,
            namespace_id,
            title,
            created_at: now,
            updated_at: now,
            ..Goal::default()
        };
        let goal = details.applied_to(blank);
        tx.save_goal(&goal)?;
        Ok(GoalReply { goal })
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct GetArgs {
    pub namespace_id: NamespaceId,
    pub goal_id: String,
}

pub fn get(cx: &Context, args: GetArgs) -> Result<GoalReply> {
    cx.store
        .read(|db| db.goal(&args.namespace_id, &args.goal_id))
        .map(|goal| GoalReply { goal })
}

#[derive(Deserialize, JsonSchema)]
pub struct UpdateArgs {
    pub namespace_id: NamespaceId,
    pub goal_id: String,
    pub title: Option<String>,
    pub status: Option<GoalStatus>,
    #[serde(flatten)]
    pub details: Details,
}

/// Changes the given fields of a goal. The status of a promoted goal cannot change.
pub fn update(cx: &Context, args: UpdateArgs) -> Result<GoalReply> {
    let UpdateArgs {
        namespace_id,
        goal_id,
        title,
        status,
        details,
    } = args;
    if title.as_ref().is_some_and(|title| title.trim().is_empty()) {
        return Err(Error::invalid(
            "title is blank.",
            "Give a title, or leave it out to keep the current title.",
        ));
    }
    if status == Some(GoalStatus::Dropped) {
        cx.guard_not_spawned("drop a goal")?;
    } else if status == Some(GoalStatus::Promoted) {
        let hint = "Call goal_promote, which also creates the goal's DAG.";
        return Err(Error::invalid(
            "status can be set to pending, deferred or dropped, but not to promoted.",
            hint,
        ));
    }
    cx.store.write(|tx| {
        let old = tx.goal(&namespace_id, &goal_id)?;
        if status.is_some() && old.status == GoalStatus::Promoted {
            return Err(already_promoted(&old));
        }
        let goal = details.applied_to(Goal {
            title: title.unwrap_or(old.title),
            status: status.unwrap_or(old.status),
            updated_at: Timestamp::now_after(old.updated_at),
            ..old
        });
        tx.save_goal(&goal)?;
        Ok(GoalReply { goal })
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    pub namespace_id: NamespaceId,
    #[serde(default)]
    pub status: Vec<GoalStatus>,
    /// Match any of these.
    #[serde(default)]
    pub tags: Vec<String>,
    pub priority_gte: Option<i64>,
    #[serde(flatten)]
    pub page: PageArgs,
}

#[derive(Serialize)]
pub struct GoalList {
    namespace_id: NamespaceId,
    #[serde(flatten)]
    page: Page,
}

/// Returns one page of the matching goals, highest priority first. Without a `status` filter, only
/// pending and deferred goals are listed.
pub fn list(
    cx: &Context,
    ListArgs {
        namespace_id,
        status,
        tags,
        priority_gte,
        page,
    }: ListArgs,
) -> Result<GoalList> {
    let statuses = if status.is_empty() {
        GoalStatus::OPEN
    } else {
        &status
    };
    let mut goals = cx.store.read(|db| {
        db.namespace(&namespace_id)
            .and_then(|_| db.goals(&namespace_id, statuses))
    })?;
    goals.retain(|goal| {
        priority_gte.is_none_or(|minimum| goal.priority >= minimum)
            && (tags.is_empty() || goal.tags.iter().any(|tag| tags.contains(tag)))
    });
    let brief = |goal: &Goal| json!({"id": goal.id, "title": goal.title, "status": goal.status});
    Ok(GoalList {
        namespace_id,
        page: Page::of(cx, "goals", &page, &goals, brief)?,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct PromoteArgs {
    pub namespace_id: NamespaceId,
    pub goal_id: String,
    #[serde(default)]
    pub dag_id: DagId,
    #[serde(default)]
    pub dag_title: String,
    pub priority: Option<DagPriority>,
    /// Default: feature/DAG_ID.
    #[serde(default)]
    pub execution_branch: String,
    #[serde(default)]
    pub base_branch: String,
}

/// The reply of `goal_promote`.
#[derive(Serialize)]
pub struct Promotion {
    goal: Goal,
    dag: DagView,
    next_steps: [String; 1],
    /// The tools that the caller should use next.
    actions: [&'static str; 2],
}

/// Creates an empty DAG for a goal and marks the goal as promoted, in one transaction.
pub fn promote(cx: &Context, args: PromoteArgs) -> Result<Promotion> {
    let ns = args.namespace_id.clone();
    let goal_id = args.goal_id.clone();
    let dag_args = cx.store.read(|db| dag_args_for(db, args))?;
    let planned = dag::prepare(cx, dag_args).map_err(|error| match error.code {
        Code::InvalidArgument | Code::LimitExceeded => error.with_hint(
            "Call goal_promote again with a different dag_id, execution_branch or base_branch.",
        ),
        _ => error,
    })?;
    cx.store.write(|tx| {
        let old = open_goal(tx, &ns, &goal_id)?;
        let dag = dag::insert(cx, tx, &planned)?;
        let updated_at = Timestamp::now_after(old.updated_at);
        let goal = Goal {
            status: GoalStatus::Promoted,
            dag_id: planned.id.clone(),
            updated_at,
            ..old
        };
        tx.save_goal(&goal)?;
        let next = format!(
            "Break the goal into tasks with task_create_batch, giving dag_id {:?}.",
            &*planned.id
        );
        Ok(Promotion {
            goal,
            dag,
            next_steps: [next],
            actions: ["task_create", "task_create_batch"],
        })
    })
}

/// Returns the arguments for creating the goal's DAG. Values that the caller left out are derived
/// from the goal.
fn dag_args_for(db: &Db, args: PromoteArgs) -> Result<dag::CreateArgs> {
    let PromoteArgs {
        namespace_id,
        goal_id,
        dag_id,
        dag_title,
        priority,
        execution_branch,
        base_branch,
    } = args;
    let goal = open_goal(db, &namespace_id, &goal_id)?;
    let dag_id = if dag_id.trim().is_empty() {
        free_dag_id(db, &goal)?
    } else {
        dag_id
    };
    let options = dag::Options {
        branch: format!("feature/{dag_id}"),
        execution_branch,
        base_branch,
        priority: priority.or(Some(goal.dag_priority())),
        metadata: Some([("source_goal_id".into(), goal.id)].into()),
    };
    let title = if dag_title.trim().is_empty() {
        goal.title
    } else {
        dag_title
    };
    Ok(dag::CreateArgs {
        namespace_id,
        dag_id,
        title,
        options,
    })
}

/// Returns `dag-<goal id>`, with a number appended if that id is taken. It is never shortened,
/// because clients of the Go release rely on that form.
fn free_dag_id(db: &Db, goal: &Goal) -> Result<DagId> {
    let is_free = |id: &str| Ok(db.find_dag(&goal.namespace_id, &id.into())?.is_none());
    generate_id("dag", &goal.id, usize::MAX, is_free).map(DagId::from)
}

/// Returns the goal if it can still be promoted, which means that it is pending or deferred.
fn open_goal(db: &Db, ns: &NamespaceId, id: &str) -> Result<Goal> {
    let goal = db.goal(ns, id)?;
    match goal.status {
        GoalStatus::Pending | GoalStatus::Deferred => Ok(goal),
        GoalStatus::Promoted => Err(already_promoted(&goal)),
        GoalStatus::Dropped => Err(Error::new(
            Code::InvalidTransition,
            format!("The goal {id:?} was dropped, so it cannot be promoted."),
            "To promote it anyway, set its status to pending with goal_update first.",
        )),
    }
}

/// Returns the error for promoting a goal, or changing its status, after it has been promoted.
fn already_promoted(goal: &Goal) -> Error {
    Error::new(
        Code::InvalidTransition,
        format!(
            "The goal {:?} was already promoted to the DAG {:?}, and a promotion cannot be undone.",
            goal.id, &*goal.dag_id
        ),
        "Continue with that DAG (see dag_get), or add another goal with goal_create.",
    )
}
