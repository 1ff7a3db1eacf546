//! `agentflow workflow approve` and `deny`.

use std::io::IsTerminal;
use std::process::ExitCode;

use super::{Run, render};
use crate::cli::terminal::{confirm, plain, print, print_lines};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::workflow::{self, DecideArgs, RunArgs};

#[derive(clap::Args)]
pub struct Decision {
    #[command(flatten)]
    run: Run,
    /// The step's node id
    node: String,
    /// The role an approval requires; it is recorded, not checked against who you are
    #[arg(long)]
    role: Option<String>,
    /// Kept with the decision; a denied review gives it to the worker
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
    /// Refuse unless this fingerprint, from `show --json`, still holds
    #[arg(long, value_name = "HASH")]
    fingerprint: Option<String>,
    /// Do not ask for confirmation on a terminal
    #[arg(long, short)]
    yes: bool,
}

pub fn decide(cx: &Context, decision: Decision, approve: bool) -> Result<ExitCode> {
    let Decision {
        run,
        node,
        role,
        comment,
        mut fingerprint,
        yes,
    } = decision;
    let verb = if approve { "approve" } else { "deny" };
    cx.settings
        .require_person(&format!("agentflow workflow {verb} {} {node}", run.run))?;
    let args = run.resolve(cx)?;
    if approve && !run.flags.json {
        let asks = !yes && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let evidence = workflow::evidence(cx, args.clone())?;
        let is_meant = |required: &Option<String>| required.is_none() || *required == role;
        match evidence
            .questions
            .iter()
            .find(|question| question.node_id == node && is_meant(&question.required_role))
        {
            Some(question) => {
                print_lines(
                    [
                        render::facts(&evidence),
                        render::consequences(question),
                        vec![plain("")],
                    ]
                    .concat(),
                )?;
                if asks && !confirm(format_args!("Approve {node}?"))? {
                    print("Nothing was decided.")?;
                    return Ok(ExitCode::FAILURE);
                }
                fingerprint.get_or_insert_with(|| question.fingerprint.clone());
            }
            // Should the step come to wait only during this command, the person has not seen what it asks.
            None if asks => fingerprint = fingerprint.or(Some(String::new())),
            None => {}
        }
    }
    let RunArgs {
        namespace_id,
        run_id,
    } = args;
    let args = DecideArgs {
        namespace_id,
        run_id,
        node_id: node,
        approve,
        role,
        comment,
        fingerprint,
    };
    run.flags.advancing(cx, |cx| workflow::decide(cx, args))
}
