//! The planning stage for a DAG's pending amendments. `amend` starts it, and so does a `run` that
//! finds an amendment whose planner failed or was interrupted.

use super::dialogue::{Exchange, Planning, StepResult};
use super::display::Display;
use crate::cli::terminal;
use crate::error::{Action, Audience, Code, Error};
use crate::model::Dag;
use crate::model::text::{cli_command, clip};
use crate::ops::base::locks::AmendmentLock;
use crate::ops::job::PlannerInput;
use crate::ops::plan::markdown::PlanOutcome;
use crate::ops::plan::markdown::amend::{self, Pending};

/// How much of a withdrawn amendment is quoted.
const MAX_QUOTE_BYTES: usize = 500;

impl Planning<'_> {
    /// Has the plan revised until no amendment is pending. `lock` is the DAG's lock, if the caller
    /// already has it.
    pub fn plan_amendments(&self, dag: &Dag, lock: Option<AmendmentLock>) -> StepResult<()> {
        let kept = format!(
            "The amendment is stored, and `{}` will plan it.",
            cli_command("run --dag", &dag.id, "")
        );
        let mut notice =
            Some("Another command is planning an amendment. Waiting for it to finish.");
        let keep_waiting = || {
            notice.take().into_iter().for_each(terminal::eprint);
            !self.interrupt.is_raised()
        };
        let lock = match lock.map_or_else(|| AmendmentLock::take(self.cx, dag, keep_waiting), Ok) {
            Err(_) if self.interrupt.is_raised() => return Ok(Err(self.report_stop(&kept))),
            lock => lock?,
        };
        self.revise(dag, &lock, &kept)
            .map_err(|error| match error.code {
                // The DAG has been merged or closed meanwhile.
                Code::InvalidTransition => error,
                _ => Error {
                    message: format!("{} {kept}", error.message),
                    ..error
                },
            })
    }

    /// `kept` tells the user what becomes of the amendment if the planning stops.
    fn revise(&self, dag: &Dag, lock: &AmendmentLock, kept: &str) -> StepResult<()> {
        let cx = self.cx;
        let mut commented_plan = None;
        while let Some(pending) = Pending::read(cx, lock, dag)? {
            let exchange = self.exchange(&PlannerInput {
                request: pending.request.clone(),
                document: None,
                branch: dag.branch.clone(),
                commit: pending.commit.clone(),
                revision: Some(pending.revision.clone()),
                commented_plan: commented_plan.take(),
            });
            amend::charge_planners(cx, dag, &self.options.run_id)?;
            match exchange? {
                Exchange::Accepted(plan) => {
                    if let Some(outcome) = pending.apply(cx, &plan)? {
                        show_outcome(self, &outcome);
                    }
                }
                Exchange::Answered(text) => pending.add_reply(cx, text)?,
                Exchange::Commented { plan, comment } => {
                    pending.add_reply(cx, comment)?;
                    commented_plan = Some(plan);
                }
                Exchange::Unanswered(question) => {
                    let action = Action::AmendDag {
                        dag_id: dag.id.to_string(),
                    };
                    let answer = action.phrase(Audience::Person);
                    let hint = format!("The amendment is stored. To answer, {answer}.");
                    return self.report_unanswered(&question, &hint, action).map(Err);
                }
                Exchange::Rejected(_) => {
                    let mut message = "No task was changed, and this is withdrawn:".to_owned();
                    for text in pending.withdraw(cx)? {
                        message.extend(["\n  ", &clip(&text, MAX_QUOTE_BYTES)]);
                    }
                    return Ok(Err(self.report_stop(&message)));
                }
                Exchange::Abandoned(_) => return Ok(Err(self.report_stop(kept))),
            }
        }
        Ok(Ok(()))
    }
}

/// Prints what an amendment did to the DAG's tasks.
pub fn show_outcome(planning: &Planning, outcome: &PlanOutcome) {
    let mut display = Display::new(planning.json);
    display.show_plan(outcome);
    display.show_warnings(planning.cx);
}
