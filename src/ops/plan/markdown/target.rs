//! Decides whether a plan edits an existing DAG or gets a new one, and which id that one gets.

use std::cmp::Reverse;

use crate::error::{Code, Error, Result};
use crate::model::plan::{Plan, Request, StoredPlan, task_id};
use crate::model::{
    Dag, DagId, DagStatus, MAX_GENERATED_CHARS, MAX_PREFIX_CHARS, NamespaceId, generate_id, slug,
};
use crate::ops::plan::dag;
use crate::store::Db;

/// A generated DAG id is not made shorter than this to leave room for its tasks' ids.
const MIN_ID_CHARS: usize = 8;

/// Where a plan comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The user's file at this absolute path, or `None` for stdin.
    File(Option<&'a str>),
    /// A call of the tool `dag_plan`.
    Tool,
    /// A planner that worked on `request`. The cost of the run's planners is added to the DAG.
    Planner {
        request: &'a Request,
        run_id: &'a str,
    },
}

/// The DAG that a plan is for.
#[derive(PartialEq)]
pub enum Target {
    Existing(DagId),
    New(DagId),
}

/// Chooses the DAG for a plan. `named` is the id that the caller gave, if any. `is_branch_free` says
/// whether a new DAG with a generated id could have its default branch.
pub fn choose(
    db: &Db,
    ns: &NamespaceId,
    named: Option<&DagId>,
    plan: &Plan,
    origin: Origin,
    is_branch_free: impl Fn(&DagId) -> bool,
) -> Result<Target> {
    let id = match (named, origin) {
        (Some(id), Origin::Planner { .. }) => {
            generate_id("", id, usize::MAX, |id| is_unused(db, ns, &id.into(), plan))?
        }
        (Some(id), _) if db.find_dag(ns, id)?.is_some() => return Ok(Target::Existing(id.clone())),
        (Some(id), _) => id.to_string(),
        (None, _) => {
            if let Some(id) = earlier_version(db, ns, plan, origin)? {
                return Ok(Target::Existing(id));
            }
            let longest = plan.tasks.iter().map(|task| task.id.chars().count()).max();
            let room = MAX_GENERATED_CHARS.saturating_sub(longest.unwrap_or(0) + 1);
            let name = slug(&plan.title).unwrap_or_else(|| "plan".into());
            generate_id(
                "",
                &name,
                room.clamp(MIN_ID_CHARS, MAX_PREFIX_CHARS),
                |id| Ok(is_branch_free(&id.into()) && is_unused(db, ns, &id.into(), plan)?),
            )?
        }
    };
    Ok(Target::New(id.into()))
}

/// Returns the plans of the open DAGs, newest first.
pub fn open_plans(db: &Db, ns: &NamespaceId) -> Result<Vec<StoredPlan>> {
    let mut dags = dag::open_dags(db, ns)?;
    dags.retain(|counted| counted.status() != DagStatus::Cancelled);
    dags.sort_by_key(|counted| Reverse(counted.dag.created_at));
    let plans = dags.iter().map(|counted| db.plan(ns, &counted.dag.id));
    plans.filter_map(Result::transpose).collect()
}

/// Returns the open DAG that came from the same text as `plan`, or else from an earlier version of
/// it.
fn earlier_version(
    db: &Db,
    ns: &NamespaceId,
    plan: &Plan,
    origin: Origin,
) -> Result<Option<DagId>> {
    if matches!(origin, Origin::Planner { .. }) {
        return Ok(None);
    }
    let mut edited = None;
    for stored in open_plans(db, ns)? {
        let Ok(earlier) = Plan::parse(&stored.text) else {
            continue;
        };
        let has_same_title = earlier.title == plan.title;
        let is_edit = match origin {
            _ if earlier.has_same_content(plan) => return Ok(Some(stored.dag_id)),
            // A file with a new title and only new tasks has been reused for another plan.
            Origin::File(Some(path)) => {
                stored.files.iter().any(|file| file == path)
                    && (has_same_title || earlier.shares_task_with(plan))
            }
            // The tool has no file by which to recognize a plan.
            Origin::Tool => has_same_title && earlier.shares_task_with(plan),
            Origin::File(None) | Origin::Planner { .. } => false,
        };
        edited = edited.or(is_edit.then_some(stored.dag_id));
    }
    Ok(edited)
}

/// Returns whether the DAG id is free, and so are all the ids that the plan's tasks would get.
fn is_unused(db: &Db, ns: &NamespaceId, id: &DagId, plan: &Plan) -> Result<bool> {
    for task in &plan.tasks {
        if db.task_state_and_dag(ns, &task_id(id, &task.id))?.is_some() {
            return Ok(false);
        }
    }
    Ok(db.find_dag(ns, id)?.is_none())
}

/// Returns an error if the caller asked for a branch or a base other than the existing DAG's.
pub fn guard_same_branches(dag: &Dag, branch: &str, base: &str) -> Result<()> {
    for (name, given, actual) in [
        ("branch", branch.trim(), &dag.branch),
        ("base", base.trim(), &dag.base_branch),
    ] {
        if !given.is_empty() && given != &**actual {
            let message = format!(
                "The DAG {:?} already exists, and it uses a different {name}: {actual}.",
                &*dag.id
            );
            let hint = format!("Leave {name} out to edit that DAG, or give another dag_id.");
            return Err(
                Error::new(Code::AlreadyExists, message, hint).with_person_hint(format!(
                    "Leave --{name} out to edit that DAG, or give another DAG id with --dag."
                )),
            );
        }
    }
    Ok(())
}
