//! The reviewer's actions.

use serde_json::json;

use super::leaf::{Leaf, args_for, lacks, submission, worker_with_prompt, wrong_state};
use crate::error::{Error, Result};
use crate::model::attempt::Decision;
use crate::model::text::clip;
use crate::model::{Role, State, Transition};
use crate::ops::api::{self, TransitionArgs};
use crate::ops::task::{self, PromptArgs};
use crate::ops::views::lookup;
use crate::ops::views::tasks;
use crate::roles::hands::Hands;

const PASS: [&str; 8] = [
    "approve", "approved", "pass", "passed", "accept", "accepted", "true", "yes",
];
const REWORK: [&str; 8] = [
    "rework",
    "reject",
    "rejected",
    "fail",
    "failed",
    "changes_requested",
    "false",
    "no",
];

pub fn approves(decision: &str) -> Result<bool> {
    match decision.trim().to_lowercase().as_str() {
        word if PASS.contains(&word) => Ok(true),
        word if REWORK.contains(&word) => Ok(false),
        _ => Err(Error::invalid(
            format!(
                "review_decision_input is {:?}, which is no decision.",
                clip(decision, 80)
            ),
            "Give review_decision_input as the one word \"pass\" or \"rework\".",
        )),
    }
}

pub fn fetch_diff(mut leaf: Leaf) -> Result<()> {
    let (worker_id, task) = (
        leaf.worker_id()?,
        leaf.task(leaf.need(&["task_id", "submitted_task_id"])?)?,
    );
    worker_with_prompt(leaf.cx, &task.namespace_id, &worker_id)?;
    let view = tasks::get(leaf.cx, args_for(&task))?;
    let ((commit, diff), state) = (submission(&view), view.task.state);
    if state != State::ReviewPending || commit.is_empty() {
        return Err(wrong_state(&view.task, "in review with a submitted commit"));
    }
    leaf.put(
        "review_fetch_",
        json!({"task_id": task.id, "state": state, "commit": commit, "diff": diff}),
    );
    let (namespace_id, task_id) = (task.namespace_id, task.id);
    let asked = PromptArgs {
        namespace_id,
        task_id,
        worker_id,
        as_reviewer: true,
        ..PromptArgs::default()
    };
    let prompt = task::prompt(leaf.cx, asked)?.prompt;
    leaf.put("review_", json!({"context_ready": true, "prompt": prompt}));
    Ok(())
}

pub fn decide(mut leaf: Leaf) -> Result<()> {
    if let Hands::Agent(session) = &mut leaf.hands {
        leaf.board
            .set("review_decision_input", session.review()?.to_string());
    }
    if !leaf.board.flag("review_context_ready") {
        return Err(lacks("review_context_ready = true"));
    }
    let given = |key| leaf.board.get(key).filter(|value| !value.is_null());
    let word = given("review_decision_input")
        .or_else(|| given("review_decision"))
        .and_then(|value| value.as_str());
    let approved = approves(
        word.ok_or_else(|| lacks("the string \"pass\" or \"rework\" in review_decision_input"))?,
    )?;
    leaf.put(
        "review_",
        json!({"approved": approved, "decision": if approved { "pass" } else { "rework" }}),
    );
    Ok(())
}

pub fn conclude(mut leaf: Leaf, decision: Decision) -> Result<()> {
    if let Hands::Agent(session) = leaf.hands {
        return session.decide(decision);
    }
    let transition = if decision == Decision::Pass {
        Transition::Pass
    } else {
        Transition::Rework
    };
    let (worker_id, task) = (
        leaf.worker_id()?,
        leaf.task(leaf.need(&["task_id", "review_fetch_task_id"])?)?,
    );
    lookup::worker(leaf.cx, &task.namespace_id, &worker_id)?;
    // A pass is for the commit that was read, not for one submitted since.
    let was_fetched =
        transition == Transition::Pass && leaf.board.text("review_fetch_task_id") == &*task.id;
    let verdict = TransitionArgs {
        actor_role: Some(Role::Reviewer),
        commit: if was_fetched {
            leaf.board.text("review_fetch_commit").to_owned()
        } else {
            String::new()
        },
        reason: leaf.board.text("review_reason").to_owned(),
        metadata: ["actor", "review.reviewer_id"]
            .map(|key| (key.to_owned(), worker_id.to_string()))
            .into(),
        ..TransitionArgs::new(&task.namespace_id, &task.id, transition)
    };
    let moved = api::transition(leaf.cx, verdict)?;
    leaf.board.set("review_decision", transition.to_string());
    leaf.put(
        "review_decision_",
        json!({"task_id": task.id, "state": moved.view.task.state}),
    );
    if let Some(landing) = moved.landing {
        leaf.board.set("review_landing", json!(landing));
    }
    Ok(())
}
