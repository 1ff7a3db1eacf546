//! The flags of `agentflow run`, and its closing words.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use super::display::{Display, dollars};
use super::{INTERRUPTED, interrupt_on_signal};
use crate::cli::ProjectFlag;
use crate::cli::terminal::{Text, bold, dim, green, plain, print_json, print_lines, yellow};
use crate::error::Result;
use crate::model::text::call_command;
use crate::ops::Context;
use crate::runner::{self, Ending, Options, Summary};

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
    /// The worker whose prompt and model the reviewers get [default: the first of kind "reviewer"]
    #[arg(long, value_name = "WORKER")]
    reviewer: Option<String>,
    /// How many tries a task gets before it is parked
    #[arg(long, value_name = "N", default_value = "3")]
    attempts: NonZeroUsize,
    /// The time limit of one attempt, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time_limit)]
    timeout: Duration,
    /// Start no more agents once they have cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = cost_limit)]
    max_cost: Option<f64>,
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
    let limit = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    limit.ok().filter(|limit| !limit.is_zero()).ok_or("give a time above zero, such as 90s, 20m or 2h")
}

fn cost_limit(text: &str) -> Result<f64, &'static str> {
    let limit = text.trim_start_matches('$').parse::<f64>();
    limit.ok().filter(|limit| limit.is_finite() && *limit >= 0.0).ok_or("give an amount such as 5 or 0.50")
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let options = Options {
        namespace_id: args.project.resolve(cx)?.id,
        dag_id: args.dag.map(Into::into),
        runtime: args.runtime,
        reviewer: args.reviewer.map(Into::into),
        jobs: args.jobs.get(),
        attempts: args.attempts.get(),
        time_limit: args.timeout,
        max_cost_usd: args.max_cost,
        retry: args.retry,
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

pub fn closing_words(summary: &Summary) -> Vec<Text> {
    let progress = summary.progress;
    let cost = progress.cost_usd.map(|cost| format!(", at a cost of {}", dollars(cost))).unwrap_or_default();
    let count = format!(" {} of {} tasks are on {}{cost}.", progress.done, progress.total, summary.branch);
    let mut lines = vec![Text::default()];
    match summary.result {
        Ending::Done if summary.is_merged => lines.push(green("Done.") + count + " The DAG is merged."),
        Ending::Done => {
            let dag = serde_json::json!({ "namespace_id": summary.namespace_id, "dag_id": summary.dag_id });
            lines.push(green("Done.") + count);
            lines.push(plain("Merge it with ") + bold(call_command("dag_merge", &dag)));
        }
        Ending::Interrupted => lines.push(yellow("Interrupted.") + count + " The same command goes on from here."),
        Ending::NeedsPerson => lines.push(yellow("A person is needed.") + count),
    }
    for need in &summary.needs {
        let subject = need.task_id.as_ref().map(|id| bold(id) + ": ").unwrap_or_default();
        lines.push(plain("- ") + subject + need.reason.replace('\n', "\n    "));
        lines.push(dim(format!("  {}", need.hint)));
    }
    lines
}
