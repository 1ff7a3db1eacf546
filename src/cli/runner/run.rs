//! The `agentflow run` command. It plans the goal if one is given, runs the DAG while showing
//! progress, and prints a summary.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use super::backlog;
use super::dialogue::Planning;
use super::display::Display;
use super::flags::{AgentFlags, SourceFlags};
use super::messages::{exit_code, summary_lines};
use super::questions::Questions;
use crate::cli::project_flag::ProjectFlag;
use crate::cli::signal::interrupt_on_signal;
use crate::cli::terminal::{self, print_json, print_lines, yellow};
use crate::error::Result;
use crate::model::plan::AmendmentCounts;
use crate::model::{Dag, DagId, NamespaceId};
use crate::ops::base::{runners, trust};
use crate::ops::plan::markdown::PlanOutcome;
use crate::ops::{self, Context};
use crate::runner::{self, BacklogOptions, Ending, Interrupt, Options, PushOptions, Summary};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceFlags,
    /// The DAG to run, or the id for a new one [default: the open DAG, or an id derived from the
    /// plan's first heading]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// Make one task of the goal, without a planner; its review is also the final review
    #[arg(long, requires = "source", conflicts_with = "plan")]
    quick: bool,
    /// Run each goal of the backlog, on a branch of its own and under one budget
    #[arg(long, group = "source", conflicts_with_all = ["dag", "branch"])]
    backlog: bool,
    #[command(flatten)]
    push: PushFlag,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args)]
pub struct PushFlag {
    /// When the DAG is done, push its branch and open or update its pull request
    #[arg(long)]
    pr: bool,
}

impl PushFlag {
    /// Returns a context that knows whether to push, and warns now if that is going to fail.
    pub fn apply(&self, cx: &Context) -> Context {
        if self.pr
            && let Err(error) = ops::pull_request::guard_gh_installed()
        {
            terminal::eprint(yellow("warning: ") + error.explain_to(cx.caller.voice()));
        }
        cx.pushing(self.pr)
    }
}

// The flags that `run`, `amend` and `pr` share.
#[derive(clap::Args)]
pub struct RunFlags {
    /// How many agents may work at once
    #[arg(long, short, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    agents: AgentFlags,
    /// The runtime to use for reviews [default: --runtime, the one in [roles], or the workers']
    #[arg(long, value_name = "NAME")]
    review_runtime: Option<String>,
    /// The worker whose prompt and model the reviewers use [default: the first worker of kind
    /// "reviewer"]
    #[arg(long, value_name = "WORKER")]
    reviewer: Option<String>,
    /// Have a separate agent verify the whole change at the end, even if the DAG has only one task
    /// or was not made from a goal or a plan
    #[arg(long, overrides_with = "no_final_review")]
    final_review: bool,
    /// Skip the final review of the whole change
    #[arg(long)]
    no_final_review: bool,
    /// When a person is needed, wait for them and then continue, instead of exiting
    #[arg(long)]
    stay: bool,
    /// Before starting, give parked tasks a new set of attempts, or add one more task to fix the
    /// final review's findings
    #[arg(long)]
    retry: bool,
    /// Print the result as JSON, and the progress on stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub project: ProjectFlag,
}

/// Runs `agentflow run`. The exit code is 0 if the DAG is done, 3 if a person is needed, and 130
/// after Ctrl-C.
pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let cx = &args.push.apply(cx);
    cx.guard_not_spawned("start a run")?;
    let namespace = args.run.project.resolve(cx)?;
    let source = args.source.read(cx, &namespace)?;
    if trust::effective_config(cx, &namespace).is_ok_and(|it| it.review.checks.is_empty()) {
        cx.warn(
            "The project has no checks, so work will land untested. `agentflow init --refresh` \
             looks for its tests.",
        );
    }
    let dag_id = args.dag.map(Into::into);
    let mut session = Session::new(cx, args.run, namespace.id, dag_id, args.source.yes)?;
    session.options.quick = args.quick;
    session.options.guard_runnable(cx)?;
    if args.backlog {
        let options = BacklogOptions {
            base: args.source.base.unwrap_or_default(),
            push: cx.pushes,
        };
        return backlog::run(&session.planning(), &options);
    }
    let mut planned = None;
    if let Some(source) = source {
        match session.planning().store(source, true)? {
            Ok(stored) => session.options.dag_id = Some(planned.insert(stored).dag_id.clone()),
            Err(status) => return Ok(status),
        }
    }
    let Options {
        namespace_id,
        dag_id,
        ..
    } = &session.options;
    let dag = cx
        .store
        .read(|db| ops::run::choose_dag(db, namespace_id, dag_id.as_ref()))?;
    session.options.dag_id = Some(dag.id.clone());
    session.run(&dag, planned)
}

/// One command that plans and runs a DAG.
pub struct Session<'a> {
    cx: &'a Context,
    pub options: Options,
    interrupt: Interrupt,
    pub json: bool,
    yes: bool,
}

impl<'a> Session<'a> {
    pub fn new(
        cx: &'a Context,
        flags: RunFlags,
        namespace_id: NamespaceId,
        dag_id: Option<DagId>,
        yes: bool,
    ) -> Result<Self> {
        let options = Options {
            dag_id,
            reviewer: flags.reviewer.map(Into::into),
            jobs: flags.jobs.get(),
            review_runtime: flags.review_runtime,
            final_review: (flags.final_review || flags.no_final_review)
                .then_some(flags.final_review),
            retry: flags.retry,
            stay: flags.stay,
            ..flags.agents.into_options(namespace_id)?
        };
        Ok(Self {
            cx,
            options,
            interrupt: interrupt_on_signal()?,
            json: flags.json,
            yes,
        })
    }

    pub fn planning(&self) -> Planning<'_> {
        Planning {
            cx: self.cx,
            options: &self.options,
            interrupt: &self.interrupt,
            json: self.json,
            yes: self.yes,
        }
    }

    /// Like [`Self::run`], but returns `None` if another command is running the DAG.
    pub fn run_unless_running(&self, dag: &Dag) -> Result<Option<ExitCode>> {
        if runners::is_active(self.cx, &dag.namespace_id, &dag.id) {
            return Ok(None);
        }
        runner::unless_running(self.cx, dag, self.run(dag, None))
    }

    /// Plans the DAG's pending amendments, runs it, and prints the summary. `planned` is the plan
    /// that this command has just stored.
    fn run(&self, dag: &Dag, mut planned: Option<PlanOutcome>) -> Result<ExitCode> {
        if self.amendments(dag)?.pending > 0
            && !dag.has_ended()
            && let Err(status) = self.planning().plan_amendments(dag, None)?
        {
            return Ok(status);
        }
        let run_once = |options: &Options| self.run_once(options, planned.take());
        let mut summary = runner::run_with_late_amendments(self.cx, dag, &self.options, run_once)?;
        if self.cx.pushes && summary.result == Ending::Done && !summary.has_ended {
            // There may be nothing to push, or a watch that will push it. The run is done either way.
            self.push(dag, &mut summary)
                .unwrap_or_else(|error| self.cx.warn_about(&error));
        }
        if self.json {
            print_json(&summary)
        } else {
            print_lines(summary_lines(&summary))
        }?;
        Ok(exit_code(summary.result))
    }

    /// Pushes the DAG for `--pr`, and adds the outcome to the run's summary.
    fn push(&self, dag: &Dag, summary: &mut Summary) -> Result<()> {
        let mut display = Display::new(self.json);
        let tell = &mut |event| display.show(event);
        let once = PushOptions::default();
        let pushed = runner::push(self.cx, dag, &self.options, once, &self.interrupt, tell)?;
        summary.result = pushed.result;
        summary.inbox = pushed.inbox;
        summary.pull_request = pushed.link.map(|link| link.url);
        Ok(())
    }

    fn run_once(&self, options: &Options, planned: Option<PlanOutcome>) -> Result<Summary> {
        let mut display = Display::new(self.json);
        let mut questions = Questions::new(self.cx, options);
        if let Some(planned) = planned {
            display.show_plan(&planned);
        }
        display.show_warnings(self.cx);
        runner::run(self.cx, options, &self.interrupt, &mut |event| {
            questions.update(&event, &mut display);
            display.show(event);
        })
    }

    fn amendments(&self, dag: &Dag) -> Result<AmendmentCounts> {
        let store = &self.cx.store;
        store.read(|db| db.amendment_counts(&dag.namespace_id, &dag.id))
    }
}
