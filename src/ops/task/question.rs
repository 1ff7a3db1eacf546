//! `task_ask` and `task_answer`: a worker asks a question, and a person answers it. In both, the
//! text is passed as the request's reason.

use super::request::TransitionRequest;
use crate::error::{Code, Error, Result};
use crate::model::task::Change;
use crate::model::{State, Task, Transition};
use crate::ops::base::change;

/// Records a question and releases the task from its agent. The work in its worktree is kept, and
/// nobody can claim the task until the question is answered.
pub fn ask(request: &TransitionRequest) -> Result<Task> {
    let TransitionRequest {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    guard_not_blank("question", &by.reason)?;
    change::decide_and_apply(cx, &namespace.id, task_id, by, |_, task| {
        task.guard_unfinished()?;
        match task.state {
            // The same question is already recorded, so this is a repeated call.
            _ if task.question.as_ref() == Some(&by.reason) => Ok(None),
            // Any caller that may submit the task may also ask a question.
            State::Executing => request
                .guard_transition(task, Transition::Submit)
                .map(|()| Some(Change::Ask)),
            State::Assigned | State::ReworkNeeded
                if request.actor.agent.is_none() && task.question.is_none() =>
            {
                Ok(Some(Change::Ask))
            }
            state => {
                let is_former_owner = request
                    .actor
                    .agent
                    .as_ref()
                    .is_some_and(|agent| task.work.former_agents.contains(agent));
                let code = if is_former_owner {
                    Code::Superseded
                } else {
                    Code::InvalidTransition
                };
                let message = format!(
                    "The task {:?} is {state}, and only the agent that is working on it can ask a \
                     question.",
                    &*task.id
                );
                Err(Error::new(
                    code,
                    message,
                    "Claim the task first with task_claim. A reviewer can put its question in the \
                     reason for a rework.",
                ))
            }
        }
    })
}

/// Answers the task's open question, whatever it is.
pub fn answer(request: &TransitionRequest) -> Result<Task> {
    answer_to(request, "")
}

/// Answers the task's open question only if it starts with `shown`, the text that the person saw.
/// That text may be truncated with an ellipsis.
pub fn answer_to(request: &TransitionRequest, shown: &str) -> Result<Task> {
    let TransitionRequest {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    cx.guard_not_spawned("answer a question")?;
    guard_not_blank("answer", &by.reason)?;
    change::decide_and_apply(cx, &namespace.id, task_id, by, |_, task| {
        match task.open_question() {
            Some(open) if open.starts_with(shown.trim_end_matches('…')) => {
                Ok(Some(Change::Answer))
            }
            Some(_) => {
                let message = format!(
                    "The task {:?} now has a different open question.",
                    &*task.id
                );
                Err(Error::new(
                    Code::Superseded,
                    message,
                    "Read the new question, then answer it.",
                ))
            }
            None => {
                let message = format!("The task {:?} has no open question.", &*task.id);
                Err(Error::new(
                    Code::InvalidTransition,
                    message,
                    "project_blockers lists the open questions under `needs`.",
                )
                .with_person_hint("`agentflow status` lists the open questions."))
            }
        }
    })
}

fn guard_not_blank(argument: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(
            format!("The {argument} is blank."),
            format!("Provide the text of the {argument}."),
        ));
    }
    Ok(())
}
