//! Collects what reviewers and people have said about a task, for the briefing of its next agent.
//! A person's words are passed on exactly as they were written.

use crate::error::Result;
use crate::model::journal::{Actor, TransitionEvent};
use crate::model::text::clip;
use crate::model::{State, Task, Transition};
use crate::store::Db;

/// The length at which an agent's reason for a rework is truncated, for a reader that can fetch the
/// rest.
const MAX_REASON_BYTES: usize = 32_000;

/// The feedback on a task. No text is in both lists.
pub(super) struct Feedback {
    /// Why the task was last sent back, and whether it was reassigned since its last submission.
    pub reasons: Vec<String>,
    /// The messages that were left for the next agent.
    pub messages: Vec<String>,
}

impl Feedback {
    /// `has_tools` says whether the reader can call agentflow's tools.
    pub fn read(db: &Db, task: &Task, has_tools: bool) -> Result<Self> {
        let history = db.history(&task.namespace_id, &task.id)?;
        let mut reasons: Vec<String> = latest_reworks(&history)
            .into_iter()
            .map(|rework| rework_reason(rework, has_tools))
            .collect();
        let messages: Vec<String> = task
            .work
            .messages
            .iter()
            .map(|message| message.text.clone())
            .filter(|text| !reasons.contains(text))
            .collect();
        let reassignment = history
            .iter()
            .rev()
            .take_while(|event| event.transition != Transition::Submit)
            .find(|event| event.transition == Transition::Reassign);
        if let Some(TransitionEvent { reason, .. }) = reassignment {
            let reason = if messages.contains(reason) {
                ""
            } else {
                reason
            };
            reasons.push(format!(
                "It was reassigned; the earlier work is in the worktree. {reason}"
            ));
        }
        Ok(Self { reasons, messages })
    }
}

/// Returns what a person said when they passed the task, if anything.
pub(super) fn remark_on_pass(db: &Db, task: &Task) -> Result<Option<String>> {
    let last = db.history(&task.namespace_id, &task.id)?.pop();
    let pass = last.filter(|event| event.to_state == State::Done && is_by_person(event));
    Ok(pass
        .map(|pass| pass.reason)
        .filter(|reason| !reason.is_empty()))
}

/// Returns the reworks of the latest commit that was sent back. There are several if a person
/// overruled a reviewer and the work then failed to land.
fn latest_reworks(history: &[TransitionEvent]) -> Vec<&TransitionEvent> {
    let mut reworks = Vec::new();
    let mut is_resubmitted = false;
    for event in history {
        match event.transition {
            Transition::Submit if !is_by_person(event) => is_resubmitted = true,
            Transition::Rework if std::mem::take(&mut is_resubmitted) => reworks = vec![event],
            Transition::Rework => reworks.push(event),
            _ => {}
        }
    }
    reworks
}

fn is_by_person(event: &TransitionEvent) -> bool {
    event.actor == Actor::Person.name()
}

/// Returns the reason for a rework. A person's words are never truncated.
fn rework_reason(rework: &TransitionEvent, has_tools: bool) -> String {
    let reason = &rework.reason;
    if reason.is_empty() {
        "The reviewer gave no reason.".to_owned()
    } else if reason.len() > MAX_REASON_BYTES && has_tools && !is_by_person(rework) {
        let start = clip(reason, MAX_REASON_BYTES);
        format!("{start}\n[Cut here. task_history has the rest.]")
    } else {
        reason.clone()
    }
}
