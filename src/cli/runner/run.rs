//! The flags of `agentflow run`.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use super::display::Display;
use super::words::closing_words;
use super::{INTERRUPTED, interrupt_on_signal};
use crate::cli::ProjectFlag;
use crate::cli::terminal::{print_json, print_lines};
use crate::config::span;
use crate::error::Result;
use crate::ops::Context;
use crate::runner::{self, Ending, Options};

const NEEDS_PERSON: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The DAG to run [default: the one that is open]
    #[arg(long, value_name = "ID")]
    dag: Option<String>,
    /// How many agents may work at once
    #[arg(long, short, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    /// A runtime of agentflow.toml [default: the one that is enabled]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// Another runtime for the reviews [default: the same]
    #[arg(long, value_name = "NAME")]
    review_runtime: Option<String>,
    /// The worker whose prompt and model the reviewers get [default: the first of kind "reviewer"]
    #[arg(long, value_name = "WORKER")]
    reviewer: Option<String>,
    /// How many tries a task gets before it is parked
    #[arg(long, value_name = "N", default_value = "3")]
    attempts: NonZeroUsize,
    /// The time limit of one attempt, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time_limit)]
    timeout: Duration,
    /// The most US dollars that the agents of this run may cost together
    #[arg(long, value_name = "USD", value_parser = cost_limit)]
    max_cost: Option<f64>,
    /// How long to keep trying through a usage limit or an outage [default: wait_out in agentflow.toml, else 15s]
    #[arg(long, value_name = "TIME", value_parser = span::parse)]
    wait_out: Option<Duration>,
    /// When a person is needed, wait for them and go on, instead of exiting
    #[arg(long)]
    stay: bool,
    /// First free the parked tasks, with fresh tries
    #[arg(long)]
    retry: bool,
    /// Print the result as JSON, and the progress on stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let limit = span::parse(text);
    limit.ok().filter(|limit| !limit.is_zero()).ok_or("give a time above zero, such as 90s, 20m or 2h")
}

fn cost_limit(text: &str) -> Result<f64, &'static str> {
    let limit = text.trim_start_matches('$').parse::<f64>();
    limit.ok().filter(|limit| limit.is_finite() && *limit >= 0.0).ok_or("give an amount such as 5 or 0.50")
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let options = Options {
        dag_id: args.dag.map(Into::into),
        runtime: args.runtime,
        reviewer: args.reviewer.map(Into::into),
        jobs: args.jobs.get(),
        attempts: args.attempts.get(),
        time_limit: args.timeout,
        max_cost_usd: args.max_cost,
        review_runtime: args.review_runtime,
        wait_out: args.wait_out,
        retry: args.retry,
        stay: args.stay,
        ..Options::new(args.project.resolve(cx)?.id)?
    };
    let interrupt = interrupt_on_signal()?;
    let mut display = Display::new(args.json);
    let summary = runner::run(cx, &options, &interrupt, &mut |event| display.show(event))?;
    drop(display);
    if args.json { print_json(&summary) } else { print_lines(closing_words(&summary)) }?;
    Ok(match summary.result {
        Ending::Done => ExitCode::SUCCESS,
        Ending::NeedsPerson => NEEDS_PERSON.into(),
        Ending::Interrupted => INTERRUPTED.into(),
    })
}
