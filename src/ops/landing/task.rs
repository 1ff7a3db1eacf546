//! `pass`: landing exactly the reviewed commit on the DAG's branch.

use serde::Serialize;

use super::{Candidate, Target, subject};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::model::text::some_of;
use crate::model::{Dag, Metadata, Namespace, Review, State, Task, TaskId, Transition};
use crate::ops::Context;
use crate::ops::checks::Checks;
use crate::ops::task::{Move, Moved, TransitionArgs, guard_same_commit};
use crate::ops::trust::{self, Purpose};
use crate::ops::workflow::gate;
use crate::ops::workspace::{self, Combined};
use crate::store::Db;

/// In the event of a pass that became a rework: the landing's status.
const LANDING_KEY: &str = "review.landing";

#[derive(Clone, Debug, Serialize)]
pub struct Landing {
    pub status: LandingStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The way out, when it did not land.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LandingStatus {
    Landed,
    Conflict,
    CheckFailed,
}

impl Landing {
    fn new(status: LandingStatus) -> Self {
        Self { status, commit: None, files: Vec::new(), output: None, hint: None }
    }

    fn of_done(task: &Task) -> Self {
        Self { commit: task.work.landed_commit.clone(), ..Self::new(LandingStatus::Landed) }
    }
}

pub fn pass(step: &Move) -> Result<Moved> {
    let Move { cx, namespace, .. } = *step;
    // 1. Check the rules, and take the branch's turn.
    let task = step.task()?;
    step.guard(&task)?;
    let review = submission(&task)?;
    let config = trust::config_for(cx, namespace, Purpose::Review)?;
    let guard = |db: &Db| {
        let task = db.task(&namespace.id, &task.id)?;
        step.guard(&task)?;
        guard_same_commit(&task, &review.commit)?;
        gate::guard_pass(cx, db, &task, &config).map(|()| task)
    };
    let dag = cx.store.read(|db| guard(db).and_then(|_| db.dag(&namespace.id, &task.dag_id)))?;
    let repo = workspace::repo(namespace)?;
    if !repo.has_commit(&review.commit) {
        let message = format!("The submitted commit {} is no longer in the repository.", review.commit);
        return Err(Error::new(Code::Git, message, "Send the task back with rework, and have it submitted again."));
    }
    let checks = Checks { cx, repo: &repo, config: &config, began: step.began };
    let branch_turn = workspace::lock_branch(cx, &repo, &dag.branch)?;
    if let Some(moved) = checks.are_configured().then(|| joined(step, &review)).transpose()?.flatten() {
        return Ok(moved);
    }
    let target = Target::new(checks, namespace, &dag, task.id.clone(), &dag.branch);

    let (task, landing) = target.until_settled(|| {
        // 2. Build the merged commit and check it.
        cx.store.read(guard)?;
        let tip = workspace::dag_tip(&repo, &dag)?;
        let candidate = target.check(&tip, combine(cx, &repo, &tip, &task, &review)?)?;
        // 3. Take the task's lock, and check the rules again.
        let _task_turn = workspace::lock_task(cx, &repo, &namespace.id, &task.id)?;
        cx.store.read(guard)?;
        let commit = match candidate {
            Candidate::Ready(commit) => commit,
            Candidate::Conflict(files) => {
                let cause = format!("It conflicts with {} in {}.", dag.branch, some_of(&files));
                return send_back(step, &dag, &cause, Landing { files, ..Landing::new(LandingStatus::Conflict) })
                    .map(Some);
            }
            Candidate::CheckFailed(output) => {
                let cause = format!("It fails a check once merged with {}. {output}\n", dag.branch);
                let landing = Landing { output: Some(output), ..Landing::new(LandingStatus::CheckFailed) };
                return send_back(step, &dag, &cause, landing).map(Some);
            }
        };
        // 4. Move the branch.
        if !target.advance(&tip, &commit)? {
            return Ok(None);
        }
        // 5. Record it.
        let task = record_landed(step, &repo, &dag, commit)?;
        let landing = Landing::of_done(&task);
        Ok(Some((task, landing)))
    })?;
    drop(branch_turn);

    // 6. Clean up.
    let kept = landing.commit.as_ref().and_then(|commit| workspace::tidy(namespace, &repo, &task, commit));
    Ok(Moved { landing: Some(landing), kept, ..task.into() })
}

fn submission(task: &Task) -> Result<Review> {
    task.work.review.clone().filter(|review| !review.commit.is_empty()).ok_or_else(|| {
        let message = format!("The task {:?} has no submitted commit on record.", &*task.id);
        Error::new(Code::InvalidTransition, message, "Send it back with rework, and have it submitted again.")
    })
}

/// The outcome of the same pass, if an earlier call finished it while this one waited behind its checks.
fn joined(step: &Move, review: &Review) -> Result<Option<Moved>> {
    let task = step.task()?;
    let last = step.cx.store.read(|db| db.history(&task.namespace_id, &task.id))?.pop();
    let actor = step.args.metadata.get("actor").unwrap_or(&step.args.agent_id);
    let Some(event) = last.filter(|event| event.actor == *actor && task.work.review.as_ref() == Some(review)) else {
        return Ok(None);
    };
    let landing = match task.state {
        State::Done => Landing::of_done(&task),
        State::ReworkNeeded if event.metadata.get(LANDING_KEY).is_some_and(|status| status == "check_failed") => {
            Landing { output: Some(event.reason), ..Landing::new(LandingStatus::CheckFailed) }
        }
        _ => return Ok(None),
    };
    Ok(Some(Moved { landing: Some(landing), ..task.into() }))
}

fn combine(cx: &Context, repo: &Repo, tip: &str, task: &Task, review: &Review) -> Result<Combined> {
    let message = format!("Merge task {}: {}", subject(&task.id), subject(&task.title));
    if review.commit == review.base {
        return Ok(Combined::Commit(tip.to_owned()));
    } else if task.work.own_commit().is_none() || repo.is_ancestor(&review.base, tip)? {
        return workspace::combine(repo, tip, &review.commit, &message);
    }
    // The branch was rewritten on purpose after this was submitted. A plain merge would bring back what the rewrite
    // dropped; merging from the task's own base brings only the change that was reviewed.
    cx.warn("The task began before its DAG's branch was rewritten, so the old commits are in its history again.");
    let tip_on_base = repo.commit_tree(&repo.tree_of(tip)?, &[&review.base], &message)?;
    Combined::commit(repo, repo.merge(&tip_on_base, &review.commit)?, &[tip, &review.commit], &message)
}

fn send_back(step: &Move, dag: &Dag, cause: &str, landing: Landing) -> Result<(Task, Landing)> {
    let reason = format!(
        "The review passed, but the work could not land. {cause} Merge {} in, mend that, and submit again.",
        dag.branch
    );
    let captured =
        Metadata::from([("reason".into(), reason.clone()), (LANDING_KEY.into(), landing.status.to_string())]);
    let task = step.cx.store.write(|tx| {
        let mut task = tx.task(&dag.namespace_id, &step.args.task_id)?;
        step.apply(&mut task);
        task.metadata.insert("reason".into(), reason);
        task.work.needs_merge = true;
        gate::task_withdrawn(step.cx, tx, &task, Transition::Rework)?;
        step.record(tx, &mut task, Transition::Rework, captured)?;
        Ok(task)
    })?;
    let hint = format!("The task is back with its worker, whose next task_claim starts the merge of {}.", dag.branch);
    Ok((task, Landing { hint: Some(hint), ..landing }))
}

/// The work is on the branch, whose tip is `tip`; so no rule is asked again.
fn record_landed(step: &Move, repo: &Repo, dag: &Dag, tip: String) -> Result<Task> {
    workspace::remember_landed(repo, dag, &tip)?;
    step.cx.store.write(|tx| {
        let mut task = tx.task(&dag.namespace_id, &step.args.task_id)?;
        let mut captured = Metadata::new();
        task.work.review.iter().for_each(|review| review.render_into(&mut captured));
        task.work.landed_commit = Some(tip);
        step.apply(&mut task);
        step.record(tx, &mut task, Transition::Pass, captured)?;
        Ok(task)
    })
}

/// Finds a pass that was cut off after the branch moved: records the task as done, and refuses the call at hand.
pub fn refuse_if_landed(cx: &Context, namespace: &Namespace, task: &Task) -> Result<()> {
    let may_have_landed = task.state == State::ReviewPending && task.work.own_commit().is_some();
    let Some(repo) = may_have_landed.then(|| workspace::repo(namespace).ok()).flatten() else { return Ok(()) };
    let _turn = workspace::lock_task(cx, &repo, &namespace.id, &task.id)?;
    refuse_if_landed_locked(cx, namespace, &repo, &task.id)
}

/// The same, for a caller that holds the task's lock.
pub fn refuse_if_landed_locked(cx: &Context, namespace: &Namespace, repo: &Repo, id: &TaskId) -> Result<()> {
    let task = cx.store.read(|db| db.task(&namespace.id, id))?;
    let Some(commit) = task.work.own_commit().filter(|_| task.state == State::ReviewPending) else { return Ok(()) };
    let dag = cx.store.read(|db| db.dag(&namespace.id, &task.dag_id))?;
    let tip = if repo.has_commit(commit) { workspace::tip_holding(repo, &dag, commit)? } else { None };
    let Some(tip) = tip else { return Ok(()) };
    let mut args = TransitionArgs::new(&namespace.id, id, Transition::Pass);
    args.metadata.insert("reason".into(), format!("found on {} already", dag.branch));
    let task = record_landed(&Move::on_behalf(cx, namespace, args), repo, &dag, tip.clone())?;
    let kept = workspace::tidy(namespace, repo, &task, &tip).map(|kept| format!(" {kept}")).unwrap_or_default();
    Err(Error::new(
        Code::InvalidTransition,
        format!("The work of the task {:?} is on {} already, so it is now recorded as done.{kept}", &**id, dag.branch),
        "That is final. To change or undo it, plan a new task with task_create.",
    ))
}
