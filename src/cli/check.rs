//! `agentflow check`.

use std::process::ExitCode;

use super::terminal::{self, Text, green, plain, red, yellow};
use super::{ProjectFlag, interrupt};
use crate::error::Result;
use crate::model::text::prefix;
use crate::ops::Context;
use crate::ops::upkeep::{self, BranchCheck};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the set-up and the checks afresh on a branch, as a landing would
    Check {
        /// [default: the main checkout's]
        branch: Option<String>,
        #[command(flatten)]
        project: ProjectFlag,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(
    cx: &Context,
    Command::Check {
        branch,
        project,
        json,
    }: Command,
) -> Result<ExitCode> {
    let checked = upkeep::check(
        &interrupt::watch(cx),
        &project.resolve(cx)?,
        branch.map(Into::into),
    )?;
    if json {
        terminal::print_json(&checked)
    } else {
        terminal::print_lines(describe(&checked))
    }?;
    Ok(if checked.passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

pub fn describe(
    BranchCheck {
        branch,
        commit,
        checks,
        failure,
        ..
    }: &BranchCheck,
) -> Vec<Text> {
    let subject = format!("{branch} ({})", prefix(commit, 8));
    let Some(failure) = failure else {
        return vec![match checks.is_empty() {
            true => {
                yellow("No checks: ")
                    + plain(format!(
                        "agentflow.toml lists none under [review], so {subject} passes."
                    ))
            }
            false => green("Passed: ") + plain(format!("{} on {subject}.", checks.join(", "))),
        }];
    };
    let mut lines: Vec<Text> = failure.to_string().lines().map(plain).collect();
    lines.push(
        red("Failed: ")
            + plain(format!(
                "the {} {} on a clean checkout of {subject}.",
                failure.step, failure.name
            )),
    );
    lines
}
