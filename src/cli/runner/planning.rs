//! The planning stage that `run`, `plan` and `demo` share. It turns a goal or a Markdown plan into
//! a stored DAG.

use super::dialogue::{Exchange, Planning, StepResult, save_unstored_plan, with_saved_plan};
use super::display::Display;
use super::flags::{Content, Source};
use crate::cli::terminal::{self, bold, plain};
use crate::error::{Action, Result};
use crate::model::plan::{Amendment, Request};
use crate::model::text::prefix;
use crate::ops::job::PlannerInput;
use crate::ops::plan::markdown::{self, Origin, PlanArgs, PlanOutcome, RequestLock};
use crate::runner::Goal;

const NOTHING_PLANNED: &str = "Nothing is planned yet. Run the same command to start again.";

impl Planning<'_> {
    /// Stores the plan from `source` as a DAG. A Markdown plan is stored directly. For a goal:
    ///
    /// 1. Take the goal's lock, so that two commands do not plan the same goal at once.
    /// 2. If an open DAG was already planned from this goal, return that DAG.
    /// 3. Get a plan that the user accepts.
    /// 4. Store the plan.
    ///
    /// If the user rejects the plan or it cannot be stored, it is saved to a temporary file.
    pub fn store(&self, source: Source, will_run: bool) -> StepResult<PlanOutcome> {
        let Self { cx, options, .. } = *self;
        let mut args = PlanArgs {
            will_run,
            ..self.plan_args(&source)
        };
        let goal = match source.content {
            Content::Plan { text, path } => {
                args.plan = text;
                return markdown::store_from(cx, &args, Origin::File(path.as_deref())).map(Ok);
            }
            Content::Goal(goal) => goal,
        };
        let _lock = match self.lock_goal(&goal.request) {
            Err(_) if self.interrupt.is_raised() => {
                return Ok(Err(self.report_stop(NOTHING_PLANNED)));
            }
            lock => lock?,
        };
        if let Some(open) = markdown::open_plan_for(cx, &args, &goal.request.text)? {
            return markdown::current_outcome(cx, &open, &args).map(Ok);
        }
        let mut input = self.planner_input(goal, &args)?;
        // The user may switch branches while the planner works.
        args.base = input.branch.to_string();
        args.plan = match self.draft(&mut input)? {
            Ok(plan) => plan,
            Err(status) => return Ok(Err(status)),
        };
        let origin = Origin::Planner {
            request: &input.request,
            run_id: &options.run_id,
        };
        markdown::store_from(cx, &args, origin)
            .map(Ok)
            .map_err(|error| with_saved_plan(error, Some(&args.plan)))
    }

    /// Returns the plan's Markdown without storing it. The planner runs only if no open DAG was
    /// planned from the same goal.
    pub fn plan_text(&self, source: Source) -> StepResult<String> {
        let args = self.plan_args(&source);
        let goal = match source.content {
            Content::Plan { text, .. } => return Ok(Ok(text)),
            Content::Goal(goal) => goal,
        };
        match markdown::open_plan_for(self.cx, &args, &goal.request.text)? {
            Some(open) => Ok(Ok(open.text)),
            None => self.draft(&mut self.planner_input(goal, &args)?),
        }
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

    /// Takes the lock for planning this goal, and tells the user once if it has to wait.
    fn lock_goal(&self, request: &Request) -> Result<RequestLock> {
        let mut notice = Some("Another command is planning this goal. Waiting for it to finish.");
        RequestLock::take(self.cx, &self.options.namespace_id, &request.text, || {
            notice.take().into_iter().for_each(terminal::eprint);
            !self.interrupt.is_raised()
        })
    }

    /// Chooses the base, and prints it with its warnings while the user can still stop for free.
    fn planner_input(&self, goal: Goal, args: &PlanArgs) -> Result<PlannerInput> {
        let (base, commit) = markdown::starting_point(self.cx, args)?;
        let mut display = Display::new(self.json);
        display.print(plain("Base: ") + bold(&base) + format!(", at {}", prefix(&commit, 10)));
        display.show_warnings(self.cx);
        Ok(PlannerInput {
            request: goal.request,
            document: goal.document,
            branch: base,
            commit,
            revision: None,
            commented_plan: None,
        })
    }

    /// Runs planners until the user accepts a plan. What the user says meanwhile is added to the
    /// request in `input`.
    fn draft(&self, input: &mut PlannerInput) -> StepResult<String> {
        let unstored = loop {
            let exchange = self
                .exchange(input)
                .map_err(|error| with_saved_plan(error, input.commented_plan.as_deref()))?;
            match exchange {
                Exchange::Accepted(plan) => return Ok(Ok(plan)),
                Exchange::Answered(text) => input.request.answers += &text,
                Exchange::Commented { plan, comment } => {
                    input.request.amendments.push(Amendment::reply(comment));
                    input.commented_plan = Some(plan);
                }
                Exchange::Unanswered(question) => {
                    let hint = "Add the answer to the goal and run the command again, or run it \
                                in a terminal to answer there.";
                    return self
                        .report_unanswered(&question, hint, Action::RunGoal)
                        .map(Err);
                }
                Exchange::Rejected(plan) => break Some(plan),
                Exchange::Abandoned(plan) => break plan.or(input.commented_plan.take()),
            }
        };
        Ok(Err(self.report_stop(&match unstored {
            Some(plan) => format!("No DAG was created.{}", save_unstored_plan(&plan)),
            None => NOTHING_PLANNED.to_owned(),
        })))
    }
}
