//! A worker's question, and a person's answer. The words are the move's reason.

use super::moving::Move;
use crate::error::{Code, Error, Result};
use crate::model::task::Change;
use crate::model::{State, Task, Transition};
use crate::ops::base::change;

/// Frees the task with its work. Nobody takes it until the answer is there.
pub fn ask(request: &Move) -> Result<Task> {
    let Move {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    guard_words("question", &by.reason)?;
    change::decide_and_apply(cx, &namespace.id, task_id, by, |_, task| {
        task.guard_unfinished()?;
        match task.state {
            _ if task.question.as_ref() == Some(&by.reason) => Ok(None),
            // Whoever may hand the work in may ask instead.
            State::Executing => request
                .admit(task, Transition::Submit)
                .map(|()| Some(Change::Ask)),
            State::Assigned | State::ReworkNeeded
                if request.mover.agent.is_none() && task.question.is_none() =>
            {
                Ok(Some(Change::Ask))
            }
            state => {
                let was_theirs = request
                    .mover
                    .agent
                    .as_ref()
                    .is_some_and(|it| task.work.former_agents.contains(it));
                let code = if was_theirs {
                    Code::Superseded
                } else {
                    Code::InvalidTransition
                };
                let message = format!(
                    "The task {:?} is {state}, and only its worker can ask.",
                    &*task.id
                );
                Err(Error::new(
                    code,
                    message,
                    "Take it first, with task_claim. A reviewer asks in a rework's reason.",
                ))
            }
        }
    })
}

pub fn answer(request: &Move) -> Result<Task> {
    answer_to(request, "")
}

/// Refused unless the open question begins as `shown` does, which may be cut short with an ellipsis.
pub fn answer_to(request: &Move, shown: &str) -> Result<Task> {
    let Move {
        cx,
        namespace,
        task_id,
        by,
        ..
    } = request;
    guard_words("answer", &by.reason)?;
    change::decide_and_apply(cx, &namespace.id, task_id, by, |_, task| {
        match task.open_question() {
            Some(open) if open.starts_with(shown.trim_end_matches('…')) => {
                Ok(Some(Change::Answer))
            }
            Some(_) => {
                let message = format!("The task {:?} has asked another question since.", &*task.id);
                Err(Error::new(
                    Code::Superseded,
                    message,
                    "Read that one, then answer it.",
                ))
            }
            None => {
                let message = format!("The task {:?} has no open question.", &*task.id);
                Err(Error::new(
                    Code::InvalidTransition,
                    message,
                    "project_blockers lists the questions among its needs.",
                )
                .for_person("`agentflow status` lists the questions."))
            }
        }
    })
}

fn guard_words(argument: &str, words: &str) -> Result<()> {
    if words.trim().is_empty() {
        return Err(Error::invalid(
            format!("The {argument} is blank."),
            format!("Give the {argument} in words."),
        ));
    }
    Ok(())
}
