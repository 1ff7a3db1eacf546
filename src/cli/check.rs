//! The `agentflow check` command, which runs the project's setup and checks on a clean checkout of
//! a branch and reports the result.

use std::process::ExitCode;

use super::terminal::{self, Text, green, plain, red, yellow};
use super::{ProjectFlag, signal};
use crate::error::Result;
use crate::model::text::prefix;
use crate::ops::Context;
use crate::ops::upkeep::{self, BranchCheck};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the setup and the checks on a clean checkout of a branch, as a landing would
    Check {
        /// The branch to check [default: the branch of the main checkout]
        branch: Option<String>,
        #[command(flatten)]
        project: ProjectFlag,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

/// Runs `agentflow check`. The exit code is 1 if the setup or a check fails.
pub fn run(
    cx: &Context,
    Command::Check {
        branch,
        project,
        json,
    }: Command,
) -> Result<ExitCode> {
    let result = upkeep::check(
        &signal::interruptible(cx),
        &project.resolve(cx)?,
        branch.map(Into::into),
    )?;
    if json {
        terminal::print_json(&result)
    } else {
        terminal::print_lines(describe(&result))
    }?;
    Ok(if result.passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Formats a check result for the terminal. For a failure, the command's output comes first and the
/// one-line verdict comes last.
fn describe(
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
                        "agentflow.toml lists no checks under [review], so {subject} passes."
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
