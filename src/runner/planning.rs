//! Turns a goal into the text of a plan. The planner is a job like any other, so the scheduler
//! decides about its attempts, its budget and its outages.

use super::driver::{self, Monitor};
use super::event::Event;
use super::jobs::Target;
use super::options::{Interrupt, Options, Run};
use crate::error::{Code, Error, Result};
use crate::model::CommitId;
use crate::model::job::{JobFailure, JobResult, JobSuccess, Subject};
use crate::model::plan::Request;
use crate::model::scheduler::{Ending, Settings, Snapshot};
use crate::ops::job::{Planner, PlannerInput};
use crate::ops::plan::markdown;
use crate::ops::{Context, run};

/// A goal that is to be planned.
pub struct Goal {
    pub request: Request,
    /// The file that contains the request, relative to the repository, if it is inside it.
    pub document: Option<String>,
    /// The name of the new DAG's branch, or empty for the default.
    pub branch: String,
}

/// What came of planning a goal.
pub enum Drafted {
    Plan(String),
    Question(String),
    Interrupted,
}

/// Runs planners until one of them gives a valid plan or asks a question.
pub fn draft(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    goal: &Goal,
    tell: &mut dyn FnMut(Event),
) -> Result<Drafted> {
    let run = Run::new(cx, options, interrupt)?;
    let ns = &options.namespace_id;
    let dag_id = options.dag_id.clone().unwrap_or_default();
    let (base, commit) = markdown::starting_point(cx, ns, &dag_id, &goal.branch)?;
    let planner = Planner::new(PlannerInput {
        request: goal.request.clone(),
        document: goal.document.clone(),
        base,
        commit,
    });
    let settings = Settings {
        stay: false,
        ..run.settings()?
    };
    run::begin_planning(cx, ns, &options.run_id)?;
    let mut monitor = GoalMonitor {
        run: &run,
        commit: &planner.input.commit,
        drafted: None,
    };
    let (ending, status) =
        driver::drive(&run, Target::Goal(&planner), settings, &mut monitor, tell)?;
    match (monitor.drafted, status.obstacles.first()) {
        (Some(drafted), _) => Ok(drafted),
        (None, Some((_, obstacle))) if ending == Ending::NeedsPerson => Err(Error::new(
            Code::Stopped,
            format!("Nothing is planned. {}", obstacle.reason),
            format!("{} Then run the same command again.", obstacle.hint),
        )),
        (None, _) => Ok(Drafted::Interrupted),
    }
}

/// Follows a goal until its planner has answered.
struct GoalMonitor<'a> {
    run: &'a Run<'a>,
    commit: &'a CommitId,
    drafted: Option<Drafted>,
}

impl Monitor for GoalMonitor<'_> {
    fn observe(&mut self) -> Result<Snapshot> {
        let Run {
            cx,
            options,
            runtimes,
            ..
        } = self.run;
        let mut snapshot = run::observe_goal(
            cx,
            &options.namespace_id,
            &options.run_id,
            runtimes,
            self.commit,
        )?;
        snapshot.whole.take_if(|_| self.drafted.is_some());
        Ok(snapshot)
    }

    fn job_ended(&mut self, _: &Subject, result: &JobResult) {
        self.drafted = match result {
            Ok(JobSuccess::Planned(plan)) => Some(Drafted::Plan(plan.clone())),
            Err(JobFailure::Asked(question)) => Some(Drafted::Question(question.clone())),
            _ => None,
        };
    }
}
