//! The conversation between a planner and a person, which ends in a plan that the person accepts.
//! The terminal and the board each implement [`Dialogue`], and share everything else.

use super::options::{Interrupt, Options};
use super::planning::Goal;
use crate::error::{Error, Result};
use crate::model::Dag;
use crate::model::plan::Amendment;
use crate::ops::Context;
use crate::ops::base::locks::AmendmentLock;
use crate::ops::job::PlannerInput;
use crate::ops::plan::markdown::amend::{self, Pending};
use crate::ops::plan::markdown::{self, Origin, PlanArgs, PlanOutcome, RequestLock};

/// The front end's side of a conversation.
pub trait Dialogue {
    /// Runs the planner, and gets the person's response.
    fn exchange(&self, input: &PlannerInput) -> Result<Exchange>;
    /// Shows a new goal's base, and any warnings, while the person can still stop for free.
    fn show_base(&self, input: &PlannerInput);
    /// Shows what an amendment did to the DAG's tasks.
    fn show_revision(&self, outcome: &PlanOutcome);
    /// Says that another command must finish first.
    fn show_wait(&self, notice: &str);
}

/// How an exchange ended.
pub enum Exchange {
    Accepted(String),
    /// The person said to stop at this plan.
    Rejected(String),
    /// The person wants the planner to change `plan` as `comment` says.
    Commented {
        plan: String,
        comment: String,
    },
    /// The planner's question, followed by the person's answer.
    Answered(String),
    /// The planner asked a question, and got no answer.
    Unanswered(String),
    /// The command was stopped, or its input ended. The planner may have written a plan by then.
    Abandoned(Option<String>),
}

impl Exchange {
    pub fn answered(question: &str, answer: &str) -> Self {
        Self::Answered(format!("Asked: {question}\nAnswered: {answer}\n"))
    }
}

/// Why a conversation ended without an accepted plan. The front end should keep any plan that comes
/// with it, because that has cost money.
pub enum Unplanned {
    Failed {
        error: Box<Error>,
        plan: Option<String>,
    },
    Unanswered(String),
    Stopped {
        plan: Option<String>,
    },
    /// The revised plan was rejected, so these amendments were taken back.
    Withdrawn(Vec<String>),
}

impl Unplanned {
    fn failed(error: Error, plan: Option<String>) -> Self {
        let error = Box::new(error);
        Self::Failed { error, plan }
    }
}

impl From<Error> for Unplanned {
    fn from(error: Error) -> Self {
        Self::failed(error, None)
    }
}

pub struct Conversation<'a> {
    pub cx: &'a Context,
    pub options: &'a Options,
    pub interrupt: &'a Interrupt,
    pub dialogue: &'a dyn Dialogue,
}

impl Conversation<'_> {
    /// Turns a goal into a stored DAG.
    ///
    /// 1. Take the goal's lock, so that two commands do not plan the same goal at once.
    /// 2. If an open DAG was already planned from this goal, return that DAG.
    /// 3. Get a plan that the person accepts.
    /// 4. Store the plan.
    pub fn plan_goal(&self, goal: Goal, mut args: PlanArgs) -> Result<PlanOutcome, Unplanned> {
        let Self { cx, options, .. } = *self;
        let text = &goal.request.text;
        let _lock = self.wait_for("this goal", |keep_waiting| {
            RequestLock::take(cx, &options.namespace_id, text, keep_waiting)
        })?;
        if let Some(open) = markdown::open_plan_for(cx, &args, text)? {
            return Ok(markdown::current_outcome(cx, &open, &args)?);
        }
        let (plan, input) = self.agree_on_plan(goal, &args)?;
        // The person may have switched branches while the planner worked.
        args.base = input.branch.to_string();
        args.plan = plan;
        let origin = Origin::Planner {
            request: &input.request,
            run_id: &options.run_id,
        };
        markdown::store_from(cx, &args, origin)
            .map_err(|error| Unplanned::failed(error, Some(args.plan.clone())))
    }

    /// Runs planners until the person accepts a plan. Returns it with the last planner's input,
    /// whose request has everything that the person said meanwhile.
    pub fn agree_on_plan(
        &self,
        goal: Goal,
        args: &PlanArgs,
    ) -> Result<(String, PlannerInput), Unplanned> {
        let (branch, commit) = markdown::starting_point(self.cx, args)?;
        let mut input = PlannerInput {
            request: goal.request,
            document: goal.document,
            branch,
            commit,
            revision: None,
            commented_plan: None,
        };
        self.dialogue.show_base(&input);
        let plan = loop {
            let exchange = self.dialogue.exchange(&input);
            match exchange.map_err(|error| Unplanned::failed(error, input.commented_plan.take()))? {
                Exchange::Accepted(plan) => return Ok((plan, input)),
                Exchange::Answered(text) => input.request.answers += &text,
                Exchange::Commented { plan, comment } => {
                    input.request.amendments.push(Amendment::reply(comment));
                    input.commented_plan = Some(plan);
                }
                Exchange::Unanswered(question) => return Err(Unplanned::Unanswered(question)),
                Exchange::Rejected(plan) => break Some(plan),
                Exchange::Abandoned(plan) => break plan.or(input.commented_plan),
            }
        };
        Err(Unplanned::Stopped { plan })
    }

    /// Has the plan revised until no amendment is pending. `lock` is the DAG's lock, if the caller
    /// already has it. Unless they are withdrawn, amendments that were not planned stay pending.
    pub fn plan_amendments(&self, dag: &Dag, lock: Option<AmendmentLock>) -> Result<(), Unplanned> {
        let Self { cx, dialogue, .. } = *self;
        let lock = self.wait_for("an amendment", |keep_waiting| {
            lock.map_or_else(|| AmendmentLock::take(cx, dag, keep_waiting), Ok)
        })?;
        let mut commented_plan = None;
        while let Some(pending) = Pending::read(cx, &lock, dag)? {
            let exchange = dialogue.exchange(&PlannerInput {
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
                        dialogue.show_revision(&outcome);
                    }
                }
                Exchange::Answered(text) => pending.add_reply(cx, text)?,
                Exchange::Commented { plan, comment } => {
                    pending.add_reply(cx, comment)?;
                    commented_plan = Some(plan);
                }
                Exchange::Unanswered(question) => return Err(Unplanned::Unanswered(question)),
                Exchange::Rejected(_) => return Err(Unplanned::Withdrawn(pending.withdraw(cx)?)),
                Exchange::Abandoned(plan) => return Err(Unplanned::Stopped { plan }),
            }
        }
        Ok(())
    }

    /// Takes the lock for planning `what`, and tells the person once if it has to wait.
    fn wait_for<L>(
        &self,
        what: &str,
        take: impl FnOnce(&mut dyn FnMut() -> bool) -> Result<L>,
    ) -> Result<L, Unplanned> {
        let notice = format!("Another command is planning {what}. Waiting for it to finish.");
        let mut notice = Some(notice);
        let lock = take(&mut || {
            if let Some(notice) = notice.take() {
                self.dialogue.show_wait(&notice);
            }
            !self.interrupt.is_raised()
        });
        match lock {
            Err(_) if self.interrupt.is_raised() => Err(Unplanned::Stopped { plan: None }),
            lock => Ok(lock?),
        }
    }
}
