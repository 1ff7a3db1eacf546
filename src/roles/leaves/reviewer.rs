//! The actions of the reviewer's behavior tree. They fetch a submitted task's diff, obtain a
//! decision, and then pass the task or send it back for rework.

use serde_json::json;

use super::common::{Leaf, args_for, missing_input, submission, worker_with_prompt, wrong_state};
use crate::error::{Error, Result};
use crate::model::attempt::Decision;
use crate::model::text::clip;
use crate::model::{Role, State, Transition};
use crate::ops::api::{self, TransitionArgs};
use crate::ops::task::{self, PromptArgs};
use crate::ops::views::lookup;
use crate::ops::views::tasks;
use crate::roles::executor::Executor;

/// The words that are accepted as a decision to pass.
const PASS_WORDS: [&str; 8] = [
    "approve", "approved", "pass", "passed", "accept", "accepted", "true", "yes",
];
/// The words that are accepted as a decision to send the task back.
const REWORK_WORDS: [&str; 8] = [
    "rework",
    "reject",
    "rejected",
    "fail",
    "failed",
    "changes_requested",
    "false",
    "no",
];

/// Parses a review decision, ignoring case. Returns `true` for pass and `false` for rework, and
/// fails for any other word.
pub fn approves(decision: &str) -> Result<bool> {
    match decision.trim().to_lowercase().as_str() {
        word if PASS_WORDS.contains(&word) => Ok(true),
        word if REWORK_WORDS.contains(&word) => Ok(false),
        _ => Err(Error::invalid(
            format!(
                "review_decision_input is {:?}, which is not a valid decision.",
                clip(decision, 80)
            ),
            "Set review_decision_input to the single word \"pass\" or \"rework\".",
        )),
    }
}

/// The `fetch_work_diff` action. It writes a submitted task's commit and diff, and the reviewer's
/// prompt, to the blackboard.
pub fn fetch_diff(mut leaf: Leaf) -> Result<()> {
    let worker_id = leaf.worker_id()?;
    let task = leaf.task(leaf.require_text(&["task_id", "submitted_task_id"])?)?;
    worker_with_prompt(leaf.cx, &task.namespace_id, &worker_id)?;
    let view = tasks::get(leaf.cx, args_for(&task))?;
    let (commit, diff) = submission(&view);
    let state = view.task.state;
    if state != State::ReviewPending || commit.is_empty() {
        return Err(wrong_state(&view.task, "in review with a submitted commit"));
    }
    leaf.put(
        "review_fetch_",
        json!({"task_id": task.id, "state": state, "commit": commit, "diff": diff}),
    );
    let namespace_id = task.namespace_id;
    let task_id = task.id;
    let prompt_args = PromptArgs {
        namespace_id,
        task_id,
        worker_id,
        as_reviewer: true,
        ..PromptArgs::default()
    };
    let prompt = task::prompt(leaf.cx, prompt_args)?.prompt;
    leaf.put("review_", json!({"context_ready": true, "prompt": prompt}));
    Ok(())
}

/// The `review_decide` action. It sets `review_approved` from the decision. A spawned reviewer is
/// run to obtain that decision, and a tool's caller puts it on the blackboard.
pub fn decide(mut leaf: Leaf) -> Result<()> {
    let approved = match &mut leaf.executor {
        Executor::Agent(job) => job.step(|job| job.review())? == Decision::Pass,
        _ => callers_decision(&leaf)?,
    };
    leaf.put(
        "review_",
        json!({"approved": approved, "decision": if approved { "pass" } else { "rework" }}),
    );
    Ok(())
}

/// Returns whether the decision on the blackboard is to pass the task.
fn callers_decision(leaf: &Leaf) -> Result<bool> {
    if !leaf.blackboard.flag("review_context_ready") {
        return Err(missing_input("review_context_ready = true"));
    }
    let non_null = |key| leaf.blackboard.get(key).filter(|value| !value.is_null());
    let word = non_null("review_decision_input")
        .or_else(|| non_null("review_decision"))
        .and_then(|value| value.as_str());
    approves(word.ok_or_else(|| {
        missing_input("the string \"pass\" or \"rework\" in review_decision_input")
    })?)
}

/// The `task_review_pass` and `task_review_rework` actions, which apply the decision to the task.
pub fn conclude(mut leaf: Leaf, decision: Decision) -> Result<()> {
    if let Executor::Agent(job) = leaf.executor {
        return job.conclude(|job| job.decide(decision));
    }
    let transition = if decision == Decision::Pass {
        Transition::Pass
    } else {
        Transition::Rework
    };
    let worker_id = leaf.worker_id()?;
    let task = leaf.task(leaf.require_text(&["task_id", "review_fetch_task_id"])?)?;
    lookup::worker(leaf.cx, &task.namespace_id, &worker_id)?;
    // A pass names the commit that the reviewer fetched, so that it is refused if another commit
    // has been submitted since.
    let was_fetched =
        transition == Transition::Pass && leaf.blackboard.text("review_fetch_task_id") == &*task.id;
    let verdict = TransitionArgs {
        actor_role: Some(Role::Reviewer),
        commit: if was_fetched {
            leaf.blackboard.text("review_fetch_commit").to_owned()
        } else {
            String::new()
        },
        reason: leaf.blackboard.text("review_reason").to_owned(),
        metadata: ["actor", "review.reviewer_id"]
            .map(|key| (key.to_owned(), worker_id.to_string()))
            .into(),
        ..TransitionArgs::new(&task.namespace_id, &task.id, transition)
    };
    let result = api::transition(leaf.cx, verdict)?;
    leaf.blackboard
        .set("review_decision", transition.to_string());
    leaf.put(
        "review_decision_",
        json!({"task_id": task.id, "state": result.view.task.state}),
    );
    if let Some(landing) = result.landing {
        leaf.blackboard.set("review_landing", json!(landing));
    }
    Ok(())
}
