//! The inbox: everything that will not move until a person acts.

use serde::Serialize;

use super::standing::short_title;
use crate::error::Result;
use crate::model::phase::CountedDag;
use crate::model::task::{Blocker, Halt, Hold, HoldState, NeedKind, Situation};
use crate::model::text::{clip, command_on};
use crate::model::workflow::Awaiting;
use crate::model::{DagId, NamespaceId, Task, TaskId, Timestamp, Trouble, TroubleKind};
use crate::ops::Context;
use crate::ops::base::holds::{self, Holdable, Waiting};
use crate::ops::situation::Census;
use crate::store::Db;

const DETAIL_BYTES: usize = 400;
/// A question has to be read whole to be answered.
const QUESTION_BYTES: usize = 4_000;

#[derive(Clone, Debug, Serialize)]
pub struct Need {
    pub kind: NeedKind,
    pub title: String,
    pub detail: String,
    /// Before it was cut to a line.
    #[serde(skip)]
    pub whole_detail: String,
    pub since: Option<Timestamp>,
    pub task_id: TaskId,
    pub dag_id: DagId,
    pub run_id: Option<String>,
    /// The shell line that deals with it.
    pub command: String,
    /// What an agent does about it, where that is more than to pass the command on.
    #[serde(skip)]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// Why something is stuck, where the way on depends on that.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    NoDag,
    NoWorker,
    DeadDependencies { ids: Vec<TaskId> },
    Held { workflow_id: String, halt: Halt },
}

impl Cause {
    fn of(blocker: &Blocker) -> Option<Self> {
        match blocker {
            Blocker::NoDag => Some(Self::NoDag),
            Blocker::NoWorker | Blocker::UnknownWorker(_) => Some(Self::NoWorker),
            Blocker::DeadDependencies(ids) => Some(Self::DeadDependencies { ids: ids.clone() }),
            Blocker::Held(hold) => Self::of_hold(hold),
            _ => None,
        }
    }

    fn of_hold(hold: &Hold) -> Option<Self> {
        let HoldState::Halted(halt) = hold.state else {
            return None;
        };
        Some(Self::Held {
            workflow_id: hold.workflow_id.clone(),
            halt,
        })
    }
}

/// The first few of each kind, and how many there are in all.
pub struct Needs {
    pub listed: Vec<Need>,
    pub total: usize,
}

pub fn needs(cx: &Context, ns: &NamespaceId) -> Result<Needs> {
    Census::with(cx, &cx.store.read(|db| db.namespace(ns))?, |db, census| {
        Needs::of(db, ns, &census)
    })
}

/// Up to `most` of each kind.
pub fn more_needs(cx: &Context, ns: &NamespaceId, most: usize) -> Result<Vec<Need>> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    Census::with_up_to(cx, &namespace, most, |db, census| {
        Ok(Needs::of(db, ns, &census)?.listed)
    })
}

impl Needs {
    pub(super) fn of(db: &Db, ns: &NamespaceId, census: &Census) -> Result<Self> {
        let mut needs = Vec::new();
        for waiting in holds::waiting(db, ns)? {
            needs.push(Need::of_decision(db, ns, waiting)?);
        }
        for (task, situation) in census.judged.values() {
            needs.extend(Need::of_task(db, census, task, situation)?);
        }
        for counted in &census.dags {
            let troubles = census
                .survey
                .troubles
                .iter()
                .filter(|trouble| trouble.dag_id == counted.dag.id);
            let (failed_merges, others): (Vec<Need>, Vec<Need>) = troubles
                .map(|trouble| Need::of_trouble(&counted.dag.title, trouble))
                .partition(|need| need.kind == NeedKind::Merge);
            needs.extend(Need::of_merge(
                db,
                census,
                counted,
                failed_merges.into_iter().next(),
            )?);
            needs.extend(others);
        }
        needs.sort_by_key(|need| (need.kind, need.since));
        let of_each_kind = needs
            .chunk_by(|a, b| a.kind == b.kind)
            .flat_map(|kind| kind.iter().take(census.most_of_a_kind));
        Ok(Self {
            listed: of_each_kind.cloned().collect(),
            total: needs.len() + census.unlisted,
        })
    }
}

impl Need {
    fn new(kind: NeedKind, title: &str, detail: &str, command: String) -> Self {
        let whole_detail = detail.to_owned();
        let detail = match kind {
            NeedKind::Question => clip(detail, QUESTION_BYTES).into_owned(),
            _ => clip(
                &detail.split_whitespace().collect::<Vec<_>>().join(" "),
                DETAIL_BYTES,
            )
            .into_owned(),
        };
        let (title, task_id, dag_id) = (short_title(title), TaskId::default(), DagId::default());
        Self {
            kind,
            title,
            detail,
            whole_detail,
            since: None,
            task_id,
            dag_id,
            run_id: None,
            command,
            hint: None,
            cause: None,
        }
    }

    /// A decision is listed with its run, and a red branch with its DAG, not with each task that waits for them.
    pub(super) fn of_task(
        db: &Db,
        census: &Census,
        task: &Task,
        situation: &Situation,
    ) -> Result<Option<Self>> {
        let about = |need: Self| Self {
            task_id: task.id.clone(),
            dag_id: task.dag_id.clone(),
            ..need
        };
        let blocker = match situation {
            Situation::Finished => return Ok(None),
            Situation::Reviewable { is_approved } => {
                return Ok(Some(about(Self::of_review(task, *is_approved))));
            }
            Situation::Blocked(blocker) if blocker.need().is_some() => blocker.clone(),
            // A halted run is worth knowing of before the task gets as far as to need it.
            _ => match census.survey.holds.on(db, Holdable::Task(&task.id))? {
                Some(hold) if !census.survey.holds.passes_on_at_submit(&hold) => {
                    Blocker::Held(Box::new(hold))
                }
                _ => return Ok(None),
            },
        };
        let Some(kind) = blocker
            .need()
            .filter(|kind| !matches!(kind, NeedKind::Approval | NeedKind::Red))
        else {
            return Ok(None);
        };
        let (since, run_id) = match &blocker {
            Blocker::Stale { since, .. } => (Some(*since), None),
            Blocker::Held(hold) => hold.run.clone().map(|run| (run.updated_at, run.id)).unzip(),
            Blocker::Question(_) => (Some(task.updated_at), None),
            _ => (None, None),
        };
        let need = Self::new(kind, &task.title, &blocker.why(), blocker.command(&task.id));
        Ok(Some(about(Self {
            since,
            run_id,
            hint: Some(blocker.hint()),
            cause: Cause::of(&blocker),
            ..need
        })))
    }

    fn of_review(task: &Task, is_approved: bool) -> Self {
        let (detail, verb) = match task.assigned_worker.given() {
            _ if is_approved => (
                "It has passed its review, and its landing was cut off.".into(),
                "task pass",
            ),
            Some(worker) => (
                format!("Submitted by {worker}; no reviewer has taken it."),
                "show",
            ),
            None => ("Submitted; no reviewer has taken it.".into(), "show"),
        };
        let need = Self::new(
            NeedKind::Review,
            &task.title,
            &detail,
            command_on(verb, &task.id, ""),
        );
        Self {
            since: Some(task.updated_at),
            ..need
        }
    }

    fn of_decision(db: &Db, ns: &NamespaceId, waiting: Waiting) -> Result<Self> {
        let run = db.run_row(ns, &waiting.run_id)?;
        let wanted = match (waiting.kind, &waiting.required_role) {
            (Awaiting::Review, _) => "your review".into(),
            (Awaiting::Agent, _) => "your leave to start an agent".into(),
            (Awaiting::External, _) => "your leave to repeat an interrupted operation".into(),
            (_, Some(role)) => format!("approval as {role}"),
            (_, None) => "approval".into(),
        };
        let workflow = &run.header.workflow_id;
        let detail = format!(
            "Step {:?} of the workflow {workflow:?} waits for {wanted}.",
            waiting.node_id
        );
        let (task_id, dag_id) = (
            waiting.task_id.unwrap_or_default(),
            waiting.dag_id.unwrap_or_default(),
        );
        let need = Self::new(
            NeedKind::Approval,
            &db.run_title(&run)?,
            &detail,
            waiting.command,
        );
        Ok(Self {
            since: Some(run.updated_at),
            task_id,
            dag_id,
            run_id: Some(waiting.run_id),
            ..need
        })
    }

    fn of_merge(
        db: &Db,
        census: &Census,
        counted: &CountedDag,
        failed: Option<Self>,
    ) -> Result<Option<Self>> {
        let (dag, target) = (&counted.dag, Holdable::Dag(&counted.dag.id));
        if !counted.awaits_merge() || census.survey.in_final_review.contains(&dag.id) {
            return Ok(None);
        }
        let need = match census.survey.holds.on(db, target)? {
            // A merge starts the run that agentflow.toml asks for.
            None | Some(Hold { run: None, .. }) => {
                let detail = format!(
                    "Every task is finished; {} waits to go into {}.",
                    dag.branch, dag.base_branch
                );
                failed.unwrap_or(Self::new(
                    NeedKind::Merge,
                    &dag.title,
                    &detail,
                    command_on("dag merge", &dag.id, ""),
                ))
            }
            Some(
                hold @ Hold {
                    state: HoldState::Halted(_),
                    ..
                },
            ) => {
                let need = Self::new(
                    NeedKind::Stuck,
                    &dag.title,
                    &hold.why(),
                    hold.command(&target.flag()),
                );
                let cause = Cause::of_hold(&hold);
                let (since, run_id) = hold.run.map(|run| (run.updated_at, run.id)).unzip();
                Self {
                    since,
                    run_id,
                    cause,
                    hint: Some(hold.refusal.hint),
                    ..need
                }
            }
            Some(_) => return Ok(None),
        };
        Ok(Some(Self {
            dag_id: dag.id.clone(),
            ..need
        }))
    }

    fn of_trouble(title: &str, trouble: &Trouble) -> Self {
        let (kind, hint) = match trouble.kind {
            TroubleKind::Red => (NeedKind::Red, Blocker::Red.hint()),
            TroubleKind::Unmergeable => (
                NeedKind::Merge,
                "Call dag_sync, and have the task it makes done.".into(),
            ),
            TroubleKind::Halted => (
                NeedKind::Halted,
                format!("Tell the user, who can run `{}`.", trouble.command),
            ),
        };
        let need = Self::new(kind, title, &trouble.detail, trouble.command.clone());
        Self {
            since: Some(trouble.since),
            dag_id: trouble.dag_id.clone(),
            hint: Some(hint),
            ..need
        }
    }
}
