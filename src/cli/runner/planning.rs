//! The planning stage of `run`, `plan`, `amend` and `demo`. It turns a goal, a Markdown plan or an
//! amendment into stored tasks, or tells the user why not.

use super::dialogue::{Planning, StepResult, save_unstored_plan, with_saved_plan};
use super::flags::{Content, Source};
use crate::error::{Action, Audience, Code};
use crate::model::Dag;
use crate::model::text::{cli_command, clip};
use crate::ops::base::locks::AmendmentLock;
use crate::ops::plan::markdown::{self, Origin, PlanArgs, PlanOutcome};
use crate::runner::Unplanned;

/// How much of a withdrawn amendment is quoted.
const MAX_QUOTE_BYTES: usize = 500;

impl Planning<'_> {
    /// Stores the plan from `source` as a DAG. If the user rejects a planner's plan or it cannot be
    /// stored, it is saved to a temporary file.
    pub fn store(&self, source: Source, will_run: bool) -> StepResult<PlanOutcome> {
        let args = PlanArgs {
            will_run,
            ..self.plan_args(&source)
        };
        match source.content {
            Content::Plan { text: plan, path } => {
                let args = PlanArgs { plan, ..args };
                markdown::store_from(self.cx, &args, Origin::File(path.as_deref())).map(Ok)
            }
            Content::Goal(goal) => self.report_on_goal(self.conversation().plan_goal(goal, args)),
        }
    }

    /// Returns the plan's Markdown without storing it. The planner runs only if no open DAG was
    /// planned from the same goal.
    pub fn plan_text(&self, source: Source) -> StepResult<String> {
        let args = self.plan_args(&source);
        let goal = match source.content {
            Content::Plan { text, .. } => return Ok(Ok(text)),
            Content::Goal(goal) => goal,
        };
        if let Some(open) = markdown::open_plan_for(self.cx, &args, &goal.request.text)? {
            return Ok(Ok(open.text));
        }
        let agreed = self.conversation().agree_on_plan(goal, &args);
        self.report_on_goal(agreed.map(|(plan, _)| plan))
    }

    fn plan_args(&self, source: &Source) -> PlanArgs {
        PlanArgs {
            namespace_id: self.options.namespace_id.clone(),
            dag_id: self.options.dag_id.clone().unwrap_or_default(),
            branch: source.branch.clone(),
            base: source.base.clone(),
            is_quick: self.options.quick,
            ..PlanArgs::default()
        }
    }

    fn report_on_goal<T>(&self, result: Result<T, Unplanned>) -> StepResult<T> {
        let message = match result {
            Ok(planned) => return Ok(Ok(planned)),
            Err(Unplanned::Failed { error, plan }) => {
                return Err(with_saved_plan(*error, plan.as_deref()));
            }
            Err(Unplanned::Unanswered(question)) => {
                let hint = "Add the answer to the goal and run the command again, or run it in a \
                            terminal to answer there.";
                return self
                    .report_unanswered(&question, hint, Action::RunGoal)
                    .map(Err);
            }
            Err(Unplanned::Stopped { plan: Some(plan) }) => {
                format!("No DAG was created.{}", save_unstored_plan(&plan))
            }
            Err(_) => "Nothing is planned yet. Run the same command to start again.".to_owned(),
        };
        Ok(Err(self.report_stop(&message)))
    }

    /// Has the plan revised until no amendment is pending. `lock` is the DAG's lock, if the caller
    /// already has it.
    pub fn plan_amendments(&self, dag: &Dag, lock: Option<AmendmentLock>) -> StepResult<()> {
        let kept = format!(
            "The amendment is stored, and `{}` will plan it.",
            cli_command("run --dag", &dag.id, "")
        );
        match self.conversation().plan_amendments(dag, lock) {
            Ok(()) => Ok(Ok(())),
            Err(Unplanned::Failed { mut error, .. }) => {
                // With this code, the DAG has been merged or closed meanwhile.
                if error.code != Code::InvalidTransition {
                    error.message.extend([" ", &kept]);
                }
                Err(*error)
            }
            Err(Unplanned::Unanswered(question)) => {
                let action = Action::AmendDag {
                    dag_id: dag.id.to_string(),
                };
                let answer = action.phrase(Audience::Person);
                let hint = format!("The amendment is stored. To answer, {answer}.");
                self.report_unanswered(&question, &hint, action).map(Err)
            }
            Err(Unplanned::Withdrawn(texts)) => {
                let mut message = "No task was changed, and this is withdrawn:".to_owned();
                for text in texts {
                    message.extend(["\n  ", &clip(&text, MAX_QUOTE_BYTES)]);
                }
                Ok(Err(self.report_stop(&message)))
            }
            Err(Unplanned::Stopped { .. }) => Ok(Err(self.report_stop(&kept))),
        }
    }
}
