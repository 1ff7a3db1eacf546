//! Turns a goal into the text of a plan. The planner is a job like any other, so the scheduler
//! decides about its attempts, its budget and its outages.

use super::driver::{self, Activities, Monitor};
use super::event::Event;
use super::jobs::Target;
use super::notifier::Notifier;
use super::options::{Interrupt, Options, Run};
use crate::error::{Code, Error, Result};
use crate::model::CommitId;
use crate::model::job::{JobFailure, JobResult, JobSuccess, Obstacle, Subject};
use crate::model::live_run::Wait;
use crate::model::plan::{Request, quick_plan};
use crate::model::scheduler::{Ending, Settings, Snapshot};
use crate::ops::job::{Planner, PlannerInput};
use crate::ops::run::PlanningRecord;
use crate::ops::{Context, run};

/// A goal that is to be planned.
pub struct Goal {
    pub request: Request,
    /// The file that contains the request, relative to the repository, if it is inside it.
    pub document: Option<String>,
}

/// What came of planning a goal.
pub enum Drafted {
    Plan(String),
    Question(String),
    Interrupted,
}

/// Runs planners until one of them gives a valid plan or asks a question. With `--quick`, a new
/// goal gets a plan of one task instead.
pub fn draft(
    cx: &Context,
    options: &Options,
    interrupt: &Interrupt,
    input: &PlannerInput,
    tell: &mut dyn FnMut(Event),
) -> Result<Drafted> {
    if options.skips_planner(input) {
        return Ok(Drafted::Plan(quick_plan(&input.request.text)));
    }
    let run = Run::new(cx, options, interrupt)?;
    let ns = &options.namespace_id;
    let planner = Planner::new(input.clone());
    let settings = Settings {
        stay: false,
        ..run.settings()?
    };
    let mut monitor = GoalMonitor {
        run: &run,
        commit: &planner.input.commit,
        record: PlanningRecord::begin(&run.cx, ns, &options.run_id)?,
        notifier: run::has_notify_operation(cx, ns)?.then(|| Notifier::start(&run, None, &[])),
        has_run_a_job: false,
        drafted: None,
    };
    let (ending, status) =
        driver::drive(&run, Target::Goal(&planner), settings, &mut monitor, tell)?;
    let obstacle = status.obstacles.first().map(|(_, obstacle)| obstacle);
    match (monitor.finish(obstacle)?, obstacle) {
        (Some(drafted), _) => Ok(drafted),
        (None, Some(obstacle)) if ending == Ending::NeedsPerson => Err(Error::new(
            Code::Stopped,
            format!("Nothing is planned. {}", obstacle.reason),
            &*obstacle.hint,
        )),
        (None, _) => Ok(Drafted::Interrupted),
    }
}

/// Follows a goal until its planner has answered.
struct GoalMonitor<'a> {
    run: &'a Run<'a>,
    commit: &'a CommitId,
    record: PlanningRecord<'a>,
    notifier: Option<Notifier>,
    has_run_a_job: bool,
    drafted: Option<Drafted>,
}

impl GoalMonitor<'_> {
    /// Returns the planner's answer. Without one the run ends here, and this records why.
    fn finish(mut self, obstacle: Option<&Obstacle>) -> Result<Option<Drafted>> {
        self.record.publish(&[])?;
        if self.drafted.is_some() || !self.has_run_a_job {
            self.notifier.into_iter().for_each(Notifier::flush);
            return Ok(self.drafted);
        }
        self.record
            .end(obstacle.map_or("It was interrupted.", |obstacle| &obstacle.reason))?;
        if let Some(notifier) = self.notifier {
            notifier.finish(&[]);
        }
        Ok(None)
    }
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
        self.has_run_a_job = true;
        self.drafted = match result {
            Ok(JobSuccess::Planned(plan)) => Some(Drafted::Plan(plan.clone())),
            Err(JobFailure::Asked(question)) => Some(Drafted::Question(question.clone())),
            _ => None,
        };
    }

    fn outage_began(&mut self, wait: &Wait) -> Result<()> {
        if let Some(notifier) = &self.notifier {
            notifier.waiting(&[], wait);
        }
        self.record.record_wait(wait)
    }

    fn report(&mut self, activities: &Activities, _: &mut dyn FnMut(Event)) -> Result<()> {
        self.record.publish(&activities.waits)
    }
}
