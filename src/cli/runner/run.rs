//! The `agentflow run` command. It plans the goal if one is given, runs the DAG while showing
//! progress, and prints a summary.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use super::display::Display;
use super::flags::{AgentFlags, SourceFlags};
use super::messages::{NEEDS_PERSON, summary_lines};
use super::planning::Planning;
use crate::cli::project_flag::ProjectFlag;
use crate::cli::signal::{INTERRUPTED, interrupt_on_signal};
use crate::cli::terminal::{print_json, print_lines};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::base::trust;
use crate::runner::{self, Ending, Event, Options};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceFlags,
    /// The DAG to run, or the id for a new one [default: the open DAG, or an id derived from the
    /// plan's first heading]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// How many agents may work at once
    #[arg(long, short, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    agents: AgentFlags,
    /// The runtime to use for reviews [default: the same as --runtime]
    #[arg(long, value_name = "NAME")]
    review_runtime: Option<String>,
    /// The worker whose prompt and model the reviewers use [default: the first worker of kind
    /// "reviewer"]
    #[arg(long, value_name = "WORKER")]
    reviewer: Option<String>,
    /// Review the whole change at the end, even if the DAG was not made from a goal or a plan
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
    project: ProjectFlag,
}

/// Runs `agentflow run`. The exit code is 0 if the DAG is done, 3 if a person is needed, and 130
/// after Ctrl-C.
pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    cx.guard_not_spawned("start a run")?;
    let namespace = args.project.resolve(cx)?;
    let source = args.source.read(cx, &namespace)?;
    if trust::effective_config(cx, &namespace).is_ok_and(|it| it.review.checks.is_empty()) {
        cx.warn(
            "The project has no checks, so work will land untested. `agentflow init --refresh` \
             looks for its tests.",
        );
    }
    let mut options = Options {
        dag_id: args.dag.map(Into::into),
        reviewer: args.reviewer.map(Into::into),
        jobs: args.jobs.get(),
        review_runtime: args.review_runtime,
        final_review: (args.final_review || args.no_final_review).then_some(args.final_review),
        retry: args.retry,
        stay: args.stay,
        ..args.agents.into_options(namespace.id)?
    };
    let interrupt = interrupt_on_signal()?;
    let mut planned = None;
    if let Some(source) = source {
        options.guard_runnable(cx)?;
        let planning = Planning {
            cx,
            options: &options,
            interrupt: &interrupt,
            json: args.json,
            yes: args.source.yes,
        };
        match planning.store(source)? {
            Ok(stored) => {
                options.dag_id = Some(stored.dag_id.clone());
                planned = Some(stored);
            }
            Err(status) => return Ok(status),
        }
    }
    let mut display = Display::new(args.json);
    if let Some(planned) = &planned {
        display.show_plan(planned);
    }
    cx.take_warnings()
        .into_iter()
        .for_each(|warning| display.show(Event::Warning(warning)));
    let summary = runner::run(cx, &options, &interrupt, &mut |event| display.show(event))?;
    drop(display);
    if args.json {
        print_json(&summary)
    } else {
        print_lines(summary_lines(&summary))
    }?;
    Ok(match summary.result {
        Ending::Done => ExitCode::SUCCESS,
        Ending::NeedsPerson => NEEDS_PERSON.into(),
        Ending::Interrupted => INTERRUPTED.into(),
    })
}
